"""Estimates what trials will cost, from the like trials of earlier runs."""

from collections.abc import Iterable
from itertools import islice
from statistics import fmean
from typing import TYPE_CHECKING

from skilldesk_grading.core.estimate import Estimate
from skilldesk_grading.core.versus import ATTEMPTED_BY_ANOTHER
from skilldesk_schemas.results.run import Run, TrialKey, Usage
from skilldesk_schemas.results.stored import read_trial

if TYPE_CHECKING:  # The language server needs no trial, and would start later for it.
    from skilldesk_grading.core.trial import Trial

_RUNS_READ = 10
_TRIALS_READ = 500  # So that a long history never delays a run.


class Costs:
    """What the trials of some runs cost, every model included. One that broke says nothing."""

    def __init__(self, paid: Iterable[tuple[TrialKey, Usage]]) -> None:
        self._paid: dict[tuple[str | None, str | None], list[Usage]] = {}
        for key, usage in paid:
            for likeness in _likenesses(key):
                self._paid.setdefault(likeness, []).append(usage)

    @classmethod
    def of(cls, runs: Iterable[Run]) -> "Costs":
        """From runs that are stored or under way, newest first."""
        results = (
            run.results.get(key) or read_trial(key, run.folder / name)
            for run in runs
            for key, name in run.planned.items()
        )
        whole = (each for each in islice(results, _TRIALS_READ) if not each.error)
        paid = ((each.key, each.usage + each.judge_usage + each.user_usage) for each in whole)
        return cls((key, usage) for key, usage in paid if usage.total_tokens and usage.complete)

    @classmethod
    def before(cls, trial: "Trial", runs: Iterable[Run]) -> "Costs":
        """From the newest runs with this trial's agent and model."""
        model = trial.model.name if trial.model else ""  # A client may not have named its own.
        alike = (
            run for run in runs if run.agent == trial.agent and (not model or run.model == model)
        )
        return cls.of(islice(alike, _RUNS_READ))

    def estimate(self, keys: Iterable[TrialKey]) -> Estimate | None:
        """For each trial, the mean of those most like it. None if there were none at all."""
        means = {
            likeness: Estimate(1, fmean(each.total_tokens for each in paid), _mean_cost(paid))
            for likeness, paid in self._paid.items()
        }
        if not means:
            return None
        found = ((means[like] for like in _likenesses(key) if like in means) for key in keys)
        return sum((next(each, Estimate(unknown=1)) for each in found), Estimate())


def _likenesses(key: TrialKey) -> tuple[tuple[str | None, str | None], ...]:
    """The closest first. What another model or agent costs says nothing of this one."""
    if key.arm.startswith(ATTEMPTED_BY_ANOTHER):
        return (key.case_id, key.arm), (None, key.arm)
    return (key.case_id, key.arm), (key.case_id, None), (None, key.arm), (None, None)


def _mean_cost(paid: list[Usage]) -> float | None:
    costs = [each.cost_usd for each in paid if each.cost_usd is not None]
    return fmean(costs) if costs else None
