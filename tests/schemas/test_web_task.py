import json

import pytest

from skilldesk_schemas.files import Files
from skilldesk_schemas.formats.bundle import skill_bundle
from skilldesk_schemas.formats.web_sites import task_files
from skilldesk_schemas.formats.web_task import (
    MEMBER_ROLE,
    AnswerCheck,
    Helper,
    PageCheck,
    UrlCheck,
    parse_helper,
    read_web_tasks,
)

TASK = {
    "task_id": 7,
    "sites": ["wp", "shopping_admin"],
    "require_login": True,
    "start_url": "__WORDPRESS__/a |AND| __SHOPPING_ADMIN__",
    "intent": "Who wrote __WORDPRESS__/a?",
    "eval": {
        "eval_types": ["url_match", "string_match", "program_html"],
        "reference_answers": {"must_include": ["Zoë", "Ann"], "exact_match": "Zoë and Ann"},
        "reference_url": "__WORDPRESS__/?p=1 |OR| __WORDPRESS__/a",
        "program_html": [
            {"url": "last", "locator": "", "required_contents": {"must_include": ["a |OR| b"]}},
            {
                "url": "__WORDPRESS__/b",
                "locator": "document.title",
                "prep_actions": ["document.body.click()"],
                "required_contents": {"exact_match": "c |OR| d"},
            },
        ],
    },
}


def read(task):
    found = read_web_tasks(json.dumps([task]))
    assert found.errors == []
    return found.tasks[0]


def test_every_part_of_a_task_with_its_sites_addresses():
    task = read(TASK).at({"wordpress": "http://w:1/", "magento": "http://m/admin"})
    assert (task.sites, task.require_login) == (("wordpress", "magento"), True)
    assert task.start_urls == ("http://w:1/a", "http://m/admin")
    assert task.intent == "Who wrote http://w:1/a?"
    assert task.checks == (
        UrlCheck(("http://w:1/?p=1", "http://w:1/a")),
        AnswerCheck("exact_match", ("Zoë and Ann",)),
        AnswerCheck("must_include", ("Zoë", "Ann")),
        PageCheck("last", "", "must_include", (("a", "b"),)),
        PageCheck(
            "http://w:1/b",
            "document.title",
            "exact_match",
            (("c |OR| d",),),
            ("document.body.click()",),
        ),
    )


def test_the_host_in_the_official_magento_tasks_stands_for_the_users():
    task = read(TASK | {"start_url": "http://dockerized-magento.local/index.php/admin/x/"})
    placed = task.at({"magento": "https://m:8/admin"})
    assert placed.start_urls == ("https://m:8/index.php/admin/x/",)


def test_an_impossible_task_keeps_its_reason():
    answers = {"reference_answers": {"fuzzy_match": "N/A"}, "string_note": "No such post"}
    task = read(TASK | {"eval": {"eval_types": ["string_match"], **answers}})
    assert task.checks == (AnswerCheck("fuzzy_match", ("N/A",), True, "No such post"),)


def test_ids():
    task = read(TASK)
    ours = ["7", "myBenchmark.7", "skillshift.gitlab.7", "skillshift.gitlab.v2.7"]
    others = ["77", "skillshift.wordpress.7", "skillshift.gitlab.v3.7"]
    assert [name for name in (*ours, *others) if task.is_named(name, "gitlab")] == ours


def test_the_digest_ignores_notes_and_layout():
    noted = dict(reversed(TASK.items())) | {"intent_template": "Who wrote {{it}}?"}
    assert read(TASK).digest == read(noted).digest != read(TASK | {"intent": "Who?"}).digest


def test_a_helper_is_parsed():
    assert parse_helper(f"func:{MEMBER_ROLE}(__page__, 'ann')") == Helper(MEMBER_ROLE, ("ann",))


@pytest.mark.parametrize(
    "call",
    [
        "(__page__, str(1))",
        "(__page__, 'a').upper()",
        "(__page__, 'a')(__page__, 'b')",
        "(__page__, 'a') or 1",
        "(__page__, f'{1}')",
        "(__page__, name='a')",
        "(__page__)",
        "(__page__, 'a'",
        "(__page__, '\0')",
    ],
)
def test_a_helper_takes_only_the_page_and_plain_strings(call):
    with pytest.raises(ValueError, match="Write this helper as"):
        parse_helper(f"func:{MEMBER_ROLE}{call}")


def places(value, path=()):
    yield path
    if isinstance(value, dict | list):
        for key, each in value.items() if isinstance(value, dict) else enumerate(value):
            yield from places(each, (*path, key))


@pytest.mark.parametrize("odd", [None, True, 1.5, 1e308, "", [], [[]], [None], {}, {"a": 1}])
def test_no_wrong_value_leaves_a_task_that_anything_passes(odd):
    for *parents, last in filter(None, places([TASK])):
        holder = tasks = json.loads(json.dumps([TASK]))
        for key in parents:
            holder = holder[key]
        holder[last] = odd
        found = read_web_tasks(json.dumps(tasks))
        assert found.errors or len(found.tasks[0].checks) >= 5, (parents, last)


def test_the_files_of_a_folder(tmp_path):
    ours = ["gitlab/v1.json", "gitlab/v2.json", "wp/v2.json", "wp/tasks.json"]
    for name in (*ours, "notes/tasks.json", "admin/tasks.json"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(json.dumps([{"id": 1} if "admin" in name else TASK]))
    found = task_files(tmp_path, Files())
    assert [each.path for each in found] == [tmp_path / name for name in ours]
    assert [(each.site, each.versions) for each in found[2:]] == [
        ("wordpress", ("v2",)),
        ("wordpress", ("v1",)),
    ]
    assert task_files(tmp_path / "gitlab", Files()) == found[:2]
    assert task_files(tmp_path / ours[0], Files()) == found[:1]


def test_an_agent_gets_a_skill_without_the_answers_in_it(tmp_path):
    (tmp_path / "tasks/wordpress").mkdir(parents=True)
    (tmp_path / "SKILL.md").write_text("Browse.")
    (tmp_path / "tasks/wordpress/tasks.json").write_text(json.dumps([TASK]))
    assert not [name for name in skill_bundle(tmp_path, tmp_path, Files()) if ".json" in name]
