"""What the judge is shown of a trial, fenced so that none of it can pass for an instruction."""

import hashlib
import json
import re
from collections.abc import Iterator
from dataclasses import dataclass

from skilldesk_grading.core.sandbox import Item
from skilldesk_grading.core.text import clip
from skilldesk_grading.graders.assertions.evidence import Evidence
from skilldesk_schemas.results.trace import Call, Turn, calls_by_turn

_PART_BYTES = 40_000
_CALLS_BYTES = 60_000
_LEAST_BYTES = 4_000  # Of each part of a turn, in a long conversation.
_FILES_BYTES = 160_000
_LISTED_FILES = 200
_NOISE = re.compile(r"(^|/)(\.git|node_modules|__pycache__|\.venv)/")
CUT = re.compile(r"content cut|(bytes|files) cut|binary or very large file")
_TYPOGRAPHY = str.maketrans("“”‘’", "\"\"''", "*`\\")


@dataclass(frozen=True, slots=True)
class JudgeInput:
    parts: tuple[tuple[str, str], ...]  # Each with its label.

    @property
    def fence(self) -> str:
        """A digest of the content, which the content therefore cannot hold."""
        return "data-" + hashlib.sha256(json.dumps(self.parts).encode()).hexdigest()[:16]

    def render(self) -> str:
        fence = self.fence
        text = "\n\n".join(
            f"<{fence} label={json.dumps(label)}>\n{body}\n</{fence}>" for label, body in self.parts
        )
        return text.encode("utf-8", "replace").decode()

    def holds(self, quote: str) -> bool:
        """Whether the quote is in the material, give or take spacing, emphasis and ellipses."""
        source = _plain(" ".join(f"{label} {body}" for label, body in self.parts))
        pieces = re.split(r"\.\.\.|…", quote)
        return all(_plain(piece).strip("\"' ") in source for piece in pieces)


def _plain(text: str) -> str:
    return " ".join(text.replace("\\n", " ").translate(_TYPOGRAPHY).casefold().split())


def judge_input_of(evidence: Evidence) -> JudgeInput:
    return JudgeInput((*_turns(evidence), *_files(evidence)))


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


def _files(evidence: Evidence) -> list[tuple[str, str]]:
    """What the agent changed, then the inputs that it left alone, each with a budget."""
    items = evidence.workspace.items
    inputs = {path: "unchanged input" for path, item in items.items() if item.kind == "file"}
    states = {p: how for p, how in {**inputs, **evidence.changes}.items() if not _NOISE.search(p)}
    paths = sorted(states, key=lambda p: (p not in evidence.changes, p.count("/"), p))
    paths = paths[:_LISTED_FILES]
    listing = [f"{states[path].replace('unknown', 'perhaps changed')}: {path}" for path in paths]
    if len(states) > len(paths) or not evidence.workspace.complete:
        listing.append("[... more files cut ...]")
    changed = {path: items[path] for path in paths if path in evidence.changes and path in items}
    unchanged = {path: items[path] for path in paths if path not in evidence.changes}
    return [
        ("the files in the workspace", "\n".join(listing) or "(none)"),
        *_contents("file", changed, _FILES_BYTES),
        *_contents("input", unchanged, _PART_BYTES),
    ]


def _contents(label: str, items: dict[str, Item], budget: int) -> list[tuple[str, str]]:
    bodies = {}
    # Smallest first, so that what the small files leave of the budget goes to the large ones.
    for done, path in enumerate(sorted(items, key=lambda path: items[path].size)):
        bodies[path] = clip(_describe_file(items[path]), budget // (len(items) - done))
        budget -= len(bodies[path].encode("utf-8", "replace"))
    return [(f"{label} {path}", bodies[path]) for path in items]


def _describe_file(item: Item) -> str:
    if item.kind != "file":
        return f"[a link to {item.target}]" if item.kind == "link" else "[not a regular file]"
    if item.content is None or b"\0" in item.content[:8192]:
        return f"[a binary or very large file of {item.size} bytes; content cut]"
    return item.content.decode("utf-8", "replace")
