"""A suite's score: the plain mean of its rewards, where a task with none counts as 0."""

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


def describe_reward(trials: Sequence[TrialResult]) -> str:
    """Of one task. Only a suite's mean turns a missing reward into a 0."""
    known = [trial for trial in trials if reward_of(trial) is not None]
    mean = mean_reward(known)
    text = "no reward" if mean is None else f"{'mean ' * (len(known) > 1)}reward {figure(mean)}"
    counts = states(trials)
    troubles = [
        f"{counts[state]} of {len(trials)} {words}" if len(trials) > 1 else words
        for state, words in _STATES.items()
        if counts[state]
    ]
    return ", ".join([text, *troubles])


def describe_mean(trials: Sequence[TrialResult]) -> str:
    mean, counts = mean_reward(trials), states(trials)
    if mean is None or all(reward_of(trial) is None for trial in trials):
        return f"no reward in {len(trials)}"
    troubles = [f"{counts[state]} {words}" for state, words in _STATES.items() if counts[state]]
    missing = sum(reward_of(trial) is None for trial in trials)
    zeros = f"; {missing} with no reward counted as 0" * bool(missing)
    return f"{figure(mean)} over {len(trials)}" + f" ({', '.join(troubles)}{zeros})" * bool(
        troubles
    )


def figure(reward: float) -> str:
    """Never rounded up to full marks."""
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
