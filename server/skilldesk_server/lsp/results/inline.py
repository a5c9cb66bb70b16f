"""Draws the summaries of cases as lenses, inlay hints, hovers and diagnostics. No LSP types.

A summary words one condition. This adds the other conditions, and whether a result is stale.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from skilldesk_grading.core.text import counted
from skilldesk_grading.summary.case import CaseProblem, credit
from skilldesk_grading.summary.changes import describe_changes
from skilldesk_grading.summary.hints import conditions_hint
from skilldesk_grading.summary.labels import ruling_hint
from skilldesk_grading.summary.measured import Completeness
from skilldesk_grading.summary.phrases import UNKNOWN, clipped, joined, sentence
from skilldesk_grading.summary.robustness import describe_conditions, success_of, with_meaning
from skilldesk_schemas.formats.conditions import CONDITIONS
from skilldesk_schemas.results.run import WITH_SKILL, TrialResult, VerifierTest
from skilldesk_schemas.results.verdicts import Status, tally
from skilldesk_schemas.syntax.nodes import Node
from skilldesk_server.lint.finding import Severity
from skilldesk_server.lsp.terms import in_editor_terms
from skilldesk_server.results.view import CaseView

_LISTED_TESTS = 100
_LISTED_SETUPS = 3


class Remark(NamedTuple):
    """A result that needs the author's attention."""

    node: Node | None  # Its assertion, unless it is about the whole case.
    code: str
    severity: Severity
    message: str
    trial: TrialResult
    test: VerifierTest | None = None


def case_lens(view: CaseView) -> str:
    summary, done = view.summary, view.completeness
    stale = view.changed and "stale" if summary.has_short_lens else staleness([view])
    scores = _under(view) + summary.lens
    if view.shifted:  # A delta is of the first condition alone.
        compared = view.run.compared and (_under(view) or "as written: ") + summary.lens
        scores = joined(" · ", summary.robustness, compared or summary.caveat)
    return joined(
        " · ",
        done.done and done.is_partial and not summary.has_short_lens and str(done),
        scores,
        view.set_apart,
        describe_changes(view.changes),
        _age([view]),
        stale,
    )


def file_lens(views: Sequence[CaseView], total: int) -> str:
    """Results of different kinds, conditions or setups never add up to one score."""
    shifted = [view for view in views if view.shifted]
    if total <= 1 and shifted:
        return joined(
            " | ", case_lens(shifted[0]), file_lens([v for v in views if not v.shifted], 1)
        )
    groups: dict[object, list[CaseView]] = {}
    for view in sorted(views, key=lambda v: (v.run.kind != "audit", v.run.id), reverse=True):
        groups.setdefault((view.condition, view.setup), []).append(view)
    in_order = sorted(groups.values(), key=lambda group: CONDITIONS.index(group[0].condition))
    parts = [_overview(group, total, bool(shifted)) for group in in_order[:_LISTED_SETUPS]]
    if rest := sum(map(len, in_order[_LISTED_SETUPS:])):
        parts.append(f"{rest} more run in other ways")
    broken = sum(any(each.summary.succeeded is False for each in v.shifted) for v in shifted)
    failed = broken and f"{counted(broken, 'case')} failed under a condition"
    return joined(" · ", " | ".join(parts), failed)


def _overview(group: Sequence[CaseView], total: int, has_shifts: bool) -> str:
    first = group[0]
    lead = _under(first) or ("as written: " if has_shifts else "")
    cut_short = {view.run.folder: view.cut_short for view in group if view.cut_short}
    done = Completeness(*map(sum, zip((0, 0), *cut_short.values(), strict=True)))
    return joined(
        " · ",
        done.done and done.is_partial and str(done),
        lead + type(first.summary).overview([view.summary for view in group], total),
        first.set_apart,
        describe_changes(change for view in group for change in view.changes),
        _age(group),
        staleness(group),
    )


def _age(views: Sequence[CaseView]) -> str:
    if all(view.is_older for view in views):
        return "older"
    return "partly older" if any(view.is_older or view.older for view in views) else ""


def hint(view: CaseView, node: Node) -> str:
    """It starts with the mark of its verdict. Empty where the kind of run has no hints."""
    view = view.showing(node)
    if view.shifted and (status := status_of(view, node)) != "skipped":
        statuses = {each.condition: row.counts.status for each, row in view.rows_of(node)}
        text = conditions_hint(status, statuses, len(view.summary.conditions))
        text = joined(" · ", text, ruling_hint(row for _, row in view.rows_of(node)))
    elif text := view.summary.hint(view.rows[node]):
        text = joined(" · ", text, not view.is_as_written and f"under {view.condition}")
    changes = {change.hint for change in view.changes_of(node)}
    changed = "changed" if len(changes) > 1 else "".join(changes)
    return text and joined(" · ", text, changed, next(iter(caveats(view)), ""))


def caveats(view: CaseView) -> dict[str, str]:
    """Why a result is not fresh, the gravest reason first: a word for the hint, and a sentence."""
    trials = view.completeness
    found = {
        "stale": view.changed and f"{sentence(staleness([view]))} since this ran.",
        "older": view.is_older and "Older: a newer run has no verdict on this.",
        "partial": trials.done and trials.is_partial and f"Partial: {trials} finished.",
    }
    return {word: why for word, why in found.items() if why}


