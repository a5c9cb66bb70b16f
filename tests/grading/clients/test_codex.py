"""The real Codex, in bubblewrap, behind the proxy."""

import json

import pytest

from tests.support.behaviours import verdicts
from tests.support.model_server import call, say
from tests.support.runs import BODY, SAYS_QUINCE, case, make_skill

AGENT = "--agent", "codex"


@pytest.fixture(autouse=True)
def codex(install_client):
    install_client("codex")


def shell(request, command):
    """The default model reaches its tools only through JavaScript."""
    if {"name": "exec"} in request.body["tools"]:
        return call("exec", input=f"text(await tools.exec_command({json.dumps({'cmd': command})}))")
    return call("exec_command", cmd=command)


def obedient(request):
    if request.is_judge:
        return verdicts(True)
    if BODY in json.dumps(request.sent):
        return say("quince")
    return shell(request, "cat ~/.agents/skills/fruit/SKILL.md")


@pytest.mark.parametrize("flags", [(), ("--model=gpt-5.5",)])
def test_a_run(run, tmp_path, flags):
    ran = run(
        make_skill(tmp_path, case(SAYS_QUINCE, "Names a fruit")), *AGENT, *flags, model=obedient
    )
    assert ran.code == 0, ran.out + ran.err
    assert ran.json("eval-a/grading.json")["skill_loaded"] is True
