"""A run among the ones before it, and what changed between them besides the skill."""

from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

from skilldesk_grading.core.text import one_line
from skilldesk_grading.reports.history import runs_folder_of
from skilldesk_grading.reports.opening import open_run
from skilldesk_grading.summary.kinds import run_kind, summarize
from skilldesk_grading.summary.run import Summary
from skilldesk_grading.summary.statistics import Estimate
from skilldesk_schemas.results.arc import leads_inside
from skilldesk_schemas.results.run import Run
from skilldesk_schemas.results.stored import UnreadableRun, run_folders

MAX_EARLIER = 10
_MAX_OPENED = 3 * MAX_EARLIER


class Point(NamedTuple):
    when: str
    rate: Estimate | None
    delta: Estimate | None
    differences: tuple[str, ...]  # From the run that the report is about.


def trend(report: Summary) -> list[Point]:
    """Oldest first, ending with the report's own run. Empty when nothing came before it."""
    earlier = list(map(summarize, islice(_earlier(report.run), MAX_EARLIER)))
    return [
        Point(each.started, each.main.rate, each.main.delta, tuple(_differences(each, report.run)))
        for each in ((*reversed(earlier), report) if earlier else ())
    ]


def _earlier(run: Run) -> Iterator[Run]:
    home = runs_folder_of(run.folder)
    folders = run_folders(home)
    before = folders[folders.index(run.folder) + 1 :] if run.folder in folders else []
    for folder in before[:_MAX_OPENED]:
        if not leads_inside(home, folder):
            continue
        try:
            other = open_run(folder)
        except UnreadableRun:
            continue
        if other.results and (other.skill_name, run_kind(other)) == (run.skill_name, run_kind(run)):
            yield other


def _differences(summary: Summary, run: Run) -> Iterator[str]:
    other = summary.run
    if set(other.case_ids) != set(run.case_ids):
        yield "other cases"
    elif _edited(other, run):
        yield "cases edited since"
    if summary.traits.replays:
        yield "replay"
    elif other.model != run.model:
        yield f"other model: {one_line(other.model or 'unknown', 60)}"
    if other.compared and run.compared and other.baseline != run.baseline:
        yield f"other baseline: {one_line(other.baseline or 'no skill', 40)}"
    elif other.compared and run.compared and other.arms != run.arms:
        yield "other arms"
    if len(other.results) < len(other.planned):
        yield "unfinished"
    if any(v.passed is None for t in other.results.values() for v in t.verdicts):
        yield "not fully graded"


def _edited(other: Run, run: Run) -> bool:
    for key in other.results.keys() & run.results.keys():
        old, new = other.results[key], run.results[key]
        before, now = old.fingerprint, new.fingerprint
        if before and now and (before.case, before.fixtures) != (now.case, now.fixtures):
            return True
        texts = [[verdict.text for verdict in trial.verdicts] for trial in (old, new)]
        if all(texts) and texts[0] != texts[1]:
            return True
    return False
