"""A task as one item that runs, with its verifier's tests as children."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from skilldesk_grading.core.text import one_line
from skilldesk_schemas.syntax.nodes import Span
from skilldesk_server.lsp.explorer.tree import LABEL_CHARS, Item, Place, item_id, run_result
from skilldesk_server.lsp.results import task_wording
from skilldesk_server.lsp.results.conditions import fails, is_as_written
from skilldesk_server.lsp.results.subjects import TASK_ID
from skilldesk_server.lsp.results.view import CaseView
from skilldesk_server.lsp.results.voices import VOICES


def task_item(path: Path, views: Sequence[CaseView], place: Place) -> Item:
    item = {"id": TASK_ID, "label": path.parent.name, "selector": TASK_ID, "children": []}
    top = place(Span(0, 0))
    view = next((view for view in views if not task_wording.is_audit(view)), None)
    if view is None:
        return item | {"range": top}
    # An editor keeps a message for good, so it must not say whether the result is stale.
    messages = [remark.message for remark in VOICES["task"].remarks(replace(view, changed=()))]
    return item | {
        "range": top,
        "description": VOICES["task"].entry_summary(view),
        "result": run_result(view) | {"message": "\n".join(messages)},
        "children": list(_test_items(path.parent, view, top)) if is_as_written(view) else [],
    }


def _test_items(folder: Path, view: CaseView, top: object) -> Iterator[Item]:
    full_marks = not fails(view)
    for name, outcomes in task_wording.verifier_tests(view).items():
        test = outcomes[0][1]
        passed = any(each.status == "passed" for _, each in outcomes)
        result: Item = {"state": "passed" if passed else "skipped", "stale": bool(view.changed)}
        item: Item = {"id": f"{TASK_ID}/{item_id(name)}", "range": top, "children": []}
        if failure := task_wording.failure_of(outcomes):
            _, test, message = failure
            result |= {"state": "failed", "message": message}
            if full_marks:  # An editor would fail the task along with the test.
                result["soft"], item["description"] = True, "failed, with full marks"
        if test.file:
            at = {"line": max((test.line or 1) - 1, 0), "character": 0}
            item |= {"uri": (folder / test.file).as_uri(), "range": {"start": at, "end": at}}
        yield item | {"label": one_line(name, LABEL_CHARS) or "(unnamed)", "result": result}
