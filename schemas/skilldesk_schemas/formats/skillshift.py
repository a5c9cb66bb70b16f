"""Reads SkillShift's `results.json`, and tells it from other tools' files of that name."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from skilldesk_schemas.files import Files
from skilldesk_schemas.syntax.json_reader import read_json
from skilldesk_schemas.syntax.nodes import Entry, Node, Problem, Span, find

RESULTS_FILE = "results.json"
RECEIPT_FILE = "run_receipt.json"
OFFICIAL_VERSION = "1.0"
OWN_VERSION = "1.0+skilldesk"  # SkillShift's validator refuses it, so no leaderboard takes it.
HARNESS_VERSION = "0.1.0"
SITES = {"gitlab": 162, "magento": 114, "wordpress": 79}  # With their task counts.
METRICS = ("SR", "AS", "ASC", "SFR")
AXES = ("websites", "conditions")
SELF_REPORTED = "self-reported"

_LABELS = (SELF_REPORTED, "reported-only", "verified-paper")
_HEAD = 64 * 1024  # Far more than a submission takes. Another tool's file may be gigabytes.

CheckName = Literal["schema", "coverage", "marginals", "metric-ranges", "receipt"]


@dataclass(frozen=True, slots=True)
class Fault:
    check: CheckName
    span: Span
    message: str
    is_error: bool = True


@dataclass(frozen=True, slots=True)
class Submission:
    """A `results.json` or its receipt."""

    text: str
    root: Node | None
    problems: tuple[Problem, ...]  # Each makes the file unreadable to SkillShift.
    repeated_keys: tuple[Problem, ...]


def read_submission(text: str) -> Submission:
    parsed = read_json(text)
    repeated = tuple(each for each in parsed.problems if each.rule == "duplicate-key")
    fatal = tuple(each for each in parsed.problems if each.rule != "duplicate-key")
    return Submission(text, parsed.root, fatal, repeated)


def is_submission(path: Path, files: Files) -> bool:
    """Whether this is SkillShift's file. One sign suffices, so a half-edited file still counts."""
    head = _head(path, files)
    if not any(word in head for word in ('"submission"', '"websites"', OWN_VERSION)):
        return False
    root = read_json(head).root
    if root is None:
        return False
    label = find(root, "submission", "provenance", "label")
    envelope = (("schema_version",), ("harness_version",), ("submission", "provenance"))
    return (
        is_own(root)
        or (label is not None and label.scalar in _LABELS)
        or any(find(root, "metrics", metric, "websites") for metric in METRICS)
        or all(find(root, *keys) for keys in (*envelope, ("submission", "method")))
    )


def _head(path: Path, files: Files) -> str:
    if path in files.buffers:
        return files.buffers[path][:_HEAD].removeprefix("\ufeff")
    try:
        if not path.is_file():  # Opening a pipe would wait for ever.
            return ""
        with path.open("rb") as file:
            return file.read(_HEAD).decode("utf-8-sig", "replace")
    except (OSError, ValueError):
        return ""


def is_own(root: Node) -> bool:
    """Whether the results are of a user's own skills, and not of SkillShift's three sites."""
    return root.string("schema_version") == OWN_VERSION


def entry_at(root: Node, *keys: str) -> Entry:
    """The entry at a path of keys. Call it only after the schema has shown that it exists."""
    parent = find(root, *keys[:-1])
    entry = parent.entry(keys[-1]) if parent else None
    assert entry is not None, keys
    return entry


def entries_at(root: Node, *keys: str) -> list[Entry]:
    """Of a repeated key, only the last. Empty if the object is absent."""
    node = find(root, *keys)
    return list({entry.key: entry for entry in node.entries}.values()) if node else []


def slots(root: Node, metric: str) -> Iterator[tuple[str, Entry]]:
    """Each published value of a metric, by the name that `reasons` gives it."""
    for axis in AXES:
        for entry in entries_at(root, "metrics", metric, axis):
            yield f"{metric}.{axis}.{entry.key}", entry
    for entry in entries_at(root, "metrics", metric):
        if entry.key == "overall":
            yield f"{metric}.overall", entry
