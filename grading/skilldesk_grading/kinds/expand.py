"""From trials as written to trials under each condition that was asked for."""

from collections.abc import Sequence
from dataclasses import replace

from skilldesk_grading.core.errors import InvalidInput
from skilldesk_grading.core.options import Options
from skilldesk_grading.core.trial import Shift, Trial
from skilldesk_grading.kinds.conditions.perception import perceived
from skilldesk_schemas.formats.conditions import CONDITIONS, context_of


def contexts(options: Options) -> set[str]:
    return set(map(context_of, options.conditions))


def under_conditions(
    written: Sequence[Trial], case_ids: Sequence[str], options: Options, tgt_remedy: str
) -> tuple[list[Trial], tuple[str, ...]]:
    """`written` holds `src` and `tgt` trials. The notes say which trials cannot be had."""
    asked = [name for name in CONDITIONS if name in options.conditions]
    notes = []
    with_tgt = {trial.key.case_id for trial in written if trial.key.condition == "tgt"}
    if "tgt" in contexts(options) and (lacking := [c for c in case_ids if c not in with_tgt]):
        notes.append(f"No tgt trials for {listed(lacking)}: {tgt_remedy}.")
    if not _uses_our_tools(options.agent) and any(name.endswith("-exec") for name in asked):
        asked = [name for name in asked if not name.endswith("-exec")]
        notes.append(
            f"No -exec trials: the `{options.agent.partition(':')[0]}` agent makes no tool calls "
            "that skilldesk can fault; use the built-in agent or a module:attribute one."
        )
    trials: list[Trial] = []
    unshifted: dict[str, None] = {}
    for trial in written:
        for name in (name for name in asked if context_of(name) == trial.key.condition):
            if shifted := _shifted(trial, name, options):
                trials.append(replace(shifted, key=trial.key._replace(condition=name)))
            else:
                unshifted[trial.key.case_id] = None
    if unshifted:
        notes.append(
            f"No -perc trials for {listed(list(unshifted))}: no file can safely differ; "
            "give it CSV, JSON or text inputs, and no setup command."
        )
    if case_ids and not trials:
        raise InvalidInput(" ".join(["there is nothing to run.", *notes]))
    return trials, tuple(notes)


def _shifted(trial: Trial, condition: str, options: Options) -> Trial | None:
    if trial.task and trial.task.refusal:
        return trial
    if condition.endswith("-perc"):
        return perceived(trial, options.seed)
    if condition.endswith("-exec"):
        return replace(trial, shift=Shift(options.seed, options.fault_mode))
    return trial if condition == "src" else replace(trial, shift=Shift(options.seed))


def _uses_our_tools(agent: str) -> bool:
    return agent not in ("oracle", "nop") and not agent.startswith("cmd:")


def listed(case_ids: Sequence[str]) -> str:
    more = f" and {len(case_ids) - 5} more" if len(case_ids) > 5 else ""
    return ", ".join(f"`{case_id}`" for case_id in case_ids[:5]) + more
