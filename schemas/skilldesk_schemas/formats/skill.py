"""SKILL.md: YAML frontmatter between two `---` lines, then Markdown that may name other files."""

import re
from bisect import bisect_right
from collections.abc import Iterator
from typing import NamedTuple
from urllib.parse import unquote

from skilldesk_schemas.syntax.lines import line_at, newline_of
from skilldesk_schemas.syntax.markdown import Link, Markdown
from skilldesk_schemas.syntax.nodes import Edit, Fix, Node, Parsed, Problem, Span, replace
from skilldesk_schemas.syntax.patterns import lazy
from skilldesk_schemas.syntax.yaml_reader import read_yaml

_FENCE_REST = r"[ \t]*(?:\r\n?|\n|\Z)"
_FENCE = lazy(rf"---(?<![^\r\n]---){_FENCE_REST}")
_OPENING = lazy(rf"[\s\ufeff]*(---){_FENCE_REST}")
_OWN_KEY = lazy(r"(?<![^\r\n])(?:name|description):")
_FIRST_KEY = lazy(r"\s*[\w-]+:")
_JOINED_OPENING = lazy(r"---[ \t]*(?=#|[a-z_]+:)")
_BODY = lazy(
    r"(?:(?<=\n)\r?\n)+(?![\w-]+:|\s|- )"  # After a blank line, one neither indented nor a key.
    r"|(?<=\n)(?=#+ [^\r\n]*+\r?\n[>*`])"  # A heading, since no YAML follows it.
    r"|(?:(?<=\n)(?:[ \t]*+-{2,}+|\.\.\.)|(?<![-\s]) ?---)[ \t]*+(?=[\r\n]|\Z)"  # A fence mistyped.
    r"|(?<=\n)---(?!-)[ \t]*"
)
_OWN_LINE = "Only some clients take this for a fence. Write exactly `---` on a line of its own."
_TRUE = ("true", "yes", "on", "1")

_SKILL_FOLDER = r"(?:\$\{(?:CLAUDE_)?SKILL_DIR\}|\$(?:CLAUDE_)?SKILL_DIR|\{baseDir\})/"
_ROOTED = lazy(_SKILL_FOLDER)
_ELSEWHERE = lazy(r"[a-zA-Z][a-zA-Z0-9+.-]*:|[/~@\\]|www\.")
_TEMPLATE = lazy(r"[{}<>$*|\[\]…\0]|\.\.\.|%s")
_PATH = lazy(
    rf"(?<![\w./\\~$}}>*:%-])(?:(?P<root>{_SKILL_FOLDER})|(?=[\w.-]++[/\\]))"
    r"(?P<path>(?:[\w.-]++[/\\])*+[\w.-]++)(?![/\\{<$\[]|\*(?!\*))"
)
_FROM_SLASH = lazy(r"[/\\]\S*")
_EXTENSION = lazy(r"[^./\\]\.[A-Za-z][A-Za-z0-9]{0,9}\Z")


class Skill(NamedTuple):
    text: str
    frontmatter: Node | None  # Always a mapping. When None, `problems` says why.
    frontmatter_span: Span | None  # Between the fences.
    name: str | None
    description: str | None
    body_start: int
    markdown: Markdown  # Of the body; parsed when asked.
    model_invocable: bool
    problems: tuple[Problem, ...]

    @property
    def root(self) -> Node | None:
        """The frontmatter, by the name that every other kind of file has for its value."""
        return self.frontmatter

    @property
    def body(self) -> str:
        return self.text[self.body_start :]


def read_skill(text: str) -> Skill:
    opening = _opening_fence(text)
    if opening is None:
        message = "Start the file with frontmatter: `---`, `name:`, `description:`, then `---`."
        return _skill(text, None, None, 0, [Problem("frontmatter", line_at(text, 0), message)])
    fence = Span(opening.start, opening.start + 3)
    closing = _FENCE.search(text, opening.end)
    span = Span(opening.end, closing.start() if closing else len(text))
    parsed = read_yaml(text, span) if closing else None
    if closing and parsed and not _runs_into_body(text, span, parsed):
        body_start = closing.end()
        problems = _misplaced(text, fence, body_start)
    else:
        span, body_start, problem = _unclosed(text, fence, span)
        parsed = read_yaml(text, span)
        problems = [problem]
    if text[opening.end - 1] not in "\r\n" and opening.end < len(text):
        fix = replace("Break the line", *opening, "---" + newline_of(text))
        problems.append(Problem("loose-fence", fence, _OWN_LINE, fix))
    problems += parsed.problems
    root = parsed.root if parsed.root and parsed.root.kind == "object" else None
    if root is None and not problems:
        message = "The frontmatter must be `key: value` lines. Give `name:` and `description:`."
        problems = [Problem("frontmatter", parsed.root.span if parsed.root else fence, message)]
    return _skill(text, root, span, body_start, problems)


def read_page(text: str) -> Skill:
    """Any other Markdown file. No client reads its frontmatter, so that has no problems."""
    opening = _FENCE.match(text)
    closing = opening and _FIRST_KEY.match(text, opening.end()) and _FENCE.search(text, 3)
    return _skill(text, None, None, closing.end() if closing else 0, [])


def _skill(
    text: str, root: Node | None, span: Span | None, body_start: int, problems: list[Problem]
) -> Skill:
    disabled = root.get("disable-model-invocation") if root else None
    return Skill(
        text=text,
        frontmatter=root,
        frontmatter_span=span,
        name=root.string("name") if root else None,
        description=root.string("description") if root else None,
        body_start=body_start,
        markdown=Markdown(text, body_start),
        model_invocable=not (disabled and str(disabled.scalar).lower() in _TRUE),
        problems=tuple(problems),
    )


