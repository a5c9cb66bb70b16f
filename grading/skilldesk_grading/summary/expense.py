"""What one trial of an arm takes: the agent's own tokens, cost and time."""

from collections.abc import Callable, Iterable
from statistics import fmean
from typing import NamedTuple, Self

from skilldesk_schemas.results.run import NOT_RUN, TrialResult, Trials, Usage


class Expense(NamedTuple):
    """Each is a mean, or None if it is unknown for any trial."""

    tokens: float | None
    cost_usd: float | None
    seconds: float | None

    @classmethod
    def of(cls, cases: Iterable[Trials]) -> Self:
        """Cases count alike, so that an outage in a dear one does not make its arm look cheap."""
        groups = [worked for trials in cases if (worked := list(filter(_worked, trials)))]

        def mean(of: Callable[[TrialResult], float]) -> float | None:
            return fmean(fmean(map(of, group)) for group in groups) if groups else None

        usages = [_usage(trial) for group in groups for trial in group]
        is_counted = all(usage.complete and usage.total_tokens for usage in usages)
        is_priced = is_counted and all(usage.cost_usd is not None for usage in usages)
        return cls(
            mean(lambda trial: _usage(trial).total_tokens) if is_counted else None,
            mean(lambda trial: _usage(trial).cost_usd or 0) if is_priced else None,
            mean(lambda trial: trial.duration_ms / 1000),
        )

    @property
    def figures(self) -> tuple[str, str, str]:
        tokens, cost, seconds = self
        return (
            "unknown" if tokens is None else f"{tokens:,.0f}",
            "unknown" if cost is None else f"${cost:,.4f}",
            "unknown" if seconds is None else f"{seconds:,.1f} s",
        )

    def __str__(self) -> str:
        tokens, cost, time = self.figures
        return ", ".join(
            [
                "tokens unknown" if self.tokens is None else f"{tokens} tokens",
                "cost unknown" if self.cost_usd is None else cost,
                "time unknown" if self.seconds is None else time,
            ]
        )


def _usage(trial: TrialResult) -> Usage:
    return trial.earlier_usage or trial.usage


def _worked(trial: TrialResult) -> bool:
    """An outage says nothing of the agent, but running out of time does."""
    return trial.stop_reason != NOT_RUN and (not trial.error or trial.stop_reason == "time_limit")
