"""What was fixed and what broke between two results of the same cases, and its wording."""

import json
from collections import Counter
from collections.abc import Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from statistics import fmean
from typing import Literal, NamedTuple

from skilldesk_grading.core.text import counted, one_line
from skilldesk_grading.summary.case import CaseSummary
from skilldesk_grading.summary.claims import Column, Grid, broken_assertions
from skilldesk_grading.summary.kinds import run_kind
from skilldesk_grading.summary.looks import ALPHA
from skilldesk_grading.summary.phrases import CHANCE, MAX_LINE, joined, sentence
from skilldesk_grading.summary.rewards import figure, reward_of
from skilldesk_grading.summary.rows import Row
from skilldesk_grading.summary.run import Fact
from skilldesk_grading.summary.triggers import QueryCase
from skilldesk_schemas.formats.assertions import Command, read_assertion
from skilldesk_schemas.formats.fingerprint import is_current
from skilldesk_schemas.results.run import Run
from skilldesk_schemas.results.traits import traits_of
from skilldesk_schemas.syntax.json_reader import read_json

Word = Literal["broke", "fell", "fixed", "rose"]

_WORDS: tuple[Word, ...] = ("broke", "fell", "fixed", "rose")  # The worst first.
_REWARD = "reward"
_LISTED = 10


class Pair(NamedTuple):
    """One case in two runs."""

    old: CaseSummary
    new: CaseSummary

    @property
    def is_edited(self) -> bool:
        """Whether the skill is known to differ."""
        old, new = (next((t.fingerprint for t in c.trials if t.fingerprint), None) for c in self)
        if not (old and new):
            return False
        return not (is_current(old.skill, new.skill) or is_current(new.skill, old.skill))


class _Score(NamedTuple):
    """What a row earned in the trials that found out."""

    row: Row
    title: str
    wording: str
    check: str  # The same in two cases if both check the same.
    values: tuple[float, ...]
    holds: bool | None
    is_reward: bool
    varies: bool  # Whether the same skill could earn something else.

    def __str__(self) -> str:
        if self.is_reward:
            return figure(fmean(self.values))
        return f"{round(sum(self.values))}/{len(self.values)}"


@dataclass(frozen=True, slots=True)
class Change:
    case_id: str
    condition: str
    assertion: str
    index: int | None  # Of its row in the newer run. None for a verifier's test.
    word: Word
    before: str
    after: str
    may_be_chance: bool
    since: str  # The older run.
    wording: str  # `assertion` in plain words.

    @property
    def hint(self) -> str:
        return f"maybe {self.word}" if self.may_be_chance else self.word

    @property
    def hover(self) -> str:
        lead = sentence(f"{self._under}{self.word} since run {self.since}")
        return f"{lead}: {self.scores}."

    @property
    def line(self) -> str:
        what = f"{one_line(self.case_id, 60)}: {one_line(self.wording, MAX_LINE)}"
        return f"{what} ({self._under}{self.scores})"

    @property
    def _under(self) -> str:
        return "" if self.condition == "src" else f"under {self.condition}: "

    @property
    def scores(self) -> str:
        return joined(", ", f"{self.before} → {self.after}", self.may_be_chance and CHANCE)


def describe_changes(changes: Iterable[Change]) -> str:
    """Such as `1 broke, 2 fixed (may be chance)`. Empty if there are none."""
    found = list(changes)
    counts, unsure = Counter(c.word for c in found), sum(c.may_be_chance for c in found)
    text = ", ".join(f"{counts[word]} {word}" for word in _WORDS if counts[word])
    return joined(" ", text, unsure and f"({f'{unsure} ' if unsure < len(found) else ''}{CHANCE})")


