"""What `improve` found. Every figure is from the confirmation, and none from the race."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any, NamedTuple

from skilldesk_grading.core.text import counted, one_line
from skilldesk_grading.summary import choosing
from skilldesk_grading.summary.comparison import Comparison, samples, summed
from skilldesk_grading.summary.pairing import Checks, checks_of
from skilldesk_grading.summary.permutation import p_values
from skilldesk_grading.summary.phrases import UNKNOWN, joined, percent, points, sentence
from skilldesk_grading.summary.run import Fact, Headline
from skilldesk_grading.summary.staged import StagedSummary
from skilldesk_grading.summary.statistics import Estimate
from skilldesk_schemas.results.run import WITH_SKILL, Arm, TrialResult, tally_trials
from skilldesk_schemas.results.staged import read_record, variant_text
from skilldesk_schemas.results.stored import UnreadableRun

SEARCH, RACE, CONFIRM = "search", "race", "confirm"  # The stages. The first is a record too.
CHOICE, APPLIED = "choice", "applied"  # The records.
DIFF_FILE = "improvement.diff"

_MOST_LOST = 0.25  # Of a text's trials in the search.
_NOT_LOADED = "--attach inline gives the agent the skill in every trial"


class Choice(NamedTuple):
    """The candidate that went on to the confirmation."""

    arm: Arm = ""
    name: str = ""
    among: int = 0
    diff: str = ""
    held_out: bool = False
    unwanted: Sequence[str] = ()  # The queries that should not trigger.


class Searched(NamedTuple):
    """What came of asking a model for rewrites."""

    tried: int
    unusable: Sequence[str]  # Why each of the others could not be.


class Scored(NamedTuple):
    """A case of the confirmation, or a side of its queries."""

    title: str
    before: float
    after: float
    trials: int  # Of each text.


def is_unread(trial: TrialResult, part: str) -> bool:
    """A body that was never loaded had no say in the trial, nor in whether it was loaded."""
    return part == "body" and trial.skill_loaded is False and not trial.error


def rate_of(trial: TrialResult, part: str) -> float | None:
    """None for a trial that is no evidence."""
    return None if trial.error or is_unread(trial, part) else tally_trials([trial]).rate


def why_no_evidence(trials: Iterable[TrialResult], part: str) -> str:
    trials = list(trials)
    if errors := [trial.error for trial in trials if trial.error]:
        return f"{counted(len(errors), 'trial')} could not finish ({one_line(errors[0], 300)})"
    if unread := sum(is_unread(trial, part) for trial in trials):
        return f"the skill was never loaded in {counted(unread, 'trial')}; {_NOT_LOADED}"
    return "too few assertions were graded"


class ImprovementSummary(StagedSummary):
    genre = "Skill improvement"

    @property
    def part(self) -> str:
        return "description" if self.run.options.get("part") == "description" else "body"

    @property
    def _nouns(self) -> tuple[str, str]:
        return self.nouns if self.part == "body" else ("query", "queries")

    @property
    def heading(self) -> str:
        return StagedSummary(self.run, self._nouns, self.score).heading

    @cached_property
    def choice(self) -> Choice | None:
        match read_record(self.run, CHOICE):
            case None:
                return None
            case {
                "arm": str(arm),
                "name": str(name),
                "among": int(among),
                "diff": str(diff),
                "held_out": bool(held_out),
                "unwanted": list(unwanted),
            }:
                return Choice(arm, name, among, diff, held_out, unwanted)
        raise UnreadableRun(f"{self.run.folder / CHOICE}.json is damaged; start a new run")

    @cached_property
    def searched(self) -> Searched | None:
        match read_record(self.run, SEARCH):
            case None:
                return None
            case {"tried": int(tried), "unusable": list(unusable)}:
                return Searched(tried, list(map(str, unusable)))
        raise UnreadableRun(f"{self.run.folder / SEARCH}.json is damaged; start a new run")

    @property
    def original(self) -> str:
        """The SKILL.md that was tested: without a BOM, and with its own line ends."""
        return variant_text(self.run, WITH_SKILL)

    @property
    def improved(self) -> str | None:
        """The text to put in the place of `original`, if a gain is confirmed."""
        return variant_text(self.run, self.choice.arm) if self.choice and self.recommended else None

    @property
    def diff(self) -> str:
        return self.choice.diff if self.choice and self.recommended else ""

    @cached_property
    def _checks(self) -> dict[str, Checks]:
        """By case, the winner's trials beside the original's. Half a confirmation is no look."""
        if not (self.choice and self.run.is_complete):
            return {}
        cases: dict[str, tuple[list[TrialResult], list[TrialResult]]] = {}
        for trial in self.run.in_stage(CONFIRM):
            if not is_unread(trial, self.part):
                arm = cases.setdefault(trial.key.case_id, ([], []))[trial.key.arm == WITH_SKILL]
                arm.append(replace(trial, key=trial.key._replace(number=len(arm))))
        return {case: checks_of((tuple(a), tuple(b))) for case, (a, b) in cases.items()}

    @cached_property
    def _sides(self) -> dict[str, list[Checks]]:
        if not (self.choice and self.choice.unwanted and self._checks):
            return {}
        sides: dict[str, list[Checks]] = {"Should trigger": [], "Should not trigger": []}
        for case, checks in self._checks.items():
            sides[list(sides)[case in self.choice.unwanted]].append(checks)
        return sides

    @cached_property
    def comparison(self) -> Comparison | None:
        sides = self._sides.values()
        cases = choosing.balanced(*sides) if sides else list(self._checks.values())
        found = choosing.confirm(cases)
        return found if found and found.can_decide else None

    @property
    def delta(self) -> Estimate | None:
        """The winner against the original."""
        return self.comparison.delta if self.comparison and self.found_out else None

    @cached_property
    def _flaw(self) -> str:
        """Why a higher score would not make it a better text."""
        if self.choice and not self.choice.diff:
            return "it is the skill's own text"
        flaws = "misses most queries that should", "triggers on most queries that should not"
        sides = zip(self._sides.values(), flaws, strict=False)
        return next((f"it {flaw} trigger" for side, flaw in sides if choosing.gives_up(side)), "")

    @property
    def recommended(self) -> bool:
        return bool(self.comparison and self.comparison.decision == "better" and not self._flaw)

    @cached_property
    def found_out(self) -> bool:
        """To say that nothing is better, no lost trial may have hidden a gain."""
        if not self.run.is_complete or self.recommended:
            return self.run.is_complete
        if self._lost_in_search:
            return False
        if not self.choice:
            return True
        if (found := self.comparison) is None:
            return False
        is_hidden = (
            found.decision != "better" and p_values(samples(found.best)).better <= found.level
        )
        race = self.run.in_stage(RACE)
        tried = {t.key.arm for t in race if rate_of(t, self.part) is not None}
        return not is_hidden and tried == {trial.key.arm for trial in race}

    @cached_property
    def _lost_in_search(self) -> list[TrialResult]:
        """The trials of each text of which the search saw too little to pass it over.

        That a body goes unread in some cases is so for every body, and hides no gain.
        """
        by_arm: dict[Arm, list[TrialResult]] = {}
        for trial in self.run.in_stage(SEARCH):
            if not is_unread(trial, self.part):
                by_arm.setdefault(trial.key.arm, []).append(trial)
        return [
            trial
            for own in by_arm.values()
            if sum(rate_of(each, self.part) is None for each in own) > _MOST_LOST * len(own)
            for trial in own
        ]

    @property
    def scope(self) -> str:
        """What the figure is about."""
        if self.choice and self.choice.held_out:
            return counted(len(self._checks), *(f"held-out {noun}" for noun in self._nouns))
        if len(self._checks) == 1:
            return f"fresh trials of this {self._nouns[0]}"
        return f"fresh trials of these {counted(len(self._checks), *self._nouns)}"

    @property
    def scores(self) -> list[Scored]:
        """Each case's pass rate or, for a description, each side's share of right decisions."""
        groups = self._sides or {case: [checks] for case, checks in self._checks.items()}
        found = ((title, choosing.confirm(cases)) for title, cases in groups.items())
        return [_scored(one_line(title, 100), each) for title, each in found if each and self.delta]

    @cached_property
    def headline(self) -> Headline:
        run, choice, delta = self.run, self.choice, self.delta
        if not self.found_out:
            trials = run.in_stage(CONFIRM) if self.comparison is None else run.results.values()
            trials = self._lost_in_search or trials
            why = why_no_evidence(trials, self.part) if run.is_complete else "the run is unfinished"
            return Headline(sentence(UNKNOWN), f"{sentence(why)}.", "unknown")
        if not (choice and delta and self.comparison):
            scored = (t for t in run.in_stage(SEARCH) if rate_of(t, self.part) is not None)
            cases = counted(len({trial.key.case_id for trial in scored}), *self._nouns)
            text = (
                f"The skill failed no trial on {cases} of {len(run.staged_cases)}, so there was "
                "nothing to learn from. Add harder tests."
            )
            if self.searched and self.searched.tried:
                tried = counted(self.searched.tried, "rewrite")
                text = f"The search tried {tried}, and none did better than the skill."
            return Headline("Nothing better found", text, "plain")
        _, before, after, count = _scored("", self.comparison)
        size = f"{counted(count, 'trial')} of each text"
        measure = "pass rate" if self.part == "body" else "balanced accuracy"
        text = (
            f"With `{one_line(choice.name, 100)}`, the {measure} on {self.scope} went from "
            f"{percent(before)} to {percent(after)}: {points(delta.value)} (95% interval "
            f"{points(delta.low)} to {points(delta.high)}, {size})."
        )
        if self.recommended:
            limit = (
                not choice.held_out
                and f"No {self._nouns[0]} was set aside to check that this carries over."
            )
            return Headline(f"A better {self.part} is confirmed", joined(" ", text, limit), "good")
        chance = "That may be chance." if delta.value else None
        doubts = {"better": f"But {self._flaw}.", "inconclusive": chance}
        text = joined(" ", text, doubts.get(self.comparison.decision))
        return Headline("Nothing better found", text, "plain")

    @property
    def lens(self) -> str:
        if not (self.recommended and (delta := self.delta)):
            return self.headline.title
        interval = f"{points(delta.low)} to {points(delta.high)}"
        return f"{self.headline.title}: {points(delta.value)} (likely {interval})"

    @property
    def brief(self) -> str:
        return f"{self.name}: {self.verdict}"

    def closing_lines(self) -> Iterator[str]:
        if self.diff:
            yield from self.diff.replace("\r\n", "\n").split("\n")

    def totals(self) -> Iterator[Fact]:
        yield "Verdict", self.headline.title
        yield "", self.headline.text
        for side in self.scores if self._sides else ():
            yield "", f"{side.title}: right in {percent(side.before)}, then {percent(side.after)}"
        yield from self._findings()
        applied = read_record(self.run, APPLIED)
        if self.recommended and applied:
            yield "Applied", "the new text was written to SKILL.md"
        elif self.recommended and applied is False:
            yield "Not applied", "merge the diff yourself, or restore the file and --resume --apply"
        elif self.recommended:
            yield "To apply", "add --resume --apply, which writes SKILL.md and runs no trial"
        if self.recommended:
            yield "Diff", f"{DIFF_FILE}, among the artifacts"

    def _findings(self) -> Iterator[Fact]:
        run, confirming = self.run, len(self.run.in_stage(CONFIRM))
        among = self.choice and self.choice.among > 1 and f" among {self.choice.among} candidates"
        choose = len(run.results) - confirming
        parts = (
            choose and f"{choose:,} to choose{among or ''}",
            confirming and f"{confirming:,} to confirm",
        )
        size = f"{len(run.results):,} of at most {run.most_trials:,}"
        yield "Trials", joined(": ", size, joined(", ", *parts))
        if self.searched and self.searched.tried and self.searched.unusable:
            times = counted(len(self.searched.unusable), "rewrite")
            yield "Unusable", f"{times}, at no cost in trials: {self.searched.unusable[-1]}"
        if unread := sum(is_unread(trial, self.part) for trial in run.results.values()):
            yield "Left out", f"{counted(unread, 'trial')} in which the skill was never loaded"
        if self.found_out and any(trial.error for trial in run.results.values()):
            yield "Left out", why_no_evidence(run.results.values(), self.part)

    def as_json(self) -> dict[str, Any]:
        """The keys of `improve --json`, which are public.

        `search` has how many rewrites were `tried`, and the reason for each `unusable` one. It and
        `confirmation` are null where that step gave no result.
        """
        confirmation = None
        if self.choice and (delta := self.delta):
            confirmation = {
                "candidate": self.choice.name,
                "effect": {"value": delta.value, "low": delta.low, "high": delta.high},
                "heldOut": self.choice.held_out,
                "cases": list(self._checks),
                "trials": len(self.run.in_stage(CONFIRM)),
            }
        return super().as_json() | {
            "recommended": self.recommended,
            "diff": self.diff,
            "applied": bool(read_record(self.run, APPLIED)),
            "part": self.part,
            "confirmation": confirmation,
            "search": self.searched and self.searched._asdict(),
            "message": self.verdict,
        }


def _scored(title: str, found: Comparison) -> Scored:
    after, before, possible = summed(found.shown)
    return Scored(title, before / possible, after / possible, sum(map(len, found.shown)))
