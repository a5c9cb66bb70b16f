"""What each arm scored over some cases, and how it differs from the reference arm."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar, Self

from skilldesk_grading.core.text import counted
from skilldesk_grading.summary.phrases import (
    ArmNames,
    arm_names,
    describe_tally,
    joined,
    percent,
    points,
)
from skilldesk_grading.summary.rewards import describe_mean, describe_reward, reward_of
from skilldesk_grading.summary.statistics import (
    Decision,
    Estimate,
    delta_estimate,
    rate_estimate,
    verdict,
)
from skilldesk_schemas.results.run import (
    WITH_SKILL,
    CaseResult,
    Run,
    RunArm,
    Tally,
    TrialResult,
    tally_trials,
)
from skilldesk_schemas.results.traits import traits_of


@dataclass(frozen=True)
class Measure:
    """One arm's pass rate."""

    unit: ClassVar[str] = "pass rate"

    run: Run
    arm: RunArm
    cases: Sequence[CaseResult]

    @classmethod
    def of_arms(cls, run: Run, cases: Sequence[CaseResult]) -> tuple[Self, ...]:
        return tuple(cls(run, arm, cases) for arm in run.arms)

    @cached_property
    def names(self) -> ArmNames:
        return arm_names(self.run, self.arm)

    @cached_property
    def trials(self) -> list[TrialResult]:
        return [trial for case in self.cases for trial in case.arms[self.arm.id]]

    @cached_property
    def counts(self) -> Tally:
        return tally_trials(self.trials)

    @cached_property
    def rate(self) -> Estimate | None:
        cases = [case.arms[self.arm.id] for case in self.cases]
        return rate_estimate(cases, traits_of(self.run.agent).replays)

    @property
    def is_compared(self) -> bool:
        return self.run.against(self.arm) is not None

    @cached_property
    def delta(self) -> Estimate | None:
        """This arm minus the one that it is compared with."""
        if not (other := self.run.against(self.arm)):
            return None
        pairs = [(case.arms[self.arm.id], case.arms[other.id]) for case in self.cases]
        return delta_estimate(pairs, traits_of(self.run.agent).replays)

    @property
    def decision(self) -> Decision:
        return verdict(self.delta)

    def describe(self, *, bare: bool = False) -> str:
        """The score. `bare` is for a line whose label already names the unit."""
        return describe_tally(self.counts)

    def describe_rate(self) -> str:
        if not (rate := self.rate):
            return "unknown"
        return f"{percent(rate.value)} ({percent(rate.low)} to {percent(rate.high)})"

    def describe_delta(self) -> str:
        """Names its arm, unless the run has only the usual two."""
        value = self.difference(self.delta.value) if self.delta else "unknown"
        return joined(" ", "delta", value, not self.run.has_usual_arms and self.names.label)

    def describe_interval(self, delta: Estimate) -> str:
        return f"{self.difference(delta.low)} to {self.difference(delta.high)}"

    def difference(self, value: float) -> str:
        return points(value)


class RewardMeasure(Measure):
    """One arm's mean reward."""

    unit = "mean reward"

    def describe(self, *, bare: bool = False) -> str:
        if len(self.cases) > 1:
            return describe_mean(self.trials)
        is_mean = sum(reward_of(trial) is not None for trial in self.trials) > 1
        return describe_reward(self.trials, bare=bare and (is_mean or self.arm.id == WITH_SKILL))

    def difference(self, value: float) -> str:
        return f"{value:+.3g}"


def describe_scores(measures: Sequence[Measure], *, bare: bool = False) -> str:
    """Such as `2/2 passed | without: 1/2 passed | delta +50%`."""
    main, *others = measures
    parts = [main.describe(bare=bare)]
    for each in (other for other in others if other.trials):
        reused = " (reused)" if all(trial.reused_from for trial in each.trials) else ""
        parts.append(f"{each.names.score}: {each.describe(bare=bare)}{reused}")
    if len(parts) > 1:
        # "no reward" already says why a delta of rewards is unknown.
        shown = (m for m in measures if m.delta or not isinstance(m, RewardMeasure))
        parts += [each.describe_delta() for each in shown if each.is_compared]
    return " | ".join(parts)


@dataclass(frozen=True, slots=True)
class Loading:
    """In how many of the trials that ran to their end the agent read the skill."""

    loaded: int
    offered: int

    @classmethod
    def of(cls, trials: Iterable[TrialResult]) -> Self:
        loads = [trial.skill_loaded for trial in trials if not trial.error]
        return cls(loads.count(True), len(loads) - loads.count(None))

    def __str__(self) -> str:
        return f"loaded in {self.loaded:,} of {counted(self.offered, 'run')}"
