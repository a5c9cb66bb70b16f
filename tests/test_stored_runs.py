"""Runs that a release stored open, regrade and stay fresh in every later one."""

import asyncio
import json
import shutil
from importlib.metadata import version
from pathlib import Path
from typing import NamedTuple
from xml.etree import ElementTree

import pytest

from tests.golden.surfaces import skilldesk
from tests.support.lsp import start_editor, until

V1 = Path(__file__).with_name("stored") / "v1"


class Sample(NamedTuple):
    document: str  # The file that was run, under `inputs/`.
    runs: str  # The folder that the release kept the run in.
    verdict: str
    junit: tuple  # Tests, failures and errors.
    lens: str  # Part of the file's summary in the editor.


SAMPLES = {
    "compare": Sample(
        "hello-world/evals/evals.json",
        "hello-world/evals-runs",
        "Inconclusive",
        (1, 0, 0),
        "delta +50%",
    ),
    "conditions": Sample(
        "greet/evals/evals.json",
        "greet/evals-runs",
        "0 of 1 case passed",
        (1, 1, 0),
        "1 case failed under a condition",
    ),
    "triggers": Sample(
        "greet/evals/trigger-evals.json",
        "greet/evals-runs/triggers/trigger-evals",
        "2 of 4 queries passed",
        (4, 1, 1),
        "precision 100% · recall 50%",
    ),
    "task": Sample(
        "sum/task.toml", "sum/evals-runs", "0 of 1 task passed", (1, 1, 0), "reward 0.5"
    ),
    "task-compare": Sample(
        "sum/task.toml", "sum/evals-runs", "Inconclusive", (1, 0, 0), "delta +1"
    ),
    "audit": Sample(
        "sum/task.toml", "sum/evals-runs/audit", "4 of 4 checks passed", (4, 0, 0), "audit passed"
    ),
}
# The inputs of `task` were not kept, so it lies beside another task and is stale.
WITH_INPUTS = [name for name in SAMPLES if name != "task"]


def restore(name, root):
    """Puts the inputs in `root`, and the run where it was made."""
    shutil.copytree(V1 / "inputs", root, dirs_exist_ok=True)
    run_id = json.loads((V1 / name / "run.json").read_text())["run_id"]
    return shutil.copytree(V1 / name, root / SAMPLES[name].runs / run_id)


def contents(folder):
    return {p.relative_to(folder): p.read_bytes() for p in folder.rglob("*") if p.is_file()}


def test_every_sample_is_listed():
    assert {path.parent.name for path in V1.glob("*/run.json")} == set(SAMPLES)


@pytest.mark.parametrize("name", SAMPLES)
async def test_a_sample_is_reported_in_every_format(name, tmp_path):
    run = restore(name, tmp_path)
    formats = "html", "markdown", "junit"
    ran = await asyncio.gather(
        *(skilldesk(tmp_path, ["report", run, "--format", f, "--out", f]) for f in formats)
    )
    assert [(code, err) for code, _, err in ran] == [(0, "")] * 3
    for format in formats:
        assert SAMPLES[name].verdict in (tmp_path / format).read_text()
    totals = ElementTree.parse(tmp_path / "junit").getroot().attrib
    assert tuple(int(totals[key]) for key in ("tests", "failures", "errors")) == SAMPLES[name].junit


@pytest.mark.parametrize(
    ("name", "statuses"),
    [
        (
            "compare",
            {
                "eval-ada/with_skill": ["passed", "failed", "skipped"],
                "eval-ada/without_skill": ["passed", "failed", "skipped"],
            },
        ),
        (
            "conditions",
            {
                "eval-ada": ["failed", "passed", "passed"],
                "condition-src-exec/eval-ada": ["failed", "passed", "failed"],
                "condition-tgt-perc/eval-ada": ["failed", "passed", "passed"],
            },
        ),
    ],
)
async def test_evals_are_regraded_against_an_edited_assertion(name, statuses, tmp_path):
    run, evals = restore(name, tmp_path), tmp_path / SAMPLES[name].document
    evals.write_text(evals.read_text().replace("Hello, Ada", "Goodbye, Ada"))
    code, _, err = await skilldesk(tmp_path, ["regrade", run, "--no-judge"])
    assert (code, err) == (1, "")
    for trial, expected in statuses.items():
        results = json.loads((run / trial / "grading.json").read_text())["assertion_results"]
        assert [result["status"] for result in results] == expected
        before = (V1 / name / trial / "grading.json").read_bytes()
        assert (run / trial / "grading.1.json").read_bytes() == before


@pytest.mark.parametrize("name", ["triggers", "task", "task-compare", "audit"])
async def test_other_kinds_are_refused_a_regrade_and_left_alone(name, tmp_path):
    run = restore(name, tmp_path)
    code, _, err = await skilldesk(tmp_path, ["regrade", run])
    assert code == 2
    assert err.startswith("skilldesk regrade: ")
    assert contents(run) == contents(V1 / name)


@pytest.mark.parametrize("flags", [[], ["--dry-run"]])
@pytest.mark.parametrize(
    ("name", "command"), [("compare", "run"), ("task-compare", "run"), ("triggers", "triggers")]
)
async def test_resuming_a_sample_blames_the_version(name, command, flags, tmp_path):
    run = restore(name, tmp_path)
    code, _, err = await skilldesk(tmp_path, [command, "--resume", run, *flags])
    assert code == 2
    assert f"version has changed since, from 0.1.0 to {version('skilldesk')}." in err
    assert contents(run) == contents(V1 / name)


@pytest.mark.parametrize("name", WITH_INPUTS)
async def test_a_sample_is_fresh_in_the_editor_until_its_skill_changes(name, tmp_path):
    restore(name, tmp_path)
    document = Path(SAMPLES[name].document)
    [skill] = (tmp_path / document.parts[0]).rglob("SKILL.md")
    async with start_editor(root=tmp_path) as editor:
        buffer = editor.open(tmp_path / document)

        async def shown():
            hints = [hint.label for hint in await buffer.hints()]
            return "\n".join([*await buffer.summaries(), *hints])

        async def is_stale():
            return "stale" in await shown()

        assert SAMPLES[name].lens in await shown()
        assert not await is_stale()
        editor.open(skill).replace("Use when", "Use only when")
        await until(is_stale)


async def test_a_sample_of_another_task_is_stale_in_the_editor(tmp_path):
    restore("task", tmp_path)
    async with start_editor(root=tmp_path) as editor:
        [summary] = await editor.open(tmp_path / SAMPLES["task"].document).summaries()
    assert SAMPLES["task"].lens in summary
    assert "stale" in summary
