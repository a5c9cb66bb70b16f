"""The commands that start and stop runs."""

from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple, cast

from lsprotocol import types
from pygls.exceptions import JsonRpcInvalidParams

from skilldesk_schemas.results.run import Run
from skilldesk_server.lsp.changes.improvement import offer
from skilldesk_server.lsp.documents import path_of
from skilldesk_server.lsp.jobs.child import (
    BAD_USAGE,
    INTERRUPTED,
    Cancellation,
    Ending,
    Notice,
    RunnerEvent,
)
from skilldesk_server.lsp.jobs.commands import COMMANDS, IMPROVE, RESUME, RESUME_STAGES, Click
from skilldesk_server.lsp.jobs.jobs import EditorRun, suite_of
from skilldesk_server.lsp.notices import Notes, as_sentence, show, worded
from skilldesk_server.lsp.results.closed import read_afresh, read_skill_afresh
from skilldesk_server.lsp.server import Server, ShowProgress, progress_bar
from skilldesk_server.lsp.terms import in_editor_terms
from skilldesk_server.results.runnable import TASK, TRIGGERS, kind_for
from skilldesk_server.results.staged import part_of, skill_of
from skilldesk_server.results.view import FileResults

CANCEL = "skilldesk.cancel"

_NOT_LOCAL = "not a file on this machine; save it, then run it"
_MESSAGE_TYPES = {
    0: types.MessageType.Info,
    1: types.MessageType.Warning,
    INTERRUPTED: types.MessageType.Info,
}


class ChosenCases(NamedTuple):
    path: Path
    suite: Path
    cases: tuple[str, ...]


def register(server: Server) -> None:
    async def run(params: types.ExecuteCommandParams) -> dict[str, object]:
        ending = await _start(server, params)
        return {
            "exitCode": ending.exit_code,
            "message": ending.message,
            "runs": list(ending.runs),
            **({"remedy": list(ending.remedy)} if ending.remedy else {}),
        }

    async def cancel(params: types.ExecuteCommandParams) -> None:
        uri, case = _argument(params)
        path = path_of(uri) if uri else None
        suite = suite_of(path, server.documents.files()) or path if path else None
        if uri and not suite:
            return
        if case is None or (suite and kind_for(suite) is TASK):
            skill = skill_of(path, server.documents.files()) if path else None
            staged = server.jobs.covering(skill) if skill and skill != suite else []
            await server.jobs.cancel([*server.jobs.covering(suite), *staged])
        else:
            await server.jobs.cancel_case(suite, case)

    async def shut_down(_: None) -> None:
        server.was_shut_down = True
        await server.jobs.cancel(server.jobs.covering())
        await server.jobs.runners.close()

    for name in COMMANDS:
        server.command(name)(run)
    server.command(CANCEL)(cancel)
    server.feature(types.SHUTDOWN)(shut_down)


def _argument(params: types.ExecuteCommandParams) -> tuple[str | None, str | None]:
    match params.arguments:
        case None | [] | [None]:
            return None, None
        case [dict(given)]:
            uri, case = given.get("uri"), given.get("case")
            if isinstance(case, float) and case.is_integer():
                case = int(case)
            if isinstance(uri, str | None) and type(case) in (str, int, float, type(None)):
                return uri, None if case is None else str(case)
    raise JsonRpcInvalidParams(f'`{params.command}` takes one object: {{"uri", "case"?}}')


def chosen(server: Server, params: types.ExecuteCommandParams) -> ChosenCases | None:
    """None, once the user has been told, for a document that is not a local file."""
    uri, case = _argument(params)
    if uri is None:
        raise JsonRpcInvalidParams(f"`{params.command}` needs the `uri` of a file to work on")
    path = path_of(uri)
    if path is None:
        server.tell(f"{uri} is {_NOT_LOCAL}")
        return None
    # A file with no evals goes to the runner all the same, which knows what to say about it.
    suite = suite_of(path, server.documents.files()) or path
    return ChosenCases(path, suite, () if case is None or kind_for(suite) is TASK else (case,))


async def _start(server: Server, params: types.ExecuteCommandParams) -> Ending:
    if (choice := chosen(server, params)) is None:
        return Ending(BAD_USAGE, f"This is {_NOT_LOCAL}")
    command = COMMANDS[params.command]
    [argument] = cast(Any, params.arguments)  # `chosen` has checked it.
    section, part = str(argument.get("section") or ""), ""
    if command.name == IMPROVE:
        part = argument.get("part") or (
            "description" if kind_for(choice.path) is TRIGGERS else "body"
        )
        if part not in ("body", "description"):
            raise JsonRpcInvalidParams(f"The `part` of `{IMPROVE}` is `body` or `description`")
    job = EditorRun(
        choice.suite, () if command.whole_file else choice.cases, command, section, part
    )
    if command.name == RESUME and (run := await _staged_to_resume(server, choice, argument)):
        job = EditorRun(choice.suite, (), RESUME_STAGES, part=part_of(run), resumed=run)
    return await start_job(server, job, choice.path, params.work_done_token)


