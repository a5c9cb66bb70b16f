import json

import pytest

from skilldesk_schemas.files import Files
from skilldesk_server.lint.discovery import discover
from skilldesk_server.lint.engine import check_file
from tests.schemas.test_web_task import TASK
from tests.support.lint import check


def test_the_forms_of_the_official_files_are_clean():
    check("""
        #- magento/v1.json
        [{"family_id": "skillshift.magento.0", "legacy_id": "myBenchmark.0", "task_id": 0,
          "sites": ["shopping_admin"], "require_login": true, "require_reset": false,
          "storage_state": "", "geolocation": null, "intent_template_id": 4,
          "start_url": "http://dockerized-magento.local/admin",
          "intent_template": "Greet {{all}}", "instantiation_dict": {"all": ["a"]},
          "intent": "Greet ['a']",
          "eval": {"eval_types": ["string_match"], "reference_answers": {"fuzzy_match": "N/A"},
            "reference_url": "", "program_html": [], "string_note": "",
            "reference_answer_raw_annotation": "N/A"}},
         {"task_id": 1, "intent": "Invite Ann", "start_url": "__SHOPPING_ADMIN__",
          "eval": {"eval_types": ["program_html"], "reference_answers": null,
            "url_note": "GOLD in PRED", "program_html": [{"url": "last",
              "locator": "func:gitlab_get_project_memeber_role(__page__, 'ann')",
              "required_contents": {"must_include": ["Guest |OR| Owner"]}}]}}]
        """)


def test_ids_sites_and_addresses():
    check("""
        #- wordpress/tasks.json
        [{"task_id": 0, "intent": "Go", "sites": ["reddit"], "start_url": "file:///a",
        #                                         ^^^^^^^^ web-site: is not a site
        #                                                                 ^^^^^^^^^^^ web-site
          "eval": {"eval_types": ["url_match"], "reference_url": "__WP__/a"}},
        #                                                        ^^^^^^^^^^ web-site
         {"task_id": 0, "intent": "Go", "start_url": "http://localhost",
        #            ^ web-duplicate-id
        #                                            ^^^^^^^^^^^^^^^^^^ web-site warning
          "eval": {"eval_types": ["url_match"], "reference_url": "/a"}}]
        """)


def test_evaluators():
    check(
        """
        #- wp/v1.json
        [{"task_id": 0, "intent": "Go", "start_url": "__WORDPRESS__", "eval": {
          "eval_types": ["string_match"], "reference_answers": {"must_inlcude": ["a"]},
        #                ^^^^^^^^^^^^^^ web-evaluator: nothing to check
        #                                                       ^^^^^^^^^^^^^^ unknown-key warning
          "reference_url": "__WORDPRESS__/a|OR|__WORDPRESS__/b"}},
        # ^^^^^^^^^^^^^^^ web-unused-reference info
        #                                  ^^^^ web-separator warning
         {"task_id": 1, "intnet": "Go", "start_url": "__WORDPRESS__", "eval": {"eval_types": []}},
        #               ^^^^^^^^ unknown-key
        #                                                                                    ^^ web-evaluator
         {"task_id": 2, "intent": "Go", "start_url": "__WORDPRESS__", "eval": {
          "eval_types": ["program_html", "url_mach"], "program_html": [
        #                                ^^^^^^^^^^ schema: did you mean `url_match`
          {"url": "last", "locator": "h1", "required_contents": {}},
        #                            ^^^^ web-locator
        #                                                       ^^ schema: `exact_match` or
          {"url": "last", "locator": "func:print(1)", "required_contents": {"exact_match": "1"}}]}}]
        #                            ^^^^^^^^^^^^^^^ web-locator: `print` is not a known helper
        """,  # noqa: E501
        fixed_contains="__WORDPRESS__/a |OR| __WORDPRESS__/b",
    )


@pytest.mark.parametrize(
    ("name", "text"),
    [
        (".vscode/tasks.json", '{"version": "2.0.0", // A comment\n"tasks": [],}'),
        ("api/v1.json", json.dumps([TASK | {"intent": 1}])),
        ("admin/tasks.json", '[{"task_id": "a", "done": true},]'),
        ("admin/v1.json", '{"start_url": "/", "intent": "share"}'),
        ("gitlab/v2.json", ""),
    ],
)
def test_another_tools_file_is_left_alone(tmp_path, name, text):
    path, ours = tmp_path / name, tmp_path / "wordpress/tasks.json"
    for each, content in ((path, text), (ours, json.dumps([TASK]))):
        each.parent.mkdir()
        each.write_text(content)
    assert list(discover([path, tmp_path])) == [ours]
    assert check_file(path, Files()).document is None


def test_a_file_cut_anywhere_has_only_its_syntax_reported(tmp_path):
    path, text = tmp_path / "wordpress/tasks.json", json.dumps([TASK])
    for end in range(2, len(text), 3):
        found = check_file(path, Files({path: text[:end]})).findings
        assert {finding.rule for finding in found} <= {"syntax"}, text[:end]
        assert found or end < text.index('"start_url"') + 11
