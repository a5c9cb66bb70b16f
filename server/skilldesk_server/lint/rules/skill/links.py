"""Rules for links, anchors and paths whose target does not exist."""

import re
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from urllib.parse import quote, unquote

from skilldesk_schemas.files import repository_root
from skilldesk_schemas.formats.skill import (
    Reference,
    Skill,
    is_bare,
    linked,
    read_skill,
    written_paths,
)
from skilldesk_schemas.syntax.decode import load
from skilldesk_schemas.syntax.lines import line_at
from skilldesk_schemas.syntax.markdown import Link
from skilldesk_schemas.syntax.nodes import Span, replace
from skilldesk_schemas.syntax.patterns import lazy
from skilldesk_server.lint.finding import Severity
from skilldesk_server.lint.rule import Hit, LintFile, rule
from skilldesk_server.lint.rules.skill.disk import is_present, likely_path, locate, names_in
from skilldesk_server.lint.rules.skill.safety import quotable
from skilldesk_server.lint.suggest import closest

_MAX_SHOWN = 100
_MAX_GUESSES = 50  # Each one compares many names.
_BUNDLES = ("scripts", "references", "reference", "assets", "templates", "examples", "resources")
_STAND_IN = lazy(
    r"(?:^|[/_-])(?:path/to|foo|bar|baz|x{2,}|your|my|filename|yyyy|n{3,})(?:[/._-]|$)"
    r"|(?:^|/)(?:[a-z]|name|file|example)\.\w+$|^[\w.-]+\.(?:com|org|net|io|dev|ai)(?:/|$)",
    re.IGNORECASE,
)
_NOT_READ = lazy(
    r"\b(?:e\.g\.|examples?\b|such as|creat|writ|sav|generat|output|add\b)|(?:>|-o) ", re.IGNORECASE
)
_OWN_ANCHOR = lazy(r"""\b(?:id|name)=["']?([^\s"'>]+)|\{#([\w-]+)\}""")
_BUILT_IN_ANCHOR = lazy(r"top|L\d+(?:-L?\d+)?|.*[{}<>$:=/].*")


@rule("dead-link", Severity.WARNING)
def dead_link(file: LintFile[Skill]) -> Iterator[Hit]:
    """A link names a file or a `#heading` that does not exist.

    The model follows links to load the rest of a skill. Letter case counts, and `/` is the only
    separator, since the skill may run on Linux. A link that leaves the skill is only `info` when
    there is no repository to look in. Web addresses are never fetched.
    """
    skill, folder = file.document, file.path.parent
    if not skill.markdown.may_link(lambda link: _is_in_doubt(file, link)):
        return
    anchors = _Anchors(file)
    for link in skill.markdown.links:
        if link.target.startswith("#"):
            yield from anchors.check(file.path, Span(link.span.start + 1, link.span.end))
    dead = 0
    for reference in filter(None, map(linked, skill.markdown.links)):
        if not is_present(folder, reference.path, file.files):
            dead += 1
            yield from _dead_link(file, reference, may_guess=dead <= _MAX_GUESSES)
        elif reference.anchor and reference.path.endswith(".md"):
            yield from anchors.check(locate(folder, reference.path), reference.anchor)


def _is_in_doubt(file: LintFile[Skill], link: Link) -> bool:
    reference = linked(link)
    if reference is None:
        return link.target.startswith("#")
    return bool(reference.anchor) or not is_present(file.path.parent, reference.path, file.files)


def _dead_link(file: LintFile[Skill], link: Reference, may_guess: bool) -> Iterator[Hit]:
    folder = file.path.parent
    meant = likely_path(folder, link.path) if may_guess else None
    top = link.path.removeprefix("./").partition("/")[0]
    is_file_like = re.search(r"\.[A-Za-z]\w*$|/$", link.path) or top in _BUNDLES
    if not meant and (not is_file_like or _STAND_IN.search(link.path)):
        return  # As in `[text](url)`.
    target, severity = locate(folder, link.path), None
    if not target.is_relative_to(folder) and not (meant and _is_respelt(link.path, meant)):
        root = repository_root(folder)
        severity = None if root and target.is_relative_to(root) else Severity.INFO
    yield _missing(link, meant, severity)


