"""Rules for links, anchors and paths whose target does not exist, in SKILL.md and in its pages."""

import os
import re
from collections.abc import Iterator
from functools import cache, lru_cache
from pathlib import Path
from urllib.parse import quote, unquote

from skilldesk_schemas.files import repository_root
from skilldesk_schemas.formats.skill import (
    Reference,
    Skill,
    is_bare,
    linked,
    read_page,
    written_paths,
)
from skilldesk_schemas.syntax.decode import load
from skilldesk_schemas.syntax.markdown import Link
from skilldesk_schemas.syntax.nodes import Span, one_of, replace
from skilldesk_schemas.syntax.patterns import lazy
from skilldesk_server.lint.finding import Severity
from skilldesk_server.lint.rule import Hit, LintFile, rule
from skilldesk_server.lint.rules.skill.disk import (
    is_present,
    likely_paths,
    locate,
    names_in,
    neighbour,
    path_to,
)
from skilldesk_server.lint.rules.skill.noise import (
    is_example,
    is_example_page,
    is_optional,
    is_shown,
    lead_of,
    one_per_cause,
)
from skilldesk_server.lint.rules.skill.ownership import is_the_skills
from skilldesk_server.lint.rules.skill.safety import quotable
from skilldesk_server.lint.suggest import closest

_MAX_SHOWN = 100
_MAX_GUESSES = 50  # Each one compares many names.
_MAX_COMPLETIONS = 500
_BUNDLES = ("scripts", "references", "reference", "assets", "templates", "examples", "resources")
_OWN_FOLDER = ("CLAUDE_SKILL_DIR}/", "{baseDir}/")  # `$SKILL_DIR` is whatever the author sets.
_STAND_IN = lazy(
    r"(?:^|[/_-])(?:path/to|x{2,}|yyyy|n{3,})(?:[/._-]|$)"
    r"|(?:^|[/_-])(?:foo(?:[_-]bar)?|baz|filename)(?:[/.]|$)"
    r"|(?:^|/)your[_-][a-z]+(?:[/.]|$)|^[\w.-]+\.(?:com|org|net|io|dev|ai)(?:/|$)",
    re.IGNORECASE,
)
# Nobody links to such a name without meaning it, but prose uses it for any file.
_ANY_FILE = lazy(r"/(?:[a-z]|bar|file|example|(?:\w+[_-])?name|(?:my|your)[_-]\w+)\.\w+$")
_NOT_READ = lazy(
    r"\b(?:examples?\b|creat|writ|sav|generat|output|add\b)|(?:\S > ?|-o )", re.IGNORECASE
)
_READ = lazy(r"\b(?:see|read|refer to|consult|load|follow|run)\W*$", re.IGNORECASE)
_ANOTHERS = lazy(
    r"(?:(?<!this skill)(?<!the skill)(?<!\bhere)(?<!\bit)['’]s|\b(?:its|their|your))\s+"
    r"(?:`[^`]+`(?:,| and| or)+\s+)*[`*]*\Z",
    re.IGNORECASE,
)
_IMAGINED = lazy(r"[`* ]*(?:\w+ )?(?:would|could|might)\b|\(")
_TO_WRITE = lazy(r"(?i)\b(?:save|write|create|generate|output)\b[^.\[]* (?:to|as|in) \[[^]]*\]\($")
_PROJECTS_OWN = lazy(r"(?:\./)?(?:docs?/|(?:README|CONTRIBUTING|CHANGELOG|LICENSE|SECURITY)\b)")
_VARIABLE = lazy(r"\$\{?(\w+)\}?\"?/\Z")
_WORD = lazy(r"[a-z0-9_]+,?")
_ROUTE = lazy(r"(?:^|/)[^./]*$|\.(?:html?|mdx)$")
_WINDOWS_FENCE = lazy(r"\s*[`~]{3,} ?(?:powershell|pwsh|ps1|cmd|bat|batch)\b", re.IGNORECASE)
_HISTORY = lazy(r"change-?log|history|release-?notes", re.IGNORECASE)
_OWN_ANCHOR = lazy(r"""(?:id|name)(?<!\wid)(?<!\wname)=["']?([^\s"'>]+)|\{#([\w-]+)\}""")
_BUILT_IN_ANCHOR = lazy(r"top|L\d+(?:-L?\d+)?|.*[{}<>$:=/].*")


