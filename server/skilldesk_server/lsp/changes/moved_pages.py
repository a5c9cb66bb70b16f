"""What a move changes in Markdown, and in the manifests of a skill or plugin.

A path is rewritten only if it leads to something today, so examples and the user's files stay.
"""

import os
import re
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from urllib.parse import quote, unquote

from skilldesk_schemas.files import repository_root
from skilldesk_schemas.formats.skill import linked, read_skill
from skilldesk_schemas.syntax.markdown import Link, Markdown
from skilldesk_schemas.syntax.nodes import Edit, Span
from skilldesk_server.lint.discovery import MANIFEST_FOLDERS
from skilldesk_server.lsp.changes.move import Move, disjoint, joined, respelt

MARKDOWN = (".md", ".markdown", ".mdx")

# A client's variable, or the author's own stand-in for the skill's folder, such as `<skill-dir>`.
_ROOT = (
    r"(?P<root>(?:\$\{?\w*(?:SKILL|PLUGIN_ROOT|PROJECT_DIR)\w*(?::-[^}\s]*)?\}?\"?|\{baseDir\}"
    r"|[<{][\w -]{,20}(?i:skill)[\w -]{,20}[>}])/)"
)
_PART = r"(?:[\w.+-]|%[0-9A-Fa-f]{2})++"
_WORD = re.compile(
    rf"(?<![\w./\\~$}}%+-])(?<!\w@){_ROOT}?(?P<path>{_PART}(?:/{_PART}|\\(?![n\"]){_PART})*+/?)"
)
# Only quotes show where a path with spaces ends.
_QUOTED = re.compile(rf"(?<=([`\"'])){_ROOT}?(?P<path>[\w.][^`\"'\r\n]{{,255}})(?=\1)")
_ADDRESS = re.compile(r"://\S*\Z")
_ROOTED = re.compile(_ROOT)
_FILE_NAME = re.compile(r"[^.].*\.[A-Za-z]\w*")
# Without a folder before it, such a name is as likely to be a file of the user's.
_ANYONES = re.compile(
    r"(skill|readme|agents|claude|changelog|contributing)\.md"
    r"|package(-lock)?\.json|tsconfig\.json|pyproject\.toml",
    re.IGNORECASE,
)

_Start = tuple[Path, Path]  # A folder where a path may start, before the move and after it.


def page_edits(path: Path, text: str, move: Move) -> list[Edit]:
    return _Page(path, text, move).edits()


