"""What a sandbox on a host folder starts with."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from skilldesk_grading.core.sandbox import WORKSPACE, File, TaskImage
from skilldesk_grading.sandbox import dockerfile
from skilldesk_grading.sandbox.bubblewrap import host_mounts
from skilldesk_grading.sandbox.paths import SYSTEM_PATH, absolute
from skilldesk_grading.sandbox.protocol import SandboxError


@dataclass(frozen=True, slots=True)
class Layout:
    workdir: str = WORKSPACE
    files: tuple[File, ...] = (File(WORKSPACE, None),)
    variables: Mapping[str, str] = field(default_factory=dict)


def layout_of(task_image: TaskImage) -> Layout:
    """A task's paths and variables, less what `host_mounts.not_applied` names."""
    stage = dockerfile.read(task_image.context).last
    if stage.faults:
        raise SandboxError(f"Could not follow the task's Dockerfile: {'; '.join(stage.faults)}")
    workdir = absolute(task_image.workdir or ".", stage.workdir)
    search = filter(None, f"{stage.env['PATH']}:{SYSTEM_PATH}".split(":"))
    variables = {"HOME": "/root", **stage.env, "PATH": ":".join(dict.fromkeys(search))}
    wanted = [File(absolute(variables["HOME"], "/"), None), *stage.files, File(workdir, None)]
    files = (file._replace(path=path) for file in wanted if (path := host_mounts.place(file.path)))
    return Layout(host_mounts.place(workdir) or workdir, tuple(files), variables)
