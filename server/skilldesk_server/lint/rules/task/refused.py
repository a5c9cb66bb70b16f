"""Rules for values that make Harbor refuse a task, and that JSON Schema cannot express."""

import json
import re
import unicodedata
from collections.abc import Iterator

from skilldesk_schemas.formats.tasks import values as task_values
from skilldesk_schemas.formats.tasks.task import Task
from skilldesk_schemas.syntax.nodes import Node, replace, shown
from skilldesk_server.lint.finding import Severity
from skilldesk_server.lint.rule import Hit, LintFile, rule
from skilldesk_server.lint.rules.task.keys import Table, strings, tables

_NETWORKED = ("agent", "verifier", "environment")
_URL = re.compile(r"(?:[a-z]+://)?([a-z*][\w.*-]*)(?::\d+)?(?:/.*)?", re.I)


@rule("invalid-host", Severity.ERROR)
def invalid_host(file: LintFile[Task]) -> Iterator[Hit]:
    """An entry of `allowed_hosts` is not a host name, `*.host`, an address or a CIDR range.

    Harbor refuses the task. For `"https://example.com:443/api"`, write `"example.com"`.
    """
    for table in tables(file.root, *_NETWORKED):
        for host in strings(table.node, "allowed_hosts"):
            if problem := task_values.host_problem(host.scalar):
                url, fix = _URL.fullmatch(host.scalar), None
                if url and not task_values.host_problem(url[1]):
                    # Unsafe, because it allows every port and path of the host.
                    fix = replace(f"Write `{url[1]}`", *host.span, json.dumps(url[1]), safe=False)
                yield Hit(host.span, problem, fix)


@rule("conflicting-keys", Severity.ERROR)
def conflicting_keys(file: LintFile[Task]) -> Iterator[Hit]:
    """Two keys of one table in task.toml rule each other out, so Harbor refuses the task.

    - `allowed_hosts` needs `network_mode = "allowlist"` in the same table.
    - `memory` must equal `memory_mb`, and `storage` must equal `storage_mb`.
    - `environment_mode = "shared"` cannot go with `[verifier.environment]`.
    - An MCP server on `stdio` takes no `headers`.
    - An artifact from a `service` other than `main` needs an absolute `source`.
    """
    for table in tables(file.root):
        if table.role in _NETWORKED:
            yield from _hosts_and_mode(table, file.is_broken)
        if check := _CONFLICTS.get(table.role):
            yield from check(table.node)


def _hosts_and_mode(table: Table, is_broken: bool) -> Iterator[Hit]:
    hosts, mode = table.node.entry("allowed_hosts"), table.node.get("network_mode")
    if not hosts or hosts.node.kind != "array":
        return
    if mode:
        refused = bool(hosts.node.items) and mode.scalar in ("public", "no-network")
    else:
        refused = not is_broken and (bool(hosts.node.items) or table.role != "environment")
    if refused:
        message = '`allowed_hosts` needs `network_mode = "allowlist"` in the same table'
        yield Hit(hosts.key_span, f"{message}. Set that, or remove the list")


def _sizes(environment: Node) -> Iterator[Hit]:
    for key in ("memory", "storage"):
        old, new = environment.get(key), environment.get(f"{key}_mb")
        size, given = task_values.megabytes(old) if old else None, task_values.number(new)
        if not old or not new or size is None or given is None or not given.is_integer():
            continue
        if new.scalar != size:  # Harbor compares before it converts, so `"2048"` differs.
            other = "a string" if given == size else shown(str(new.scalar))
            yield Hit(old.span, f"This is {size} MB, but `{key}_mb` is {other}. Remove `{key}`")


def _verifier_mode(verifier: Node) -> Iterator[Hit]:
    mode, environment = verifier.get("environment_mode"), verifier.get("environment")
    if mode and mode.scalar == "shared" and environment and environment.kind == "object":
        message = "A `shared` verifier cannot have its own `environment`"
        yield Hit(mode.span, f'{message}. Write `"separate"`, or remove that table')


def _stdio_headers(server: Node) -> Iterator[Hit]:
    headers = server.entry("headers")
    if headers and headers.node.entries and server.string("transport") == "stdio":
        yield Hit(headers.key_span, "A `stdio` server takes no `headers`. Remove them")


def _sidecar_source(artifact: Node) -> Iterator[Hit]:
    source, service = artifact.get("source"), (artifact.string("service") or "main").strip()
    if not source or source.kind != "string" or service == "main":
        return
    if not re.match(r"/|[A-Za-z]:[/\\]", source.scalar):
        yield Hit(source.span, f"A `source` in the service `{shown(service)}` must be absolute")


_CONFLICTS = {
    "environment": _sizes,
    "verifier": _verifier_mode,
    "mcp_servers": _stdio_headers,
    "artifacts": _sidecar_source,
}


@rule("step-name", Severity.ERROR)
def step_name(file: LintFile[Task]) -> Iterator[Hit]:
    """A step's name is repeated, or is not a folder name that works on every system.

    Harbor refuses the task. Letter case and Unicode form do not tell names apart, so `Build` and
    `build` clash.
    """
    seen: dict[str, str] = {}
    for step in tables(file.root, "steps"):
        name = step.node.get("name")
        if not name or name.kind != "string":
            continue
        folded = unicodedata.normalize("NFC", name.scalar).casefold()
        if problem := task_values.step_name_problem(name.scalar):
            yield Hit(name.span, f"A step's name is also its folder's, so it {problem}")
        elif folded in seen:
            yield Hit(name.span, f"An earlier step is named `{shown(seen[folded])}`. Rename one")
        seen.setdefault(folded, name.scalar)


@rule("mcp-header", Severity.ERROR)
def mcp_header(file: LintFile[Task]) -> Iterator[Hit]:
    """A header of an MCP server is malformed or holds a credential, so Harbor refuses the task.

    For `Authorization = "Bearer abc123"`, write `Authorization = "Bearer ${TOKEN}"`.
    """
    for server in tables(file.root, "mcp_servers"):
        headers = server.node.get("headers")
        if not headers or server.node.string("transport") == "stdio":
            continue
        for name, name_span, value in headers.entries:
            if not task_values.is_header_name(name):
                message = f"`{shown(name)}` is not a header name. Use letters, digits and hyphens"
                yield Hit(name_span, message)
            elif value.kind == "string" and (why := task_values.header_problem(name, value.scalar)):
                yield Hit(value.span, why)
