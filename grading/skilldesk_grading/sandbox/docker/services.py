"""A trial's Compose project: its networks, its volumes, and the containers beside `main`."""

import asyncio
import secrets
from collections.abc import AsyncIterator, Callable, Iterable, Mapping
from contextlib import ExitStack, asynccontextmanager, closing
from dataclasses import replace
from graphlib import TopologicalSorter
from threading import Event
from typing import Any, TypeVar

from skilldesk_grading.core.sandbox import SandboxSpec, Snapshot, TaskImage
from skilldesk_grading.core.service import Dependency, Service
from skilldesk_grading.core.threads import finish_in_thread
from skilldesk_grading.sandbox import owner
from skilldesk_grading.sandbox.docker.container import TASK_CAPABILITIES, cpu_limit
from skilldesk_grading.sandbox.docker.engine import (
    OWNER_LABEL,
    config_of,
    connect,
    engine_errors,
    is_podman,
)
from skilldesk_grading.sandbox.docker.leftovers import PROJECT_LABEL, RANK_LABEL, removed_afterwards
from skilldesk_grading.sandbox.docker.service_container import (
    ServiceContainer,
    health_in,
    put_files,
)
from skilldesk_grading.sandbox.docker.task_image import image_for
from skilldesk_grading.sandbox.protocol import Completed, SandboxError
from skilldesk_schemas.formats.tasks.compose import MAIN

T = TypeVar("T")
_SEED = "/.skilldesk-volumes"
_PROCESSES = 4096


