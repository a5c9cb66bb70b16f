"""One container: its options, its life, and the scripts that run in it. Every call blocks."""

import tarfile
import tempfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path
from threading import Event
from typing import TYPE_CHECKING, Any

from skilldesk_grading.core.sandbox import WORKSPACE, Mount, SandboxSpec
from skilldesk_grading.sandbox import owner
from skilldesk_grading.sandbox.docker import init_process, relay
from skilldesk_grading.sandbox.docker.engine import (
    DEFAULT_IMAGE,
    OWNER_LABEL,
    Stream,
    config_of,
    connect,
    engine_errors,
    remove,
)
from skilldesk_grading.sandbox.docker.job_shell import Exec, JobShell
from skilldesk_grading.sandbox.docker.task_image import has_own_image
from skilldesk_grading.sandbox.mounts import search_path
from skilldesk_grading.sandbox.process_tree import STOP_TIMEOUT_S
from skilldesk_grading.sandbox.protocol import (
    SYSTEM_PATH,
    TASK_WORKDIR,
    Entrypoint,
    Limit,
    SandboxError,
    absolute,
    entrypoint_of,
    thread_limit,
)
from skilldesk_grading.sandbox.supervisor import environment

if TYPE_CHECKING:
    from docker import APIClient

_READ_SCRIPT = 'IFS= read -r -d "" script && eval "$script"'
ROOT = "0:0"
# Docker's defaults, less raw sockets and device nodes. KILL lets process 1 end any user's jobs.
TASK_CAPABILITIES = (
    *("CHOWN", "DAC_OVERRIDE", "FOWNER", "FSETID", "SETFCAP", "SETGID", "SETUID", "SETPCAP"),
    *("KILL", "AUDIT_WRITE", "NET_BIND_SERVICE", "SYS_CHROOT"),
)
_MOUNT_OWNER = 1  # Any user but root.
_CPU_PERIOD = 100_000


class Container:
    def __init__(
        self, spec: SandboxSpec, create: Callable[[dict[str, Any]], str] | None = None
    ) -> None:
        """`create` makes it from its settings, as part of a Compose project, and returns its id."""
        self._create = create
        self._spec = replace(spec, image=spec.image or DEFAULT_IMAGE)
        self._cleanup = ExitStack()
        self._idle: dict[str | None, JobShell] = {}  # By user.

    def start(self) -> None:
        """Call `close` afterwards, even if this fails."""
        api = self._api = self._cleanup.enter_context(closing(connect()))
        with engine_errors("start a container"):
            self.image = _image_settings(api, self._spec)
            settings = _settings(api, self._spec, self.image)
            create = self._create or (lambda given: api.create_container(**given)["Id"])
            self._id = create(settings)
            self._cleanup.callback(self._remove)
            channels = {"stdin": 1, "stdout": 1, "stderr": 1, "stream": 1}
            lifeline = Stream(api.attach_socket(self._id, params=channels))
            self._cleanup.callback(lifeline.close)
            api.start(self._id)
        self._init = self._cleanup.enter_context(closing(init_process.InitProcess(lifeline)))
        self._cleanup.callback(self._close_shells)
        self.links = self._init.links
        if self._spec.mounts:
            self._copy_mounts(self._spec.mounts)

    @property
    def killed_by(self) -> Limit | None:
        return self._init.killed_by

    def close(self) -> None:
        self._cleanup.close()

    def end_processes(self) -> None:
        self._close_shells()
        self._init.end_processes()

    def run(self, job: Exec, cancelled: Event) -> int | Limit:
        self._init.take_limit()  # Forget a limit that was exceeded before this job.
        try:
            who = "" if job.user in (None, ROOT) else f" as `{job.user}`"
            with engine_errors(f"run a command in the container{who}"):
                result = self._run_in_shell(job, cancelled)
        except SandboxError:
            if limit := self._init.take_limit():
                return limit
            self.end_processes()
            raise
        limit = self._init.take_limit()
        if result is None:
            stop = Exec(job.stop, b"", lambda _: None, None, STOP_TIMEOUT_S)
            if not job.stop or self.run(stop, Event()) != 0:
                self.end_processes()
        return limit or ("time" if result is None else result)

    def start_relay(self) -> tuple[Stream, int]:
        """The relay's stream, and its port in the container."""
        with engine_errors("open a port in the container"):
            stream = self._exec(relay.COMMAND, ROOT, self.image.trusted_path)
            return stream, relay.relay_port(stream)

    def spawn(self, script: str, user: str) -> Stream:
        """Starts a script beside any job that is under way. The stream is its input and output."""
        with engine_errors("start a command in the container"):
            stream = self._exec(["bash", "-pc", _READ_SCRIPT], user)
            stream.send(script.encode(errors="replace") + b"\0")
            return stream

    def _exec(self, command: list[str], user: str, path: str | None = None) -> Stream:
        variables = {"PATH": path} if path else None
        made = self._api.exec_create(
            self._id, command, stdin=True, user=user, environment=variables
        )
        stream = Stream(self._api.exec_start(made["Id"], socket=True))
        self._cleanup.callback(stream.close)
        return stream

    def copy_in(self, paths: Iterable[Path], under: str) -> None:
        """Copies a program's files from this machine. Only safe before an agent has run."""
        with self._upload("copy a program into the container") as tar:
            for path in paths:
                source = path if path.is_dir() else path.resolve()  # A library is often a link.
                tar.add(source, f"{under}{path}", filter=_owned_by_root)

    def _copy_mounts(self, mounts: Sequence[Mount]) -> None:
        """They belong to another user, so root, which has no capability, cannot change them."""
        hidden = {path.lstrip("/") for mount in mounts for path in mount.hidden}

        def read_only(info: tarfile.TarInfo) -> tarfile.TarInfo | None:
            info.uid, info.gid, info.uname, info.gname = _MOUNT_OWNER, _MOUNT_OWNER, "", ""
            info.mode = 0o555 if info.mode & 0o100 else 0o444
            return None if info.name in hidden else info

        with self._upload("copy the folders of --mount") as tar:
            for mount in mounts:
                for path in (*mount.paths, *(link for link, _ in mount.links)):
                    tar.add(path, filter=read_only)

    @contextmanager
    def _upload(self, doing: str) -> Iterator[tarfile.TarFile]:
        """An archive to unpack at the root. It may be too large to hold in memory."""
        with tempfile.TemporaryFile() as packed, engine_errors(doing):
            with tarfile.open(fileobj=packed, mode="w") as tar:
                yield tar
            packed.seek(0)
            self._api.put_archive(self._id, "/", packed)

    def _run_in_shell(self, job: Exec, cancelled: Event) -> int | None:
        """The exit status, or None if the job must be ended."""
        user = ROOT if job.user == "root" else job.user
        shell, is_free = self._loaded_shell(user, job), False
        try:
            status, is_free = shell.run(job, lambda: cancelled.is_set() or self._init.failed)
            return status
        finally:
            if not is_free or self._idle.setdefault(user, shell) is not shell:
                shell.close()

    def _loaded_shell(self, user: str | None, job: Exec) -> JobShell:
        if shell := self._idle.pop(user, None):
            with suppress(Exception):  # It may have been killed, and each transport has its types.
                return shell.load(job)
        path = None if user else self.image.trusted_path
        return JobShell(self._api, self._id, user or ROOT, path).load(job)

    def _close_shells(self) -> None:
        while self._idle:
            self._idle.popitem()[1].close()

    def _remove(self) -> None:
        # It exits anyway once its input closes, so a failure here need not spoil the trial.
        with suppress(SandboxError):
            remove(self._api, self._id)


