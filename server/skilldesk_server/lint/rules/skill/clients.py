"""How each client treats a SKILL.md. With no target, the open spec decides."""

from typing import NamedTuple

from skilldesk_schemas.formats.skill import Skill
from skilldesk_schemas.validation.schemas import load_schema
from skilldesk_server.lint.finding import Severity
from skilldesk_server.lint.rule import LintFile

FRONTMATTER = load_schema("frontmatter")
# The clients that read each key; none for a key of the open spec.
READERS: dict[str, list[str]] = {
    key: schema.get("x-clients", []) for key, schema in FRONTMATTER["properties"].items()
}


class Client(NamedTuple):
    title: str
    refuses_other_keys: bool = False
    needs_name: bool = True
    ascii_name: bool = False
    text_metadata: bool = False
    malformed_name: Severity = Severity.ERROR
    mismatched_name: Severity = Severity.ERROR
    no_description: Severity = Severity.ERROR
    long_description: Severity = Severity.ERROR
    long_compatibility: Severity = Severity.WARNING
    lowercase_file: Severity = Severity.WARNING


_ANY = Client("the open spec", long_compatibility=Severity.ERROR)
CLIENTS = {
    "spec": Client(
        "the open spec",
        refuses_other_keys=True,
        text_metadata=True,
        long_compatibility=Severity.ERROR,
    ),
    "claude-code": Client(
        "Claude Code",
        needs_name=False,
        malformed_name=Severity.WARNING,
        mismatched_name=Severity.INFO,
        no_description=Severity.WARNING,
        long_description=Severity.WARNING,
    ),
    "claude-api": Client(
        "the Claude API",
        refuses_other_keys=True,
        ascii_name=True,
        mismatched_name=Severity.WARNING,
        long_compatibility=Severity.ERROR,
        lowercase_file=Severity.ERROR,
    ),
    "codex": Client(
        "Codex",
        needs_name=False,
        malformed_name=Severity.INFO,
        mismatched_name=Severity.INFO,
        long_description=Severity.WARNING,
    ),
    "cursor": Client("Cursor", ascii_name=True, long_description=Severity.WARNING),
    "copilot": Client("Copilot", ascii_name=True),
    "opencode": Client(
        "OpenCode", ascii_name=True, text_metadata=True, lowercase_file=Severity.ERROR
    ),
}


def client_of(file: LintFile[Skill]) -> Client:
    return CLIENTS.get(file.config.target or "", _ANY)


def reads(file: LintFile[object], key: str) -> bool:
    """Whether the target knows this key. With no target, whether any client does."""
    target = file.config.target
    return key in READERS and (not target or not READERS[key] or target in READERS[key])


def is_for_claude_code(file: LintFile[Skill]) -> bool:
    """Whether the target is Claude Code or, with none, the skill's path or text suggests it."""
    if file.config.target:
        return file.config.target == "claude-code"
    keys = (entry.key for entry in file.root.entries) if file.root else ()
    return (
        ".claude" in file.path.parts[-5:]
        or any("claude-code" in READERS.get(key, ()) for key in keys)
        or "$ARGUMENTS" in file.text
        or "${CLAUDE_" in file.text
    )