def _opening_fence(text: str) -> Span | None:
    """The opening `---` with its line end."""
    if first := _OPENING.match(text):
        return Span(first.start(1), first.end())
    if (joined := _JOINED_OPENING.match(text)) and _FENCE.search(text):
        return Span(*joined.span())
    # Further down, `---` is a horizontal rule or an example unless a skill's own keys follow.
    later = _FENCE.search(text)
    closing = later and _FENCE.search(text, later.end())
    if not later or not closing or text.count("```", 0, later.start()) % 2:
        return None
    inside = (later.end(), closing.start())
    is_frontmatter = _FIRST_KEY.match(text, *inside) and _OWN_KEY.search(text, *inside)
    return Span(*later.span()) if is_frontmatter else None


def _misplaced(text: str, fence: Span, body_start: int) -> list[Problem]:
    before = text[: fence.start]
    if not before:
        return []
    span = Span(0, fence.start)
    if words := before.replace("\ufeff", " ").strip():
        moved = ("" if text[body_start - 1] in "\r\n" else newline_of(text)) + before
        edits = (Edit(span, ""), Edit(Span(body_start, body_start), moved))
        fix = Fix("Move the text below the frontmatter", edits, safe=False)
        span = line_at(text, before.index(words[0]))
        remedy = "Move this text below the frontmatter."
    else:
        fix = replace("Remove the space before `---`", *span, "")
        remedy = "Remove the blank space before it."
    message = f"Clients read frontmatter only when `---` starts the file. {remedy}"
    return [Problem("frontmatter", span, message, fix)]


def _runs_into_body(text: str, span: Span, parsed: Parsed) -> bool:
    """Whether the `---` that seemed to close the frontmatter is a rule far down in the body."""
    errors = [problem for problem in parsed.problems if problem.rule == "syntax"]
    body = _BODY.search(text, *span) if errors else None
    if body is None:
        return False
    if body[0].strip():  # An indented fence also spoils the value above it.
        ends_here = errors[-1].span.start >= body.start()
    else:
        ends_here = errors[0].span.start >= body.start() and text.startswith("#", body.end())
    return ends_here and not _OWN_KEY.search(text, body.end(), span.end)


def _unclosed(text: str, fence: Span, rest: Span) -> tuple[Span, int, Problem]:
    """The likely frontmatter, the start of the body, and the problem."""
    body = _BODY.search(text, *rest)
    end = body.start() if body else rest.end
    message = "The frontmatter is never closed. End it with a line that holds only `---`."
    newline = newline_of(text)
    line = ("" if text[end - 1] in "\r\n" else newline) + "---"
    if body and body[0].strip():
        after = "" if text[body.end() : body.end() + 1] in "\r\n" else newline
        # The open spec's validator ends the frontmatter at any `---`.
        rule, message = ("loose-fence", _OWN_LINE) if "---" in body[0] else ("frontmatter", message)
        fix = replace("Write `---`", *body.span(), line + after)
        return Span(rest.start, end), body.end(), Problem(rule, Span(*body.span()), message, fix)
    fix = replace("Close the frontmatter", end, end, line + newline, safe=False)
    return Span(rest.start, end), end, Problem("frontmatter", fence, message, fix)


class Reference(NamedTuple):
    path: str  # From the skill's folder, with `%20` decoded. It may begin with `./` or `../`.
    span: Span  # Of the path alone: no prefix, query or anchor.
    is_link: bool  # A bare path may as well be an example, an output or the user's own file.
    is_rooted: bool = False  # Written after `${CLAUDE_SKILL_DIR}/` or the like.
    anchor: Span | None = None  # What follows the `#` of a link.


def references(skill: Skill) -> list[Reference]:
    """In file order. Addresses, absolute paths, templates and bare `#anchor`s are left out."""
    found = [reference for link in skill.markdown.links if (reference := linked(link))]
    found += [reference for reference in written_paths(skill) if is_bare(skill, reference)]
    return sorted(found, key=lambda reference: reference.span)


def is_bare(skill: Skill, written: Reference) -> bool:
    """Whether one of the `written_paths` is outside every link. This may parse its block."""
    if skill.text.startswith(("](", "`]("), written.span.end):
        return False
    links = skill.markdown.around(written.span.start).links
    index = bisect_right(links, written.span.start, key=lambda link: link.span.start) - 1
    return index < 0 or written.span.start >= links[index].span.end


def linked(link: Link) -> Reference | None:
    """The local file that a link names. None for an address, an absolute path or a template."""
    root = _ROOTED.match(link.target)
    skipped = root.end() if root else 0
    address, _, anchor = link.target[skipped:].partition("#")
    written = address.partition("?")[0]
    path = unquote(re.sub(r"\\([()_ ])", r"\1", written))
    if not path or _ELSEWHERE.match(path) or _TEMPLATE.search(path):
        return None
    start, end = link.span.start + skipped, link.span.end
    place = Span(end - len(anchor), end) if anchor else None
    return Reference(path, Span(start, start + len(written)), True, bool(root), place)


def written_paths(skill: Skill) -> Iterator[Reference]:
    """Everything in the body that looks like a file's path, inside a link or not."""
    text, end = skill.text, skill.body_start
    for tail in _FROM_SLASH.finditer(text, end):  # `_PATH` is slow, so it gets only these words.
        at = tail.start()
        start = max(text.rfind(" ", end, at), text.rfind("\n", end, at), end)
        end = tail.end()
        for match in _PATH.finditer(text, start, end) if "." in tail[0] else ():
            path, at = match["path"].rstrip("."), match.start("path")
            if _EXTENSION.search(path) and "..." not in path:
                yield Reference(path, Span(at, at + len(path)), False, bool(match["root"]))
