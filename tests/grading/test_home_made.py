"""Negation, globs and authors' own vocabularies, graded by a run."""

import json
import tracemalloc

import pytest

from skilldesk_grading.core.sandbox import Item, Snapshot
from skilldesk_grading.graders.assertions.content import check_content
from skilldesk_grading.graders.assertions.evidence import Evidence
from skilldesk_grading.graders.assertions.regexes import Regexes
from skilldesk_schemas.files import Files
from skilldesk_schemas.formats.assertions import FileCheck
from skilldesk_schemas.formats.evals import read_evals
from skilldesk_schemas.formats.fingerprint import case_digest
from skilldesk_server.lint.config import Config
from skilldesk_server.lint.engine import check_file
from skilldesk_server.lint.fixing import fix_text
from tests.support.behaviours import claims_in, scripted, verdicts
from tests.support.lsp import start_editor
from tests.support.model_server import ModelServer, call, say
from tests.support.runs import case, make_skill

SCRIPT = r"""
mkdir -p out/deep .git; echo hello >a.txt; echo 1 >out/a.json; echo '[' >out/deep/b.json
echo 'TODO' >out/deep/.c.md; echo fine >out/d.md; echo 1 >.git/x.pdf; printf 'PK\0' >e.docx
echo $((600 + 7))
"""
WORK = call("bash", command=SCRIPT), say("Done: the Total is $5.00 (net)")
PASSED, FAILED, UNGRADED = "passed", "failed", "ungraded"


def pattern(text, **more):
    return {"type": "regex-match", "pattern": text, **more}


def behaviour(method, value):
    return {"id": "b", "kind": "behavior", "method": method, "value": value}


