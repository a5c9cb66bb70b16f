"""Summaries of trigger runs: a rate for each query, and precision and recall."""

import json
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple, Self

from skilldesk_grading.core.text import counted, one_line
from skilldesk_grading.summary.case import (
    CaseOutcome,
    CaseProblem,
    CaseSummary,
    credit,
    replay_caveat,
)
from skilldesk_grading.summary.phrases import MAX_LINE, UNKNOWN, clipped, joined, percent
from skilldesk_grading.summary.rows import Row, assertion_rows, first_failure
from skilldesk_grading.summary.run import Fact, Summary
from skilldesk_schemas.formats.claude_code import listed_description, when_to_use
from skilldesk_schemas.formats.fingerprint import Fingerprint, value_digest, with_parts
from skilldesk_schemas.formats.layout import Layout
from skilldesk_schemas.formats.skill import Skill
from skilldesk_schemas.formats.triggers import Query, read_triggers
from skilldesk_schemas.results.run import CaseResult, Run

THRESHOLD = 0.5  # As in skill-creator: a query triggers at this rate or above.
_SIDES = {True: "Should trigger", False: "Should not trigger"}
_MEANING = "Precision is how many loads were wanted; recall, how many wanted loads happened."
_MAX_SPLITS = 10  # In a report.


def runs_folder(trigger_file: Path, layout: Layout) -> Path:
    return layout.runs_folder / "triggers" / trigger_file.stem


def query_digest(query: Query) -> str:
    return value_digest([query.text, query.should_trigger])


def listing_digest(skill: Skill) -> str:
    """A digest of what an agent sees before it chooses, so the body may change freely."""
    digest = value_digest([(skill.name or "").strip(), listed_description(skill)])
    return with_parts(digest, {"when": value_digest(when_to_use(skill))})


def fingerprint(query: Query, skill: Skill) -> Fingerprint:
    """A stored result is stale when its fingerprint differs from this."""
    return Fingerprint(query_digest(query), "", listing_digest(skill))


def verdict_text(query: Query) -> str:
    """The text of a query's stored verdict."""
    return f"{_SIDES[bool(query.should_trigger)]}: {query.text}"


class QueryRate(NamedTuple):
    """How often one query made the agent load the skill."""

    id: str
    query: str
    should_trigger: bool | None  # None when no trial of it can be read.
    split: str | None
    triggers: int
    runs: int  # The trials that found out.
    errors: int

    @property
    def rate(self) -> float | None:
        return self.triggers / self.runs if self.runs else None

    @property
    def passed(self) -> bool | None:
        """None when the trials that were lost could have decided it."""
        if not self.runs:
            return None
        needed = THRESHOLD * (self.runs + self.errors)
        surely, maybe = self.triggers >= needed, self.triggers + self.errors >= needed
        return surely == self.should_trigger if surely == maybe else None


class Accuracy(NamedTuple):
    """Counts of trials, not of queries, so that a query that triggers 2 times in 3 shows."""

    hits: int
    loads: int
    wanted: int

    @property
    def precision(self) -> float | None:
        return self.hits / self.loads if self.loads else None

    @property
    def recall(self) -> float | None:
        return self.hits / self.wanted if self.wanted else None


def query_rate(case: CaseResult) -> QueryRate:
    verdicts = [verdict for trial in case.main for verdict in trial.verdicts[:1]]
    written = verdicts[0].assertion if verdicts else None
    # A query may take its side from the list that holds it, and only the verdict's text has that.
    queries = (
        query._replace(should_trigger=side)
        for query in read_triggers(json.dumps([written])).queries
        for side in _SIDES
    )
    query = next((q for v in verdicts[:1] for q in queries if verdict_text(q) == v.text), None)
    if query is None:
        return QueryRate(case.case_id, "", None, None, 0, 0, len(case.main))
    should = query.should_trigger
    split = written.get("split") if isinstance(written, dict) else None
    read = [verdict.passed == should for verdict in verdicts if verdict.passed is not None]
    return QueryRate(
        case.case_id,
        query.text,
        should,
        split if split and isinstance(split, str) else None,
        sum(read),
        len(read),
        len(case.main) - len(read),
    )


def accuracy(queries: Sequence[QueryRate]) -> Accuracy:
    wanted = [query for query in queries if query.should_trigger]
    return Accuracy(
        sum(query.triggers for query in wanted),
        sum(query.triggers for query in queries),
        sum(query.runs for query in wanted),
    )


def by_split(queries: Iterable[QueryRate]) -> dict[str, list[QueryRate]]:
    splits: dict[str, list[QueryRate]] = {}
    for query in queries:
        if query.split:
            splits.setdefault(query.split, []).append(query)
    return splits


def describe_accuracy(queries: Sequence[QueryRate]) -> str:
    counts = accuracy(queries)
    return ", ".join(
        f"{name} {percent(counts.hits / n)} ({counts.hits}/{n})" if n else f"{name} undefined"
        for name, n in (("precision", counts.loads), ("recall", counts.wanted))
    )


