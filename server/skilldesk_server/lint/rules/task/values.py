"""Values and old keys that Harbor accepts, but that may not do what the author expects."""

import re
from collections.abc import Iterator
from pathlib import PurePosixPath

from skilldesk_schemas.formats.tasks import values as task_values
from skilldesk_schemas.formats.tasks.task import Task, TaskDocument
from skilldesk_schemas.syntax.lines import line_at
from skilldesk_schemas.syntax.nodes import Edit, Entry, Fix, Node, Span, replace, shown
from skilldesk_server.lint.finding import Severity
from skilldesk_server.lint.respelling import rename
from skilldesk_server.lint.rule import Hit, LintFile, rule
from skilldesk_server.lint.rules.task.keys import is_misspelt, tables, unknown_keys

_ABOVE_ZERO = ("timeout_sec", "build_timeout_sec", "cpus", "memory_mb", "storage_mb")
_ZERO_OR_MORE = ("gpus", "retries", "interval_sec", "start_period_sec", "start_interval_sec")
_WHOLE = ("memory_mb", "storage_mb", "gpus", "retries")
_FROM_HOST = re.compile(r"\$\{[^}:]+(?::-.*)?\}")
_MAX_ARTIFACTS = 100  # They are compared in pairs.

_SIZES = ("memory", "storage")


@rule("out-of-range", Severity.WARNING)
def out_of_range(file: LintFile[Task]) -> Iterator[Hit]:
    """A time limit, size or count in task.toml is a value that no run can use.

    Harbor checks no ranges: `timeout_sec = -1` times out at once rather than lifting the limit,
    and `timeout_sec = true` is one second.
    """
    for table in tables(file.root):
        for key, _, node in table.node.entries:
            if "exclusiveMinimum" in table.schema["properties"].get(key, ()):
                continue  # Refused, so the schema reports it.
            if key in table.schema["properties"] and (problem := _range_problem(key, node)):
                yield Hit(node.span, problem)


def _range_problem(key: str, node: Node) -> str | None:
    if key in ("memory", "storage"):
        size = task_values.megabytes(node)
        return f"This is {size} MB. Give a larger size" if size is not None and size <= 0 else None
    value = task_values.number(node) if key in _ABOVE_ZERO + _ZERO_OR_MORE else None
    if value is None or (key in _WHOLE and not value.is_integer()):
        return None
    if key == "cpus" and not abs(value) < float("inf"):
        return None  # Refused, like a fraction above, so the schema reports it.
    if node.kind == "boolean":
        return f"Harbor reads this as {value:g}. Write a number"
    if key in _ZERO_OR_MORE:
        return None if value >= 0 else f"`{key}` should be 0 or more"
    return None if value > 0 else f"`{key}` should be above 0. Harbor takes this value as it stands"


@rule("ignored-value", Severity.WARNING)
def ignored_value(file: LintFile[Task]) -> Iterator[Hit]:
    """Harbor knows this key of task.toml, but discards its value or reads it differently.

    - `memory = 2048` has no unit; `allow_internet` loses to `network_mode`, and `version` to
      `schema_version`.
    - `multi_step_reward_strategy` does nothing without steps.
    - An MCP server uses `url` or `command`, by its transport, and a later one of the same name
      replaces it.
    - Of two artifacts that land in one place, only the first is kept.
    - In `env`, `${VAR}` is expanded only when it is the whole value.
    """
    yield from _discarded(file)
    yield from _strategy(file)
    yield from _servers(file.root)
    yield from _overlaps(file.root)
    yield from _variables(file.root)


def _strategy(file: LintFile[Task]) -> Iterator[Hit]:
    entry = file.root.entry("multi_step_reward_strategy") if file.root else None
    if not entry or entry.node.scalar not in ("mean", "final") or file.is_broken:
        return
    if not tables(file.root, "steps") and not is_misspelt(file.root, "steps"):
        yield Hit(entry.key_span, "This does nothing without `[[steps]]`. Remove it")


def _servers(root: Node | None) -> Iterator[Hit]:
    for environment in tables(root, "environment"):
        servers = environment.node.get("mcp_servers")
        items = servers.items if servers else ()
        last = {server.string("name"): server for server in items}
        for server in items:
            name = server.get("name")
            if name and name.kind == "string" and last[name.scalar] is not server:
                yield Hit(name.span, "A later server of this name replaces this one. Rename one")
            transport = server.string("transport") or "sse"
            used, unused = ("command", "url") if transport == "stdio" else ("url", "command")
            if server.string(used) and (entry := server.entry(unused)):
                message = f"The transport `{shown(transport)}` uses `{used}`, not `{unused}`"
                yield Hit(entry.key_span, f"{message}. Remove it, or change `transport`")