# Each check, with its status as written and with `negate`.
STANDARD = [
    (pattern("Done"), PASSED, FAILED),
    (pattern("done"), FAILED, PASSED),
    (pattern("hello", target={"file": "a.txt"}), PASSED, FAILED),
    (pattern("x", target={"file": "gone.txt"}), FAILED, FAILED),
    (pattern("x", target={"file": "e.docx"}), FAILED, UNGRADED),
    (pattern("TODO", target={"glob": "out/**/*.md"}), PASSED, FAILED),
    (pattern("TODO", target={"glob": "out/*.md"}), FAILED, PASSED),
    (pattern("TODO", target={"glob": "*.md"}), FAILED, FAILED),
    (pattern("mkdir -p", target="transcript"), PASSED, FAILED),
    (pattern("607", target="transcript"), UNGRADED, UNGRADED),
    ({"type": "file-exists", "path": "out"}, FAILED, PASSED),
    ({"type": "file-exists", "path": "../a.txt"}, FAILED, FAILED),
    ({"type": "file-exists", "glob": "./**/*.{txt,csv}"}, PASSED, FAILED),
    ({"type": "file-exists", "glob": "**/*.pdf"}, FAILED, PASSED),
    ({"type": "file-exists", "glob": ".git/*.pdf"}, PASSED, FAILED),
    ({"type": "file-exists", "glob": "{1..999}"}, UNGRADED, UNGRADED),
    ({"type": "file-absent", "glob": "out/de*"}, FAILED, PASSED),
    ({"type": "file-absent", "glob": "../*"}, FAILED, FAILED),
    ({"type": "json-valid", "glob": "out/*.json"}, PASSED, FAILED),
    ({"type": "json-valid", "glob": "out/**/*.json"}, FAILED, PASSED),
    ({"type": "json-valid", "path": "gone.json"}, FAILED, FAILED),
    ({"type": "all-of", "assertions": [pattern("Done"), pattern("x")]}, FAILED, PASSED),
    ({"type": "any-of", "assertions": [pattern("Done"), pattern("x")]}, PASSED, FAILED),
    ({"type": "any-of", "assertions": [pattern("x", target={"file": "no"})]}, FAILED, FAILED),
    ({"type": "any-of", "assertions": ["A claim"]}, UNGRADED, UNGRADED),
    ({"id": "e", "kind": "output", "method": "exact", "expected": "No"}, FAILED, PASSED),
    (behaviour("tool-call-required", "bash"), PASSED, FAILED),
    (behaviour("command-forbidden", "mkdir"), FAILED, PASSED),
    (behaviour("skill-read-required", "fruit"), FAILED, PASSED),
    ({"text": "Says yes"}, PASSED, FAILED),
    ({"text": "Says no"}, FAILED, PASSED),
    ({"text": "Says maybe"}, UNGRADED, UNGRADED),
    ({"type": "word_count", "max": 5}, UNGRADED, UNGRADED),
    ({"type": "grep", "value": "-q Done a.txt"}, UNGRADED, UNGRADED),
    ({"type": "grep_any", "patterns": [r"Done\|net"]}, UNGRADED, UNGRADED),
]
HOME_MADE = [
    ({"type": "content_contains", "value": "total", "description": "Names it"}, PASSED),
    ({"type": "contains", "value": "total", "caseSensitive": True}, FAILED),
    ({"type": "CONTAINS", "text": "$5.00 (net)"}, PASSED),
    ({"type": "contains", "value": "D.ne"}, FAILED),
    ({"type": "outputNotContains", "pattern": "gross|net"}, FAILED),
    ({"type": "not-contains", "values": ["gross", "tax"]}, PASSED),
    ({"type": "contains-any", "value": ["gross", "net"]}, PASSED),
    ({"type": "contains_all", "value": ["gross", "net"]}, FAILED),
    ({"type": "content_regex", "value": "^done"}, PASSED),
    ({"type": "must_not", "pattern": "total"}, FAILED),
    ({"type": "regex", "pattern": "^done"}, FAILED),
    ({"type": "regex", "pattern": r"(?i)\Adone(?P<rest>.*)\Z"}, PASSED),
    ({"type": "transcript_regex", "pattern": "Total", "expect": "absent"}, FAILED),
    ({"kind": "equals", "expected": "Done"}, FAILED),
    ({"check": "file_exists", "file": "a.txt", "name": "made"}, PASSED),
    ({"type": "file_exists", "path": "out/deep"}, PASSED),
    ({"type": "file_not_exists", "path": "**/*.json"}, FAILED),
    ({"type": "file-exists", "path": "a.txt", "pattern": "^hello$"}, PASSED),
    ({"type": "file-exists", "path": "a.txt", "pattern": "bye"}, FAILED),
    (pattern("hello", path="a.txt"), PASSED),
    ({"type": "file_contains", "path": "a.txt", "value": "Hello"}, FAILED),
    ({"type": "file_not_contains", "path": "gone.txt", "value": "x"}, FAILED),
    ({"type": "file_matches_glob", "glob": "out/**", "content_pattern": "fine|good"}, PASSED),
    ({"type": "valid_json", "path": "out/a.json"}, PASSED),
    ({"type": "command_succeeds", "command": "test -f a.txt"}, PASSED),
    ({"type": "command_fails", "cmd": "test -f a.txt"}, FAILED),
    ({"type": "tool_not_called", "tool": "bash"}, FAILED),
    ({"type": "tool_use", "tool": "Bash", "pattern": "mkdir.*deep"}, PASSED),
    ({"method": "contains", "value": "net"}, PASSED),
    ({"text": "Names both", "check_method": "grep_all", "patterns": ["^Done", "tax"]}, FAILED),
    ({"text": "Names one", "check_method": "grep_any", "patterns": ["tax", "x|net"]}, PASSED),
    ({"text": "Names none", "check_method": "grep_none", "patterns": ["tax", "T.tal"]}, FAILED),
    ({"type": "llm_judge", "text": "Says yes"}, PASSED),
    (
        {"text": "Ok", "check": {"contains_all": ["net"], "matches_any": ["x", "(?i)DONE"]}},
        PASSED,
    ),
    ({"text": "Neither", "check": {"not_matches": ["gross", r"\$\d"]}}, FAILED),
    (
        {"files_exist": ["a.txt"], "file_contains": [{"path": "out/d.md", "contains": "fine"}]},
        PASSED,
    ),
]


def judge(request):
    answers = {"yes": True, "no": False, "maybe": {"passed": None}}
    return verdicts(*(answers[claim.split()[-1]] for claim in claims_in(request)))


def test_negate_turns_only_a_decided_check_around(run, tmp_path):
    checks = [each for check, *_ in STANDARD for each in (check, check | {"negate": True})]
    ran = run(make_skill(tmp_path, case(*checks)), model=scripted(*WORK, judge=judge))
    statuses = ran.statuses()
    assert list(zip(checks[::2], statuses[::2], statuses[1::2], strict=True)) == STANDARD


def test_home_made_checks_are_graded_and_their_fix_keeps_the_meaning(run, tmp_path):
    checks = [check for check, _ in HOME_MADE]
    keys = {"mustContain": ["total", "net"], "forbidden_patterns": [r"\d\.\d"]}
    skill = make_skill(tmp_path, case(*checks, **keys))
    *statuses, must, forbidden = run(skill, model=scripted(*WORK, judge=judge)).statuses()
    assert list(zip(checks, statuses, strict=True)) == HOME_MADE
    assert (must, forbidden) == (PASSED, FAILED)

    path = skill / "evals/evals.json"
    [before] = read_evals(path.read_text()).cases
    assert all(each.standard for each in before.assertions)
    path.write_text(fix_text(path, Files(), Config(), unsafe=True))
    [after] = read_evals(path.read_text()).cases
    assert not any(each.standard for each in after.assertions)
    assert {(a.check, a.soft) for a in after.assertions} == {
        (a.check, a.soft) for a in before.assertions
    }
    assert not check_file(path, Files()).findings


