"""Matches the assertions in a file with those that ran, after the author's edits."""

import json
from collections.abc import Sequence
from typing import Any

from skilldesk_server.results.rewording import is_same_claim, words_of

_MAX_COMPARISONS = 400


def align(stored: Sequence[Any], current: Sequence[Any]) -> list[int | None]:
    """For each current assertion, its index among the stored ones; None for another claim."""
    if stored == current:
        return list(range(len(stored)))
    unclaimed: dict[str, list[int]] = {}
    for index, value in enumerate(stored):
        unclaimed.setdefault(json.dumps(value, sort_keys=True), []).append(index)
    texts = (json.dumps(value, sort_keys=True) for value in current)
    found = [unclaimed[text].pop(0) if unclaimed.get(text) else None for text in texts]

    left = {index: words_of(stored[index]) for each in unclaimed.values() for index in each}
    if found.count(None) * len(left) <= _MAX_COMPARISONS:
        for here in (here for here, index in enumerate(found) if index is None):
            words = words_of(current[here])
            there = next((i for i, old in left.items() if is_same_claim(old, words)), None)
            if there is not None:
                found[here] = there
                del left[there]
    return found
