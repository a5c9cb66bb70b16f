"""One broken file, a second command, or a lost stream does not spoil the rest."""

import json
import os
import subprocess
import sys

import pytest

from skilldesk_grading.engine.resume import held
from tests.grading.test_faults import run_with_mounts, stored
from tests.server.test_triggers_command import YES, chooser, skill_with
from tests.support.behaviours import scripted
from tests.support.components import need_bubblewrap, need_program
from tests.support.model_server import call, say
from tests.support.runs import SAYS_QUINCE, case, make_skill, write_files

QUINCE = scripted(say("quince"))
FILES = "--sandbox", "files"


@pytest.fixture
def skill(tmp_path):
    return make_skill(tmp_path, case(SAYS_QUINCE))


@pytest.mark.parametrize(
    "broken",
    [{"nut/evals/evals.json": "{"}, {"nut/SKILL.md": "No head"}, {"nut/skilldesk.toml": "["}],
)
def test_a_broken_suite_fails_the_run_but_the_rest_run(skilldesk, skill, tmp_path, broken):
    make_skill(tmp_path, case(SAYS_QUINCE), name="nut")
    write_files(tmp_path, broken)
    ran = skilldesk("run", tmp_path, *FILES, "--json", "--min-pass-rate=1", model=QUINCE)
    result = json.loads(ran.out)
    assert (ran.code, result["exitCode"], result["summary"]["passedCases"]) == (2, 2, 1)
    assert any(
        note.startswith("Skipped") and next(iter(broken)) in note for note in result["notes"]
    )


@pytest.mark.parametrize(
    ("path", "text", "code"),
    [
        ("docs/old/trigger-evals.json", json.dumps([YES]), 0),
        ("docs/old/train_queries.json", '{"another": "tool"}', 0),
        ("fruit/evals/train_queries.json", "[", 2),
    ],
)
def test_a_stray_trigger_file_is_named_and_the_rest_run(skilldesk, tmp_path, path, text, code):
    skill_with(tmp_path, YES)
    write_files(tmp_path, {path: text})
    ran = skilldesk("triggers", tmp_path, *FILES, model=chooser)
    assert (ran.code, path in ran.out, "PASS" in ran.out) == (code, True, True)
    assert skilldesk("triggers", tmp_path / path, *FILES, model=chooser).code == 2


def test_regrade_leaves_a_run_that_is_under_way(run, skilldesk, skill):
    folder = run(skill, *FILES, model=QUINCE).folder
    make_skill(skill.parent, case({"type": "regex-match", "pattern": "pear"}))
    with held([folder]):
        for target in (skill, folder):
            ran = skilldesk("regrade", target)
            assert (ran.code, "still under way" in ran.err) == (2, True)
    assert stored(folder) == ["passed"]
    assert skilldesk("regrade", skill).code == 1


@pytest.mark.parametrize(
    "command", ["head -c 1M /dev/zero >big; rm big", "head -c 1M /dev/zero &>big; sleep 1; rm big"]
)
def test_a_full_disk_is_an_error_though_the_file_is_removed(skill, tmp_path_factory, command):
    temp = tmp_path_factory.mktemp("temp")
    script = f'mount -t tmpfs -o size=256k none {temp} && TMPDIR={temp} "$@"'
    behaviour = scripted(call("bash", command=command), say("I could not."))
    code, said, _ = run_with_mounts(script, behaviour, skill)
    assert (code, "TMPDIR" in said) == (3, True)


def test_a_log_about_a_full_disk_is_none(skill, tmp_path_factory):
    temp = tmp_path_factory.mktemp("temp")
    script = f'mount -t tmpfs -o size=2g none {temp} && TMPDIR={temp} "$@"'
    behaviour = scripted(call("bash", command="echo No space left on device"), say("quince"))
    assert run_with_mounts(script, behaviour, skill)[0] == 0


def shell(script, *words, before=(), **options):
    argv = [*before, "bash", "-c", script, "bash", sys.executable, "-m", "skilldesk_server", *words]
    return subprocess.run(argv, stderr=subprocess.PIPE, text=True, timeout=120, **options)


@pytest.mark.parametrize(
    ("words", "redirect", "code"),
    [
        ("--help", ">/dev/full", 3),
        ("check .", ">/dev/full", 3),
        ("run .", ">&-", 3),
        ("run . --dry-run --sandbox files", "", 141),
    ],
)
def test_lost_output_is_one_line_and_never_a_failure(skill, words, redirect, code):
    reader, writer = os.pipe()
    os.close(reader)
    done = shell(f'"$@" {redirect}', *words.split(), cwd=skill, stdout=writer)
    os.close(writer)
    [line] = done.stderr.splitlines()
    assert (done.returncode, "cannot write the output" in line) == (code, True)


@pytest.mark.parametrize("redirect", ["2>/dev/full", "2>&-"])
def test_a_lost_error_message_keeps_its_code(redirect):
    done = shell(f'"$@" {redirect}', "run", "nowhere", stdout=subprocess.PIPE)
    assert (done.returncode, done.stdout) == (2, "")


def test_a_user_with_no_home(skill):
    need_bubblewrap()
    stranger = need_program("unshare"), "--map-user=54321"
    done = shell('env -u HOME "$@"', "run", skill, *FILES, before=stranger)
    assert done.returncode == 3 and "Traceback" not in done.stderr
    assert done.stderr.startswith("skilldesk run: this needs a model, and ANTHROPIC_API_KEY")
