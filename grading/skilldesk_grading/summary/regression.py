"""What `--fail-if-worse` finds in a run, and its wording. docs/statistics.md gives the method."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import count
from typing import Literal, NamedTuple

from skilldesk_grading.core.text import counted, one_line
from skilldesk_grading.summary.claims import Claim, Column, Grid, broken, grid_of, one_case_level
from skilldesk_grading.summary.kinds import exit_code, summarize
from skilldesk_grading.summary.looks import ALPHA, Schedule, schedule_of, threshold
from skilldesk_grading.summary.permutation import smallest_p
from skilldesk_grading.summary.phrases import CHANCE, arm_names, joined
from skilldesk_grading.summary.rewards import figure
from skilldesk_schemas.results.run import Run, RunArm
from skilldesk_schemas.results.traits import traits_of

FLAG = "--fail-if-worse"
MAX_NAMED = 10

State = Literal["failed", "passed", "too few trials", "unknown"]


class Levels(NamedTuple):
    """One comparison's part of the 5%, at one look."""

    loss: float  # For a loss over all cases. With one comparison, it is that of its verdict.
    parts: float  # For all claims about assertions and cases together.

    @classmethod
    def at(cls, schedule: Schedule, done: int, comparisons: int = 1) -> "Levels":
        alpha = ALPHA / comparisons
        return cls(schedule.threshold(done, alpha), schedule.spends(done, alpha))

    def reach(self, cases: int, trials: int) -> bool:
        """Whether the worst possible result would fail."""
        least = smallest_p([(trials, trials)] * cases)
        return least <= self.loss or (cases > 0 and self.reach_one_case(trials))

    def reach_one_case(self, trials: int) -> bool:
        """Whether one case going from all passes to none would fail, if all else is steady."""
        least = smallest_p([(trials, trials)])
        return least <= max(self.loss, one_case_level(self.parts, spare=self.parts))


class Size(NamedTuple):
    """Of a comparison, as far as the gate's reach depends on it."""

    cases: int  # Each condition counts.
    trials: int
    comparisons: int
    replays: bool

    def _levels(self, trials: int) -> Levels:
        return Levels.at(Schedule(trials, False, self.cases), trials, self.comparisons)

    @property
    def advice(self) -> str:
        """What would let the gate fail."""
        if self.replays:
            loss = ALPHA / self.comparisons
            levels = Levels(Schedule(1, False, self.cases).threshold(1, loss), 0)
            needed = next(n for n in count(self.cases + 1) if levels.reach(n, 1))
            more = counted(needed - self.cases, "case")
            return f"Repeats of a replay count as one trial, so add {more}."
        more_trials = count(self.trials + 1)
        enough = next(n for n in more_trials if self._levels(n).reach(max(1, self.cases), n))
        alone = self.trials_for_one_case
        rest = alone > enough and f", or to {alone} to catch one case that breaks alone"
        return joined("", f"Set --trials to {enough}", rest, ".")

    @property
    def trials_for_one_case(self) -> int:
        return next(n for n in count(1) if self._levels(n).reach_one_case(n))

    def __str__(self) -> str:
        trials = "a replay" if self.replays else counted(self.trials, "trial")
        sharing = self.comparisons > 1 and f", as one of {self.comparisons} comparisons"
        return joined("", f"{trials} of {counted(self.cases, 'case')}", sharing)