def _overlaps(root: Node | None) -> Iterator[Hit]:
    shared = _artifacts(root) if root else []
    for table in tables(root, "", "steps"):
        earlier = list(shared) if table.path else []
        for artifact in _artifacts(table.node):
            if first := next((each for each in earlier if _displaces(each, artifact)), None):
                message = f"This lands on the same path as `{shown(str(_paths(first)[0]))}`"
                span = (artifact.get("destination") or artifact.get("source") or artifact).span
                yield Hit(span, f"{message}, so Harbor skips it. Give it another `destination`")
            else:
                earlier.append(artifact)


def _artifacts(table: Node) -> list[Node]:
    array = table.get("artifacts")
    items = array.items[:_MAX_ARTIFACTS] if array else ()
    return [item for item in items if item.kind == "string" or item.string("source")]


def _paths(artifact: Node) -> tuple[PurePosixPath, PurePosixPath]:
    source = artifact.string("source") or artifact.scalar
    return PurePosixPath(source), PurePosixPath("/", artifact.string("destination") or source)


def _displaces(first: Node, second: Node) -> bool:
    (source, target), (later_source, later_target) = _paths(first), _paths(second)
    if not later_target.is_relative_to(target):
        return target.is_relative_to(later_target)
    # Nothing is lost if the first already brings the same files to the same place.
    return not (
        (first.string("service") or "main") == (second.string("service") or "main")
        and later_source == source / later_target.relative_to(target)
    )


def _variables(root: Node | None) -> Iterator[Hit]:
    for table in tables(root, "environment", "verifier", "solution"):
        env = table.node.get("env")
        for _, _, value in env.entries if env else ():
            text = value.scalar if value.kind == "string" else ""
            if re.search(r"\$\{\w+(?:\}|:-)", text) and not _FROM_HOST.fullmatch(text):
                message = "Harbor expands `${VAR}` only when it is the whole value"
                yield Hit(value.span, f"{message}, so this text is passed as it stands")


@rule("no-agent-timeout", Severity.HINT)
def no_agent_timeout(file: LintFile[Task]) -> Iterator[Hit]:
    """The task sets no `timeout_sec` under `[agent]`, so Harbor lets a stuck agent run for ever."""
    root = file.root
    if not root or not root.entries or file.is_broken or _has_timeout(root):
        return
    steps = tables(root, "steps")
    if steps and all(_has_timeout(step.node) for step in steps):
        return
    for unknown in unknown_keys(root):
        if {unknown.meant, unknown.entry.key} & {"agent", "timeout_sec"}:
            return  # It is probably there, misspelt or misplaced.
    agent = root.entry("agent")
    if not agent or agent.node.kind == "object":
        message = "The agent has no time limit in Harbor. Set `timeout_sec` under `[agent]`"
        yield Hit(agent.key_span if agent else Span(0, 0), message)


def _has_timeout(table: Node) -> bool:
    agent = table.get("agent")
    return bool(agent and agent.entry("timeout_sec"))


@rule("deprecated-key", Severity.INFO)
def deprecated_key(file: LintFile[Task]) -> Iterator[Hit]:
    """A key of task.toml still works, but has a newer form. The fix keeps the meaning.

    | Old | New |
    | --- | --- |
    | `version = "1.0"` | `schema_version = "1.0"` |
    | `allow_internet = false` | `network_mode = "no-network"` |
    | `memory = "2G"`, `storage = "10G"` | `memory_mb = 2048`, `storage_mb = 10240` |
    | In task.md, `environment:` (a warning, since only older BenchFlow reads it) | `sandbox:` |
    """
    version = file.root.entry("version") if file.root else None
    if file.root and version and version.node.kind == "string":
        yield from _superseded(file, file.root, version, "schema_version", version.node.scalar)
    if isinstance(file.root, TaskDocument):
        yield from _renamed_by_benchflow(file.root.written)
    for table in tables(file.root, "environment"):
        only_hosts = table.node.entry("allowed_hosts") and not table.node.entry("network_mode")
        for entry in table.node.entries:
            if entry.key in _SIZES and (size := task_values.megabytes(entry.node) or 0) > 0:
                yield from _superseded(file, table.node, entry, f"{entry.key}_mb", size)
            elif entry.key == "allow_internet" and not only_hosts and (mode := _mode(entry.node)):
                yield from _superseded(file, table.node, entry, "network_mode", mode)


def _renamed_by_benchflow(written: Node) -> Iterator[Hit]:
    for table in filter(None, (written, written.get("verifier"))):
        for key in ("environment", "environment_mode"):
            new = key.replace("environment", "sandbox")
            if (old := table.entry(key)) and not table.entry(new):
                message = f"BenchFlow now calls this `{new}`, and refuses `{key}`. Rename it"
                fix = replace(f"Rename to `{new}`", *old.key_span, new)
                yield Hit(old.key_span, message, fix, Severity.WARNING)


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
    message = f"`{old.key}` is deprecated. Write `{written}`"
    yield Hit(old.key_span, message, fix, severity, is_habit=True)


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


def _discarded(file: LintFile[Task]) -> Iterator[Hit]:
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
        fix = rename(entry, key)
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
