"""Decides which sandbox each trial runs in."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from skilldesk_grading.core.errors import Unavailable
from skilldesk_grading.core.options import Options
from skilldesk_grading.core.plan import Note, Plan
from skilldesk_grading.core.sandbox import TaskImage
from skilldesk_grading.core.text import counted
from skilldesk_grading.core.trial import Trial
from skilldesk_grading.engine.login import confined
from skilldesk_grading.engine.no_shell import sandbox_note, shell_refusal
from skilldesk_grading.sandbox.advice import isolating
from skilldesk_grading.sandbox.bubblewrap import not_applied
from skilldesk_grading.sandbox.choose import SandboxChoice, choose_sandbox
from skilldesk_grading.sandbox.docker.engine import SlowEngine
from skilldesk_grading.summary.kinds import RUN_KINDS
from skilldesk_schemas.formats.tasks.requirements import sidecar_reason


def place(plans: Sequence[Plan], options: Options) -> list[Plan]:
    """Raise `Unavailable` if a plan has nowhere to run. A plan's trials all share one kind."""
    if options.login:
        return confined(plans)
    choices: dict[tuple[str, bool], SandboxChoice] = {}
    placed = []
    for plan in plans:
        task_images = {
            _task_name(plan, t): t.sandbox.task_image
            for t in reversed(plan.trials)
            if t.sandbox.task_image
        }
        images = [*task_images.values(), *(i for t in plan.trials for i in _verifier_images(t))]
        wish = plan.options.sandbox, any(map(_has_image, images))
        choice = choices[wish] = choices.get(wish) or _choose(*wish, options)
        if choice.name == "files" and plan.shell_reason:
            raise shell_refusal(plan, choice)
        if choice.name == "none" and task_images:
            raise Unavailable(
                f"a task needs paths of its own; set --sandbox to {isolating()}", ("sandbox",)
            )
        if choice.name == "bubblewrap":
            plan, task_images = _without_sidecars(plan, task_images)
        wants_shell = RUN_KINDS[plan.kind].summary.wants_shell
        notes = [sandbox_note(plan, choice)] if choice.note and wants_shell else []
        notes += _left_out(plan, task_images) if choice.name == "bubblewrap" else ()
        specs = {spec: replace(spec, name=choice.name) for spec in {t.sandbox for t in plan.trials}}
        trials = tuple(replace(trial, sandbox=specs[trial.sandbox]) for trial in plan.trials)
        placed.append(replace(plan, trials=trials, notes=(*notes, *plan.notes)))
    return placed


def _without_sidecars(
    plan: Plan, task_images: dict[str, TaskImage]
) -> tuple[Plan, dict[str, TaskImage]]:
    """A task with further services is refused, and the others of its folder still run."""
    reasons = {
        name: sidecar_reason(image.sidecars[0].service.name)
        for name, image in task_images.items()
        if image.sidecars and image.sidecars[0].service
    }
    if not reasons:
        return plan, task_images
    if len(reasons) == len(task_images):
        name, reason = min(reasons.items())
        brief = f"`{name}` has several services, which only the docker sandbox runs"
        raise Unavailable(f"`{name}`: {reason}", ("sandbox",), brief=brief)
    trials = tuple(
        replace(t, refusal=reason, steps=(), sandbox=replace(t.sandbox, task_image=None))
        if (reason := reasons.get(_task_name(plan, t), ""))
        else t
        for t in plan.trials
    )
    rest = {name: image for name, image in task_images.items() if name not in reasons}
    return replace(plan, trials=trials), rest


def _task_name(plan: Plan, trial: Trial) -> str:
    """The trials of an audit are named for its checks."""
    return trial.key.case_id if plan.kind == "task" else plan.name


def _has_image(task_image: TaskImage) -> bool:
    return bool(task_image.image or task_image.service) or any(
        file.path == task_image.dockerfile for file in task_image.context
    )


def _verifier_images(trial: Trial) -> list[TaskImage]:
    return [each.task_image for each in trial.separate_verifiers if each.has_tests]


def _choose(requested: str, has_image: bool, options: Options) -> SandboxChoice:
    if options.ray_address and requested in ("bubblewrap", "docker"):
        return SandboxChoice(requested)  # The workers check that they have it.
    if requested == "auto" and has_image:
        try:
            return choose_sandbox("docker")
        except SlowEngine:
            raise
        except Unavailable:
            pass
    return choose_sandbox(requested)


def _left_out(plan: Plan, task_images: dict[str, TaskImage]) -> Iterator[Note]:
    users = {
        _task_name(plan, trial): ["the users in task.toml"]
        for trial in plan.trials
        if trial.is_task and any(step.user or step.verifier.user for step in trial.steps)
    }
    lists = {
        name: not_applied(task_image) + users.get(name, [])
        for name, task_image in task_images.items()
    }
    for name, trial in {_task_name(plan, trial): trial for trial in plan.trials}.items():
        left_out = (part for image in _verifier_images(trial) for part in not_applied(image))
        if theirs := ", ".join(dict.fromkeys(left_out)):
            lists[name].append(f"for the verifier, {theirs}")
    alike: dict[str, list[str]] = {}
    for name, left in sorted(lists.items()):
        if left:
            alike.setdefault("; ".join(left), []).append(name)
    for parts, (name, *others) in alike.items():
        more = f" and {counted(len(others), 'other task')}" if others else ""
        yield Note(
            f"bubblewrap uses this machine's tools. Not applied in `{name}`{more}: {parts}. "
            "Set --sandbox to docker to apply them.",
            ("sandbox",),
            f"bubblewrap uses this machine's tools, so only the docker sandbox would apply these "
            f"parts of `{name}`{more}: {parts}",
        )
