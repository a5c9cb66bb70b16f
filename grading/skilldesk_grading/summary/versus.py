"""The words and figures by which an author chooses between the arms of `--versus`."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from skilldesk_grading.core.text import counted, one_line
from skilldesk_grading.summary.common_ground import on_common_ground, out_of_reach
from skilldesk_grading.summary.expense import Expense
from skilldesk_grading.summary.measures import Measure, RewardMeasure
from skilldesk_grading.summary.phrases import joined, rival_name
from skilldesk_grading.summary.rewards import figure
from skilldesk_schemas.results.writing import Json


class ArmTable(NamedTuple):
    heads: tuple[str, ...]
    rows: list[tuple[str, ...]]
    caption: str


def arm_table(titles: Sequence[str], measures: Sequence[Measure]) -> ArmTable | None:
    """None for a run without `--versus`."""
    main, run = measures[0], measures[0].run
    if not run.has_further_arms:
        return None
    agents_differ = len({arm.agent or run.agent for arm in run.arms}) > 1
    rows: list[tuple[str, ...]] = [
        (
            joined(" ", title, agents_differ and f"({one_line(run.attempted_in(each.arm), 60)})"),
            _score(_on_common_ground(each)),
            *expense_of(each).figures,
        )
        for title, each in zip(titles, measures, strict=True)
    ]
    left_out = sum(len(out_of_reach(run, case, run.arms)) for case in main.cases)
    ungraded = sum(_on_common_ground(each).counts.ungraded for each in measures)
    caption = joined(
        " ",
        "Tokens, cost and time are the agent's own, for one trial.",
        left_out
        and f"The rates leave out {counted(left_out, 'assertion')} on tools that an agent lacks.",
        ungraded
        and f"With {counted(ungraded, 'verdict')} missing, the rows may not cover the same work.",
    )
    heads = "Arm", main.unit.capitalize(), "Tokens", "Cost", "Time"
    return ArmTable(heads, rows, caption)


def _on_common_ground(measure: Measure) -> Measure:
    run = measure.run
    return replace(measure, cases=[on_common_ground(run, c, run.arms) for c in measure.cases])


def _score(measure: Measure) -> str:
    if isinstance(measure, RewardMeasure) and measure.rate:
        return figure(measure.rate.value)
    return measure.describe_rate()


def expense_of(measure: Measure) -> Expense:
    return Expense.of(case.arms[measure.arm.id] for case in measure.cases)


def describe_expenses(measures: Sequence[Measure]) -> str:
    """The table's last columns as a sentence, for an editor. Empty without `--versus`."""
    if not measures[0].run.has_further_arms:
        return ""
    each = (f"{measure.names.label}: {expense_of(measure)}" for measure in measures)
    return f"The agent's share of one trial, {'; '.join(each)}."


def other_name(measure: Measure) -> str:
    """Of the arm that it is compared with."""
    ours, theirs = measure.arm, measure.reference
    if ours.versus or theirs.arm.versus:
        return rival_name(measure.run, theirs.arm, ours)
    return theirs.names.subject


def standing(measure: Measure) -> str:
    """Which of the two did better. Empty unless one of them is an arm of `--versus`."""
    run, ours, theirs = measure.run, measure.arm, measure.reference.arm
    if not (ours.versus or theirs.versus):
        return ""
    first, second = rival_name(run, ours, theirs), other_name(measure)
    if measure.decision == "inconclusive":
        return f"inconclusive: cannot tell {first} from {second} on {measure.scope}"
    return f"{measure.decision} with {first} than with {second} on {measure.scope}"


def worst_case(measure: Measure) -> str:
    """If two arms were not told apart, how much the author could still lose by the change."""
    if not (standing(measure) and measure.delta and measure.decision == "inconclusive"):
        return ""
    if measure.arm.versus and not measure.arm.agent:  # An earlier version is what was left behind.
        name, loss = other_name(measure), measure.delta.high
    else:
        name, loss = rival_name(measure.run, measure.arm, measure.reference.arm), -measure.delta.low
    if not measure.interval:
        return f'that is not "as good": with so few trials, {name} could be any amount worse'
    is_reward = isinstance(measure, RewardMeasure)
    size = f"{loss:.3g}" if is_reward else counted(round(loss * 100), "point")
    return f'that is not "as good": the {measure.unit} of {name} could be up to {size} lower'


def arm_json(measure: Measure) -> Json:
    run, arm, found = measure.run, measure.arm, measure.comparison
    against, (tokens, cost, seconds) = run.against(arm), expense_of(measure)
    who = {} if arm.agent else {"agent": run.agent, "model": run.model}
    return {
        **arm.as_json(),
        **who,
        "rate": rate._asdict() if (rate := _on_common_ground(measure).rate) else None,
        "against": against.id if against else None,
        "delta": measure.delta._asdict() if measure.delta else None,
        "verdict": measure.decision if against else None,
        "p_value": found.p.two_sided if found else None,
        "per_trial": {"tokens": tokens, "cost_usd": cost, "seconds": seconds},
    }
