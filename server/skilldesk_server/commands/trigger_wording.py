"""A trigger run in words, without styling."""

from collections import Counter
from collections.abc import Iterator

from skilldesk_grading.core.text import one_line
from skilldesk_grading.reports.case_view import OUTCOMES
from skilldesk_grading.summary.triggers import (
    accuracy,
    by_split,
    describe_accuracy,
    describe_query,
    query_rate,
    rates,
)
from skilldesk_schemas.results.run import CaseResult, Run

_EXPECTED = {True: " (should)", False: " (should not)", None: ""}


def case_line(case: CaseResult) -> tuple[str, str, str]:
    """The outcome, the query and its rate."""
    query = query_rate(case)
    text = describe_query(query) + _EXPECTED[query.should_trigger]
    return query.outcome, f"{query.id}: {query.query}", text


def summary(run: Run) -> Iterator[tuple[str, str]]:
    queries = rates(run)
    outcomes = Counter(query.outcome for query in queries)
    yield "Queries", ", ".join(f"{n} {OUTCOMES[name][0]}" for name, n in outcomes.most_common())
    if not any(query.runs for query in queries):
        return
    yield "Trials", describe_accuracy(accuracy(queries))
    for name, members in by_split(queries).items():
        passed = f"{sum(query.passed is True for query in members)}/{len(members)} passed"
        yield "Split", f"{one_line(name, 40)}: {passed}, {describe_accuracy(accuracy(members))}"
