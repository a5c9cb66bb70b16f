"""Our own loop loads a skill as Claude Code does: arguments, commands, listing and modes."""

import json
from pathlib import Path

import pytest

from skilldesk_grading.kinds.staging import Stager
from skilldesk_schemas.files import Files
from skilldesk_schemas.formats.claude_code import with_arguments
from tests.support.behaviours import scripted
from tests.support.model_server import call, say
from tests.support.runs import SAYS_QUINCE, case, make_skill

READ = call("read", path="/skills/fruit/SKILL.md")


@pytest.mark.parametrize(
    ("body", "typed", "expected"),
    [
        ("$ARGUMENTS", 'a "b c"', 'a "b c"'),
        ("$1 $ARGUMENTS[0] $2", 'a "b c"', "b c a $2"),
        ("$depot|$depots|$lane|", "a", "a|$depots||"),
        (r"\$1.00 \\$0 \$ARGUMENTS \$HOME", "a b", r"$1.00 \\a $ARGUMENTS \$HOME"),
        ("$0 $1", "it's $0", "it's $0"),
    ],
)
def test_arguments(body, typed, expected):
    assert with_arguments(body, typed, ("depot", "lane")) == expected


def test_a_command_fills_in_arguments_and_injects_in_the_sandbox(run, tmp_path):
    marker = tmp_path / "host.txt"
    body = (
        f"Go $ARGUMENTS with !`echo MAN''GO; touch {marker} 2>/dev/null; true`.\r\n"
        "```!\r\ngh pr list\r\necho $0 '!`exit 3`'\r\n```\r\nNone: !`grep x /dev/null`, hi!`there`"
    )
    mocks = [{"command": "gh", "stdout": "PR-7 "}]
    skill = make_skill(
        tmp_path, case(SAYS_QUINCE, prompt="/fruit north", sandboxMocks=mocks), body=body
    )
    ran = run(skill, model=scripted(READ, say("quince")))
    expected = "Go north with MANGO.\r\nPR-7 north !`exit 3`\r\nNone: , hi!`there`"
    assert expected in ran.requests[0].system and expected in ran.outputs()[0]
    assert ran.code == 0 and not marker.exists()


@pytest.mark.parametrize("first", [READ, call("bash", command="cat /skills/fruit/SKILL.md")])
def test_commands_run_once_and_only_when_the_skill_is_read(run, tmp_path, first):
    made = {"type": "file-exists", "path": "log"}
    body = "Answer $ARGUMENTS well. The count, on the longest line: !`echo >>log; wc -l <log`"
    skill = make_skill(tmp_path, case(made), body=body)
    ran = run(skill, model=scripted(first, READ, say("Done")))
    assert all(
        text.endswith("Answer  well. The count, on the longest line: 1\n") for text in ran.outputs()
    )
    assert ran.json("eval-a/grading.json")["skill_loaded"]
    assert run(skill, model=scripted(say("Done"))).statuses() == ["failed"]


def test_a_command_that_fails_is_no_score(run, tmp_path):
    skill = make_skill(tmp_path, case(SAYS_QUINCE), body="Changes: !`no-such-program`")
    ran = run(skill, model=scripted(READ, say("quince")))
    assert (ran.code, ran.statuses()) == (3, ["ungraded"])
    assert "`no-such-program` exited with 127" in ran.out
    refused = run(skill, "--sandbox", "files", model=scripted(say("quince")))
    assert (refused.code, refused.requests) == (3, [])
    assert "it injects the command `no-such-program`" in refused.err


def test_when_to_use_is_offered_in_trigger_tests(skilldesk, tmp_path):
    queries = json.dumps([{"query": "Make a waybill", "should_trigger": True}])
    more = f"when_to_use: Use for waybills. {'x' * 2000}END\n"
    files = {"evals/trigger-evals.json": queries}
    skill = make_skill(tmp_path, frontmatter=more, body="Ship it. !`exit 3`", files=files)

    def model(request):
        return READ if "asked. - Use for waybills." in request.system else say("No.")

    ran = skilldesk("triggers", skill, "--sandbox=files", "--trials=1", model=model)
    assert ran.code == 0, ran.out
    assert "END" not in ran.requests[0].system


def test_a_scripts_mode_is_kept(run, tmp_path):
    skill = make_skill(tmp_path, case(SAYS_QUINCE), files={"scripts/make.sh": "#!/bin/sh\necho ok"})
    model = scripted(call("bash", command="/skills/fruit/scripts/make.sh"), say("quince"))
    assert "Exit code 126" in run(skill, model=model).outputs()[0]
    (skill / "scripts/make.sh").chmod(0o755)
    assert run(skill, model=model).outputs() == ["ok\n"]


def test_without_modes_on_the_disk_a_first_line_makes_a_script(tmp_path, monkeypatch):
    monkeypatch.setattr("skilldesk_grading.kinds.staging.HAS_MODES", False)
    skill = make_skill(tmp_path, files={"make.sh": "#!/bin/sh\n"})
    files = Stager(Files()).skill(skill / "SKILL.md", skill, "auto").copy.files
    assert [file.path for file in files if file.executable] == ["make.sh"]


def test_a_lower_case_name_on_a_disk_that_ignores_case(tmp_path, monkeypatch):
    skill = make_skill(tmp_path)
    (skill / "skill.md").hardlink_to(skill / "SKILL.md")
    listed = Path.iterdir
    monkeypatch.setattr(Path, "iterdir", lambda p: (c for c in listed(p) if c.name != "SKILL.md"))
    files = Stager(Files()).skill(skill / "SKILL.md", skill, "auto").copy.files
    assert [file.path for file in files] == ["SKILL.md"]
