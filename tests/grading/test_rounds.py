"""`--until-decided`, and going on with a comparison, through the command line."""

import os
import signal
from collections import Counter

import pytest

from skilldesk_schemas.results.stored import read_run
from tests.grading.tasks.helpers import WITH_SKILL, make_task, runs
from tests.grading.test_comparisons import THREE, commit, reader
from tests.support.model_server import ModelServer, http_error, say
from tests.support.runs import SAYS_QUINCE, case, make_skill

ROUNDS = "--until-decided", "--sandbox", "files"
GO_ON = "--resume", *ROUNDS


def verdict(ran):
    return ran.json("benchmark.json")["summary"]["on_these_cases"]["verdict"]


def rounds(ran):
    run = read_run(ran.folder)
    assert run.results.keys() == run.planned.keys()
    return run.trials


def started(ran):
    return sum(not request.turn for request in ran.requests)


def interrupted(at, happen):
    """`reader`, but for the trials that start at these places in the order, counted from 1."""
    seen = Counter()

    def model(request):
        seen.update([request.turn])
        return (not request.turn and seen[0] in at and happen()) or reader(request)

    return model


@pytest.fixture
def skill(tmp_path):
    return make_skill(tmp_path, *THREE)


@pytest.fixture
def serve(monkeypatch):
    """One server for several commands, as a baseline is reused only from the same one."""
    with ModelServer(reader) as server:
        for name, value in server.variables.items():
            monkeypatch.setenv(name, value)
        yield server


def test_an_early_stop_is_a_complete_run(run, skill):
    ran = run(skill, *ROUNDS, model=reader)
    assert (ran.code, verdict(ran), rounds(ran), started(ran)) == (0, "better", 3, 18)
    assert ran.json("run.json")["format_version"] == 1
    lines = ran.out.splitlines()[1:]
    assert "at most 5 rounds: up to 30 trials" in lines[0]
    assert [line.rpartition("; ")[2] for line in lines[1:4]] == [
        "undecided so far",
        "undecided so far",
        "decided",
    ]
    assert lines[4].split()[:3] == ["PASS", "a", "3/3"] and "unfinished" not in ran.out
    assert not run(skill, *GO_ON, model=reader).requests


def test_each_skill_stops_by_itself(run, skill, tmp_path):
    idle = make_skill(tmp_path, *THREE, name="idle", body="Say pear.")
    ran = run(tmp_path, *ROUNDS, model=reader)
    done = [read_run(next(each.glob("evals-runs/2*"))).trials for each in (skill, idle)]
    assert (done, started(ran)) == ([3, 4], 42)
    assert "idle: Round 4 of at most 5" in ran.out and "the rest could not decide it" in ran.out


def test_trials_is_the_most_rounds_and_a_run_can_go_on_again_and_again(run, tmp_path):
    skill = make_skill(tmp_path, *THREE[:2])
    ran = run(skill, *ROUNDS, "--trials=2", model=reader)
    assert (rounds(ran), verdict(ran)) == (1, "inconclusive")  # p could not fall below 1/36.
    ran = run(skill, *GO_ON, "--trials=3", model=reader)
    assert (rounds(ran), started(ran), verdict(ran)) == (3, 8, "better")
    assert ran.json("run.json")["options"]["looks"] == {"rounds": 2, "every_round": True}
    assert "already has 3 rounds" in run(skill, *GO_ON, "--trials=2", model=reader).err


def test_a_plain_comparison_goes_on_at_a_stricter_level(run, tmp_path):
    skill = make_skill(tmp_path, case(SAYS_QUINCE))
    plain = "--compare", "--trials=4", "--sandbox", "files", "--concurrency=1"
    first = run(skill, *plain, model=interrupted({1}, lambda: say("pear")))
    assert verdict(first) == "inconclusive" and "--resume --until-decided" in first.out
    ran = run(skill, *GO_ON, model=reader)
    # At 6 rounds p is 0.0076, which a first look would have taken.
    assert (ran.folder, rounds(ran), started(ran), verdict(ran)) == (first.folder, 7, 6, "better")


def test_rounds_never_reuse_a_baseline(run, skill, serve):
    plain = "--compare", "--sandbox", "files"
    run(skill, *plain, "--trials=3")
    assert "3 trials reused" in run(skill, *plain).out
    ran = run(skill, *GO_ON)
    assert {t.key.number for t in read_run(ran.folder).results.values() if t.reused_from} == {1}
    assert rounds(ran) == 3 and "reused" not in run(skill, *ROUNDS).out


