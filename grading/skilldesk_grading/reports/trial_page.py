"""One trial, beside the same trial of the other arms, as a page of its own and as plain text."""

from pathlib import Path

from skilldesk_grading.core.errors import Unavailable
from skilldesk_grading.reports.anchors import round_anchor
from skilldesk_grading.reports.html import render_page, render_part
from skilldesk_grading.reports.saving import save
from skilldesk_grading.reports.work import ON_ITS_PAGE, read_round
from skilldesk_grading.summary.case import CaseSummary
from skilldesk_grading.summary.kinds import run_kind
from skilldesk_grading.summary.showing import Showing

AS_TEXT = ".txt"


def write_trial(case: CaseSummary, showing: Showing, remark: str = "") -> Path:
    """The text goes beside the page, with the suffix `AS_TEXT`. Raise `Unavailable`."""
    run, key = case.run, showing.trial.key
    if not showing.trial.folder.is_dir():
        raise Unavailable(f"{showing.trial.folder} was moved or deleted; run the case again")
    under = next(each for each in case.conditions if each.result.condition == key.condition)
    about = [
        f"Trial {key.number} of {run.trials}" if run.trials > 1 else "",
        "" if key.condition == "src" else f"under {key.condition}",
        run.attempted_by,
        f"run {run.id}",
        remark,
    ]
    values = {
        "title": f"{run_kind(run).nouns[0].title()} {case.title}",
        "about": " · ".join(filter(None, about)),
        "round": read_round(under, key.number, showing.place, ON_ITS_PAGE),
    }
    # Not in the trial's folder, which a resumed run replaces and a later run may copy.
    path = run.folder / f"{round_anchor(key)}.html"
    try:
        save(path, render_page("trial.html", run.folder, None, **values), replace_link=True)
        save(path.with_suffix(AS_TEXT), render_part("trial.txt", **values), replace_link=True)
    except Unavailable:  # Its remedy is a flag of `skilldesk report`.
        reason = f"cannot write to {run.folder}; make room or allow writing there"
        raise Unavailable(reason) from None
    return path
