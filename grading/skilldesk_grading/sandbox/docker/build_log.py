"""Follows a build's events, to know the author's instruction that is under way and what it said."""

import base64
import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from skilldesk_schemas.syntax.dockerfile import Instruction

_CHARACTERS = 3000
_COMPARED = 2000  # Of an instruction's start.
_COLOUR = re.compile(r"\x1b\[[0-9;]*[A-Za-z]")
_STEP = re.compile(r"^(?:\[\d+/\d+\] )?step \d+/\d+ ?: (.*)\n?", re.IGNORECASE | re.MULTILINE)
_VERTEX = re.compile(r"\[[^\]]*\d+/\d+\] (.*)", re.DOTALL)
_SUMMARY = re.compile(r"(<<\S+) \(.*\)$", re.DOTALL)  # BuildKit adds a script's first line.


class BuildLog:
    def __init__(self, sent: Sequence[tuple[str, Instruction]]) -> None:
        """`sent` has each instruction as the engine got it, and the author's that it stands for."""
        self.step: Instruction | None = None
        self._ahead = [(_squeezed(text), step) for text, step in sent]
        self._text = self._partial = ""
        self._logs: dict[bytes, bytes] = {}  # BuildKit runs several steps at once.
        self._failed = False

    def lines(self) -> list[str]:
        """Earlier steps succeeded, so what they said is beside the point."""
        text = _COLOUR.sub("", self._text + self._partial)
        return [line for line in text.splitlines() if line.strip()]

    def add(self, event: Mapping[str, Any]) -> None:
        if event.get("id") == "moby.buildkit.trace":
            self._trace(base64.b64decode(event["aux"]))
        else:
            self._stream(event.get("stream", ""))

    def _stream(self, more: str) -> None:
        whole, end, self._partial = (self._partial + more).rpartition("\n")
        self._partial = self._partial[-1_000_000:]
        *earlier, last = _STEP.split(whole + end)
        for header in earlier[1::2]:
            texts = [text for text, _ in self._ahead]
            at = texts.index(said) if (said := _squeezed(header)) in texts else None
            self.step, self._text = None if at is None else self._ahead[at][1], ""
            del self._ahead[: 0 if at is None else at + 1]
        self._text = (self._text + last)[-_CHARACTERS:]

    def _trace(self, status: bytes) -> None:
        """A `StatusResponse` of BuildKit's control.proto: 1 is a step, and 3 a piece of its log."""
        parts = [(number, dict(_fields(part))) for number, part in _fields(status)]
        for log in (part for number, part in parts if number == 3):
            said = self._logs.get(log.get(1, b""), b"") + log.get(4, b"")
            self._logs[log.get(1, b"")] = said[-_CHARACTERS:]
            if not self._failed:
                self._text = said[-_CHARACTERS:].decode(errors="replace")
        for vertex in (part for number, part in parts if number == 1):
            if vertex.get(7) and b"context canceled" not in vertex[7] and not self._failed:
                self._failed = True
                self._text = self._logs.get(vertex.get(1, b""), b"").decode(errors="replace")
                name = _VERTEX.match(vertex.get(3, b"").decode(errors="replace"))
                shown = _squeezed(_SUMMARY.sub(r"\1", name[1])) if name else ""
                alike = [step for text, step in self._ahead if _may_expand_to(text, shown)]
                self.step = alike[0] if len(alike) == 1 else None


def _squeezed(instruction: str) -> str:
    return re.sub(r"[\s\\`]", "", instruction).lower()[:_COMPARED]


def _may_expand_to(written: str, shown: str) -> bool:
    """BuildKit shows an instruction with its variables filled in."""
    first, *others = re.split(r"\$\{[^}]*\}|\$\w+", written)
    if not others or not shown.startswith(first):
        return shown == written
    at = len(first)
    for part in others:
        if (at := shown.find(part, at)) < 0:
            return False
        at += len(part)
    return True


def _fields(message: bytes) -> Iterator[tuple[int, bytes]]:
    """A protobuf message's strings and messages. These have no other fields but varints."""
    at = 0

    def varint() -> int:
        nonlocal at
        value = shift = 0
        while at < len(message):
            byte, at = message[at], at + 1
            value, shift = value | (byte & 0x7F) << shift, shift + 7
            if byte < 0x80:
                break
        return value

    while at < len(message):
        key, size = varint(), varint()
        if key & 7 == 2:
            at += size
            yield key >> 3, message[at - size : at]
