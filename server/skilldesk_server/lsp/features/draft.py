"""Offers `skilldesk.draft` on a heading or a skill with no evals, and shows what it added."""

import asyncio
from collections.abc import Iterator
from functools import partial

from lsprotocol import types

from skilldesk_schemas.formats.layout import evals_for
from skilldesk_schemas.formats.sections import every_section, split_sections
from skilldesk_schemas.formats.skill import Skill
from skilldesk_schemas.syntax.lines import line_at
from skilldesk_schemas.syntax.nodes import Span
from skilldesk_server.lint.discovery import kind_of
from skilldesk_server.lsp.documents import TextSnapshot
from skilldesk_server.lsp.features.run import CANCEL
from skilldesk_server.lsp.jobs.child import Ending
from skilldesk_server.lsp.jobs.commands import DRAFT
from skilldesk_server.lsp.jobs.jobs import EditorRun
from skilldesk_server.lsp.server import Server


def register(server: Server) -> None:
    showing: set[asyncio.Task[object]] = set()

    def follow_edits(_: str) -> None:
        if any(job.command.name == DRAFT for job in server.jobs.covering()):
            server.jobs.runners.tell_writers(server.documents.files().buffers)

    def show(job: EditorRun, ending: Ending) -> None:
        if job.command.name != DRAFT or ending.exit_code or not (place := ending.place):
            return
        server.problems.changed_on_disk([place.path])
        if server.supports("window.show_document.support"):
            at = types.Position(place.line - 1, 0)
            uri, _ = server.documents.identify(place.path)
            params = types.ShowDocumentParams(uri, take_focus=True, selection=types.Range(at, at))
            showing.add(task := asyncio.create_task(server.ask(types.WINDOW_SHOW_DOCUMENT, params)))
            task.add_done_callback(showing.discard)

    server.lenses.append(partial(_lenses, server))
    server.asked_actions.append(partial(_actions, server))
    server.documents.edited.connect(follow_edits)
    server.jobs.ended.connect(show)


def _actions(server: Server, snapshot: TextSnapshot, span: Span) -> Iterator[types.Command]:
    path, skill = snapshot.path, snapshot.checked.document
    if path is None or (kind := kind_of(path)) not in ("skill", "evals", "triggers"):
        return
    whole, start = {"uri": snapshot.uri}, line_at(snapshot.checked.text, span.start).start
    is_for_whole = start == 0
    if kind == "skill" and isinstance(skill, Skill):
        sections = (*split_sections(skill.text), *every_section(skill.text))
        here = next((s for s in sections if s.span.start == start and len(s.heads) == 1), None)
        if here:
            arguments = [whole | {"section": here.name}]
            yield types.Command("Draft cases for this section", DRAFT, arguments=arguments)
        has_evals = evals_for(path.parent, server.documents.files())
        is_for_whole = bool(here) or start < skill.body_start or not has_evals
    if is_for_whole:
        yield types.Command("Draft cases and trigger queries", DRAFT, arguments=[whole])


def _lenses(server: Server, snapshot: TextSnapshot) -> Iterator[types.CodeLens]:
    """In place of the row that a skill with evals has."""
    path = snapshot.path
    if not path or kind_of(path) != "skill" or evals_for(path.parent, server.documents.files()):
        return
    title, name = ("Cancel", CANCEL) if server.jobs.covering(path) else ("Draft evals", DRAFT)
    command = types.Command(title, name, arguments=[{"uri": snapshot.uri}])
    yield types.CodeLens(server.range(snapshot, Span(0, 0)), command)
