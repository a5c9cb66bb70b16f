"""From a task's compose file, as Compose resolves it, to the containers of its trials."""

import math
import os
import platform
import posixpath
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from skilldesk_grading.core.errors import InvalidInput
from skilldesk_grading.core.options import Options
from skilldesk_grading.core.plan import Note
from skilldesk_grading.core.sandbox import KEEP_ALIVE, File, TaskImage
from skilldesk_grading.core.service import Attachment, Dependency, Health, Service, marked
from skilldesk_grading.core.step import Env, HostVariable
from skilldesk_grading.core.text import listed
from skilldesk_grading.core.trial import Trial
from skilldesk_grading.kinds.staging import Stager
from skilldesk_grading.kinds.tasks.compose.config import TASK, ComposeFiles
from skilldesk_grading.kinds.tasks.compose.mounts import HOST_LOGS, LOGS, Mounts, TaskFiles, refused
from skilldesk_grading.kinds.tasks.folder import TaskFolder
from skilldesk_grading.kinds.tasks.load import limit
from skilldesk_grading.kinds.tasks.skills import with_stand_ins
from skilldesk_grading.sandbox.build_context import text_of
from skilldesk_schemas.formats.bundle import Bundle
from skilldesk_schemas.formats.tasks.compose import (
    COMPOSE_FILE,
    MAIN,
    Keys,
    Refusal,
    named,
    refusals,
    service_refusals,
)
from skilldesk_schemas.formats.tasks.dockerfile import refusals as build_refusals
from skilldesk_schemas.formats.tasks.obstacles import Obstacle
from skilldesk_schemas.formats.tasks.settings import TaskSettings

_MAIN_IMAGE = "skilldesk-main"  # Harbor's `MAIN_IMAGE_NAME`. No image is given this name.
_ADDED_DOCKERFILE = ".skilldesk.Dockerfile"  # One that is inline, or lies outside its context.
_TAKE_SECRETS = ("environment", "command", "entrypoint", "healthcheck")
_UNUSED = ("labels", "annotations", "logging", "develop")
_SECONDS = {"h": 3600, "m": 60, "s": 1, "ms": 1e-3, "us": 1e-6, "µs": 1e-6, "ns": 1e-9}
_ARCHITECTURES = {"x86_64": "amd64", "aarch64": "arm64"}
_SHELL = re.compile(r"(/usr)?(/bin/)?(ba)?sh( -[il]+)*")
_RESTARTS = {"any": "always", "none": "no"}


def read_compose(
    folder: TaskFolder, bundle: Bundle, settings: TaskSettings, env: Env, options: Options
) -> "Compose | None":
    written = folder.files.exists(folder.path / COMPOSE_FILE)
    if written or posixpath.basename(COMPOSE_FILE) in bundle:
        return Compose(folder, bundle, settings, env, options)
    return None


