"""Refuses, before anything is spent, a task whose image or whose baseline's will not build."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import replace

from skilldesk_grading.core.errors import InvalidInput, Place
from skilldesk_grading.core.events import Report
from skilldesk_grading.core.plan import Plan
from skilldesk_grading.core.sandbox import SandboxSpec, TaskImage
from skilldesk_grading.core.trial import Trial
from skilldesk_grading.sandbox.build_context import visible
from skilldesk_grading.sandbox.docker.task_image import BuildFailed, image_for, refusal
from skilldesk_grading.sandbox.dockerfile import recipe_of
from skilldesk_grading.sandbox.protocol import SandboxError


def without_unbuildable(plan: Plan) -> Plan:
    """For what this engine's builder lacks. A cluster's workers each find that out themselves."""
    reasons: dict[str, str] = {}
    images = ((t.key.case_id, *each) for t in _built_here(plan) for each in _images(t))
    for case_id, task_image, network in dict.fromkeys(images):
        with suppress(SandboxError):  # An outage is for the trial to report.
            if reason := refusal(task_image, network):
                reasons[case_id] = reason
    return _refusing(plan, reasons)


async def with_built_baselines(plan: Plan, report: Report) -> Plan:
    """Otherwise the trials with the skills would be paid for, and have nothing to compare with."""
    trials, reasons = _built_here(plan), dict[str, str]()
    wholes = {(t.key.case_id, t.key.condition): t.sandbox for t in trials if not t.absent_skills}
    bares = {(t.key.case_id, t.key.condition): t.sandbox for t in trials if t.absent_skills}
    for key, bare in bares.items():
        if key in wholes and _may_miss_skills(bare, wholes[key]):
            report(f"Building {key[0]} without its skills")
            if (failure := await _failure(bare)) and not await _failure(wholes[key]):
                reasons[key[0]] = (
                    "the Dockerfile builds only with the skills, so there is no baseline; "
                    "let that line pass without them, as in `RUN [ ! -e FILE ] || COMMAND`. "
                    + str(failure).partition("\n")[0]
                )
    return _refusing(plan, reasons)


def _built_here(plan: Plan) -> list[Trial]:
    if plan.kind != "task" or plan.options.ray_address:
        return []
    return [t for t in plan.trials if t.sandbox.name == "docker" and not t.refusal]


def _images(trial: Trial) -> Iterator[tuple[TaskImage, bool]]:
    """Each with whether its build has the network."""
    if main := trial.sandbox.task_image:
        yield from ((each, trial.sandbox.network) for each in (main, *main.sidecars))
    for own in trial.separate_verifiers:
        yield own.task_image, own.network


def _may_miss_skills(bare: SandboxSpec, whole: SandboxSpec) -> bool:
    """Most Dockerfiles copy the skills last, and are built only when their trials start."""
    if not bare.task_image or not whole.task_image or bare.task_image.image:
        return False
    kept, before = (visible(i.context, i.dockerfile) for i in (bare.task_image, whole.task_image))
    lost = {file for parts, file in before.items() if kept.get(parts) != file}
    recipe, copied = recipe_of(whole.task_image), False
    for step in recipe.steps:
        if copied and (step.instruction.name == "RUN" or "from" in step.instruction.flags):
            return True
        copied |= any(not lost.isdisjoint(source.values()) for source in step.sources)
    return bool(lost and recipe.mounted)


async def _failure(spec: SandboxSpec) -> BuildFailed | None:
    assert spec.task_image
    try:
        await image_for(spec, spec.task_image)
    except SandboxError as error:
        return error if isinstance(error, BuildFailed) else None
    return None


def _refusing(plan: Plan, reasons: Mapping[str, str]) -> Plan:
    if reasons and plan.source.is_file():  # The task was named alone.
        reason = next(iter(reasons.values()))
        raise InvalidInput(f"{plan.source}: {reason}", brief=reason, place=Place(plan.source))
    trials = (
        replace(t, steps=(), refusal=reasons[t.key.case_id]) if t.key.case_id in reasons else t
        for t in plan.trials
    )
    return replace(plan, trials=tuple(trials)) if reasons else plan
