"""Matches the assertions in a file with those that ran, after the author's edits."""

import json
import re
from collections.abc import Sequence
from itertools import zip_longest
from typing import Any

_MAX_COMPARISONS = 400
_MAX_TYPOS = 2
_SHORTEST_WORD = 4  # In a shorter one, a letter makes another word: "not" and "now".
_NO_PART_OF_A_CLAIM = ("id", "soft")
_TOKEN = re.compile(r"\w+|(?![.,](?:\s|$))\S")  # A stop that ends a clause is none.


def align(stored: Sequence[Any], current: Sequence[Any]) -> list[int | None]:
    """For each current assertion, its index among the stored ones; None for another claim."""
    if stored == current:
        return list(range(len(stored)))
    unclaimed: dict[str, list[int]] = {}
    for index, value in enumerate(stored):
        unclaimed.setdefault(json.dumps(value, sort_keys=True), []).append(index)
    texts = (json.dumps(value, sort_keys=True) for value in current)
    found = [unclaimed[text].pop(0) if unclaimed.get(text) else None for text in texts]

    left = {index: _words(stored[index]) for each in unclaimed.values() for index in each}
    if found.count(None) * len(left) <= _MAX_COMPARISONS:
        for here in (here for here, index in enumerate(found) if index is None):
            words = _words(current[here])
            there = next((i for i, old in left.items() if _is_same_claim(old, words)), None)
            if there is not None:
                found[here] = there
                del left[there]
    return found


def _words(value: Any) -> list[str]:
    if isinstance(value, dict):
        value = {key: item for key, item in value.items() if key not in _NO_PART_OF_A_CLAIM}
    if isinstance(value, str):
        return _TOKEN.findall(value.casefold())
    return _TOKEN.findall(json.dumps(value, sort_keys=True, ensure_ascii=False))


def _is_same_claim(old: list[str], new: list[str]) -> bool:
    """Likeness cannot tell: one short word, or one digit, turns a long claim into its opposite."""
    if len(old) != len(new):
        return False
    edits = [(before, now) for before, now in zip(old, new, strict=True) if before != now]
    return len(edits) <= _MAX_TYPOS and all(_is_typo(*edit) for edit in edits)


def _is_typo(old: str, new: str) -> bool:
    """One letter added, dropped, changed or swapped with its neighbour."""
    if not all(word.isalpha() and word.isascii() for word in (old, new)):
        return False
    same = next(at for at, (a, b) in enumerate(zip_longest(old, new)) if a != b)
    a, b = old[same:], new[same:]
    if a[:2] == b[1::-1] and a[2:] == b[2:]:
        return True
    is_long = max(len(old), len(new)) >= _SHORTEST_WORD
    return is_long and (a[1:] in (b, b[1:]) or a == b[1:])
