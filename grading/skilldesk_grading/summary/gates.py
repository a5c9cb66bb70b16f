"""The exit code of finished runs. A gate takes the place of the rule that everything must pass."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from skilldesk_grading.core.events import Gate
from skilldesk_grading.core.options import Options
from skilldesk_grading.core.plan import Note, Plan
from skilldesk_grading.summary.kinds import exit_code, summarize
from skilldesk_grading.summary.looks import Schedule
from skilldesk_grading.summary.regression import FLAG, Levels, Regression, Size, earlier_arms
from skilldesk_schemas.results.run import WITH_SKILL, Run
from skilldesk_schemas.results.traits import traits_of


def with_gate(plans: Sequence[Plan]) -> list[Plan]:
    """Each plan learns how many comparisons share the 5%, and says if it could never fail."""
    # A plan leaves out the usual arms, of which one is the baseline.
    shared = sum(len(earlier_arms(plan.arms)) or 1 for plan in plans)
    return [_gated(plan, shared) if plan.options.fail_if_worse else plan for plan in plans]


def _gated(plan: Plan, shared: int) -> Plan:
    keys = [t.key for t in plan.trials if t.key.arm == WITH_SKILL]
    cases = len({(key.case_id, key.condition) for key in keys if key.case_id not in plan.not_run})
    replays = traits_of(plan.options.agent).replays
    trials = 1 if replays else max((key.number for key in keys), default=1)
    size, notes = Size(cases, trials, shared, replays), plan.notes
    schedule = Schedule(trials, plan.options.until_decided and not replays, cases)
    if not Levels.at(schedule, trials, shared).reach(cases, trials):
        text = f"`{plan.name}`: with {size}, no result can fail {FLAG}. {size.advice}"
        notes += (Note(text, () if replays else ("trials",)),)
    return replace(plan, gated=shared, notes=notes)


def judge_runs(runs: Sequence[Run], options: Options) -> tuple[int, tuple[Gate, ...]]:
    code = exit_code(runs)
    if code == 3:  # What is known of an incomplete run passes no gate.
        return code, ()
    shared = sum(len(earlier_arms(run.arms)) or 1 for run in runs)
    gates = tuple(gate for run in runs for gate in _gates(run, options, shared))
    return int(not all(gate.held for gate in gates)) if gates else code, gates


def is_strict(runs: Sequence[Run]) -> bool:
    """From the runs, since a resumed one keeps the flag that it began with."""
    return any(run.is_strict for run in runs)


def _gates(run: Run, options: Options, shared: int) -> Iterator[Gate]:
    least = options.min_pass_rate
    if least is not None and (rate := summarize(run).main.rate):
        held = rate.value >= least - 1e-9
        finding = f"--min-pass-rate {least:g}: {run.skill_name} has {rate.value:.3g}"
        yield Gate(held, f"{'Passed' if held else 'Failed'} {finding}.")
    # A resumed run keeps the gate that it began with, and may be given one if it had none.
    if (found := Regression.of(run)) or options.fail_if_worse:
        found = found or Regression(run, shared)
        text = f"{found.title}: {run.skill_name}. {found.finding}"
        yield Gate(found.state != "failed", text, tuple(found.lines()), found.in_doubt)
