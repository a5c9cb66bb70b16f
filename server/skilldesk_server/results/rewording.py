"""How an edited assertion stands to its earlier self: the same claim, a rewording, or another.

A stored verdict holds only for the same claim. An author's label holds for a rewording too.
"""

import json
import re
from itertools import pairwise, zip_longest
from typing import Any

_MAX_TYPOS = 2
_SHORTEST_WORD = 4  # In a shorter one, a letter makes another word: "not" and "now".
_NO_PART_OF_A_CLAIM = ("id", "soft")
_TOKEN = re.compile(r"\w+|(?![.,](?:\s|$))\S")  # A stop that ends a clause is none.
_STEM = 4  # Letters by which "names" and "named" are one word.
_FIRST_UNSPACED = "\u2e80"  # Chinese and Japanese put no space between words.
_IN_ANY_CLAIM = re.compile(
    r"the|and|for|with|that|this|from|not|does|has|have|are|was|its|any|all|must|should|agent"
    r"|reply|response|answer|output|(?:mention|include|contain|use|say|state)s?"
)


def words_of(value: Any) -> list[str]:
    if isinstance(value, dict):
        value = {key: item for key, item in value.items() if key not in _NO_PART_OF_A_CLAIM}
    if isinstance(value, str):
        return _TOKEN.findall(value.casefold())
    return _TOKEN.findall(json.dumps(value, sort_keys=True, ensure_ascii=False))


def is_same_claim(old: list[str], new: list[str]) -> bool:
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


def is_rewording(old: str, new: str) -> bool:
    """Whether two claims are about the same thing, going by the words that they share."""
    before, now = words_of(old), words_of(new)
    return is_same_claim(before, now) or bool(_subjects(before) & _subjects(now))


def _subjects(words: list[str]) -> set[str]:
    found: set[str] = set()
    for word in words:
        if max(word) >= _FIRST_UNSPACED:
            found.update(map("".join, pairwise(word)))
        elif (len(word) > 2 or word.isdecimal()) and not _IN_ANY_CLAIM.fullmatch(word):
            found.add(word.removesuffix("s")[:_STEM])
    return found