@rule("dead-link", Severity.WARNING)
def dead_link(file: LintFile[Skill]) -> Iterator[Hit]:
    """A link names a file or a `#heading` that does not exist.

    The model follows links to load the rest of a skill. A link starts from the folder of the file
    that holds it. Letter case counts, and `/` is the only separator, since the skill may run on
    Linux. It is only `info` when it works from the skill's folder, or leaves the skill for a folder
    that may be there once it is installed. So is a link to a file that the model is told to write,
    or from a page to a project's file such as `CONTRIBUTING.md`.

    Templates, sample output and rows marked TODO are not reported. Many links with one cause,
    such as a missing folder or one `../` too many, are one finding. Web addresses are never
    fetched.
    """
    markdown, anchors = file.document.markdown, _Anchors(file)
    is_there = cache(lambda start, path: is_present(start, path, file.files))

    def is_dead(link: Link) -> bool:
        reference = linked(link)
        if reference is None:
            return link.target.startswith("#") and not anchors.has(file.path, link.target[1:])
        start = _start(file, reference)
        if not is_there(start, reference.path):
            # Code is full of `make[T](size)`, which is not worth a parse.
            is_word = _WORD.fullmatch(reference.path) and reference.path not in _BUNDLES
            return not is_word or is_there(start, f"{reference.path}.md")
        if reference.anchor is None or not reference.path.endswith(".md"):
            return False
        return not anchors.has(locate(start, reference.path), file.text[slice(*reference.anchor)])

    if not (links := markdown.links_that(is_dead)):
        return
    dead, misled, headless = [], [], list[tuple[str, Hit]]()
    nearby = cache(lambda start, path: neighbour(start, path, file.home))
    for link in links:
        reference = linked(link)
        if is_shown(file, link.span):
            continue
        if reference is None:
            headless.append(anchors.missing(file.path, Span(link.span.start + 1, link.span.end)))
        elif reference.anchor and is_there(start := _start(file, reference), reference.path):
            headless.append(anchors.missing(locate(start, reference.path), reference.anchor))
        elif is_there(file.home, reference.path):
            misled.append(("such links", _from_home(file, reference)))
        elif meant := nearby(_start(file, reference), reference.path):
            hit = _missing(reference, [meant], None)
            misled.append(("links that take a wrong way to a folder nearby", hit))
        else:
            dead.append(reference)
    yield from one_per_cause(misled, most=1)
    yield from one_per_cause(headless)
    yield from one_per_cause(_dead_links(file, dead))


def _start(file: LintFile[Skill], link: Reference) -> Path:
    return file.home if link.is_rooted else file.path.parent


def _from_home(file: LintFile[Skill], link: Reference) -> Hit:
    meant = path_to(locate(file.home, link.path), file.path.parent)
    message = (
        f"`{quotable(link.path, _MAX_SHOWN)}` is found from the skill's folder, but a link starts "
        f"from its own file's; write `{quotable(meant, _MAX_SHOWN)}`"
    )
    fix = replace(f"Write `{meant}`", *link.span, _escaped(meant), safe=False)
    return Hit(link.span, message, fix, Severity.INFO)


