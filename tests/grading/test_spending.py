"""Dry runs, caps, and picking up what was cut short."""

import json
import os
import subprocess
import sys
import threading

import pytest

from skilldesk_schemas.results.stored import read_run
from tests.support.behaviours import in_order, scripted, verdicts
from tests.support.components import need_bubblewrap
from tests.support.model_server import ModelServer, Reply, call, http_error, say, stall
from tests.support.runs import KEY, SAYS_QUINCE, case, make_skill, wait_until

QUINCE = scripted(say("quince"), judge=lambda _: verdicts(True))
COST = (100 * 2 + 20 * 10) / 1e6  # Of one call.


@pytest.fixture
def skill(tmp_path):
    return make_skill(tmp_path, *(case(SAYS_QUINCE, id=n, prompt=f"Do {n}.") for n in range(10)))


def test_a_dry_run_lists_the_trials_and_needs_no_key(run, skill):
    ran = run(skill, "--compare", "--trials=3", "--dry-run")
    assert (ran.code, ran.folder) == (0, None)
    assert ran.out.startswith("60 trials") and ran.out.count("without the skill") == 30


@pytest.mark.parametrize("cap", ["--max-tokens=700", f"--max-cost={5.5 * COST}"])
def test_a_cap_holds_with_many_trials_at_once(run, skill, cap):
    ran = run(skill, cap, "--concurrency=8", model=QUINCE)
    assert (ran.code, len(ran.requests)) == (3, 5)
    assert "Finished and kept: 5 of 10" in ran.out and "600 tokens" in ran.out
    rest = run(skill, "--resume", model=QUINCE)
    assert (rest.code, len(rest.requests), rest.folder) == (0, 5, ran.folder)


def test_spent_in_all_is_the_total_of_every_sitting(run, skill):
    sittings = [
        run(skill, "--max-tokens=250", *flags, model=QUINCE)
        for flags in ([], ["--resume"], ["--resume"])
    ]
    assert [len(ran.requests) for ran in sittings] == [2, 2, 2]
    assert "Spent in all: 720 tokens" in sittings[-1].out


def test_the_judge_counts_towards_the_cap_and_the_bill(run, tmp_path):
    skill = make_skill(tmp_path, case("Is ripe"))
    assert "240 tokens, about $0.0008 (the judge: 120 tokens" in run(skill, model=QUINCE).out
    ran = run(skill, "--max-tokens=200", model=QUINCE)
    assert (ran.code, len(ran.requests), ran.statuses()) == (3, 1, ["ungraded"])


def test_a_cost_cap_needs_a_known_price(run, skill):
    ran = run(skill, "--max-cost=1", "--model=home-made", model=QUINCE)
    assert (ran.code, ran.requests) == (2, []) and "--max-tokens" in ran.err


def test_trials_run_at_once(run, skill):
    together = threading.Barrier(5, timeout=30)

    def model(_request):
        together.wait()
        return say("quince")

    assert run(skill, "--concurrency=5", model=model).code == 0


def test_resume_takes_the_runs_own_options_and_retries_errors(run, skill):
    model = in_order(say("quince"), http_error(402))
    first = run(skill, "--case=1", "--compare", "--trials=2", "--concurrency=1", model=model)
    rest = run("--resume", first.folder, model=QUINCE)
    assert (first.code, rest.code, len(rest.requests)) == (3, 0, 3)
    assert rest.json("benchmark.json")["errors"] == []


def test_a_dry_run_of_a_resume_lists_only_the_rest(run, skill):
    run(skill, "--concurrency=1", model=in_order(*[say("quince")] * 7, http_error(402)))
    listed = json.loads(run(skill, "--resume", "--dry-run", "--json").out)["trials"]
    assert [trial["caseId"] for trial in listed] == ["7", "8", "9"]


def test_the_bill_keeps_what_broken_tries_cost(run, skill):
    for flag in ("--case=1", "--resume"):
        broken = run(skill, flag, model=in_order(call("read", path="absent"), http_error(402)))
    assert (broken.code, len(broken.requests)) == (3, 2)
    assert "360 tokens" in run(skill, "--resume", model=QUINCE).out
    assert read_run(broken.folder).case("1").main[0].wasted.total_tokens == 240


def test_a_fault_mode_needs_a_condition_with_faults(run, skill):
    ran = run(skill, "--fault-mode=random", "--dry-run")
    assert ran.code == 2 and "--condition src-exec" in ran.err
    assert run(skill, "--fault-mode=random", "--condition=src-exec", "--dry-run").code == 0


def test_resume_refuses_a_changed_skill_and_a_planted_setting(run, skill):
    folder = run(skill, "--max-tokens=130", "--sandbox", "none", model=QUINCE).folder
    assert json.loads((folder / "run.json").read_text())["sandbox"] == "none"
    assert run(skill, "--resume", model=QUINCE).code == 2
    (skill / "notes.md").write_text("New.")
    ran = run(skill, "--resume", "--sandbox", "none", model=QUINCE)
    assert (ran.code, ran.requests) == (2, []) and "changed" in ran.err


def test_after_a_kill_finished_trials_are_whole_and_resume_does_the_rest(run, skill):
    need_bubblewrap()
    with ModelServer(lambda r: say("quince") if r.prompt < "Do 4" else stall()) as server:
        argv = [sys.executable, "-m", "skilldesk_server", "run", skill, "--base-url", server.url]
        env = os.environ | {"ANTHROPIC_API_KEY": KEY}
        with subprocess.Popen(argv, env=env, stdout=subprocess.DEVNULL) as process:
            try:
                wait_until(lambda: len(server.requests) == 8)
                assert "still under way" in run(skill, "--resume", model=QUINCE).err
            finally:
                process.kill()
    rest = run(skill, "--resume", model=QUINCE)
    assert (rest.code, sorted(r.prompt for r in rest.requests)) == (
        0,
        [f"Do {n}." for n in range(4, 10)],
    )
    assert "10 passed" in rest.out


def test_a_long_tool_result_is_counted_before_it_is_sent(run, skill):
    model = scripted(call("bash", command="seq 9000"), say("quince"))
    ran = run(skill, "--max-tokens=5000", model=model)
    assert ran.code == 3 and not any(request.turn for request in ran.requests)


def test_a_cap_cannot_hold_without_usage(run, skill):
    free = Reply(say("quince").blocks, usage={"input_tokens": 0, "output_tokens": 0})
    ran = run(skill, "--max-cost=1", model=scripted(free))
    assert (ran.code, len(ran.requests)) == (3, 1) and "reports no usage" in ran.out


def test_resume_keeps_strict_and_refuses_another_limit(run, tmp_path):
    soft = {"id": "s", "kind": "output", "method": "exact", "expected": "x", "mustPass": False}
    skill = make_skill(tmp_path, case(soft))
    assert run(skill, "--strict", "--trials=2", "--max-tokens=130", model=QUINCE).code == 3
    assert run(skill, "--resume", "--max-turns=9", model=QUINCE).code == 2
    assert run(skill, "--resume", "--trials=2", model=QUINCE).code == 1
