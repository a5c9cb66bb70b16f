"""Old keys of task.toml: those that still work, and those that Harbor discards."""

from collections.abc import Iterator

from skilldesk_schemas.formats import task_values
from skilldesk_schemas.formats.task import Task
from skilldesk_schemas.syntax.lines import line_at
from skilldesk_schemas.syntax.nodes import Edit, Entry, Fix, Node
from skilldesk_schemas.syntax.problems import replace
from skilldesk_server.lint.finding import Severity
from skilldesk_server.lint.rule import Hit, LintFile, rule
from skilldesk_server.lint.rules.task.tables import is_misspelt, tables

_SIZES = ("memory", "storage")


@rule("deprecated-key", Severity.INFO)
def deprecated_key(file: LintFile[Task]) -> Iterator[Hit]:
    """A key of task.toml still works, but has a newer form. The fix keeps the meaning.

    | Old | New |
    | --- | --- |
    | `version = "1.0"` | `schema_version = "1.0"` |
    | `allow_internet = false` | `network_mode = "no-network"` |
    | `memory = "2G"`, `storage = "10G"` | `memory_mb = 2048`, `storage_mb = 10240` |
    """
    version = file.root.entry("version") if file.root else None
    if file.root and version and version.node.kind == "string":
        yield from _superseded(file, file.root, version, "schema_version", version.node.scalar)
    for table in tables(file.root, "environment"):
        only_hosts = table.node.entry("allowed_hosts") and not table.node.entry("network_mode")
        for entry in table.node.entries:
            if entry.key in _SIZES and (size := task_values.megabytes(entry.node) or 0) > 0:
                yield from _superseded(file, table.node, entry, f"{entry.key}_mb", size)
            elif entry.key == "allow_internet" and not only_hosts and (mode := _mode(entry.node)):
                yield from _superseded(file, table.node, entry, "network_mode", mode)


def _superseded(
    file: LintFile[Task], table: Node, old: Entry, key: str, value: str | int
) -> Iterator[Hit]:
    is_rename = old.key == "version"
    severity = Severity.HINT if is_rename else None  # Harbor itself does not warn of this one.
    if new := table.get(key):
        if new.scalar == value:  # Another rule reports differing values.
            message = f"`{old.key}` is deprecated, and `{key}` says the same. Remove it"
            yield Hit(old.key_span, message, _removal(file.text, old), severity)
        return
    edits, written = [Edit(old.key_span, key)], key
    if not is_rename:
        source = f'"{value}"' if isinstance(value, str) else str(value)
        edits.append(Edit(old.node.span, source))
        written = f"{key} = {source}"
    # The new key may be there already, misspelt or on a line that could not be read.
    may_clash = file.is_broken or is_misspelt(file.root, key)
    fix = None if may_clash else Fix(f"Write `{written}`", tuple(edits))
    yield Hit(old.key_span, f"`{old.key}` is deprecated. Write `{written}`", fix, severity)


def _removal(text: str, entry: Entry) -> Fix | None:
    start, end = entry.key_span.start, entry.node.span.end
    first, last = line_at(text, start).start, line_at(text, end).end
    if text[first:start].strip():
        return None  # In an inline table or behind a dotted key.
    if not text[end:last].strip():  # Otherwise a comment follows, and stays.
        start, end = first, text.find("\n", end) + 1 or len(text)
    return replace(f"Remove `{entry.key}`", start, end, "")


def _mode(allow_internet: Node) -> str | None:
    allowed = task_values.boolean(allow_internet)
    return None if allowed is None else "public" if allowed else "no-network"


def discarded(file: LintFile[Task]) -> Iterator[Hit]:
    """Report the old keys whose value Harbor ignores."""
    old = file.root.entry("version") if file.root else None
    new = file.root.string("schema_version") if file.root else None
    if old and new is not None and old.node.kind != "missing" and old.node.scalar != new:
        message = "Harbor discards `version`, since `schema_version` is set"
        yield Hit(old.key_span, f"{message}. The task's own version goes under `[task]`")
    for table in tables(file.root, "environment"):
        for entry in table.node.entries:
            if entry.key in _SIZES and entry.node.kind not in ("string", "missing"):
                yield _size_without_unit(table.node, entry)
            elif entry.key == "allow_internet":
                yield from _overridden_internet(table.node, entry)


def _size_without_unit(table: Node, entry: Entry) -> Hit:
    key, size, fix = f"{entry.key}_mb", entry.node.scalar, None
    if type(size) is int and size > 0 and not table.entry(key):
        # Unsafe, because the number may count gigabytes.
        fix = replace(f"Rename to `{key}`", *entry.key_span, key, safe=False)
    message = f'Harbor discards `{entry.key}` unless it is a string such as `"2G"`. Use `{key}`'
    return Hit(entry.node.span, message, fix)


def _overridden_internet(table: Node, entry: Entry) -> Iterator[Hit]:
    asked, mode, hosts = _mode(entry.node), table.get("network_mode"), table.get("allowed_hosts")
    if mode and mode.scalar in ("public", "no-network", "allowlist"):
        winner, actual = "network_mode", mode.scalar
    elif not mode and hosts and hosts.kind == "array" and not hosts.items:
        winner, actual = "allowed_hosts", "public"
    else:
        return
    if asked and asked != actual:
        message = f"Harbor discards `allow_internet` beside `{winner}`, so the mode is `{actual}`"
        yield Hit(entry.key_span, f"{message}. Keep only `network_mode`")
