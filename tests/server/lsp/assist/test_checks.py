"""What completion and hover say of each kind of assertion."""

import json
import re
from dataclasses import replace

import pytest

from skilldesk_schemas.files import Files
from skilldesk_schemas.formats.assertions import TRACE_METHODS, TYPES, Ungradable
from skilldesk_schemas.validation.schemas import load_schema
from skilldesk_server.lint.engine import check_file
from skilldesk_server.lsp.assist.checks import FORMS
from skilldesk_server.lsp.assist.completion import complete
from skilldesk_server.lsp.assist.hover import hover
from tests.server.lsp.assist.cursor import accept, applied, at, labels

CASE = '{"skill_name": "greet", "evals": [{"id": 1, "prompt": "Greet Ada", %s}]}'
CHECKS = CASE % '"assertions": ["Says hello to Ada", %s]'
ANSWERS = {"value": "bash", "source": "references", "from": "name.txt", "glob": "*.md"}


def assert_clean(path, text):
    checked = check_file(path, Files({path: text}))
    assert [finding.message for finding in checked.findings] == [], text
    assert not any(isinstance(a.check, Ungradable) for a in checked.document.cases[0].assertions)


@pytest.mark.parametrize("form", FORMS, ids=lambda form: form.label)
def test_hover_shows_an_example_that_passes_check(evals_path, form):
    written = json.dumps(form.example).replace('"pdf"', '"greet"')
    assert_clean(evals_path, CHECKS % written)
    marked = re.sub(r'"(type|method)": "|^"', r"\g<0>‸", written, count=1)
    shown = hover(*at(evals_path, CHECKS % marked)).markdown
    assert "```json" in shown
    assert form.meaning in shown or form.label == "regex-match in a file"


@pytest.mark.parametrize(
    "marked",
    [
        CHECKS % "‸",
        CHECKS % '{"type": "any-of", "assertions": [{"type": "json-valid", "path": "a"}, ‸]}',
        CHECKS % '{"type": "regex-match", "pattern": "Ada", "target": ‸}',
        *(
            CHECKS.replace('"assertions"', f'"{key}": [‸], "assertions"') % '"Is short"'
            for key in ("turns", "sandboxMocks", "mcpMocks")
        ),
        CHECKS.replace('"assertions"', '"setup": ‸, "assertions"') % '"Is short"',
    ],
)
def test_every_snippet_passes_check_once_filled_in(evals_path, marked):
    source, offset = at(evals_path, marked)
    snippets = [item for item in complete(source, offset) if item.kind == "snippet"]
    assert snippets
    for item in snippets:
        filled = re.sub("\x01([a-z]+)\x03", lambda m: answer(m[1]), item.template)
        assert_clean(evals_path, applied(source.text, replace(item, template=filled)))


def answer(blank):
    return blank if blank == "greet" else ANSWERS.get(blank, "ahoy")


def test_each_kind_has_its_own_words_and_its_usual_form_comes_first(evals_path):
    items = complete(*at(evals_path, CHECKS % "‸"))
    found = [item.label for item in items]
    assert len({item.documentation.split("```")[0] for item in items}) == len(items)
    methods = {f"{kind} {method}" for kind, each in TRACE_METHODS.items() for method in each}
    assert {"claim", *TYPES, *methods} <= set(found[: found.index("output regex")])
    for marked in '{"type": "‸"}', '{"kind": "‸"}', '{"kind": "workspace", "method": "‸"}':
        items = complete(*at(evals_path, CHECKS % marked))
        assert len({item.documentation for item in items}) == len(items) > 3
    assert "snapshot-diff" not in labels(evals_path, CHECKS % marked)
    assert not re.search(r"\barc\b|skill-creator", json.dumps(load_schema("evals")))


def test_target_offers_its_file_form(evals_path):
    marked = CHECKS % '{"type": "regex-match", "target": ‸}'
    assert '"target": {"file": "file"}' in accept(evals_path, marked, "file")
