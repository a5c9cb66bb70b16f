"""The commands of a file that runs, as lenses with the results beside them, and as code actions."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, cast

from lsprotocol import types

from skilldesk_schemas.formats.tasks.md_schema import worded_for
from skilldesk_schemas.formats.tasks.obstacles import Obstacle, obstacles
from skilldesk_schemas.formats.tasks.requirements import Requirement, requirements
from skilldesk_schemas.formats.tasks.task import Task
from skilldesk_schemas.syntax.nodes import Span
from skilldesk_server.lsp.documents import TextSnapshot
from skilldesk_server.lsp.features.report import DIFF, REPORT, trial_command
from skilldesk_server.lsp.features.run import CANCEL, chosen
from skilldesk_server.lsp.jobs.commands import ABLATE, COMMANDS, IMPROVE, Command
from skilldesk_server.lsp.jobs.jobs import suite_of
from skilldesk_server.lsp.results.fit import ROW_CHARS, fitted
from skilldesk_server.lsp.results.inline import case_lens, file_lens, hint
from skilldesk_server.lsp.server import Server
from skilldesk_server.results.runnable import TASK, RunnableCase, RunnableKind, kind_for
from skilldesk_server.results.view import CaseView, FileResults

MORE = "skilldesk.more"

_ALL = "all"
# A row of lenses must leave room for the result. Every other command is behind More.
_IN_ROW = {
    *(f"skilldesk.{name}" for name in ("run", "compare", "oracle", "triggers")),
    *("skilldesk.resume", "skilldesk.keepGoing", CANCEL, REPORT),
}


@dataclass(frozen=True, slots=True)
class _Target:
    """What the buttons of an open file would run."""

    uri: str
    suite: Path
    kind: RunnableKind
    cases: tuple[RunnableCase, ...]  # Empty in a SKILL.md or a task, which run as a whole.
    known: FileResults
    skill: Path | None  # The SKILL.md, whose ablations and improvements are jobs of their own.
    is_skill: bool
    obstacles: tuple[Obstacle, ...]  # Of a task, which then has no button that would run it.
    requirements: tuple[Requirement, ...] = ()  # Of a task that only some runs can take.

    def has_in_row(self, command: types.Command) -> bool:
        return command.command in _IN_ROW or (
            self.is_skill and command.command in (ABLATE, IMPROVE)
        )


def register(server: Server) -> None:
    server.lenses.append(partial(_lenses, server))
    server.actions.append(partial(_actions, server))

    @server.feature("skilldesk/more")
    async def choices(params: Any) -> list[types.Command]:
        """For our extension, which shows them as a quick pick."""
        return await _rare(server, params.uri, getattr(params, "case", None))

    async def more(params: types.ExecuteCommandParams) -> object:
        if (choice := chosen(server, params)) is None:
            return None
        [argument] = cast(Any, params.arguments)  # `chosen` has checked it.
        uri = argument["uri"]
        offered = {each.title: each for each in await _rare(server, uri, *choice.cases)}
        if not offered:
            server.tell("There are no more commands here. Open a file that has cases first.")
            return None
        if not (command := offered.get(await server.choose("Choose a command", *offered) or "")):
            return None
        handler = server.protocol.fm.commands[command.command]
        return await handler(types.ExecuteCommandParams(command.command, command.arguments))

    server.command(MORE)(more)


async def _rare(server: Server, uri: str, case_id: str | None = None) -> list[types.Command]:
    snapshot = await server.documents.snapshot(uri)
    await server.results.settled()
    if snapshot is None or (file := _target(server, snapshot)) is None:
        return []
    case = next((each for each in file.cases if each.id == case_id), None)
    if case is None and case_id is not None:  # It is gone, and all the cases are no substitute.
        return []
    return [each for each in _named_commands(server, file, case) if not file.has_in_row(each)]


def _lenses(server: Server, snapshot: TextSnapshot) -> Iterator[types.CodeLens]:
    if (file := _target(server, snapshot)) is None:
        return
    views = file.known.views
    by_node = {view.case.node: view for view in views}
    for case in (None, *file.cases):
        if case:
            view = by_node.get(case.node)
            known, scope = FileResults([view] if view else [], file.known.newest.about(case.id)), ""
            summary = case_lens(view) if view else ""
            if view and summary in (hint(view, node) for node in view.rows if node is case.node):
                summary = ""  # A query's hint is on the next line, and says the same.
        else:
            known, scope = file.known, "" if file.kind is TASK else _ALL
            summary = file_lens(views, len(file.cases)) if views else ""
        offered = _commands(server, file, case, known, scope)
        commands = [each for each in offered if file.has_in_row(each)]
        has_more = len(commands) < len(offered)
        if (case or file.kind is TASK) and (failed := next(filter(_fails, known.views), None)):
            commands.append(trial_command("Open failure", file.uri, failed.case.id))
        if has_more:
            commands.append(types.Command("More…", MORE, arguments=[_argument(file, case)]))
        if file.obstacles:
            commands.insert(0, _cannot_run(file.suite, file.obstacles))
        elif file.requirements:
            commands.append(_needs(file.requirements))
        if summary:
            short = fitted(summary, ROW_CHARS - sum(len(f"{each.title} | ") for each in commands))
            # Without a command, a lens is plain text.
            commands.append(types.Command(short, "", tooltip=None if short == summary else summary))
        start = case.node.span.start if case else 0
        where = server.range(snapshot, Span(start, start))
        yield from (types.CodeLens(where, command) for command in commands)


def _cannot_run(task_file: Path, found: tuple[Obstacle, ...]) -> types.Command:
    first, *others = dict.fromkeys(worded_for(task_file, each.need) for each in found)
    more = f", and {len(others)} more" if others else ""
    reasons = "\n".join(dict.fromkeys(worded_for(task_file, each.reason) for each in found))
    title = f"Cannot run here: needs {first}{more}".replace("`", "")  # A lens is not Markdown.
    return types.Command(title, "", tooltip=reasons)


def _needs(found: tuple[Requirement, ...]) -> types.Command:
    more = f", and {len(found) - 1} more" if found[1:] else ""
    title = f"Needs {found[0].need}{more}".replace("`", "")
    return types.Command(title, "", tooltip="\n".join(each.reason for each in found))


def _actions(server: Server, snapshot: TextSnapshot, span: Span) -> Iterator[types.Command]:
    if (file := _target(server, snapshot)) is None:
        return
    end = snapshot.past_blanks(span.end)
    here = (e for e in file.cases if e.node.span.start <= end and span.start <= e.node.span.end)
    if case := next(here, None):
        yield from _named_commands(server, file, case)
    for command in _named_commands(server, file, None):
        if not (case and command.command in (ABLATE, IMPROVE)):  # These are about the skill.
            yield command


def _named_commands(
    server: Server, file: _Target, case: RunnableCase | None
) -> list[types.Command]:
    """For a menu, in which each title must say what it works on."""
    if case is None:
        scope = "task" if file.kind is TASK else f"all {file.kind.many}"
        return _commands(server, file, None, file.known, scope)
    known = FileResults([view for view in file.known.views if view.case.node is case.node])
    return _commands(server, file, case, known, f"{file.kind.one} {case.id}")


def _fails(view: CaseView) -> bool:
    """Under any condition. A failed check of an audit is no failure of the task's agent."""
    problems = (problem for each in view.summary.conditions for problem in each.problems)
    fails = view.summary.tone == "bad" or any(problem.fails for problem in problems)
    return fails and view.run.kind != "audit"


