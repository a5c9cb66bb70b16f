"""What a compose file shows of a run's refusals before Compose resolves it.

A run resolves the file and judges it again, so whatever is uncertain here passes.
"""

import os
import posixpath
import re
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import Any

from skilldesk_schemas.files import Files, repository_root
from skilldesk_schemas.formats.tasks.compose import (
    COMPOSE_FILE,
    MAIN,
    Keys,
    Refusal,
    leaves_task,
    list_at,
    named,
    outside,
    refusals,
    table_at,
)
from skilldesk_schemas.formats.tasks.compose_files import ComposeFileError, references_in
from skilldesk_schemas.formats.tasks.names import PRIVATE
from skilldesk_schemas.syntax.decode import load
from skilldesk_schemas.syntax.nodes import Node, Span
from skilldesk_schemas.syntax.yaml_reader import read_yaml

EMPTIED = ("/logs/verifier", "/logs/agent", "/logs/artifacts", "/tests", "/solution")
_NAME = posixpath.basename(COMPOSE_FILE)
_HARBORS = re.compile(r"CPUS|MEMORY|(MAIN|PREBUILT)_IMAGE_NAME|(ENV|HOST)_\w*(LOGS|ARTIFACTS)_PATH")
_VARIABLE = re.compile(r"\$\$|\$\{(\w+)(?::?-([^${}]+))?\}")
_FROM_VARIABLE = re.compile(r"\$(?:(\w+)|\{(\w+)(?::?\?[^}]*)?\})(?=[/:]|$)")
_TAG = re.compile(r"!override\b|!reset(?= +(?:\[\]|\{\}|null\b))")


def answers(at: Keys, path: str) -> Refusal:
    need = f"`{path}`, which the agent may not see, for `{named(at)}`"
    return Refusal(at, need, "keep what a service needs in environment/")


def whole_task(at: Keys) -> Refusal:
    need = f"the task's whole folder, with its answers, for `{named(at)}`"
    return Refusal(at, need, "mount a folder of environment/")


def over_emptied(at: Keys, target: str) -> Iterator[Refusal]:
    if any(f"{target}/".startswith(f"{folder}/") for folder in EMPTIED):
        need = f"a mount at `{target}`, which each trial empties, for `{named(at)}`"
        yield Refusal(at, need, "mount it elsewhere")


