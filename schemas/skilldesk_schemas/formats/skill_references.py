"""The files that a SKILL.md names, in links or as bare paths."""

import re
from bisect import bisect_right
from collections.abc import Iterator
from typing import NamedTuple
from urllib.parse import unquote

from skilldesk_schemas.formats.skill import Skill
from skilldesk_schemas.syntax.markdown import Link
from skilldesk_schemas.syntax.nodes import Span
from skilldesk_schemas.syntax.patterns import lazy

_SKILL_FOLDER = r"(?:\$\{(?:CLAUDE_)?SKILL_DIR\}|\$(?:CLAUDE_)?SKILL_DIR|\{baseDir\})/"
_ROOTED = lazy(_SKILL_FOLDER)
_ELSEWHERE = lazy(r"[a-zA-Z][a-zA-Z0-9+.-]*:|[/~@\\]|www\.")
_TEMPLATE = lazy(r"[{}<>$*|\[\]…\0]|\.\.\.|%s")
_PATH = lazy(
    rf"(?<![\w./\\~$}}>*:%-])(?:(?P<root>{_SKILL_FOLDER})|(?=[\w.-]++[/\\]))"
    r"(?P<path>(?:[\w.-]++[/\\])*+[\w.-]++)(?![/\\{<$\[]|\*(?!\*))"
)
_EXTENSION = lazy(r"[^./\\]\.[A-Za-z][A-Za-z0-9]{0,9}\Z")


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
    """Whether one of the `written_paths` is outside every link. This may parse the body."""
    if skill.text.startswith(("](", "`]("), written.span.end):
        return False
    links = skill.markdown.links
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
    at = skill.body_start
    for line in skill.body.split("\n"):
        if "." in line and ("/" in line or "\\" in line):
            for match in _PATH.finditer(line):
                path = match["path"].rstrip(".")
                if _EXTENSION.search(path) and "..." not in path:
                    start = at + match.start("path")
                    yield Reference(
                        path, Span(start, start + len(path)), False, bool(match["root"])
                    )
        at += len(line) + 1
