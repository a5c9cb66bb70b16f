"""What the editor says about a task's reward and its audit."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from skilldesk_grading.core.text import counted, one_line
from skilldesk_grading.summary.rewards import describe_reward, figure, reward_of
from skilldesk_grading.summary.statistics import delta_estimate, verdict
from skilldesk_schemas.results.run import Run, TrialResult, VerifierTest, tally_trials
from skilldesk_server.lint.finding import Severity
from skilldesk_server.lsp.results.view import AssertionView, CaseView
from skilldesk_server.lsp.results.wording import Link, Remark, clipped, remark, staleness

_UNKNOWN = "could not find out"
_NAME_CHARS = 40
_LISTED_TESTS = 100


def remarks(view: CaseView) -> Iterator[Remark]:
    yield from _check_remarks(view) if is_audit(view) else _reward_remarks(view)


def label(view: CaseView, item: AssertionView) -> str:
    trials = view.result.with_skill
    mark = "✗" if _short(trials) else "?" if any(reward_of(t) is None for t in trials) else "✓"
    parts = [f"{mark} {_arm(trials)}", *_tests(view), *_baseline(view), _earner(view.run)]
    return " · ".join(parts + ["stale"] * bool(view.changed))


def evidence(view: CaseView, item: AssertionView) -> str:
    arms = {"Trial": view.result.with_skill, "Without skills, trial": view.result.without_skill}
    lines = [
        f"{name} {trial.key.number}: {_account(trial)}"
        for name, trials in arms.items()
        for trial in trials
    ]
    return "\n\n".join([*lines, f"Run {view.run.id}"])


def file_summary(views: Sequence[CaseView], entries: int) -> str:
    parts = [entry_summary(view) for view in views if not is_audit(view)]
    if checks := [view for view in views if is_audit(view)]:
        parts.append(_audit_summary(checks))
    return " | ".join(parts)


def entry_summary(view: CaseView) -> str:
    parts = [_arm(view.result.with_skill), *_baseline(view), *_delta(view), _earner(view.run)]
    return " · ".join(parts + [staleness([view])] * bool(view.changed))


def is_audit(view: CaseView) -> bool:
    return view.run.kind == "audit"


def verifier_tests(view: CaseView) -> dict[str, list[tuple[TrialResult, VerifierTest]]]:
    """Each test's outcomes with the skills. Namesakes are told apart by their order."""
    found: dict[str, list[tuple[TrialResult, VerifierTest]]] = {}
    for trial in view.result.with_skill:
        seen: dict[str, int] = {}
        for test in trial.reward.tests if trial.reward else ():
            seen[test.name] = number = seen.get(test.name, 0) + 1
            found.setdefault(test.name + f" #{number}" * (number > 1), []).append((trial, test))
    return found


def failure_of(
    outcomes: Sequence[tuple[TrialResult, VerifierTest]],
) -> tuple[TrialResult, VerifierTest, str] | None:
    """The first trial in which a test failed, and what to say of it."""
    failed = [(trial, test) for trial, test in outcomes if test.status == "failed"]
    if not failed:
        return None
    trial, test = failed[0]
    share = f" in {len(failed)} of {len(outcomes)} trials" * (len(outcomes) > 1)
    return (
        trial,
        test,
        f"{test.name} failed{share}" + f": {clipped(test.message)}" * bool(test.message),
    )


def _reward_remarks(view: CaseView) -> Iterator[Remark]:
    span, trials = view.case.anchor, view.result.with_skill
    for arm, its_trials in {"": trials, " without skills": view.result.without_skill}.items():
        if broken := next((t for t in its_trials if reward_of(t) is None), None):
            message = f"Could not find out{arm}: {clipped(broken.error or 'there is no reward')}"
            yield remark(view, span, "trial-error", Severity.WARNING, message, broken)
    short = _short(trials)
    # Doing nothing is meant to fall short, and a verifier may forgive a test.
    expected = not short or view.run.agent == "nop"
    severity = Severity.INFO if expected else Severity.ERROR
    if short:
        share = f" in {len(short)} of {len(trials)} trials" * (len(trials) > 1)
        message = f"Below full marks{share}, {_earner(view.run)}: {_account(short[0])}"
        yield remark(view, span, "failed", severity, message, short[0])
    failures = list(filter(None, map(failure_of, verifier_tests(view).values())))
    for trial, test, message in failures[:_LISTED_TESTS]:
        link = Link(test.file, test.line or 1, test.name) if test.file else None
        yield replace(remark(view, span, "failed", severity, message, trial), link=link)
    if rest := failures[_LISTED_TESTS:]:
        message = f"{counted(len(rest), 'more test')} failed"
        yield remark(view, span, "failed", severity, message, rest[0][0])


