"""What a task's Dockerfile would have run, had the sandbox been able to build it."""

from skilldesk_grading.core.text import counted
from skilldesk_grading.core.trial import Trial
from skilldesk_grading.sandbox.dockerfile import recipe_of


def skipped_runs(trial: Trial) -> str:
    """The remark for a reward below 1, or "" if nothing was skipped."""
    if trial.sandbox.name != "bubblewrap":
        return ""
    separate = filter(None, (step.verifier.environment for step in trial.steps))
    images = {trial.sandbox.task_image, *(own.task_image for own in separate if own.has_tests)}
    if not (runs := sum(len(recipe_of(image).commands) for image in images if image)):
        return ""
    return f"bubblewrap skipped {counted(runs, '`RUN` line')}, so docker may give more"
