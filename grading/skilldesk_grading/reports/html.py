"""A run as one HTML file that needs no network and holds no script."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import cache
from importlib.resources import files
from itertools import chain, zip_longest
from pathlib import Path
from typing import TYPE_CHECKING, Any

from skilldesk_grading.core.text import counted, one_line
from skilldesk_grading.reports.anchors import case_anchor, round_anchor, row_anchor, trial_anchor
from skilldesk_grading.reports.contents import MAX_ROWS, CaseContents, Need, Round
from skilldesk_grading.reports.framing import POLICY
from skilldesk_grading.reports.history import since_last
from skilldesk_grading.reports.opening import report_of
from skilldesk_grading.reports.plain import printable
from skilldesk_grading.reports.previews import href, with_previews
from skilldesk_grading.reports.saving import save
from skilldesk_grading.reports.templating import new_environment
from skilldesk_grading.reports.trend import trend
from skilldesk_grading.reports.work import IN_BRIEF, IN_REPORT, read_alone, read_round
from skilldesk_grading.summary.exhibit import Exhibit, exhibit_of
from skilldesk_grading.summary.phrases import (
    CHANCE,
    MAX_LINE,
    percent,
    sentence,
    spending,
)
from skilldesk_grading.summary.regression import Regression
from skilldesk_grading.summary.robustness import figures
from skilldesk_grading.summary.run import TONES, Summary
from skilldesk_grading.summary.versus import other_name
from skilldesk_schemas.results.run import WITH_SKILL, TrialKey

if TYPE_CHECKING:
    from jinja2 import Environment

FILE_NAME = "report.html"
MAX_CASES = 2_000
MAX_GRID_BYTES = 4_000_000
# A trial is drawn whole while those before it come to less than this.
MAX_WORK_BYTES = {
    Need.FIRST_FINDING: 8_000_000,
    Need.FINDING: 6_000_000,
    Need.LINKED: 3_000_000,
    Need.EXAMPLE: 2_000_000,
    Need.REST: 1_000_000,
}
MAX_BRIEF_BYTES = 4_000_000  # Beyond those, a failure is still drawn in brief.
MAX_LISTED = 10  # The rest of a list is folded.
MAX_CHANGES = 500
_GROUPS = {"bad": "failed", "unknown": "unknown", "good": "passed"}
_STYLES = ("report.css", "work.css", "previews.css", "exhibit.css")


def write_report(run_folder: Path) -> Path:
    """Raise `UnreadableRun` or `Unavailable`, whose messages name the remedy."""
    path = run_folder / FILE_NAME
    save(path, render(report_of(run_folder)), replace_link=True)
    return path


def render(report: Summary, saved_in: Path | None = None) -> str:
    """`saved_in` is the folder that will hold the page, if it is not the run's."""
    if exhibit := exhibit_of(report):
        return render_page(
            "exhibit.html",
            report.run.folder,
            saved_in,
            report=report,
            headline=exhibit.headline,
            exhibit=exhibit,
            works=dict(_attempts(report, exhibit)),
        )
    grids = dict(_grids(report))
    works, changes = dict(_works(grids)), since_last(report.run)
    places = {each.id: each for each in grids}

    def place_of(case_id: str, condition: str = "", index: int | None = None) -> str:
        """Of the assertion if the page has it, or else of its case. Empty if it has neither."""
        if case_id not in places:
            return ""
        wanted = index is not None and row_anchor(case_id, condition, index)
        rows = (row.anchor for grid in places[case_id].grids for row in grid.rows)
        return next((anchor for anchor in rows if anchor == wanted), case_anchor(case_id))

    return render_page(
        "page.html",
        report.run.folder,
        saved_in,
        report=report,
        headline=report.headline,
        gate=Regression.of(report.run),
        findings=[each for each in grids if each.tone != "good" or each.findings],
        changes=changes,
        trend=trend(report),
        groups=[
            (name, name.title(), [each for each in grids if each.tone == tone])
            for tone, name in _GROUPS.items()
        ],
        grids=grids,
        works=works,
        cases_cut=len(report.cases) - len(grids),
        held_rounds=lambda of: [r for r in of.rounds if r.need <= Need.LINKED or r.key in works],
        place_of=place_of,
    )


