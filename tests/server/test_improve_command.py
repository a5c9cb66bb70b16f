"""`skilldesk improve --candidate` against a loopback model whose work depends on the text."""

import codecs
import itertools
import json
import os
import re
import signal
import subprocess
from pathlib import Path

import pytest

from tests.support.model_server import call, http_error, say, stall
from tests.support.runs import SAYS_QUINCE, case, make_skill, write_files

GOOD = "Be exact."
READ = call("read", path="/skills/fruit/SKILL.md")


def worker(request):
    """Reads the skill, and is right only if it says to be exact."""
    if request.turn == 0:
        return READ
    return say("quince" if GOOD in str(request.tool_results) else "pear")


def chooser(request):
    """Loads the skill for a query that shares a topic with its description."""
    [description] = re.findall(r"<description>(.*?)</description>", request.system)
    wanted = "anything" in description or request.prompt.split()[0] in description
    return READ if wanted and request.turn == 0 else say("Done.")


def fruit(parent, cases=3, **more):
    own = (case(SAYS_QUINCE, id=f"c{n}") for n in range(cases))
    return make_skill(parent, *own, body="# Fruit\n\nAnswer.", **more)


def candidates(skill, *texts, old="Answer."):
    original = (skill / "SKILL.md").read_text("utf-8-sig")
    write_files(Path(), {f"v{n}.md": original.replace(old, text) for n, text in enumerate(texts)})
    return [word for n in range(len(texts)) for word in ("--candidate", f"v{n}.md")]


