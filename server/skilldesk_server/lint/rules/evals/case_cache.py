"""Skips the cases that were clean at the last check, since a keystroke changes only one case."""

from collections.abc import Callable, Iterable, Iterator
from typing import TypeVar

from skilldesk_schemas.formats.evals import Case, Suite
from skilldesk_schemas.syntax.json_moved import origin_of
from skilldesk_schemas.syntax.nodes import Node
from skilldesk_server.lint.rule import Hit, LintFile, RuleFunction

T = TypeVar("T")
R = TypeVar("R")


class CleanCaseCache:
    """Remembers the cases in which a search found nothing.

    The search must read only the case's own text: an edit to the suite's defaults is not noticed.
    """

    def __init__(self) -> None:
        self._origins: set[Node] = set()

    def search(
        self, cases: Iterable[tuple[Node, T]], find: Callable[[T], Iterable[R]]
    ) -> Iterator[R]:
        before, clean = self._origins, set()
        for node, case in cases:
            origin = origin_of(node)
            if origin not in before and (found := list(find(case))):
                yield from found
            else:
                clean.add(origin)
        self._origins = clean


def case_by_case(check: Callable[[LintFile[Suite], Case], Iterable[Hit]]) -> RuleFunction:
    """Turn a check of one case into a rule for the file, which skips unchanged clean cases."""
    clean = CleanCaseCache()

    def each(file: LintFile[Suite]) -> Iterator[Hit]:
        cases = ((case.node, case) for case in file.document.cases)
        return clean.search(cases, lambda case: check(file, case))

    each.__doc__ = check.__doc__
    return each