class Break(NamedTuple):
    """An assertion or a case that scored lower, or else all cases together."""

    claim: Claim
    against: str  # The other arm, as in "9/9 at HEAD".
    wording: str = ""  # Its assertion in plain words.

    @property
    def assertion(self) -> str | None:
        return self.claim.columns[0].assertion

    @property
    def cases(self) -> list[str]:
        """Where it scored lower."""
        return list(dict.fromkeys(each.case for each in self.claim.columns if each.loss > 0))

    @property
    def conditions(self) -> list[str]:
        return list(dict.fromkeys(each.condition for each in self.claim.columns if each.loss > 0))

    @property
    def before(self) -> str:
        return _score(self.claim.columns, [each.theirs for each in self.claim.columns])

    @property
    def after(self) -> str:
        return _score(self.claim.columns, [each.ours for each in self.claim.columns])

    @property
    def subject(self) -> str:
        """For one that is not an assertion."""
        return "all cases together" if self.claim.kind == "all" else "the whole case"

    @property
    def where(self) -> str:
        names = ", ".join(one_line(case, 60) for case in self.cases[:5])
        more = len(self.cases) > 5 and f"and {len(self.cases) - 5} more"
        under = self.conditions != ["src"] and f"under {', '.join(self.conditions)}"
        return joined(" ", self.claim.kind == "all" and "lower in", names, more, under)

    def __str__(self) -> str:
        subject = self.subject if self.assertion is None else f'"{one_line(self.wording, 200)}"'
        where = f", {self.where}" if self.claim.kind == "all" else f" in {self.where}"
        return f"{subject}{where}: {self.before} {self.against}, {self.after} as written"


def _score(columns: Sequence[Column], values: Sequence[Sequence[float]]) -> str:
    earned = sum(map(sum, values))
    if not all(each.out_of for each in columns):
        return f"mean reward {figure(earned / sum(map(len, values)))}"
    possible = sum(each.out_of * len(own) for each, own in zip(columns, values, strict=True))
    return f"{round(earned)}/{possible}"


def earlier_arms(arms: Iterable[RunArm]) -> list[RunArm]:
    """Those that the skill must not fall behind. Losing to another model is no regression."""
    return [a for a in arms if (a.versus.startswith("run=") if a.versus else a.reference)]


@dataclass(frozen=True)
class Regression:
    run: Run
    comparisons: int  # Those of the whole command, which share the chance of a false alarm.

    @classmethod
    def of(cls, run: Run) -> "Regression | None":
        """For a run that began with the gate."""
        shared = run.options.get("gated")
        return cls(run, shared) if isinstance(shared, int) and 0 < shared < 1e6 else None

    @cached_property
    def _replays(self) -> bool:
        return traits_of(self.run.agent).replays

    @cached_property
    def _grids(self) -> dict[RunArm, list[Grid]]:
        results = [each for case in self.run.cases().values() for each in (case, *case.shifted)]
        kept, soft = slice(1 if self._replays else None), self.run.is_strict
        return {
            arm: [
                grid
                for each in results
                if (grid := grid_of(each.main[kept], each.arms[arm.id][kept], soft=soft))
            ]
            for arm in earlier_arms(self.run.arms)
        }

    @cached_property
    def _levels(self) -> Levels:
        alpha = ALPHA / self.comparisons
        loss = threshold(self.run, alpha)
        parts = loss if self._replays else schedule_of(self.run).spends(self.run.trials, alpha)
        return Levels(loss, min(loss, parts))

    @cached_property
    def _size(self) -> Size:
        cases = max(map(len, self._grids.values()), default=0)
        return Size(cases, 1 if self._replays else self.run.trials, self.comparisons, self._replays)

    @cached_property
    def _is_known(self) -> bool:
        return exit_code([self.run]) != 3

    def _break(self, claim: Claim, arm: RunArm) -> Break:
        """Assertions that share a name may check different things, and then the name stays."""
        name = claim.columns[0].assertion or ""
        trials = (t for each in claim.columns for t in self.run.case(each.case).main[:1])
        titles = {v.title for trial in trials for v in trial.verdicts if v.name == name}
        wording = titles.pop() if len(titles) == 1 else name
        return Break(claim, arm_names(self.run, arm).label, wording)

    @cached_property
    def broke(self) -> list[Break]:
        """Assertions first, then cases, then the whole. An incomplete run has none."""
        return [
            self._break(claim, arm)
            for arm, grids in (self._grids.items() if self._is_known else ())
            for claim in _each_once(broken(grids, *self._levels))
        ]

    @cached_property
    def suspects(self) -> list[Break]:
        """What went from mostly passing to mostly failing, in too few trials to be sure."""
        named = {c for each in self.broke for c in each.claim.columns}
        return [
            self._break(claim, arm)
            for arm, grids in (self._grids.items() if self._is_known else ())
            for claim in _by_text(c for c in collapsed(grids) if c not in named)
        ]

    @cached_property
    def state(self) -> State:
        if not self._is_known:
            return "unknown"
        if self.broke:
            return "failed"
        able = self._levels.reach(self._size.cases, self._size.trials)
        return "passed" if able else "too few trials"

    @cached_property
    def _is_worse_alone(self) -> bool:
        """The verdict does not share its 5% with other skills and conditions."""
        return summarize(self.run).main.decision == "worse"

    @property
    def in_doubt(self) -> bool:
        """Whether something may have broken, even if the gate held."""
        return self.state != "passed" or bool(self.suspects) or self._is_worse_alone

    @property
    def finding(self) -> str:
        """Whole sentences, with no text of the user's."""
        if self.state == "unknown":
            return "Some trials have no result, so the gate neither passed nor failed."
        if self.state == "too few trials":
            return f"With {self._size}, no result could have failed. {self._size.advice}"
        if self.state == "failed":
            kinds = [each.claim.kind for each in self.broke]
            parts = {"assertion": kinds.count("assertion"), "case": kinds.count("case")}
            what = joined(" and ", *(n and counted(n, noun) for noun, n in parts.items()))
            loss = "all" in kinds and "It is worse on these cases."
            return joined(" ", what and f"{what} clearly broke.", loss)
        text = f"Nothing clearly broke in {self._size}."
        if self._is_worse_alone:
            return f"{text} Taken alone its verdict is worse, so run it alone, or with more trials."
        if self._replays or self._levels.reach_one_case(self._size.trials):
            return text
        needed = max(self._size.trials_for_one_case, self._size.trials + 1)
        return f"{text} One case that breaks alone would show with --trials set to {needed}."

    @property
    def title(self) -> str:
        verbs = {"failed": "Failed", "passed": "Passed", "unknown": "Could not apply"}
        return f"{verbs.get(self.state, 'Too few trials for')} {FLAG}"

    def lines(self) -> Iterator[str]:
        for label, found in (("broke", self.broke), (CHANCE, self.suspects)):
            yield from (f"{label}: {each}" for each in found[:MAX_NAMED])
            if len(found) > MAX_NAMED:
                yield f"{label}: {len(found) - MAX_NAMED:,} more"


