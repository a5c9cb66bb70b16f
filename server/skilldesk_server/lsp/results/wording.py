"""What the editor says about the results of cases."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, NamedTuple

from skilldesk_grading.core.text import counted, one_line
from skilldesk_grading.summary.scores import describe_delta, describe_tally, skill_loading
from skilldesk_grading.summary.statistics import AssertionStats, delta_estimate, describe_interval
from skilldesk_grading.summary.statistics import verdict as delta_verdict
from skilldesk_schemas.results.run import Run, TrialResult, tally, tally_trials
from skilldesk_schemas.syntax.nodes import Span
from skilldesk_server.lint.finding import Severity
from skilldesk_server.lsp.results.view import AssertionView, CaseView, Graded

_Code = Literal["failed", "ungraded", "trial-error"]

_LABELS = {
    "passed": "✓ passed",
    "failed": "✗ failed",
    "ungraded": "? could not find out",
    "skipped": "– skipped",
}
_EVIDENCE_CHARS = 1000
_REF_CHARS = 20


class Link(NamedTuple):
    file: str  # Relative to the folder of the file that the remark is in.
    line: int  # Counted from 1.
    text: str


@dataclass(frozen=True, slots=True)
class Remark:
    """A result that needs the author's attention."""

    span: Span
    code: _Code
    severity: Severity
    message: str
    artifact: Path
    link: Link | None = None


def remarks(view: CaseView) -> Iterator[Remark]:
    arms = {"": view.result.with_skill, f" {_baseline(view.run)}": view.result.without_skill}
    for arm, trials in arms.items():
        if broken := next((trial for trial in trials if trial.error), None):
            message = f"Could not find out{arm}: {clipped(broken.error or '')}"
            yield remark(view, view.case.anchor, "trial-error", Severity.WARNING, message, broken)
    for item in view.assertions:
        span, trials_run = item.node.span, len(item.with_skill)
        failed = [graded for graded in item.with_skill if graded.verdict.status == "failed"]
        # A trial that broke is reported once, on its case.
        unknown = [
            g for g in item.with_skill if g.verdict.status == "ungraded" and not g.trial.error
        ]
        if failed:
            trial, verdict = failed[0]
            share = f" in {len(failed)} of {trials_run} trials" if trials_run > 1 else ""
            severity = Severity.WARNING if verdict.soft else Severity.ERROR
            message = f"Failed{share}: {clipped(verdict.evidence)}"
            yield remark(view, span, "failed", severity, message, trial)
        elif unknown:
            message = f"Could not find out: {clipped(unknown[0].verdict.evidence)}"
            yield remark(view, span, "ungraded", Severity.WARNING, message, unknown[0].trial)


def remark(
    view: CaseView,
    span: Span,
    code: _Code,
    severity: Severity,
    message: str,
    trial: TrialResult,
) -> Remark:
    if view.changed:
        severity, message = Severity.INFO, f"[{staleness([view])}] {message}"
    return Remark(span, code, severity, message, trial.folder / "grading.json")


def _baseline(run: Run, otherwise: str = "without the skill") -> str:
    return f"at {one_line(run.baseline, _REF_CHARS)}" if run.baseline else otherwise


def label(view: CaseView, item: AssertionView) -> str:
    ours, theirs = (tally(g.verdict for g in arm) for arm in (item.with_skill, item.without_skill))
    stats = AssertionStats("", ours, theirs)
    parts = [_arm_label(item.with_skill) + " flaky" * stats.flaky]
    if stats.passes_without:
        parts.append(f"passes {_baseline(view.run)} too")
    elif item.without_skill:
        parts.append(f"{_baseline(view.run, 'without skill')}: {_arm_label(item.without_skill)}")
    return " · ".join(parts + ["stale"] * bool(view.changed))


def _arm_label(arm: Sequence[Graded]) -> str:
    counts = tally(graded.verdict for graded in arm)
    if len(arm) == 1 or not counts.graded:
        return _LABELS["ungraded" if counts.ungraded else arm[0].verdict.status]
    mark = "✗" if counts.failed else "?" if counts.ungraded else "✓"
    return f"{mark} {describe_tally(counts).replace(' passed', '')}"


def evidence(view: CaseView, item: AssertionView) -> str:
    baseline = _baseline(view.run)
    arms = {
        "With the skill": item.with_skill,
        baseline[0].upper() + baseline[1:]: item.without_skill,
    }
    lines = [
        f"{name}{f', trial {trial.key.number}' * (len(arm) > 1)}"
        f"{f' (reused from {trial.reused_from})' * bool(trial.reused_from)}: "
        f"{_LABELS[verdict.status]}. {clipped(verdict.evidence)}"
        for name, arm in arms.items()
        for trial, verdict in arm
    ]
    return "\n\n".join([*lines, f"Run {view.run.id}"])


def entry_summary(view: CaseView) -> str:
    return file_summary([view], 1)


def file_summary(views: Sequence[CaseView], entries: int) -> str:
    trials = [trial for view in views for trial in view.result.with_skill]
    counts = tally_trials(trials)
    unknown = not counts.graded and (counts.ungraded or any(trial.error for trial in trials))
    parts = ["could not find out" if unknown else describe_tally(counts)]
    if len(views) < entries:
        parts.append(f"{len(views)} of {entries} cases run")
    parts += _comparison(views, entries)
    loaded, offered = skill_loading([view.result for view in views])
    if loaded < offered or offered > len(views):
        parts.append(f"skill loaded in {loaded} of {counted(offered, 'run')}")
    return " · ".join([*parts, *caveats(views)])


def _comparison(views: Sequence[CaseView], entries: int) -> Iterator[str]:
    runs = [view.run for view in views if view.run.compared]
    if not runs:
        return
    # Deltas against different baselines do not add up, so the newest baseline speaks.
    ref = max(runs, key=lambda run: run.id).baseline
    compared = [view for view in views if view.run.compared and view.run.baseline == ref]
    replayed = any(view.run.agent == "replay" for view in compared)
    delta = delta_estimate([view.result for view in compared], replayed=replayed)
    text = describe_delta(delta.value if delta else None)
    text += f" vs {one_line(ref, _REF_CHARS)}" if ref else ""
    text += f" in {len(compared)} of {entries} cases" * (len(compared) < len(views))
    if delta:
        text += f" ({describe_interval(delta)}, {delta_verdict(delta)})"
    yield text
    if any(trial.reused_from for view in compared for trial in view.result.without_skill):
        yield "baseline reused"


def caveats(views: Sequence[CaseView]) -> Iterator[str]:
    trials = [trial for view in views for trial in view.result.with_skill]
    if replays := sum(view.run.agent == "replay" for view in views):
        judged = any(trial.judge_usage.total_tokens for trial in trials)
        replay = f"replay, no model{' but the judge' * judged}"
        yield replay if replays == len(views) else "partly replay"
    if any(view.changed for view in views):
        yield staleness(views)


def staleness(views: Sequence[CaseView]) -> str:
    changed = dict.fromkeys(what for view in views for what in view.changed)
    return f"stale: {' and '.join(changed)} changed"


def clipped(text: str) -> str:
    return text if len(text) <= _EVIDENCE_CHARS else f"{text[:_EVIDENCE_CHARS]}…"
