"""A run that an outage or a cap cut short is finished by the command that it prints."""

import json
import re
import shlex

import pytest

from skilldesk_schemas.results.stored import read_run
from tests.support.behaviours import claims_in, scripted, verdicts
from tests.support.model_server import ModelServer, http_error, say
from tests.support.runs import SAYS_QUINCE, case, make_skill

FILES = "--sandbox", "files"
NOWHERE = "http://127.0.0.1:1"
UP = scripted(say("quince"), judge=lambda r: verdicts(*[True] * len(claims_in(r))))
JUDGE_DOWN = scripted(say("quince"), judge=lambda _: http_error(500))


@pytest.fixture
def skill(tmp_path):
    return make_skill(tmp_path, case(SAYS_QUINCE, "Is ripe", "Is yellow"))


def printed_command(ran):
    [line] = re.findall(r"^To finish the run: skilldesk (.*)$", ran.out, re.MULTILINE)
    return shlex.split(line)


def test_resume_asks_only_the_judge_after_its_outage(run, skilldesk, skill):
    cut = run(skill, *FILES, "--compare", f"--judge-base-url={NOWHERE}", model=UP)
    assert cut.code == 3 and cut.out.count("cannot reach 127.0.0.1:1;") == 1
    assert "resume the run" in cut.out and "regrade" not in cut.out
    assert {NOWHERE, "--compare", "--resume"} <= set(printed_command(cut))

    words = "run", skill, *FILES, "--resume"
    dry = skilldesk(*words, "--dry-run", model=UP)
    assert dry.out.startswith("The judge would be asked again about 2 stored trials.")
    assert json.loads(skilldesk(*words, "--dry-run", "--json", model=UP).out)["unjudged"] == 2
    still = skilldesk(*printed_command(cut), model=UP)
    assert (still.code, still.requests) == (3, []) and "To finish" in still.out
    with ModelServer(UP) as judge:
        words = *words, f"--judge-base-url={judge.url}"
        done = skilldesk(*words, model=UP)
        assert skilldesk(*words, model=UP).code == 0
    assert (done.code, done.requests, len(judge.requests)) == (0, [], 2)
    assert done.folder == cut.folder and "To finish" not in done.out
    results = read_run(done.folder).results.values()
    assert [[v.status for v in each.verdicts] for each in results] == [["passed"] * 3] * 2
    assert all(each.judge_usage.has_calls and each.inputs for each in results)


def test_a_judge_that_could_not_tell_is_not_asked_until_it_can(run, skill):
    unsure = scripted(say("quince"), judge=lambda _: verdicts(True, {"passed": None}))
    first = run(skill, *FILES, "--compare", model=unsure)
    assert first.code == 3 and "regrade the run" in first.out and "resume" not in first.out
    assert run(skill, *FILES, "--resume", model=UP).requests == []


def test_a_trial_whose_work_is_lost_runs_again(run, skill):
    cut = run(skill, *FILES, model=JUDGE_DOWN)
    next(cut.folder.rglob("trace.json")).write_text("{")
    done = run(skill, *FILES, "--resume", model=UP)
    assert (done.code, [each.is_judge for each in done.requests]) == (0, [False, True])


def test_rounds_go_on_by_their_first_schedule(run, skilldesk, tmp_path):
    def only_with_skill(request):
        return UP(request) if not request.is_judge else verdicts("quince" in request.prompt)

    def model(request):
        has_skill = request.is_judge or request.skill_locations
        return only_with_skill(request) if has_skill else say("pear")

    skill = make_skill(tmp_path, case("Is ripe"))
    cut = run(
        skill, *FILES, "--until-decided", model=lambda r: (JUDGE_DOWN if r.is_judge else model)(r)
    )
    before = read_run(cut.folder)
    assert (cut.code, before.trials) == (3, 1)
    done = skilldesk(*printed_command(cut), model=model)
    after = read_run(done.folder)
    assert [after.options[n] for n in ("looks", "trials")] == [before.options["looks"], 5]
    assert after.trials > 1 and not after.has_work_left
    assert sum(not each.is_judge for each in done.requests) == len(after.planned) - 2


@pytest.mark.parametrize("flags", [("--max-tokens", "1"), ()], ids=["cap", "outage"])
def test_the_printed_command_has_the_users_flags(run, skilldesk, tmp_path, flags):
    skill = make_skill(tmp_path, case(SAYS_QUINCE), case(SAYS_QUINCE, id="b"))
    with ModelServer(UP if flags else lambda _: http_error(500)) as server:
        own = "--provider=openai", "--model=m", f"--base-url={server.url}/v1", "--concurrency=1"
        cut = run(skill, *FILES, *own, *flags, model=UP)
        server.behaviour = UP
        done = skilldesk(*printed_command(cut), model=UP)
    assert cut.code == 3 and done.requests == []
    assert done.folder == cut.folder and not read_run(done.folder).has_work_left


def test_a_refusal_names_all_that_is_missing_or_changed(run, skilldesk, skill):
    own = "--provider=openai", "--model=m"
    with ModelServer(JUDGE_DOWN) as server:
        address = f"--base-url=http://localhost:{server.server_port}/v1"
        run(skill, *FILES, *own, address, model=UP)
        wanted = "add --provider openai and the same --base-url as then\n"
        assert run(skill, *FILES, "--resume", model=UP).err.endswith(wanted)
        assert skilldesk("regrade", skill, model=UP).err.endswith(wanted)
        refused = run(skill, *FILES, *own, "--resume", model=UP)
        assert "the model's server has changed since. Add the same --base-url" in refused.err

        make_skill(skill.parent, case(SAYS_QUINCE, "Is ripe"), body="Say quince.")
        refused = run(skill, *FILES, *own, address, "--resume", model=UP)
        assert "the skill and case `a` have changed since. Undo that" in refused.err
        server.behaviour = UP
        assert skilldesk("regrade", skill, own[0], address, model=UP).code == 0


def test_the_key_for_a_local_server_is_no_key_for_openai(run, skill, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "none")
    refused = run(skill, *FILES)
    assert "A local server" in refused.err and "gpt-5-mini" not in refused.err


def test_triggers_advise_a_whole_command_and_offer_a_named_sibling_once(skilldesk, skill):
    assert re.search(r"`skilldesk draft \S*fruit`", skilldesk("triggers", skill).err)
    (skill / "evals/triggers.json").write_text('[{"query": "A fruit?", "should_trigger": true}]')
    other = make_skill(skill.parent, case(SAYS_QUINCE), name="nut")
    ran = skilldesk("triggers", skill, *FILES, "--extra-skill", other, "--dry-run")
    assert "beside 1 rival: nut" in ran.out and "left out" not in ran.out
