"""`check`, the lens and a dry run give the same reason why a task cannot run."""

import json

import pytest

from skilldesk_schemas.files import Files
from skilldesk_server.lint.config import Config
from skilldesk_server.lint.engine import check_file
from skilldesk_server.lint.fixing import fix_text
from tests.grading.tasks.helpers import WITH_SKILL, make_task
from tests.support.lsp import start_editor

GPU = "agent.timeout_sec = 60\n[environment]\ngpus = 2\n"
REASON = (
    "the task needs GPUs (`gpus`), which skilldesk does not run; "
    "remove that, or run the task with Harbor"
)


@pytest.mark.parametrize(
    ("toml", "underlined"),
    [
        (GPU, ["2"]),
        ("environment.gpus = 0", []),
        ('environment.os = "Windows"', ['"Windows"']),
        ('[environment.tpu]\ntype = "v4"\ntopology = "2x2"', ["tpu"]),
        ('steps = [{name = "a", agent.network_mode = "allowlist"}]', ['"allowlist"']),
        ("environment = 3\nsteps = [1]\nverifier = []", []),
        ("[environment]\ngpus =\nos = [", []),
    ],
)
def test_check_underlines_the_cause(tmp_path, toml, underlined):
    found = check_file(make_task(tmp_path, toml) / "task.toml", Files()).findings
    assert [toml[slice(*each.span)] for each in found if each.rule == "cannot-run"] == underlined
    assert "internal-error" not in [each.rule for each in found]


def test_check_passes_a_task_that_a_run_refuses(skilldesk, tmp_path):
    task = make_task(tmp_path, GPU)
    checked, ran = skilldesk("check", task), skilldesk("run", task, "--agent=nop", "--dry-run")
    assert (checked.code, ran.code) == (0, 2)
    assert REASON in " ".join(checked.out.split()) and REASON in ran.err


def test_a_dry_run_names_what_cannot_run_and_does_not_count_it(run, tmp_path):
    make_task(tmp_path, name="good", files=WITH_SKILL)
    make_task(tmp_path, GPU, name="gpu")
    make_task(tmp_path, "[agent", name="broken")
    make_task(tmp_path, name="untested", files={"tests/test.sh": None})
    flags = "--dry-run", "--compare", "--trials=2", "--sandbox=bubblewrap"
    listed = json.loads(run(tmp_path, *flags, "--json").out)
    # As released, `trials` has those of refused tasks too.
    assert {trial["caseId"] for trial in listed["trials"]} == {"broken", "good", "gpu", "untested"}
    reasons = {each["caseId"]: each["reason"] for each in listed["refused"]}
    assert list(reasons) == ["broken", "gpu", "untested"]
    assert (reasons["gpu"], reasons["untested"]) == (REASON, "tests/test.sh is missing; add it")
    text = run(tmp_path, *flags).out
    assert text.startswith("4 trials") and "3 tasks cannot run" in text
    assert all(f"{name}: {reason}" in text for name, reason in reasons.items())


async def test_the_lens_says_why_in_place_of_its_buttons(tmp_path):
    async with start_editor() as editor:
        buffer = editor.open(make_task(tmp_path, GPU) / "task.toml")
        [lens] = [each.command for each in await buffer.lenses()]
        assert (lens.title, lens.command) == ("Cannot run here: needs GPUs (gpus)", "")
        assert lens.tooltip == REASON
        buffer.replace("gpus = 2", "gpus = 0")
        assert (await buffer.lenses())[0].command.title == "Run"


def test_a_fix_may_uncover_a_reason(tmp_path):
    path = make_task(tmp_path, GPU.replace("gpus", "GPUs")) / "task.toml"
    assert fix_text(path, Files(), Config(), unsafe=True) == GPU