def hover(view: CaseView, node: Node) -> str:
    view = view.showing(node)
    named = view.shifted or not view.is_as_written
    parts = (
        joined(
            "\n",
            named and with_meaning(each.condition),
            "\n\n".join(each.summary.hover(row, in_editor_terms)),
        )
        for each, row in view.rows_of(node)
    )
    row = view.rows[node]
    alike = [names.label for arm, names in view.summary.other_arms if row.also_passes_in(arm)]
    return joined(
        "\n\n",
        *caveats(view).values(),
        view.shifted and f"{sentence(_robustness(view, node))}.",
        *(change.hover for change in view.changes_of(node)),
        *parts,
        alike and f"It passes {' and '.join(alike)} too.",
        in_editor_terms(view.summary.run_verdict()),
        joined(
            " ",
            f"Run {view.run.id}",
            credit([view.summary]),
            view.set_apart and f"({view.set_apart})",
        ),
    )


def status_of(view: CaseView, node: Node) -> Status:
    """An assertion's worst verdict under any condition."""
    rows = view.showing(node).rows_of(node)
    return tally(each.verdict for _, row in rows for each in row.main).status


def staleness(views: Sequence[CaseView]) -> str:
    changed = dict.fromkeys(what for view in views for what in view.changed)
    return f"stale: {' and '.join(changed)} changed" if changed else ""


def remarks(view: CaseView) -> Iterator[Remark]:
    """As they were when it ran: a caller marks those that are stale."""
    yield from (each for each in _remarks(view) if not _is_covered(view, each))
    for older in view.older:
        yield from (r for r in _remarks(older) if r.node and view.showing(r.node) is older)


def _is_covered(view: CaseView, remark: Remark) -> bool:
    """By an older verdict, or by the remark on the setback."""
    if remark.node:
        return view.showing(remark.node) is not view
    return view.setback is not None and remark.trial.error == view.setback.reason


def setbacks(views: Sequence[CaseView]) -> Iterator[tuple[CaseView, Remark]]:
    """Why older verdicts are shown: once for each cause, at the first case that it struck."""
    struck: dict[str, list[tuple[CaseView, TrialResult]]] = {}
    for view in views:
        if view.setback:
            struck.setdefault(view.setback.reason, []).append((view, view.setback.trial))
    for reason, ((view, trial), *others) in struck.items():
        where = f"here and in {len(others)} more" if others else "here"
        why = clipped(in_editor_terms(reason))
        message = f"The newest run {UNKNOWN}, so older results stay {where}: {why}"
        yield view, Remark(None, "trial-error", Severity.WARNING, message, trial)


def _remarks(view: CaseView) -> Iterator[Remark]:
    if view.is_as_written:
        found = list(_own_remarks(view))
        tests = [remark for remark in found if remark.test]
        yield from (remark for remark in found if not remark.test)
        yield from tests[:_LISTED_TESTS]
        if rest := tests[_LISTED_TESTS:]:
            yield rest[0]._replace(message=f"{counted(len(rest), 'more test')} failed", test=None)
    if shifted := [each for each in (view, *view.shifted) if not each.is_as_written]:
        yield from _errors_under(shifted)
        yield from _verdicts_under(view, shifted)


def _own_remarks(view: CaseView) -> Iterator[Remark]:
    """Under one condition: at most one for each row, and one of each status for each arm."""
    nodes = {row: node for node, row in view.rows.items()}
    first: dict[object, CaseProblem] = {}
    for problem in (each for each in view.summary.problems if each.message):
        first.setdefault(problem.row or (problem.status, problem.trial.key.arm), problem)
    for problem in first.values():
        row, level = problem.row, Severity(problem.level)
        code = problem.status if row or problem.status == "failed" else "trial-error"
        if row is None or row.test or row in nodes:  # Or else its assertion has been deleted.
            node, test = (nodes.get(row), row.test) if row else (None, None)
            message = in_editor_terms(problem.message) if problem.is_unknown else problem.message
            yield Remark(node, code, level, message, problem.trial, test)


def _errors_under(shifted: Sequence[CaseView]) -> Iterator[Remark]:
    """Trials that broke under a shift, once for each cause."""
    causes: dict[tuple[bool, str], dict[str, TrialResult]] = {}
    for trial in (trial for each in shifted for trial in each.summary.result.trials):
        if trial.error:
            failed = trial.key.arm == WITH_SKILL and success_of(trial) is False
            causes.setdefault((failed, trial.error), {}).setdefault(trial.key.condition, trial)
    for (failed, error), trials in causes.items():
        verb = "Fails" if failed else "Could not find out"
        message = f"{verb} under {', '.join(trials)}: {clipped(in_editor_terms(error))}"
        severity = Severity.ERROR if failed else Severity.WARNING
        yield Remark(None, "trial-error", severity, message, next(iter(trials.values())))


def _verdicts_under(view: CaseView, shifted: Sequence[CaseView]) -> Iterator[Remark]:
    """One for each assertion, for all the shifts. What is wrong as written is not said again."""
    said: dict[tuple[Node | None, str], Remark] = {}
    for remark in (remark for each in shifted for remark in _own_remarks(each)):
        said.setdefault((remark.node, remark.code), remark)
    for node, row in view.rows.items():
        status = row.counts.status if view.is_as_written else "passed"
        failed = said.get((node, "failed")) if status != "failed" else None
        if first := failed or (said.get((node, "ungraded")) if status == "passed" else None):
            lead = f"{sentence(_robustness(view, node))}. " if view.shifted else ""
            yield first._replace(
                message=f"{lead}Under {first.trial.key.condition}: {first.message}"
            )


def _robustness(view: CaseView, node: Node) -> str:
    successes = {"passed": True, "failed": False}
    ran = {each.condition: successes.get(row.counts.status) for each, row in view.rows_of(node)}
    return describe_conditions(ran, len(view.summary.conditions))


def _under(view: CaseView) -> str:
    return "" if view.is_as_written else f"under {view.condition}: "