class Compose:
    """Raises `InvalidInput` for a file that Compose rejects, or that asks for too much."""

    def __init__(
        self, folder: TaskFolder, bundle: Bundle, settings: TaskSettings, env: Env, options: Options
    ) -> None:
        self._folder, self._settings, self._options = folder, settings, options
        self._env = {k: marked(v.name) if isinstance(v, HostVariable) else v for k, v in env}
        self._bundle, files = bundle, ComposeFiles(folder, bundle)
        allowed = files.variables().intersection(options.host_variables, os.environ)
        self._secrets = {name for name in allowed if os.environ[name]}
        given = {name: marked(name) if name in self._secrets else "" for name in allowed}
        given |= self._env | _harbor_variables(settings)
        main: dict[str, Any] = {"build": {"context": "${CONTEXT_DIR}"}}
        if settings.image:
            main = {"image": settings.image}
        self._project = files.resolve(main | {"command": KEEP_ALIVE}, given)
        self._services: dict[str, Any] = self._project["services"]
        tables = (each.get("environment") or {} for each in self._services.values())
        self._unset = files.blank | {k for table in tables for k, v in table.items() if v is None}
        if MAIN not in self._services:
            raise InvalidInput(f"{COMPOSE_FILE} turns `{MAIN}` off; take its `profiles` away")
        for step in settings.steps:
            for used in (*(x.service for x in step.collect), *(x.service for x in step.artifacts)):
                if used and used not in self._services:
                    raise InvalidInput(
                        f"`service` names `{used}`, which {COMPOSE_FILE} does not start; "
                        f"name one of {listed(sorted(self._services))}"
                    )
        if found := list(self._refusals()):
            raise refused(*found)

    def notes(self) -> list[Note]:
        names = sorted(self._unset.difference(self._options.host_variables))
        message = (
            f"The compose file gets no value for {listed(names)}; "
            "add a name to --allow-env to pass your own."
        )
        return [Note(message, ("host_variables",))] if names else []

    def applied(self, trial: Trial, stager: Stager, left_out: Sequence[Path] | None) -> Trial:
        """`left_out` has each SKILL.md in an arm without the skills, and is otherwise None."""
        files = TaskFiles(self._folder, self._bundle, stager, left_out)
        whole = TaskFiles(self._folder, self._bundle, stager, None)
        base = trial.sandbox.task_image
        assert base is not None
        mounts = Mounts(files, self._project.get("configs") or {})
        main, *sidecars = (
            self._container(name, self._image(name, base, files, whole), mounts)
            for name in (MAIN, *sorted(self._services.keys() - {MAIN}))
        )
        main = replace(
            main,
            workdir=self._settings.workdir or self._services[MAIN].get("working_dir"),
            cpus=main.cpus or base.cpus,
            sidecars=tuple(sidecars),
            volumes=tuple(mounts.volumes.items()),
        )
        sandbox = replace(trial.sandbox, task_image=main)
        if own := _memory_mb(self._services[MAIN]):
            sandbox = replace(sandbox, memory_mb=math.ceil(limit(own, self._options, "memory_mb")))
        if own := _limit(self._services[MAIN], "pids_limit", "pids"):
            sandbox = replace(sandbox, processes=min(sandbox.processes, int(own)))
        if self._services[MAIN].get("network_mode") == "none" and not sidecars:
            sandbox = replace(sandbox, network=False)
        secrets = tuple(sorted({*trial.secrets, *self._secrets}))
        # Harbor copies `environment/` in only for a task that has no compose file.
        return replace(trial, sandbox=sandbox, files=(), secrets=secrets)

    def _refusals(self) -> Iterator[Refusal]:
        yield from refusals(self._project | {"services": {}})
        here = _ARCHITECTURES.get(machine := platform.machine().lower(), machine)
        for name, service in self._services.items():
            at = ("services", name)
            # Its mounts are judged when they are followed. What holds a `$` now is plain text.
            mounts = [each | {"source": ""} for each in service.get("volumes") or ()]
            yield from service_refusals(name, _without_dollars(service | {"volumes": mounts}))
            if (wanted := service.get("platform")) and wanted.split("/")[:2] != ["linux", here]:
                yield Refusal(at, f"the platform `{wanted}` for `{named(at)}`")
            for key, value in service.items():
                if key not in (*_TAKE_SECRETS, *_UNUSED) and _holds_secret(value):
                    need = f"a host variable for `{named((*at, key))}`"
                    yield Refusal(at, need, "pass it under `environment`")
        if any(_waits_for_end(each, MAIN) for each in self._services.values()):
            yield Refusal((), f"a service that waits for `{MAIN}` to end")

    def _image(self, name: str, base: TaskImage, files: TaskFiles, whole: TaskFiles) -> TaskImage:
        """A service may name the image that another one builds."""
        blank = TaskImage(build_timeout_s=base.build_timeout_s)
        service = self._services[name]
        image, build = service.get("image"), service.get("build")
        if not build:
            builders = (
                n for n, s in self._services.items() if s.get("build") and _builds(n, s, image)
            )
            if other := next(builders, None):
                return self._image(other, base, files, whole)
        if not build or (name == MAIN and image and image == self._settings.image):
            return replace(blank, image=image, context=base.context if name == MAIN else ())
        at: Keys = ("services", name, "build")
        top = whole.path(build["context"], at)
        dockerfile, added = self._dockerfile(build, whole, at)
        if dockerfile is None:
            if name == MAIN and image and image != _MAIN_IMAGE:
                return replace(blank, image=image)
            raise InvalidInput(
                f"`{named(at)}` in {COMPOSE_FILE} finds no {build.get('dockerfile', 'Dockerfile')} "
                f"in {top}/; add it, or give the service an `image`"
            )
        args = tuple((k, v) for k, v in (build.get("args") or {}).items() if v is not None)
        full = replace(
            blank,
            context=(*whole.folder(top), *added),
            dockerfile=dockerfile,
            build_args=args,
            target=build.get("target"),
        )
        text = text_of(full.context, dockerfile) or ""
        place = COMPOSE_FILE if added else posixpath.normpath(f"{top}/{dockerfile}")
        for line, need, remedy in build_refusals(text, full.target, dict(args)):
            raise InvalidInput(Obstacle(need, remedy, file=place, line=0 if added else line).reason)
        if (kept := (*files.folder(top), *added)) == full.context:
            return full
        return replace(full, context=with_stand_ins(kept, full.context, full))

    def _dockerfile(
        self, build: Mapping[str, Any], files: TaskFiles, at: Keys
    ) -> tuple[str | None, tuple[File, ...]]:
        """Its path in the context, and the file to add if it is not there."""
        if inline := build.get("dockerfile_inline"):
            return _ADDED_DOCKERFILE, (File(_ADDED_DOCKERFILE, inline.encode()),)
        written = build.get("dockerfile") or "Dockerfile"
        start = "" if written.startswith(TASK) else build["context"]
        path = files.path(posixpath.normpath(posixpath.join(start, written)), at)
        if (file := files.file(path)) is None:
            return None, ()
        within = posixpath.relpath(f"/{path}", f"/{files.path(build['context'], at)}")
        if within.startswith("../"):
            return _ADDED_DOCKERFILE, (file._replace(path=_ADDED_DOCKERFILE),)
        return within, ()

    def _container(self, name: str, image: TaskImage, mounts: Mounts) -> TaskImage:
        given = self._services[name]
        mounted, mode = mounts.of(name, given), given.get("network_mode") or ""
        env = {k: v for k, v in (given.get("environment") or {}).items() if v is not None}
        if mounted.copied and given.get("read_only"):
            at = ("services", name, "read_only")
            need = f"a single mounted file together with `{named(at)}`"
            raise refused(Refusal(at, need, "mount its folder"))
        policy = (given.get("deploy") or {}).get("restart_policy") or {}
        restart = policy.get("condition", "any") if policy else given.get("restart") or "no"
        processes = _limit(given, "pids_limit", "pids")
        service = Service(
            name,
            env=tuple((env | self._env if name == MAIN else env).items()),
            user=given.get("user") or None,
            workdir=given.get("working_dir"),
            health=_health(given.get("healthcheck") or {}),
            depends_on=tuple(
                Dependency(other, how["condition"])
                for other, how in (given.get("depends_on") or {}).items()
                if other in self._services  # An optional one may be turned off.
            ),
            networks=tuple(self._attachments(name)) if len(self._services) > 1 else (),
            network_of=mode.removeprefix("service:") if mode.startswith("service:") else None,
            offline=mode == "none",
            mounts=mounted.volumes,
            tmpfs=mounted.tmpfs,
            hostname=given.get("hostname"),
            extra_hosts=tuple(map(_host, given.get("extra_hosts") or ())),
            shm_bytes=int(given.get("shm_size") or 0) or None,
            ulimits=tuple(_ulimit(*each) for each in (given.get("ulimits") or {}).items()),
            groups=tuple(map(str, given.get("group_add") or ())),
            dropped_capabilities=tuple(
                each.upper().removeprefix("CAP_") for each in given.get("cap_drop") or ()
            ),
            no_new_privileges=bool(given.get("security_opt")),
            memory_mb=math.ceil(limit(_memory_mb(given), self._options, "memory_mb")),
            processes=int(processes) if processes else None,
            restart=_RESTARTS.get(restart, restart),
            read_only=bool(given.get("read_only")),
            init=bool(given.get("init")),
            tty=bool(given.get("tty")),
            stdin_open=bool(given.get("stdin_open")),
        )
        entrypoint, command = given.get("entrypoint"), tuple(given.get("command") or ())
        if name == MAIN and (service.tty or service.stdin_open):
            # A shell that waits at a terminal only keeps the container alive.
            if _SHELL.fullmatch(" ".join(entrypoint or ())) and not command:
                entrypoint = ()
            command = KEEP_ALIVE if _SHELL.fullmatch(" ".join(command)) else command
        return replace(
            image,
            cpus=_limit(given, "cpus", "cpus"),
            entrypoint=None if entrypoint is None else tuple(entrypoint),
            command=command,
            service=service,
            copied=mounted.copied,
        )

    def _attachments(self, name: str) -> Iterator[Attachment]:
        service = self._services[name]
        links = (link for each in self._services.values() for link in each.get("links") or ())
        names = [name, service.get("container_name"), service.get("hostname")]
        names += [link.partition(":")[2] for link in links if link.partition(":")[0] == name]
        for network, place in (service.get("networks") or {}).items():
            aliases = dict.fromkeys(filter(None, [*names, *((place or {}).get("aliases") or ())]))
            internal = bool(self._project["networks"][network].get("internal"))
            yield Attachment(network, tuple(aliases), internal)


