"""Code actions: the rules' fixes, fixes to a file as a whole, and additions such as a new case.

Other features add theirs to `server.actions`, and one handler here answers with them all.
"""

import os
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

from lsprotocol import types
from pygls.exceptions import JsonRpcInvalidParams

from skilldesk_schemas.files import Files, repository_root
from skilldesk_schemas.formats.layout import evals_for
from skilldesk_schemas.formats.skill import Skill
from skilldesk_schemas.formats.tasks.task import Task
from skilldesk_schemas.syntax.decode import load, with_bom
from skilldesk_schemas.syntax.lines import LineIndex
from skilldesk_schemas.syntax.nodes import Edit, Span
from skilldesk_server.lint.config import CONFIG_FILE, marked_key
from skilldesk_server.lint.discovery import kind_of
from skilldesk_server.lint.finding import Finding
from skilldesk_server.lint.fixing import drops_bom, fix_text
from skilldesk_server.lint.rewriting import FixedFile, write
from skilldesk_server.lsp.changes.additions import (
    TGT_INSTRUCTION,
    add_case,
    add_case_context,
    add_own_key,
    add_task_context,
    can_create,
    missing_files,
)
from skilldesk_server.lsp.changes.renaming import is_free, is_movable
from skilldesk_server.lsp.documents import TextSnapshot, path_of
from skilldesk_server.lsp.edits import (
    TOP,
    can,
    change_to,
    create_file,
    edit_text,
    edits_between,
    text_change,
    workspace_edit,
)
from skilldesk_server.lsp.features.diagnostics import diagnostic
from skilldesk_server.lsp.server import Action, Server
from skilldesk_server.scaffold import evals_text

_ActionKind = types.CodeActionKind
# Not `source`: an editor may be set to apply every one of those on saving.
_ADDING = _ActionKind.Refactor
_ADD_CONTEXT = "Add a second context (`tgt`)"
_FIX_ALL = _ActionKind.SourceFixAll
REMOVE_BOM = "skilldesk.removeBom"
USE_LF = "skilldesk.useLf"
OPEN = "skilldesk.open"


def register(server: Server) -> None:
    options = types.CodeActionOptions(
        [_ActionKind.QuickFix, _ActionKind.Refactor, _ActionKind.SourceFixAll]
    )

    @server.feature(types.TEXT_DOCUMENT_CODE_ACTION, options)
    async def actions(params: types.CodeActionParams) -> list[Action]:
        snapshot = await server.documents.snapshot(params.text_document.uri)
        if snapshot is None:
            return []
        span = server.span(snapshot, params.range)
        sources = [*server.actions]
        if _is_wanted(server, None, params.context):
            await server.results.settled()  # What can be run depends on what is stored.
            sources += server.asked_actions
        offered = [action for source in sources for action in source(snapshot, span)]
        for kind, costly in server.costly_actions.items():
            if _is_wanted(server, kind, params.context):
                offered += await costly(snapshot)
        wanted = [each for each in offered if _is_wanted(server, _kind(each), params.context)]
        return sorted(wanted, key=_rank)

    additions = (_new_case, _case_context, _task_context, _first_evals)
    # In the order offered: a typo is likelier than a file that is yet to be written.
    fixes = (_file_fixes, _quick_fixes, _missing, _own_key)
    server.actions += [partial(each, server) for each in (*additions, *fixes)]
    server.costly_actions[_FIX_ALL] = partial(_fix_all, server)

    def on_saved_file(command: str, mend: Callable[[str], str]) -> None:
        async def run(params: types.ExecuteCommandParams) -> None:
            match params.arguments:
                case [{"uri": str(uri)}] if (
                    snapshot := await server.documents.snapshot(uri)
                ) and snapshot.path:
                    _rewrite(server, snapshot.path, snapshot.checked.text, mend)
                case _:
                    raise JsonRpcInvalidParams(f'`{command}` takes {{"uri"}}, of an open file')

        server.command(command)(run)

    async def open_file(params: types.ExecuteCommandParams) -> None:
        match params.arguments:
            case [{"uri": str(uri)}] if path_of(uri):
                shown = types.ShowDocumentParams(uri, take_focus=True)
                await server.ask(types.WINDOW_SHOW_DOCUMENT, shown)
            case _:
                raise JsonRpcInvalidParams(f'`{OPEN}` takes {{"uri"}}, of a file')

    on_saved_file(REMOVE_BOM, lambda text: text.removeprefix("\ufeff"))
    on_saved_file(USE_LF, lambda text: text.replace("\r\n", "\n"))
    server.command(OPEN)(open_file)


