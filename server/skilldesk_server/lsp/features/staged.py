"""Ablations and improvements: their lenses and actions, and the commands on an improvement."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any, cast

from lsprotocol import types

from skilldesk_grading.core.text import counted, one_line
from skilldesk_grading.summary.phrases import joined
from skilldesk_schemas.formats.skill import Skill
from skilldesk_schemas.results.run import Run
from skilldesk_schemas.syntax.decode import load
from skilldesk_schemas.syntax.nodes import Span
from skilldesk_server.lsp.changes.improvement import (
    APPLY,
    PREVIEW,
    Improvement,
    apply,
    preview,
    previewed,
)
from skilldesk_server.lsp.documents import TextSnapshot, path_of
from skilldesk_server.lsp.features.report import REPORT
from skilldesk_server.lsp.features.run import CANCEL, chosen
from skilldesk_server.lsp.jobs.commands import IMPROVE, RESUME
from skilldesk_server.lsp.results.closed import read_skill_afresh
from skilldesk_server.lsp.server import Server
from skilldesk_server.results.runnable import TRIGGERS
from skilldesk_server.results.staged import SkillResults, is_same_text, part_of

_NOTHING = "There is no confirmed improvement of this skill; run Improve first."


def register(server: Server) -> None:
    async def improvement(params: types.ExecuteCommandParams) -> tuple[Path, Improvement] | None:
        if (choice := chosen(server, params)) is None:
            return None
        run = cast(Any, params.arguments)[0].get("run")
        known = await read_skill_afresh(choice.path, server.documents.files())
        for each in known.improvements:
            if known.skill and each.summary.recommended and run in (None, each.summary.run.id):
                return known.skill, each
        server.tell(_NOTHING)
        return None

    @server.command(PREVIEW)
    async def show(params: types.ExecuteCommandParams) -> dict[str, str] | None:
        path = (found := await improvement(params)) and await preview(server, *found)
        return {"uri": path.as_uri()} if path else None

    @server.command(APPLY)
    async def write(params: types.ExecuteCommandParams) -> dict[str, bool]:
        found = await improvement(params)
        return {"applied": bool(found and await apply(server, *found))}

    @server.feature("skilldesk/improved")
    async def improved(params: Any) -> dict[str, str | None] | None:
        """For our extension, which shows the two texts side by side in place of their diff."""
        path = path_of(params.uri)
        return previewed.pop(path, None) if path else None

    server.lenses.append(partial(_lenses, server))
    server.asked_actions.append(partial(_actions, server))


def _lenses(server: Server, snapshot: TextSnapshot) -> Iterator[types.CodeLens]:
    for offset, command in _rows(server, snapshot):
        yield types.CodeLens(server.range(snapshot, Span(offset, offset)), command)


def _actions(server: Server, snapshot: TextSnapshot, _: Span) -> Iterator[types.Command]:
    titles = {PREVIEW: "Preview the better {}", APPLY: "Apply the better {}"}
    parts = {
        f.summary.run.id: f.summary.part for f in server.results.of_skill(snapshot).improvements
    }
    for _offset, command in _rows(server, snapshot):
        if title := titles.get(command.command):
            command.title = title.format(parts[cast(Any, command.arguments)[0]["run"]])
        if command.command not in ("", CANCEL):
            yield command


def _rows(server: Server, snapshot: TextSnapshot) -> Iterator[tuple[int, types.Command]]:
    """An ablation stands above the body, and an improvement beside the lens that starts one."""
    known, skill = server.results.of_skill(snapshot), snapshot.checked.document
    if known.skill is None:
        return
    if isinstance(skill, Skill):
        key = skill.frontmatter and skill.frontmatter.entry("description")
        body = len(skill.text) - len(skill.body.lstrip("\r\n"))
        places = {"description": key.key_span.start if key else 0, "body": 0}
        yield from ((body, each) for each in _ablation(server, snapshot, known))
    elif snapshot.runnable and snapshot.runnable.kind is TRIGGERS and snapshot.runnable.cases:
        places = {"description": 0}
    else:
        return
    for part, offset in places.items():
        yield from ((offset, each) for each in _improvement(server, snapshot, known, part))


def _ablation(
    server: Server, snapshot: TextSnapshot, known: SkillResults
) -> Iterator[types.Command]:
    if found := known.ablation:
        headline = found.summary.headline
        yield _on_run("Ablation report", REPORT, snapshot, found.summary.run)
        text = joined(" · ", headline.title, known.setback and "older", found.stale)
        yield _text(text, joined(" ", headline.text, found.summary.scale))
    if known.setback:
        yield _text(f"Newest ablation: {one_line(known.setback, 60)}", known.setback)
    yield from _resume(server, snapshot, known, "ablation", "body")


def _improvement(
    server: Server, snapshot: TextSnapshot, known: SkillResults, part: str
) -> Iterator[types.Command]:
    if part == "description" and (known.has_queries or snapshot.runnable):
        argument = {"uri": snapshot.uri, "part": part}
        yield types.Command("Improve description", IMPROVE, arguments=[argument])
    yield from _resume(server, snapshot, known, "improvement", part)
    found = next((each for each in known.improvements if each.summary.part == part), None)
    if found is None or known.skill is None:
        return
    summary, text = found.summary, load(known.skill, server.documents.files()).text
    is_applied = summary.improved is not None and is_same_text(text, summary.improved)
    if summary.recommended and not is_applied:
        yield _on_run("Preview", PREVIEW, snapshot, summary.run)
        if is_same_text(text, found.text):
            yield _on_run("Apply", APPLY, snapshot, summary.run)
    state = "applied" if is_applied else found.changed and "stale"
    yield _text(joined(" · ", summary.lens, state), summary.verdict)


def _resume(
    server: Server, snapshot: TextSnapshot, known: SkillResults, kind: str, part: str
) -> Iterator[types.Command]:
    for run, done, *_ in known.unfinished:
        if (run.kind, part_of(run)) == (kind, part):
            if not server.jobs.covering(known.skill):
                yield _on_run(f"Resume {kind}", RESUME, snapshot, run)
            yield _text(f"{kind}: {done} of up to {counted(run.most_trials, 'trial')}")
            return


def _on_run(title: str, command: str, snapshot: TextSnapshot, run: Run) -> types.Command:
    return types.Command(title, command, arguments=[{"uri": snapshot.uri, "run": run.id}])


def _text(title: str, tooltip: str | None = None) -> types.Command:
    """Without a command, a lens is plain text."""
    return types.Command(title, "", tooltip=tooltip)
