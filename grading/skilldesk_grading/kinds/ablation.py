"""Plans an ablation: variants of a skill that each lack some sections, or one cut to confirm."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from difflib import get_close_matches
from functools import partial
from statistics import fmean

from skilldesk_grading.core.errors import InvalidInput, Place
from skilldesk_grading.core.options import Options
from skilldesk_grading.core.plan import Note, Plan
from skilldesk_grading.core.text import counted
from skilldesk_grading.engine.stages import AS_WRITTEN, Stages, Variant
from skilldesk_grading.kinds.repeated_text import repeated_in
from skilldesk_grading.kinds.variants import cases_plan, skill_text, with_stages
from skilldesk_grading.summary.ablation_record import (
    FIRST_LOOK,
    RECORD,
    Record,
    Tested,
    arm_without,
    is_hopeless,
    outcome_of,
)
from skilldesk_grading.summary.effects_plan import (
    Attempt,
    Design,
    Outcome,
    default_budget,
    least_budget,
    next_stage,
)
from skilldesk_grading.summary.worth import LEAST_FOR_CUT, named
from skilldesk_schemas.files import Files
from skilldesk_schemas.formats.evals import Suite
from skilldesk_schemas.formats.layout import Layout
from skilldesk_schemas.formats.sections import (
    Section,
    count_tokens,
    every_section,
    split_sections,
    without,
)
from skilldesk_schemas.formats.skill import read_skill
from skilldesk_schemas.results.run import TrialResult

_CUT_TRIALS = 60


def plan_ablation(suite: Suite, layout: Layout, options: Options, files: Files) -> Plan:
    plan = cases_plan("ablation", suite, layout, options, files)
    options, text, cases = plan.options, skill_text(plan), len(plan.trials)
    place = Place(layout.skill_path or layout.evals_path)
    if not (sections := split_sections(text)):
        raise InvalidInput(
            f"{place.path} has no instructions to leave out; write its body", place=place
        )
    if options.without:
        sections = _chosen(text, options.without, place)
        pair = 2 * cases
        least = -(-LEAST_FOR_CUT // pair) * pair
        budget = _budget(options, least, -(-_CUT_TRIALS // pair) * pair) // pair * pair
    else:
        assertions = fmean(len(trial.assertions) for trial in plan.trials)
        usual = default_budget(len(sections), cases, assertions)
        budget = _budget(options, least_budget(len(sections)), usual)
    repeats = repeated_in(plan.trials, text, sections)
    tested = tuple(
        Tested(s.heading, s.name, s.line, s.tokens, s.digest, repeats.get(s, "")) for s in sections
    )
    record = Record(tested, count_tokens(read_skill(text).body), bool(options.without))
    caveats = tuple(_caveats(record))
    notes = (
        Note(_split_note(record, sections, in_full=options.dry_run)),
        *map(Note, caveats),
        *plan.notes,
    )
    plan = replace(plan, notes=notes, caveats=(*plan.caveats, *caveats))
    return with_stages(plan, partial(_script, text, sections, record), budget)


def _budget(options: Options, least: int, usual: int) -> int:
    budget = options.max_trials or usual
    if budget < least:
        raise InvalidInput(
            f"{counted(budget, 'trial')} can show no effect; set --max-trials to at least "
            f"{least} ({usual} is the default here)",
            ("max_trials",),
        )
    return budget


def _chosen(text: str, names: Iterable[str], place: Place) -> tuple[Section, ...]:
    """A section of the split, or else any heading with all that is under it."""
    known = (*split_sections(text), *every_section(text))
    found = set()
    for name in names:
        matches = [s for s in known if s.name == name]
        matches = matches or [s for s in known if _plain(s.name) == _plain(name)]
        if not matches:
            close = get_close_matches(name, dict.fromkeys(s.name for s in known), 5, 0)
            raise InvalidInput(
                f"--without `{name}` is no section of {place.path}; the nearest: {named(close)}",
                brief=f"there is no section `{name}`",
                place=place,
            )
        found.add(matches[0])
    chosen: list[Section] = []
    for section in sorted(found, key=lambda s: (s.span.start, -s.span.end)):
        if not chosen or section.span.start >= chosen[-1].span.end:
            chosen.append(section)
        elif section.span.end > chosen[-1].span.end:
            names = [chosen[-1].name, section.name]
            raise InvalidInput(f"--without: {named(names)} overlap; name one of them", place=place)
    return tuple(chosen)


def _plain(heading: str) -> str:
    """As a heading may be typed or pasted."""
    return " ".join(heading.replace("`", "").replace("*", "").strip("# \t").casefold().split())


def _split_note(record: Record, sections: Sequence[Section], *, in_full: bool) -> str:
    measured = sum(section.tokens for section in sections)
    if record.is_cut:
        names = named([section.name for section in sections])
        return f"The skill runs as written, and without {names}."
    note = f"The body is split into {counted(len(sections), 'section')}"
    if (joins := sum(len(section.heads) for section in sections)) > len(sections):
        note += f", by joining neighbours among its {joins:,} parts"
    if in_full:
        note += ": " + ", ".join(named([section.name]) for section in sections)
    rest = record.tokens - measured
    kept = f" and {rest:,} tokens of titles and introductions" if rest >= 20 else ""
    return f"{note}. Every variant keeps the frontmatter{kept}."


def _caveats(record: Record) -> Iterator[str]:
    for path in dict.fromkeys(s.repeated_in for s in record.sections if s.repeated_in):
        names = named([s.name for s in record.sections if s.repeated_in == path])
        yield (
            f"The agent can also read {names} in {path}, which every variant keeps, "
            "so an effect may be missed."
        )


async def _script(text: str, sections: Sequence[Section], record: Record, stages: Stages) -> None:
    stages.keep(RECORD, record.as_json())
    design = Design(len(sections), len(stages.cases), stages.left, stages.options.seed)
    needed = LEAST_FOR_CUT if record.is_cut else least_budget(design.sections)
    results: list[TrialResult] = []
    past: list[list[Outcome]] = []

    def variant(lacks: frozenset[int]) -> Variant:
        if not lacks:
            return AS_WRITTEN
        cut = [sections[number] for number in sorted(lacks)]
        label = f"without {named([section.name for section in cut])}"
        return Variant(arm_without(lacks), label, without(text, cut))

    while attempts := _in_turns((_both_arms if record.is_cut else next_stage)(design, past)):
        name, before = f"stage {len(past) + 1}", len(results)
        what = "variants" if any(each.without for each in attempts) else "the whole skill"
        message = f"Stage {len(past) + 1}: {counted(len(attempts), 'trial')} of {what}"
        message = "Trying the skill with and without the cut" if record.is_cut else message
        # The first few tell whether the skill is loaded and graded at all.
        for step in [attempts] if past else [attempts[:FIRST_LOOK], attempts[FIRST_LOOK:]]:
            wanted = [(variant(each.without), stages.cases[each.case]) for each in step]
            results += await stages.run(name, wanted, message)
            if is_hopeless(results, stages.left, needed):
                return
        past.append([outcome_of(trial.key, trial, stages.cases) for trial in results[before:]])


def _both_arms(design: Design, past: Sequence[Sequence[Outcome]]) -> list[Attempt]:
    """One stage of a fixed size, so that its test needs no allowance for looking."""
    arms = frozenset[int](), frozenset(range(design.sections))
    rounds = 0 if past else design.budget // (2 * design.cases)
    return [
        Attempt(case, arm) for _ in range(rounds) for case in range(design.cases) for arm in arms
    ]


def _in_turns(attempts: Sequence[Attempt]) -> list[Attempt]:
    """Two of each case in turn, so that the first few, or a run cut short, cover many cases."""
    seen = Counter[int]()

    def turn(attempt: Attempt) -> int:
        seen[attempt.case] += 1
        return (seen[attempt.case] - 1) // 2

    return sorted(attempts, key=turn)
