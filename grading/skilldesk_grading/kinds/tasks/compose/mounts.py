"""The task's files that a compose file builds from or mounts. No host folder is ever mounted."""

import posixpath
from collections.abc import Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

from skilldesk_grading.core.errors import InvalidInput
from skilldesk_grading.core.sandbox import File
from skilldesk_grading.core.service import VolumeMount
from skilldesk_grading.kinds.staging import Stager
from skilldesk_grading.kinds.tasks.compose.config import TASK
from skilldesk_grading.kinds.tasks.folder import TaskFolder
from skilldesk_grading.kinds.tasks.skills import without_skills
from skilldesk_grading.sandbox.task_folders import AGENT_LOGS, ARTIFACTS, VERIFIER_LOGS
from skilldesk_schemas.formats.bundle import Bundle
from skilldesk_schemas.formats.tasks.compose import (
    COMPOSE_FILE,
    MAIN,
    Keys,
    Refusal,
    named,
    outside,
)
from skilldesk_schemas.formats.tasks.compose_written import answers, over_emptied, whole_task
from skilldesk_schemas.formats.tasks.obstacles import Obstacle
from skilldesk_schemas.syntax.nodes import Pairs

LOGS = {"VERIFIER_LOGS": VERIFIER_LOGS, "AGENT_LOGS": AGENT_LOGS, "ARTIFACTS": ARTIFACTS}
HOST_LOGS = "/skilldesk-host"  # Stands for the folder that Harbor mounts its logs from.


def refused(*found: Refusal) -> InvalidInput:
    reasons = (Obstacle(each.need, each.remedy, file=COMPOSE_FILE).reason for each in found)
    return InvalidInput("; also, ".join(dict.fromkeys(reasons)))


class TaskFiles:
    """What one arm may have of the task's folder, by paths that start there."""

    def __init__(
        self, folder: TaskFolder, bundle: Bundle, stager: Stager, left_out: Sequence[Path] | None
    ) -> None:
        self._folder, self._stager, self._left_out = folder, stager, left_out
        self._environment = [f._replace(path=f"environment/{f.path}") for f in self._staged(bundle)]

    def path(self, resolved: str, at: Keys) -> str:
        """From Compose's absolute path. The task's folder itself is `.`."""
        if not _within(resolved, TASK) or {"..", "~"} & set(resolved.split("/")):
            raise refused(outside(at, resolved.replace(TASK, "..").replace("../environment/", "")))
        path = posixpath.normpath(f".{resolved.removeprefix(TASK)}")
        if "\0" in path:
            raise refused(Refusal(at, f"a path from a host variable for `{named(at)}`"))
        real = (self._folder.path / path).resolve()
        if self._folder.is_private(real):
            raise refused(answers(at, path))
        if not real.is_relative_to(self._folder.boundary):
            raise refused(outside(at, path))
        return path

    def file(self, path: str) -> File | None:
        return next((f for f in self._all(path) if f.path == path and f.content is not None), None)

    def folder(self, path: str) -> tuple[File, ...]:
        prefix = "" if path == "." else f"{path}/"
        inside = (file for file in self._all(path) if file.path.startswith(prefix))
        return tuple(file._replace(path=file.path.removeprefix(prefix)) for file in inside)

    def _all(self, path: str) -> list[File]:
        return self._environment if _within(path, "environment") else self._whole_task

    @cached_property
    def _whole_task(self) -> list[File]:
        # A fresh one, since the answers that it withholds here are no links to remark on.
        rest = TaskFolder(self._folder.path, self._folder.files).visible(self._folder.path)
        beside = {name: each for name, each in rest.items() if not _within(name, "environment")}
        return [*self._environment, *self._staged(beside)]

    def _staged(self, bundle: Bundle) -> tuple[File, ...]:
        if self._left_out is not None:
            bundle = without_skills(bundle, self._left_out, self._folder)
        return self._stager.stage(bundle)


class Mounted(NamedTuple):
    volumes: tuple[VolumeMount, ...]
    tmpfs: Pairs
    copied: tuple[File, ...]


class _Bind(NamedTuple):
    path: str
    at: Keys
    writable: bool
    is_file: bool