def takes_commands(server: Server) -> bool:
    """Whether it declares `command` as a property of a code action, as VS Code and Neovim do.

    A client built on lsprotocol takes any action with a command for a bare one, and loses its edit.
    """
    return server.supports("text_document.code_action.resolve_support.properties", "command")


def _then_open(server: Server, action: types.CodeAction, path: Path) -> types.CodeAction:
    """An editor runs an action's command after its edit."""
    if takes_commands(server) and server.supports("window.show_document.support"):
        action.command = types.Command(
            f"Open {path.name}", OPEN, arguments=[{"uri": path.as_uri()}]
        )
    return action


def _moves(action: Action) -> bool:
    """The first fix is one keystroke away, and a typo is likelier than a misnamed folder."""
    if not isinstance(action, types.CodeAction) or action.is_preferred or not action.edit:
        return False
    return any(isinstance(each, types.RenameFile) for each in action.edit.document_changes or ())


def _kind(action: Action) -> str | None:
    return action.kind if isinstance(action, types.CodeAction) else None


def _rank(action: Action) -> tuple[bool, ...]:
    """Fixes first, then what is about the section at the cursor."""
    arguments = action.arguments if isinstance(action, types.Command) else None
    on_section = any("section" in (each or ()) for each in arguments or ())
    return _kind(action) != _ActionKind.QuickFix, _moves(action), not on_section


def _is_wanted(server: Server, kind: str | None, context: types.CodeActionContext) -> bool:
    if kind and not server.supports("text_document.code_action.code_action_literal_support"):
        return False
    if context.only:  # Kinds nest: `source.fixAll` is a `source`.
        return any(((kind or "") + ".").startswith(wanted + ".") for wanted in context.only)
    # What mends nothing here must not light the bulb on every line.
    return (
        kind == _ActionKind.QuickFix
        or context.trigger_kind != types.CodeActionTriggerKind.Automatic
    )


def _missing(server: Server, snapshot: TextSnapshot, span: Span) -> Iterator[types.CodeAction]:
    if snapshot.path is None or not can(server, types.ResourceOperationKind.Create):
        return
    files, roots = server.documents.files(), server.roots()
    home = snapshot.path.parent
    home = home.parent if home.name == "evals" and snapshot.suite else home
    for finding in _findings_at(snapshot, span):
        for path, text in missing_files(snapshot.checked, finding, files, roots):
            title = f"Create `{os.path.relpath(path, home)}`"
            action = _quick_fix(server, snapshot, finding, title, create_file(server, path, text))
            yield _then_open(server, action, path)


def _own_key(server: Server, snapshot: TextSnapshot, span: Span) -> Iterator[types.CodeAction]:
    if snapshot.path is None or snapshot.config.error:
        return
    for finding in _findings_at(snapshot, span):
        key = marked_key(finding, snapshot.checked.text)
        if not (finding.is_habit and key and key.isprintable()):
            continue
        if path := snapshot.config.path:
            text = load(path, server.documents.files()).text
            place, added = add_own_key(text, key)
            change = types.TextEdit(server.range_in(LineIndex(text), place), added)
            edit = workspace_edit(server, text_change(path.as_uri(), None, [change]))
        else:
            around = [root for root in server.roots() if snapshot.path.is_relative_to(root)]
            root = repository_root(snapshot.path.parent) or min(around, default=None)
            if root is None or not can(server, types.ResourceOperationKind.Create):
                return
            path = root / CONFIG_FILE
            edit = create_file(server, path, add_own_key("", key).text)
        title = f"List `{key}` under `own-keys` in `{CONFIG_FILE}`"
        yield _then_open(server, _quick_fix(server, snapshot, finding, title, edit), path)


