"""Input files that a prompt names, and that its case does not give to the agent."""

import json
import os
import posixpath
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path

from skilldesk_schemas.formats.bundle import fixture_bundle
from skilldesk_schemas.formats.checkers import hidden_sources
from skilldesk_schemas.formats.conversation import opening, turn_nodes
from skilldesk_schemas.formats.evals import Case, Suite
from skilldesk_schemas.formats.fixtures import FixtureError
from skilldesk_schemas.formats.layout import Layout, layout_of
from skilldesk_schemas.formats.prompts import input_files
from skilldesk_schemas.syntax.nodes import Fix, Node, Span, find, replace
from skilldesk_schemas.syntax.patterns import lazy
from skilldesk_server.lint.finding import Severity
from skilldesk_server.lint.rule import Hit, LintFile, rule
from skilldesk_server.lint.rules.evals.keys import typos
from skilldesk_server.lint.rules.skill.disk import names_in

_FOLDERS = ("files", "fixtures")
_PATH = lazy(r"(?<![\w./-])(?:\./)?((?:[\w.-]+/)*?(?:evals|files|fixtures)/[\w./@+-]*\w)")


@rule("unlisted-fixture", Severity.WARNING)
def unlisted_fixture(file: LintFile[Suite]) -> Iterator[Hit]:
    """The prompt names a file under `evals/` that the case does not list, so the agent lacks it.

    The workspace holds only what `files` and `setup` bring. For "Read evals/files/route.md", add
    `"files": ["evals/files/route.md"]`.
    """
    folder = file.path.parent
    # Most suites have no file that could be meant.
    if file.is_broken or names_in(folder) <= {file.path.name}:
        return
    stock = {name: f"{each}/{name}" for each in _FOLDERS for name in names_in(folder / each)}
    layout = cache(lambda: layout_of(file.path, file.document.skill_name, file.files))
    for case in file.document.cases:
        named: dict[Path, tuple[Node, str]] = {}
        for message in _messages(case):
            for written in _PATH.findall(message.scalar) if "/" in message.scalar else ():
                if path := _among_evals(written, layout()):
                    named.setdefault(path, (message, written))
            if any(name in message.scalar for name in stock):
                for written in filter(stock.__contains__, input_files(message.scalar)):
                    named.setdefault(folder / stock[written], (message, written))
        for path in _absent(list(named), case, layout(), file) if named else ():
            message, written = named[path]
            source = path.relative_to(layout().home).as_posix()
            at = file.text.find(written, *message.span)
            what = "it" if source == written else f"`{source}`"
            yield Hit(
                Span(at, at + len(written)) if at >= 0 else message.span,
                f"The agent will not find `{written}`; add {what} to the case's `files`",
                adding_to_files(source, case.node),
            )


def _messages(case: Case) -> list[Node]:
    turns = (turn.get("prompt") or turn for _, turn in turn_nodes(case.node))
    return [node for node in (opening(case.node), *turns) if node and node.kind == "string"]


def _among_evals(written: str, layout: Layout) -> Path | None:
    folder = layout.evals_path.parent
    for base in (layout.home, folder, layout.boundary):
        path = Path(os.path.normpath(base / written))
        # `evals/files` alone is likelier a topic than an input.
        is_input = folder in path.parents and path.name not in ("evals.json", *_FOLDERS)
        if is_input and os.path.exists(path):
            return path
    return None


def _absent(paths: list[Path], case: Case, layout: Layout, file: LintFile[Suite]) -> list[Path]:
    if is_scripted(case):
        return []
    with suppress(FixtureError, OSError):  # `missing-fixture` reports it.
        workspace = fixture_bundle(case, layout, file.files)
        # Under another folder, the agent still finds it.
        names = {part for path in workspace for part in posixpath.normpath(path).split("/")}
        given = [source for source in workspace.values() if isinstance(source, Path)]
        hidden = hidden_sources(case, layout, file.files)
        absent = [
            path
            for path in paths
            if path.name not in names
            and path.resolve() not in hidden
            and not any(source.is_relative_to(path) for source in given)
        ]
        if absent and not any(typo.meant in ("files", "setup") for typo in typos(file.root)):
            return absent
    return []


def is_scripted(case: Case) -> bool:
    """Whether its setup has a command or Git commits, which may make any file."""
    setup = find(case.effective, "setup", "fixture")
    return bool(setup and (setup.get("setup") or setup.get("git")))


def adding_to_files(path: str, holder: Node) -> Fix | None:
    """A fix that lists `path` in the `files` of a case or an assertion."""
    listed, written = holder.get("files"), json.dumps(path, ensure_ascii=False)
    if listed is None:
        end, text = holder.entries[-1].node.span.end, f', "files": [{written}]'
    elif listed.items:
        end, text = listed.items[-1].span.end, f", {written}"
    elif listed.kind == "array":
        end, text = listed.span.start + 1, written
    else:
        return None
    # Unsafe: the agent may be meant to write a file of that name.
    return replace(f"Add `{path}` to `files`", end, end, text, safe=False)
