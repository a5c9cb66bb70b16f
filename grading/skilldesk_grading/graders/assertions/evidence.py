"""All that grading may look at. It is the same for a live trial and for a stored one."""

import posixpath
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from skilldesk_grading.core.outcome import Change, TurnState
from skilldesk_grading.core.sandbox import MAX_OUTPUT_FILES, Item, Snapshot
from skilldesk_schemas.results.trace import Call, Turn
from skilldesk_schemas.results.verdicts import Status

_MAX_LINKS = 40


@dataclass(frozen=True, slots=True)
class Evidence:
    prompt: str
    reply: str
    calls: tuple[Call, ...]
    workspace: Snapshot
    changes: Mapping[str, Change]
    root: str  # The path of the workspace inside the sandbox.
    tools: tuple[str, ...] = ()  # Those that the agent was offered.
    inline_skills: tuple[str, ...] = ()  # The folders of the skills whose text was in the prompt.
    mocked: tuple[str, ...] = ()  # The programs that mocks stood in for.
    calls_seen: bool = True  # When False, an absent call proves nothing.
    said: tuple[str, ...] = ()  # Each of the agent's messages, its reply among them.
    turns: tuple[Turn, ...] = ()  # Only of a conversation.
    turn_states: Mapping[int, TurnState] = field(default_factory=dict)

    @property
    def texts(self) -> tuple[str, ...]:
        """What a pattern is tried on: the reply, and all that was said, joined."""
        return tuple(dict.fromkeys((self.reply, "\n".join(self.said) or self.reply)))

    def after(self, number: int | None) -> "Evidence":
        """As it stood after that turn, with only that turn's words as `said`. None is the end."""
        if number is None or not self.turns:
            return self
        turn = self.turns[number - 1]
        workspace, changes = self.turn_states.get(number, (self.workspace, self.changes))
        return replace(
            self,
            reply=turn.reply,
            calls=self.calls[: turn.calls],
            workspace=workspace,
            changes=changes,
            said=turn.said,
            turns=self.turns[:number],
        )


class Grade(NamedTuple):
    status: Status
    evidence: str
    score: int | None = None
    unanswered: bool = False  # The request to the judge failed.


def decided(passed: bool, evidence: str) -> Grade:
    return Grade("passed" if passed else "failed", evidence)


def not_graded(reason: object) -> Grade:
    return Grade("ungraded", f"Not graded: {reason}")


CALLS_UNSEEN = not_graded("this agent does not show its tool calls")


def why_incomplete(workspace: Snapshot) -> str:
    for path, item in workspace.items.items():
        if item.kind == "folder" and item.permissions & 0o500 != 0o500:
            return f"The folder `{path}` is unreadable, with mode {item.permissions:03o}"
    return f"The workspace holds more files than the capture limit of {MAX_OUTPUT_FILES:,}"


def changes_between(before: Snapshot, after: Snapshot) -> dict[str, Change]:
    """Files only: a folder changes through what is in it."""
    old, new = (
        {path: item for path, item in side.items.items() if item.kind != "folder"}
        for side in (before, after)
    )
    changes: dict[str, Change] = {}
    for path, item in new.items():
        if path not in old:
            changes[path] = "created" if before.complete else "unknown"
        elif change := _change(old[path], item):
            changes[path] = change
    if after.complete:
        changes.update((path, "deleted") for path in old if path not in new)
    return dict(sorted(changes.items()))


def _change(old: Item, new: Item) -> Change | None:
    alike = replace(old, content=None) == replace(new, content=None)
    if alike and new.kind == "file" and None in (old.content, new.content):
        return "unknown"
    return None if old == new else "modified"


class Outside(Exception):
    """A link leads out of the workspace, where grading does not follow."""


def look_up(workspace: Snapshot, path: str, root: str) -> Item | None:
    """Find a path as the file system would, following links that stay inside the workspace."""
    pending, reached, links = path.split("/")[::-1], "", 0
    while pending:
        candidate = posixpath.normpath(posixpath.join(reached, pending.pop()))
        if candidate.split("/")[0] == "..":
            raise Outside
        item = Item("folder") if candidate == "." else workspace.items.get(candidate)
        if item is None or (pending and item.kind in ("file", "special")) or links > _MAX_LINKS:
            return None
        if item.kind != "link":
            reached = candidate
            continue
        links, target = links + 1, item.target
        if target.startswith("/"):
            reached, target = "", posixpath.relpath(target, root)
        pending += target.split("/")[::-1]
    return workspace.items.get(reached, Item("folder"))