class WrittenCompose:
    """The task's file, and those beside it that it includes or extends."""

    def __init__(self, folder: Path, files: Files, variables: Collection[str]) -> None:
        """`variables` are those that the task's settings give."""
        self._folder, self._files = folder, files
        self._given = {*variables, *re.findall(r"(\w+)\s*[=:]", self._text(".env"))}
        self._services: dict[str, tuple[str, dict[str, Any]]] = {}
        self._roots: dict[str, Node | None] = {}
        self._projects: dict[str, dict[str, Any]] = {}
        self._include(_NAME)

    def fault(self) -> ComposeFileError | None:
        """Why a run would not even hand the files to Compose."""
        try:
            for name in self._roots:
                references_in(name, self._text(name).encode())
        except ComposeFileError as error:
            return error
        return None

    def sidecars(self) -> list[str]:
        running = (name for name, (_, each) in self._services.items() if not each.get("profiles"))
        return sorted(name for name in running if name != MAIN)

    def leaves_build_alone(self) -> bool:
        """Whether `main` is sure to be built from environment/Dockerfile, as it stands."""
        _, main = self._services.get(MAIN, ("", {}))
        is_whole = self._roots[_NAME] and "include" not in self._projects[_NAME]
        is_plain = main.get("build", ".") in (".", {"context": "."}) and "extends" not in main
        return bool(is_whole) and is_plain

    def refusals(self, builds_main: bool) -> Iterator[tuple[Refusal, str, int]]:
        """Each with its file and line."""
        for file, project in self._projects.items():
            services = {name: each for name, (home, each) in self._services.items() if home == file}
            found = [*refusals(project | {"services": services})]
            for name, service in services.items():
                if not service.get("profiles"):
                    found += self._paths(name, service, project, builds_main or name != MAIN)
            for refusal in found:
                yield refusal, f"environment/{file}", self._line(file, refusal.keys)

    def _include(self, file: str) -> None:
        if file in self._projects:
            return
        project = self._projects[file] = self._read(file)
        for name, service in table_at(project, "services").items():
            self._services.setdefault(name, (file, self._extended(file, service, ())))
        for other in filter(_is_beside, list_at(project, "include")):
            self._include(posixpath.normpath(other))

    def _extended(self, file: str, service: Any, seen: tuple[object, ...]) -> dict[str, Any]:
        """Compose would also join lists and tables, which only adds to what is refused."""
        base = table_at(service).get("extends")
        base = base if isinstance(base, dict) else {"service": base}
        file, name = base.get("file", file), base.get("service")
        if not (isinstance(name, str) and _is_beside(file)) or (file, name) in seen:
            return table_at(service)
        other = table_at(self._read(posixpath.normpath(file)), "services").get(name)
        return self._extended(file, other, (*seen, (file, name))) | table_at(service)

    def _read(self, file: str) -> dict[str, Any]:
        """Empty if it is malformed, or has tags that only Compose can judge."""
        if file not in self._roots:
            text = _TAG.sub(lambda tag: " " * len(tag[0]), self._text(file))
            root, problems = read_yaml(text, Span(0, len(text)))
            self._roots[file] = None if problems else root
        root = self._roots[file]
        return table_at(self._filled(root.plain())) if root else {}

    def _text(self, file: str) -> str:
        path = self._folder / "environment" / file
        return load(path, self._files).text if self._files.exists(path) else ""

    def _filled(self, value: Any) -> Any:
        """A run lets no variable of the host's into what is judged here, so fallbacks hold."""
        if isinstance(value, dict):
            return {key: self._filled(each) for key, each in value.items()}
        if isinstance(value, list):
            return [self._filled(each) for each in value]
        if not isinstance(value, str):
            return value
        text = _VARIABLE.sub(self._value, value)
        return False if text.lower() == "false" else text

    def _value(self, found: re.Match[str]) -> str:
        if found[1] == "CONTEXT_DIR":
            return "."
        return found[2] if found[2] and self._is_unset(found[1]) else found[0]

    def _is_unset(self, name: str) -> bool:
        return not (name in self._given or name == "CONTEXT_DIR" or _HARBORS.fullmatch(name))

    def _paths(
        self, name: str, service: dict[str, Any], project: dict[str, Any], builds: bool
    ) -> Iterator[Refusal]:
        for index, mount in enumerate(list_at(service, "volumes")):
            yield from self._mount(mount, ("services", name, "volumes", index))
        build = service.get("build")
        context = build.get("context") if isinstance(build, dict) else build
        if builds:
            yield from self._path(context, ("services", name, "build"))
        for use in list_at(service, "configs"):
            if isinstance(key := use.get("source") if isinstance(use, dict) else use, str):
                config = table_at(project, "configs", key)
                yield from self._path(config.get("file"), ("configs", key))

    def _mount(self, mount: Any, at: Keys) -> Iterator[Refusal]:
        if isinstance(mount, str):
            source, target, *_ = mount.split(":") if ":" in mount else ("", mount)
            is_bind, written = source.startswith("."), mount if ":" in mount else ""
        else:
            source, target = (str(table_at(mount).get(key) or "") for key in ("source", "target"))
            is_bind, written = table_at(mount).get("type") == "bind", source
        found = _FROM_VARIABLE.match(written)
        if found and self._is_unset(name := found[1] or found[2]):
            need = f"a path of the host's (`${{{name}}}`) for `{named(at)}`"
            yield Refusal(at, need, "copy its files into environment/")
        elif "$" not in source + target and not leaves_task(source):
            if is_bind and posixpath.normpath(f"environment/{source}") == ".":
                yield whole_task(at)
            elif is_bind:
                yield from self._path(source, at)
            if at[1] == MAIN:
                yield from over_emptied(at, posixpath.normpath(target))

    def _path(self, written: Any, at: Keys) -> Iterator[Refusal]:
        if not isinstance(written, str) or "$" in written or "\0" in written:
            return
        if leaves_task(written) or "://" in written:
            yield outside(at, written)
            return
        path = posixpath.normpath(f"environment/{written}")
        task, real = (Path(os.path.realpath(self._folder / each)) for each in (".", path))
        if any(real.is_relative_to(task / name) for name in PRIVATE):
            yield answers(at, path)
        elif not real.is_relative_to(repository_root(task) or task):
            yield outside(at, path)

    def _line(self, file: str, keys: Keys) -> int:
        node, offset = self._roots[file], 0
        for key in keys:
            if node and isinstance(key, int):
                node = node.items[key]
                offset = node.span.start
            elif node and (entry := node.entry(str(key))):
                node, offset = entry.node, entry.key_span.start
            else:  # It comes from a service that this one extends.
                break
        return self._text(file).count("\n", 0, offset) + 1


def _is_beside(path: Any) -> bool:
    """Paths in such a file start where those of the task's own do."""
    return isinstance(path, str) and re.fullmatch(r"(\./)?\w[\w.-]*", path) is not None
