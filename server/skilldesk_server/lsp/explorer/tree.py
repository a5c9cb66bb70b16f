"""A suite and its results as items that an editor can show without knowing about skills."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import Any
from urllib.parse import quote

from skilldesk_grading.core.text import one_line
from skilldesk_grading.summary.scores import outcome
from skilldesk_schemas.formats.evals import Case, Suite
from skilldesk_schemas.results.run import tally
from skilldesk_schemas.syntax.nodes import Span
from skilldesk_server.lsp.results.conditions import columns, fails, is_as_written
from skilldesk_server.lsp.results.view import AssertionView, CaseView
from skilldesk_server.lsp.results.voices import VOICES

Item = dict[str, Any]
Place = Callable[[Span], object]

LABEL_CHARS = 100
_STATES = {"PASS": "passed", "FAIL": "failed"}
_VOICE = VOICES["evals"]


def item_id(case_id: str) -> str:
    """Editors reserve some characters in ids."""
    return quote(case_id, safe="", errors="surrogatepass")


def case_items(suite: Suite, views: Sequence[CaseView], place: Place) -> Iterator[Item]:
    by_node = {view.case.node: view for view in views}
    seen: Counter[str] = Counter()
    for case in suite.cases:
        seen[case.id] += 1
        # A repeated id is a lint error, but the tree must survive it.
        own_id = (item_id(case.id) or "#") + f"#{seen[case.id]}" * (seen[case.id] > 1)
        view = by_node.get(case.node)
        yield {
            "id": own_id,
            "label": one_line(f"{case.id}: {case.prompt}" if case.prompt else case.id, 48),
            "range": place(case.node.span),
            "selector": case.id,
            "children": list(_assertion_items(own_id, case, view, place)),
            **(_case_result(view) if view else {}),
        }


def run_result(view: CaseView) -> Item:
    results = (view.result, *view.result.shifted)
    trials = [trial for each in results for trial in (*each.with_skill, *each.without_skill)]
    state = _STATES.get(outcome(view.result), "errored")
    if any(fails(each) for each in (view, *view.shifted) if not is_as_written(each)):
        state = "failed"
    planned = sum(key.case_id == view.result.case_id for key in view.run.planned)
    return {
        "id": f"{view.run.id}/{len(trials)}",
        "state": _of_case_as_written(view, state),
        "stale": bool(view.changed),
        "partial": len(trials) < planned,
        "milliseconds": sum(trial.duration_ms for trial in trials),
    }


def _of_case_as_written(view: CaseView, state: str) -> str:
    """A tick would be read as a pass of the case as written, which such a run left out."""
    return "skipped" if state == "passed" and not is_as_written(view) else state


def _case_result(view: CaseView) -> Item:
    result = run_result(view)
    remarks = _VOICE.remarks(_as_it_ran(view))
    if errors := [remark.message for remark in remarks if remark.code == "trial-error"]:
        result["message"] = "\n".join(errors)
    elif outcome(view.result) == "NO-OP":
        result["message"] = "Could not find out: the case has nothing to grade"
    return {"description": _VOICE.entry_summary(view), "result": result}


def _as_it_ran(view: CaseView, *only: AssertionView) -> CaseView:
    """An editor keeps a message for good, so it must not say whether the result is stale."""
    return replace(view, changed=(), assertions=only)


def _assertion_items(
    parent: str, case: Case, view: CaseView | None, place: Place
) -> Iterator[Item]:
    graded = {item.node: item for item in view.assertions} if view else {}
    for position, assertion in enumerate(case.assertions):
        item = graded.get(assertion.node)
        yield {
            # By its place in the run, so that an editor's record of it follows it through edits.
            "id": f"{parent}/{item.index}" if item else f"{parent}/new-{position}",
            "label": one_line(assertion.text, LABEL_CHARS) or "(empty)",
            "range": place(assertion.node.span),
            "children": [],
            **(_assertion_result(view, item) if view and item else {}),
        }


def _assertion_result(view: CaseView, item: AssertionView) -> Item:
    counts = tally(graded.verdict for _, its in columns(view, item) for graded in its.with_skill)
    states = {"failed": counts.failed, "errored": counts.ungraded, "passed": counts.passed}
    state = next((name for name, count in states.items() if count), "skipped")
    result: Item = {
        "state": _of_case_as_written(view, state),
        "stale": bool(view.changed),
        "evidence": _VOICE.evidence(view, item),
    }
    for remark in _VOICE.remarks(_as_it_ran(view, item)):
        if remark.code != "trial-error":
            result["message"] = remark.message
    if counts.failed and any(graded.verdict.soft for graded in item.with_skill):
        # An editor fails a parent with its child, but a soft miss does not fail its case.
        return {"description": "soft miss", "result": result | {"soft": True}}
    if view.shifted or not is_as_written(view):
        return {"description": _VOICE.label(view, item), "result": result}
    return {"result": result}
