"""The history of a skill's versions: the earlier runs that measured the same thing as this one."""

from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

from skilldesk_grading.reports.history import is_judged_alike, run_differences, runs_folder_of
from skilldesk_grading.reports.opening import open_run
from skilldesk_grading.summary.case import CaseSummary
from skilldesk_grading.summary.kinds import summarize
from skilldesk_grading.summary.measures import Measure
from skilldesk_grading.summary.run import Summary
from skilldesk_schemas.files import leads_inside
from skilldesk_schemas.formats.fingerprint import is_current
from skilldesk_schemas.results.run import WITHOUT_SKILL, Run
from skilldesk_schemas.results.stored import UnreadableRun, recent_runs

MAX_EARLIER = 10
_MAX_TRIALS_READ = 10_000  # So that a long history never makes a large report slow.
_PARTLY = "not the same assertions were graded"


class Point(NamedTuple):
    when: str
    version: str
    digest: str
    measure: Measure
    has_delta: bool  # Only having no skill is the same baseline in every run: `HEAD` moves.


class Trend(NamedTuple):
    points: list[Point]  # Oldest first, ending with the report's own run. Empty if that is all.
    left_out: Counter[str]  # Earlier runs, by what sets them apart.


def trend(report: Summary) -> Trend:
    left_out, alike, read = Counter[str](), [report], 0
    has_trend = not report.run.is_staged and report.has_rate and report.main.rate
    for plan in _earlier(report.run) if has_trend else ():
        if len(alike) > MAX_EARLIER or read >= _MAX_TRIALS_READ:
            break
        if not (reason := _planned_difference(plan, report.run)):
            read += len(plan.planned)
            try:
                other = summarize(open_run(plan.folder))
            except UnreadableRun:
                continue
            if not (reason := _difference(other, report)):
                alike.append(other)
                continue
        left_out[reason] += 1
    return Trend(list(_points(alike[::-1])) if len(alike) > 1 else [], left_out)


def _earlier(run: Run) -> Iterator[Run]:
    home = runs_folder_of(run.folder)
    for plan in recent_runs(home):
        is_ours = (plan.skill_name, plan.kind) == (run.skill_name, run.kind)
        if is_ours and plan.id < run.id and leads_inside(home, plan.folder / "run.json"):
            yield plan


def _planned_difference(old: Run, new: Run) -> str:
    if differences := run_differences(old, new):
        return differences[0]
    return "other cases" if set(old.case_ids) != set(new.case_ids) else ""


def _difference(old: Summary, new: Summary) -> str:
    cases = {case.result.case_id: case for case in new.cases}
    pairs = [(case, cases[case.result.case_id]) for case in old.cases]
    if not old.main.rate or any(bool(a.rows) != bool(b.rows) for a, b in pairs):
        return _PARTLY
    if any(_asked(a) != _asked(b) for a, b in pairs):
        return "cases edited since"
    if any(_graded(a) != _graded(b) for a, b in pairs):
        return _PARTLY
    return "" if all(is_judged_alike(*pair) for pair in pairs) else "another judge"


def _asked(case: CaseSummary) -> object:
    """A pass rate changes with the assertions, so here they are part of the case."""
    digests = {trial.fingerprint[:2] for trial in case.result.main if trial.fingerprint}
    return digests, [row.assertion for row in case.rows]


def _graded(case: CaseSummary) -> list[bool]:
    return [bool(row.counts.graded) for row in case.rows]


def _points(summaries: list[Summary]) -> Iterator[Point]:
    versions: list[str] = []
    for each in summaries:
        digest = next((t.fingerprint.skill for t in each.main.trials if t.fingerprint), "")
        same = (old for old in versions if is_current(old, digest) or is_current(digest, old))
        known = next(same, digest)
        if digest and known not in versions:
            versions.append(digest)
        version = f"Version {versions.index(known) + 1}" if digest else "Unknown version"
        against = each.run.against(each.main.arm)
        has_delta = bool(against and against.id == WITHOUT_SKILL and not each.run.baseline)
        yield Point(each.started, version, digest[:7], each.main, has_delta)
