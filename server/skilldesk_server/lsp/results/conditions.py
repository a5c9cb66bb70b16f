"""Adds conditions to the wording of cases and tasks, which knows of only one at a time."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Protocol

from skilldesk_grading.core.text import counted
from skilldesk_grading.summary.robustness import describe_robustness, success_of
from skilldesk_schemas.formats.conditions import CONDITIONS
from skilldesk_schemas.results.run import CaseResult, TrialResult, tally
from skilldesk_server.lint.finding import Severity
from skilldesk_server.lsp.results.view import AssertionView, CaseView
from skilldesk_server.lsp.results.wording import Remark, caveats, clipped, remark, staleness

Column = tuple[CaseView, AssertionView]


class Voice(Protocol):
    def remarks(self, view: CaseView) -> Iterator[Remark]: ...
    def label(self, view: CaseView, item: AssertionView) -> str: ...
    def evidence(self, view: CaseView, item: AssertionView) -> str: ...
    def file_summary(self, views: Sequence[CaseView], entries: int) -> str: ...
    def entry_summary(self, view: CaseView) -> str: ...


@dataclass(frozen=True, slots=True)
class UnderConditions:
    plain: Voice

    def remarks(self, view: CaseView) -> Iterator[Remark]:
        if is_as_written(view):
            yield from self.plain.remarks(view)
        found = (self._on_assertion(view, item) for item in view.assertions)
        for each in filter(None, (*_on_case(view), *found)):
            if view.changed:
                message = f"[{staleness([view])}] {each.message}"
                yield replace(each, severity=Severity.INFO, message=message)
            else:
                yield each

    def _on_assertion(self, view: CaseView, item: AssertionView) -> Remark | None:
        """One for all the conditions. What already fails as written is not said again."""
        if is_as_written(view) and _status(item) == "failed":
            return None
        shifted = [(each, its) for each, its in columns(view, item) if not is_as_written(each)]
        wanted = ["failed"] + ["ungraded"] * (not is_as_written(view) or _status(item) == "passed")
        for code in wanted:
            for each, its in shifted:
                said = self.plain.remarks(replace(each, changed=(), assertions=(its,)))
                if _status(its) == code and (first := next(_with_code(said, code), None)):
                    lead = f"{_sentence(_describe(view, item))}. " if view.shifted else ""
                    message = f"{lead}Under {each.result.condition}: {first.message}"
                    return replace(first, message=message)
        return None

    def label(self, view: CaseView, item: AssertionView) -> str:
        statuses = {_status(its) for _, its in columns(view, item)}
        if not view.shifted or statuses == {"skipped"}:
            return _under(view) + self.plain.label(view, item)
        mark = "✗" if "failed" in statuses else "?" if "ungraded" in statuses else "✓"
        return f"{mark} {_describe(view, item)}" + " · stale" * bool(view.changed)

    def evidence(self, view: CaseView, item: AssertionView) -> str:
        if is_as_written(view) and not view.shifted:
            return self.plain.evidence(view, item)
        footer = f"\n\nRun {view.run.id}"
        parts = (
            f"{each.result.condition}\n{self.plain.evidence(each, its).removesuffix(footer)}"
            for each, its in columns(view, item)
        )
        return "\n\n".join(parts) + footer

    def entry_summary(self, view: CaseView) -> str:
        if not view.shifted:
            return _under(view) + self.plain.entry_summary(view)
        parts = [describe_robustness(view.result) or ""]
        if view.run.compared:  # The delta is of the first condition alone.
            parts.append(f"{_under(view) or 'as written: '}{self.plain.entry_summary(view)}")
        else:
            parts += [f"by {view.run.agent}"] * (view.run.agent in ("oracle", "nop"))
            parts += caveats([view])
        return " · ".join(parts)

    def file_summary(self, views: Sequence[CaseView], entries: int) -> str:
        """Results under different conditions never add up to one score."""
        shifted = [view for view in views if view.shifted]
        if entries <= 1 and shifted:
            rest = [view for view in views if not view.shifted]  # A task's audit.
            others = [self.plain.file_summary(rest, entries)] if rest else []
            return " | ".join([self.entry_summary(shifted[0]), *others])
        groups = ([v for v in views if v.result.condition == name] for name in CONDITIONS)
        text = " | ".join(
            (_under(group[0]) or "as written: " * bool(shifted))
            + self.plain.file_summary(group, entries)
            for group in groups
            if group
        )
        if broken := sum(any(map(fails, view.shifted)) for view in shifted):
            text += f" · {counted(broken, 'case')} failed under a shift"
        return text


def is_as_written(view: CaseView) -> bool:
    return view.result.condition == "src"


def fails(view: CaseView) -> bool:
    return any(success_of(trial) is False for trial in view.result.with_skill)


def columns(view: CaseView, item: AssertionView) -> list[Column]:
    """The assertion under each condition that has a verdict of it."""
    others = ((v, its) for v in view.shifted for its in v.assertions if its.node is item.node)
    return [(view, item), *others]


def _under(view: CaseView) -> str:
    return "" if is_as_written(view) else f"under {view.result.condition}: "


def _status(item: AssertionView) -> str:
    counts = tally(graded.verdict for graded in item.with_skill)._asdict()
    return next((name for name in ("failed", "ungraded", "passed") if counts[name]), "skipped")


def _with_code(remarks: Iterator[Remark], code: str) -> Iterator[Remark]:
    return (each for each in remarks if each.code == code)


def _sentence(text: str) -> str:
    return text[:1].upper() + text[1:]


def _describe(view: CaseView, item: AssertionView) -> str:
    """In the words for a case, of a case that had only this assertion."""
    graded = {each.result.condition: its.with_skill for each, its in columns(view, item)}

    def alone(result: CaseResult) -> CaseResult:
        trials = (
            replace(trial, verdicts=(verdict,), error=None)
            for trial, verdict in graded.get(result.condition, ())
        )
        shifted = tuple(map(alone, result.shifted))
        return replace(result, with_skill=tuple(trials), shifted=shifted)

    return describe_robustness(alone(view.result), strict=True) or ""


def _on_case(view: CaseView) -> Iterator[Remark]:
    """Trials that broke under a shift, once for each cause."""
    causes: dict[tuple[bool, str], dict[str, TrialResult]] = {}
    for each in (view, *view.shifted):
        result = each.result
        for trial in () if is_as_written(each) else (*result.with_skill, *result.without_skill):
            if trial.error:
                failed = trial.key.arm == "with_skill" and success_of(trial) is False
                causes.setdefault((failed, trial.error), {}).setdefault(result.condition, trial)
    for (failed, error), trials in causes.items():
        verb, severity = (
            ("Fails", Severity.ERROR) if failed else ("Could not find out", Severity.WARNING)
        )
        message = f"{verb} under {', '.join(trials)}: {clipped(error)}"
        first = next(iter(trials.values()))
        fresh = replace(view, changed=())
        yield remark(fresh, view.case.anchor, "trial-error", severity, message, first)