def _dead_links(file: LintFile[Skill], links: list[Reference]) -> Iterator[tuple[str, Hit]]:
    """Each hit with its cause, which others may share."""
    for number, link in enumerate(links):
        start, path = _start(file, link), link.path
        target, severity = locate(start, path), None
        meant = likely_paths(start, path, file.home) if number < _MAX_GUESSES else []
        if meant and locate(start, meant[0]) == file.path and not _is_respelt(path, meant[0]):
            meant = []  # A file is often named much like its neighbours.
        top = path.removeprefix("./").partition("/")[0]
        if not meant and top not in _BUNDLES:
            if not re.search(r"\.[A-Za-z]\w*$|/$", path):
                continue  # As in `[text](url)`, or a route of the site that a page came from.
            is_ours = target.parent != file.path.parent or not is_example_page(file)
            is_ours = is_ours and target.parent != file.home and os.path.isdir(target.parent)
            if not is_ours and is_example(file, link.span):
                continue
        if not meant and _STAND_IN.search(path):
            continue
        if not target.is_relative_to(file.home) and not (meant and _is_respelt(path, meant[0])):
            root = repository_root(file.home)
            is_ours = bool(root and target.is_relative_to(root))
            is_sure = is_ours and (meant or os.path.isdir(target.parent))
            severity = None if is_sure else Severity.INFO
        elif not meant and _is_made_elsewhere(file, link):
            severity = Severity.INFO
        if os.path.islink(file.path) and is_present(file.path.resolve().parent, path, file.files):
            severity = Severity.INFO  # It works where the text really lives.
        cause = "dead links in the style of a web site" if _ROUTE.search(path) else ""
        yield cause or f"links to {_absent(start, path)}", _missing(link, meant, severity)


def _is_made_elsewhere(file: LintFile[Skill], link: Reference) -> bool:
    if file.kind == "page" and _PROJECTS_OWN.match(link.path):
        return True
    return bool(_TO_WRITE.search(lead_of(file.text, link.span)[-160:]))


def _absent(start: Path, path: str) -> str:
    """The path up to its first part that does not exist, for a message."""
    ends = (slash.end() for slash in re.finditer("/", path[:_MAX_SHOWN]))
    end = next((end for end in ends if not os.path.isdir(locate(start, path[:end]))), None)
    return f"`{quotable(path[:end], _MAX_SHOWN)}`"


@rule("dead-path", Severity.WARNING)
def dead_path(file: LintFile[Skill]) -> Iterator[Hit]:
    """A path in the text or in a command names a bundled file that does not exist.

    It may start from the skill's folder or from the file's own. This is a warning after
    `${CLAUDE_SKILL_DIR}/` or `{baseDir}/`, and where the skill holds a file of nearly that name.
    Any other path into one of the skill's own folders, such as `scripts/`, is `info`, and only
    where the text lists the file or says to read or run it: the user's project has such folders
    too. So is a file to be read "if it exists".

    Examples, rows marked TODO and other skills' files are not reported.
    """
    home, folder = file.home, file.path.parent
    tops, starts = _tops(names_in(home))
    if _HISTORY.match(file.path.name) or not _may_name(file.text, starts):
        return
    is_there = cache(lambda start, path: is_present(start, path, file.files))
    dead: dict[str, list[Reference]] = {}
    for reference in written_paths(file.document):
        path, top = reference.path, _top(reference.path)
        if reference.is_rooted and _is_redirected(file.text, reference):
            continue
        if not (reference.is_rooted or top in tops or f"{top}s" in tops) or is_there(home, path):
            continue
        if (reference.is_rooted or not is_there(folder, path)) and is_bare(
            file.document, reference
        ):
            dead.setdefault(path, []).append(reference)
    found: list[tuple[str, Hit]] = []
    elsewhere = _other_starts(file) if dead else []
    for number, (path, references) in enumerate(dead.items()):
        is_own = any(file.text.endswith(_OWN_FOLDER, 0, each.span.start) for each in references)
        is_anothers = not is_own and _is_anothers(file.text, references, elsewhere)
        meant = likely_paths(home, path, home) if number < _MAX_GUESSES else []
        if meant and _is_respelt(path, meant[0]):
            hits = [_missing(r, meant, None) for r in references if not _is_for_windows(file, r)]
        else:
            hits = [] if is_anothers else [*_dead_path(file, references, meant, _top(path) in tops)]
        found += ((f"paths to {_absent(home, path)}", hit) for hit in hits)
    yield from one_per_cause(found)