@rule("dead-path", Severity.WARNING)
def dead_path(file: LintFile[Skill]) -> Iterator[Hit]:
    """A path in the text or in a command names a bundled file that does not exist.

    This is a warning after `${CLAUDE_SKILL_DIR}/` or `{baseDir}/`, and where the skill holds a
    file of nearly that name. Any other path into one of the skill's own folders, such as
    `scripts/`, is `info`: it may be an example, or a file in the user's project.
    """
    folder = file.path.parent
    tops = {name.casefold() for name in names_in(folder)}
    is_here = cache(lambda path: is_present(folder, path, file.files))
    guesses, told = 0, set()
    for reference in written_paths(file.document):
        path = reference.path
        top = re.split(r"[/\\]", path.removeprefix("./"))[0].casefold()
        is_ours = reference.is_rooted or top in tops or f"{top}s" in tops
        if not is_ours or is_here(path) or not is_bare(file.document, reference):
            continue
        guesses += 1
        meant = likely_path(folder, path) if guesses <= _MAX_GUESSES else None
        if meant and _is_respelt(path, meant):
            yield _missing(reference, meant, None)
        elif not _is_illustration(file.text, reference) and not path.startswith("../"):
            if reference.is_rooted or (meant and top.rstrip("s") + "s" in _BUNDLES):
                yield _missing(reference, meant, None)
            elif top in _BUNDLES and top in tops and path not in told:
                told.add(path)  # A script may be named in dozens of commands.
                yield _missing(reference, meant, Severity.INFO)


def _is_illustration(text: str, reference: Reference) -> bool:
    lead = text[max(reference.span.start - 80, 0) : reference.span.start]
    lead = lead[line_at(lead, len(lead)).start :]
    return bool(_STAND_IN.search(reference.path) or _NOT_READ.search(lead))


def _is_respelt(path: str, meant: str) -> bool:
    return path.replace("\\", "/").casefold() == meant.casefold()


def _missing(reference: Reference, meant: str | None, severity: Severity | None) -> Hit:
    path = quotable(reference.path, _MAX_SHOWN)
    if meant is None:
        message = f"`{path}` does not exist; create it or mend the path"
        return Hit(reference.span, message, severity=severity)
    same = _is_respelt(reference.path, meant)
    fault = "does not exist"
    if same:
        fault = "uses `\\`" if "\\" in reference.path else "has the wrong letter case"
        fault += ", so it is not found on Linux"
    written = re.sub(r"[\s()%#?]", lambda m: quote(m[0]), meant) if reference.is_link else meant
    # The anchor of a dead link has not been checked yet.
    fix = replace(f"Write `{meant}`", *reference.span, written, safe=same and not reference.anchor)
    return Hit(reference.span, f"`{path}` {fault}; did you mean `{meant}`?", fix, severity)


class _Anchors:
    """The anchors of each linked file, read once."""

    def __init__(self, file: LintFile[Skill]) -> None:
        self._file = file
        self._known: dict[Path, dict[str, None] | None] = {}
        self._guesses = 0

    def check(self, path: Path, span: Span) -> Iterator[Hit]:
        anchor = unquote(self._file.text[slice(*span)])
        if not anchor or _BUILT_IN_ANCHOR.fullmatch(anchor):
            return
        if path not in self._known:
            self._known[path] = self._read(path)
        known = self._known[path]
        if (
            known is None
            or anchor in known
            or anchor.lower().removeprefix("user-content-") in known
        ):
            return
        where = "here" if path == self._file.path else f"in `{path.name}`"
        message = f"No heading {where} has the anchor `#{quotable(anchor, _MAX_SHOWN)}`"
        self._guesses += 1
        if self._guesses <= _MAX_GUESSES and (meant := closest(anchor, known, cutoff=0.7)):
            fix = replace(f"Write `#{meant}`", *span, meant, safe=False)
            yield Hit(span, f"{message}; did you mean `#{quotable(meant, _MAX_SHOWN)}`?", fix)
        else:
            yield Hit(span, f"{message}; add the heading or mend the link")

    def _read(self, path: Path) -> dict[str, None] | None:
        """A file's anchors, in order. None if it is empty or unreadable, and so is not checked."""
        file = self._file
        page = file.document if path == file.path else read_skill(load(path, file.files).text)
        if not page.text.strip():
            return None
        own = [html or braces for html, braces in _OWN_ANCHOR.findall(page.text)]
        return dict.fromkeys([*(heading.anchor for heading in page.markdown.headings), *own])
