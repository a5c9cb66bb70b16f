"""A keystroke changes one case, so the others need no second look if the first found nothing."""

from collections.abc import Callable, Iterable, Iterator
from typing import TypeVar

from skilldesk_schemas.formats.evals import Case, Suite
from skilldesk_schemas.syntax.json_moved import origin_of
from skilldesk_schemas.syntax.nodes import Node
from skilldesk_server.lint.rule import Check, File, Report

T = TypeVar("T")
R = TypeVar("R")


class CleanCaseCache:
    """The cases of the last file in which one search, of their own text alone, found nothing."""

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


def case_by_case(check: Callable[[File[Suite], Case], Iterable[Report]]) -> Check:
    clean = CleanCaseCache()

    def each(file: File[Suite]) -> Iterator[Report]:
        cases = ((case.node, case) for case in file.document.cases)
        return clean.search(cases, lambda case: check(file, case))

    each.__doc__ = check.__doc__
    return each