def _new_case(server: Server, snapshot: TextSnapshot, _: Span) -> Iterator[types.CodeAction]:
    if snapshot.suite and (edit := add_case(snapshot.suite, snapshot.checked.text)):
        yield types.CodeAction("Add a case", _ADDING, edit=edit_text(server, snapshot, [edit]))


def _case_context(server: Server, snapshot: TextSnapshot, span: Span) -> Iterator[types.CodeAction]:
    suite = snapshot.suite
    if suite and (edit := add_case_context(suite, snapshot.checked.text, span.start)):
        yield types.CodeAction(_ADD_CONTEXT, _ADDING, edit=edit_text(server, snapshot, [edit]))


def _task_context(server: Server, snapshot: TextSnapshot, _: Span) -> Iterator[types.CodeAction]:
    if snapshot.path is None or not isinstance(snapshot.checked.document, Task):
        return
    home, files = snapshot.path.parent, server.documents.files()
    first, second = load(home / "instruction.md", files), home / TGT_INSTRUCTION
    if first.problem or not (edit := add_task_context(snapshot.checked.text)):
        return
    if can(server, types.ResourceOperationKind.Create) and can_create(second, home, files, []):
        both = create_file(server, second, first.text, change_to(server, snapshot, [edit]))
        yield types.CodeAction(_ADD_CONTEXT, _ADDING, edit=both)
    else:
        yield types.CodeAction(_ADD_CONTEXT, _ADDING, edit=edit_text(server, snapshot, [edit]))


def _first_evals(server: Server, snapshot: TextSnapshot, _: Span) -> Iterator[types.CodeAction]:
    skill, files = snapshot.checked.document, server.documents.files()
    if snapshot.path is None or not isinstance(skill, Skill) or kind_of(snapshot.path) != "skill":
        return
    folder = snapshot.path.parent
    path = folder / "evals" / "evals.json"
    is_wanted = can(server, types.ResourceOperationKind.Create) and not evals_for(folder, files)
    if is_wanted and can_create(path, folder, files, []):
        edit = create_file(server, path, evals_text(skill.name or folder.name))
        title = "Create `evals/evals.json` with a first case"
        yield _then_open(server, types.CodeAction(title, _ADDING, edit=edit), path)


def _findings_at(snapshot: TextSnapshot, span: Span) -> list[Finding]:
    """Those on the lines of `span`: a cursor is seldom right on a small mark."""
    lines = snapshot.lines
    start = lines.line_span(lines.position(span.start)[0]).start
    end = lines.line_span(lines.position(span.end)[0]).end
    near = [f for f in snapshot.checked.findings if f.span.touches(Span(start, end))]
    return [f for f in near if f.span.touches(span)] or near


def _quick_fix(
    server: Server,
    snapshot: TextSnapshot,
    finding: Finding,
    title: str,
    how: types.WorkspaceEdit | types.Command,
    *,
    safe: bool = False,
) -> types.CodeAction:
    return types.CodeAction(
        title,
        _ActionKind.QuickFix,
        [diagnostic(finding, server.range(snapshot, finding.span))],
        is_preferred=safe,
        edit=how if isinstance(how, types.WorkspaceEdit) else None,
        command=how if isinstance(how, types.Command) else None,
    )


