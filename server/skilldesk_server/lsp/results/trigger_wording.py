"""What the editor says about the results of trigger queries."""

from collections.abc import Iterator, Sequence

from skilldesk_grading.core.text import counted
from skilldesk_grading.summary.triggers import accuracy, describe_query, query_rate
from skilldesk_server.lint.finding import Severity
from skilldesk_server.lsp.results.view import AssertionView, CaseView
from skilldesk_server.lsp.results.wording import Remark, caveats, clipped, remark


def remarks(view: CaseView) -> Iterator[Remark]:
    trials, rate, span = view.result.with_skill, query_rate(view.result), view.case.anchor
    if broken := next((trial for trial in trials if trial.error), None):
        message = f"Could not find out: {clipped(broken.error or '')}"
        yield remark(view, span, "trial-error", Severity.WARNING, message, broken)
    if rate.passed is False:
        runs = counted(rate.runs, "run")
        should = "should" if rate.should_trigger else "should not"
        message = f"This {should} load the skill, and did in {rate.triggers} of {runs}"
        missed = next(t for t in trials if any(v.status == "failed" for v in t.verdicts))
        yield remark(view, span, "failed", Severity.ERROR, message, missed)


def label(view: CaseView, item: AssertionView) -> str:
    return entry_summary(view)


def evidence(view: CaseView, item: AssertionView) -> str:
    lines = [f"Trial {t.key.number}: {clipped(t.error or v.evidence)}" for t, v in item.with_skill]
    return "\n\n".join([*lines, f"Run {view.run.id}"])


def file_summary(views: Sequence[CaseView], entries: int) -> str:
    rates = [query_rate(view.result) for view in views]
    known = [rate for rate in rates if rate.passed is not None]
    parts = ["could not find out"]
    if known:
        parts = [f"{sum(bool(rate.passed) for rate in known)}/{len(known)} passed"]
        parts += [f"{len(rates) - len(known)} unknown"] * (len(known) < len(rates))
        counts = accuracy(rates)
        for name, value in (("precision", counts.precision), ("recall", counts.recall)):
            parts.append(f"{name} {'undefined' if value is None else f'{value:.0%}'}")
    if len(views) < entries:
        parts.append(f"{len(views)} of {entries} queries run")
    return " · ".join([*parts, *caveats(views)])


def entry_summary(view: CaseView) -> str:
    """In the lens as well as the hint, which a long query pushes off the screen."""
    rate = query_rate(view.result)
    mark = {True: "✓", False: "✗", None: "?"}[rate.passed]
    text = describe_query(rate) if rate.runs else "could not find out"
    return f"{mark} {text}" + " · stale" * bool(view.changed)
