"""Tool names in `allowed-tools`, `disallowed-tools` and hook matchers."""

import re
from collections.abc import Iterator

from skilldesk_schemas.formats.claude_code import FORMER_TOOLS, TOOLS, tool_names
from skilldesk_schemas.formats.skill import Skill
from skilldesk_schemas.syntax.nodes import Node, Span, replace
from skilldesk_server.lint.finding import Severity
from skilldesk_server.lint.rule import Hit, LintFile, rule
from skilldesk_server.lint.rules.skill.clients import hook_groups, is_for_claude_code, is_unread
from skilldesk_server.lint.rules.skill.safety import quotable
from skilldesk_server.lint.suggest import typo_for

_KNOWN = (*TOOLS, *FORMER_TOOLS)
_LITERAL_BRACKET = re.compile(r"""\\[()]|(["'])[()]\1""")


@rule("unknown-tool", Severity.WARNING)
def unknown_tool(file: LintFile[Skill]) -> Iterator[Hit]:
    """A tool's name is a typo for one of Claude Code's, or its `(` is never closed.

    Names are matched exactly, so `allowed-tools: Raed` grants nothing. Write `Read`. Other clients
    have other tools, so `bash` is reported only in a skill that is plainly for Claude Code, and a
    name like no known tool is `info`, only for the target `claude-code`.
    """
    if file.root is None or file.target not in (None, "claude-code"):
        return
    for key in ("allowed-tools", "disallowed-tools"):
        entry = file.root.entry(key)
        if entry is None or is_unread(file, entry):
            continue
        if unclosed := _unclosed(file.text, entry.node):
            yield Hit(unclosed, "This `(` is never closed, so the rule matches nothing; add `)`")
            continue
        for name, span in tool_names(file.document, entry.node):
            yield from _check(file, name, span)
    for event, group in hook_groups(file):
        matcher = group.get("matcher")
        is_about_tools = "ToolUse" in event or event.startswith("Permission")
        if matcher and is_about_tools and re.fullmatch(r"[\w|]+", group.string("matcher") or ""):
            for word in re.compile(r"\w+").finditer(file.text, *matcher.span):
                yield from _check(file, word[0], Span(*word.span()))


def _unclosed(text: str, value: Node) -> Span | None:
    # Over the whole value: in `[Bash(a, b)]` YAML splits one rule into two items.
    source = _LITERAL_BRACKET.sub(lambda match: " " * len(match[0]), text[slice(*value.span)])
    loaded = _LITERAL_BRACKET.sub("", " ".join(str(each.scalar) for each in value.items or [value]))
    if loaded.count("(") <= loaded.count(")"):
        return None
    opened = []
    for mark in re.finditer(r"[()]", source):
        if mark[0] == "(":
            opened.append(value.span.start + mark.start())
        elif opened:
            opened.pop()
    return Span(opened[0], opened[0] + 1) if opened else None


def _check(file: LintFile[Skill], name: str, span: Span) -> Iterator[Hit]:
    if name in _KNOWN or name.startswith("mcp__") or not re.fullmatch(r"[\w-]+", name):
        return
    message = f"Claude Code has no tool `{quotable(name)}`"
    meant = typo_for(name, _KNOWN)
    if meant and (name[0].isupper() or is_for_claude_code(file)):
        # Unsafe, because the fix grants a tool that was not granted before.
        fix = replace(f"Write `{meant}`", *span, meant, safe=False)
        yield Hit(span, f"{message}; did you mean `{meant}`?", fix)
    elif file.target:
        yield Hit(span, f"{message}; an MCP tool is `mcp__SERVER__TOOL`", severity=Severity.INFO)
