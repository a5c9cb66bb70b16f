"""Pick a sandbox that works on this machine, and open it."""

import os
import shutil
import sys
from collections.abc import Callable
from contextlib import AbstractAsyncContextManager, nullcontext
from dataclasses import dataclass
from functools import partial

from skilldesk_grading.core.clients import safe_path
from skilldesk_grading.core.errors import InvalidInput, Unavailable
from skilldesk_grading.core.options import SANDBOXES
from skilldesk_grading.core.sandbox import LOGIN_SANDBOX, SandboxSpec
from skilldesk_grading.core.threads import finish_in_thread
from skilldesk_grading.sandbox import bubblewrap, folder
from skilldesk_grading.sandbox.advice import NO_SANDBOX_RISK, isolating, or_bubblewrap
from skilldesk_grading.sandbox.docker.engine import probe
from skilldesk_grading.sandbox.docker.sandbox import make_docker_ready, open_container
from skilldesk_grading.sandbox.files import FilesSandbox
from skilldesk_grading.sandbox.mounts import MAX_COPIED_BYTES, fault_of, search_path
from skilldesk_grading.sandbox.protocol import Sandbox, SandboxError
from skilldesk_grading.sandbox.shell import Host, StartingState, open_shell

_NAMESPACE_REMEDY = (
    "It needs user namespaces. Where AppArmor restricts them, as on Ubuntu 24.04, put "
    "`profile bwrap /usr/bin/bwrap flags=(unconfined) { userns, }` in /etc/apparmor.d/bwrap and "
    "run `sudo systemctl reload apparmor`. In a container, allow namespaces when you start it."
)
_FILES_NOTE = "The `files` sandbox has no shell: the agent can only read, write and edit files."
_NONE_NOTE = f"No sandbox: {NO_SANDBOX_RISK}."


@dataclass(frozen=True, slots=True)
class SandboxChoice:
    name: str
    note: str = ""  # What the user should know before the run.
    # Where `auto` found none with a shell: why not, each with its remedy. The engine's is last.
    obstacles: tuple[str, ...] = ()


def choose_sandbox(requested: str) -> SandboxChoice:
    match requested:
        case "auto":
            return _best()
        case "bubblewrap":
            if problem := _bubblewrap_problem():
                brief = "bubblewrap cannot run here; set --sandbox to auto"
                raise Unavailable(problem, ("sandbox",), brief=brief)
            return SandboxChoice("bubblewrap")
        case "docker":
            return SandboxChoice("docker", probe())
        case "files":
            return SandboxChoice("files", _FILES_NOTE)
        case "none":
            if sys.platform == "win32" or not shutil.which("bash"):
                raise Unavailable(
                    "With --sandbox set to none, a run needs bash on Linux, macOS or WSL. "
                    "The `files` sandbox needs nothing.",
                    ("sandbox",),
                    brief="running with no sandbox needs bash; choose the `files` sandbox",
                )
            return SandboxChoice("none", _NONE_NOTE)
    raise _unknown(requested)


async def make_ready(spec: SandboxSpec, report: Callable[[str], None]) -> SandboxSpec:
    """Do once what every trial would otherwise wait for. Raise `Unavailable` if it fails."""
    if problem := _task_image_problem(spec):
        raise Unavailable(problem, ("sandbox",))
    await finish_in_thread(folder.sweep)
    spec = await make_docker_ready(spec, report) if spec.name == "docker" else spec
    if spec.mounts:
        report("Trying the mounted tools")
        await _try_mounts(spec)
    return spec


async def _try_mounts(spec: SandboxSpec) -> None:
    """A tool that cannot start would look like the skill's failure."""
    remedy = f"put the tools in an image for --image{or_bubblewrap()}"
    if spec.name != "docker":
        remedy = "make it anew from an interpreter that has all its libraries in one folder"
    elif sum(mount.size for mount in spec.mounts) > MAX_COPIED_BYTES:
        limit = f"{MAX_COPIED_BYTES >> 30} GB, the limit for what is copied into each container"
        raise Unavailable(f"--mount lends over {limit}; {remedy}", ("mounts", "image"))
    try:
        async with open_sandbox(spec) as sandbox:
            for mount in spec.mounts:
                if fault := await fault_of(mount, sandbox):
                    message = f"--mount {mount.folder} does not work in {spec.name}: {fault}"
                    raise Unavailable(f"{message}; {remedy}", ("mounts",))
    except SandboxError as error:
        raise Unavailable(f"--mount does not work in {spec.name}: {error}", ("mounts",)) from None


def open_sandbox(spec: SandboxSpec) -> AbstractAsyncContextManager[Sandbox]:
    """Leaves no process and no temporary folder, after an error or a cancellation too."""
    if problem := _task_image_problem(spec):
        raise SandboxError(problem)
    spec = spec.with_secrets()
    if spec.name == LOGIN_SANDBOX:
        return open_shell(partial(Host, path=safe_path()), StartingState())
    match spec.name:
        case "bubblewrap":
            return bubblewrap.open_bubblewrap(spec)
        case "docker":
            return open_container(spec)
        case "files":
            return nullcontext(FilesSandbox())
        case "none":
            path = search_path(spec.mounts, os.getenv("PATH", os.defpath))
            return open_shell(partial(Host, path=path), StartingState())
    raise _unknown(spec.name)


def _task_image_problem(spec: SandboxSpec) -> str | None:
    if spec.task_image is None or spec.name not in ("files", "none"):
        return None
    return (
        f"the `{spec.name}` sandbox cannot give a task its own paths, such as /app and /tests; "
        f"set --sandbox to {isolating()}"
    )


def _best() -> SandboxChoice:
    problems = []
    for name in ("bubblewrap", "docker") if sys.platform == "linux" else ("docker",):
        try:
            return choose_sandbox(name)
        except Unavailable as problem:
            problems.append(str(problem))
    return SandboxChoice("files", _FILES_NOTE, tuple(problems))


def _unknown(name: str) -> InvalidInput:
    names = f"{', '.join(SANDBOXES[:-1])} or {SANDBOXES[-1]}"
    return InvalidInput(f"There is no sandbox `{name}`. Use {names}.", ("sandbox",))


def _bubblewrap_problem() -> str | None:
    if sys.platform != "linux":
        return "bubblewrap runs only on Linux and WSL 2. Set --sandbox to auto."
    if not shutil.which("bwrap"):
        return "bubblewrap is not installed. Run `sudo apt install bubblewrap`, or the like."
    if failure := bubblewrap.probe():
        return f"bubblewrap is installed but did not start ({failure}). {_NAMESPACE_REMEDY}"
    return None
