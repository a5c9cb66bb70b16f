"""Reads the reward that a verifier left. `NoReward` says why there is none."""

import json
import math
import re
from collections.abc import Mapping, Sequence
from contextlib import suppress

from skilldesk_grading.core.sandbox import Snapshot
from skilldesk_grading.core.text import one_line
from skilldesk_grading.sandbox.protocol import Completed
from skilldesk_schemas.results.run import Reward

_NUMBER = re.compile(r"[-+]?(\d+\.?\d*(e[-+]?\d+)?|\.\d+(e[-+]?\d+)?|nan|inf(inity)?)", re.I)


class NoReward(Exception):
    pass


def reward_in_files(logs: Snapshot) -> Reward | None:
    """As in Harbor, reward.json wins even when it is broken."""
    for name, parse in (("reward.json", _from_json), ("reward.txt", _from_text)):
        if item := logs.items.get(name):
            if item.content is None:
                raise NoReward(f"{name} is not a readable file; write the reward to it")
            return _reward(parse(item.content.decode(errors="replace")), name)
    return None


def reward_in_output(done: Completed) -> Reward:
    """SkillEval's fallbacks: the end of the output, else the exit status."""
    output = done.stdout.strip()
    line = output.rpartition("\n")[2].strip()
    stated: list[object] = [float(line)] if _NUMBER.fullmatch(line) else []
    if "reward" in (data := _trailing_object(output)):
        stated, line = [data["reward"]], json.dumps({"reward": data["reward"]})
    if not stated:
        return _reward({"reward": float(done.exit_code == 0)}, "exit-status")
    if (value := finite(stated[0])) is None:
        raise NoReward(f"test.sh ended with `{one_line(line, 80)}`; print a finite reward")
    return _reward({"reward": value}, "last-line")


def _trailing_object(output: str) -> dict[str, object]:
    """Objects that start a line within the last one are valid too, so a fault ends the search."""
    with suppress(ValueError, RecursionError):
        for opening in reversed(list(re.finditer(r"^[^\S\n]*\{", output, re.MULTILINE))):
            data, end = json.JSONDecoder().raw_decode(output, opening.end() - 1)
            if end == len(output):
                return dict(data)
    return {}


def combined(rewards: Sequence[Reward], final_step_counts: bool) -> Reward:
    """Of the steps that ran. A key that a step lacks counts as 0 in that key's mean alone."""
    last, tests = rewards[-1], tuple(test for reward in rewards for test in reward.tests)
    value, values = last.value, last.values
    if not final_step_counts:
        value = _mean([reward.value or 0.0 for reward in rewards])
        keys = dict.fromkeys(key for reward in rewards for key in reward.values)
        values = {key: _mean([reward.values.get(key, 0.0) for reward in rewards]) for key in keys}
    return Reward(value, "graded", last.source, values, tests)


def _reward(values: Mapping[str, float], source: str) -> Reward:
    return Reward(_one_value(values), "graded", source, values)


def _one_value(values: Mapping[str, float]) -> float:
    if "reward" in values:
        return values["reward"]
    for key, value in values.items():
        if not 0 <= value <= 1:  # Counts or timings, whose mean is no score.
            raise NoReward(
                f"reward.json has no key `reward`, and `{one_line(key, 40)}` is {value:g}, "
                'outside 0 to 1; add the key, as in {"reward": 1}'
            )
    return _mean(list(values.values()) or [0.0])


def _mean(values: list[float]) -> float:
    try:
        return math.fsum(values) / len(values)  # Exact, so that full marks stay 1.
    except OverflowError:
        raise NoReward("the rewards are too large to average; keep them near 0 to 1") from None


def _from_text(text: str) -> dict[str, float]:
    with suppress(ValueError):
        if math.isfinite(value := float(text)):
            return {"reward": value}
    raise NoReward(f"reward.txt {holds(text)}; write one finite number, such as 1 or 0.5")


def _from_json(text: str) -> dict[str, float]:
    with suppress(ValueError, RecursionError):
        if isinstance(data := json.loads(text), dict):
            values = {key: v for key, item in data.items() if (v := finite(item)) is not None}
            if len(values) == len(data):
                return values
    raise NoReward(
        f'reward.json {holds(text)}; write a flat object of finite numbers, as in {{"reward": 1}}'
    )


def finite(value: object) -> float | None:
    with suppress(OverflowError):
        if isinstance(value, int | float) and math.isfinite(value):
            return float(value)
    return None


def holds(text: str) -> str:
    return f"holds `{one_line(text, 80)}`" if text.strip() else "is empty"
