"""Opens a run folder, ours or arc's. It may be someone else's, so no link leads out of it."""

import os
from dataclasses import replace
from itertools import accumulate, islice
from pathlib import Path

from skilldesk_grading.summary.kinds import summarize
from skilldesk_grading.summary.run import Summary
from skilldesk_schemas.files import leads_inside
from skilldesk_schemas.results.arc import is_arc_run, read_arc_run
from skilldesk_schemas.results.run import Run, TrialResult, Usage
from skilldesk_schemas.results.stored import UnreadableRun, read_plan, with_results


def is_run(folder: Path) -> bool:
    return (folder / "run.json").exists() or is_arc_run(folder)


def report_of(folder: Path) -> Summary:
    return summarize(open_run(folder))


def open_run(folder: Path) -> Run:
    """Raise `UnreadableRun`, whose message names the remedy."""
    if is_arc_run(folder):
        return read_arc_run(folder)
    if not leads_inside(folder, folder / "run.json"):
        raise UnreadableRun(f"{folder / 'run.json'} links out of the run; copy the file there")
    plan = read_plan(folder)
    linked = {
        key: TrialResult(
            key,
            folder / name,
            (),
            f"{folder / name} links out of the run; copy it in",
            unreadable=True,
        )
        for key, name in plan.planned.items()
        for file in ("grading.json", "timing.json")
        if _has_link(str(folder), f"{name}/{file}")
        and not leads_inside(folder, folder / name / file)
    }
    own = {key: name for key, name in plan.planned.items() if key not in linked}
    run = with_results(replace(plan, planned=own), set(plan.case_ids))
    results = {key: _shareable(folder, trial) for key, trial in {**run.results, **linked}.items()}
    return replace(plan, results=results)


def _has_link(folder: str, name: str) -> bool:
    """Far cheaper than resolving the whole path, which a large run would do thousands of times."""
    paths = accumulate(name.split("/"), os.path.join, initial=folder)
    return any(map(os.path.islink, islice(paths, 1, None)))


def _shareable(folder: Path, trial: TrialResult) -> TrialResult:
    """A trial that cannot be read has no known cost, and must not name the reader's folders."""
    if not (trial.error and trial.unreadable):
        return trial
    error = trial.error.replace(f"{folder}{os.sep}", "")
    return replace(trial, error=error, usage=Usage(cost_usd=None))
