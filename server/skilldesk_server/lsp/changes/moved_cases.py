"""What a move or a new name changes in evals, trigger files and replay files.

An input that moves lands elsewhere in the workspace, so the prompts, commands and checks that
name it there follow too.
"""

import json
import posixpath
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from skilldesk_schemas.formats.aliases import ALIASES, entries_for
from skilldesk_schemas.formats.checkers import listed_files
from skilldesk_schemas.formats.evals import Case, Suite
from skilldesk_schemas.formats.fixtures import Copied, FixtureError, bases, destination, locate
from skilldesk_schemas.formats.layout import Layout, layout_of
from skilldesk_schemas.formats.triggers import Triggers
from skilldesk_schemas.syntax.json_reader import read_json
from skilldesk_schemas.syntax.nodes import Edit, Node
from skilldesk_server.lsp.changes.move import Move, NewName, disjoint, joined, respelt

_WORD = re.compile(r"(?<![\w./~$}%+-])(\./|/workspace/)?(/?[\w.+-]*[\w+-](?:/[\w.+-]*[\w+-])*)")
_NAME_KEYS = {
    *ALIASES["skill_name"],
    *("skills", "target_skill", "expected_skill", "expected_selected_skill", "allowed_fallbacks"),
}
_OUTPUT_KEYS = ("path", "glob", "file")
_KEPT_KEYS = ("id", "to", "content")


class _Place(NamedTuple):
    """A file or folder on the disk, with the path by which a case knows it, and will."""

    source: Path
    before: str
    after: str


