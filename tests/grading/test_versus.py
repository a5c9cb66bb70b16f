"""`--versus`: one more arm, on another model, agent or version of the skill."""

import pytest

from tests.grading.tasks.helpers import WITH_SKILL, make_task
from tests.support.behaviours import claims_in, shown, verdicts
from tests.support.model_server import KEYS, ModelServer, call, http_error, say
from tests.support.runs import BODY, SAYS_QUINCE, case, make_skill

SONNET, HAIKU = "claude-sonnet-5-5", "claude-haiku-4-5"
QUICK = "--sandbox", "files", "--attach=inline"
CHEAPER = f"--versus=model={HAIKU}"


def reader(request):
    """Haiku ignores the skill. Every other model obeys it, if it has it."""
    if request.is_judge:
        return verdicts(*["uince" in shown(request, "the agent's reply")] * len(claims_in(request)))
    obeys = "quince" in str(request.sent) and request.body["model"] != HAIKU
    return say("quince" if obeys else "pear")


def asked(requests):
    return sorted({(r.provider, r.body["model"], r.is_judge) for r in requests})


def three_cases(parent):
    return make_skill(parent, *(case(SAYS_QUINCE, id=name) for name in "abc"))


def test_one_judge_grades_two_providers_and_each_key_stays_with_its_own(run, tmp_path):
    skill = make_skill(tmp_path, case("Names the fruit"))
    with ModelServer(reader) as ours:
        flags = f"--base-url={ours.url}", CHEAPER, "--versus=model=openai/gpt-5"
        ran = run(skill, *QUICK, *flags, model=reader)
    assert ran.code == 0, ran.out + ran.err  # Though one further arm failed.
    assert asked(ours.requests) == [
        ("anthropic", HAIKU, False),
        ("anthropic", SONNET, False),
        ("anthropic", SONNET, True),
    ]
    assert sum(request.is_judge for request in ours.requests) == 3
    assert asked(ran.requests) == [("openai", "gpt-5", False)]
    assert KEYS["openai"] not in str([dict(r.headers) for r in ours.requests])
    assert KEYS["anthropic"] not in str([dict(r.headers) for r in ran.requests])
    arms = "with_skill", f"model-{HAIKU}", "model-openai-gpt-5"
    assert [ran.statuses(f"eval-a/{arm}") for arm in arms] == [["passed"], ["failed"], ["passed"]]


def test_a_routers_ids_are_sent_as_written(run, tmp_path):
    with ModelServer(reader) as router:
        flags = "--provider=openai", f"--base-url={router.url}/v1", "--model=big"
        ran = run(three_cases(tmp_path), *QUICK, *flags, "--versus=model=anthropic/x", model=reader)
    assert (ran.code, ran.requests) == (0, [])
    assert asked(router.requests) == [("openai", "anthropic/x", False), ("openai", "big", False)]


def test_one_simulated_user_serves_all_arms_even_without_a_judge(run, tmp_path):
    def model(request):
        return say("Which fruit?" if "secret" not in str(request.sent) else '{"done": true}')

    skill = make_skill(tmp_path, case(SAYS_QUINCE, user="The secret fruit is quince."))
    ran = run(skill, *QUICK, CHEAPER, "--no-judge", model=model)
    users = [r.body["model"] for r in ran.requests if "secret" in str(r.sent)]
    assert len(users) >= 2 and set(users) == {SONNET}


@pytest.mark.parametrize(
    ("flags", "code", "said"),
    [
        (["--versus=haiku"], 2, "is not model=NAME, agent=CLIENT or run=RUN"),
        (["--versus=model="], 2, "is not model=NAME"),
        ([f"--versus=model={SONNET}"], 2, "has that arm already"),
        ([CHEAPER, f"--versus=model=anthropic/{HAIKU}"], 2, "has that arm already"),
        ([f"--versus=model=m{n}" for n in range(9)], 2, "over 8 times, the limit"),
        (["--versus=agent=cmd:true"], 2, "name a client"),
        (["--versus=agent=codex"], 3, "--versus agent=codex: "),
        (["--versus=run=last"], 2, "has no run of the evals"),
        (["--versus=run=nowhere"], 2, "has no run.json"),
        (["--versus=model=openai/gpt-5"], 3, "--versus model=openai/gpt-5: "),
        (["--versus=model=homemade", "--max-cost=1"], 2, "price of `homemade` is unknown"),
        (["--agent=claude-code", "--versus=model=openai/gpt-5"], 2, "cannot use a model of"),
        (["--agent=claude-code", "--login", "--versus=agent=codex"], 2, "serves one client"),
        (["--offline", CHEAPER], 2, "does the same in every arm"),
    ],
)
def test_an_arm_that_cannot_run_is_refused_before_spending(
    skilldesk, tmp_path, monkeypatch, flags, code, said
):
    monkeypatch.setenv("ANTHROPIC_API_KEY", KEYS["anthropic"])
    with ModelServer(reader) as server:
        ran = skilldesk("run", three_cases(tmp_path), f"--base-url={server.url}", *flags)
    assert (ran.code, ran.folder, server.requests) == (code, None, []), ran.err
    assert said in ran.err