def _harbor_variables(settings: TaskSettings) -> dict[str, str]:
    """A limit of 0 is none."""
    variables = {
        "MAIN_IMAGE_NAME": _MAIN_IMAGE,
        "CPUS": f"{settings.cpus or 0:g}",
        "MEMORY": f"{min(settings.memory_mb or 0, 1 << 30):.0f}M",
    }
    for name, folder in LOGS.items():
        variables |= {f"ENV_{name}_PATH": folder, f"HOST_{name}_PATH": f"{HOST_LOGS}{folder}"}
    return variables | ({"PREBUILT_IMAGE_NAME": settings.image} if settings.image else {})


def _builds(name: str, service: Mapping[str, Any], image: str) -> bool:
    own = service.get("image") or (_MAIN_IMAGE if name == MAIN else "")
    return own.removesuffix(":latest") == image.removesuffix(":latest")


def _waits_for_end(service: Mapping[str, Any], other: str) -> bool:
    how = (service.get("depends_on") or {}).get(other) or {}
    return how.get("condition") == "service_completed_successfully"


def _without_dollars(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _without_dollars(each) for key, each in value.items()}
    if isinstance(value, list):
        return [_without_dollars(each) for each in value]
    return value.replace("$", "_") if isinstance(value, str) else value


def _holds_secret(value: Any) -> bool:
    if isinstance(value, dict | list):
        return any(
            map(_holds_secret, [*value, *value.values()] if isinstance(value, dict) else value)
        )
    return isinstance(value, str) and "\0" in value


