"""Finds patterns that match everything or backtrack exponentially, without running them."""

from collections import defaultdict
from collections.abc import Iterator
from itertools import product
from typing import NamedTuple

from skilldesk_schemas.syntax.jsregex_tree import (
    EVERYTHING,
    Alternation,
    Chars,
    Condition,
    Repeat,
    Tree,
)
from skilldesk_schemas.syntax.nodes import Span

# The work allowed for one pattern, since this runs on every keystroke.
_MAX_STEPS = 20_000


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