def _grids(report: Summary) -> Iterator[tuple[CaseContents, str]]:
    left = MAX_GRID_BYTES
    for contents in map(CaseContents, report.worst_first()[:MAX_CASES]):
        grid = render_part("grid.html", report=report, contents=contents)
        if (left := left - len(grid.encode())) < 0:
            return
        yield contents, grid


def _works(cases: Iterable[CaseContents]) -> Iterator[tuple[TrialKey, str]]:
    """Each trial in all its arms. Every failed case gets one before any gets a second."""
    size = brief_size = 0
    for each in sorted((r for case in cases for r in case.rounds), key=lambda r: r.need):
        fits = size < MAX_WORK_BYTES[each.need]
        if not (fits or (each.need <= Need.FINDING and brief_size < MAX_BRIEF_BYTES)):
            return
        read = read_round(each.case, each.key.number, limits=IN_REPORT if fits else IN_BRIEF)
        work = render_part("work.html", round=read)
        size += len(work.encode())
        brief_size += 0 if fits else len(work.encode())
        yield each.key, work


def _attempts(report: Summary, exhibit: Exhibit) -> Iterator[tuple[TrialKey, str]]:
    """Every case gets one before any gets a second."""
    size = 0
    for each in filter(None, chain(*zip_longest(*(case.attempts for case in exhibit.cases)))):
        if size >= MAX_WORK_BYTES[Need.LINKED]:
            return
        work = render_part(
            "work.html", round=read_alone(report.run, each.trial, exhibit.has_queries)
        )
        size += len(work.encode())
        yield each.trial.key, work


def _scores(of: Round) -> str:
    """Such as `1/2 passed · without: 0/2 passed`."""
    arms = {arm: tuple(t for t in of.trials if t.key.arm == arm) for arm in of.case.result.arms}
    parts = []
    for each in of.case.measure.of_arms(of.case.run, [replace(of.case.result, arms=arms)]):
        for trial in each.trials:
            score = "could not finish" if trial.error else each.describe()
            parts.append(score if each.arm.id == WITH_SKILL else f"{each.names.score}: {score}")
    return " · ".join(parts)


def _titled(title: str, noun: str) -> str:
    """Many suites number their cases, and a bare `1` beside `failed` reads as a count."""
    return f"{noun.title()} {title}" if title.isdecimal() else title


def render_page(
    template: str, run_folder: Path, saved_in: Path | None = None, **values: Any
) -> str:
    """A whole page, whose template extends base.html."""
    sheets = (files(__package__) / "templates" / name for name in _STYLES)
    style = "".join(sheet.read_text("utf-8") for sheet in sheets)
    page = render_part(template, style=style, policy=POLICY, **values)
    return with_previews(page, run_folder, saved_in)


def render_part(template: str, **values: Any) -> str:
    return printable(_environment().get_template(template).render(values))


@cache
def _environment() -> "Environment":
    environment = new_environment()
    environment.filters |= {
        "percent": percent,
        "figures": figures,
        "counted": counted,
        "spending": spending,
        "sentence": sentence,
        "scores": _scores,
        "titled": _titled,
        "href": href,
        "case_anchor": case_anchor,
        "row_anchor": row_anchor,
        "round_anchor": round_anchor,
        "trial_anchor": trial_anchor,
        "rival": other_name,
        "line": lambda text, most=MAX_LINE: one_line(str(text), most),
    }
    environment.globals |= {
        "MAX_ROWS": MAX_ROWS,
        "MAX_LISTED": MAX_LISTED,
        "MAX_CHANGES": MAX_CHANGES,
        "CHANCE": CHANCE,
        "WITH_SKILL": WITH_SKILL,
        "TONES": TONES,
    }
    return environment
