"""From trials as written to all the trials of a run: each condition, each repeat, and replay."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from skilldesk_grading.agents.replay import NothingToReplay, Scripts
from skilldesk_grading.core.errors import InvalidInput
from skilldesk_grading.core.options import Options
from skilldesk_grading.core.plan import Note, Plan
from skilldesk_grading.core.sandbox import SandboxSpec
from skilldesk_grading.core.tested import tested_skills
from skilldesk_grading.core.text import listed
from skilldesk_grading.core.trial import Shift, Trial
from skilldesk_grading.engine.forecast import can_be_graded
from skilldesk_grading.kinds.conditions.perception import perceived
from skilldesk_schemas.formats.conditions import CONDITIONS, context_of
from skilldesk_schemas.formats.fingerprint import Fingerprint
from skilldesk_schemas.formats.layout import Layout
from skilldesk_schemas.results.run import TrialKey
from skilldesk_schemas.results.traits import short_name, traits_of

MAX_TRIALS = 100_000


def blank_trial(key: TrialKey, name: str, options: Options, boundary: Path) -> Trial:
    """With no files, skills or steps yet."""
    limits = options.memory_mb, options.processes
    return Trial(
        key=key,
        skill_name=name,
        fingerprint=Fingerprint("", "", ""),
        sandbox=SandboxSpec(
            options.sandbox,
            *limits,
            network=options.network,
            image=options.image,
            hidden=(str(boundary),),
        ),
        agent=options.agent,
        model=options.trial_model,
        max_turns=options.max_turns,
    )


def contexts(options: Options) -> list[str]:
    """Which of `src` and `tgt` a planner must write trials for."""
    return sorted(set(map(context_of, options.conditions)))


def expand(plan: Plan, case_ids: Sequence[str], layout: Layout, tgt_remedy: str = "") -> Plan:
    """`plan` has one trial for each case, context and arm. `layout` leads to its replay scripts."""
    options, plan = plan.options, replace(plan, tested=tested_skills(plan.trials))
    once, notes = _under_conditions(plan.trials, case_ids, options, tgt_remedy)
    trials = repeated(once, options)
    if traits_of(options.agent).replays:
        scripts = Scripts(layout, plan.runs_folder, options.replay_from)
        trials = [_scripted(trial, scripts, plan) if trial.steps else trial for trial in trials]
        notes += _replay_notes(trials, options)
    return replace(plan, trials=tuple(trials), notes=(*plan.notes, *map(Note, notes)))


def repeated(once: Sequence[Trial], options: Options) -> list[Trial]:
    if len(once) * options.trials > MAX_TRIALS:
        raise InvalidInput(
            f"that is over {MAX_TRIALS:,} trials, the limit; lower --trials", ("trials",)
        )
    # Round by round, so that a drift in the model or a run cut short hits all arms alike.
    return [
        replace(trial, key=trial.key._replace(number=number))
        for number in range(1, options.trials + 1)
        for trial in once
    ]


def _under_conditions(
    written: Sequence[Trial], case_ids: Sequence[str], options: Options, tgt_remedy: str
) -> tuple[list[Trial], list[str]]:
    """The notes say which trials cannot be had."""
    asked, notes = [name for name in CONDITIONS if name in options.conditions], []
    arms: dict[tuple[str, str], list[Trial]] = {}
    for trial in written:
        arms.setdefault((trial.key.case_id, trial.key.condition), []).append(trial)
    if "tgt" in contexts(options) and (lacking := [c for c in case_ids if (c, "tgt") not in arms]):
        notes.append(f"No tgt trials for {listed(lacking)}: {tgt_remedy}.")
    agents = (options.agent, *(trial.agent for trial in written))
    unfaulted = next((agent for agent in agents if not traits_of(agent).uses_our_tools), None)
    if unfaulted and any(name.endswith("-exec") for name in asked):
        asked = [name for name in asked if not name.endswith("-exec")]
        notes.append(
            f"No -exec trials: the `{short_name(unfaulted)}` agent makes no tool calls "
            "that skilldesk can fault; use the built-in agent or a module:attribute one."
        )
    trials: list[Trial] = []
    unshifted: dict[str, None] = {}
    for (case_id, context), group in arms.items():
        for name in (name for name in asked if context_of(name) == context):
            for trial in group:
                if shifted := _shifted(trial, name, options):
                    trials.append(replace(shifted, key=trial.key._replace(condition=name)))
                else:
                    unshifted[case_id] = None
    if unshifted:
        notes.append(
            f"No -perc trials for {listed(list(unshifted))}: no file can safely differ; "
            "give it CSV, JSON or text inputs, and no setup command."
        )
    if case_ids and not trials:
        raise InvalidInput(" ".join(["there is nothing to run.", *notes]))
    return trials, notes


def _shifted(trial: Trial, condition: str, options: Options) -> Trial | None:
    if trial.refusal:
        return trial
    if condition.endswith("-perc"):
        return perceived(trial, options.seed)
    if condition.endswith("-exec"):
        return replace(trial, shift=Shift(options.seed, options.fault_mode))
    return trial if condition == "src" else replace(trial, shift=Shift(options.seed))


def _scripted(trial: Trial, scripts: Scripts, plan: Plan) -> Trial:
    """A shift is tried on the calls made without it, which hold no faults and no retries."""
    key = trial.key._replace(condition=context_of(trial.key.condition))
    try:
        return replace(trial, script=scripts.find(key, trial.prompt, trial.conversation))
    except NothingToReplay:
        # The live run set such a case aside, and so will this one.
        if plan.kind != "evals" or key.case_id in plan.options.cases or can_be_graded(trial):
            raise
        return trial


def _replay_notes(trials: Sequence[Trial], options: Options) -> list[str]:
    origins = dict.fromkeys(trial.script.origin for trial in trials if trial.script)
    judged = any(trial.judge for trial in trials)
    caveat = " A replay cannot show that the skill helps." if options.compare else ""
    note = (
        f"{'Only the judge is a model' if judged else 'No model was called'}: tool calls and "
        f"replies come from {' and '.join(origins)}. The calls run and are graded for real.{caveat}"
    )
    return [note] if origins else []
