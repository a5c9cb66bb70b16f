"""Shortens a result so that its row of lenses fits a laptop's window."""

import re

ROW_CHARS = 142  # VS Code at 1,366 pixels, with the side bar open.

_PART = r"[^·|]*?(?= [·|]|$)"
# What may go, the least useful first. A score never loses what qualifies it: how complete and how
# old it is, who earned it, and whether a difference is chance.
_DETAILS = [
    re.compile(pattern)
    for pattern in (
        r" · skill loaded in (\d+) of \1 trials?",
        r" · baseline reused",
        rf"(?<= · stale): {_PART}",
        r"(?<=\()likely [+-][\d.]+%? to [+-][\d.]+%?, ",
        rf" · skill loaded{_PART}",
        r" \| (?!audit)[^|]*?(?=( · \d+ cases? failed under a condition)?$)",  # Run in another way.
        rf" · delta (?!.* · delta ){_PART}",
    )
]


def fitted(result: str, room: int) -> str:
    """It ends in `…` if something was left out, and may still be longer than `room`."""
    if len(result) <= room:
        return result
    short = result
    for detail in _DETAILS:
        while len(short) + 2 > room and detail.search(short):
            short = detail.sub("", short, count=1)
    return result if short == result else f"{short} …"