class Mounts:
    """A folder of the task becomes a volume that starts with its files. A single file is copied."""

    def __init__(self, files: TaskFiles, configs: Mapping[str, Any]) -> None:
        self._files, self._configs = files, configs
        self._binds: list[_Bind] = []
        self.volumes: dict[str, tuple[File, ...]] = {}

    def of(self, name: str, service: Mapping[str, Any]) -> Mounted:
        at = ("services", name, "volumes")
        volumes, copied = [], [self._config(each) for each in service.get("configs") or ()]
        tmpfs = [each.partition(":")[::2] for each in service.get("tmpfs") or ()]
        for mount in service.get("volumes") or ():
            source, target = mount.get("source", ""), posixpath.normpath(mount["target"])
            read_only = bool(mount.get("read_only"))
            if source.startswith(HOST_LOGS):
                if name != MAIN or source != f"{HOST_LOGS}{target}":
                    need = f"Harbor's logs in a second place for `{named(at)}`"
                    raise refused(Refusal(at, need, "share them through a named volume"))
            elif mount["type"] == "tmpfs":
                tmpfs.append((target, _tmpfs_options(mount.get("tmpfs") or {}, read_only)))
            elif mount["type"] == "volume":
                key = f"volume {source}" if source else f"anonymous {name} {target}"
                self.volumes[key] = ()
                fills = not (mount.get("volume") or {}).get("nocopy")
                volumes.append(VolumeMount(key, target, read_only, fills))
            else:
                path = self._files.path(source, at)
                file = self._files.file(path)
                self._bind(_Bind(path, at, not read_only, file is not None))
                if file:
                    copied.append(file._replace(path=target))
                else:  # Compose makes an empty folder for a path that is missing.
                    self.volumes[f"folder {path}"] = self._files.folder(path)
                    volumes.append(VolumeMount(f"folder {path}", target, read_only, False))
        covered = [*(each.target for each in volumes), *(path for path, _ in tmpfs)]
        for target in (*covered, *(file.path for file in copied)):
            if not posixpath.isabs(target) or target == "/":
                raise refused(Refusal(at, f"a mount at `{target}` for `{named(at)}`"))
            if name == MAIN and (found := list(over_emptied(at, target))):
                raise refused(*found)
        for file in copied:
            if over := next((path for path in covered if _within(file.path, path)), None):
                need = f"a file mounted within the mount `{over}` for `{named(at)}`"
                raise refused(Refusal(at, need, "mount it elsewhere"))
        return Mounted(tuple(volumes), tuple(tmpfs), tuple(copied))

    def _bind(self, new: _Bind) -> None:
        if new.path == ".":
            raise refused(whole_task(new.at))
        for old in self._binds:
            overlap = _within(new.path, old.path) or _within(old.path, new.path)
            # Two copies, where a write to one would have shown in the other.
            if overlap and old.path != new.path and (old.writable or new.writable):
                need = f"`{old.path}` and `{new.path}` as mounts that share their writes"
                raise refused(Refusal(new.at, need, "mount the same folder, or add `:ro` to both"))
            if overlap and new.is_file and (old.writable or new.writable):
                need = f"the single file `{new.path}` as two mounts that share their writes"
                raise refused(Refusal(new.at, need, "mount its folder, or add `:ro` to both"))
        self._binds.append(new)

    def _config(self, use: Mapping[str, Any]) -> File:
        at, config = ("configs", use["source"]), self._configs[use["source"]]
        content = config.get("content", "")
        if "\0" in content:
            raise refused(Refusal(at, f"a host variable in a file for `{named(at)}`"))
        file: File | None = File("", content.encode())
        if "file" in config:
            file = self._files.file(path := self._files.path(config["file"], at))
        if file is None:
            raise InvalidInput(f"`{named(at)}` in {COMPOSE_FILE} names {path}, which is no file")
        runs = file.executable or bool(_mode(use.get("mode", 0)) & 0o100)
        return File(posixpath.join("/", use.get("target") or use["source"]), file.content, runs)


def _tmpfs_options(given: Mapping[str, Any], read_only: bool) -> str:
    options = ["ro"] if read_only else []
    options += [f"size={given['size']}"] if given.get("size") else []
    options += [f"mode={_mode(given['mode']):o}"] if given.get("mode") else []
    return ",".join(options)


def _mode(value: int | str) -> int:
    return int(value, 8) if isinstance(value, str) else value


def _within(path: str, folder: str) -> bool:
    return f"{path}/".startswith(f"{folder}/")