def _quick_fixes(server: Server, snapshot: TextSnapshot, span: Span) -> Iterator[types.CodeAction]:
    for finding in _findings_at(snapshot, span):
        choices = (finding.fix, *finding.fix.others) if finding.fix else ()
        for fix in choices:
            if any(text or a < b for (a, b), text in fix.edits):
                edit, safe = edit_text(server, snapshot, fix.edits), fix.safe and len(choices) == 1
                action = _quick_fix(server, snapshot, finding, fix.title, edit, safe=safe)
                if finding.rule == "script-line-ends" and snapshot.path and takes_commands(server):
                    # An editor gives an edit's text the line ends that the buffer already has.
                    arguments = [{"uri": snapshot.uri}]
                    action.edit, action.command = (
                        None,
                        types.Command(fix.title, USE_LF, arguments=arguments),
                    )
                yield action


async def _fix_all(server: Server, snapshot: TextSnapshot) -> list[types.CodeAction]:
    if not any(finding.fix and finding.fix.safe for finding in snapshot.checked.findings):
        return []
    documents = server.documents
    edits = await documents.on_check_thread(partial(_safe_edits, snapshot, documents.files()))
    if not edits:
        return []
    edit = edit_text(server, snapshot, edits)
    return [types.CodeAction("Apply all safe fixes", _FIX_ALL, edit=edit)]


def _safe_edits(snapshot: TextSnapshot, files: Files) -> list[Edit]:
    path, text = snapshot.checked.path, snapshot.checked.text
    fixed = fix_text(path, Files({**files.buffers, path: text}), snapshot.config)
    return edits_between(text, fixed.removeprefix("\ufeff"))


def _file_fixes(server: Server, snapshot: TextSnapshot, span: Span) -> Iterator[types.CodeAction]:
    """Fixes that are not edits of the text: a file's name, its folder's, and a byte order mark."""
    path, document = snapshot.path, snapshot.checked.document
    for finding in _findings_at(snapshot, span):
        if drops_bom(snapshot.checked, finding):
            yield _bom_fix(server, snapshot, finding)
        elif path is None or not isinstance(document, Skill):
            continue
        elif finding.rule == "file-name":
            yield from _move(server, snapshot, finding, path, "SKILL.md")
        elif finding.rule == "name-mismatch" and is_movable(path.parent, server.roots()):
            yield from _move(server, snapshot, finding, path.parent, (document.name or "").strip())


def _move(
    server: Server, snapshot: TextSnapshot, finding: Finding, old: Path, name: str
) -> Iterator[types.CodeAction]:
    if not name or name != os.path.basename(name):
        return
    new, is_file = old.with_name(name), old == snapshot.path
    if can(server, types.ResourceOperationKind.Rename) and is_free(new, old):
        edit = workspace_edit(server, types.RenameFile(old.as_uri(), new.as_uri()))
        title = f"Rename the {'file' if is_file else 'folder'} to `{name}`"
        yield _quick_fix(server, snapshot, finding, title, edit, safe=is_file)


def _bom_fix(server: Server, snapshot: TextSnapshot, finding: Finding) -> types.CodeAction:
    title = "Remove the byte order mark"
    how: types.WorkspaceEdit | types.Command
    if snapshot.starts_with_bom:
        mark = types.TextEdit(types.Range(TOP.start, server.position(snapshot, 0)), "")
        how = workspace_edit(server, text_change(snapshot.uri, snapshot.version, [mark]))
    else:  # The editor hides it, so no edit can reach it.
        how = types.Command(title, REMOVE_BOM, arguments=[{"uri": snapshot.uri}])
    return _quick_fix(server, snapshot, finding, title, how, safe=True)


def _rewrite(server: Server, path: Path, shown: str, mend: Callable[[str], str]) -> None:
    """Mends the saved file, which the editor then loads again."""
    saved = load(path, Files())
    old = with_bom(saved.text, saved.bom)
    if saved.text.splitlines() != shown.splitlines():
        # The editor would not reload the file, and its next save would undo the fix.
        server.tell(f"Save {path.name} first, then apply the fix again", types.MessageType.Warning)
        return
    try:
        write(FixedFile(path, path, old, mend(old)))
    except OSError as error:
        server.tell(f"Cannot write {path}: {error.strerror or error}", types.MessageType.Error)
    server.problems.changed_on_disk([path])