def test_an_earlier_run_is_the_baseline_with_no_commit(run, tmp_path):
    skill = three_cases(tmp_path)
    good = run(skill, *QUICK, model=reader).folder
    text = (skill / "SKILL.md").read_text()
    (skill / "SKILL.md").write_text(text.replace(BODY, "Name any fruit."))
    ran = run(skill, *QUICK, "--versus=run=last", "--trials=3", "--fail-if-worse", model=reader)
    arms = ran.json("run.json")["arms"]
    assert [(arm["label"], arm["reference"]) for arm in arms] == [
        ("with the skill", False),
        (f"as in run {good.name}", True),
    ]
    assert ran.code == 1 and "Failed --fail-if-worse" in ran.out
    (skill / "SKILL.md").write_text(text)
    with ModelServer(reader) as server:
        for name in (good.name, good):
            flags = f"--versus=run={name}", f"--base-url={server.url}"
            assert "The skill is the same as in run" in run(skill, *QUICK, *flags, model=reader).out
    assert len(server.requests) == 6 + 3  # The second time, the further arm is reused.


def test_only_the_user_brings_an_arm_back_on_resume(run, tmp_path):
    def outage(request):
        return http_error(529) if request.body["model"] == HAIKU else reader(request)

    skill = make_skill(tmp_path, case(SAYS_QUINCE))
    run(skill, *QUICK, model=reader)
    flags = CHEAPER, "--versus=run=last"
    ran = run(skill, *QUICK, *flags, model=outage)
    assert ran.code == 3 and ran.statuses(f"eval-a/model-{HAIKU}") == ["ungraded"]
    assert "With 1 verdict missing, the rows may not cover the same work." in ran.out
    refused = run(skill, *QUICK, "--resume", model=reader)
    assert (refused.code, refused.requests) == (2, [])
    assert f"add --versus model={HAIKU} --versus run=last" in refused.err
    ran = run(skill, *QUICK, "--resume", *flags, model=reader)
    assert (ran.code, asked(ran.requests)) == (0, [("anthropic", HAIKU, False)])


def test_regrade_has_one_judge_for_all_arms(run, skilldesk, tmp_path):
    skill = make_skill(tmp_path, case(SAYS_QUINCE))
    run(skill, *QUICK, CHEAPER, model=reader)
    make_skill(tmp_path, case(SAYS_QUINCE, "Names the fruit"))
    ran = skilldesk("regrade", skill, model=reader)
    assert (ran.code, asked(ran.requests)) == (0, [("anthropic", SONNET, True)])
    assert ran.statuses(f"eval-a/model-{HAIKU}") == ["failed", "failed"]
    assert "120  $0.0002" in ran.out and "ungraded" not in ran.out  # The agent's, from the run.
    assert "Spent       240 tokens" in ran.out  # Only the judge's.


def test_a_task_is_tried_on_another_model(run, tmp_path):
    def model(request):
        fruit = "pear" if request.body["model"] == HAIKU else "quince"
        return say("Done.") if request.turn else call("bash", command=f"echo {fruit} >answer.txt")

    task = make_task(tmp_path, files=WITH_SKILL)
    ran = run(task, CHEAPER, "--compare", model=model)
    arms = "with_skill", "without_skill", f"model-{HAIKU}"
    assert [ran.json(f"eval-t/{arm}/grading.json")["reward"] for arm in arms] == [1, 1, 0]
    assert ran.code == 0
    assert "is for a skill's evals" in run(task, "--versus=run=last", model=model).err
