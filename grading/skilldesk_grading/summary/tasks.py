"""Summaries of tasks, which earn rewards, and of the checks of a task's audit."""

from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from typing import Self

from skilldesk_grading.core.text import counted, one_line
from skilldesk_grading.summary.case import CaseProblem, CaseSummary
from skilldesk_grading.summary.measures import RewardMeasure, describe_scores
from skilldesk_grading.summary.phrases import MARKS, UNKNOWN, clipped, joined, sentence
from skilldesk_grading.summary.rewards import describe_reward, figure, reward_of, states
from skilldesk_grading.summary.rows import Row, TrialVerdict
from skilldesk_grading.summary.run import Fact, Summary
from skilldesk_grading.summary.statistics import Estimate
from skilldesk_schemas.results.run import WITH_SKILL, WITHOUT_SKILL, Arm, TrialResult
from skilldesk_schemas.results.traits import traits_of

_REASON_CHARS = 800  # Room for the last words of both solve.sh and test.sh.


class _VerifiedCase(CaseSummary):
    """A case whose trials may have a verifier's tests."""

    def _failure(self, row: Row, first: TrialVerdict) -> CaseProblem:
        problem = super()._failure(row, first)._replace(label="")
        if not (test := row.test):
            return problem
        place = f" ({test.file}:{test.line})" if test.file and test.line else ""
        return problem._replace(
            evidence=row.evidence,
            lines=(row.text + place, test.message),
            message=joined(": ", f"{test.name} failed{self._share(row)}", clipped(test.message)),
            fails=self.own_outcome == "FAIL",  # A verifier may give full marks in spite of it.
        )


class TaskCase(_VerifiedCase):
    """A task. Its one row is the reward."""

    measure = RewardMeasure

    @cached_property
    def _others(self) -> dict[Arm, str]:
        """The editor's names for the other arms. A task may have several skills."""
        return {a: "without skills" if a == WITHOUT_SKILL else n.label for a, n in self.other_arms}

    def _why(self, trial: TrialResult, reason: str) -> str:
        arm = self._others.get(trial.key.arm)
        return f"{joined(' ', sentence(UNKNOWN), arm)}: {clipped(reason)}"

    def _ungraded(self, row: Row, first: TrialVerdict) -> CaseProblem:
        message = self._why(first.trial, "there is no reward")
        return super()._ungraded(row, first)._replace(lines=(), message=message, row=None)

    def _failure(self, row: Row, first: TrialVerdict) -> CaseProblem:
        # Doing nothing is meant to fall short, and a verifier may forgive a test.
        expected = traits_of(self.run.agent).does_nothing or not self.measures[0].counts.failed
        problem = super()._failure(row, first)._replace(level="info" if expected else "error")
        if row.test or not (reward := first.trial.reward):
            return problem
        return problem._replace(
            lines=(reward.headline, reward.remarks) if reward.remarks else (),
            message=f"Below full marks{self._share(row)}, {self._earner}: {_account(first.trial)}",
        )

    @property
    def _earner(self) -> str:
        run = self.run
        name = run.agent if traits_of(run.agent).deterministic else run.attempted_by
        return joined(" ", "by", one_line(name, 60), run.without_skills and "without skills")

    def _other_rewards(self) -> list[str]:
        arms = self.result.arms
        return [f"{name}: {_reward(arms[arm])}" for arm, name in self._others.items() if arms[arm]]

    def hint(self, row: Row) -> str:
        main = self.result.main
        unknown = any(reward_of(trial) is None for trial in main)
        mark = MARKS["failed" if row.counts.failed else "ungraded" if unknown else "passed"]
        ran = [test.counts for test in self.tests if test.counts.graded]
        tests = ran and f"{sum(not counts.failed for counts in ran)}/{len(ran)} tests passed"
        reward = "unknown" if all(reward_of(t) is None for t in main) else _reward(main)
        return joined(" · ", f"{mark} {reward}", tests)  # Its lens has the other arms.

    def hover(self, row: Row, worded: Callable[[str], str] = str) -> list[str]:
        leads = {WITH_SKILL: "Trial"} | {
            a: f"{sentence(n)}, trial" for a, n in self._others.items()
        }
        accounts = (
            (t, worded(_account(t)) if t.error else _account(t)) for t in self.result.trials
        )
        return [f"{leads[t.key.arm]} {t.key.number}: {account}" for t, account in accounts]

    @property
    def caveat(self) -> str:
        return super().caveat if traits_of(self.run.agent).reads_skills else self._earner

    @classmethod
    def overview(cls, cases: Sequence[Self], total: int) -> str:
        [case] = cases  # A task.toml holds one task.
        deltas = (joined(" ", m.describe_delta(), m.aside) for m in case.measures if m.is_compared)
        return " · ".join(
            [_reward(case.result.main), *case._other_rewards(), *deltas, case._earner]
        )


