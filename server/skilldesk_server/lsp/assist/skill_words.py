"""Words within SKILL.md's text: tool names, `$` variables, paths and anchors."""

import re
from collections.abc import Iterator
from pathlib import Path
from urllib.parse import quote, unquote

from skilldesk_schemas.formats.claude_code import TOOLS, VARIABLES, argument_names
from skilldesk_schemas.formats.skill import Skill
from skilldesk_schemas.syntax.lines import line_at
from skilldesk_schemas.syntax.nodes import Span
from skilldesk_server.lsp.assist.items import Suggestion, SuggestionKind, blank
from skilldesk_server.lsp.assist.links import headings_in
from skilldesk_server.lsp.assist.plugins import roots_of
from skilldesk_server.lsp.assist.site import Site
from skilldesk_server.lsp.assist.source import Source, continuations

TOOL_LISTS = ("allowed-tools", "disallowed-tools")
VARIABLE = re.compile(r"(?<!\\)\$(?:\{\w*\}?|\w*)")

_ARGUMENTS = {
    "$ARGUMENTS": "All that follows the command, as typed. `$ARGUMENTS[N]` is argument N.",
    "$0": "The first argument. `$1` is the second, and so on.",
}
_FOR_HOOKS = ("${CLAUDE_PLUGIN_ROOT}", "${CLAUDE_PROJECT_DIR}")
_REACH = 500  # How far from the cursor a word may run. It bounds the patterns' work.
_LINK = re.compile(r"(?:\](?P<inline>\()|^ {0,3}\[[^\]^]+\]:[ \t]+)(?P<typed><[^<>]*|[^\s()<>]*)\Z")
_BUNDLED = re.compile(
    r"(?:\$\{CLAUDE_(?:SKILL_DIR|PLUGIN_ROOT)\}/|(?<![\w./$}:~-])(?=[\w.-]+/))([\w./-]*)\Z"
)
_LINK_REST = re.compile(r"[^\s()<>#]*")
_NAME_REST = re.compile(r"[\w.-]*/?")


def variables(skill: Skill) -> dict[str, str]:
    """Each placeholder as it is written, and what it stands for."""
    named = argument_names(skill)
    own = {f"${name}": f"Argument {number}, counted from 0." for number, name in enumerate(named)}
    return _ARGUMENTS | own | {f"${{{name}}}": meaning for name, meaning in VARIABLES.items()}


def frontmatter_words(source: Source, site: Site, offset: int) -> Iterator[Suggestion]:
    if not site.route or not source.is_for("claude-code"):
        return
    before = source.text[max(site.span.start, offset - _REACH) : offset]
    after = source.text[offset : site.span.end]
    is_list = site.route[0] in TOOL_LISTS
    if "$" in before and (is_list or site.route[-1] == "command"):
        assert isinstance(source.document, Skill)
        found = _variable_items(source, source.document, offset)
        offered = ("${",) if is_list else _FOR_HOOKS
        yield from (item for item in found if item.label.startswith(offered))
    if not (is_list or site.route[-1] == "matcher") or before.count("(") > before.count(")"):
        return
    if site.role == "key" or re.search(r"""[\])]\Z|\]\s*\Z|^(["']).*\1\s*\Z""", before):
        return
    span = Span(offset - _length(r"\w*", before[::-1]), offset + _length(r"\w*", after))
    others = source.text[site.span.start : span.start] + " " + source.text[span.end : site.span.end]
    listed = set(re.findall(r"\w+\b(?!\()", others))
    if site.role == "item":
        listed.update(map(str, site.written.under(site.route[:-1]).values()))
    closer = ""
    if span.end == site.span.end:
        closer = _closers(before) + site.after
    for name in TOOLS:
        if name not in listed:
            yield Suggestion(name, "tool", span, site.before + name + closer)


def _length(pattern: str, text: str) -> int:
    match = re.match(pattern, text)
    return match.end() if match else 0


def _closers(value: str) -> str:
    quotes = [mark for mark in "\"'" if value.count(mark) % 2 and value[0] in ("[", mark)]
    return "".join(quotes[:1]) + ("]" if value.startswith("[") else "")


def body_items(source: Source, skill: Skill, offset: int) -> Iterator[Suggestion]:
    line = line_at(source.text, offset)
    before = source.text[max(line.start, offset - _REACH) : offset]
    if link := _LINK.search(before):
        code = (*skill.markdown.code_blocks, *skill.markdown.code_spans)
        if not any(span.start <= offset <= span.end for span in code):
            yield from _link_items(source, link, offset, source.text[offset : line.end])
    elif (bundled := _BUNDLED.search(before)) and source.path:
        typed = bundled[1]
        end = offset + _length(_NAME_REST.pattern, source.text[offset : line.end])
        span = Span(offset - len(typed.rpartition("/")[2]), end)
        if bundled[0].startswith("${CLAUDE_PLUGIN_ROOT}"):
            names = list(continuations(typed, roots_of(source), source.files))
        else:
            # A written path may start from the skill's folder as well as from the page's.
            starts = [source.home or source.path.parent]
            starts += [] if bundled[0].startswith("$") else [source.path.parent]
            names = _names(source, starts, typed)
        yield from (Suggestion(name, _kind(name), span, name) for name in names)
    if source.kind == "skill" and source.is_for("claude-code"):
        yield from _variable_items(source, skill, offset)


def _variable_items(source: Source, skill: Skill, offset: int) -> Iterator[Suggestion]:
    start = source.text.rfind("$", max(offset - _REACH, 0), offset)
    match = VARIABLE.match(source.text, start) if start >= 0 else None
    if match and offset <= match.end() - match[0].endswith("}"):
        for name, meaning in variables(skill).items():
            yield Suggestion(name, "variable", Span(*match.span()), name, meaning)


def _link_items(
    source: Source, link: re.Match[str], offset: int, rest: str
) -> Iterator[Suggestion]:
    is_angled = link["typed"].startswith("<")
    typed = link["typed"].removeprefix("<")
    path, hash_mark, anchor = typed.partition("#")
    tail = _length(r"[^<>#)]*" if is_angled else _LINK_REST.pattern, rest)
    closer = ""
    if not re.match(r"""[)>#]|\s+["'(]""", rest[tail:]):
        closer = (">" if is_angled else "") + (")" if link["inline"] else "")
    if not hash_mark and source.path:
        span = Span(offset - len(path.rpartition("/")[2]), offset + tail)
        for name in _names(source, [source.path.parent], unquote(path)):
            # Only what would end the link, or change its meaning, is escaped.
            written = re.sub(r"[ ()<>#%?\\]", lambda match: quote(match[0]), name)
            stop = blank("") if name.endswith("/") else ""
            yield Suggestion(name, _kind(name), span, written + stop + closer)
    if hash_mark or not path:
        span = Span(offset - len(hash_mark + anchor), offset + tail)
        for heading in headings_in(source, unquote(path)):
            label = f"#{heading.anchor}"
            yield Suggestion(label, "anchor", span, label + closer, heading.title)


def _names(source: Source, starts: list[Path], typed: str) -> list[str]:
    found = continuations(typed, starts, source.files)
    return [name for name, path in found.items() if path != source.path]


def _kind(name: str) -> SuggestionKind:
    return "folder" if name.endswith("/") else "file"
