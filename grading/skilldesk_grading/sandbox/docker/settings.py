"""The options with which a container is created. For a task, its image decides some of them."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from skilldesk_grading.core.sandbox import WORKSPACE, SandboxSpec
from skilldesk_grading.sandbox import owner
from skilldesk_grading.sandbox.docker import engine, images, init_process
from skilldesk_grading.sandbox.docker.task_image import has_own_image
from skilldesk_grading.sandbox.paths import SYSTEM_PATH, TASK_WORKDIR, absolute
from skilldesk_grading.sandbox.supervisor import environment

if TYPE_CHECKING:
    from docker import APIClient

ROOT = "0:0"
# Docker's defaults, less raw sockets and device nodes. KILL lets process 1 end any user's jobs.
_TASK_CAPABILITIES = (
    *("CHOWN", "DAC_OVERRIDE", "FOWNER", "FSETID", "SETFCAP", "SETGID", "SETUID", "SETPCAP"),
    *("KILL", "AUDIT_WRITE", "NET_BIND_SERVICE", "SYS_CHROOT"),
)
_CPU_PERIOD = 100_000


@dataclass(frozen=True, slots=True)
class ImageSettings:
    """The working directory, user and PATH of a task's image. The defaults are for evals."""

    workdir: str = WORKSPACE
    user: str = ROOT
    home_follows_user: bool = False
    # For our own jobs as root: the image's may start with a folder that the agent can write to.
    trusted_path: str | None = None


def image_settings(api: "APIClient", spec: SandboxSpec) -> ImageSettings:
    if spec.task_image is None or spec.image is None:
        return ImageSettings()
    config = images.config_of(api, spec.image)
    variables = dict(pair.partition("=")[::2] for pair in config.get("Env") or ())
    start = config.get("WorkingDir") or ("/" if has_own_image(spec.task_image) else TASK_WORKDIR)
    return ImageSettings(
        absolute(spec.task_image.workdir or ".", start),
        config.get("User") or ROOT,
        "HOME" not in variables,
        ":".join(filter(None, (SYSTEM_PATH, variables.get("PATH")))),
    )


def settings(api: "APIClient", spec: SandboxSpec, image: ImageSettings) -> dict[str, Any]:
    from docker.types import LogConfig

    variables: dict[str, str] = {}
    rights: dict[str, Any] = {"cap_add": list(_TASK_CAPABILITIES)}
    if spec.task_image is None:
        variables = environment("", "") | {"USER": "root"}
        del variables["PATH"]  # The image knows where its programs are.
        rights = {"security_opt": ["no-new-privileges"]}
    elif spec.task_image.cpus:
        # As a quota, since Docker refuses a count above the machine's.
        quota = max(1000, round(spec.task_image.cpus * _CPU_PERIOD))
        rights |= {"cpu_period": _CPU_PERIOD, "cpu_quota": quota}
    return {
        "image": spec.image,
        "entrypoint": ["bash", "-pc", init_process.script(spec.processes, image.workdir)],
        "user": ROOT,
        "working_dir": "/",
        "hostname": "sandbox",
        "environment": variables,
        "use_config_proxy": False,  # The user's proxy addresses may hold passwords.
        "healthcheck": {"test": ["NONE"]},
        "stdin_open": True,
        "stop_timeout": 0,
        "labels": {engine.OWNER_LABEL: owner.tag()},
        "host_config": api.create_host_config(
            auto_remove=True,
            network_mode="default" if spec.network else "none",
            cap_drop=["ALL"],
            mem_limit=f"{spec.memory_mb}m",
            memswap_limit=f"{spec.memory_mb}m",
            # This counts threads, and is for what grows faster than the init process looks.
            pids_limit=max(4096, 8 * spec.processes),
            log_config=LogConfig(type="none"),
            **rights,
        ),
    }
