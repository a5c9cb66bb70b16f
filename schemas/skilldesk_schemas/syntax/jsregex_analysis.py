"""Finds JavaScript patterns that match everything or backtrack exponentially.

A pattern is parsed into a tree and never run. It must already be known to compile.
Polynomial backtracking is not looked for, nor is a loop with an anchor or a lookaround examined.
"""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterator
from itertools import product
from typing import NamedTuple

from skilldesk_schemas.limits import MAX_DEPTH
from skilldesk_schemas.syntax.nodes import Span

# The work allowed for one pattern, since this runs on every keystroke.
_MAX_STEPS = 20_000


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


def matches_anything(tree: Tree, flags: str) -> bool:
    if _passes_empty(tree, "^") or ("y" not in flags and _passes_empty(tree, "$")):
        return True
    match tree:
        case Alternation([[Condition("^"), Repeat(Chars(mask), 0, None), Condition("$")]]):
            return mask == EVERYTHING
    return False


def _passes_empty(tree: Tree, anchor: str | None = None) -> bool:
    """Whether it matches the empty string wherever `anchor` holds."""
    match tree:
        case Condition(text):
            return text == anchor
        case Repeat(body, least):
            return least == 0 or _passes_empty(body, anchor)
        case Alternation(branches):
            return any(all(_passes_empty(each, anchor) for each in branch) for branch in branches)
    return False


def exponential_part(tree: Tree) -> Span | None:
    """A loop that can match one text in many ways, all tried when what follows it fails."""
    budget = iter(range(_MAX_STEPS))
    for loop in _loops(tree, can_fail_after=False):
        try:
            if _Automaton(budget).is_ambiguous(loop):
                return loop.span
        except _Undecided:
            continue
    return None


def _loops(tree: Tree, can_fail_after: bool) -> Iterator[Repeat]:
    match tree:
        case Condition(_, body) if body:
            yield from _loops(body, can_fail_after=False)
        case Repeat(body, least, most):
            yield from _loops(body, can_fail_after or least > 1)
            if most is None and can_fail_after and not isinstance(body, Chars):
                yield tree
        case Alternation(branches):
            for branch in branches:
                can_fail = can_fail_after
                for each in reversed(branch):
                    yield from _loops(each, can_fail)
                    can_fail = can_fail or not _passes_empty(each)


class _Undecided(Exception):
    """The analysis cannot tell, so nothing is reported."""


class _Fragment(NamedTuple):
    first: list[int]
    last: list[int]
    optional: bool


class _Automaton:
    """A Glushkov automaton: a state for each character of the pattern. Duplicate edges are kept."""

    def __init__(self, budget: Iterator[int]) -> None:
        self.budget = budget
        self.masks: list[int] = []
        self.edges: dict[int, list[int]] = defaultdict(list)

    def is_ambiguous(self, loop: Repeat) -> bool:
        """Whether the loop can match one text by two paths that split and meet again."""
        body = self._add(loop.body)
        self._link(body.last, body.first)
        if any(len(set(targets)) < len(targets) for targets in self.edges.values()):
            return True
        pending = [(state, state) for state in range(len(self.masks))]
        seen = set(pending)
        while pending:
            left, right = pending.pop()
            for pair in product(self.edges[left], self.edges[right]):
                self._step()
                if self.masks[pair[0]] & self.masks[pair[1]]:
                    if left != right and pair[0] == pair[1]:
                        return True
                    if pair not in seen:
                        seen.add(pair)
                        pending.append(pair)
        return False

    def _step(self) -> None:
        if next(self.budget, None) is None:
            raise _Undecided

    def _link(self, sources: list[int], targets: list[int]) -> None:
        for source, target in product(sources, targets):
            self._step()
            self.edges[source].append(target)

    def _add(self, tree: Tree) -> _Fragment:
        self._step()
        match tree:
            case Chars(mask):
                self.masks.append(mask)
                return _Fragment([len(self.masks) - 1], [len(self.masks) - 1], False)
            case Alternation(branches):
                parts = [self._chain([self._add(each) for each in branch]) for branch in branches]
                return _Fragment(
                    [state for part in parts for state in part.first],
                    [state for part in parts for state in part.last],
                    any(part.optional for part in parts),
                )
            case Repeat(body, least, None):
                parts = [self._add(body) for _ in range(max(least, 1))]
                self._link(parts[-1].last, parts[-1].first)
                whole = self._chain(parts)
                return whole._replace(optional=whole.optional or least == 0)
            case Repeat(body, least, int(most)):
                tail = _Fragment([], [], True)
                for _ in range(most - least):  # Nested, as `a?a?` would itself be ambiguous.
                    tail = self._chain([self._add(body), tail])._replace(optional=True)
                return self._chain([*(self._add(body) for _ in range(least)), tail])
        raise _Undecided  # A condition may rule out all ways but one.

    def _chain(self, parts: list[_Fragment]) -> _Fragment:
        whole = _Fragment([], [], True)
        for part in parts:
            self._link(whole.last, part.first)
            whole = _Fragment(
                whole.first + part.first if whole.optional else whole.first,
                whole.last + part.last if part.optional else part.last,
                whole.optional and part.optional,
            )
        return whole
