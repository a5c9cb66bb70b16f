"""The commands of a file that runs, as lenses with the results beside them, and as code actions."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from lsprotocol import types

from skilldesk_schemas.syntax.nodes import Span
from skilldesk_server.lsp.documents import TextSnapshot
from skilldesk_server.lsp.features.report import DIFF, REPORT
from skilldesk_server.lsp.features.run import CANCEL
from skilldesk_server.lsp.jobs.commands import COMMANDS, Command
from skilldesk_server.lsp.jobs.jobs import suite_of
from skilldesk_server.lsp.results.inline import case_lens, file_lens
from skilldesk_server.lsp.results.runnable import TASK, RunnableCase, RunnableKind, kind_for
from skilldesk_server.lsp.results.view import FileResults
from skilldesk_server.lsp.server import Server

_ALL = "all"


@dataclass(frozen=True, slots=True)
class _Target:
    """What the buttons of an open file would run."""

    uri: str
    suite: Path
    kind: RunnableKind
    cases: tuple[RunnableCase, ...]  # Empty in a SKILL.md or a task, which run as a whole.
    known: FileResults


def register(server: Server) -> None:
    server.lenses.append(partial(_lenses, server))
    server.actions.append(partial(_actions, server))


def _lenses(server: Server, snapshot: TextSnapshot) -> Iterator[types.CodeLens]:
    if (file := _target(server, snapshot)) is None:
        return
    views = file.known.views
    by_node = {view.case.node: view for view in views}
    for case in (None, *file.cases):
        if case:
            view = by_node.get(case.node)
            commands = _commands(server, file, case, FileResults([view] if view else []), "")
            summary = case_lens(view) if view else None
        else:
            commands = _commands(server, file, None, file.known, "" if file.kind is TASK else _ALL)
            summary = file_lens(views, len(file.cases)) if views else None
        if summary:
            commands.append(types.Command(summary, ""))  # Without a command, a lens is plain text.
        start = case.node.span.start if case else 0
        where = server.range(snapshot, Span(start, start))
        yield from (types.CodeLens(where, command) for command in commands)


def _actions(server: Server, snapshot: TextSnapshot, span: Span) -> Iterator[types.Command]:
    if (file := _target(server, snapshot)) is None:
        return
    # From the start of the case's first line, where a cursor often rests.
    text = snapshot.checked.text
    end = span.end
    while text[end : end + 1] in (" ", "\t"):
        end += 1
    here = (e for e in file.cases if e.node.span.start <= end and span.start <= e.node.span.end)
    if case := next(here, None):
        known = FileResults([view for view in file.known.views if view.case.node is case.node])
        yield from _commands(server, file, case, known, f"{file.kind.one} {case.id}")
    scope = "task" if file.kind is TASK else f"all {file.kind.many}"
    yield from _commands(server, file, None, file.known, scope)


def _target(server: Server, snapshot: TextSnapshot) -> _Target | None:
    suite = suite_of(snapshot.path, server.documents.files()) if snapshot.path else None
    kind = kind_for(suite) if suite else None
    cases = snapshot.runnable.cases if snapshot.runnable else ()
    if suite is None or kind is None or (suite == snapshot.path and not cases):
        return None
    cases = () if kind is TASK else cases
    return _Target(snapshot.uri, suite, kind, cases, server.results.known(snapshot))


def _title(command: Command, scope: str) -> str:
    # A row of lenses has no room for "of all".
    is_bare = not scope or command.whole_file or (command.is_noun and scope == _ALL)
    return command.verb if is_bare else command.applied_to(scope)


def _commands(
    server: Server, file: _Target, case: RunnableCase | None, known: FileResults, scope: str
) -> list[types.Command]:
    argument = {"uri": file.uri, "case": case.id} if case else {"uri": file.uri}
    busy = server.jobs.covering(file.suite, case.id if case else None)
    names = {
        _title(command, scope): command.name
        for command in COMMANDS.values()
        if file.kind.name in command.kinds
        # Stored results are not worked on while they are being written.
        and (command.needs is None or (not busy and command.needs.met(known)))
    }
    if busy:
        names[f"Cancel {scope}".rstrip()] = CANCEL
    if known.views and not case:
        names["Report"] = REPORT
    if any(view.before_edit and (view.changes or not case) for view in known.views):
        names["Diff"] = DIFF
    return [types.Command(title, name, arguments=[argument]) for title, name in names.items()]
