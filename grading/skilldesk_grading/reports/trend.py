"""A run among the ones before it, and what changed between them besides the skill."""

from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

from skilldesk_grading.core.text import one_line
from skilldesk_grading.reports.opening import open_run
from skilldesk_grading.reports.view import started
from skilldesk_grading.summary.statistics import Estimate, delta_estimate, rate_estimate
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


def trend(run: Run) -> list[Point]:
    """Oldest first, ending with `run`. Empty when nothing came before it."""
    earlier = list(islice(_earlier(run), MAX_EARLIER))
    return [_point(other, run) for other in (*reversed(earlier), run)] if earlier else []


def _earlier(run: Run) -> Iterator[Run]:
    home = run.folder.parent
    home = home.parent if home.name.startswith("iteration-") else home
    folders = run_folders(home)
    before = folders[folders.index(run.folder) + 1 :] if run.folder in folders else []
    for folder in before[:_MAX_OPENED]:
        if not leads_inside(home, folder):
            continue
        try:
            other = open_run(folder)
        except UnreadableRun:
            continue
        if other.results and (other.skill_name, other.kind) == (run.skill_name, run.kind):
            yield other


def _point(other: Run, run: Run) -> Point:
    cases, replayed = list(other.cases().values()), other.agent == "replay"
    return Point(
        started(other),
        rate_estimate(cases, "with_skill", replayed=replayed),
        delta_estimate(cases, replayed=replayed) if other.compared else None,
        tuple(_differences(other, run)),
    )


def _differences(other: Run, run: Run) -> Iterator[str]:
    if set(other.case_ids) != set(run.case_ids):
        yield "other cases"
    elif _edited(other, run):
        yield "cases edited since"
    if other.agent == "replay":
        yield "replay"
    elif other.model != run.model:
        yield f"other model: {one_line(other.model or 'unknown', 60)}"
    if other.compared and run.compared and other.baseline != run.baseline:
        yield f"other baseline: {one_line(other.baseline or 'no skill', 40)}"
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