class Project:
    """Every name in the engine starts with a random one, so that no two trials meet."""

    def __init__(self, spec: SandboxSpec, main: TaskImage, images: Mapping[str, str]) -> None:
        self._spec, self._main, self._images = spec, main, images
        self._all = {_service(each).name: each for each in (main, *main.sidecars)}
        self._name = f"skilldesk-{secrets.token_hex(6)}"
        self._labels = {OWNER_LABEL: owner.tag(), PROJECT_LABEL: self._name}
        self._networks: dict[str, str] = {}
        self._volumes: dict[str, str] = {}
        self._running: dict[str, ServiceContainer] = {}
        self._cleanup = ExitStack()

    def start(self, cancelled: Event) -> None:
        """Start what can run before `main`. Call `close` afterwards, even if this fails."""
        self._api = self._cleanup.enter_context(closing(connect()))
        if self._main.sidecars or self._main.volumes:
            self._cleanup.enter_context(removed_afterwards(self._name))
        with engine_errors("make the task's networks"):
            self._make_networks()
        with engine_errors("make the task's volumes"):
            self._make_volumes()
        self._start_sidecars(cancelled)
        self._wait_for(_service(self._main).depends_on, cancelled)

    def close(self) -> None:
        self._cleanup.close()

    def create_main(self, settings: dict[str, Any]) -> str:
        container = self._create(self._main, settings)
        service, config = _service(self._main), config_of(self._api, self._images[MAIN])
        main = self._running[MAIN] = self._watched(service, container)
        main.user = service.user or config.get("User") or ""
        main.workdir = service.workdir or config.get("WorkingDir") or ""
        return container

    async def finish_starting(self) -> None:
        def finish(cancelled: Event) -> None:
            self._start_sidecars(cancelled)
            for container in self._running.values():
                container.wait_until_healthy(cancelled)
            for container in self._running.values():
                if not container.restarts:
                    container.check()

        await _in_thread(finish)

    async def check(self) -> None:
        for name in sorted(self._running.keys() - {MAIN}):
            await finish_in_thread(self._running[name].check)

    async def run(
        self, service: str, command: str, *, timeout_s: float, user: str | None
    ) -> Completed:
        container, argv = self._running[service], ("sh", "-c", command)
        return await _in_thread(lambda stop: container.run(argv, timeout_s, user or "", stop))

    async def fetch(self, service: str, path: str) -> Snapshot:
        return await finish_in_thread(lambda: self._running[service].fetch(path))

    def _make_networks(self) -> None:
        places = (place for each in self._all.values() for place in _service(each).networks)
        for network, internal in {place.network: place.internal for place in places}.items():
            internal = internal or not self._spec.network
            # Podman routes between networks unless told not to. Docker does not, but leaves the
            # host an address on an internal one.
            if is_podman(self._api):
                options = {"isolate": "true"}
            else:
                options = {"com.docker.network.bridge.inhibit_ipv4": "true"} if internal else {}
            name = self._networks[network] = f"{self._name}-{len(self._networks)}"
            self._api.create_network(
                name, "bridge", options, internal=internal, labels=self._labels
            )

    def _make_volumes(self) -> None:
        from docker.types import Mount

        mounts, files = [], {}
        for key, content in self._main.volumes:
            name = self._volumes[key] = f"{self._name}-{len(self._volumes)}"
            self._api.create_volume(name, labels=self._labels)
            if content:
                mounts.append(Mount(f"{_SEED}/{name}", name))
                files[f"{_SEED}/{name}"] = content
        if files:  # Through a container that never starts, as a service's mount may be read-only.
            seed = self._api.create_container(
                self._images[MAIN],
                entrypoint=["true"],
                labels=self._labels,
                use_config_proxy=False,
                host_config=self._api.create_host_config(mounts=mounts, network_mode="none"),
            )
            for folder, content in files.items():  # Podman finds a volume only by the top folder.
                put_files(self._api, seed["Id"], folder, content)

    def _start_sidecars(self, cancelled: Event) -> None:
        """All that have not started, but for those that need `main` while it has not."""
        needs = {
            name: {each.service for each in _service(image).depends_on}
            for name, image in self._all.items()
        }
        for name in TopologicalSorter(needs).static_order():
            if name != MAIN and name not in self._running and needs[name] <= self._running.keys():
                image = self._all[name]
                self._wait_for(_service(image).depends_on, cancelled)
                with engine_errors(f"start the service `{name}`"):
                    container = self._create(image, self._sidecar_settings(image))
                    self._api.start(container)
                    self._running[name] = self._watched(_service(image), container)

    def _wait_for(self, dependencies: Iterable[Dependency], cancelled: Event) -> None:
        for name, condition in dependencies:
            container = self._running[name]
            if condition == "service_completed_successfully":
                container.wait_for_end(self._main.build_timeout_s, cancelled)
                container.health = container.health._replace(test=())
            elif condition == "service_healthy":
                if not container.health.argv:
                    raise SandboxError(
                        f"The service `{name}` is waited for until it is healthy, but has no "
                        "health check; give it a `healthcheck`"
                    )
                container.wait_until_healthy(cancelled)

    def _watched(self, service: Service, container: str) -> ServiceContainer:
        watched = ServiceContainer(self._api, service.name, container)
        watched.health = health_in(self._api, self._images[service.name], container, service.health)
        watched.restarts = service.restart != "no"
        return watched

    def _sidecar_settings(self, image: TaskImage) -> dict[str, Any]:
        from docker.types import LogConfig

        service = _service(image)
        config = config_of(self._api, self._images[service.name])
        # Worked out here, as engines differ over an empty entrypoint.
        argv = [*(config.get("Entrypoint") or ()), *(image.command or config.get("Cmd") or ())]
        if image.entrypoint is not None:
            argv = [*image.entrypoint, *image.command]
        if not argv:
            raise SandboxError(f"The service `{service.name}` has nothing to run; add a `command`")
        dropped = set(service.dropped_capabilities)
        policy, _, count = service.restart.partition(":")
        return {
            "image": self._images[service.name],
            "entrypoint": argv[:1],
            "command": argv[1:],
            "user": service.user,
            "working_dir": service.workdir,
            "environment": {},
            "use_config_proxy": False,
            "healthcheck": {"test": ["NONE"]} if service.health.test else None,
            "tty": service.tty,
            "stdin_open": service.stdin_open,
            "detach": True,
            "stop_signal": "SIGKILL",
            "host_config": self._api.create_host_config(
                network_mode="default" if self._spec.network else "none",
                cap_drop=["ALL"],
                cap_add=[each for each in TASK_CAPABILITIES if not dropped & {"ALL", each}],
                mem_limit=f"{service.memory_mb}m",
                memswap_limit=f"{service.memory_mb}m",
                pids_limit=service.processes or _PROCESSES,
                restart_policy={"Name": policy, "MaximumRetryCount": int(count or 0)},
                read_only=service.read_only,
                init=service.init or None,
                log_config=LogConfig(type="json-file", config={"max-size": "1m"}),
                **cpu_limit(image.cpus),
            ),
        }

    def _create(self, image: TaskImage, settings: dict[str, Any]) -> str:
        """Add what `main` and a sidecar have in common to the settings, and create it."""
        api, service, host = self._api, _service(image), settings["host_config"]
        settings["labels"] = self._labels | {RANK_LABEL: f"{len(self._running):04}"}
        settings["environment"] = settings["environment"] | dict(service.env)
        settings["hostname"] = service.hostname or settings.get("hostname")
        host.update({key: value for key, value in self._host_settings(service).items() if value})
        joined = [(self._networks[each.network], list(each.aliases)) for each in service.networks]
        if service.network_of:
            host["NetworkMode"] = f"container:{self._running[service.network_of].id}"
            settings["hostname"] = None
        elif service.offline:
            host["NetworkMode"] = "none"
        for name, aliases in joined[:1]:  # Older engines take only one at creation.
            endpoint = api.create_endpoint_config(aliases=aliases)
            settings["networking_config"] = {"EndpointsConfig": {name: endpoint}}
            host["NetworkMode"] = name
        container = str(api.create_container(**settings)["Id"])
        for name, aliases in joined[1:]:
            api.connect_container_to_network(container, name, aliases=aliases)
        if image.copied:
            put_files(api, container, "/", image.copied)
        return container

    def _host_settings(self, service: Service) -> dict[str, Any]:
        from docker.types import Mount, Ulimit

        return {
            "Mounts": [
                Mount(
                    each.target,
                    self._volumes[each.volume],
                    read_only=each.read_only,
                    no_copy=not each.takes_image_files,
                )
                for each in service.mounts
            ],
            "Tmpfs": dict(service.tmpfs),
            "ExtraHosts": [f"{name}:{address}" for name, address in service.extra_hosts],
            "ShmSize": service.shm_bytes,
            "Ulimits": [Ulimit(name=n, soft=soft, hard=hard) for n, soft, hard in service.ulimits],
            "GroupAdd": list(service.groups),
            "SecurityOpt": ["no-new-privileges"] if service.no_new_privileges else None,
        }


