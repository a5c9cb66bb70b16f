import json

import pytest

from skilldesk_schemas.formats.web_task import read_web_tasks
from skilldesk_server.lsp.assist.hover import hover
from skilldesk_server.lsp.assist.outline import outline
from tests.schemas.test_web_task import TASK
from tests.server.lsp.assist.cursor import accept, at, labels

OPEN = '[{"task_id": 0, "intent": "Go", '


@pytest.fixture
def path(tmp_path):
    return tmp_path / "magento" / "v1.json"


@pytest.mark.parametrize(("marked", "ids"), [("‸", [0]), (f"[{json.dumps(TASK)}, ‸]", [7, 8])])
def test_a_new_task_can_run_and_has_a_free_id(path, marked, ids):
    found = read_web_tasks(accept(path, marked, "task"))
    assert found.errors == []
    assert [task.task_id for task in found.tasks] == ids
    assert found.tasks[-1].start_urls == ("__SHOPPING_ADMIN__",)


@pytest.mark.parametrize(
    ("marked", "first"),
    [
        ("‸", "start_url"),
        ('"start_url": "‸', "__SHOPPING_ADMIN__"),
        ('"sites": [‸', "magento"),
        ('"eval": {"eval_types": ["string_match", ‸', "url_match"),
        ('"eval": {"reference_answers": {‸', "exact_match"),
        ('"eval": {"program_html": [{"url": ‸', "last"),
        ('"eval": {"program_html": [{"locator": "‸', "document.querySelector"),
    ],
)
def test_what_is_offered_first(path, marked, first):
    assert labels(path, OPEN + marked)[0] == first


def test_hover_and_outline(path):
    source, offset = at(path, json.dumps([TASK]).replace("reference_url", "refer‸ence_url"))
    assert "` |OR| ` separates alternatives" in hover(source, offset).markdown
    [task] = outline(source)
    assert (task.name, task.detail, len(task.children)) == ("7", TASK["intent"], 5)
