"""Walks a file's runs from the newest, for the last thing that was measured of each case."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from itertools import zip_longest
from typing import NamedTuple

from skilldesk_grading.summary.case import CaseSummary
from skilldesk_grading.summary.kinds import run_kind, summarize
from skilldesk_grading.summary.measured import Completeness, Question, is_done, measured_in
from skilldesk_schemas.results.planned import Fingerprints, fingerprints_of, read_fingerprints
from skilldesk_schemas.results.run import Run
from skilldesk_schemas.results.stored import with_results

# Some assertions can never be graded, and the search for their verdicts must not slow an editor.
_MAX_TRIES = 20


class Unfinished(NamedTuple):
    """A run with a trial that is missing or broke, of a case that no newer run has measured."""

    run: Run
    completeness: Completeness  # Of this file's cases.
    fingerprints: Fingerprints  # As it began.


class Latest(NamedTuple):
    results: tuple[CaseSummary, ...] = ()  # Each case's newest, be it only an outage.
    # For cases that lost something, the results that have it. A case is once in each layer.
    earlier: tuple[tuple[CaseSummary, ...], ...] = ()
    unfinished: tuple[Unfinished, ...] = ()  # Newest first.


@dataclass
class _Search:
    """For one case."""

    results: list[CaseSummary] = field(default_factory=list)
    lost: set[Question] | None = None  # By the newest result that measured anything.
    tries: int = 0
    was_planned: bool = False

    @property
    def is_over(self) -> bool:
        return self.lost is not None and (not self.lost or self.tries >= _MAX_TRIES)

    def take(self, case: CaseSummary) -> bool:
        """Whether this run's trials of the case are those that the author would wait for."""
        is_newest, self.was_planned = not self.was_planned, True
        found = measured_in(case)
        if self.lost is not None:
            self.tries += 1
            if self.lost & found.answers.keys():
                self.lost -= found.answers.keys()
                self.results.append(case)
            return False
        is_measured = bool(case.result.main) and not found.is_nothing
        if is_measured or (case.result.main and not self.results):
            self.results.append(case)
        if is_measured:
            self.lost = set(found.lost)
        return is_newest or is_measured


def read_latest(plans: Iterable[Run], slots_of: Callable[[Run], Mapping[str, str]]) -> Latest:
    """`slots_of` gives, for each of a run's cases that is ours, what a newer one would replace."""
    searches: dict[str, _Search] = {}
    unfinished = []
    for plan in plans:
        slots = slots_of(plan)
        for slot in slots.values():
            if slot not in searches:
                searches[slot] = _Search()
        wanted = [case for case, slot in slots.items() if not searches[slot].is_over]
        if not wanted:
            continue
        cases = list(map(summarize(with_results(plan, set(wanted))).case, wanted))
        if not run_kind(plan).resumable:  # An audit's checks share a slot, and come from one run.
            if ended := [case for case in cases if case.result.main]:
                searches[slots[wanted[0]]] = _Search(lost=set())
                searches |= {f"{plan.kind} {c.title}": _Search([c], set()) for c in ended}
            continue
        awaited = [case for case in cases if searches[slots[case.result.case_id]].take(case)]
        unjudged = {key.case_id for key in cases[0].run.unjudged()}
        if any(
            sum(not trial.error for trial in c.trials) < c.planned or c.result.case_id in unjudged
            for c in awaited
        ):
            unfinished.append(_unfinished(plan, slots, cases))
    newest, *earlier = [*zip_longest(*(each.results for each in searches.values()))] or [()]
    return Latest(_in_order(newest), tuple(map(_in_order, earlier)), tuple(unfinished))


def _in_order(layer: Iterable[CaseSummary | None]) -> tuple[CaseSummary, ...]:
    """Newest first, but a task's audit after its reward."""
    cases = filter(None, layer)
    return tuple(sorted(cases, key=lambda c: (c.run.kind != "audit", c.run.id), reverse=True))


def _unfinished(plan: Run, ours: Mapping[str, str], read: list[CaseSummary]) -> Unfinished:
    run = read[0].run if len(read) == len(ours) else with_results(plan, ours)
    planned = sum(len(plan.keys_by_case[case]) for case in ours)
    began = read_fingerprints(run.folder) or fingerprints_of(run)
    return Unfinished(
        run,
        Completeness(sum(map(is_done, run.results.values())), planned),
        {key: fingerprint for key, fingerprint in began.items() if key[0] in ours},
    )
