"""A first run says what to do, and each thing that it says leads on."""

import re
import shlex

import pytest

from tests.grading.tasks.helpers import make_task
from tests.support.components import need_bubblewrap
from tests.support.model_server import ModelServer, say
from tests.support.runs import SAYS_QUINCE, case, make_skill, write_files

FILES = "--sandbox", "files"
QUERIES = '[{"query": "A fruit?", "should_trigger": true}]'
SECTIONS = "## One\n\nSay quince.\n\n## Two\n\nBe brief."


@pytest.fixture
def skill(tmp_path):
    files = {"evals/triggers.json": QUERIES}
    return make_skill(tmp_path / "my skills", case(SAYS_QUINCE), body=SECTIONS, files=files)


def offered(ran):
    assert ran.code == 3, ran.err
    return re.findall(r"^ {4}(?:\w+=\w+ )?skilldesk (.*)", ran.err, re.MULTILINE)


@pytest.mark.parametrize("command", ["run", "triggers", "ablate", "improve", "draft"])
def test_each_way_to_a_model_can_be_pasted(skilldesk, skill, monkeypatch, command):
    login, key, local = offered(skilldesk(command, skill, *FILES))
    assert shlex.split(login) == [command, str(skill), "--agent", "claude-code", "--login"]
    assert shlex.split(key) == [command, str(skill), *FILES]
    with ModelServer(lambda _: say("No.", "refusal")) as server:
        monkeypatch.setenv("OPENAI_API_KEY", server.variables["OPENAI_API_KEY"])
        words = shlex.split(re.sub(r"http://\S+", f"{server.url}/v1", local))
        skilldesk(*words)
    assert {request.body["model"] for request in server.requests} == {"MODEL"}


def test_a_replay_is_offered_only_once_it_would_run(skilldesk, skill):
    assert "--offline" not in skilldesk("run", skill, *FILES).err
    write_files(skill, {"evals/replay/with_skill.json": '{"a": {"calls": [], "reply": "quince"}}'})
    assert "--offline" not in skilldesk("run", skill, *FILES, "--compare").err
    assert skilldesk(*shlex.split(offered(skilldesk("run", skill, *FILES))[-1])).code == 0


def test_a_task_can_run_its_own_solution(skilldesk, tmp_path):
    need_bubblewrap()
    last = offered(skilldesk("run", make_task(tmp_path)))[-1]
    assert last.endswith("--agent oracle") and skilldesk(*shlex.split(last)).code == 0


def test_a_key_for_openai_comes_first_and_is_not_shown(skilldesk, skill, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "sk-decoy")
    ran = skilldesk("run", skill, *FILES)
    assert "--provider openai --model gpt-" in offered(ran)[0] and "sk-decoy" not in ran.err


def test_a_sign_in_is_not_offered_where_it_would_be_refused(skilldesk, skill, tmp_path):
    write_files(tmp_path, {"project/a.txt": "a"})
    ran = skilldesk("run", skill, *FILES, "--workspace", tmp_path / "project")
    assert len(offered(ran)) == 2 and "--login" not in ran.err
    injects = make_skill(tmp_path, case(SAYS_QUINCE), body="Today is !`date`.")
    ran = skilldesk("run", injects, "--sandbox", "none")
    assert len(offered(ran)) == 2 and "--login" not in ran.err


def test_a_chosen_server_lacks_only_its_key(skilldesk, skill):
    flags = "--provider", "openai", "--model", "m", "--base-url", "http://127.0.0.1:9/v1"
    ran = skilldesk("run", skill, *FILES, *flags)
    assert not offered(ran) and "Set OPENAI_API_KEY (to any text" in ran.err
