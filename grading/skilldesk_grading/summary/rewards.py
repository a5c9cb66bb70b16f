"""The rewards of tasks: their mean, its wording, and `suite.json`."""

from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any

from skilldesk_schemas.results.run import TrialResult

_STATES = {"timed-out": "timed out", "error": "could not finish", "unloadable": "unloadable"}


def reward_of(trial: TrialResult) -> float | None:
    return trial.reward.value if trial.reward else None


def mean_reward(trials: Sequence[TrialResult]) -> float | None:
    return sum(reward_of(trial) or 0.0 for trial in trials) / len(trials) if trials else None


def states(trials: Iterable[TrialResult]) -> Counter[str]:
    """A trial whose artifacts are damaged has no reward at all, and counts as an error."""
    return Counter(trial.reward.state if trial.reward else "error" for trial in trials)


def describe_reward(trials: Sequence[TrialResult], *, bare: bool = False) -> str:
    """The reward of one task, which leaves out trials that have none. `bare` omits the noun."""
    known = [trial for trial in trials if reward_of(trial) is not None]
    noun = "" if bare else "mean reward " if len(known) > 1 else "reward "
    mean, counts = mean_reward(known), states(trials)
    troubles = [
        f"{counts[state]} of {len(trials)} {words}" if len(trials) > 1 else words
        for state, words in _STATES.items()
        if counts[state]
    ]
    return ", ".join(["no reward" if mean is None else noun + figure(mean), *troubles])


def describe_mean(trials: Sequence[TrialResult]) -> str:
    """The mean of a suite of tasks, which counts a missing reward as 0."""
    mean, counts = mean_reward(trials), states(trials)
    missing = sum(reward_of(trial) is None for trial in trials)
    if mean is None or missing == len(trials):
        return f"no reward in {len(trials)}"
    troubles = ", ".join(f"{counts[s]} {words}" for s, words in _STATES.items() if counts[s])
    zeros = f"; {missing} with no reward counted as 0" if missing else ""
    return f"{figure(mean)} over {len(trials)}" + (f" ({troubles}{zeros})" if troubles else "")


def figure(reward: float) -> str:
    """A reward as text, never rounded up to full marks."""
    text = f"{reward:.4g}"
    return repr(reward) if text == "1" and reward < 1 else text


def suite_json(trials: Sequence[TrialResult]) -> dict[str, Any]:
    counts = states(trials)
    return {
        "mean_reward": mean_reward(trials),
        "trials": len(trials),
        "graded": counts["graded"],
        "timed_out": counts["timed-out"],
        "errored": counts["error"],
        "unloadable": counts["unloadable"],
    }
