"""What verdicts rest on: the words, calls and files that a shortened trial must keep."""

import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import groupby, pairwise
from typing import Literal, NamedTuple

from skilldesk_grading.core.text import one_line
from skilldesk_schemas.formats.assertions import (
    Check,
    FileCheck,
    Matches,
    TraceCheck,
    parts_of,
    read_assertion,
)
from skilldesk_schemas.formats.fixtures import workspace_path
from skilldesk_schemas.results.trace import Call
from skilldesk_schemas.results.verdicts import Verdict
from skilldesk_schemas.syntax.globs import glob_pattern
from skilldesk_schemas.syntax.nodes import Span, as_node

_AROUND = 200  # Characters kept on each side of a quote.
_SHORTEST_QUOTE = 4
_MAX_EVIDENCE = 2_000
# A miss quotes how the text begins, which is no ground for it.
_MISS = re.compile(r'(No match in [^"]*|The reply is )"(\\.|[^"\\])*"')
_CALLED = re.compile(r"Called (\S+): \Z")
_FILE_NAME = re.compile(r"[\w./-]*\w")


class Piece(NamedTuple):
    kind: Literal["text", "quoted", "cut"]
    text: str


Excerpt = tuple[Piece, ...]


def check_of(verdict: Verdict) -> Check:
    return read_assertion(as_node(verdict.assertion, Span(0, 0))).check


class Grounds:
    """A stored verdict has only its assertion and its evidence, so they are read for both."""

    def __init__(self, verdicts: Iterable[Verdict], *, marks: bool = True) -> None:
        """Without `marks`, quotes are kept but do not stand out."""
        self._marks, self._evidence = marks, ""
        self._globs: list[re.Pattern[str]] = []
        self.paths: dict[str, None] = {}  # Words that may name a file, in order.
        self.turns: set[int] = set()  # Those after which the workspace was looked at.
        quotes: set[str] = set()
        for verdict in verdicts:
            evidence = _MISS.sub("", verdict.evidence[:_MAX_EVIDENCE])
            self._evidence += f"{evidence}\n"
            self.turns.update([verdict.turn] if verdict.turn else ())
            quotes.update(_quotes(evidence))
            names = [*self._named(check_of(verdict)), *re.findall(r"`([^`]+)`", evidence)]
            names += _FILE_NAME.findall(f"{verdict.text[:_MAX_EVIDENCE]} {evidence}")
            self.paths |= dict.fromkeys(filter(None, map(workspace_path, names)))
        # Evidence is on one line, so any white space may stand for any other.
        self._quotes = [re.compile(r"\s+".join(map(re.escape, q.split()))) for q in sorted(quotes)]

    def _named(self, check: Check) -> Iterator[str]:
        for part in parts_of(check):
            if isinstance(part, TraceCheck):
                yield from part.paths
            elif isinstance(part, FileCheck | Matches) and part.path:
                yield part.path
                with suppress(ValueError):
                    self._globs += [glob_pattern(part.path)] if part.is_glob else []

    @property
    def has_quotes(self) -> bool:
        return bool(self._quotes)

    def names(self, path: str) -> bool:
        known = path in self.paths or path.rpartition("/")[2] in self.paths
        return known or any(glob.match(path) for glob in self._globs)

    def quotes(self, text: str) -> bool:
        return any(quote.search(text) for quote in self._quotes)

    def names_call(self, call: Call) -> bool:
        """Where the evidence names the tool, a call of another on the same file is not meant."""
        *before, _ = self._evidence.split(f"`{one_line(call.summary, 200)}`")
        tools = (_CALLED.search(text) for text in before)
        return any(not tool or tool[1] == call.tool for tool in tools)

    def quotes_call(self, call: Call) -> bool:
        return any(map(self.quotes, (*_values(call), call.output)))

    def excerpt(self, text: str, limit: int) -> Excerpt:
        """Its start and its end, `limit` characters in all, and the quotes in it."""
        size = len(text)
        marked = [found.span() for quote in self._quotes if (found := quote.search(text))]
        kept = [(0, limit // 2), (size - limit // 2, size)]
        kept += [(start - _AROUND, end + _AROUND) for start, end in marked]
        edges = {0, size, *(at for span in (*kept, *marked) for at in span if 0 < at < size)}
        pieces: list[Piece] = []
        for start, end in pairwise(sorted(edges)):
            part = text[start:end]
            if self._marks and any(a <= start < b for a, b in marked):
                pieces.append(Piece("quoted", part))
            elif len(part) < _AROUND or any(a <= start < b for a, b in kept):
                pieces.append(Piece("text", part))
            else:
                cut = len(part.encode(errors="replace"))
                pieces.append(Piece("cut", f"\n[... {cut} bytes cut ...]\n"))
        runs = groupby(pieces, lambda piece: piece.kind)
        return tuple(Piece(kind, "".join(each.text for each in run)) for kind, run in runs)


def _values(call: Call) -> Iterator[str]:
    return map(str, call.input.values() if isinstance(call.input, dict) else [call.input])


def _quotes(evidence: str) -> Iterator[str]:
    """What stands between two quotation marks, or if it holds such marks, runs to the end."""
    found = re.findall(r'["“]([^"“”]+)["”]', evidence)
    found += re.findall(r'(?:^| )(?="(.*".*)"(?:;|$))', evidence)[:5]
    whole = (quote.removesuffix("…").strip() for quote in found)
    return (quote for quote in whole if len(quote) >= _SHORTEST_QUOTE)
