"""Reads BenchFlow's task.md: a task's settings as YAML front matter, and then its prompt.

The settings get the keys that task.toml has for them, so that one set of rules and one planner
serve both formats. Each node keeps its place in task.md.
"""

import re
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from skilldesk_schemas.formats.tasks.task import Task, TaskDocument
from skilldesk_schemas.syntax.lines import line_at
from skilldesk_schemas.syntax.nodes import Entry, Node, Problem, Span, as_node, find, shown, syntax
from skilldesk_schemas.syntax.yaml_reader import read_yaml

# BenchFlow's names for Harbor's keys, by the table that holds them.
RENAMED = {
    "": {"sandbox": "environment", "oracle": "solution"},
    "verifier": {"sandbox": "environment", "sandbox_mode": "environment_mode"},
    "environment": {"image": "docker_image"},
}
# What a profile sets, as far as a run can tell. Those with roles or a reward kit are refused.
_PROFILES: dict[str, dict[str, Any]] = {
    "code-change": {
        "agent": {"timeout_sec": 7200, "network_mode": "no-network"},
        "verifier": {"timeout_sec": 1200, "user": "root"},
        "environment": {
            "docker_image": "ubuntu:24.04",
            "network_mode": "no-network",
            "cpus": 4,
            "memory_mb": 8192,
            "workdir": "/repo",
        },
    },
    "harbor-compatible": {"environment": {"cpus": 1, "memory_mb": 2048}},
}
_HEADING = r"##[ \t]+(prompt|user-persona|(?:role|scene):[\w.-]+)[ \t]*(?=\r?$)"
_SECTION = re.compile(f"^{_HEADING}", re.I | re.M | re.A)
_ESCAPED = re.compile(rf"^\\(?={_HEADING})", re.I | re.M | re.A)
_FENCE = re.compile(r"^[ \t]*---[ \t]*(?:\r?\n|\Z)", re.M)
_LONE_CR = re.compile(r"\r(?!\n)")  # A line feed in its place moves no offset.
_VARIABLE = re.compile(r"[A-Z_][A-Z0-9_]*")


class FrontMatter(NamedTuple):
    root: Node  # Always a mapping.
    span: Span | None  # Between the fences.
    body_start: int
    problems: tuple[Problem, ...]


def read_front_matter(text: str) -> FrontMatter:
    """BenchFlow's fences, which are stricter than a SKILL.md's. verifier.md has them too."""
    text = _LONE_CR.sub("\n", text)
    empty, first = Node("object", Span(0, 0)), line_at(text, 0)
    if not (opening := _FENCE.match(text)):
        message = "Start the file with front matter: `---`, the settings, then `---`."
        return FrontMatter(empty, None, 0, (syntax(first, message),))
    if not (closing := _FENCE.search(text, opening.end())):
        message = "The front matter is never closed. Add a line `---` after the settings."
        return FrontMatter(empty, Span(opening.end(), len(text)), 0, (syntax(first, message),))
    span = Span(opening.end(), closing.start())
    root, problems = read_yaml(text, span)
    if root and root.kind not in ("object", "null") and not problems:
        problems = (syntax(root.span, "The front matter must be `key: value` lines."),)
    root = root if root and root.kind == "object" else empty
    return FrontMatter(root, span, closing.end(), problems)


def read_task_md(text: str) -> Task:
    text = _LONE_CR.sub("\n", text)
    front = read_front_matter(text)
    problems = list(front.problems)
    settings = _with_defaults(_translated(front.root, "", problems))
    root = TaskDocument("object", settings.span, None, settings.entries)
    root.written, root.front_matter, root.sections = front.root, front.span, {}
    headings = list(_SECTION.finditer(text, front.body_start))
    ends = [*(each.start() for each in headings), len(text)]
    prompt = root.preamble = text[front.body_start : ends[0]]
    for heading, end in zip(headings, ends[1:], strict=True):
        kind, colon, name = heading[1].partition(":")
        if (key := kind.lower() + colon + name) in root.sections:
            message = f"`## {shown(key)}` is given twice. Join the two sections."
            problems.append(syntax(Span(*heading.span()), message))
        root.sections[key] = Span(*heading.span())
        if key == "prompt":
            prompt = text[heading.end() : end]
    prompt = _ESCAPED.sub("", prompt.strip()) if headings else prompt.strip()
    root.prompt = prompt.replace("\r\n", "\n")
    return Task(root, tuple(problems))


def profiles(root: Node) -> Iterator[Node]:
    for node in filter(None, (root.get("profile"), root.get("profiles"))):
        yield from (each for each in node.items or [node] if each.kind == "string")


def _translated(node: Node, role: str, problems: list[Problem]) -> Node:
    if node.kind == "array":
        items = [_translated(item, role, problems) for item in node.items]
        return Node("array", node.span, items=items)
    if node.kind != "object" or role in ("env", "metadata", "benchflow"):
        return node
    names, entries = RENAMED.get(role, {}), []
    for key, span, value in node.entries:
        name = names.get(key, key)
        if name != key and node.entry(name):
            message = f"`{key}` and `{name}` are the same setting. Keep only one of them."
            problems.append(syntax(span, message))
        is_path = not role and key in ("verifier", "oracle") and value.kind == "string"
        if value.kind != "null" and not is_path:  # Neither sets anything.
            entries.append(Entry(name, span, _translated(value, name, problems)))
    return Node("object", node.span, None, _with_env(entries) if role == "solution" else entries)


def _with_env(entries: Sequence[Entry]) -> Sequence[Entry]:
    """The oracle's variables may stand beside `env` as well as in it."""
    loose = [
        each for each in entries if _VARIABLE.fullmatch(each.key) and each.node.kind == "string"
    ]
    if not loose:
        return entries
    span = loose[0].key_span
    rest = Node("object", span, None, [each for each in entries if each not in loose])
    return _over(rest, _holding("env", span, Node("object", span, None, loose))).entries


def _with_defaults(root: Node) -> Node:
    """The shorthand `image`, and below it the profiles, of which a later one wins."""
    if (image := root.entry("image")) and not find(root, "environment", "docker_image"):
        inner = _holding("docker_image", image.key_span, image.node)
        root = _over(root, _holding("environment", image.key_span, inner))
    for profile in reversed(list(profiles(root))):
        root = _over(root, as_node(_PROFILES.get(profile.scalar.strip(), {}), profile.span))
    return root


def _holding(key: str, span: Span, node: Node) -> Node:
    return Node("object", span, None, [Entry(key, span, node)])


def _over(own: Node, defaults: Node | None) -> Node:
    if defaults is None or own.kind != "object":
        return own
    entries = [each._replace(node=_over(each.node, defaults.get(each.key))) for each in own.entries]
    entries += (each for each in defaults.entries if not own.entry(each.key))
    return Node("object", own.span, None, entries)
