"""Matches the assertions in a file with those that ran, after the author's edits."""

import json
from collections.abc import Sequence
from difflib import SequenceMatcher
from itertools import groupby
from typing import Any

_COMPARED_CHARS = 200
_MAX_COMPARISONS = 100


def align(stored: Sequence[Any], current: Sequence[Any]) -> list[int | None]:
    """For each current assertion, its index among the stored ones; None for a new one."""
    if stored == current:
        return list(range(len(stored)))
    old, new = ([json.dumps(v, sort_keys=True) for v in values] for values in (stored, current))
    unclaimed: dict[str, list[int]] = {}
    for index, text in enumerate(old):
        unclaimed.setdefault(text, []).append(index)
    found = [unclaimed[text].pop(0) if unclaimed.get(text) else None for text in new]

    # What is left was edited if a stored one went missing from the same place.
    kept = set(found)
    gaps = [list(g) for lost, g in groupby(range(len(new)), lambda i: found[i] is None) if lost]
    for gap in gaps:
        before = found[gap[0] - 1] if gap[0] else None
        start = end = 0 if before is None else before + 1
        while end < len(old) and end not in kept:
            end += 1
        for here, there in _pair(gap, range(start, end), new, old):
            found[here] = there
    return found


def _pair(gap: list[int], lost: range, new: list[str], old: list[str]) -> list[tuple[int, int]]:
    if len(gap) == len(lost):
        return list(zip(gap, lost, strict=True))
    if len(gap) * len(lost) > _MAX_COMPARISONS:
        return []

    # Some were also added or removed here, so position alone cannot tell.
    def likeness(pair: tuple[int, int]) -> float:
        ours, theirs = new[pair[0]][:_COMPARED_CHARS], old[pair[1]][:_COMPARED_CHARS]
        return SequenceMatcher(None, ours, theirs, autojunk=False).ratio()

    pairs: list[tuple[int, int]] = []
    for here, there in sorted(((h, t) for h in gap for t in lost), key=likeness, reverse=True):
        if all(here != h and there != t for h, t in pairs):
            pairs.append((here, there))
    return pairs