def _owned_by_root(info: tarfile.TarInfo) -> tarfile.TarInfo:
    info.uid = info.gid = 0
    info.mode |= 0o555 if info.mode & 0o100 else 0o444
    return info


@dataclass(frozen=True, slots=True)
class ImageSettings:
    """The working directory, user and PATH of a task's image. The defaults are for evals."""

    workdir: str = WORKSPACE
    user: str = ROOT
    set_home: str = ""  # A shell line for the start of each script, if the image sets no HOME.
    # For our own jobs as root: the image's may start with a folder that the agent can write to.
    trusted_path: str | None = None
    entrypoint: Entrypoint | None = None


def _image_settings(api: "APIClient", spec: SandboxSpec) -> ImageSettings:
    if spec.task_image is None or spec.image is None:
        return ImageSettings()
    config = config_of(api, spec.image)
    variables = _variables(config)
    if service := spec.task_image.service:
        variables |= dict(service.env)
        config["User"] = service.user or config.get("User")
        config["WorkingDir"] = service.workdir or config.get("WorkingDir")
    start = config.get("WorkingDir") or ("/" if has_own_image(spec.task_image) else TASK_WORKDIR)
    # The image of --image only lends its tools.
    declared = (config.get("Entrypoint") or ()) if has_own_image(spec.task_image) else ()
    return ImageSettings(
        absolute(spec.task_image.workdir or ".", start),
        config.get("User") or ROOT,
        # Podman would give every user the first process's home.
        "" if "HOME" in variables else "unset HOME; export HOME=~",
        ":".join(filter(None, (SYSTEM_PATH, variables.get("PATH")))),
        entrypoint_of(spec.task_image, declared, start),
    )


def _variables(config: dict[str, Any]) -> dict[str, str]:
    return dict(pair.partition("=")[::2] for pair in config.get("Env") or ())


def cpu_limit(cpus: float | None) -> dict[str, Any]:
    """As a quota, since Docker refuses a count above the machine's."""
    if not cpus:
        return {}
    return {"cpu_period": _CPU_PERIOD, "cpu_quota": max(1000, round(cpus * _CPU_PERIOD))}


def _settings(api: "APIClient", spec: SandboxSpec, image: ImageSettings) -> dict[str, Any]:
    from docker.types import LogConfig

    variables: dict[str, str] = {}
    rights: dict[str, Any] = {"cap_add": list(TASK_CAPABILITIES)}
    if spec.task_image is None:
        variables = environment("", "") | {"USER": "root"}
        del variables["PATH"]  # The image knows where its programs are.
        if spec.mounts and spec.image:
            own = _variables(config_of(api, spec.image)).get("PATH", SYSTEM_PATH)
            variables["PATH"] = search_path(spec.mounts, own)
        rights = {"security_opt": ["no-new-privileges"]}
    else:
        rights |= cpu_limit(spec.task_image.cpus)
    start = image.entrypoint.workdir if image.entrypoint else image.workdir
    return {
        "image": spec.image,
        "entrypoint": ["bash", "-pc", init_process.script(spec.processes, image.workdir, start)],
        "user": ROOT,
        "working_dir": "/",
        "hostname": "sandbox",
        "environment": variables,
        "use_config_proxy": False,  # The user's proxy addresses may hold passwords.
        "healthcheck": {"test": ["NONE"]},
        "stdin_open": True,
        "stop_timeout": 0,
        "labels": {OWNER_LABEL: owner.tag()},
        "host_config": api.create_host_config(
            auto_remove=True,
            network_mode="default" if spec.network else "none",
            cap_drop=["ALL"],
            mem_limit=f"{spec.memory_mb}m",
            memswap_limit=f"{spec.memory_mb}m",
            pids_limit=thread_limit(spec.processes),
            log_config=LogConfig(type="none"),
            **rights,
        ),
    }
