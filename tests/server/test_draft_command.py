"""`skilldesk draft`, against a loopback model."""

import json
import os
import shlex
import signal
from pathlib import Path

import pytest

from skilldesk_schemas.formats.evals import read_evals
from skilldesk_schemas.formats.triggers import read_triggers
from skilldesk_server.commands.drafting import writing
from tests.grading.test_comparisons import reader
from tests.support.behaviours import in_order
from tests.support.model_server import http_error, say
from tests.support.runs import SAYS_QUINCE, case, make_skill, write_files

FILE = {"path": "data/basket.csv", "content": "fruit\nquince\n"}
CASE = {"id": "basket", "prompt": "Name a fruit.", "files": [FILE], "assertions": [SAYS_QUINCE]}
QUERIES = [
    {"query": "Which fruit?", "should_trigger": True},
    {"query": "Which vegetable?", "should_trigger": False},
]
WHOLE = json.dumps({"evals": [CASE], "queries": QUERIES})


def answering(*cases, queries=QUERIES):
    return in_order(say(json.dumps({"evals": cases, "queries": queries})))


def files_in(folder):
    found = (path for path in folder.rglob("*") if path.is_file())
    return {path: path.read_bytes() for path in found if "evals-runs" not in path.parts}


@pytest.fixture
def skill(tmp_path):
    folder = make_skill(tmp_path, body="## Fruit\nSay quince.\n\n## Tone\nBe brief.")
    (folder / "evals" / "evals.json").unlink()
    (folder / "evals").rmdir()
    return folder


@pytest.fixture
def draft(skilldesk, skill):
    def command(*flags, model=None):
        ran = skilldesk("draft", skill, "--json", *flags, model=model or in_order(say(WHOLE)))
        return ran, json.loads(ran.out)

    return command


def test_two_commands_lead_to_a_first_comparison(skilldesk, skill):
    flags = "--sandbox=files", "--provider=openai", "--model=own", "--no-judge", "--max-tokens=9000"
    ran = skilldesk("draft", skill, *flags, model=answering(CASE))
    second = shlex.split(ran.out.splitlines()[-1].removeprefix("Next: skilldesk "))
    assert "--max-tokens" not in second
    assert ran.code == 0 and ran.out.index("costs about") < ran.out.index("Added 1 case")
    assert "Say quince." in ran.requests[0].prompt
    assert "<sections>\nFruit\nTone\n" in ran.requests[0].prompt
    checked = skilldesk("check", skill)
    assert checked.code == 0 and checked.out.count("unreviewed-draft") == 2
    assert "warning" not in checked.out.replace("0 warnings", "")
    compared = skilldesk(*second, model=reader)
    assert {request.body["model"] for request in compared.requests} == {"own"}
    assert compared.code == 0 and compared.json("benchmark.json")
    assert "2 trials" in skilldesk("triggers", skill, "--dry-run", "--trials=1").out


@pytest.mark.parametrize(
    "answer",
    [
        f"Sure! {{Here}} you are:\n```json\n{WHOLE}\n```\nAnything else?",
        f"```\n{json.dumps([CASE])}\n```\nAnd queries:\n```\n{json.dumps(QUERIES)}\n```",
        WHOLE[:-1] + ",}",
        WHOLE.replace('"pattern": "quince"', '"pattern": "quince\\.\\s"'),
        WHOLE.replace("\\n", "\n"),
        json.dumps(
            {
                "skill_name": "fruit",
                "cases": [
                    {"input": "Name a fruit.", "files": [FILE["path"]], "expectations": ["Is kind"]}
                ],
                "fixtures": {FILE["path"]: FILE["content"]},
                "triggers": {"should_trigger": ["Which fruit?"], "near_misses": ["Which nut?"]},
            }
        ),
        json.dumps(
            {
                "evals": [{"prompt": "Go.", "files": [FILE], "expected_output": "Says quince"}],
                "trigger_evals": [
                    {"prompt": "Which fruit?", "shouldTrigger": "true"},
                    {"prompt": "Which nut?", "expect": "no-trigger"},
                ],
            }
        ),
    ],
)
def test_the_ways_that_models_answer(draft, answer):
    ran, result = draft(model=in_order(say(answer)))
    assert (ran.code, len(ran.requests), result["leftOut"]) == (0, 1, [])
    assert [each["files"] for each in result["cases"]] == [[FILE]]
    assert [each["should_trigger"] for each in result["queries"]] == [True, False]


