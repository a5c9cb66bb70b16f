"""A case's `turns` and `user`: what the user says after the prompt."""

from collections.abc import Iterator
from typing import NamedTuple

from skilldesk_schemas.formats.aliases import ALIASES, node_for
from skilldesk_schemas.syntax.nodes import Entry, Node

MAX_TURNS = 50
MAX_FACTS_CHARS = 20_000
_TEXT_KEYS = (*ALIASES["prompt"], "user", "content", "message")


class Conversation(NamedTuple):
    """Turn 1 is the prompt and the agent's answer to it."""

    turns: tuple[str, ...] = ()  # The user's scripted messages, from turn 2 on.
    user: str = ""  # The facts from which a model plays the user, once those are sent.

    @property
    def goes_on(self) -> bool:
        return bool(self.turns or self.user)

    @property
    def states(self) -> int:
        """How many scripted turns may be followed by another, and so need a snapshot."""
        return len(self.turns) + bool(self.user)


ONE_PROMPT = Conversation()


class Mistake(NamedTuple):
    node: Node
    message: str
    in_schema: bool = False  # The schema reports it too.


def turn_nodes(case: Node) -> list[tuple[int, Node]]:
    """Each with its number. A case without a prompt begins with its first turn."""
    turns = case.get("turns")
    if turns is None:
        return []
    return list(enumerate(turns.items, 2 if node_for(case, "prompt", "string") else 1))


def opening(case: Node) -> Node | None:
    """The string that holds the user's first message."""
    prompt = node_for(case, "prompt", "string")
    return prompt or next((_message(node) for _, node in turn_nodes(case)), None)


def opened_by(prompt: Entry, case: Node) -> Entry:
    """The entry that makes `prompt` the case's first message, in place of its own."""
    turns = case.entry("turns")
    if node_for(case, "prompt", "string") or not (turns and turns.node.items):
        return prompt
    first, *later = turns.node.items
    kept = (entry for entry in first.entries if entry.key != "prompt")
    items = Node("object", first.span, None, (prompt, *kept)), *later
    return turns._replace(node=Node("array", turns.node.span, None, (), items))


def read_conversation(case: Node) -> Conversation:
    later = (_message(node) for number, node in turn_nodes(case) if number > 1)
    return Conversation(
        tuple(node.scalar for node in later if node), (case.string("user") or "").strip()
    )


def conversation_mistakes(case: Node) -> Iterator[Mistake]:
    """Each keeps the case from running."""
    turns, user = case.get("turns"), case.get("user")
    if turns and turns.kind != "array":
        yield Mistake(turns, "`turns` must be a list of the user's next messages", True)
    elif turns and len(turns.items) > MAX_TURNS:
        yield Mistake(turns.items[MAX_TURNS], f"`turns` is limited to {MAX_TURNS} messages")
    for number, node in turn_nodes(case):
        message, role = _message(node), node.get("role")
        if node.kind not in ("string", "object"):
            yield Mistake(node, f"turn {number} must be text, or an object with a `prompt`", True)
        elif role and role.scalar != "user":
            yield Mistake(role, "`turns` holds only the user's messages; remove this one")
        elif message is None or not message.scalar.strip():
            text = f"turn {number} says nothing; give it a `prompt`"
            yield Mistake(message or node, text, message is None and bool(node.get("prompt")))
    if user and user.kind != "string":
        yield Mistake(user, "`user` must be text that says what the user knows and wants", True)
    elif user and len(user.scalar or "") > MAX_FACTS_CHARS:
        yield Mistake(user, f"`user` is limited to {MAX_FACTS_CHARS:,} characters")


def _message(turn: Node) -> Node | None:
    found = (turn, *map(turn.get, _TEXT_KEYS))
    return next((node for node in found if node and node.kind == "string"), None)
