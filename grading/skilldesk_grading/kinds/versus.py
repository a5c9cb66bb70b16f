"""Adds the arms of `--versus` to a plan. Each is the skill's own arm, with one thing changed."""

import re
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from skilldesk_grading.core.model import PROVIDERS
from skilldesk_grading.core.options import DEFAULTS, Options
from skilldesk_grading.core.plan import Note, Plan
from skilldesk_grading.core.text import one_line
from skilldesk_grading.core.trial import Trial
from skilldesk_grading.core.values import PATH
from skilldesk_grading.core.versus import Versus, arm_options, read_versus
from skilldesk_grading.engine.resume import run_to_resume
from skilldesk_schemas.formats.fingerprint import value_digest
from skilldesk_schemas.results.run import WITH_SKILL, WITHOUT_SKILL, Run, RunArm
from skilldesk_schemas.results.stored import UnreadableRun, read_plan, recent_runs, run_folders
from skilldesk_schemas.results.traits import traits_of


class FurtherArm(NamedTuple):
    versus: Versus
    arm: RunArm
    options: Options
    earlier: Run | None = None  # The run whose version of the skill it gets.

    def trial_like(self, trial: Trial) -> Trial:
        """Its steps are shared, and with them the judge and the simulated user."""
        key = trial.key._replace(arm=self.arm.id)
        return replace(trial, key=key, agent=self.options.agent, model=self.options.trial_model)


def further_arms(options: Options, runs_folder: Path) -> list[FurtherArm]:
    found: list[FurtherArm] = []
    seen = [(options.agent, options.agent_model, "")]
    for versus in read_versus(options):
        own = arm_options(versus, options)
        earlier = _earlier_run(versus, options, runs_folder) if versus.key == "run" else None
        identity = own.agent, own.agent_model, earlier.id if earlier else ""
        if identity in seen:
            raise versus.refused("the run has that arm already; leave it out")
        seen.append(identity)
        if earlier:
            name, label = earlier.id, f"as in run {earlier.id}"
        elif versus.key == "agent":
            name = own.agent
            label = f"with {'the built-in agent' if name == DEFAULTS.agent else name}"
        else:
            name, label = versus.value, f"with {versus.value}"
        arm = RunArm(_arm_id(versus.key, name, found), label, versus=str(versus))
        if not earlier:
            arm = arm._replace(agent=own.agent, model=own.model)
        found.append(FurtherArm(versus, arm, own, earlier))
    return found


def _arm_id(key: str, name: str, others: list[FurtherArm]) -> str:
    """It names a folder. It is the same in each run, so that an unchanged arm can be reused."""
    plain = f"{key}-{re.sub(r'[^a-z0-9_-]', '-', name.lower())[:60]}"
    is_taken = any(other.arm.id == plain for other in others)
    return f"{plain}-{value_digest([name, len(others)])[:8]}" if is_taken else plain


def _earlier_run(versus: Versus, options: Options, runs_folder: Path) -> Run:
    if versus.value == "last":
        # For a resumed run, the one that was the newest when it began.
        began = run_to_resume(options, runs_folder).id if options.resume else None
        runs = (r for r in recent_runs(runs_folder) if began is None or r.id < began)
        if run := next((run for run in runs if run.kind == "evals"), None):
            return run
        raise versus.refused(f"{runs_folder} has no run of the evals; run them once, then edit")
    by_id = (folder for folder in run_folders(runs_folder) if folder.name == versus.value)
    try:
        return read_plan(next(by_id, None) or PATH.load(versus.value))
    except UnreadableRun as error:
        raise versus.refused(error) from None


def with_arms(
    plan: Plan,
    further: list[FurtherArm],
    equip: Callable[[FurtherArm, Trial], Trial] = lambda _, trial: trial,
) -> Plan:
    """For a plan that `expand` has yet to see. `equip` gives a further arm's trial its skills."""
    if not further:
        return plan
    options = plan.options
    mains = [trial for trial in plan.trials if trial.key.arm == WITH_SKILL]
    added = (equip(each, each.trial_like(trial)) for trial in mains for each in further)
    arms = [RunArm(WITH_SKILL, "with the skill")]
    if options.compare:
        label = f"at {options.baseline}" if options.baseline else "without the skill"
        arms.append(RunArm(WITHOUT_SKILL, label))
    arms += [each.arm for each in further]
    # An earlier version is a baseline too. With none, the skill as written is the yardstick.
    older = (each.arm.id for each in further if each.earlier)
    reference = WITHOUT_SKILL if options.compare else next(older, WITH_SKILL)
    caveats = tuple(text for each in further for text in _other_differences(each, options))
    return replace(
        plan,
        trials=(*plan.trials, *added),
        arms=tuple(arm._replace(reference=arm.id == reference) for arm in arms),
        notes=(*plan.notes, *map(Note, caveats)),
        caveats=(*plan.caveats, *caveats),
    )


def _other_differences(further: FurtherArm, options: Options) -> Iterator[str]:
    own, arm = further.options, f"The arm {one_line(further.arm.label, 80)}"
    if further.versus.key == "agent" and not traits_of(options.agent).uses_model:
        yield f"{arm} uses {own.model or 'its default model'}, so the model may differ too."
    elif further.versus.key == "agent" and own.provider != options.provider:
        theirs, ours = (PROVIDERS[each.provider].title for each in (own, options))
        yield (
            f"{arm} cannot use {ours}'s API. It asks {own.model or 'its default model'} through "
            f"{theirs}'s, so the arms differ in provider and model too."
        )
    elif own.effort != options.effort and own.model != options.model:
        theirs, ours = (each.effort or "the model's default" for each in (own, options))
        yield f"{arm} differs in effort too: {theirs}, against {ours}."
