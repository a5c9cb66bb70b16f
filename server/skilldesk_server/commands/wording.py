"""What the terminal and the editor say while a command runs, and when it ends."""

from collections.abc import Iterator

from skilldesk_grading.core.estimate import Estimate
from skilldesk_grading.core.events import Ended, Planned
from skilldesk_grading.core.plan import Plan, notes_of
from skilldesk_grading.core.text import counted, one_line
from skilldesk_grading.summary.looks import most_rounds
from skilldesk_grading.summary.phrases import arm_names, describe_tally, joined, spending
from skilldesk_grading.summary.rewards import describe_reward
from skilldesk_grading.summary.robustness import is_shifted
from skilldesk_schemas.results.run import (
    WITH_SKILL,
    WITHOUT_SKILL,
    Run,
    TrialKey,
    TrialResult,
    tally_trials,
)


def dry_run(planned: Planned) -> Iterator[str]:
    options, in_stages = planned.plans[0].options, planned.plans[0].stages is not None
    if any(plan.trials for plan in planned.plans) or not planned.unjudged:
        yield from (_most_trials if in_stages else _each_trial)(planned)
    if planned.unjudged:
        yield f"The judge would be asked again about {counted(planned.unjudged, 'stored trial')}."
    reuses = not options.fresh and any(
        t.key.arm != WITH_SKILL and not t.refusal for p in planned.plans for t in p.trials
    )
    for note in notes_of(planned.plans):
        yield from f"note: {note.message}".split("\n")
    if planned.estimate:
        yield estimated(planned.estimate)
    yield joined(
        " ",
        "Nothing was run.",
        reuses and "An unchanged baseline would be reused.",
        options.until_decided and "These are the most: the run would stop once it is decided.",
    )


def _most_trials(planned: Planned) -> Iterator[str]:
    for plan in planned.plans:
        writer = plan.stages and plan.stages.writer
        yield joined(
            " ",
            f"{plan.name}: up to {counted(len(plan.trials), 'trial')} ({planned.sandbox} sandbox),",
            "chosen in stages from the results so far.",
            any(trial.judge for trial in plan.trials) and "A judge is asked too.",
            writer and f"{writer.name or 'A model'} is asked for variants, at a further cost.",
        )


def _each_trial(planned: Planned) -> Iterator[str]:
    trials = [trial for plan in planned.plans for trial in plan.trials if not trial.refusal]
    judged = sum(trial.judge is not None for trial in trials)
    played = sum(trial.user_model is not None for trial in trials)
    helped = joined(
        ", ", f"{judged:,} with a judge", played and f"{played:,} with a simulated user"
    )
    where = "in a browser" if planned.plans[0].kind == "web" else f"{planned.sandbox} sandbox"
    yield f"{counted(len(trials), 'trial')} ({where}), {helped}:"
    for plan in planned.plans:
        is_varied = any(trial.key.condition != "src" for trial in plan.trials)
        labels = _arm_labels(plan)
        for trial in (trial for trial in plan.trials if not trial.refusal):
            case_id, arm, number, condition = trial.key
            agent = (trial.model and trial.model.name) or trial.agent
            which = is_varied and condition, labels.get(arm), f"trial {number}"
            yield "  " + joined("  ", plan.name, one_line(case_id, 40), *which, agent)
    if refused := [(plan.name, *each) for plan in planned.plans for each in plan.refused.items()]:
        yield f"{counted(len(refused), 'task')} cannot run, and would count as 0 in the mean:"
        yield from (f"  {name}  {one_line(case_id, 80)}: {why}" for name, case_id, why in refused)


def _arm_labels(plan: Plan) -> dict[str, str]:
    """Empty if the plan compares nothing."""
    if all(trial.key.arm == WITH_SKILL for trial in plan.trials):
        return {}
    ref = plan.options.baseline
    usual = {
        WITH_SKILL: "with the skill",
        WITHOUT_SKILL: f"at {ref}" if ref else "without the skill",
    }
    return {arm.id: one_line(arm.label, 60) for arm in plan.arms} | usual


def estimated(estimate: Estimate) -> str:
    return joined(
        " ",
        f"Going by earlier runs, {counted(estimate.trials, 'trial')} would cost {estimate}.",
        estimate.unknown and f"The cost of {estimate.unknown:,} more is unknown.",
    )


def trial_label(run: Run, key: TrialKey) -> str:
    arm = next(arm for arm in run.arms if arm.id == key.arm)
    which = joined(
        ", ",
        is_shifted(run) and key.condition,
        run.compared and arm_names(run, arm).trial,
        most_rounds(run) > 1 and f"trial {key.number}",
    )
    return joined(" ", one_line(key.case_id, 40), which and f"({which})")


def can_resume(ended: Ended) -> bool:
    is_in_place = all(run.folder.is_dir() for run in ended.runs)
    return "resume" in ended.remedy and is_in_place and not ended.regrading


def can_regrade(ended: Ended) -> bool:
    """And resuming would not do as well."""
    runs = (r for r in ended.runs if r.kind == "evals" and (ended.regrading or not r.unjudged()))
    return any(tally_trials(run.finished().values()).ungraded for run in runs)


def ending(ended: Ended) -> str | None:
    """Why the run did not reach its end, if it did not."""
    if not (ended.stopped or ended.cancelled):
        return None
    done = sum(len(run.finished()) for run in ended.runs)
    total = sum(len(run.planned) for run in ended.runs)
    parts = [f"Stopped: {ended.stopped.removesuffix('.')}." if ended.stopped else "Cancelled."]
    if can_regrade(ended):
        parts.append("`skilldesk regrade` judges what is not graded yet.")
    if can_resume(ended):
        in_stages = any(run.is_staged for run in ended.runs)
        kept = counted(done, "trial") if in_stages else f"{done} of {counted(total, 'trial')}"
        unjudged = sum(len(run.unjudged()) for run in ended.runs)
        waiting = f", {unjudged:,} still to be judged" if unjudged else ""
        parts.append(f"Finished and kept: {kept}{waiting}.")
    if ended.spent.has_calls:
        parts.append(f"Spent in all: {spending(ended.spent)}.")
    return " ".join(parts)


def trial_result(result: TrialResult) -> str:
    if result.error:
        return f"could not finish: {result.error}"
    text = describe_reward([result]) if result.reward else describe_tally(tally_trials([result]))
    return f"{text} (reused)" if result.reused_from else text