def collapsed(grids: Iterable[Grid]) -> Iterator[Column]:
    """The assertions that lost over half of their trials, or the rewards that lost over half."""
    for grid in grids:
        fell = [each for each in grid.assertions if each.loss > 0.5]
        rewarded = not grid.total.out_of and grid.total.loss > 0.5
        yield from fell or [grid.total] * rewarded


def _by_text(columns: Iterable[Column]) -> list[Claim]:
    alike = defaultdict(list)
    for each in columns:
        alike[each.assertion, each.assertion is None and each.case].append(each)
    kinds: dict[bool, Literal["case", "assertion"]] = {True: "case", False: "assertion"}
    return [Claim(kinds[text is None], tuple(own)) for (text, _), own in alike.items()]


def _each_once(claims: Sequence[Claim]) -> list[Claim]:
    """Cuts each claim down to where it fell, and to what no wider one before it has named."""
    kept: list[Claim] = []
    named: set[Column] = set()
    for claim in claims:
        rest = [each for each in claim.columns if each.loss > 0 and each not in named]
        if claim.kind == "worst":
            kept += _by_text(rest)
        elif claim.kind == "all":
            kept += [] if any(each.kind == "all" for each in kept) else [claim]
            continue
        elif rest:
            kept.append(Claim(claim.kind, tuple(rest)))
        named.update(rest)
    # A case's total repeats its assertions, where those are named.
    explained = {(each.case, each.condition) for each in named if each.assertion is not None}
    kept = [
        claim
        for claim in kept
        if claim.kind != "case"
        or any((c.case, c.condition) not in explained for c in claim.columns)
    ]
    return sorted(kept, key=lambda claim: ("assertion", "case", "all").index(claim.kind))