class QueryCase(CaseSummary):
    """A query. It passes by its rate, so one trial that went the other way fails nothing."""

    reversible = ("PASS", "FAIL")
    has_short_lens = True

    @cached_property
    def query(self) -> QueryRate:
        return query_rate(self.result)

    @property
    def title(self) -> str:
        return one_line(joined(": ", self.query.id, self.query.query), MAX_LINE)

    @cached_property
    def own_outcome(self) -> CaseOutcome:
        if self.query.errors:
            return "ERROR"
        return "NOT RUN" if not self.query.runs else "PASS" if self.query.passed else "FAIL"

    @property
    def _rate(self) -> str:
        """Such as `triggered 2/3`: errors are outside the rate, and shown beside it."""
        query = self.query
        rate = query.runs and f"triggered {query.triggers}/{query.runs}"
        return joined(", ", rate, query.errors and f"{query.errors} could not finish") or "not run"

    @cached_property
    def rows(self) -> tuple[Row, ...]:
        text = f"{_SIDES[bool(self.query.should_trigger)]}: {self._rate}"
        rows = islice(assertion_rows(self.result), 1)
        return tuple(replace(row, text=text, evidence="") for row in rows)

    @cached_property
    def problems(self) -> tuple[CaseProblem, ...]:
        found = [
            each._replace(row=None, lines=each.lines if each.status == "error" else ())
            for each in super().problems
            if each.status != "failed"
        ]
        query = self.query
        if query.passed is False and (first := first_failure(self.rows[0].main)):
            should = "should" if query.should_trigger else "should not"
            did = f"{query.triggers} of {counted(query.runs, 'trial')}"
            message = f"This {should} load the skill, and did in {did}"
            problem = CaseProblem("failed", first.trial, self.rows[0].text, "", (), message)
            found.append(problem._replace(level="error", fails=self.outcome == "FAIL"))
        return tuple(found)

    def line(self) -> str:
        side = {True: " (should)", False: " (should not)", None: ""}[self.query.should_trigger]
        return self._rate + side

    @cached_property
    def lens(self) -> str:
        """It repeats the hint, which a long query pushes off the screen."""
        mark = {"PASS": "✓", "FAIL": "✗"}.get(self.outcome, "?")
        return f"{mark} {self._rate if self.query.runs else UNKNOWN}"

    def hint(self, row: Row) -> str:
        return self.lens

    def hover(self, row: Row, worded: Callable[[str], str] = str) -> list[str]:
        said = ((t.key.number, worded(t.error) if t.error else v.evidence) for t, v in row.main)
        return [f"Trial {number}: {clipped(text)}" for number, text in said]

    @classmethod
    def overview(cls, cases: Sequence[Self], total: int) -> str:
        known = [case.outcome == "PASS" for case in cases if case.tone != "unknown"]
        counts = accuracy([case.query for case in cases])
        shares = {"precision": counts.precision, "recall": counts.recall} if known else {}
        return joined(
            " · ",
            f"{sum(known)}/{len(known)} passed" if known else UNKNOWN,
            0 < len(known) < len(cases) and f"{len(cases) - len(known)} unknown",
            *(f"{name} {'undefined' if v is None else percent(v)}" for name, v in shares.items()),
            len(cases) < total and f"{len(cases)} of {total} queries run",
            replay_caveat(cases),
            credit(cases),
        )


class TriggerSummary(Summary):
    genre = "Trigger test"
    main_title = "Right decisions"
    agent_title = "The agent"
    titled_by_id = False
    has_assertions = False

    @cached_property
    def _queries(self) -> list[QueryRate]:
        return [query_rate(case.result) for case in self.cases]

    def totals(self) -> Iterator[Fact]:
        if not any(query.runs for query in self._queries):
            return
        yield "Trials", describe_accuracy(self._queries)
        yield "", _MEANING
        passed = {case.result.case_id for case in self.cases if case.outcome == "PASS"}
        for name, members in by_split(self._queries).items():
            share = f"{sum(query.id in passed for query in members)}/{len(members)} passed"
            yield "Split", f"{one_line(name, 40)}: {share}, {describe_accuracy(members)}"

    def _brief_scores(self) -> str:
        rows = (("Queries", self.outcomes), *self.totals())
        return "; ".join(f"{label}: {text}" for label, text in rows if label)

    def _findings(self) -> Iterator[Fact]:
        yield "Trials", f"{describe_accuracy(self._queries)}. {_MEANING}"
        for name, members in list(by_split(self._queries).items())[:_MAX_SPLITS]:
            yield "Split", f"{one_line(name, 40)}: {describe_accuracy(members)}"


def triggers_json(run: Run) -> dict[str, Any]:
    """`triggers.json`, in skill-creator's shape with our additions.

    `runs` leaves out the `errors`. `trigger_rate` is null if no trial finished, and `pass` if the
    errors could have changed it. A query with no trial yet is `undecided`, and not in `results`.
    """
    queries = [query_rate(case) for case in run.cases().values()]
    splits = {name: _summary(members) for name, members in by_split(queries).items()}
    return {
        "skill_name": run.skill_name,
        "description": run.description,
        "results": [
            {
                "id": query.id,
                "query": query.query,
                "should_trigger": query.should_trigger,
                "split": query.split,
                "trigger_rate": query.rate,
                "triggers": query.triggers,
                "runs": query.runs,
                "errors": query.errors,
                "pass": query.passed,
            }
            for query in queries
            if query.should_trigger is not None
        ],
        "summary": _summary(queries) | {"splits": splits},
    }


def _summary(queries: Sequence[QueryRate]) -> dict[str, Any]:
    passes, counts = [query.passed for query in queries], accuracy(queries)
    return {
        "total": len(passes),
        "passed": passes.count(True),
        "failed": passes.count(False),
        "undecided": passes.count(None),
        "precision": counts.precision,
        "recall": counts.recall,
    }
