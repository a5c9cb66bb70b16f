"""What a compose file gives `main`, for a sandbox that is no container."""

import posixpath
from shlex import join

from skilldesk_grading.core.sandbox import File, TaskImage
from skilldesk_grading.core.service import Service
from skilldesk_grading.sandbox.dockerfile import BuildStage
from skilldesk_grading.sandbox.protocol import is_root
from skilldesk_schemas.formats.tasks.settings import Healthcheck

_POLL_S = 0.2


def mounted_files(task_image: TaskImage) -> list[File]:
    """What `main`'s mounts hold at the start, by absolute path."""
    service, volumes = task_image.service or Service(""), dict(task_image.volumes)
    files = [File(path, None) for path, _ in service.tmpfs]
    for mount in sorted(service.mounts, key=lambda each: each.target):
        files.append(File(mount.target, None))
        inside = volumes[mount.volume]
        files += [file._replace(path=posixpath.join(mount.target, file.path)) for file in inside]
    return [*files, *task_image.copied]


def follow_compose(stage: BuildStage, task_image: TaskImage) -> None:
    """Lay `main`'s settings over the image's. A mount hides what the image has in its place."""
    if (service := task_image.service) is None:
        return
    covers = [each.target for each in service.mounts if not each.takes_image_files]
    hidden = tuple(f"{path}/" for path in (*covers, *(path for path, _ in service.tmpfs)))
    shown = (file for file in stage.files if not file.path.startswith(hidden))
    stage.files = [*shown, *mounted_files(task_image)]
    stage.env |= dict(service.env)
    stage.workdir = service.workdir or stage.workdir
    stage.user = "" if service.user else stage.user


def needs_engine(task_image: TaskImage) -> list[str]:
    """What only a container engine can give, each as a phrase for a message."""
    if (service := task_image.service) is None:
        return []
    asked = {
        "user": not is_root(service.user or ""),
        "group_add": service.groups,
        "hostname": service.hostname,
        "extra_hosts": service.extra_hosts,
        "shm_size": service.shm_bytes,
        "ulimits": service.ulimits,
        ":ro": any(each.read_only for each in service.mounts),
    }
    sidecars = (
        f"the service `{each.service.name}`" for each in task_image.sidecars if each.service
    )
    return [*(f"the compose file's `{key}`" for key, value in asked.items() if value), *sidecars]


def healthcheck_of(task_image: TaskImage | None) -> Healthcheck | None:
    """That of `main`, for a sandbox to run as a command."""
    service = task_image.with_secrets().service if task_image else None
    if service is None or not (health := service.health).argv:
        return None
    return Healthcheck(join(health.argv), _POLL_S, health.limit_s, health.patience_s, _POLL_S, 1)