def _reward(trials: Sequence[TrialResult]) -> str:
    if any(reward_of(trial) is not None for trial in trials):
        return describe_reward(trials)
    return joined(", ", UNKNOWN, states(trials)["timed-out"] and "timed out")


def _account(trial: TrialResult) -> str:
    """One trial's reward, and the reason for it."""
    reward = trial.reward
    if reward is None or reward.value is None:
        return f"{UNKNOWN}. {clipped(trial.error or '')}"
    values = ", ".join(f"{key} {figure(value)}" for key, value in reward.values.items())
    return joined(
        "",
        f"reward {figure(reward.value)}",
        len(reward.values) > 1 and f" ({clipped(values)})",
        reward.state == "timed-out" and ", after the agent timed out",
        f"; {one_line(reward.remarks, _REASON_CHARS)}"
        if reward.remarks
        else reward.value < 1 and ", with no reason recorded",
    )


class TaskSummary(Summary):
    genre = "Task run"
    has_assertions = False

    def totals(self) -> Iterator[Fact]:
        yield "Mean reward", describe_scores(self.measures, bare=True) + self._under
        yield from self._verdicts()
        yield from self._loading()

    def _size(self, delta: Estimate) -> str:
        return f"over {counted(delta.cases, 'task')}" if len(self.cases) > 1 else ""

    def _rule_for_errors(self) -> str:
        return "The mean counts each as 0." if len(self.cases) > 1 else super()._rule_for_errors()


class AuditCase(_VerifiedCase):
    """One check of an audit. Its line names the check, so its problems give only the evidence."""

    def _why(self, trial: TrialResult, reason: str) -> str:
        return f"Audit check `{self.title}` {UNKNOWN}: {clipped(reason)}"

    def _ungraded(self, row: Row, first: TrialVerdict) -> CaseProblem:
        return super()._ungraded(row, first)._replace(lines=(first.verdict.evidence,), row=None)

    def _failure(self, row: Row, first: TrialVerdict) -> CaseProblem:
        problem = super()._failure(row, first)
        if row.test:
            return problem._replace(message="")
        message = f"Audit check `{self.title}` failed ({row.text}): {clipped(row.evidence)}"
        return problem._replace(lines=(row.evidence,), message=message, row=None)

    def line(self) -> str:
        return self.rows[0].text if self.rows else super().line()

    def hint(self, row: Row) -> str:
        return ""

    @classmethod
    def overview(cls, cases: Sequence[Self], total: int) -> str:
        passed, planned = sum(c.outcome == "PASS" for c in cases), len(cases[0].run.case_ids)
        if failed := [case.title for case in cases if case.outcome == "FAIL"]:
            return f"audit failed: {', '.join(failed)}"
        if passed == planned:
            return "audit passed"
        return f"audit {UNKNOWN}: {passed} of {counted(planned, 'check')} passed"


class AuditSummary(Summary):
    genre = "Task audit"
    main_title = "Checks"
    has_rate = False
    has_assertions = False

    def totals(self) -> Iterator[Fact]:
        verdicts = (each for case in self.cases for t in case.trials for each in t.verdicts)
        yield from (("Note", each.note) for each in verdicts if each.note)
        yield "Terms", "The oracle is the task's own solution, and a gold file holds its answers."

    def _findings(self) -> Iterator[Fact]:
        yield from super()._findings()
        yield from self.totals()

    @property
    def brief(self) -> str:
        return f"Audit of {super().brief}"
