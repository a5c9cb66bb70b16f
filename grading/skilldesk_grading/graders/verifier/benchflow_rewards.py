"""Reads a reward as BenchFlow does: within a range, and from two files that must agree."""

import json
import math
from contextlib import suppress

from skilldesk_grading.core.sandbox import Snapshot
from skilldesk_grading.graders.verifier.rewards import NoReward, finite, holds, reward_in_files
from skilldesk_schemas.results.run import Reward


def reward_within(logs: Snapshot, low: float, high: float) -> Reward | None:
    reward = reward_in_files(Snapshot({n: i for n, i in logs.items.items() if n == "reward.txt"}))
    if item := logs.items.get("reward.json"):
        reward = _with_json((item.content or b"").decode(errors="replace"), reward)
    if reward and not low <= (reward.value or 0) <= high:
        raise NoReward(
            f"the reward {reward.value:g} lies outside {low:g} to {high:g}; "
            "correct the verifier, or widen `verifier.reward_range`"
        )
    return reward


def _with_json(text: str, plain: Reward | None) -> Reward:
    data = None
    with suppress(ValueError, RecursionError):
        data = json.loads(text)
    if not isinstance(data, dict) or finite(data.get("reward", 0)) is None:
        raise NoReward(f'reward.json {holds(text)}; write an object such as {{"reward": 1}}')
    metrics = data["metrics"] if isinstance(data.get("metrics"), dict) else {}
    # Its other keys, such as `reason` and `details`, are for people.
    values = {key: v for key, item in (metrics | data).items() if (v := finite(item)) is not None}
    if "reward" in data:
        if plain and not math.isclose(values["reward"], plain.value or 0, abs_tol=1e-9):
            raise NoReward(
                f"reward.json says {values['reward']:g} and reward.txt {plain.value:g}; "
                "write the same reward to both, or write only one"
            )
        return Reward(values["reward"], "graded", "reward.json", values)
    if plain is None:
        raise NoReward(
            "reward.json has no key `reward`, and skilldesk applies no aggregate policy; "
            "have the verifier write the total under that key"
        )
    return Reward(plain.value, "graded", plain.source, {**values, **plain.values})
