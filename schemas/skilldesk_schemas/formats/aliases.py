"""The other names that dialects of evals.json use for a key, such as `cases` for `evals`."""

import re

from skilldesk_schemas.syntax.nodes import Entry, Node
from skilldesk_schemas.syntax.patterns import lazy

# The usual name comes first, and wins when several are present.
ALIASES: dict[str, tuple[str, ...]] = {
    "evals": ("evals", "cases", "test_cases", "testCases", "tests", "evaluations", "scenarios"),
    "skill_name": ("skill_name", "skill"),
    "id": ("id", "eval_id", "name"),
    "prompt": ("prompt", "question", "input", "task", "query", "user_prompt"),
    "assertions": ("assertions", "expectations", "expected_behavior", "expected_behaviors"),
    "execution": ("execution",),  # An object in a case that holds more of its checks.
    "path": ("path", "name", "filename"),  # Of an item of `files`.
    "claim": ("text", "check", "assertion", "claim", "criterion", "statement", "description"),
}
# Keys of a case whose content only their author's own runner can interpret.
_HOME_MADE = lazy(
    r"(^|_)(asserts?|assertions?|expectations?|checks|criteria|rubrics?|graders?|scorers|validators)$"
    r"|^(should|expected)_(not_)?(contains?|include|mention|match)"
    r"|^(should|should_not|should_avoid|anti_patterns|fail_if)$|^(must|forbidden)(_|$)"
)


def home_made_checks(node: Node) -> list[Entry]:
    """The entries of a case that hold checks under a name that no dialect has."""
    return [
        entry
        for entry in node.entries
        if entry.key not in ALIASES["assertions"]
        and (entry.node.items or entry.node.entries or node.string(entry.key))
        and _HOME_MADE.search(re.sub(r"(?<=[a-z])(?=[A-Z])|-", "_", entry.key).lower())
    ]


def entries_for(node: Node, name: str) -> list[Entry]:
    """Every entry of an object that goes by one of the names for `name`."""
    present = {entry.key: entry for entry in node.entries}
    return [present[key] for key in ALIASES[name] if key in present]


def node_for(node: Node, name: str, *kinds: str) -> Node | None:
    """The first value for `name` that is of one of the kinds."""
    return next((e.node for e in entries_for(node, name) if e.node.kind in kinds), None)