@asynccontextmanager
async def open_project(spec: SandboxSpec) -> AsyncIterator[Project | None]:
    """None without a compose file. `spec.image` is the id of `main`'s image."""
    if (main := spec.task_image) is None or main.service is None or spec.image is None:
        yield None
        return
    images = {MAIN: spec.image}
    builds = {
        _service(each).name: asyncio.create_task(_image(spec, each)) for each in main.sidecars
    }
    try:
        images |= {name: await build for name, build in builds.items()}
    finally:
        for build in builds.values():
            build.cancel()
        await asyncio.gather(*builds.values(), return_exceptions=True)
    project = Project(spec, main, images)
    try:
        await _in_thread(project.start)
        yield project
    finally:
        await finish_in_thread(project.close)


async def _image(spec: SandboxSpec, sidecar: TaskImage) -> str:
    try:
        return await image_for(replace(spec, task_image=sidecar), sidecar)
    except SandboxError as error:
        raise SandboxError(f"Service `{_service(sidecar).name}`: {error}", error.remedy) from None


async def _in_thread(work: Callable[[Event], T]) -> T:
    cancelled = Event()
    return await finish_in_thread(lambda: work(cancelled), cancelled)


def _service(image: TaskImage) -> Service:
    assert image.service is not None
    return image.service