class SuiteEdits:
    """For one evals.json or trigger file."""

    def __init__(self, path: Path, document: Suite | Triggers, move: Move) -> None:
        self._document, self._move = document, move
        self._layout = layout_of(path, document.skill_name, move.files)
        skill = self._layout.skill_path
        self._folder = skill.parent if skill else None
        # A neighbour's cases may name the skill. Further away, the name may be another skill's.
        self._names = [n for n in move.names if skill and n.folder.parent == skill.parents[1]]
        self._cases = document.cases if isinstance(document, Suite) else ()

    def in_suite(self, text: str) -> list[Edit]:
        if (root := self._document.root) is None:
            return []
        found = list(self._skill_name(root))
        for case in self._cases:
            inputs = list(_inputs(case))
            found += (
                Edit(each.span, _json(self._source(each), text, each.span)) for each in inputs
            )
            found += self._strings(case.node, text, self._places(inputs))
        shared = self._document.copied if isinstance(self._document, Suite) else ()
        found += (Edit(each.span, _json(self._source(each), text, each.span)) for each in shared)
        found += self._strings(root, text, self._places([]))
        return [each for each in disjoint(found) if not _is_same(each, text)]

    def in_replay(self, text: str) -> list[Edit]:
        root, cases = read_json(text).root, {case.id: case for case in self._cases}
        found: list[Edit] = []
        for key, _, node in root.entries if root else ():
            inputs = list(_inputs(cases[key])) if key in cases else []
            found += self._strings(node, text, self._places(inputs))
        return found

    def _skill_name(self, root: Node) -> Iterator[Edit]:
        """Beside the skill, even a wrong `skill_name` is about it."""
        is_beside = self._layout.home == self._folder
        for name in self._names:
            for _, _, node in entries_for(root, "skill_name"):
                if name.folder == self._folder and is_beside and node.kind == "string":
                    plugin, colon, _ = node.scalar.rpartition(":")
                    yield Edit(node.span, json.dumps(plugin + colon + name.new, ensure_ascii=False))

    def _source(self, fixture: Copied) -> str:
        """How the input's source is written after the move."""
        move, layout, written = self._move, self._layout, fixture.source
        try:
            source = locate(fixture, layout, move.files)
        except FixtureError:
            return written
        skill = layout.skill_path and move.after(layout.skill_path)
        starts = bases(fixture, Layout(move.after(layout.evals_path), skill))
        start = move.after(next(b for b in bases(fixture, layout) if joined(b, written) == source))
        if any(joined(each, written) == move.after(source) for each in starts):
            return written
        return respelt(written, start if start in starts else starts[0], move.after(source))

    def _places(self, inputs: Sequence[Copied]) -> list[_Place]:
        places = []
        for fixture in reversed(inputs):  # A later copy overwrites an earlier one.
            with suppress(FixtureError):
                source = locate(fixture, self._layout, self._move.files)
                moved = fixture._replace(source=self._source(fixture))
                places.append(_Place(source, destination(fixture), destination(moved)))
        # A prompt often names an input without its folder.
        places += [
            _Place(each.source, each.source.name, self._move.after(each.source).name)
            for each in places
            if posixpath.basename(each.before) == each.source.name
            and each.before != each.after
            and each.source.suffix
        ]
        names = {name.folder: name.new_folder for name in self._names}
        for folder in filter(None, dict.fromkeys([self._folder, *names])):
            new = names.get(folder) or self._move.after(folder).name
            places.append(_Place(folder, f"/skills/{folder.name}", f"/skills/{new}"))
        return places

    def _strings(
        self, node: Node, text: str, places: list[_Place], key: str = ""
    ) -> Iterator[Edit]:
        for item in node.items:
            yield from self._strings(item, text, places, key)
        for name, _, value in node.entries:
            if name == "value" and node.string("method") == "skill-read-required":
                renamed = (each for each in self._names if value.scalar in each.old)
                yield from (
                    Edit(value.span, _json(n.new_folder, text, value.span)) for n in renamed
                )
            elif name not in _KEPT_KEYS:
                yield from self._strings(value, text, places, name)
        if node.kind == "string" and (new := self._string(node.scalar, key, places)) != node.scalar:
            yield Edit(node.span, _json(new, text, node.span))

    def _string(self, value: str, key: str, places: list[_Place]) -> str:
        if key in _NAME_KEYS:
            return _named(value, self._names)
        if self._folder and key not in _OUTPUT_KEYS:  # As in the claim "Runs scripts/fill.py".
            places = [*places, _Place(self._folder, "", "")]
        if (whole := self._path(value, places)) is not None:  # It may have spaces.
            return whole
        value = _WORD.sub(lambda m: (m[1] or "") + (self._path(m[2], places) or m[2]), value)
        for name in self._names:
            for (start, end), new in reversed(name.mentions(value, "/$")):
                value = value[:start] + new + value[end:]
        return value

    def _path(self, written: str, places: list[_Place]) -> str | None:
        """None if the text is no path of a file that the case knows."""
        move = self._move
        for source, before, after in places:
            if written == before:
                return after
            lead = "" if before in ("", ".") else f"{before}/"
            rest = written.removeprefix(lead)
            is_path = ("/" in rest or (before and "." in rest) or lead) and rest.strip("./")
            if not (is_path and written.startswith(lead)) or rest.startswith("/"):
                continue
            if move.files.exists(target := joined(source, rest)):
                inner = respelt(rest, move.after(source), move.after(target))
                if inner.startswith("../"):  # It leaves the folder, and so the workspace.
                    return written
                return f"{after}/{inner}" if lead else inner
        return None


def _inputs(case: Case) -> Iterator[Copied]:
    """The fixtures that come from the disk, and the files that its checkers bring."""
    fixtures = (*case.fixtures, *(case.tgt.fixtures if case.tgt else ()))
    yield from (each for each in dict.fromkeys(fixtures) if isinstance(each, Copied))
    yield from listed_files(case)


def _named(value: str, names: Sequence[NewName]) -> str:
    plugin, colon, own = value.rpartition(":")
    return plugin + colon + next((name.new for name in names if own in name.old), own)


def _json(value: str, text: str, span: tuple[int, int]) -> str:
    return json.dumps(value, ensure_ascii="\\u" in text[slice(*span)])


def _is_same(edit: Edit, text: str) -> bool:
    node = read_json(text[slice(*edit.span)]).root
    return node is None or node.scalar == json.loads(edit.text)
