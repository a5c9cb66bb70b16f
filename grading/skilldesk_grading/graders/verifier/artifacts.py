"""Takes a task's artifacts out of the agent's sandbox, and hands them to a separate verifier."""

import posixpath
from collections.abc import Iterator, Sequence
from fnmatch import fnmatchcase
from pathlib import PurePosixPath
from shlex import join, quote
from typing import NamedTuple

from skilldesk_grading.core.errors import TrialError
from skilldesk_grading.core.sandbox import (
    MAX_OUTPUT_BYTES,
    MAX_OUTPUT_FILES,
    File,
    Item,
    Snapshot,
)
from skilldesk_grading.core.text import last_words, one_line
from skilldesk_grading.sandbox.protocol import FileError, Sandbox, SandboxError, absolute
from skilldesk_grading.sandbox.task_folders import ARTIFACTS, ROOT, acting_as
from skilldesk_schemas.formats.tasks.settings import Artifact

_TIMEOUT_S = 300
_TOP = ""  # The name of an artifact's own file or folder, among its items.


class Gathered(NamedTuple):
    artifact: Artifact  # With an absolute source.
    items: dict[str, Item]  # By path within it. Empty if it is missing.
    whole: bool = True

    @property
    def place(self) -> PurePosixPath:
        """Where Harbor keeps it, among the others."""
        return PurePosixPath(absolute(self.artifact.destination or self.artifact.source, "/"))


async def gather(sandbox: Sandbox, artifacts: Sequence[Artifact]) -> list[Gathered]:
    """Those of the agent's sandbox. /logs/artifacts comes first, unless the task lists it."""
    own = (each for each in artifacts if not each.service)
    wanted = [each._replace(source=absolute(each.source, sandbox.workspace)) for each in own]
    if not any(each.source == ARTIFACTS for each in wanted):
        wanted.insert(0, Artifact(ARTIFACTS))
    return await _gather(sandbox, wanted)


async def gather_from_sidecars(sandbox: Sandbox, artifacts: Sequence[Artifact]) -> list[Gathered]:
    theirs = (each for each in artifacts if each.service)
    return await _gather(
        sandbox, [each._replace(source=absolute(each.source, "/")) for each in theirs]
    )


async def _gather(sandbox: Sandbox, wanted: Sequence[Artifact]) -> list[Gathered]:
    gathered, room = [], MAX_OUTPUT_BYTES
    for artifact in wanted:
        found, items = await _capture(sandbox, artifact), {}
        whole = found.complete
        for name, item in found.items.items():
            size = len(item.content or b"")
            if not _is_excluded(name, artifact.exclude):
                whole &= size <= room and (item.kind != "file" or item.content is not None)
                if size <= room:
                    items[name], room = item, room - size
        gathered.append(Gathered(artifact, items, whole))
    return gathered


async def _capture(sandbox: Sandbox, artifact: Artifact) -> Snapshot:
    source, folder = artifact.source, artifact.source
    if artifact.service:
        compose = sandbox.compose
        return await compose.fetch(artifact.service, source) if compose else Snapshot()
    if source != ARTIFACTS:  # The usual case needs no command.
        script = f"""p={quote(source)}
            if [[ -f $p ]]; then stat -Lc '%a %Y' "$p"; else cd -P "$p" && printf %s "$PWD"; fi"""
        with acting_as(sandbox, ROOT):
            done = await sandbox.run(script, timeout_s=_TIMEOUT_S, keep_stderr_apart=True)
            if done.exit_code != 0:
                return Snapshot(complete=not done.limit)
            if not (folder := done.stdout).startswith("/"):
                try:
                    content = await sandbox.read(source, max_bytes=MAX_OUTPUT_BYTES)
                except FileError:
                    return Snapshot(complete=False)
                mode, mtime = done.stdout.split()
                item = Item("file", content, len(content), mtime=int(mtime))
                return Snapshot({_TOP: item.with_mode(int(mode, 8))})
    inside = await sandbox.snapshot(folder)
    return Snapshot({_TOP: Item("folder"), **inside.items}, inside.complete)


def _is_excluded(name: str, patterns: Sequence[str]) -> bool:
    """As tar does it: a pattern may match any run of a path's names, and `cache/` matches none."""
    return bool(name) and any(fnmatchcase(f"/./{name}/", f"*/{pattern}/*") for pattern in patterns)


