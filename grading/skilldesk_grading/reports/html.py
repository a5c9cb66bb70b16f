"""A run as one HTML file that needs no network and holds no script."""

from collections.abc import Iterator
from functools import cache
from importlib.resources import files
from pathlib import Path
from typing import TYPE_CHECKING, Any

from skilldesk_grading.core.text import counted, one_line
from skilldesk_grading.reports.anchors import trial_anchor
from skilldesk_grading.reports.framing import POLICY
from skilldesk_grading.reports.opening import report_of
from skilldesk_grading.reports.plain import printable
from skilldesk_grading.reports.previews import with_previews
from skilldesk_grading.reports.saving import save
from skilldesk_grading.reports.trend import MAX_EARLIER, trend
from skilldesk_grading.reports.work import read_round
from skilldesk_grading.summary.case import CaseSummary
from skilldesk_grading.summary.phrases import MAX_LINE, describe_tally, percent, points, spending
from skilldesk_grading.summary.robustness import figures
from skilldesk_grading.summary.run import TONES, Summary
from skilldesk_grading.summary.versus import other_name
from skilldesk_schemas.results.run import tally

if TYPE_CHECKING:
    from jinja2 import Environment

FILE_NAME = "report.html"
MAX_CASES = 300
MAX_ROWS = 50
MAX_TRIALS = 3
MAX_GRID_BYTES = 2_000_000
MAX_WORK_BYTES = 4_000_000
_STYLES = ("report.css", "work.css", "previews.css")


def write_report(run_folder: Path) -> Path:
    """Raise `UnreadableRun` or `Unavailable`, whose messages name the remedy."""
    path = run_folder / FILE_NAME
    save(path, render(report_of(run_folder)), replace_link=True)
    return path


def render(report: Summary, saved_in: Path | None = None) -> str:
    """`saved_in` is the folder that will hold the page, if it is not the run's."""
    grids = dict(_grids(report))
    works = dict(_works(report, [case for case in report.worst_first() if id(case) in grids]))
    return render_page(
        "page.html",
        report.run.folder,
        saved_in,
        report=report,
        trend=trend(report),
        shown=[(c, grids[id(c)], works.get(id(c))) for c in report.cases if id(c) in grids],
        cases_cut=len(report.cases) - len(grids),
        work_cut=len(grids) - len(works),
    )


def _grids(report: Summary) -> Iterator[tuple[int, str]]:
    left = MAX_GRID_BYTES
    for case in report.worst_first()[:MAX_CASES]:
        grid = render_part("grid.html", report=report, case=case)
        if (left := left - len(grid.encode())) < 0:
            return
        yield id(case), grid


def _works(report: Summary, cases: list[CaseSummary]) -> Iterator[tuple[int, str]]:
    left = MAX_WORK_BYTES
    for case in cases:
        numbers = sorted(_trial_numbers(case)[:MAX_TRIALS])
        work = "".join(_draw_trial(report, case, number) for number in numbers)
        if (left := left - len(work.encode())) < 0:
            return
        yield id(case), work


def _trial_numbers(case: CaseSummary) -> list[int]:
    """Those that went wrong come first, and then one that went right, to set beside them."""
    wrong = {
        trial.key.number
        for trial in case.result.main
        if trial.error or any(v.status in ("failed", "ungraded") for v in trial.verdicts)
    }
    right = sorted({trial.key.number for trial in case.result.trials} - wrong)
    return [*sorted(wrong)[:1], *right[:1], *sorted(wrong)[1:], *right[1:]]


def _draw_trial(report: Summary, case: CaseSummary, number: int) -> str:
    """The one place where the page draws a trial: all arms, under `case.result.condition`.

    The page puts the fold and `round_anchor` around it. Each arm's side has `trial_anchor`.
    """
    return render_part("work.html", round=read_round(case, number))


def render_page(
    template: str, run_folder: Path, saved_in: Path | None = None, **values: Any
) -> str:
    """A whole page, whose template includes head.html."""
    sheets = (files(__package__) / "templates" / name for name in _STYLES)
    style = "".join(sheet.read_text("utf-8") for sheet in sheets)
    page = render_part(template, style=style, policy=POLICY, **values)
    return with_previews(page, run_folder, saved_in)


def render_part(template: str, **values: Any) -> str:
    return printable(_environment().get_template(template).render(values))


@cache
def _environment() -> "Environment":
    from jinja2 import Environment, PackageLoader, StrictUndefined

    environment = Environment(
        loader=PackageLoader(__package__),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {
        "percent": percent,
        "points": points,
        "figures": figures,
        "counted": counted,
        "spending": spending,
        "trial_anchor": trial_anchor,
        "rival": other_name,
        "score": lambda trial: describe_tally(tally(trial.verdicts)),
        "line": lambda text: one_line(str(text), MAX_LINE),
    }
    environment.globals |= {"MAX_ROWS": MAX_ROWS, "MAX_EARLIER": MAX_EARLIER, "TONES": TONES}
    return environment