def _argument(file: _Target, case: RunnableCase | None) -> dict[str, str]:
    return {"uri": file.uri, "case": case.id} if case else {"uri": file.uri}


def _target(server: Server, snapshot: TextSnapshot) -> _Target | None:
    suite = suite_of(snapshot.path, server.documents.files()) if snapshot.path else None
    kind = kind_for(suite) if suite else None
    cases = snapshot.runnable.cases if snapshot.runnable else ()
    if suite is None or kind is None or (suite == snapshot.path and not cases):
        return None
    cases = () if kind is TASK else cases
    known, skill = server.results.known(snapshot), server.results.of_skill(snapshot).skill
    task, files = snapshot.checked.document, server.documents.files()
    found = tuple(obstacles(suite.parent, task.root, files)) if isinstance(task, Task) else ()
    needs = tuple(requirements(suite.parent, task.root, files)) if isinstance(task, Task) else ()
    is_skill = suite != snapshot.path
    return _Target(snapshot.uri, suite, kind, cases, known, skill, is_skill, found, needs)


def _title(command: Command, scope: str) -> str:
    # A row of lenses has no room for "of all".
    is_bare = not scope or command.whole_file or (command.is_noun and scope == _ALL)
    return command.verb if is_bare else command.applied_to(scope)


def _commands(
    server: Server, file: _Target, case: RunnableCase | None, known: FileResults, scope: str
) -> list[types.Command]:
    argument = _argument(file, case)
    busy = server.jobs.covering(file.suite, case.id if case else None)
    names = {
        _title(command, scope): command.name
        for command in COMMANDS.values()
        if file.kind.name in command.kinds
        and command.is_for(file.suite)
        and not file.obstacles
        and not (command.is_staged and (case or not file.skill))
        # Stored results are not worked on while they are being written.
        and (command.needs is None or (not busy and command.needs.met(known)))
    }
    if busy or (file.skill and not case and server.jobs.covering(file.skill)):
        names[f"Cancel {scope}".rstrip()] = CANCEL
    if known.views and not case:
        names["Report"] = REPORT
    if any(view.before_edit and (view.changes or not case) for view in known.views):
        names["Diff"] = DIFF
    return [types.Command(title, name, arguments=[argument]) for title, name in names.items()]
