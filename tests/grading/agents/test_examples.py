import re
from pathlib import Path

import pytest

from skilldesk_grading.summary.robustness import matrix
from skilldesk_schemas.results.stored import read_run
from tests.support.model_server import say
from tests.support.runs import ROOT, copy_example


@pytest.fixture(autouse=True)
def examples(tmp_path, monkeypatch):
    monkeypatch.chdir(copy_example("agents", tmp_path))


@pytest.mark.parametrize(
    ("agent", "success", "skill_failures"),
    [
        ("sturdy", [100] * 6, [0] * 6),
        ("brittle", [100, 0, 0, 50, 0, 0], [0, 100, 100, 50, 100, 100]),
    ],
)
def test_the_agents_tie_as_written_and_part_under_the_shifts(run, agent, success, skill_failures):
    flags = "--agent", f"{agent}:Agent", "--all-conditions"
    run_ = read_run(run("order-total", *flags).folder)
    assert run_.sandbox == "bubblewrap"
    assert not any(trial.error for trial in run_.results.values())
    assert [cell.metrics.sr for cell in matrix(run_)] == success
    assert [cell.metrics.sfr for cell in matrix(run_)] == skill_failures


def test_the_agent_with_a_model(run):
    def model(request):
        last = request.body["messages"][-1]["content"]
        script = "python3 /skills/order-total/scripts/total.py files/orders.csv amount"
        return say(f"send_msg_to_user({last!r})" if request.turn else f"bash({script!r})")

    ran = run("order-total", "--agent", "claude:Agent", "--case", "orders", model=model)
    assert (ran.code, ran.json("eval-orders/timing.json")["skill_calls"]) == (0, 1)
    assert "/skills/order-total/SKILL.md" in ran.requests[0].system


def test_the_guide_shows_what_its_agent_scores(run):
    guide = (ROOT / "docs/custom-agents.md").read_text()
    agent, retry = re.findall(r"```python\n(.*?)```", guide, re.DOTALL)
    Path("mine.py").write_text(agent)
    ran = run("order-total", "--agent", "mine:Agent", "--all-conditions")
    table = re.search(r"^Condition .*?(?=^\.\.\.$)", guide, re.DOTALL | re.MULTILINE)[0]
    assert " ".join(table.split()) in " ".join(ran.out.split())

    act = "def act(self, obs):\n"
    Path("mended.py").write_text(agent.replace(act, act + retry))
    assert run("order-total", "--agent", "mended:Agent", "--condition", "src-exec").code == 0
