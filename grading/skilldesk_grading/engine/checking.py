"""Runs a `command` assertion, in a fresh sandbox, on a copy of what the agent left."""

import io
import os
import posixpath
import re
import tarfile
import time
from dataclasses import replace
from functools import partial

from skilldesk_grading.core.errors import TrialError, Unavailable
from skilldesk_grading.core.sandbox import LOGIN_SANDBOX, Item, Snapshot
from skilldesk_grading.core.step import Checker
from skilldesk_grading.core.text import last_words
from skilldesk_grading.core.threads import finish_in_thread
from skilldesk_grading.core.trial import Trial
from skilldesk_grading.engine.setup import variables_and_mocks
from skilldesk_grading.graders.assertions.command import grade_ending
from skilldesk_grading.graders.assertions.evidence import (
    Evidence,
    Grade,
    Outside,
    look_up,
    not_graded,
    why_incomplete,
)
from skilldesk_grading.sandbox.advice import isolating, shell_remedy
from skilldesk_grading.sandbox.choose import open_sandbox
from skilldesk_grading.sandbox.protocol import FileError, Sandbox
from skilldesk_schemas.formats.assertions import Command

REPLY_VARIABLE = "SKILLDESK_REPLY_FILE"
_COPY_TIMEOUT_S = 300
_UNPACK = 'TAR_OPTIONS= tar -xpf - --no-same-owner && echo "$HOME"'
# Git's index holds inode numbers, and its plumbing takes every copied file for a changed one.
_REFRESH = "[[ ! -d .git ]] || git update-index -q --refresh"
_EXCLUDE = ".git/info/exclude"


async def run_command(trial: Trial, command: Command, evidence: Evidence) -> Grade:
    checker = next(each for each in trial.checkers if each.command == command)
    # A client's own sandbox is not ours to start, and `--login` has made sure of bubblewrap.
    name = "bubblewrap" if trial.sandbox.name == LOGIN_SANDBOX else trial.sandbox.name
    spec = replace(trial.sandbox, name=name, programs=())
    items = _with_files(evidence.workspace, checker)
    if name == "files":
        return not_graded(f"the `files` sandbox has no shell; {shell_remedy()}")
    if gap := _gap(evidence, items, on_host=name == "none"):
        return not_graded(gap)
    try:
        async with open_sandbox(spec) as sandbox:
            home = await _restore(sandbox, items, evidence.root)
            if name != "none":  # The repository's config, which Git obeys, is the agent's work.
                await sandbox.run(_REFRESH, timeout_s=_COPY_TIMEOUT_S)
            env = await variables_and_mocks(trial, sandbox)
            env[REPLY_VARIABLE] = f"{home}/reply.md"
            await sandbox.write(env[REPLY_VARIABLE], evidence.reply.encode(errors="replace"))
            done = await sandbox.run(
                command.run, timeout_s=trial.timeout_s, env=env, keep_stderr_apart=True
            )
            return grade_ending(checker, done, evidence, sandbox.workspace)
    except (TrialError, Unavailable, FileError) as error:
        return not_graded(error)


def _with_files(workspace: Snapshot, checker: Checker) -> dict[str, Item]:
    """The outputs, with the checker's files in place of whatever stands in their way."""
    taken = tuple(f"{place}/" for place in checker.places)
    items = {p: item for p, item in workspace.items.items() if not f"{p}/".startswith(taken)}
    for path, content, executable in checker.files:
        above = path
        while above := posixpath.dirname(above):
            if above not in items or items[above].kind != "folder":
                items[above] = Item("folder")
        size = len(content or b"")
        items[path] = Item("folder") if content is None else Item("file", content, size, executable)
    if checker.places and ".git/HEAD" in items:
        _hide_from_git(items, checker.places)
    # Stored names may have been edited. None leads upwards, or through a link.
    kept: dict[str, Item] = {}
    for path in sorted(items):
        above, _, name = path.rpartition("/")
        has_folder = name == path or (above in kept and kept[above].kind == "folder")
        if has_folder and name not in ("", ".", "..") and "\0" not in name:
            kept[path] = items[path]
    return kept


def _hide_from_git(items: dict[str, Item], places: tuple[str, ...]) -> None:
    """Or else a checker that asks for a clean tree would blame the agent for its own files."""
    old = items.get(_EXCLUDE, Item("file", b""))
    if old.kind == "file" and old.content is not None:
        escaped = (re.sub(r"[\\*?\[ ]", r"\\\g<0>", place) for place in places)
        content = old.content + os.fsencode("".join(f"\n/{each}\n" for each in escaped))
        items.setdefault(posixpath.dirname(_EXCLUDE), Item("folder"))
        items[_EXCLUDE] = replace(old, content=content, size=len(content))


def _gap(evidence: Evidence, items: dict[str, Item], *, on_host: bool) -> str | None:
    """Why no faithful copy can be made. Any verdict on another copy might be wrong."""
    if evidence.workspace.inexact:
        return evidence.workspace.inexact
    if not evidence.workspace.complete:
        return f"not all of the outputs were captured. {why_incomplete(evidence.workspace)}"
    for path, item in items.items():
        if item.kind == "file" and item.content is None:
            return f"`{path}` was not captured, so the command would miss it"
        if on_host and item.kind == "link":
            try:
                look_up(Snapshot(items), path, evidence.root)
            except Outside:
                return (
                    f"the link `{path}` leaves the workspace, and with --sandbox set to none "
                    f"a checker would follow it on this machine; use {isolating()}"
                )
    return None


async def _restore(sandbox: Sandbox, items: dict[str, Item], old_root: str) -> str:
    """Unpacked by the sandbox's own user, whose files they were. Return that user's home."""
    archive = await finish_in_thread(partial(_archive, items, old_root, sandbox.workspace))
    done = await sandbox.run(
        _UNPACK, timeout_s=_COPY_TIMEOUT_S, stdin=archive, keep_stderr_apart=True
    )
    if done.exit_code != 0:
        raise TrialError(f"copying the outputs {done.ending}{last_words(done.stderr)}")
    return done.stdout.strip()


def _archive(items: dict[str, Item], old_root: str, root: str) -> bytes:
    types = {"file": tarfile.REGTYPE, "folder": tarfile.DIRTYPE, "link": tarfile.SYMTYPE}
    packed, now = io.BytesIO(), int(time.time())
    with tarfile.open(fileobj=packed, mode="w", format=tarfile.GNU_FORMAT, encoding="utf-8") as tar:
        # Links come last, so that nothing is written through one where names ignore case.
        for path, item in sorted(items.items(), key=lambda e: (e[1].kind == "link", _parts(e[0]))):
            info, content = tarfile.TarInfo(f"./{path}"), item.content or b""
            info.type = types.get(item.kind, tarfile.FIFOTYPE)
            info.mode, info.mtime, info.size = item.permissions, now, len(content)
            info.linkname = item.target
            if f"{item.target}/".startswith(f"{old_root}/"):
                info.linkname = root + item.target.removeprefix(old_root)
            tar.addfile(info, io.BytesIO(content))
    return packed.getvalue()


def _parts(path: str) -> list[str]:
    """tar sets a folder's mode as it leaves it, so all that a folder holds must come together."""
    return path.split("/")