@pytest.mark.parametrize("again", [("--resume", "--sandbox", "files"), GO_ON])
def test_a_cancelled_run_resumes_with_the_same_rounds(run, skill, again):
    cancel = interrupted({9}, lambda: os.kill(os.getpid(), signal.SIGINT))
    ran = run(skill, *ROUNDS, "--concurrency=1", model=cancel)
    assert ran.code == 130 and "of 12 trials." in ran.out and "To finish the run: " in ran.out
    ran = run(skill, *again, model=reader)
    assert (ran.code, rounds(ran), verdict(ran)) == (0, 3, "better")
    assert ran.json("run.json")["options"]["trials"] == 5 and started(ran) <= 10


def test_a_cap_ends_the_rounds(run, skill):
    ran = run(skill, *ROUNDS, "--max-tokens=1", "--concurrency=1", model=reader)
    assert (ran.code, read_run(ran.folder).trials) == (3, 1) and "--resume" in ran.out


def test_an_outage_decides_nothing_and_is_not_waited_out(run, skill):
    def model(request):
        return reader(request) if request.skill_locations else http_error(400)

    ran = run(skill, *ROUNDS, model=model)
    assert (ran.code, rounds(ran), verdict(ran)) == (3, 1, "inconclusive")
    ran = run(skill, *GO_ON, model=reader)
    assert (ran.code, rounds(ran), verdict(ran)) == (0, 3, "better")


def test_one_broken_trial_counts_against_a_verdict_and_the_rounds_go_on(run, skill):
    model = interrupted({2}, lambda: http_error(400))
    ran = run(skill, *ROUNDS, "--concurrency=1", model=model)
    assert (ran.code, rounds(ran), verdict(ran)) == (3, 3, "better")


def test_a_replay_has_one_round(run, skill):
    run(skill, "--compare", "--sandbox", "files", model=reader)
    for flags in (("--offline", "--trials=4", *ROUNDS), GO_ON):
        ran = run(skill, *flags)
        assert rounds(ran) == 1 and "more rounds of a replay would add nothing" in ran.out


def test_a_gate_stops_early_only_when_it_fails(run, tmp_path):
    checks = [{"type": "regex-match", "pattern": word} for word in ("fig", "lime", "plum")]
    cases = [case(*checks, id=name) for name in "abc"]
    skill = make_skill(tmp_path, *cases, body="Say fig.")
    commit(tmp_path)
    make_skill(tmp_path, *cases, body="Say lime and plum.")
    ran = run(skill, *ROUNDS, "--baseline=HEAD", "--fail-if-worse", model=reader)
    assert (ran.code, verdict(ran)) == (1, "better") and "decided for --fail-if-worse" in ran.out
    make_skill(tmp_path, *cases, body="Say fig, lime and plum.")
    ran = run(skill, *ROUNDS, "--baseline=HEAD", "--fail-if-worse", model=reader)
    assert (ran.code, verdict(ran), rounds(ran)) == (0, "better", 5)


def test_what_cannot_go_on_is_refused(run, skill):
    assert "at most 100 rounds" in run(skill, *ROUNDS, "--trials=101").err
    run(skill, "--sandbox", "files", model=reader)
    assert "is no comparison" in run(skill, *GO_ON, model=reader).err
    run(skill, "--compare", "--sandbox", "files", model=reader)
    make_skill(skill.parent, *THREE, body="Say quince, please.")
    ran = run(skill, *GO_ON, model=reader)
    assert (ran.code, rounds(ran)) == (2, 1) and "the skill has changed" in ran.err


def test_tasks_run_in_rounds(run, tmp_path):
    def model(request):
        fruit = "quince" if request.skill_locations else "pear"
        return runs(f"echo {fruit} >answer.txt")(request)

    for name in "abc":
        make_task(
            tmp_path / "suite", files=WITH_SKILL | {"environment/Dockerfile": None}, name=name
        )
    ran = run(tmp_path / "suite", "--until-decided", model=model)
    assert (ran.code, rounds(ran), verdict(ran)) == (0, 3, "better")


def test_further_arms_and_conditions_share_the_rounds(run, tmp_path):
    skill = make_skill(tmp_path, *THREE, body="Say pear.")
    run(skill, "--sandbox", "files", model=reader)
    make_skill(tmp_path, *THREE)
    shifts = "--condition=src", "--condition=src-exec"
    ran = run(skill, *ROUNDS, "--compare", "--versus=run=last", *shifts, model=reader)
    assert len(read_run(ran.folder).results) == rounds(ran) * 3 * 3 * 2
    assert rounds(ran) in (3, 4) and "better" in ran.out
