"""Leaves out of a comparison of agents the assertions that one of them cannot be graded on."""

from collections.abc import Sequence
from dataclasses import replace

from skilldesk_schemas.formats.assertions import TRACE_METHODS
from skilldesk_schemas.results.run import CaseResult, Run, RunArm, TrialResult
from skilldesk_schemas.results.verdicts import Verdict

_ABOUT_CALLS = tuple(method for methods in TRACE_METHODS.values() for method in methods)


def is_beyond_agent(trial: TrialResult, verdict: Verdict) -> bool:
    """It is about a tool that the agent lacks, or calls that it does not show."""
    method = verdict.assertion.get("method") if isinstance(verdict.assertion, dict) else None
    return method in _ABOUT_CALLS and verdict.status == "ungraded" and not trial.error


def out_of_reach(run: Run, case: CaseResult, arms: Sequence[RunArm]) -> set[int]:
    """The places of such assertions among the case's. None if the arms have one agent."""
    if len({arm.agent or run.agent for arm in arms}) == 1:
        return set()
    return {
        at
        for arm in arms
        for trial in case.arms[arm.id]
        for at, verdict in enumerate(trial.verdicts)
        if is_beyond_agent(trial, verdict)
    }


def on_common_ground(run: Run, case: CaseResult, arms: Sequence[RunArm]) -> CaseResult:
    """They go from every trial, as a tool that is lacking and forbidden can fail but not pass."""
    if not (places := out_of_reach(run, case, arms)):
        return case

    def without(trial: TrialResult) -> TrialResult:
        kept = (verdict for at, verdict in enumerate(trial.verdicts) if at not in places)
        return replace(trial, verdicts=tuple(kept))

    return replace(case, arms={arm: tuple(map(without, own)) for arm, own in case.arms.items()})
