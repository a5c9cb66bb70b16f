"""A suite, a trigger file or a task, with its results, as items for an editor's tree of tests."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any
from urllib.parse import quote

from skilldesk_grading.core.text import one_line
from skilldesk_grading.summary.labels import ruling_hint
from skilldesk_schemas.formats.evals import Case, Suite
from skilldesk_schemas.formats.triggers import Triggers
from skilldesk_schemas.formats.web_task import WebTasks
from skilldesk_schemas.formats.wording import in_words
from skilldesk_schemas.syntax.nodes import Node, Span
from skilldesk_server.lsp.results import inline
from skilldesk_server.lsp.terms import in_editor_terms
from skilldesk_server.results.runnable import TASK_ID, runnable_in
from skilldesk_server.results.view import CaseView

TreeItem = dict[str, Any]
RangeOf = Callable[[Span], object]

_LABEL_CHARS = 100
_STATES = {"good": "passed", "bad": "failed", "unknown": "errored"}


def case_items(
    file: Suite | Triggers, views: Sequence[CaseView], place: RangeOf
) -> Iterator[TreeItem]:
    """One for each case or query."""
    by_node = {view.case.node: view for view in views}
    seen: Counter[str] = Counter()
    for case in file.cases if isinstance(file, Suite) else file.queries:
        text, checks = (case.prompt, case.assertions) if isinstance(case, Case) else (case.text, ())
        labels = [(each.node, in_words(each)) for each in checks]
        yield _case_item(case.id, text, case.node, labels, by_node.get(case.node), seen, place)


def web_items(file: WebTasks, views: Sequence[CaseView], place: RangeOf) -> Iterator[TreeItem]:
    """One for each web task."""
    by_node = {view.case.node: view for view in views}
    seen: Counter[str] = Counter()
    runnable = runnable_in(file)
    for task, case in zip(file.tasks, runnable.cases if runnable else (), strict=True):
        view = by_node.get(case.node)
        # A view knows its rows by its own nodes.
        labels = [(node, node.scalar) for node in (view.case if view else case).assertions]
        yield _case_item(case.id, task.intent, case.node, labels, view, seen, place)


def _case_item(
    id: str,
    text: str | None,
    node: Node,
    labels: Sequence[tuple[Node, str]],
    view: CaseView | None,
    seen: Counter[str],
    place: RangeOf,
) -> TreeItem:
    seen[id] += 1
    # A repeated id is a lint error, but the tree must survive it.
    own_id = (_item_id(id) or "#") + (f"#{seen[id]}" if seen[id] > 1 else "")
    return {
        "id": own_id,
        "label": one_line(f"{id}: {text}" if text else id, 48),
        "range": place(node.span),
        "selector": id,
        "children": list(_assertion_items(own_id, labels, view, place)),
        **(_case_result(view) if view else {}),
    }


def task_item(path: Path, view: CaseView | None, place: RangeOf) -> TreeItem:
    """The task is the one item that runs, and its verifier's tests are its children."""
    top = place(Span(0, 0))
    tests = list(_test_items(path.parent, view, top)) if view and view.is_as_written else []
    item = {"id": TASK_ID, "label": path.parent.name, "selector": TASK_ID, "children": tests}
    if view is None:
        return item | {"range": top}
    return item | {"range": top} | _case_result(view)


def _item_id(case_id: str) -> str:
    """Editors reserve some characters in ids."""
    return quote(case_id, safe="", errors="surrogatepass")


def _state(view: CaseView, state: str) -> TreeItem:
    # A tick would be read as a pass of the case as written, which such a run left out.
    shown = "skipped" if state == "passed" and not view.is_as_written else state
    return {
        "state": shown,
        "stale": bool(view.changed),
        **({"older": True} if view.is_older else {}),
    }


def _result(view: CaseView) -> TreeItem:
    trials = view.summary.trials
    return {
        "id": f"{view.run.id}/{len(trials)}",
        **_state(view, _STATES[view.summary.tone]),
        "partial": len(trials) < view.summary.planned,
        "milliseconds": sum(trial.duration_ms for trial in trials),
    }


def _case_result(view: CaseView) -> TreeItem:
    result, summary = _result(view), view.summary
    # An assertion's remarks are on its own item. Queries and tasks have no such items.
    has_items = view.run.kind in ("evals", "web")
    remarks = (r for r in inline.remarks(view) if r.node is None or not has_items)
    if message := "\n".join(remark.message for remark in remarks):
        result["message"] = message
    elif summary.outcome == "NO-OP":
        result["message"] = "Could not find out: the case has nothing to grade"
    elif summary.is_undecided:
        result["message"] = in_editor_terms("\n".join(summary.unknowns))
    return {"description": inline.case_lens(view), "result": result}


def _assertion_items(
    parent: str, labels: Sequence[tuple[Node, str]], view: CaseView | None, place: RangeOf
) -> Iterator[TreeItem]:
    messages = {each.node: each.message for each in inline.remarks(view)} if view else {}
    for position, (node, label) in enumerate(labels):
        shown = view and view.showing(node)
        row = shown.rows.get(node) if shown else None
        # By its place in the run, so that an editor's record of it follows it through edits.
        own = view.rows.get(node) if view else None
        older = f"older-{position}" if row else f"new-{position}"
        yield {
            "id": f"{parent}/{own.index if own else older}",
            "label": one_line(label, _LABEL_CHARS) or "(empty)",
            "range": place(node.span),
            "children": [],
            **(_assertion_result(view, node, messages.get(node)) if view and row else {}),
        }


def _assertion_result(view: CaseView, node: Node, message: str | None) -> TreeItem:
    status, shown = inline.status_of(view, node), view.showing(node)
    # A trial that is still missing can undo a pass, but not a failure.
    is_open = status == "passed" and shown.completeness.is_partial
    result = _state(shown, "skipped" if is_open else "errored" if status == "ungraded" else status)
    result |= {"evidence": inline.hover(view, node), **({"message": message} if message else {})}
    if status == "failed" and shown.rows[node].soft and not shown.summary.strict:
        # An editor fails a parent with its child, but a soft miss does not fail its case.
        return {"description": "failed (optional)", "result": result | {"soft": True}}
    labelled = ruling_hint([shown.rows[node]])
    if shown.shifted or not shown.is_as_written or is_open or shown.is_older or labelled:
        return {"description": inline.hint(view, node), "result": result}
    return {"result": result}


def _test_items(folder: Path, view: CaseView, top: object) -> Iterator[TreeItem]:
    failures = {problem.row: problem for problem in view.summary.problems}
    for row in (row for row in view.summary.tests if row.main):
        result = _state(view, row.counts.status)
        item: TreeItem = {"id": f"{TASK_ID}/{_item_id(row.text)}", "range": top, "children": []}
        if failure := failures.get(row):
            result["message"] = failure.message
            if view.summary.succeeded is not False:  # An editor would fail the task with the test.
                result["soft"], item["description"] = True, "failed, with full marks"
        if row.test and row.test.file:
            at = {"line": max((row.test.line or 1) - 1, 0), "character": 0}
            item |= {"uri": (folder / row.test.file).as_uri(), "range": {"start": at, "end": at}}
        yield item | {"label": one_line(row.text, _LABEL_CHARS) or "(unnamed)", "result": result}