async def _staged_to_resume(server: Server, choice: ChosenCases, argument: Any) -> Run | None:
    """The ablation or improvement that is named, or that is newer than any other unfinished run."""
    files, wanted = server.documents.files(), argument.get("run")
    known = await read_skill_afresh(choice.path, files)
    runs = [each.run for each in known.unfinished if wanted in (None, each.run.id)]
    if choice.cases or not runs:
        return None
    run = max(runs, key=lambda run: run.id)
    other = None if wanted else (await read_afresh(choice.suite, files)).known.newest.unfinished
    return None if other and other.id > run.id else run


async def start_job(
    server: Server, job: EditorRun, path: Path, token: types.ProgressToken | None = None
) -> Ending:
    if job.command.is_staged:  # It is the skill's own job, from whichever file it was started.
        job = replace(job, suite=skill_of(path, server.documents.files()) or path)
        path = path if job.part == "description" and not job.resumed else job.suite
    if job in server.jobs:
        return _refuse(server, f"{job.title} is already running; wait for it or cancel it")
    if job.command.needs:  # It rewrites stored runs, which another job may be writing.
        for case in job.cases or (None,):
            if others := server.jobs.covering(job.suite, case):
                return _refuse(server, f"{others[0].title} is running; wait for it or cancel it")
    return await server.jobs.run(job, partial(_run, server, job, path, token))


def _refuse(server: Server, message: str) -> Ending:
    server.tell(message)
    return Ending(BAD_USAGE, message)


async def _run(
    server: Server,
    job: EditorRun,
    path: Path,
    token: types.ProgressToken | None,
    cancelled: Cancellation,
) -> Ending:
    files, known = server.documents.files(), FileResults()
    for ready in server.before_run:
        await ready()
    if needs := job.command.needs:
        known = (await read_afresh(job.suite, files)).known.of(job.cases)
        if not needs.met(known):
            return _refuse(server, f"Cannot {job.command.verb.lower()}: {needs.refusal}")
    click = Click(path, job.cases, server.settings, known, job.section, job.part, job.resumed)
    request = job.command.request(click)
    async with progress_bar(server, job.title, token, cancelled.set) as report:
        folder = _workspace_folder(server, path)  # The user's own agent is imported from there.
        notes = Notes(server, job.suite)
        on_event = partial(_on_event, server, job, report, notes, folder)
        ending = await server.jobs.runners.run(request, files.buffers, on_event, cancelled, folder)
        _show_new_results(server, runs_changed=needs is not None)
        await server.results.settled()
    if ending.exit_code and not ending.runs:  # They are about a run that did not start.
        notes.log()
    notes.show()
    kind = _MESSAGE_TYPES.get(ending.exit_code, types.MessageType.Error)
    # Another agent can take up only a new run of which nothing has been done.
    is_open = ending.remedy and not (ending.runs or needs or job.resumed)
    retry = is_open and {"command": job.command.name, "uri": path.as_uri(), "cases": job.cases}
    if retry and (job.section or job.part):
        retry = {**retry, "section": job.section} | ({"part": job.part} if job.part else {})
    notice = worded(ending.notice, folder)
    notice = notice if ending.runs else as_sentence(notice)
    if not (job.command.is_staged and await _hand_over(server, job.suite, ending, notice)):
        show(server, notice, job.suite, kind, retry)
    return replace(ending, message=notice.message)


async def _hand_over(server: Server, skill: Path, ending: Ending, notice: Notice) -> bool:
    """Whether the run confirmed an improvement, which is now offered."""
    for found in (await read_skill_afresh(skill, server.documents.files())).improvements:
        if str(found.summary.run.folder) in ending.runs and found.summary.recommended:
            offer(server, skill, found, notice.message, "Preview", "Apply")
            return True
    return False


def _workspace_folder(server: Server, path: Path) -> Path | None:
    """The innermost that holds the file, or else the first. An editor may start us anywhere."""
    roots = [root for root in server.roots() if root.is_dir()]
    return next((folder for folder in (*path.parents, *roots) if folder in roots), None)


def _on_event(
    server: Server,
    job: EditorRun,
    report: ShowProgress,
    notes: Notes,
    folder: Path | None,
    event: RunnerEvent,
) -> None:
    words = {}
    if event["event"] == "trial" or "case" not in event:  # The rest tell what an agent did.
        words = {key: in_editor_terms(event[key]) for key in ("message", "detail") if key in event}
    if event["event"] == "note":
        notes.add(notice := as_sentence(worded(Notice.of(event), folder)))
        words = {"message": notice.message}
    if event.get("total") or "cancel" in event.get("remedy", ()):  # The spending begins.
        notes.show()
    event = {**event, **words}
    server.jobs.reported.emit(job, event)
    match event:
        case {"event": "progress" | "trial", "message": str(message)}:
            done, total = event.get("done"), event.get("total")
            if (event.get("label"),) == job.cases:  # The title names it.
                message = event["detail"]
            report(message, 100 * done // total if total and done is not None else None)
    if event["event"] == "trial":
        _show_new_results(server, runs_changed=False)


def _show_new_results(server: Server, *, runs_changed: bool) -> None:
    # Every open suite: a SKILL.md's evals may lie anywhere above it, and looking is cheap.
    for suite in server.results.runs_folders():
        server.results.look_again(suite, runs_changed=runs_changed)
