"""A JavaScript pattern as a tree, for analysis. It must already be known to compile."""

from __future__ import annotations

import re
from typing import NamedTuple

from skilldesk_schemas.limits import MAX_DEPTH
from skilldesk_schemas.syntax.nodes import Span


class Chars(NamedTuple):
    mask: int  # One bit a character. Empty for a set that is not worked out, such as `\p{L}`.


class Condition(NamedTuple):
    """An anchor, a lookaround or a back reference."""

    text: str
    body: Tree | None = None


class Repeat(NamedTuple):
    body: Tree
    least: int
    most: int | None
    span: Span


class Alternation(NamedTuple):
    branches: tuple[tuple[Tree, ...], ...]


Tree = Chars | Condition | Repeat | Alternation


def _range(low: int, high: int) -> int:
    return (2 << min(high, 0xFFFF)) - (1 << min(low, 0xFFFF)) if low <= high else 0


def _of(characters: str) -> int:
    return sum(1 << ord(character) for character in characters)


EVERYTHING = _range(0, 0xFFFF)
_LOWER, _UPPER, _DIGITS = _range(97, 122), _range(65, 90), _range(48, 57)
_SETS = {
    "d": _DIGITS,
    "w": _LOWER | _UPPER | _DIGITS | _of("_"),
    "s": _of(" \t\n\v\f\r\xa0\u1680\u2028\u2029\u202f\u205f\u3000\ufeff") | _range(0x2000, 0x200A),
}
_SETS |= {name.upper(): EVERYTHING ^ mask for name, mask in _SETS.items()}
_CONTROLS = {"n": "\n", "r": "\r", "t": "\t", "f": "\f", "v": "\v", "0": "\0", "b": "\b"}
_DOT = EVERYTHING ^ _of("\n\r\u2028\u2029")
_CHARACTER = r"\\(?:[pPu]\{[\w=]*\}|u[0-9a-fA-F]{4}|x[0-9a-fA-F]{2}|c[a-zA-Z]|.)|."
_MEMBER = re.compile(f"({_CHARACTER})(?:-({_CHARACTER}))?", re.DOTALL)
_ATOM = re.compile(
    r"(?P<open>\((?:\?(?:<?[=!]|<[^>]*>|[a-z-]*:))?)|(?P<set>\[(?:[^\]\\]|\\.)*\])"
    rf"|(?P<condition>[$^]|\\[bB]|\\[1-9][0-9]*|\\k<\w*>)|{_CHARACTER}",
    re.DOTALL,
)
_QUANTIFIER = re.compile(r"(?:([*+?])|\{([0-9]{1,9})(,?)([0-9]{0,9})\})\??")
_BOUNDS = {"*": (0, None), "+": (1, None), "?": (0, 1)}


class _TooDeep(Exception):
    pass


def parse(pattern: str, flags: str) -> Tree | None:
    """None for a pattern that is not analysed: one nested too deeply, or with the sets of `v`."""
    try:
        return None if "v" in flags else _choice(pattern, flags, 0, 0)[0]
    except _TooDeep:
        return None


def _choice(pattern: str, flags: str, at: int, depth: int) -> tuple[Tree, int]:
    if depth > MAX_DEPTH:
        raise _TooDeep
    branches: list[list[Tree]] = [[]]
    while (atom := _ATOM.match(pattern, at)) and atom[0] != ")":
        at = atom.end()
        if atom[0] == "|":
            branches.append([])
            continue
        tree: Tree
        if atom["open"]:
            tree, at = _choice(pattern, flags, at, depth + 1)
            tree = Condition(atom[0], tree) if atom[0][-1] in "=!" else tree
        else:
            tree = Condition(atom[0]) if atom["condition"] else Chars(_mask(atom[0], flags))
        if quantifier := _QUANTIFIER.match(pattern, at):
            at = quantifier.end()
            tree = Repeat(tree, *_bounds(quantifier), Span(atom.start(), at))
        branches[-1].append(tree)
    return Alternation(tuple(map(tuple, branches))), at + 1


def _bounds(quantifier: re.Match[str]) -> tuple[int, int | None]:
    sign, least, comma, most = quantifier.groups()
    if sign:
        return _BOUNDS[sign]
    return int(least), None if comma and not most else int(most or least)


def _mask(text: str, flags: str) -> int:
    if text == ".":
        return EVERYTHING if "s" in flags else _DOT
    negated = text.startswith("[^")
    members = _MEMBER.findall(text[1 + negated : -1]) if text[0] == "[" else [(text, "")]
    mask = 0
    for first, last in members:
        low = _character(first)
        high = _character(last) if last else low
        if not (low and high):
            return 0
        is_range = low.bit_count() == high.bit_count() == 1
        mask |= _range(low.bit_length() - 1, high.bit_length() - 1) if is_range else low | high
    if "i" in flags:
        mask |= (mask & _LOWER) >> 32 | (mask & _UPPER) << 32
    return EVERYTHING ^ mask if negated else mask


def _character(text: str) -> int:
    name = text[1:] or None
    if name is None or len(name) == 1:
        code = ord(_CONTROLS.get(name or "", text[-1]))
        return _SETS.get(name or "") or (1 << code if code <= 0xFFFF else 0)
    return 1 << int(name[1:], 16) if name[0] in "ux" and name[1] != "{" else 0
