"""Real clients find a skill's shared files from where they install it."""

import json
import re

from skilldesk_grading.core.options import Options
from skilldesk_grading.kinds.staging import Stager
from skilldesk_schemas.files import Files
from skilldesk_schemas.formats.fingerprint import is_current
from skilldesk_schemas.formats.layout import Layout
from skilldesk_server.results.inputs import whole_skill
from tests.grading.test_shared_files import plugin_skill
from tests.support.model_server import call, say
from tests.support.runs import SAYS_QUINCE, case, make_skill, write_files


def test_claude_code_has_the_plugins_files_in_both_arms(run, tmp_path, install_client):
    install_client("claude-code")
    write_files(tmp_path, {".git/HEAD": ""})
    skill = plugin_skill(tmp_path / "plugins/orchard")

    def model(request):
        sent = json.dumps(request.sent)
        base = re.search(r"Base directory for this skill: ([\w./-]+)", sent)
        if "orchard:fruit" not in sent:
            return say("Pear.") if request.turn else call("Bash", command="grep -rs '' /skills")
        if not base:
            return call("Skill", skill="orchard:fruit")
        if request.turn == 1:
            script = re.search(r"`(\S+make\.sh)`", sent)[1]
            return call("Bash", command=f"cat {base[1]}/../../references/codes.md; {script}")
        return say(request.tool_results[-1])

    ran = run(skill, "--agent=claude-code", "--compare", model=model)
    assert ran.code == 0, ran.out + ran.err
    assert "CODE-1" in ran.outputs("eval-a/with_skill")[-1]
    [theirs] = ran.outputs("eval-a/without_skill")
    assert "CODE-1" in theirs and "GOLD" not in theirs and "Take the code" not in theirs


def test_a_link_may_climb_higher_than_a_clients_home(run, tmp_path, install_client):
    install_client("pi")
    files = {"docs/a.md": "See [b](../a/b/b.md).", "a/b/b.md": "quince", ".git/HEAD": ""}
    write_files(tmp_path, files)
    body = "The answer is behind [this](../../../../../docs/a.md)."
    skill = make_skill(tmp_path / "a/b/c/skills", case(SAYS_QUINCE), body=body)

    def model(request):
        if not request.skill_locations:
            return say("Pear.") if request.turn else call("bash", command="cat ~/../../docs/a.md")
        path = request.skill_locations[0]
        for text in request.tool_results:
            if not (link := re.search(r"\]\((.*?)\)", text)):
                return say(text)
            path = f"{path.rpartition('/')[0]}/{link[1]}"
        return call("read", path=path)

    ran = run(skill, "--agent=pi", "--compare", model=model)
    assert ran.code == 0, ran.out + ran.err
    assert ran.outputs("eval-a/without_skill") == [files["docs/a.md"]]


def test_any_file_of_a_loaded_plugin_makes_a_result_stale(tmp_path):
    skill = plugin_skill(tmp_path, "Name a fruit.")
    layout = Layout(skill / "evals/evals.json", skill / "SKILL.md")
    ours, loaded = (
        Stager(Files(), options).skill(layout.skill_path, layout.boundary, "auto", skill).digest
        for options in (Options(), Options(agent="claude-code"))
    )

    def fresh():
        now = whole_skill(layout, Files(), {ours, loaded})(Files())
        return is_current(ours, now), is_current(loaded, now)

    assert fresh() == (True, True)
    write_files(tmp_path, {"hooks/hooks.json": "{}"})
    assert fresh() == (True, False)
