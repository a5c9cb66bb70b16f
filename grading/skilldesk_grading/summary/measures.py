"""What each arm scored over some cases, and how it differs from the reference arm."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import ClassVar, Self

from skilldesk_grading.core.text import counted
from skilldesk_grading.summary.common_ground import on_common_ground
from skilldesk_grading.summary.comparison import Comparison, Decision, summed
from skilldesk_grading.summary.pairing import compare_arms
from skilldesk_grading.summary.phrases import (
    ArmNames,
    arm_names,
    describe_tally,
    joined,
    percent,
    points,
)
from skilldesk_grading.summary.rewards import describe_mean, describe_reward, figure, reward_of
from skilldesk_grading.summary.statistics import Estimate, Pair, rate_estimate
from skilldesk_schemas.results.run import (
    WITH_SKILL,
    CaseResult,
    Run,
    RunArm,
    TrialResult,
    tally_trials,
)
from skilldesk_schemas.results.traits import traits_of
from skilldesk_schemas.results.verdicts import Tally


@dataclass(frozen=True)
class Measure:
    """One arm's pass rate."""

    unit: ClassVar[str] = "pass rate"
    nouns: ClassVar[tuple[str, str]] = ("case", "cases")

    run: Run
    arm: RunArm
    cases: Sequence[CaseResult]
    others: Sequence[Run] = ()  # With the same arms, if some of the cases are theirs.

    @classmethod
    def of_arms(cls, run: Run, cases: Sequence[CaseResult], *others: Run) -> tuple[Self, ...]:
        return tuple(cls(run, arm, cases, others) for arm in run.arms)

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

    @property
    def reference(self) -> Self:
        """The arm that it is compared with. The run's reference is its own."""
        return replace(self, arm=self.run.against(self.arm) or self.arm)

    @cached_property
    def pairs(self) -> list[Pair]:
        """By case, its trials and the reference's, less what only one's agent can be graded on."""
        arms = self.arm, self.reference.arm
        cases = (on_common_ground(self.run, case, arms) for case in self.cases)
        return [(case.arms[arms[0].id], case.arms[arms[1].id]) for case in cases]

    @cached_property
    def comparison(self) -> Comparison | None:
        """This arm against the reference. None if nothing was graded in both."""
        if not self.is_compared:
            return None
        return compare_arms(self.pairs, [self.run, *self.others])

    @property
    def delta(self) -> Estimate | None:
        """This arm minus the reference, on these cases."""
        return self.comparison.delta if self.comparison else None

    @property
    def decision(self) -> Decision:
        """On these cases."""
        return self.comparison.decision if self.comparison else "inconclusive"

    @property
    def interval(self) -> str:
        """The delta's. Empty if the trials are too few for it to say anything."""
        if not (self.comparison and self.comparison.can_decide):
            return ""
        return self.describe_interval(self.comparison.delta)

    @property
    def aside(self) -> str:
        """The verdict after a delta in a lens. Some of a run's cases get none of their own."""
        planned = sum(len(run.keys_by_case) for run in (self.run, *self.others))
        if not self.comparison or len(self.cases) < planned:
            return ""
        likely = self.interval and f"likely {self.interval}"
        if self.decision != "inconclusive":
            return f"({likely}, {self.decision} on {self.scope})"
        return f"({joined(', ', likely, self.decision)})"

    @property
    def scope(self) -> str:
        one, many = self.nouns
        return f"these {many}" if len(self.cases) > 1 else f"this {one}"

    @property
    def in_both(self) -> str:
        """The figures behind the delta, if the arms' own scores do not give it."""
        if not self.comparison or not self.rate or not (theirs := self.reference.rate):
            return ""
        if abs(self.rate.value - theirs.value - self.comparison.delta.value) < 1e-9:
            return ""
        total = summed(self.comparison.shown)
        scores = (self._score(earned, total.possible) for earned in total[:2])
        return f"graded on both sides: {' against '.join(scores)}"

    def _score(self, earned: float, possible: float) -> str:
        return f"{earned:.10g}/{possible:.10g}"

    def describe(self, *, bare: bool = False) -> str:
        """The score. `bare` is for a line whose label already names the unit."""
        return describe_tally(self.counts)

    def describe_rate(self) -> str:
        if not (rate := self.rate):
            return "unknown"
        says_nothing = rate.trials == 1 or (rate.low <= 0.005 and rate.high >= 0.995)
        interval = "" if says_nothing else f" (95% interval {self.describe_range(rate)})"
        return self.level(rate.value) + interval

    def level(self, value: float) -> str:
        """A score in this measure's unit."""
        return percent(value)

    def describe_range(self, rate: Estimate) -> str:
        return f"{rate.low:.0%} to {rate.high:.0%}"

    @property
    def bare_delta(self) -> str:
        # The word of the JSON outputs, and of the other runners.
        return f"delta {self.difference(self.delta.value) if self.delta else 'unknown'}"

    def describe_delta(self) -> str:
        """Names its arm, unless the run has only the usual two."""
        return joined(" ", self.bare_delta, not self.run.has_usual_arms and self.names.label)

    def describe_interval(self, delta: Estimate) -> str:
        return f"{self.difference(delta.low)} to {self.difference(delta.high)}"

    def difference(self, value: float) -> str:
        return points(value)


class RewardMeasure(Measure):
    """One arm's mean reward."""

    unit = "mean reward"
    nouns = ("task", "tasks")

    def describe(self, *, bare: bool = False) -> str:
        if len(self.cases) > 1:
            return describe_mean(self.trials)
        is_mean = sum(reward_of(trial) is not None for trial in self.trials) > 1
        return describe_reward(self.trials, bare=bare and (is_mean or self.arm.id == WITH_SKILL))

    def level(self, value: float) -> str:
        return figure(value)

    def describe_range(self, rate: Estimate) -> str:
        low, high = math.floor(rate.low * 100), math.ceil(rate.high * 100)
        return f"{figure(low / 100)} to {figure(high / 100)}"

    def difference(self, value: float) -> str:
        text = f"{value:+.3g}"
        return text[0] + figure(abs(value)) if text[1:] == "1" else text

    def _score(self, earned: float, possible: float) -> str:
        return figure(earned / possible)


def describe_scores(measures: Sequence[Measure], *, bare: bool = False) -> str:
    """Such as `2/2 passed | without: 1/2 passed | delta +50%`."""
    main, *others = measures
    parts = [main.describe(bare=bare)]
    for each in (other for other in others if other.trials):
        reused = " (reused)" if all(trial.reused_from for trial in each.trials) else ""
        parts.append(f"{each.names.score}: {each.describe(bare=bare)}{reused}")
        # Among several arms, a delta is best read beside the score that it is about.
        if main.run.has_further_arms and (pair := main if each.arm.reference else each).delta:
            delta = pair.describe_delta() if pair is main else pair.bare_delta
            parts[-1] = joined(", ", parts[-1], pair.in_both, delta)
    if len(parts) > 1 and not main.run.has_further_arms:
        # "no reward" already says why a delta of rewards is unknown.
        shown = (m for m in measures if m.delta or not isinstance(m, RewardMeasure))
        parts += [joined(", ", m.in_both, m.describe_delta()) for m in shown if m.is_compared]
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
        return f"loaded in {self.loaded:,} of {counted(self.offered, 'trial')}"
