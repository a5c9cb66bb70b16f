"""The other names that dialects of evals.json use for a key, such as `cases` for `evals`."""

from skilldesk_schemas.syntax.nodes import Entry, Node

# The usual name comes first, and wins when several are present.
ALIASES: dict[str, tuple[str, ...]] = {
    "evals": ("evals", "cases", "test_cases", "testCases", "tests", "evaluations", "scenarios"),
    "skill_name": ("skill_name", "skill"),
    "id": ("id", "eval_id", "name"),
    "prompt": ("prompt", "question", "input", "task", "query", "user_prompt"),
    "assertions": ("assertions", "expectations", "expected_behavior", "expected_behaviors"),
    "expected_output": (
        *("expected_output", "expectedOutput", "expected_result", "expected_outcome", "expected"),
        *("expected_answer", "expected_response", "ground_truth", "reference_answer"),
    ),
    "execution": ("execution",),  # An object in a case that holds more of its checks.
    "path": ("path", "name", "filename"),  # Of an item of `files`.
    "claim": ("text", "check", "assertion", "claim", "criterion", "statement", "description"),
}


def entries_for(node: Node, name: str) -> list[Entry]:
    """Every entry of an object that goes by one of the names for `name`."""
    present = {entry.key: entry for entry in node.entries}
    return [present[key] for key in ALIASES[name] if key in present]


def node_for(node: Node, name: str, *kinds: str) -> Node | None:
    """The first value for `name` that is of one of the kinds."""
    for key in ALIASES[name]:
        if (value := node.get(key)) and value.kind in kinds:
            return value
    return None
