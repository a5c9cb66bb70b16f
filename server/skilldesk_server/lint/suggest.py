"""Finds the name that a misspelt one was meant to be, for "did you mean" messages."""

import re
from collections.abc import Collection, Iterable
from difflib import get_close_matches


def closest(word: str, choices: Iterable[str], cutoff: float = 0.8) -> str | None:
    """The choice that `word` is likely a typo for. Letter case and separators do not count."""
    if len(word) > 200:
        return None
    folded = {fold(choice): choice for choice in reversed(list(choices))}
    match = get_close_matches(fold(word), folded, 1, cutoff)
    return folded[match[0]] if match else None


def typo_for(word: str, choices: Collection[str], cutoff: float = 0.85) -> str | None:
    """A stricter `closest`, for keys where an unknown name may be the author's own."""
    folded, parts = fold(word), _parts(word)
    # With a whole word added, as in `when_not_to_use`, it is another name.
    choices = [choice for choice in choices if not _parts(choice) < parts]
    # Two swapped letters are too much of a short word for `closest`.
    swaps = {folded[:at] + folded[at : at + 2][::-1] + folded[at + 2 :] for at in range(20)}
    swapped = (choice for choice in choices if len(choice) > 2 and fold(choice) in swaps)
    return next(swapped, None) or closest(word, choices, cutoff)


def _parts(word: str) -> set[str]:
    return set(re.findall(r"[^-_ ]+", word.casefold()))


def fold(word: str) -> str:
    return re.sub(r"[-_ ]", "", word.casefold())
