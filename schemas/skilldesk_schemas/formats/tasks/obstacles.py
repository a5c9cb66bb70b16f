"""Why skilldesk cannot run a task that Harbor accepts, as far as its files tell.

`check`, the lens and a run all take their reasons from `obstacles`. What depends on a run's
options or on the machine is for the planner to refuse.
"""

from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

from skilldesk_schemas.files import Files
from skilldesk_schemas.formats.tasks.compose import COMPOSE_FILE, MAIN
from skilldesk_schemas.formats.tasks.settings import read_settings
from skilldesk_schemas.formats.tasks.task import TaskDocument
from skilldesk_schemas.formats.tasks.values import number
from skilldesk_schemas.syntax.decode import load
from skilldesk_schemas.syntax.nodes import Node, Span, find


class Obstacle(NamedTuple):
    need: str  # It completes "the task needs", as in "GPUs (`gpus`)".
    remedy: str = "remove that"
    span: Span = Span(0, 0)  # In the task's settings, if a key is at fault.
    file: str = ""  # Otherwise the file that is, from the task's folder,
    line: int = 0  # and the line in it, from 1.
    mistake: str = ""  # The whole reason, where it is no limit of what skilldesk runs.

    @property
    def reason(self) -> str:
        if self.mistake:
            return self.mistake
        line = f":{self.line}" if self.line else ""
        place = f" ({self.file}{line})" if self.file else ""
        return (
            f"the task needs {self.need}{place}, which skilldesk does not run; "
            f"{self.remedy}, or run the task with Harbor"
        )


def obstacles(folder: Path, root: Node | None, files: Files) -> list[Obstacle]:
    """`root` holds the settings of the task in `folder`. It may be half typed."""
    root = root or Node("object", Span(0, 0))
    return list(dict.fromkeys(each for source in _SOURCES for each in source(folder, root, files)))


def _hardware(folder: Path, root: Node, files: Files) -> Iterator[Obstacle]:
    system, gpus, tpu = (find(root, "environment", key) for key in ("os", "gpus", "tpu"))
    if system and system.kind == "string" and system.scalar.lower() == "windows":
        yield Obstacle('Windows (`os = "windows"`)', span=system.span)
    if gpus and (number(gpus) or 0) > 0:
        yield Obstacle("GPUs (`gpus`)", span=gpus.span)
    if tpu:
        yield Obstacle("a TPU (`tpu`)", span=_key_span(root, "environment", "tpu"))


def _network(folder: Path, root: Node, files: Files) -> Iterator[Obstacle]:
    steps = read_settings(root).steps
    modes = {mode for step in steps for mode in step.networks}
    tables = (find(layer, *keys) for layer in _layers(root) for keys in _NETWORKED)
    written = {n.scalar: n.span for t in tables if t and (n := t.get("network_mode"))}
    if "allowlist" in modes | {step.separate.network for step in steps if step.separate}:
        need = 'a network allowlist (`network_mode = "allowlist"`)'
        yield Obstacle(need, span=written["allowlist"])
    if {"public", "no-network"} <= modes:
        need = "a network that is on in one phase and off in another (`network_mode`)"
        remedy = "give the phases of one sandbox the same network"
        yield Obstacle(need, remedy, span=written.get("no-network") or written["public"])


def _separate_verifier(folder: Path, root: Node, files: Files) -> Iterator[Obstacle]:
    for verifier in filter(None, (layer.get("verifier") for layer in _layers(root))):
        yield from _hardware(folder, verifier, files)
    for step in filter(lambda step: step.separate, read_settings(root).steps):
        for home in dict.fromkeys(("", f"steps/{step.name}/" if step.name else "")):
            if files.exists(folder / (name := f"{home}tests/docker-compose.yaml")):
                remedy = "describe the verifier in a Dockerfile alone"
                yield Obstacle("compose services for its verifier", remedy, file=name)


def _compose(folder: Path, root: Node, files: Files) -> Iterator[Obstacle]:
    if files.exists(folder / COMPOSE_FILE):
        from skilldesk_schemas.formats.tasks.compose_written import WrittenCompose

        settings = read_settings(root)
        compose = WrittenCompose(folder, files, dict(settings.env))
        if fault := compose.fault():
            yield Obstacle(fault.need, mistake=fault.reason)
        for (_, need, remedy), file, line in compose.refusals(builds_main=not settings.image):
            yield Obstacle(need, remedy, file=file, line=line)
        return
    for layer in _layers(root):
        for served in filter(None, (layer.get("artifacts"), find(layer, "verifier", "collect"))):
            for item in served.items:
                if item.string("service") not in (None, MAIN):
                    need = "a service that no compose file defines (`service`)"
                    yield Obstacle(need, f"add {COMPOSE_FILE}", _key_span(item, "service"))


def _dockerfiles(folder: Path, root: Node, files: Files) -> Iterator[Obstacle]:
    for name in dict.fromkeys(_built(folder, root, files)):
        if files.exists(folder / name):
            from skilldesk_schemas.formats.tasks.dockerfile import refusals

            for line, need, remedy in refusals(load(folder / name, files).text):
                yield Obstacle(need, remedy, file=name, line=line)


def _built(folder: Path, root: Node, files: Files) -> Iterator[str]:
    """A compose file may build another file or stage, which only a run can tell."""
    settings, compose = read_settings(root), folder / COMPOSE_FILE
    if not settings.image and not (files.exists(compose) and _builds_own(folder, files)):
        yield "environment/Dockerfile"
    for step in settings.steps:
        if step.separate is None or (step.name and step.separate.images[0]):
            continue
        if step.name and files.exists(folder / (own := f"steps/{step.name}/tests/Dockerfile")):
            yield own
        elif not step.separate.images[1]:
            yield "tests/Dockerfile"


def _builds_own(folder: Path, files: Files) -> bool:
    from skilldesk_schemas.formats.tasks.compose_written import WrittenCompose

    return not WrittenCompose(folder, files, ()).leaves_build_alone()


def _benchflow(folder: Path, root: Node, files: Files) -> Iterator[Obstacle]:
    if isinstance(root, TaskDocument):
        from skilldesk_schemas.formats.tasks.md_running import needs

        yield from (Obstacle(need, span=span) for need, span in needs(folder, root, files))


def _layers(root: Node) -> list[Node]:
    steps = root.get("steps")
    return [root, *(steps.items if steps else ())]


def _key_span(owner: Node, *keys: str) -> Span:
    table = find(owner, *keys[:-1])
    entry = table and table.entry(keys[-1])
    return entry.key_span if entry else owner.span


_NETWORKED = (("verifier", "environment"), ("environment",), ("agent",), ("verifier",))
_SOURCES: tuple[Callable[[Path, Node, Files], Iterator[Obstacle]], ...] = (
    _hardware,
    _benchflow,
    _network,
    _separate_verifier,
    _compose,
    _dockerfiles,
)
