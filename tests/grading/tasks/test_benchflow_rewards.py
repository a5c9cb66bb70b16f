import pytest

from skilldesk_grading.core.sandbox import Item, Snapshot
from skilldesk_grading.graders.verifier.benchflow_rewards import reward_within
from skilldesk_grading.graders.verifier.rewards import NoReward


def read(text, data, low=0):
    files = {"reward.txt": text, "reward.json": data}
    items = {name: Item("file", v.encode(), len(v)) for name, v in files.items() if v is not None}
    return reward_within(Snapshot(items), low, 1)


@pytest.mark.parametrize(
    ("text", "data", "value"),
    [
        ("0.5", None, 0.5),
        (None, '{"reward": 1, "details": {"a": []}}', 1),
        ("0.25", '{"metrics": {"a": 1}, "b": 1}', 0.25),
        ("1", '{"reward": 1.0}', 1),
    ],
)
def test_the_reward(text, data, value):
    assert read(text, data).value == value


@pytest.mark.parametrize(
    ("text", "data", "reason"),
    [
        ("0", '{"reward": 1}', "same reward"),
        ("-1", None, "outside 0 to 1"),
        (None, '{"a": 1, "b": 0}', "no key `reward`"),
        ("1", '{"reward": "1"}', "write an object"),
        ("1", "", "is empty"),
    ],
)
def test_no_reward(text, data, reason):
    with pytest.raises(NoReward, match=reason):
        read(text, data)


def test_a_declared_range_admits_a_penalty():
    assert read("-1", None, low=-1).value == -1
