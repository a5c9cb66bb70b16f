"""Files with mistakes. They are named and fail the command, but do not stop the sound ones."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from skilldesk_grading.core.errors import InvalidInput
from skilldesk_grading.core.events import Ended, Gate
from skilldesk_grading.core.plan import Note, Plan
from skilldesk_grading.core.text import counted

_SHOWN = 10


class Skipped:
    def __init__(self) -> None:
        self._mistakes: dict[Path, list[InvalidInput]] = {}
        self._refusals: dict[Path, InvalidInput] = {}

    def add(self, source: Path, mistakes: Sequence[InvalidInput]) -> None:
        if mistakes:
            self._mistakes.setdefault(source, []).extend(mistakes)

    @contextmanager
    def planning(self, source: Path) -> Iterator[None]:
        try:
            yield
        except InvalidInput as refusal:
            self._refusals[source] = refusal

    def __contains__(self, source: Path) -> bool:
        return source in self._mistakes

    def refuse(self) -> None:
        """For when there is nothing else to run."""
        if mistakes := [each for found in self._mistakes.values() for each in found]:
            first, more = mistakes[0], len(mistakes) - 1
            rest = f" (and {counted(more, 'more mistake')})" if more else ""
            raise InvalidInput(
                "\n".join(["mend this first:", *_some(list(map(str, mistakes)))]),
                brief=f"cannot run: {(first.brief or str(first)).removesuffix('.')}{rest}",
                place=first.place,
            )
        for refusal in self._refusals.values():
            raise refusal

    def noted(self, plans: Sequence[Plan], *more: Note) -> list[Plan]:
        """The first plan says what is left out, before anything is spent."""
        notes = (Note(f"Skipped: {line}") for line in self._lines())
        return [replace(plans[0], notes=(*more, *notes, *plans[0].notes)), *plans[1:]]

    def closing(self, ended: Ended) -> Ended:
        if not (count := len(self._mistakes) + len(self._refusals)):
            return ended
        text = f"Not run: {counted(count, 'file')} with a mistake to mend."
        gate = Gate(False, text, tuple(self._lines()))
        return replace(ended, code=max(ended.code, 2), gates=(*ended.gates, gate))

    def _lines(self) -> list[str]:
        firsts = [str(found[0]) for found in self._mistakes.values()]
        for source, refusal in self._refusals.items():
            firsts.append(str(refusal) if str(source) in str(refusal) else f"{source}: {refusal}")
        return _some(firsts)


def _some(lines: list[str]) -> list[str]:
    more = len(lines) - _SHOWN
    return lines[:_SHOWN] + [f"and {more} more, which `skilldesk check` shows"] * (more > 0)
