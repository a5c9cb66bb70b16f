"""Plans an improvement: candidates, a race among them, and the confirmation of the winner."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial

from skilldesk_grading.core.errors import InvalidInput, Unavailable
from skilldesk_grading.core.plan import Note, Plan
from skilldesk_grading.core.text import counted
from skilldesk_grading.engine.stages import AS_WRITTEN, Stages, Variant
from skilldesk_grading.kinds.improvement.guards import Guards
from skilldesk_grading.kinds.improvement.search import FEWEST_TRIALS, MOST_PROPOSALS, search
from skilldesk_grading.kinds.variants import with_stages
from skilldesk_grading.summary import choosing
from skilldesk_grading.summary.improvement import (
    CHOICE,
    CONFIRM,
    RACE,
    Choice,
    is_unread,
    rate_of,
    why_no_evidence,
)
from skilldesk_schemas.results.run import TrialResult
from skilldesk_schemas.syntax.lines import newline_of

CANDIDATES = "candidates"  # The record of the author's own.

_TRIALS_A_CANDIDATE = 30  # By default, where there are many.
_FIRST_TRIALS = 12
_SMALL_SEARCH = 24


@dataclass(frozen=True, slots=True)
class Goal:
    """What is to be improved, and against what."""

    guards: Guards  # With the original text, and the part of it.
    patch: Callable[[str], str]  # The diff that leads to a text.
    unwanted: frozenset[str] = frozenset()  # The queries that should not trigger.
    held_out: frozenset[str] = frozenset()  # By the author.


def plan_improvement(plan: Plan, goal: Goal, candidates: Mapping[str, str]) -> Plan:
    """`plan` has a trial of each case. `candidates` has the author's texts, by name."""
    variants, notes = _admitted(candidates, goal.guards)
    default = max(choosing.DEFAULT_TRIALS, _TRIALS_A_CANDIDATE * len(variants))
    most = plan.options.max_trials or default
    split = _split(plan, goal, most)
    fewest = choosing.fewest_trials(split, len(variants)) + (0 if variants else FEWEST_TRIALS)
    if most < fewest:
        raise InvalidInput(
            f"{counted(most, 'trial')} could confirm nothing, whatever they showed; "
            f"set --max-trials to {fewest} at the very least, or better to {max(default, fewest)}",
            ("max_trials",),
        )
    script = partial(_improve, goal, split, candidates, variants)
    # The judge's model is one that can be asked for text, whatever the agent is.
    writer = None if variants else plan.options.judge or plan.options.agent_model
    if writer and not plan.options.dry_run:  # A dry run says so in its first line.
        who = writer.name or "The agent's model"
        notes.append(
            Note(f"{who} is asked for up to {MOST_PROPOSALS} rewrites, at a further cost.")
        )
    plan = replace(plan, notes=(*plan.notes, *notes))
    inputs = [variant.text for variant in variants]
    return with_stages(plan, script, most, inputs=inputs, writer=writer)


def _admitted(candidates: Mapping[str, str], guards: Guards) -> tuple[list[Variant], list[Note]]:
    names: dict[str, str] = {}  # By text, so that a copy is not tried twice.
    refusals, notes = [], []
    texts = {name: _like(guards.original, written) for name, written in candidates.items()}
    # Alone, the skill's own text is a test of the method. Among others it only takes their trials.
    any_new = any(map(guards.rewords, texts.values()))
    for name, text in texts.items():
        objections = guards.objections(text, by_author=True)
        if reasons := [each.message for each in objections if each.refuses]:
            refusals.append(f"`{name}` is left out, since it {' and '.join(reasons[:3])}")
        elif any_new and not guards.rewords(text):
            refusals.append(
                f"`{name}` is left out, since it has the same {guards.part} as the skill"
            )
        elif text in names:
            refusals.append(f"`{name}` is left out, since it is a copy of `{names[text]}`")
        else:
            names[text] = name
            notes += [f"`{name}` {each.message}" for each in objections[:3]]
    if refusals and not names:
        raise InvalidInput(
            "\n".join([*refusals, "no candidate is left; mend one, or give another"])
        )
    variants = [
        Variant(f"candidate-{number}", f"with {name}", text)
        for number, (text, name) in enumerate(names.items(), 1)
    ]
    return variants, [Note(f"{message}.") for message in (*refusals, *notes)]