def _is_redirected(text: str, path: Reference) -> bool:
    """Whether the text sets the variable before the path to a folder inside the skill."""
    name = _VARIABLE.search(lead_of(text, path.span))
    inside = r"=\S*/(?:" + "|".join(_BUNDLES) + r")\b"
    return bool(name and re.search(rf"\b{name[1]}{inside}", text))


def _is_for_windows(file: LintFile[Skill], path: Reference) -> bool:
    blocks = (each for each in file.document.markdown.code_blocks if each.contains(path.span))
    return any(_WINDOWS_FENCE.match(file.text, block.start) for block in blocks)


def _may_name(text: str, starts: set[str]) -> bool:
    """A quick test that spares most pages the search for paths."""
    text = text.lower().replace("\\", "/")
    return any(start in text for start in starts)


@lru_cache(maxsize=1)  # Each of a skill's pages asks, and there may be thousands.
def _tops(names: frozenset[str]) -> tuple[set[str], set[str]]:
    """The names in a skill's folder without letter case, and how a path into it may start."""
    tops = {name.casefold() for name in names}
    folders = {top for top in tops if not top.endswith((".md", ".txt"))}
    starts = {*folders, *(top.removesuffix("s") for top in folders), "_dir", "dir}"}
    return tops, {f"{start}/" for start in starts}


def _top(path: str) -> str:
    return path.removeprefix("./").replace("\\", "/").partition("/")[0].casefold()


def _dead_path(
    file: LintFile[Skill], mentions: list[Reference], meant: list[str], has_top: bool
) -> Iterator[Hit]:
    """The hits for all the mentions of one path."""
    path = mentions[0].path
    top = _top(path)
    if path.startswith("../") or _STAND_IN.search(path) or (not meant and _ANY_FILE.search(path)):
        return
    if path.endswith((".log", ".pid")) and not meant:
        return  # A script writes it.
    real = [each for each in mentions if not _is_illustration(file, each)]
    if not real:
        return
    if is_example_page(file) and not any(each.is_rooted for each in real):
        return
    if any(each.endswith(f"/{path}") and _top(each) in ("assets", "templates") for each in meant):
        return  # The path that the file will have in the user's project.
    # A path that is deeper than the skill's own is often that of a copy there too.
    is_near = meant and top.rstrip("s") + "s" in _BUNDLES and meant[0].count("/") >= path.count("/")
    if sure := [each for each in real if is_near or each.is_rooted]:
        for each in sure:
            may_lack = not meant and is_optional(file, each.span)
            yield _missing(each, meant, Severity.INFO if may_lack else None)
    elif top in _BUNDLES and has_top and real[0] is mentions[0]:
        own = next((each for each in real if is_the_skills(file, each)), None)
        if own:
            yield _missing(own, meant, Severity.INFO)  # Once, of perhaps dozens of commands.


def _is_illustration(file: LintFile[Skill], path: Reference) -> bool:
    lead = lead_of(file.text, path.span)[-80:]
    if is_shown(file, path.span) or _IMAGINED.match(file.text, path.span.end, path.span.end + 30):
        return True
    if lead.endswith("]("):  # A link that is not parsed as one is in code, to show the syntax.
        return True
    if _READ.search(lead):
        return "e.g." in lead
    return bool(_NOT_READ.search(lead) or re.search(r"e\.g\.|such as", lead))


def _other_starts(file: LintFile[Skill]) -> list[Path]:
    """The folders above the skill in its repository, and the other skills that the text names."""
    home, root = file.home, repository_root(file.home)
    above = [each for each in home.parents if root and each.is_relative_to(root)]
    named = [name for name in names_in(home.parent) - {home.name} if name in file.text]
    return above + [home.parent / name for name in named]