def _limit(service: Mapping[str, Any], key: str, deploy_key: str) -> float | None:
    limits = ((service.get("deploy") or {}).get("resources") or {}).get("limits") or {}
    value = float(limits.get(deploy_key) or service.get(key) or 0)
    return value if value > 0 else None


def _memory_mb(service: Mapping[str, Any]) -> float | None:
    size = _limit(service, "mem_limit", "memory")
    return size and size / (1 << 20)


def _health(check: Mapping[str, Any]) -> Health:
    if check.get("disable"):
        return Health(("NONE",))
    times = (_seconds(check.get(key, "")) for key in ("interval", "timeout", "start_period"))
    interval_s, timeout_s, start_period_s = times
    test = tuple(check.get("test") or ())
    return Health(test, interval_s, timeout_s, start_period_s, check.get("retries") or 0)


def _seconds(duration: str) -> float:
    """Of Go's form, such as `1m30s`."""
    return sum(float(n) * _SECONDS[unit] for n, unit in re.findall(r"([\d.]+)(\D+)", duration))


def _host(entry: str) -> tuple[str, str]:
    name, address = re.split("[=:]", entry, maxsplit=1)
    return name, address


def _ulimit(name: str, value: int | Mapping[str, int]) -> tuple[str, int, int]:
    if isinstance(value, int):
        return name, value, value
    return name, value.get("soft", 0), value.get("hard", 0)