def _like(original: str, text: str) -> str:
    """With the original's line ends, so that the diff holds only what was reworded."""
    return text if text == original else re.sub(r"\r\n?|\n", newline_of(original), text)


def _split(plan: Plan, goal: Goal, trials: int) -> choosing.Split:
    cases = [trial.key.case_id for trial in plan.trials]
    if goal.guards.part == "body":
        return choosing.split_cases([cases], trials)
    sides = [[case for case in cases if (case in goal.unwanted) == side] for side in (False, True)]
    if not all(sides):
        lacking, winner = ("false", "everything") if sides[0] else ("true", "nothing")
        raise InvalidInput(
            f'{plan.source} needs a query with `"should_trigger": {lacking}`, or a description '
            f"would win by triggering on {winner}; add some"
        )
    parts = [
        [[q for q in side if (q in goal.held_out) == held] for side in sides] for held in (0, 1)
    ]
    if all(side for part in parts for side in part):
        return choosing.Split(*map(choosing.interleaved, parts))
    return choosing.split_cases(sides, trials)


async def _improve(
    goal: Goal,
    split: choosing.Split,
    candidates: Mapping[str, str],
    variants: Sequence[Variant],
    stages: Stages,
) -> None:
    stages.keep(CANDIDATES, candidates)
    reserved = stages.left - choosing.trials_to_choose(split, len(variants), stages.left)
    among = len(variants)
    if not variants:
        spare = stages.left - reserved
        most = max(spare * 2 // 3, min(spare, _SMALL_SEARCH))  # The race has the rest.
        variants, among = await search(stages, goal.guards, split.choose, most)
    if not variants:
        return
    winner = await _race(stages, goal, split, variants, reserved)
    name, diff = winner.label.removeprefix("with "), goal.patch(winner.text)
    choice = Choice(winner.id, name, among, diff, split.is_held_out, sorted(goal.unwanted))
    stages.keep(CHOICE, choice._asdict())
    # Pair by pair, so that a drift in the model hits both texts alike.
    cases = split.confirm * choosing.rounds_to_confirm(split, stages.left)
    pairs = [(variant, case) for case in cases for variant in (winner, AS_WRITTEN)]
    message = f"Confirming {name} against the skill as written"
    # A lone candidate had no race to show whether the agent loads the skill at all.
    first = max(_FIRST_TRIALS, 2 * len(split.confirm)) if among == 1 else 0
    for stage in (pairs[:first], pairs[first:]):
        trials = await stages.run(CONFIRM, stage, message)
        if trials and all(is_unread(trial, goal.guards.part) for trial in trials):
            raise Unavailable(why_no_evidence(trials, goal.guards.part), ("attach",))


async def _race(
    stages: Stages, goal: Goal, split: choosing.Split, variants: Sequence[Variant], reserved: int
) -> Variant:
    by_id, part = {variant.id: variant for variant in variants}, goal.guards.part
    rates: dict[str, list[float | None]] = {arm: [] for arm in by_id}
    while True:
        running, more = choosing.next_heat(rates, stages.left - reserved)
        if not more:
            return by_id[running[0]]
        cases = {arm: choosing.next_cases(split, len(rates[arm]), more) for arm in running}
        pairs = ((by_id[arm], cases[arm][at]) for at in range(more) for arm in running)
        trials = await stages.run(RACE, pairs, f"Trying {counted(len(running), 'candidate')}")
        for trial in trials:
            rates[trial.key.arm].append(_rate(trial, goal, split))
        if all(rate is None for own in rates.values() for rate in own):
            raise Unavailable(why_no_evidence(trials, part))


def _rate(trial: TrialResult, goal: Goal, split: choosing.Split) -> float | None:
    rate = rate_of(trial, goal.guards.part)
    if rate is None or not goal.unwanted:
        return rate
    # Each side of the queries weighs the same, however few it has.
    side = trial.key.case_id in goal.unwanted
    share = sum((case in goal.unwanted) == side for case in split.choose) / len(split.choose)
    return 0.5 + (rate - 0.5) / (2 * share)
