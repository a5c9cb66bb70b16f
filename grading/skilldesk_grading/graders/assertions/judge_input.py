"""What the judge is shown of a trial, fenced so that none of it can pass for an instruction."""

import hashlib
import json
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from skilldesk_grading.core.messages import Image, Part, Text
from skilldesk_grading.core.text import clip
from skilldesk_grading.graders.assertions.evidence import Evidence
from skilldesk_grading.graders.assertions.judge_files import shown_files
from skilldesk_grading.graders.assertions.unseen import Seen
from skilldesk_schemas.results.trace import Call, Turn, calls_by_turn

_PART_BYTES = 40_000
_CALLS_BYTES = 60_000
_LEAST_BYTES = 4_000  # Of each part of a turn, in a long conversation.
CUT = re.compile(r"content cut|(bytes|files) cut|binary or very large file")
_TYPOGRAPHY = str.maketrans("“”‘’", "\"\"''", "*`\\")


@dataclass(frozen=True, slots=True)
class JudgeInput:
    parts: tuple[tuple[str, str], ...]  # Each with its label.
    pictures: tuple[tuple[str, Image], ...] = ()
    documents: tuple[Seen, ...] = ()

    @property
    def fence(self) -> str:
        """A digest of the content, which the content therefore cannot hold."""
        return "data-" + hashlib.sha256(json.dumps(self._texts).encode()).hexdigest()[:16]

    @property
    def _texts(self) -> tuple[tuple[str, str], ...]:
        return (*self.parts, *((label, "") for label, _ in self.pictures))

    def message(self, ending: str) -> tuple[Part, ...]:
        fence, parts = self.fence, list[Part]()
        text = "\n\n".join(
            f"<{fence} label={json.dumps(label)}>\n{body}\n</{fence}>" for label, body in self.parts
        )
        for label, image in self.pictures:
            parts += Text.sendable(f"{text}\n\n<{fence} label={json.dumps(label)}>"), image
            text = f"</{fence}>"
        return (*parts, Text.sendable(f"{text}\n\n{ending}"))

    def unseen(self, reason: str) -> "JudgeInput":
        """As it reached a model that refused its pictures."""
        documents = tuple(seen._replace(shown=0, blind=reason) for seen in self.documents)
        return replace(self, documents=documents)

    def holds(self, quote: str) -> bool:
        """Whether the quote is in the material, give or take spacing, emphasis and ellipses."""
        source = _plain(" ".join(f"{label} {body}" for label, body in self._texts))
        pieces = re.split(r"\.\.\.|…", quote)
        return all(_plain(piece).strip("\"' ") in source for piece in pieces)


def _plain(text: str) -> str:
    return " ".join(text.replace("\\n", " ").translate(_TYPOGRAPHY).casefold().split())


async def judge_input_of(evidence: Evidence, claims: Sequence[str], blind: str) -> JudgeInput:
    """`blind` says why the judge can be shown no picture, if that is known already."""
    parts, pictures, documents = await shown_files(evidence, claims, blind)
    return JudgeInput((*_turns(evidence), *parts), tuple(pictures), tuple(documents))


def _turns(evidence: Evidence) -> Iterator[tuple[str, str]]:
    """In order, since a claim may be that the agent asked before it acted."""
    count = len(evidence.calls)
    turns = evidence.turns or (Turn(evidence.prompt, evidence.said, evidence.reply, count),)
    room = max(_PART_BYTES // len(turns), _LEAST_BYTES)
    for number, (turn, own) in enumerate(calls_by_turn(turns, evidence.calls), 1):
        when = f"turn {number}: " if len(turns) > 1 else ""
        calls = "\n\n".join(_describe_call(call, evidence.root) for call in own)
        calls = clip(calls, max(_CALLS_BYTES * len(own) // (count or 1), _LEAST_BYTES))
        if not evidence.calls_seen:
            calls = "[not recorded; content cut]"
        yield f"{when}the user's request", clip(turn.prompt, room)
        yield f"{when}the agent's tool calls", calls or "(none)"
        if earlier := "\n\n".join(turn.said[:-1]):
            yield f"{when}what the agent said as it worked", clip(earlier, room)
        last = number == len(turns)
        yield (
            f"{when}the agent's reply",
            clip(turn.reply, _PART_BYTES if last else room) or "(empty)",
        )


def _describe_call(call: Call, root: str) -> str:
    # A skill's own text would read as proof that its steps were followed.
    elsewhere = call.summary.startswith("/") and not call.summary.startswith(root)
    withheld = call.skills_read or (call.tool == "read" and elsewhere and not call.is_error)
    output = "(not shown)" if withheld else clip(call.output, 4000)
    label = "error" if call.is_error else "result"
    return f"{call.tool}: {clip(call.summary, 4000)}\n{label}: {output}"