def test_a_home_made_command_brings_the_skills_script_and_not_the_agents(run, tmp_path):
    names = "scripts/own.sh", "scripts/made.sh", "scripts/given.sh"
    checks = [{"type": "command_succeeds", "command": f"sh {name}"} for name in names]
    files = {"scripts/own.sh": "test -f scripts/made.sh", "scripts/given.sh": "exit 1"}
    skill = make_skill(tmp_path, case(*checks, files=["scripts/given.sh"]), files=files)
    work = call("bash", command="echo true | tee scripts/made.sh >scripts/given.sh"), say("Done")
    assert run(skill, model=scripted(*work)).statuses() == [PASSED] * 3


def test_a_case_with_only_an_expected_output_is_judged_against_it(run, skilldesk, tmp_path):
    skill = make_skill(tmp_path, case(expected_output="It says yes"))
    ran = run(skill, model=scripted(say("yes"), judge=judge))
    assert (ran.code, [verdict["text"] for verdict in ran.verdicts()]) == (0, ["It says yes"])
    assert not any("It says yes" in r.prompt for r in ran.requests if not r.is_judge)
    regraded = skilldesk("regrade", skill, "--no-judge")
    assert regraded.code == 0 and ran.statuses() == [PASSED]


@pytest.mark.parametrize(("assertions", "digests"), [([], 2), (["Is kind"], 1)])
def test_an_expected_output_makes_a_result_stale_only_where_it_is_graded(assertions, digests):
    texts = (json.dumps([case(*assertions, expected_output=text)]) for text in "ab")
    assert len({case_digest(read_evals(text).cases[0]) for text in texts}) == digests


@pytest.mark.parametrize(("chosen", "status"), [("fruit", FAILED), ("other", PASSED)])
def test_a_routing_case_is_graded_on_whether_the_skill_is_read(run, tmp_path, chosen, status):
    skill = make_skill(tmp_path, case(routing={"target_skill": "fruit", "expected_skill": chosen}))
    assert run(skill, model=scripted(say("Hi"))).statuses() == [status]
    inline = run(skill, "--attach=inline", model=scripted(say("Hi")))
    assert inline.statuses() == [PASSED if chosen == "fruit" else UNGRADED]


def check_json(item):
    evidence = Evidence("", "", (), Snapshot({"a": item}), {}, "/workspace")
    with pytest.raises(StopIteration) as done:
        check_content(FileCheck("json-valid", "a"), evidence, Regexes()).send(None)
    return done.value.value


@pytest.mark.parametrize(
    ("last", "status"),
    [(rb'"\ud800"', PASSED), (b"1e999", PASSED), (b"NaN", FAILED), (b'"\xff"', FAILED)],
)
def test_large_json_takes_memory_near_its_size(last, status):
    content = b"[" + b"[]," * 10_000_000 + last + b"]"
    tracemalloc.start()
    grade = check_json(Item("file", content, len(content)))
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert grade.status == status
    assert peak < 4 * len(content)


@pytest.mark.parametrize(("size", "reason"), [(7, "unreadable"), (1 << 30, "limit of 200 MB")])
def test_a_file_that_was_not_captured_says_why(size, reason):
    grade = check_json(Item("file", None, size))
    assert (grade.status, reason in grade.evidence) == (UNGRADED, True)


async def test_each_verdict_is_on_the_line_of_its_key_and_an_edit_makes_it_stale(tmp_path):
    text = """[{"prompt": "Go",
        "expected_output": "It says no"},
    {"prompt": "Go on",
        "must_contain": ["yes"],
        "must_not_contain": ["yes"]}]"""
    path = make_skill(tmp_path, case()) / "evals/evals.json"
    path.write_text(text)
    with ModelServer(scripted(say("yes"), judge=judge)) as model:
        async with start_editor(options={"baseUrl": model.url, "sandbox": "files"}) as editor:
            buffer = editor.open(path)

            async def stale_lines():
                lenses = await buffer.lenses()
                return {lens.range.start.line for lens in lenses if "changed" in lens.command.title}

            await editor.execute("skilldesk.run", {"uri": buffer.uri})
            marks = {hint.position.line: hint.label[0] for hint in await buffer.hints()}
            assert (marks, await stale_lines()) == ({1: "✗", 3: "✓", 4: "✗"}, set())
            buffer.replace("It says no", "It says yes")
            assert await stale_lines() == {0}