def _is_anothers(text: str, mentions: list[Reference], starts: list[Path]) -> bool:
    if any(_ANOTHERS.search(text, max(m.span.start - 80, 0), m.span.start) for m in mentions):
        return True
    return any(os.path.exists(os.path.join(start, mentions[0].path)) for start in starts)


def _is_respelt(path: str, meant: str) -> bool:
    return path.replace("\\", "/").casefold() == meant.casefold()


def _escaped(path: str) -> str:
    return re.sub(r"[\s()%#?]", lambda match: quote(match[0]), path)


def _missing(reference: Reference, meant: list[str], severity: Severity | None) -> Hit:
    path, span = quotable(reference.path, _MAX_SHOWN), reference.span
    if not meant:
        return Hit(span, f"`{path}` does not exist; create it or mend the path", severity=severity)
    same = _is_respelt(reference.path, meant[0])
    fault = "does not exist"
    if same:
        fault = "uses `\\`" if "\\" in reference.path else "has the wrong letter case"
        fault += ", so it is not found on Linux"
    safe = same and not reference.anchor  # The anchor of a dead link has not been checked yet.
    fixes = [
        replace(f"Write `{each}`", *span, _escaped(each) if reference.is_link else each, safe=safe)
        for each in meant
    ]
    *others, last = (f"`{quotable(each, _MAX_SHOWN)}`" for each in meant)
    choices = f"{', '.join(others)} or {last}" if others else last
    return Hit(span, f"`{path}` {fault}; did you mean {choices}?", one_of(fixes), severity)


class _Anchors:
    """The anchors of each linked file, read once."""

    def __init__(self, file: LintFile[Skill]) -> None:
        self._file = file
        self._pages = {file.path: file.document}
        self._known: dict[Path, dict[str, None]] = {}
        self._guesses = 0

    def has(self, path: Path, written: str) -> bool:
        anchor = unquote(written)
        if not anchor or _BUILT_IN_ANCHOR.fullmatch(anchor):
            return True
        if path not in self._pages:
            self._pages[path] = read_page(load(path, self._file.files).text)
        page = self._pages[path]
        if anchor in page.markdown.plain_anchors or not page.text.strip():
            return True
        known = self._all(path)
        return anchor in known or _visible(anchor).lower().removeprefix("user-content-") in known

    def missing(self, path: Path, span: Span) -> tuple[str, Hit]:
        """The hit with its cause, which others may share."""
        anchor = unquote(self._file.text[slice(*span)])
        where = "here" if path == self._file.path else f"in `{path.name}`"
        message = f"No heading {where} has the anchor `#{quotable(anchor, _MAX_SHOWN)}`"
        self._guesses += 1
        meant, cause = None, f"links to `#{quotable(anchor, _MAX_SHOWN)}` {where}"
        if self._guesses <= _MAX_COMPLETIONS:
            longer = [each for each in self._all(path) if each.startswith(f"{anchor.lower()}-")]
            if len(longer) == 1:
                meant, cause = longer[0], "links with only the start of an anchor"
        if not meant and self._guesses <= _MAX_GUESSES:
            meant = closest(anchor, self._all(path), 0.7)
        if not meant:
            return cause, Hit(span, f"{message}; add the heading or mend the link")
        fix = replace(f"Write `#{meant}`", *span, meant, safe=False)
        return cause, Hit(span, f"{message}; did you mean `#{quotable(meant, _MAX_SHOWN)}`?", fix)

    def _all(self, path: Path) -> dict[str, None]:
        if path not in self._known:
            page = self._pages[path]
            own = [html or braces for html, braces in _OWN_ANCHOR.findall(page.text)]
            made = (_visible(heading.anchor) for heading in page.markdown.headings)
            self._known[path] = dict.fromkeys([*made, *own])
        return self._known[path]


def _visible(anchor: str) -> str:
    """Without the selector that a heading's emoji leaves behind, which no author can see."""
    return anchor.replace("\ufe0f", "")
