"""What bubblewrap could not give a task, and so may have cost it its reward."""

import re
from collections.abc import Iterable

from skilldesk_grading.core.sandbox import File, SandboxSpec
from skilldesk_grading.core.text import counted
from skilldesk_grading.core.trial import Trial
from skilldesk_grading.sandbox.dockerfile import recipe_of

_LOCAL = re.compile(
    rb"""(https?://)?(?:localhost|127\.0\.0\.1)(?![\w.])(?:(?::|["'], *)(\d+)|(:))?"""
)


def closed_port(spec: SandboxSpec, tests: Iterable[File]) -> str:
    """The remark for tests that call a port which only the host's root may serve, or ""."""
    if spec.name != "bubblewrap" or not spec.network:
        return ""
    for file in tests:
        for scheme, port, unknown in _LOCAL.findall(file.content or b""):
            if len(port) < 5 and (int(port) < 1024 if port else scheme and not unknown):
                return (
                    "with --allow-network, bubblewrap cannot serve a port below 1024, "
                    "so docker may give more"
                )
    return ""


def skipped_runs(trial: Trial) -> str:
    """The remark for a reward below 1, or "" if nothing was skipped."""
    if trial.sandbox.name != "bubblewrap":
        return ""
    separate = trial.separate_verifiers
    images = {trial.sandbox.task_image, *(own.task_image for own in separate if own.has_tests)}
    if not (runs := sum(len(recipe_of(image).commands) for image in images if image)):
        return ""
    return f"bubblewrap skipped {counted(runs, '`RUN` line')}, so docker may give more"