def stored(gathered: Sequence[Gathered]) -> Snapshot:
    """For the trial's folder, with /logs/artifacts at the top. Of two, the first wins."""
    items: dict[str, Item] = {}
    for each in gathered:
        is_usual = each.artifact.source == ARTIFACTS and not each.artifact.destination
        _add(items, PurePosixPath("/") if is_usual else each.place, each)
    return Snapshot({path[1:]: item for path, item in items.items() if path != "/"})


def _add(items: dict[str, Item], place: PurePosixPath, gathered: Gathered) -> None:
    for name, item in gathered.items.items():
        for parent in reversed((place / name).parents):
            items.setdefault(str(parent), Item("folder"))
        items.setdefault(str(place / name), item)


async def hand_over(sandbox: Sandbox, gathered: Sequence[Gathered]) -> None:
    """Each goes to its source's path, whatever its destination. A folder replaces the image's."""
    kept: dict[str, Item] = {}
    taken: list[Gathered] = []
    for each in gathered:
        # Harbor passes over one whose place overlaps an earlier one's, and gives what lies there.
        if not any(_nested(each.place, other.place) for other in taken):
            if not each.whole:
                raise TrialError(
                    f"the artifact {each.artifact.source} cannot be handed to the verifier whole: "
                    f"the limit is {MAX_OUTPUT_BYTES >> 20} MB and {MAX_OUTPUT_FILES:,} readable "
                    "files; name less in `artifacts`"
                )
            taken.append(each)
            _add(kept, each.place, each)
    for each in gathered:
        top = str(each.place)
        if top in kept:
            start = top.rstrip("/") + "/"
            inside = {p.removeprefix(start): i for p, i in kept.items() if p.startswith(start)}
            await _put(sandbox, each.artifact.source, {**inside, _TOP: kept[top]})


def lost_in_harbor(gathered: Sequence[Gathered]) -> Iterator[str]:
    """A remark for each folder that Harbor would hand over only in part."""
    for each in (each for each in gathered if each.artifact.exclude):
        links = (name for name, item in each.items.items() if item.kind == "link")
        if name := next((n for n in links if not _stays_inside(n, each.items[n].target)), None):
            yield (
                f"Harbor may give less, as it stops copying {each.artifact.source} at the link "
                f"`{one_line(name, 60)}`, which leads out of it; add that to `exclude`"
            )


def _nested(one: PurePosixPath, other: PurePosixPath) -> bool:
    return one.is_relative_to(other) or other.is_relative_to(one)


async def _put(sandbox: Sandbox, source: str, items: dict[str, Item]) -> None:
    """Special files, links that lead out of it, and others' right to write are left behind."""
    is_folder = items[_TOP].kind == "folder"
    folder = quote(source if is_folder else posixpath.dirname(source))
    clear = "find . -mindepth 1 -delete" if is_folder else ":"
    opening = f'mkdir -p {folder}; cd -P {folder}; {clear}; chmod 777 .; printf %s "$PWD"'
    real = await _as_root(sandbox, source, [opening])
    top = PurePosixPath(real) / ("" if is_folder else posixpath.basename(source))
    files, commands = [], []
    by_time: dict[int, list[str]] = {}
    for name, item in items.items():
        path = str(top / name)
        if item.kind == "link" and _stays_inside(name, item.target):
            commands.append(join(["ln", "-s", "--", item.target, path]))
        elif item.kind == "file" or (item.kind == "folder" and name):
            files.append(File(path, item.content, item.executable))
            if item.kind == "file" and item.mode is not None:
                mode = item.mode & (0o755 if item.executable else 0o644) | 0o600
                commands.append(join(["chmod", f"{mode:o}", path]))
            if item.mtime is not None:
                by_time.setdefault(item.mtime, []).append(path)
    for mtime, paths in by_time.items():  # A test, or `make`, may ask which file is newer.
        commands.append(f"printf '%s\\0' {join(paths)} | xargs -0 touch -d @{mtime}")
    if files:
        await sandbox.put(files)
    if commands:
        await _as_root(sandbox, source, commands)


def _stays_inside(name: str, target: str) -> bool:
    end = posixpath.normpath(posixpath.join(posixpath.dirname(name), target))
    return bool(name) and not posixpath.isabs(target) and end.split("/")[0] != ".."


async def _as_root(sandbox: Sandbox, source: str, commands: list[str]) -> str:
    with acting_as(sandbox, ROOT):
        script = "\n".join(["set -e", *commands])
        done = await sandbox.run(script, timeout_s=_TIMEOUT_S, keep_stderr_apart=True)
    if done.exit_code != 0:
        raise SandboxError(f"could not hand over the artifact {source}{last_words(done.stderr)}")
    return done.stdout
