"""Finds the name that a misspelt one was meant to be, for "did you mean" messages."""

import re
from collections.abc import Collection, Iterable


def closest(word: str, choices: Iterable[str], cutoff: float = 0.8) -> str | None:
    """The choice that `word` is likely a typo for. Letter case and separators do not count."""
    return next(iter(nearest(word, choices, cutoff)), None)


def nearest(word: str, choices: Iterable[str], cutoff: float = 0.8) -> list[str]:
    """As `closest`, with every choice that is just as close."""
    if len(word) > 200:
        return []
    word, folded = fold(word), {fold(choice): choice for choice in reversed(list(choices))}
    if word in folded:
        return [folded[word]]
    # Two swapped letters are too much of a short word for a ratio.
    swaps = (word[:at] + word[at : at + 2][::-1] + word[at + 2 :] for at in range(len(word) - 1))
    if cutoff < 1 and len(word) > 2 and (swapped := [folded[s] for s in swaps if s in folded]):
        return swapped
    from difflib import SequenceMatcher, get_close_matches  # Only a mistake needs it.

    close = get_close_matches(word, folded, 3, cutoff)
    ratios = [SequenceMatcher(None, each, word).ratio() for each in close]
    return [folded[each] for each, ratio in zip(close, ratios, strict=True) if ratio == ratios[0]]


def typo_for(word: str, choices: Collection[str], cutoff: float = 0.85) -> str | None:
    """A stricter `closest`, for keys where an unknown name may be the author's own."""
    parts = _parts(word)
    # With a whole word added, as in `when_not_to_use`, it is another name.
    return closest(word, (choice for choice in choices if not _parts(choice) < parts), cutoff)


def is_slip(word: str, meant: str) -> bool:
    """Whether at most one letter was added, dropped, changed, or swapped with the next."""
    word, meant = fold(word), fold(meant)
    same = next((at for at, char in enumerate(word) if meant[at : at + 1] != char), len(word))
    a, b = word[same:], meant[same:]
    return a[1:] in (b, b[1:]) or a == b[1:] or a == b[:2][::-1] + b[2:]


def _parts(word: str) -> set[str]:
    return set(re.findall(r"[^-_ ]+", word.casefold()))


def fold(word: str) -> str:
    return re.sub(r"[-_ ]", "", word.casefold())