@dataclass(frozen=True)
class Changes:
    """Each case may have another run to be compared with."""

    pairs: tuple[Pair, ...] = ()

    @cached_property
    def _matched(self) -> list[tuple[Pair, str, list[tuple[_Score, _Score]]]]:
        """For each case and condition, the rows that check the same and were graded in both."""
        found = []
        for pair in self.pairs:
            earlier = {each.result.condition: _scores(each) for each in pair.old.conditions}
            for each in pair.new.conditions:
                old = earlier.get(each.result.condition, {})
                if rows := [(old[key], new) for key, new in _scores(each).items() if key in old]:
                    found.append((pair, each.result.condition, rows))
        return found

    @property
    def compared(self) -> int:
        return sum(len(rows) for _, _, rows in self._matched)

    @property
    def partly_compared(self) -> list[str]:
        """The cases with a row that only one run has a score for."""
        return [
            pair.new.result.case_id
            for pair in self.pairs
            if _scores(pair.old).keys() != _scores(pair.new).keys()
        ]

    @cached_property
    def all(self) -> list[Change]:
        """The worst first."""
        sure = {rose: self._beyond_chance(rose=rose) for rose in (False, True)}
        found = []
        for pair, condition, rows in self._matched:
            case_id = pair.new.result.case_id
            for old, new in rows:
                rose = fmean(new.values) > fmean(old.values)
                is_sure = _column(case_id, condition, old, new, rose=rose) in sure[rose]
                if word := _word(old, new, is_sure=is_sure):
                    where = case_id, condition, new.title, None if new.row.test else new.row.index
                    by_chance = not is_sure and (old.varies or new.varies)
                    scores, since = (str(old), str(new)), pair.old.run.id
                    found.append(Change(*where, word, *scores, by_chance, since, new.wording))
        return sorted(found, key=lambda change: (_WORDS.index(change.word), change.may_be_chance))

    def _beyond_chance(self, *, rose: bool) -> set[Column]:
        grids = []
        for pair, condition, rows in self._matched:
            columns = [_column(pair.new.result.case_id, condition, *r, rose=rose) for r in rows]
            # The claims deal whole trials, so each column must have them all.
            size = max((len(each.ours), len(each.theirs)) for each in columns)
            whole = tuple(each for each in columns if (len(each.ours), len(each.theirs)) == size)
            grids.append(Grid(whole[0], whole))  # Nothing is claimed of the total.
        if not any(each.loss > 0 for grid in grids for each in grid.assertions):
            return set()
        claims = broken_assertions(grids, ALPHA)
        # Where cases disagree, a claim about them all does not say which of them truly moved.
        agreed = (c.columns for c in claims if all(e.loss > 0 for e in c.columns if e.varies))
        return {each for columns in agreed for each in columns if each.varies}

    @cached_property
    def edited(self) -> dict[str, Run]:
        """For each case whose earlier result was of another version of the skill, that run."""
        return {pair.new.result.case_id: pair.old.run for pair in self.pairs if pair.is_edited}

    @cached_property
    def after_edit(self) -> list[Change]:
        """What is worth saying unasked: with no edit, most changes are only flakiness."""
        return [each for each in self.all if each.case_id in self.edited or not each.may_be_chance]

    @cached_property
    def by_case(self) -> dict[str, list[Change]]:
        found: dict[str, list[Change]] = {}
        for change in self.after_edit:
            found.setdefault(change.case_id, []).append(change)
        return found

    def outcome(self, changes: Sequence[Change]) -> str:
        if not self.compared:
            return "nothing was graded in both runs"
        return describe_changes(changes) or "nothing fixed, nothing broke"

    @property
    def caveat(self) -> str:
        replays = any(traits_of(pair.new.run.agent).replays for pair in self.pairs)
        return "a replay tests only the skill's scripts" if replays else ""

    @property
    def brief(self) -> str:
        """A sentence for the end of a run. Empty if there is nothing to say."""
        if not (self.after_edit or (self.edited and self.compared)):
            return ""
        runs = {pair.old.run.id for pair in self.pairs}
        since = f"run {min(runs)}" if len(runs) == 1 else "each case's last comparable run"
        run = self.pairs[0].new.run
        total = counted(len(run.case_ids), *run_kind(run).nouns)
        share = len(self.pairs) < len(run.case_ids) and f"in {len(self.pairs)} of {total}"
        unedited = not self.edited and "though the skill is the same"
        text = joined(", ", f"{self.outcome(self.after_edit)} since {since}", share, unedited)
        return joined("; ", text, self.caveat)

    def facts(self) -> Iterator[Fact]:
        """For the end of a run."""
        if self.brief:
            yield "Changes", self.brief
            yield from listed_changes(self.after_edit[:_LISTED])
            if rest := self.after_edit[_LISTED:]:
                yield "", f"and {counted(len(rest), 'more change')}; see `skilldesk diff`"


def listed_changes(changes: Iterable[Change]) -> Iterator[Fact]:
    return ((f"  {change.word}", change.line) for change in changes)


def _column(case_id: str, condition: str, old: _Score, new: _Score, *, rose: bool) -> Column:
    """A claim is always that `ours` is lower."""
    arms = (old.values, new.values) if rose else (new.values, old.values)
    return Column(case_id, condition, new.check, *arms)


def _word(old: _Score, new: _Score, *, is_sure: bool) -> Word | None:
    before, after = fmean(old.values), fmean(new.values)
    if abs(after - before) < 1e-9 or old.holds is None or new.holds is None:
        return None
    turned = is_sure and not new.is_reward and min(before, after) < 0.5 < max(before, after)
    if turned or (old.holds != new.holds and new.holds == (after > before)):
        return "fixed" if after > before else "broke"
    return ("rose" if after > before else "fell") if is_sure or new.is_reward else None


def _scores(case: CaseSummary) -> dict[Hashable, _Score]:
    """By what each row checks, and by order among those that check the same."""
    found: dict[Hashable, _Score] = {}
    seen: Counter[Hashable] = Counter()
    traits = traits_of(case.run.agent)
    judged = any(trial.judge_usage.has_calls for trial in case.result.main)
    varies = judged or not traits.deterministic
    for row in (row for row in (*case.rows, *case.tests) if row.main):
        trial, verdict = row.main[0]
        is_reward = trial.reward is not None and row.test is None
        graded = [e for e in row.main if e.verdict.passed is not None and not e.trial.error]
        values = tuple(
            (reward_of(each.trial) or 0.0) if is_reward else float(bool(each.verdict.passed))
            for each in graded
        )
        holds: bool | None = all(each.verdict.passed for each in graded)
        key: Hashable = _REWARD if is_reward else (verdict.turn, verdict.text)
        if isinstance(case, QueryCase):
            holds = case.query.passed
        elif verdict.assertion is not None and not is_reward:
            check = _check(json.dumps(verdict.assertion))
            ran = trial.fingerprint if isinstance(check, Command) and check.files else None
            key = verdict.turn, check, ran and ran.checkers  # Its script is part of what it checks.
        seen[key] += 1
        if values:
            titles = verdict.name, verdict.title
            name = repr((key, seen[key], case.result.case_id if trial.reward else ""))
            found[key, seen[key]] = _Score(row, *titles, name, values, holds, is_reward, varies)
    return found


@lru_cache(maxsize=4096)
def _check(written: str) -> Hashable:
    node = read_json(written).root
    return read_assertion(node).check if node else written
