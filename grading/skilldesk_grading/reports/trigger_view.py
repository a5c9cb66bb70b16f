"""A trigger run in a report: a query passes by its rate, not by every trial."""

from collections.abc import Iterator
from dataclasses import replace

from skilldesk_grading.core.text import one_line
from skilldesk_grading.reports.case_view import MAX_LINE, OUTCOMES, CaseView, case_view
from skilldesk_grading.summary.triggers import (
    accuracy,
    by_split,
    describe_accuracy,
    describe_query,
    query_rate,
    rates,
)
from skilldesk_schemas.results.run import CaseResult, Run

_MAX_SPLITS = 10


def trigger_case(run: Run, case: CaseResult, planned: int) -> CaseView:
    view, query = case_view(run, case, planned), query_rate(case)
    word, tone = OUTCOMES[query.outcome]
    if view.unknowns and tone != "unknown":
        word, tone = "incomplete", "unknown"
    expected = "Should trigger" if query.should_trigger else "Should not trigger"
    text = f"{expected}: {describe_query(query)}"
    return replace(
        view,
        title=one_line(f"{query.id}: {query.query}" if query.query else query.id, MAX_LINE),
        outcome=word,
        tone=tone,
        rows=tuple(row._replace(text=text, evidence="") for row in view.rows[:1]),
        failures=(text,) if tone == "bad" else (),
    )


def trigger_facts(run: Run) -> Iterator[tuple[str, str]]:
    queries = rates(run)
    yield "Trials", describe_accuracy(accuracy(queries))
    for name, members in list(by_split(queries).items())[:_MAX_SPLITS]:
        yield "Split", f"{one_line(name, 40)}: {describe_accuracy(accuracy(members))}"
