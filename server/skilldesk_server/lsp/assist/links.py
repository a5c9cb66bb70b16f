"""Resolves the paths, anchors and names in a file, for document links and go to definition."""

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from urllib.parse import unquote

from skilldesk_schemas.formats.aliases import node_for
from skilldesk_schemas.formats.checkers import listed_files
from skilldesk_schemas.formats.evals import Suite
from skilldesk_schemas.formats.fixtures import FixtureError, locate
from skilldesk_schemas.formats.skill import Reference, Skill, linked, read_page, references
from skilldesk_schemas.syntax.decode import load
from skilldesk_schemas.syntax.lines import LineIndex
from skilldesk_schemas.syntax.markdown import Heading
from skilldesk_schemas.syntax.nodes import Node, Span, find
from skilldesk_server.lsp.assist.plugins import plugin_files
from skilldesk_server.lsp.assist.source import Source

_ELSEWHERE = re.compile(r"[a-zA-Z][a-zA-Z0-9+.-]*:|/")


@dataclass(frozen=True, slots=True)
class LinkTarget:
    lines: LineIndex
    span: Span


@dataclass(frozen=True, slots=True)
class FileLink:
    span: Span
    path: Path | None  # None is the source itself, when it is not a local file.
    place: LinkTarget | None = None  # None is the file as a whole.


def links(source: Source) -> list[FileLink]:
    """The links to files that exist. Editors cannot open a folder, and lint reports dead links."""
    if isinstance(source.document, Skill):
        found = [*_in_skill(source, source.document)]
    else:
        found = [*_to_skill(source), *_to_fixtures(source), *_to_steps(source), *_to_tgt(source)]
    found += (FileLink(span, path) for span, path in plugin_files(source))
    return sorted(found, key=lambda link: link.span)


def headings_in(source: Source, written: str) -> tuple[Heading, ...]:
    """The headings of the Markdown file at `written`, or of the source itself if that is empty."""
    if not written and isinstance(source.document, Skill):
        return source.document.markdown.headings
    return _page(source, _file(source, written)).markdown.headings


def _page(source: Source, path: Path | None) -> Skill:
    is_markdown = path and path.suffix.lower() in (".md", ".markdown", ".mdx")
    return read_page(load(path, source.files).text if path and is_markdown else "")


def _file(source: Source, written: str, start: Path | None = None) -> Path | None:
    if source.path is None or _ELSEWHERE.match(written):
        return None
    path = Path(os.path.normpath((start or source.path.parent) / written))
    return path if path in source.files.buffers or os.path.isfile(path) else None


def _in_skill(source: Source, skill: Skill) -> Iterator[FileLink]:
    home = source.home

    def resolve(reference: Reference) -> Path | None:
        """From a page, an agent also tries a path from the skill's folder."""
        near = None if reference.is_rooted else _file(source, reference.path)
        return near or _file(source, reference.path, home)

    @cache
    def anchors(path: Path | None) -> dict[str, LinkTarget]:
        page = skill if path == source.path else _page(source, path)
        lines = LineIndex(page.text)
        return {each.anchor: LinkTarget(lines, each.span) for each in page.markdown.headings}

    for link in skill.markdown.links:
        anchor = unquote(link.target.partition("#")[2]).lower()
        if (reference := linked(link)) and (path := resolve(reference)):
            yield FileLink(link.span, path, anchors(path).get(anchor) if anchor else None)
        elif link.target.startswith("#") and (place := anchors(source.path).get(anchor)):
            yield FileLink(link.span, source.path, place)
    for reference in references(skill):
        if not reference.is_link and (path := resolve(reference)):
            yield FileLink(reference.span, path)
    licence = skill.frontmatter.get("license") if skill.frontmatter else None
    if licence and licence.kind == "string" and (path := _file(source, licence.scalar)):
        yield FileLink(_unquoted(source, licence.span), path)


def _to_skill(source: Source) -> Iterator[FileLink]:
    name = node_for(source.root, "skill_name", "string") if source.root else None
    covered = [each for node in _cases(source) for each in _covers(node)]
    if not (name or covered) or not (found := source.skill_under_test()):
        return
    path, skill = found
    lines = LineIndex(skill.text)
    if name:
        own = skill.frontmatter.get("name") if skill.frontmatter else None
        yield FileLink(
            _unquoted(source, name.span), path, LinkTarget(lines, own.span) if own else None
        )
    for node in covered:
        if heading := next((h for h in skill.markdown.headings if h.title == node.scalar), None):
            yield FileLink(_unquoted(source, node.span), path, LinkTarget(lines, heading.span))


def _cases(source: Source) -> list[Node]:
    return [c.node for c in source.document.cases] if isinstance(source.document, Suite) else []


def _covers(case: Node) -> list[Node]:
    covers = find(case, "metadata", "covers")
    return list(covers.items) if covers else []


def _to_fixtures(source: Source) -> Iterator[FileLink]:
    if not isinstance(source.document, Suite) or (layout := source.layout) is None:
        return
    checkers = (each for case in source.document.cases for each in listed_files(case))
    for fixture in (*source.document.copied, *checkers):
        with suppress(FixtureError):
            path = locate(fixture, layout, source.files)
            if not path.is_dir():
                yield FileLink(_unquoted(source, fixture.span), path)


def _to_steps(source: Source) -> Iterator[FileLink]:
    steps = source.root.get("steps") if source.root and source.kind == "task" else None
    for step in steps.items if steps else ():
        name = step.get("name")
        if name and (path := _file(source, f"steps/{name.scalar}/instruction.md")):
            yield FileLink(_unquoted(source, name.span), path)


def _to_tgt(source: Source) -> Iterator[FileLink]:
    node = find(source.root, "metadata", "tgt", "instruction") if source.kind == "task" else None
    if node and node.kind == "string" and (path := _file(source, node.scalar)):
        yield FileLink(_unquoted(source, node.span), path)


def _unquoted(source: Source, span: Span) -> Span:
    written = source.text[span.start : span.end]
    is_quoted = len(written) > 1 and written[0] in "\"'" and written[-1] == written[0]
    return Span(span.start + 1, span.end - 1) if is_quoted else span
