"""Rules for a skill's `agents/openai.yaml`. Codex loads the skill whatever this file holds."""

import posixpath
import re
from collections.abc import Iterator

from skilldesk_schemas.syntax.lines import line_at
from skilldesk_schemas.syntax.nodes import (
    Edit,
    Entry,
    Fix,
    Node,
    Parsed,
    Span,
    find,
    replace,
    shown,
)
from skilldesk_schemas.validation.schemas import load_schema, shapes
from skilldesk_schemas.validation.validate import validate
from skilldesk_server.lint.finding import Severity
from skilldesk_server.lint.respelling import rename, suggestion
from skilldesk_server.lint.rule import Hit, LintFile, rule
from skilldesk_server.lint.rules.skill.disk import is_present
from skilldesk_server.lint.rules.skill.plugin_paths import inside, missing
from skilldesk_server.lint.suggest import typo_for

_SCHEMA = load_schema("openai")
_SECTIONS = {
    key: name for name, each in _SCHEMA["properties"].items() for key in each["properties"]
}
_LIMITS = {"display_name": 64, "short_description": 1024, "default_prompt": 1024}
_ALL_IGNORED = "Codex will ignore the whole file"
_ICON = r"assets/.+|(?:\.\./)+assets/.+"  # A plugin's skills may share its `assets/`.


@rule("encoding", Severity.WARNING)
def encoding(file: LintFile[Parsed]) -> Iterator[Hit]:
    """The file begins with a byte order mark, with which Codex may ignore all of it."""
    if file.bom:
        message = "This file begins with a byte order mark, with which Codex may ignore all of it"
        yield Hit(Span(0, 0), f"{message}. Save it as UTF-8 without BOM")


@rule("codex-setting", Severity.WARNING)
def codex_setting(file: LintFile[Parsed]) -> Iterator[Hit]:
    """Codex will ignore a value in `agents/openai.yaml`, or the whole file.

    One value of the wrong type, such as `allow_implicit_invocation: "false"`, costs every setting
    in the file. An icon must exist under `assets/`, `brand_color` is `"#RRGGBB"` in quotes,
    `display_name` has at most 64 characters, and a tool needs `type` and `value`.
    """
    if file.root is None or file.is_broken or file.root.kind == "null":
        return
    for violation in validate("openai", file.root):
        yield Hit(violation.span, f"{violation.message}. {_ALL_IGNORED}")
    interface = file.root.get("interface")
    for key, key_span, node in interface.entries if interface else ():
        if key == "brand_color":
            yield from _color(file, key_span, node)
        elif node.kind != "string" or not node.scalar:
            continue
        elif key in ("icon_small", "icon_large"):
            yield from _icon(file, node)
        elif key in _LIMITS and (length := len(" ".join(node.scalar.split()))) > _LIMITS[key]:
            message = f"`{key}` has {length:,} characters; Codex ignores more than {_LIMITS[key]:,}"
            yield Hit(node.span, message)
    tools = find(file.root, "dependencies", "tools")
    for tool in tools.items if tools else ():
        if tool.entries and not (tool.get("type") and tool.get("value")):
            yield Hit(tool.entries[0].key_span, "Codex ignores a tool without `type` and `value`")


def _color(file: LintFile[Parsed], key: Span, node: Node) -> Iterator[Hit]:
    if comment := re.compile(r":[ \t]+(#[0-9A-Fa-f]{3,8})\b").match(file.text, key.end):
        fix = replace("Put it in quotes", *comment.span(1), f'"{comment[1]}"', safe=False)
        yield Hit(Span(*comment.span(1)), "YAML reads this as a comment; put it in quotes", fix)
    elif node.scalar and not re.fullmatch(r"#[0-9A-Fa-f]{6}", str(node.scalar).strip()):
        yield Hit(node.span, 'Codex ignores a colour of any form but `"#RRGGBB"`')


def _icon(file: LintFile[Parsed], node: Node) -> Iterator[Hit]:
    span = inside(file.text, node)
    if not re.fullmatch(_ICON, posixpath.normpath(node.scalar)):
        yield Hit(span, "Codex ignores an icon outside the skill's `assets/`; move it there")
    elif not is_present(file.home, node.scalar, file.files):
        yield missing(file.home, node.scalar, span, "the skill")


@rule("unknown-key", Severity.WARNING)
def unknown_key(file: LintFile[Parsed]) -> Iterator[Hit]:
    """A key is misspelt, or is outside its section, so Codex ignores it.

    `allow_implicit_invocation` belongs under `policy`, and `display_name` under `interface`.
    """
    for node, known, _ in shapes(_SCHEMA, file.root) if file.root else ():
        astray: dict[str, list[Entry]] = {}
        for entry in node.entries:
            key, span, value = entry
            if key in known or value.kind == "missing":
                continue
            if key in _SECTIONS:
                astray.setdefault(_SECTIONS[key], []).append(entry)
            elif meant := typo_for(key, [each for each in known if not node.entry(each)], 0.8):
                message = f"Codex ignores `{shown(key)}`; did you mean {suggestion(key, meant)}?"
                yield Hit(span, message, rename(entry, meant))
        for section, entries in astray.items():
            keys = ", ".join(dict.fromkeys(f"`{each.key}`" for each in entries))
            them = "them" if entries[1:] else "it"
            yield Hit(
                entries[0].key_span,
                f"Codex ignores {keys} here; move {them} under `{section}:`",
                _move(file.text, node, entries, section) if node is file.root else None,
            )


def _move(text: str, root: Node, entries: list[Entry], section: str) -> Fix | None:
    """Moves whole lines, with their comments. Unsafe, since the settings then come into force."""
    spans = []
    for _, key, value in entries:
        if line_at(text, key.start).start != key.start:
            return None
        last = key.start + len(text[key.start : value.span.end].rstrip())
        spans.append(Span(key.start, text.find("\n", last) + 1 or len(text)))
    newline = "\r\n" if "\r\n" in text else "\n"
    at, head, indent = spans[0].start, f"{section}:{newline}", "  "
    if held := root.get(section):
        if not held.entries or any(held.entry(each.key) for each in entries):
            return None
        first = held.entries[0].key_span.start
        at = line_at(text, first).start
        head, indent = "", text[at:first]
        if not indent.isspace():
            return None
    lines = (line for span in spans for line in re.split("\r?\n", text[slice(*span)].rstrip()))
    moved = head + "".join(f"{indent}{line}".rstrip() + newline for line in lines)
    edits = {span.start: Edit(span, "") for span in spans}
    edits[at] = Edit(edits[at].span if at in edits else Span(at, at), moved)
    return Fix(f"Move under `{section}:`", tuple(sorted(edits.values())), safe=False)