def _check_remarks(view: CaseView) -> Iterator[Remark]:
    span, name = view.case.anchor, f"Audit check `{view.result.case_id}`"
    for trial in view.result.with_skill:
        unknown = [v.evidence for v in trial.verdicts if v.status == "ungraded"]
        if trial.error or unknown:
            message = f"{name} {_UNKNOWN}: {clipped(trial.error or unknown[0])}"
            yield remark(view, span, "trial-error", Severity.WARNING, message, trial)
        for check in trial.verdicts:
            if check.status == "failed":
                message = f"{name} failed ({check.text}): {clipped(check.evidence)}"
                yield remark(view, span, "failed", Severity.ERROR, message, trial)


def _audit_summary(checks: Sequence[CaseView]) -> str:
    counts = {view.result.case_id: tally_trials(view.result.with_skill) for view in checks}
    passed = sum(bool(count.passed) and not count.failed for count in counts.values())
    failed = [name for name, count in counts.items() if count.failed]
    planned = len(checks[0].run.case_ids)
    if failed:
        text = f"audit failed: {', '.join(failed)}"
    elif passed == planned:
        text = "audit passed"
    else:
        text = f"audit {_UNKNOWN}: {passed} of {counted(planned, 'check')} passed"
    stale = any(view.changed for view in checks)
    return f"{text} · {staleness(checks)}" if stale else text


def _short(trials: Sequence[TrialResult]) -> list[TrialResult]:
    return [trial for trial in trials if (value := reward_of(trial)) is not None and value < 1]


def _timed_out(trial: TrialResult) -> bool:
    return trial.reward is not None and trial.reward.state == "timed-out"


def _arm(trials: Sequence[TrialResult]) -> str:
    if any(reward_of(trial) is not None for trial in trials):
        return describe_reward(trials)
    return _UNKNOWN + ", timed out" * any(map(_timed_out, trials))


def _account(trial: TrialResult) -> str:
    reward = trial.reward
    if reward is None or reward.value is None:
        return f"{_UNKNOWN}. {clipped(trial.error or '')}"
    text = f"reward {figure(reward.value)}" + f" from {reward.source}" * bool(reward.source)
    if len(reward.values) > 1:
        text += f" ({clipped(', '.join(f'{k} {figure(v)}' for k, v in reward.values.items()))})"
    return text + ", after the agent timed out" * _timed_out(trial)


def _tests(view: CaseView) -> Iterator[str]:
    statuses = [{test.status for _, test in each} for each in verifier_tests(view).values()]
    if ran := [each for each in statuses if each != {"skipped"}]:
        yield f"{sum('failed' not in each for each in ran)}/{len(ran)} tests passed"


def _baseline(view: CaseView) -> Iterator[str]:
    if view.result.without_skill:
        yield f"without skills: {_arm(view.result.without_skill)}"


def _delta(view: CaseView) -> Iterator[str]:
    if not view.run.compared:
        return
    if delta := delta_estimate([view.result], view.run.agent == "replay"):
        interval = f"{delta.low:+.2f} to {delta.high:+.2f}"
        yield f"delta {delta.value:+.4g} ({interval}, {verdict(delta)})"
    else:
        yield "delta unknown"


def _earner(run: Run) -> str:
    name = run.model if run.model and run.agent not in ("oracle", "nop", "replay") else run.agent
    bare = run.options.get("skills_mode") == "without"
    return f"by {one_line(name, _NAME_CHARS)}" + " without skills" * bare
