from tests.support.behaviours import greeter, scripted
from tests.support.model_server import call, http_error, say
from tests.support.runs import case, copy_example, make_skill

COUNTS_THREE = {"type": "regex-match", "pattern": "^3", "target": {"file": "n.txt"}}


def test_the_example_runs_offline_and_says_what_that_shows(run, tmp_path):
    ran = run(copy_example("hello-world", tmp_path), "--compare", "--offline", "--sandbox", "files")
    assert ran.code == 0
    assert "No model was called" in ran.out and "cannot show that the skill helps" in ran.out
    assert ran.json("benchmark.json")["summary"]["delta"] == 1 - 2 / 7
    assert ran.statuses("eval-ada/with_skill") == ["passed", "passed", "skipped"]


def test_a_transcript_is_graded_for_real(run, tmp_path):
    skill = copy_example("hello-world", tmp_path)
    assert run(skill, "--offline").code == 0
    path = skill / "evals/replay/with_skill.json"
    path.write_text(path.read_text().replace("Hello, Ada!", "Hello, Eve!"))
    ran = run(skill, "--offline")
    assert (ran.code, ran.statuses("eval-ada")) == (1, ["passed", "failed", "skipped"])


def test_an_earlier_run_retests_a_changed_script_at_no_cost(run, tmp_path):
    skill = make_skill(tmp_path, case(COUNTS_THREE), files={"scripts/count.sh": "echo 3"})
    model = scripted(call("bash", command="sh /skills/fruit/scripts/count.sh > n.txt"), say("Done"))
    live = run(skill, model=model)
    assert run(skill, model=scripted(http_error(400))).code == 3
    assert run(skill, "--offline").code == 0
    (skill / "scripts/count.sh").write_text("echo 4")
    ran = run(skill, "--offline")
    assert ran.code == 1 and f"run {live.folder.name}" in ran.out
    assert ran.json("eval-a/timing.json")["total_tokens"] == 0


def test_replay_can_name_its_run_and_use_the_judge(run, tmp_path):
    skill = copy_example("hello-world", tmp_path)
    good = run(skill, "--case=ada", model=greeter)
    assert run(skill, "--case=ada", model=scripted(say("Hi"))).code == 1
    ran = run(skill, "--case=ada", "--replay-from", good.folder, model=greeter)
    assert (ran.code, [request.is_judge for request in ran.requests]) == (0, [True])
    assert "No model was called" not in ran.out


def test_nothing_to_replay_and_a_broken_transcript_name_the_remedy(run, tmp_path):
    skill = make_skill(tmp_path, case(COUNTS_THREE))
    ran = run(skill, "--offline")
    assert ran.code == 2 and "evals/replay/with_skill.json" in ran.err
    make_skill(tmp_path, case(COUNTS_THREE), files={"evals/replay/with_skill.json": '{"a": []}'})
    ran = run(skill, "--offline")
    assert ran.code == 2 and "with_skill.json cannot be read" in ran.err


def test_replay_looks_in_the_output_folder_but_not_at_another_prompt(run, tmp_path):
    skill, out = make_skill(tmp_path, case(COUNTS_THREE)), f"--output-dir={tmp_path / 'out'}"
    run(skill, out, model=scripted(call("write", path="n.txt", content="3"), say("Done")))
    assert run(skill, out, "--offline").code == 0
    make_skill(tmp_path, case(COUNTS_THREE, prompt="Do something else."))
    assert "nothing to replay" in run(skill, out, "--offline").err