def test_an_answer_that_is_cut_off_keeps_its_whole_cases(draft):
    cut = say(WHOLE[: WHOLE.index('], "queries')] + ', {"prompt": "Na', "max_tokens")
    ran, result = draft(model=in_order(cut, say(json.dumps(QUERIES))))
    assert (len(result["cases"]), len(result["queries"]), len(ran.requests)) == (1, 2, 2)


def test_an_unusable_answer_is_asked_for_again_and_then_reported(draft, skill):
    ran, result = draft(model=in_order(say("I would rather not.")))
    assert (ran.code, len(ran.requests)) == (3, 3) and "no cases" in result["error"]["message"]
    assert "cannot be used as it is: it holds no cases" in ran.requests[1].prompt
    assert os.listdir(skill) == ["SKILL.md"]


def file_at(path):
    return {"files": [{"path": path, "content": "x"}]}


@pytest.mark.parametrize(
    "fault",
    [
        *map(file_at, ("../a", "/tmp/a", "~/a", "C:\\a", "..\\a", "a\0", "", "n" * 300)),
        *map(file_at, (".git/config", "app/.claude/settings.json", ".mcp.json")),
        {"files": ["SKILL.md"]},
        {"files": [{"path": "a", "content": ""}, {"path": "a/b", "content": ""}]},
        {"setup": {"kind": "fixture", "fixture": {"setup": "touch a"}}},
        {"sandboxMocks": [{"command": "gh"}]},
        {"assertions": [{"type": "command", "run": "true"}]},
        {"assertions": [{"type": "any-of", "assertions": [{"type": "command", "run": "true"}]}]},
        {"assertions": [{"type": "regex-match", "pattern": "("}]},
        {"assertions": [{"type": "regex-match", "pattern": ".*"}]},
        {"assertions": []},
        {"prompt": " "},
    ],
    ids=lambda fault: json.dumps(fault)[:50],
)
def test_a_faulty_or_overreaching_case_is_left_out(draft, fault):
    ran, result = draft(model=answering(CASE | {"prompt": "Other."} | fault, CASE))
    assert ran.code == 0 and len(result["leftOut"]) == 1
    assert [each["prompt"] for each in result["cases"]] == [CASE["prompt"]]


def test_a_case_keeps_its_usable_assertions_and_no_other_keys(draft, skill):
    checks = [{"type": "regex-match", "pattern": "("}, {"type": "contains", "value": "quince"}]
    more = {"tgt": {"files": ["SKILL.md"]}, "covers": ["## Fruit", "Nuts"], "prompt": "A \ud800"}
    draft(model=answering(CASE | more | {"assertions": checks}))
    [written] = json.loads((skill / "evals" / "evals.json").read_text())["evals"]
    assert list(written) == ["id", "prompt", "files", "assertions", "metadata"]
    assert [each["pattern"] for each in written["assertions"]] == ["quince"]
    assert written["metadata"] == {"drafted_by": "claude-sonnet-5-5", "covers": ["Fruit"]}


OWN = '{"prompt": "Mine", "assertions": ["Is mine"]}'
MINE = '{"query": "Mine", "should_trigger": true}'


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("evals.json", f'\ufeff{{\r\n\t"evals": [\r\n\t\t{OWN}\r\n\t]\r\n}}'),
        ("evals.json", f"[\n  // Mine.\n  {OWN}, // The last.\n]\n"),
        ("evals.json", OWN),
        ("evals.json", '{"tests": [{"name": "a", "input": "Mine", "expectations": "Is mine"}]}'),
        ("evals.json", f'{{"evals": [{OWN}], "trigger_evals": [{MINE}]}}'),
        ("evals.json", '{"skill_name": "fruit"}'),
        ("evals.json", '{"evals": [ /* Soon. */ ]}'),
        ("evals.json", ""),
        ("evals.json", "// Soon."),
        ("triggers.json", f"[{MINE}]"),
        ("eval_queries.json", "[]"),
        ("triggers.json", '{"prompts": [{"id": 3, "prompt": "Mine", "expect": "trigger"}]}'),
        ("triggers.json", '{\n "should_trigger": ["Mine"],\n "should_not_trigger": ["No"]\n}'),
    ],
)
def test_drafts_are_only_inserted(draft, skill, name, text):
    write_files(skill / "evals", {name: text})
    ran, result = draft()
    assert (ran.code, len(result["cases"]), len(result["queries"])) == (0, 1, 2)
    now = (skill / "evals" / name).read_bytes().decode()
    rest = iter(now)
    assert all(char in rest for char in text)
    assert "\r" not in text or now.count("\n") == now.count("\r\n")

    def items(text):
        text = text.removeprefix("\ufeff")
        found = read_evals(text).cases if name == "evals.json" else read_triggers(text).queries
        return [(each.id, each.node.plain()) for each in found]

    assert items(now)[: len(items(text))] == items(text)
    assert len(dict(items(now))) == len(items(text)) + (1 if name == "evals.json" else 2)