@pytest.fixture
def improve(skilldesk, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def command(*words, model=worker, trials=24):
        budget = () if "--resume" in words else ("--max-trials", trials)
        return skilldesk("improve", *words, *budget, "--sandbox", "files", model=model)

    return command


def test_the_winner_is_confirmed_and_applied_later_at_no_cost(improve, tmp_path):
    skill = fruit(tmp_path / "my skills")
    path = skill / "SKILL.md"
    old = path.read_bytes().replace(b"\n", b"\r\n")
    new = old.replace(b"Answer.", GOOD.encode())
    path.write_bytes(old)
    ran = improve(skill, *candidates(skill, "Be brief.", GOOD, "Be kind."))
    assert ran.code == 0 and "A better body is confirmed" in ran.out and f"+{GOOD}" in ran.out
    assert "`v1.md`, the pass rate on fresh trials of these 3 cases went from 0% to 100%" in ran.out
    assert sum(request.turn == 0 for request in ran.requests) <= 24
    assert path.read_bytes() == old

    subprocess.run(["git", "apply", ran.folder / "improvement.diff"], check=True)
    assert path.read_bytes() == new

    path.write_bytes(edited := old + b"More.\r\n")
    refused = improve(skill, "--resume", "--apply", model=None)
    assert (refused.code, path.read_bytes()) == (2, edited)
    assert "has changed since" in refused.out and "improvement.diff" in refused.out
    assert "Not applied" in refused.out and "To apply" not in refused.out

    path.write_bytes(codecs.BOM_UTF8 + old)
    path.chmod(0o640)
    found = json.loads(improve(skill, "--resume", "--apply", "--json", model=None).out)
    assert (found["recommended"], found["applied"], found["exitCode"]) == (True, True, 0)
    assert found["diff"].encode() == (ran.folder / "improvement.diff").read_bytes()
    assert (path.read_bytes(), path.stat().st_mode & 0o777) == (codecs.BOM_UTF8 + new, 0o640)


def test_a_report_names_no_folder_of_the_author(improve, skilldesk, tmp_path, monkeypatch):
    home, original = tmp_path / "private", (fruit(tmp_path / "private") / "SKILL.md").read_text()
    texts = {"a/v.md": GOOD, "b/v.md": "Be brief.", "c/fruit/SKILL.md": "Be kind."}
    write_files(home, {name: original.replace("Answer.", text) for name, text in texts.items()})
    (tmp_path / "elsewhere").mkdir()
    monkeypatch.chdir(tmp_path / "elsewhere")
    ran = improve(home / "fruit", *(w for name in texts for w in ("--candidate", home / name)))
    assert "With `a/v.md`" in ran.out and "--- a/fruit/SKILL.md" in ran.out
    assert skilldesk("report", ran.folder).code == 0
    page = (ran.folder / "report.html").read_text()
    assert "a/v.md" in page and "private" not in page


def test_copies_take_no_trials_from_the_other_candidates(improve, tmp_path):
    skill = fruit(tmp_path)
    ran = improve(skill, *candidates(skill, "Answer.", GOOD, GOOD), trials=18)
    assert "`v0.md` is left out, since it has the same body" in ran.out + ran.err
    assert "`v2.md` is left out, since it is a copy of `v1.md`" in ran.out + ran.err
    assert "18 to confirm" in ran.out and "With `v1.md`" in ran.out

    alone = improve(skill, *candidates(skill, "Answer."), trials=18)
    assert "its trials can show only chance" in alone.out + alone.err
    assert "Nothing better found" in alone.out and "may be chance" not in alone.out


def test_a_skill_deleted_midway_is_not_written_again(improve, tmp_path):
    skill = fruit(tmp_path)

    def deleting(request):
        (skill / "SKILL.md").unlink(missing_ok=True)
        return worker(request)

    ran = improve(skill, *candidates(skill, GOOD), "--apply", model=deleting, trials=18)
    assert ran.code == 2 and "it can no longer be read" in ran.out
    assert not (skill / "SKILL.md").exists()


def test_a_refusal_names_the_flag_to_change(improve, tmp_path):
    skill = fruit(tmp_path)
    assert "--part description" in improve(skill, *candidates(skill, "figs", old="a fruit")).err
    improve(skill, *candidates(skill, GOOD), model=lambda _: http_error(401), trials=18)
    assert "began with --max-trials 18," in improve(skill, "--resume", "--max-trials", 20).err


def test_luck_in_the_race_is_not_reported(improve, tmp_path):
    skill, answers = fruit(tmp_path), itertools.count()
    before = (skill / "SKILL.md").read_bytes()

    def tiring(request):
        return worker(request) if request.turn == 0 or next(answers) < 6 else say("pear")

    ran = improve(skill, *candidates(skill, "Be brief.", GOOD), "--apply", "--json", model=tiring)
    found = json.loads(ran.out)
    assert (ran.code, found["recommended"], found["diff"]) == (0, False, "")
    assert found["confirmation"]["effect"]["value"] == 0
    assert (skill / "SKILL.md").read_bytes() == before


def test_held_out_cases_have_no_part_in_the_choice(improve, tmp_path):
    skill = fruit(tmp_path, 8)
    ran = improve(skill, *candidates(skill, "Be brief.", GOOD), "--json")
    found, trials = json.loads(ran.out), ran.json("run.json")["trials"]
    held = found["confirmation"]["cases"]
    race = trials[: -found["confirmation"]["trials"]]
    assert found["recommended"] and "on 4 held-out cases" in found["message"]
    assert race and not {trial["case_id"] for trial in race} & set(held)


def test_what_could_confirm_nothing_is_refused_before_spending(improve, tmp_path):
    skill = fruit(tmp_path)
    for words, trials, message in (
        (candidates(skill, "Be brief.", GOOD), 17, "set --max-trials to 18"),
        (["--candidate", "gone.md"], 24, "gone.md: Cannot read"),
        (["--candidate", skill / "evals/evals.json"], 24, "no candidate is left"),
        (["--part", "description"], 24, "has no trigger queries"),
    ):
        ran = improve(skill, *words, trials=trials)
        assert (ran.code, ran.requests, ran.folder) == (2, [], None) and message in ran.err


@pytest.mark.parametrize("texts", [[GOOD], [GOOD, "Be brief."]])
def test_a_skill_that_is_never_loaded_is_no_evidence(improve, tmp_path, texts):
    skill = fruit(tmp_path)
    ran = improve(skill, *candidates(skill, *texts), model=lambda _: say("quince"), trials=18)
    assert ran.code == 3 and "--attach" in ran.out and "Nothing better" not in ran.out


@pytest.mark.parametrize("status", [401, 503])
@pytest.mark.parametrize("after", [0, 16])
def test_an_outage_is_no_verdict_and_the_run_goes_on_after_it(improve, tmp_path, status, after):
    skill, calls = fruit(tmp_path), itertools.count()

    def failing(request):
        return worker(request) if next(calls) < after else http_error(status)

    ran = improve(skill, *candidates(skill, "Be brief.", GOOD), "--apply", model=failing, trials=18)
    assert ran.code == 3 and "Could not find out" in ran.out and "%" not in ran.out
    found = json.loads(improve(skill, "--resume", "--json").out)
    assert (found["exitCode"], found["recommended"], found["trials"]) == (0, True, 18)


def test_a_cancelled_run_pays_for_no_trial_twice(improve, tmp_path):
    skill, calls = fruit(tmp_path), itertools.count()

    def interrupted(request):
        if next(calls) < 16:
            return worker(request)
        os.kill(os.getpid(), signal.SIGINT)
        return stall()

    flags = *candidates(skill, "Be brief.", GOOD), "--concurrency", 1
    assert improve(skill, *flags, model=interrupted, trials=18).code == 130
    ran = improve(skill, "--resume", "--apply")
    assert (ran.code, len(ran.requests)) == (0, 2 * 10)
    assert GOOD in (skill / "SKILL.md").read_text()


def with_queries(parent, wanted, unwanted):
    queries = [{"query": f"berries {n}", "should_trigger": True} for n in range(wanted)]
    queries += [{"query": f"maps {n}", "should_trigger": False} for n in range(unwanted)]
    return fruit(parent, files={"evals/triggers.json": json.dumps(queries)})


@pytest.mark.parametrize(("topic", "wins"), [("berries", True), ("anything", False)])
def test_a_description_must_tell_the_queries_apart(improve, tmp_path, topic, wins):
    skill = with_queries(tmp_path, 8, 2)
    flags = *candidates(skill, topic, old="a fruit"), "--part", "description", "--json"
    found = json.loads(improve(skill, *flags, model=chooser, trials=32).out)
    assert (found["exitCode"], found["recommended"]) == (0, wins)
    assert "balanced accuracy on 4 held-out queries went from 50%" in found["message"]


def test_a_description_needs_near_misses(improve, tmp_path):
    skill = with_queries(tmp_path, 3, 0)
    ran = improve(skill, *candidates(skill, "anything", old="a fruit"), "--part", "description")
    assert (ran.code, ran.requests) == (2, []) and "triggering on everything" in ran.err


def test_an_ablation_tells_what_an_improvement_will_cost(improve, skilldesk, tmp_path):
    skill = make_skill(tmp_path, case(SAYS_QUINCE), body=f"## A\n\n{GOOD}\n\n## B\n\nAnswer.")
    assert "Going by earlier runs" not in improve(skill, "--dry-run").out
    skilldesk("ablate", skill, "--max-trials=14", "--sandbox=files", model=worker)
    assert "Going by earlier runs" in improve(skill, "--dry-run").out
