"""Error recovery for parsers that stop at the first error: repair a copy, and parse it again."""

from typing import NamedTuple

from skilldesk_schemas.syntax.nodes import Edit, Fix, Problem, Span, syntax

_MAX_ROUNDS = 30
_MAX_REPARSED_CHARS = 3_000_000


class Repair(NamedTuple):
    """One mistake, in offsets of the draft, and the edits that get the parser past it."""

    problem: Problem
    edits: tuple[Edit, ...]


def by_fix(span: Span, message: str, fix: Fix) -> Repair:
    """A syntax error whose fix is also its repair."""
    return Repair(syntax(span, message, fix), fix.edits)


class Draft:
    """A copy of `text[span]` that is repaired step by step, and maps offsets back to `text`."""

    def __init__(self, text: str, span: Span) -> None:
        self.text = text[span.start : span.end]
        self.problems: list[Problem] = []
        self._base = span.start
        self._rounds = min(_MAX_ROUNDS, _MAX_REPARSED_CHARS // (len(self.text) + 1) + 1)
        # A repair that does not help may quote its own quotes, doubling them in every round.
        self._most = 4 * len(self.text) + 1000
        self._history: list[Edit] = []
        self._last: Span | None = None

    def original(self, start: int, end: int) -> Span:
        for (at, old_end), text in reversed(self._history):
            new_end = at + len(text)
            shift = old_end - new_end
            start = start + shift if start >= new_end else min(start, at)
            if end > at:
                end = max(end + shift, old_end)
        return Span(self._base + start, self._base + max(start, end))

    def apply(self, repair: Repair) -> bool:
        """Record the mistake and mend it. False when it is time to stop trying."""
        problem = self.located(repair.problem)
        if self._last and self._last.start <= problem.span.start <= self._last.end:
            # The same error came back, so withdraw the fix that was offered for it.
            self.problems[-1] = self.problems[-1]._replace(fix=None)
        else:
            self.problems.append(problem)
        if not repair.edits or not self._rounds or len(self.text) > self._most:
            return False
        self._rounds -= 1
        self._last = self.original(*repair.edits[0].span)
        for edit in reversed(repair.edits):
            self.text = self.text[: edit.span.start] + edit.text + self.text[edit.span.end :]
            self._history.append(edit)
        return True

    def located(self, problem: Problem) -> Problem:
        fix = problem.fix
        if fix:
            edits = tuple(Edit(self.original(*span), text) for span, text in fix.edits)
            fix = fix._replace(edits=edits)
        return problem._replace(span=self.original(*problem.span), fix=fix)
