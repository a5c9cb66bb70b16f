"""Finds small edits that turn one text into another, so that the cursor and folds stay put."""

import re
from difflib import SequenceMatcher
from itertools import accumulate

from skilldesk_schemas.syntax.nodes import Edit, Span

_LINE = re.compile(r"[^\r\n]*(?:\r\n?|\n)|[^\r\n]+")
_MAX_MATCHED_LINES = 5000  # Matching is quadratic at worst.


def edits_between(old: str, new: str) -> list[Edit]:
    before, after = _LINE.findall(old), _LINE.findall(new)
    starts = [0, *accumulate(map(len, before))]
    if len(before) == len(after):
        blocks = [(n, n + 1, n, n + 1) for n in range(len(before)) if before[n] != after[n]]
    elif len(before) > _MAX_MATCHED_LINES:
        blocks = [(0, len(before), 0, len(after))]
    else:
        opcodes = SequenceMatcher(None, before, after).get_opcodes()
        blocks = [opcode[1:] for opcode in opcodes if opcode[0] != "equal"]
    return [
        _narrowed(starts[i], "".join(before[i:j]), "".join(after[k:m])) for i, j, k, m in blocks
    ]


def _shared(one: str, other: str) -> int:
    differing = (at for at, (a, b) in enumerate(zip(one, other, strict=False)) if a != b)
    return next(differing, min(len(one), len(other)))


def _narrowed(start: int, old: str, new: str) -> Edit:
    head = _shared(old, new)
    head -= old[:head].endswith("\r")  # No position lies inside a CRLF.
    tail = _shared(old[head:][::-1], new[head:][::-1])
    tail -= bool(tail) and old.endswith("\r\n", 0, len(old) - tail + 1)
    return Edit(Span(start + head, start + len(old) - tail), new[head : len(new) - tail])
