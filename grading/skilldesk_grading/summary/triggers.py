"""What a trigger run adds up to: a rate for each query, and precision and recall."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from skilldesk_grading.summary.scores import Outcome
from skilldesk_schemas.formats.fingerprint import Fingerprint, value_digest
from skilldesk_schemas.formats.layout import Layout
from skilldesk_schemas.formats.skill import Skill
from skilldesk_schemas.formats.triggers import Query
from skilldesk_schemas.results.run import CaseResult, Run

THRESHOLD = 0.5  # As in skill-creator: a query triggers at this rate or above.
_SHOULD, _SHOULD_NOT = "Should trigger: ", "Should not trigger: "


def runs_folder(trigger_file: Path, layout: Layout) -> Path:
    return layout.runs_folder / "triggers" / trigger_file.stem


def query_digest(query: Query) -> str:
    return value_digest([query.text, query.should_trigger])


def listing_digest(skill: Skill) -> str:
    """Of what an agent sees before it chooses, so that editing the body leaves results fresh."""
    first_line = next(filter(str.strip, skill.body.splitlines()), "")
    description = (skill.description or "").strip() or first_line
    return value_digest([(skill.name or "").strip(), description])


def fingerprint(query: Query, skill: Skill) -> Fingerprint:
    """A stored result is stale when its fingerprint differs from this."""
    return Fingerprint(query_digest(query), "", listing_digest(skill))


def verdict_text(query: Query) -> str:
    """It carries the side, which a query written as a bare string does not."""
    return (_SHOULD if query.should_trigger else _SHOULD_NOT) + query.text


class QueryRate(NamedTuple):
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

    @property
    def outcome(self) -> Outcome:
        if self.errors:
            return "ERROR"
        return "NOT RUN" if not self.runs else "PASS" if self.passed else "FAIL"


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
    verdicts = [verdict for trial in case.with_skill for verdict in trial.verdicts[:1]]
    if not verdicts:
        return QueryRate(case.case_id, "", None, None, 0, 0, len(case.with_skill))
    text, written = verdicts[0].text, verdicts[0].assertion
    should = text.startswith(_SHOULD)
    split = written.get("split") if isinstance(written, dict) else None
    read = [verdict.passed == should for verdict in verdicts if verdict.passed is not None]
    return QueryRate(
        case.case_id,
        text.removeprefix(_SHOULD if should else _SHOULD_NOT),
        should,
        split if split and isinstance(split, str) else None,
        sum(read),
        len(read),
        len(case.with_skill) - len(read),
    )


def rates(run: Run) -> list[QueryRate]:
    return [query_rate(case) for case in run.cases().values()]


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


def describe_query(query: QueryRate) -> str:
    """Such as `triggered 2/3`: errors are outside the rate, and shown beside it."""
    parts = [f"triggered {query.triggers}/{query.runs}"] * bool(query.runs)
    parts += [f"{query.errors} could not finish"] * bool(query.errors)
    return ", ".join(parts) or "not run"


def describe_accuracy(counts: Accuracy) -> str:
    def share(name: str, total: int) -> str:
        if not total:
            return f"{name} undefined"
        return f"{name} {counts.hits / total:.0%} ({counts.hits}/{total})"

    return f"{share('precision', counts.loads)}, {share('recall', counts.wanted)}"


def triggers_json(run: Run) -> dict[str, Any]:
    """skill-creator's shape, with our additions."""
    queries = rates(run)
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