class _Page:
    def __init__(self, path: Path, text: str, move: Move) -> None:
        self._text, self._move = text, move
        self._is_markdown = path.suffix.lower() in MARKDOWN
        start = read_skill(text).body_start if text.startswith("---") and self._is_markdown else 0
        self._markdown = Markdown(text if self._is_markdown else "", start)
        self._home, home_after = move.skill_around(path), move.skill_after(path)
        plugin = _plugin_around(path, self._home)
        self._is_ours = bool(self._home or home_after) or not self._is_markdown
        self._own = [(path.parent, move.after(path).parent)] if self._is_markdown else []
        self._skill = [(self._home, home_after or move.after(self._home))] if self._home else []
        self._plugin = [(plugin, move.after(plugin))] if plugin else []
        self._project = [(top, move.after(top)) for top in [repository_root(path)] if top]

    def edits(self) -> list[Edit]:
        links = self._markdown.links
        found = [edit for link in links for edit in self._link(link)]
        words = (*_QUOTED.finditer(self._text), *_WORD.finditer(self._text))
        # Edits that change nothing hold their place, so that no part of them is read again.
        found += (Edit(link.span, link.target) for link in links)
        found += filter(None, map(self._word, words))
        found += self._installed()
        for name in self._move.names:
            signs = ("/" if self._is_markdown else "/$") if self._home == name.folder else ""
            if self._home is None or self._home.parent == name.folder.parent:
                found += name.mentions(self._text, signs)
        return [edit for edit in disjoint(found) if edit.text != self._text[slice(*edit.span)]]

    def _followed(self, written: str, starts: list[_Start], is_sure: bool) -> str | None:
        """How the path is written after the move. None if it leads nowhere, or is not ours."""
        for before, after in starts:
            target = joined(before, written)
            if self._move.files.exists(target):
                if not (self._is_ours or is_sure or self._move.skill_around(target)):
                    return None
                return respelt(written, after, self._move.after(target))
        return None

    def _starts(self, root: str) -> list[_Start]:
        return (
            self._plugin if "PLUGIN" in root else self._project if "PROJ" in root else self._skill
        )

    def _link(self, link: Link) -> Iterator[Edit]:
        starts, root = [*self._own, *self._skill], _ROOTED.match(link.target)
        if lead := root[0] if root else "/" * link.target.startswith("/"):
            starts = self._starts(lead) if root else self._project
        reference = linked(
            Link(link.target[len(lead) :], Span(link.span.start + len(lead), link.span.end))
        )
        new = reference and self._followed(reference.path, starts, "PLUGIN" in lead)
        if not reference or not new:
            return
        written, text = self._text[slice(*reference.span)], self._text
        in_brackets = text[link.span.start - 1] == "<"
        if new != reference.path:
            yield Edit(reference.span, _encoded(new, written, "%#?<>" + " ()" * (not in_brackets)))
        # A label that repeats the path, or the name of the file or skill, would mislead.
        parts = zip(Path(reference.path).parts[::-1], Path(new).parts[::-1], strict=False)
        for old, now in *islice(parts, 1 + new.endswith("SKILL.md")), (reference.path, new):
            label = rf"\[[`*]*(?:\./)?({re.escape(old.removeprefix('./'))})[`*]*\]\(<?\Z"
            found = re.compile(label).search(text, max(0, link.span.start - 300), link.span.start)
            if found:
                yield Edit(Span(*found.span(1)), now.removeprefix("./"))
                return

    def _installed(self) -> Iterator[Edit]:
        """The skill's own files where a client keeps them, as in `~/.claude/skills/pdf/fill.py`."""
        for home, after in self._skill:
            own = rf"(?P<path>{re.escape(home.name)}(?:/{_PART})*+)(?![\w-])"
            for found in re.finditer(rf"(?<![\w-])skills/(?:\w+/)?{own}", self._text):
                written, start = found["path"].rstrip("."), found.start("path")
                new = self._followed(written, [(home.parent, after.parent)], is_sure=True)
                if new and not _ADDRESS.search(self._text, max(0, start - 300), start):
                    yield Edit(Span(start, start + len(written)), new)

    def _word(self, found: re.Match[str]) -> Edit | None:
        written, root = found["path"].rstrip("."), found["root"] or ""
        path = unquote(written)
        if not path.strip("./\\"):
            return None
        if root:
            starts = self._starts(root)
        elif "/" in path or "\\" in path:
            # `scripts/` alone is any project's, unless it is the skill's own.
            wider = [*self._plugin, *self._project] if "/" in path.rstrip("/") else []
            starts = [*self._own, *self._skill, *(wider if self._home else self._plugin + wider)]
        elif _FILE_NAME.fullmatch(path) and not _ANYONES.fullmatch(path):
            starts = [*self._own, *self._skill]
        else:
            return None
        if (new := self._followed(path, starts, "PLUGIN" in root)) is None:
            return None
        span = Span(found.start("path"), found.start("path") + len(written))
        if new == path:
            return Edit(span, written)
        if written != path:
            return Edit(span, quote(new))
        return Edit(span, f'"{new}"' if " " in new and self._is_shell_word(found) else new)

    def _is_shell_word(self, found: re.Match[str]) -> bool:
        span = Span(*found.span())
        code = (*self._markdown.code_blocks, *self._markdown.code_spans)
        is_quoted = self._text.endswith(("'", '"', "`"), 0, span.start) and not found[0].count('"')
        return not is_quoted and any(each.contains(span) for each in code)


def _encoded(path: str, written: str, unsafe: str) -> str:
    """With letters beyond ASCII as the author had them: encoded, or not."""
    if re.search("%[89A-Fa-f]", written):
        return quote(path)
    return "".join(quote(char) if char in unsafe else char for char in path)


def _plugin_around(path: Path, skill: Path | None) -> Path | None:
    for folder in path.parents:
        if any(os.path.isdir(folder / name) for name in MANIFEST_FOLDERS):
            return folder
    return skill.parents[1] if skill and skill.parent.name == "skills" else None