def test_a_second_run_adds_no_duplicates_and_resume_asks_only_for_the_rest(draft, skill):
    ran, result = draft(model=in_order(say(json.dumps([CASE])), http_error(401)))
    assert (ran.code, len(result["cases"]), result["queries"]) == (3, 1, [])
    ran, result = draft("--resume")
    assert "Leave `evals` empty" in ran.requests[0].prompt and len(result["queries"]) == 2
    before = files_in(skill)
    assert not draft("--resume")[0].requests
    ran, result = draft()
    assert "Prompt: Name a fruit." in ran.requests[0].prompt
    assert (ran.code, result["duplicates"], files_in(skill)) == (0, 3, before)


@pytest.mark.parametrize(
    ("flag", "code"), [("--dry-run", 0), ("--max-cost=0.001", 3), ("--max-tokens=100", 3)]
)
def test_nothing_is_asked_in_a_dry_run_or_past_a_cap(draft, skill, flag, code):
    ran, result = draft(flag)
    assert (ran.code, ran.requests, os.listdir(skill)) == (code, [], ["SKILL.md"])
    assert result["estimate"]["estimatedCostUsd"] > 0.001


def test_an_edit_that_is_saved_meanwhile_stays_beside_the_drafts(draft, skill):
    def model(_):
        write_files(skill, {"evals/eval_queries.json": f"[{MINE}]", "evals/evals.json": f"[{OWN}]"})
        return say(WHOLE)

    ran, result = draft(model=model)
    assert (ran.code, len(ran.requests)) == (0, 1)
    cases, queries = (json.loads(Path(name).read_text()) for name in result["files"])
    assert [each["prompt"] for each in cases] == ["Mine", CASE["prompt"]]
    assert [each["query"] for each in queries] == ["Mine", "Which fruit?", "Which vegetable?"]


def test_an_answer_that_cannot_be_added_is_kept_through_other_edits_and_drafts(draft, skill):
    def model(_):
        write_files(skill, {"evals/evals.json": '[{"prompt": '})
        return say(WHOLE)

    ran, result = draft(model=model)
    assert ran.code == 3 and "evals.json:1:" in result["error"]["message"]
    assert os.listdir(skill / "evals") == ["evals.json"]
    make_skill(skill.parent, body="## Fruit\nSay quince, please.\n\n## Tone\nBe brief.")
    assert draft("--section=Tone", model=answering(CASE | {"prompt": "Other."}))[0].code == 0
    ran, result = draft()
    assert (ran.code, ran.requests, len(result["cases"]), len(result["queries"])) == (0, [], 1, 2)
    assert not os.listdir(skill / "evals-runs")


@pytest.mark.parametrize("first", [0, 1])
def test_queries_of_one_side_are_not_enough(draft, first):
    model = in_order(say(json.dumps([CASE, QUERIES[first]])), say(json.dumps([QUERIES[1 - first]])))
    ran, result = draft(model=model)
    assert ("near miss, which", "`should_trigger` true")[first] in ran.requests[1].prompt
    assert (ran.code, len(result["cases"]), len(result["queries"])) == (0, 1, 2)


def test_a_draft_that_is_given_again_is_not_called_the_authors(draft):
    ran, result = draft(model=answering(CASE, CASE, queries=QUERIES[:1]))
    assert (len(ran.requests), len(result["cases"]), len(result["queries"])) == (3, 1, 1)
    assert result["duplicates"] == 0 and "no near miss" in result["notes"][-1]


def test_the_authors_fixture_is_reused_and_never_replaced(draft, skill):
    mine = "evals/files/a.csv"
    make_skill(skill.parent, case("Is mine", files=[mine]), files={mine: "Mine"})
    lists = [mine], [mine, FILE | {"path": "evals/files"}], [FILE | {"path": mine}]
    cases = [CASE | {"prompt": f"Go {n}.", "files": files} for n, files in enumerate(lists)]
    _, result = draft(model=answering(*cases))
    assert [each["files"] for each in result["cases"]] == [lists[0], lists[2]]
    assert "take the place" in result["leftOut"][0] and (skill / mine).read_text() == "Mine"


@pytest.mark.parametrize("command", ["run", "ablate", "improve", "triggers"])
def test_a_skill_without_evals_is_pointed_here(skilldesk, skill, command):
    ran = skilldesk(command, skill)
    assert ran.code == 2 and "`skilldesk draft " in ran.err


def test_a_read_only_folder_is_refused_before_any_call(draft, skill, monkeypatch):
    make_skill(skill.parent, case("Is mine"), files={"evals/triggers.json": "[]"})
    # Root may write anywhere.
    monkeypatch.setattr(os, "access", lambda path, *_, **__: Path(path) != skill / "evals")
    ran, result = draft()
    assert (ran.code, ran.requests) == (2, []) and "evals is read-" in result["error"]["message"]


def test_drafts_start_from_what_a_fresh_ablation_found_untested(skilldesk, draft, skill):
    def sections():
        return draft("--dry-run")[1]["sections"]

    body = "## Fruit\nSay quince.\n\n## Tone\nBe brief.\n\n## Notes\nBe kind."
    cases = [case(SAYS_QUINCE, id=name, prompt=f"Do {name}.") for name in "ab"]
    make_skill(skill.parent, *cases, body=body)
    assert sections() == []
    flags = "--sandbox=files", "--attach=inline"
    model = lambda request: say("quince" if "Say quince" in str(request.body) else "pear")  # noqa: E731
    assert skilldesk("ablate", skill, *flags, model=model).code == 0
    assert sections() == ["Tone", "Notes"]
    ran, _ = draft(model=answering(CASE | {"covers": ["Tone"]}))
    assert "<sections>\nTone\nNotes\n<" in ran.requests[0].prompt
    assert sections() == ["Notes"]
    make_skill(skill.parent, *cases, body=body + " Always.")
    assert sections() == []
    make_skill(skill.parent, cases[0], cases[1] | {"prompt": "Changed."}, body=body)
    assert sections() == []


@pytest.mark.parametrize("has_evals", [False, True])
def test_a_full_disk_undoes_the_first_file(draft, skill, monkeypatch, has_evals):
    def write(change, real=writing.write):
        if change.path.name == "triggers.json":
            raise OSError(28, "No space left on device")
        return real(change)

    if has_evals:
        make_skill(skill.parent, case("Is mine"))
    before = files_in(skill)
    monkeypatch.setattr(writing, "write", write)
    ran, result = draft()
    assert (ran.code, files_in(skill)) == (3, before) and "No space" in result["error"]["message"]


def test_cancelling_writes_nothing(draft, skill):
    def model(_):
        os.kill(os.getpid(), signal.SIGINT)
        return http_error(529, headers={"retry-after": "50"})

    assert (draft(model=model)[0].code, os.listdir(skill)) == (130, ["SKILL.md"])


def test_cancelling_keeps_what_was_paid_for(skilldesk, draft, skill):
    def model(request):
        if "Your last answer" not in request.prompt:
            return say(json.dumps([CASE]))
        assert os.listdir(skill / "evals-runs")  # Even a kill would lose nothing now.
        os.kill(os.getpid(), signal.SIGINT)
        return http_error(529, headers={"retry-after": "50"})

    ran = skilldesk("draft", skill, model=model)
    assert ran.code == 130 and "are kept" in ran.out and not (skill / "evals").exists()
    ran, result = draft(model=in_order(say(json.dumps(QUERIES))))
    assert "Leave `evals` empty" in ran.requests[0].prompt
    assert (len(result["cases"]), len(result["queries"])) == (1, 2)


def test_refusals_come_before_any_call(draft, skill, tmp_path):
    def refusal(*flags):
        ran, result = draft(*flags)
        assert (ran.code, ran.requests) == (2, [])
        return result["error"]["message"]

    assert "try `Fruit`" in refusal("--section=Fruits")
    (skill / "evals").symlink_to(tmp_path)
    assert "leads outside" in refusal()
    (skill / "evals").unlink()
    write_files(skill, {"evals/evals.json": '{"evals": [{"prompt": '})
    assert "evals.json:1:" in refusal()


def test_one_section_gets_cases_alone(draft):
    ran, result = draft("--section", "## tone")
    assert (result["sections"], result["queries"]) == (["Tone"], [])
    assert "<sections>\nTone\n<" in ran.requests[0].prompt


def test_a_client_writes_them(draft, install_client):
    install_client("claude-code")
    ran, result = draft("--agent=claude-code")
    assert (ran.code, len(result["cases"])) == (0, 1) and not ran.requests[-1].body.get("tools")
