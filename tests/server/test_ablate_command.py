"""`skilldesk ablate` against a loopback model that can do only what the text it read says."""

import asyncio
import itertools
import json
import re

import pytest

from skilldesk_grading.core.events import TrialEnded
from skilldesk_grading.core.request import RunRequest
from skilldesk_grading.summary.ablation_record import Tested as Stored
from skilldesk_grading.summary.effects import Effect
from skilldesk_grading.summary.kinds import summarize
from skilldesk_grading.summary.worth import Cut, SectionWorth
from skilldesk_schemas.files import Files
from skilldesk_schemas.results.stored import read_run
from skilldesk_server.commands.request import start
from tests.support.model_server import ModelServer, call, http_error, say
from tests.support.runs import case, make_skill

NAMES = ["Intro", "Fruit", "Tone", "Trap", "Notes"]


def body(names=NAMES):
    parts = (f"## {name}\n\nThe rule of this part is rule-{name.lower()}.\n\n" for name in names)
    return "# Title\n\n" + "".join(parts)


def says(word):
    return {"type": "regex-match", "pattern": word}


def reader(answer, loads=lambda request: True):
    """Reads the skill, and answers from the rules that it saw."""

    def behaviour(request):
        if request.skill_locations and request.turn == 0 and loads(request):
            return call("read", path=request.skill_locations[0])
        seen = "\n".join([request.system, *request.tool_results])
        return say(f"Done: {answer(set(re.findall(r'rule-([a-z]+)', seen)))}")

    return behaviour


def fruit_and_trap(rules):
    return " ".join(["quince" * ("fruit" in rules), "tidy" * ("trap" not in rules)])


def only_fruit(rules):
    return "quince tidy" if "fruit" in rules else ""


def skill_in(parent, text=None, cases=2, **more):
    suite = (
        case(says("quince"), says("tidy"), id=f"c{n}", prompt=f"Do {n}.") for n in range(cases)
    )
    return make_skill(parent, *suite, body=body() if text is None else text, **more)


def found(ran):
    data = json.loads(ran.out)
    return {
        each["heading"]: each["verdict"]
        for each in data["sections"]
        if each["verdict"] != "unclear"
    }


@pytest.fixture
def ablate(skilldesk):
    def command(*words, model=reader(only_fruit)):  # noqa: B008
        return skilldesk("ablate", *words, "--sandbox", "files", model=model)

    return command


def test_each_section_gets_its_worth_and_its_assertions(ablate, tmp_path):
    ran = ablate(skill_in(tmp_path), "--max-trials", 40, model=reader(fruit_and_trap))
    assert ran.code == 0
    assert ran.out.index("up to 40 trials") < ran.out.index("Worth")
    assert re.search(
        r" 11 +12 +Fruit +\+50 points \(likely \d+ to \d+\)\n.*quince/ \(c0, c1\)", ran.out
    )
    assert re.search(
        r"Trap +hurts: -50 points \(likely -\d+ to -\d+\)\n.*tidy/ \(c0, c1\)", ran.out
    )
    assert re.search(r"Tone +no effect seen \(±\d+\)", ran.out)
    assert "Of 5 sections, 1 helps and 1 hurts" in ran.out
    shown = {result for request in ran.requests for result in request.tool_results}
    assert len(shown) > 10
    assert all("description: Names a fruit. Use when asked." in text for text in shown)


def test_three_sections_that_work_only_together_are_all_found(ablate, tmp_path):
    names = [*NAMES, "Wash", "Peel", "Cut", "Serve", "Links"]
    skill = skill_in(tmp_path, body(names), cases=6)
    model = reader(lambda rules: "quince tidy" * ({"wash", "peel", "cut"} <= rules))
    ran = ablate(skill, "--json", "--max-trials", 96, "--attach", "inline", model=model)
    assert found(ran) == {"Wash": "helps", "Peel": "helps", "Cut": "helps"}
    data = json.loads(ran.out)
    assert (ran.code, data["trials"] <= 96) == (0, True)
    assert [(s["heading"], s["line"]) for s in data["sections"]] == [
        (name, 7 + 4 * n) for n, name in enumerate(names)
    ]
    assert all(
        s["effect"]["low"] <= s["effect"]["value"] <= s["effect"]["high"] for s in data["sections"]
    )


def test_an_outage_that_follows_a_section_is_not_its_effect(ablate, tmp_path):
    """Every other answer is wrong. Without Tone, an error takes the place of each wrong one."""
    turns = itertools.count()

    def model(request):
        if next(turns) % 2:
            return say("quince tidy")
        return say("No.") if "rule-tone" in request.system else http_error(400)

    ran = ablate(skill_in(tmp_path), "--max-trials", 80, "--attach", "inline", model=model)
    assert re.search(r"Tone +unclear: it changes how many trials are lost", ran.out)
    assert "Mend what loses trials" in ran.out


def test_no_copy_of_the_skill_gives_away_what_a_variant_lacks(ablate, tmp_path):
    skill = skill_in(tmp_path, body().replace("\n", "\r\n"))
    text = (skill / "SKILL.md").read_bytes()
    (skill / "AGENTS.md").symlink_to("SKILL.md")
    (skill / "README.md").write_bytes(
        b"Read me.\n" + text.partition(b"---\n# ")[2].join([b"# ", b""])
    )
    (skill / "tone.md").write_text("The rule of this part is rule-tone.\n")
    pages = ["SKILL.md", "AGENTS.md", "README.md"]

    def snooper(request):
        if request.turn < len(pages):
            return call("read", path=f"/skills/fruit/{pages[request.turn]}")
        assert all("Title" in result for result in request.tool_results)
        return reader(only_fruit)(request)

    ran = ablate(skill, "--max-trials", 20, model=snooper)
    assert re.search(r"Fruit +\+100 points", ran.out)
    assert "can also read “Tone” in tone.md" in ran.out
    assert re.search(r"Tone +unclear: the agent can also read it in tone.md", ran.out)


def test_a_skill_that_is_never_loaded_stops_early(ablate, tmp_path):
    ran = ablate(skill_in(tmp_path), model=reader(only_fruit, loads=lambda request: False))
    assert (ran.code, len(ran.requests)) == (3, 12)
    assert "loaded in 0 of 12 trials" in ran.out
    assert "set --attach to inline" in ran.out
    assert "no effect" not in ran.out.lower()


def test_trials_that_did_not_load_the_skill_are_no_evidence(ablate, tmp_path):
    model = reader(only_fruit, loads=lambda request: "Do 0." in request.prompt)
    ran = ablate(skill_in(tmp_path), "--max-trials", 36, model=model)
    assert ran.code == 0
    assert "Of 5 sections, 1 helps\n" in ran.out
    assert re.search(r"Fruit +\+\d+ points", ran.out)
    assert "18 of 36 trials counted: 18 never loaded the skill" in ran.out
    assert "--attach" in ran.out


def test_an_outage_is_no_evidence_and_the_run_resumes(ablate, tmp_path):
    skill, calls = skill_in(tmp_path), itertools.count()
    working = reader(only_fruit)
    down = ablate(
        skill, "--json", "--max-trials", 20, "--attach", "inline",
        model=lambda request: working(request) if next(calls) < 3 else http_error(503),
    )  # fmt: skip
    assert (down.code, found(down), json.loads(down.out)["complete"]) == (3, {}, False)
    ran = ablate(skill, "--json", "--resume")
    assert (ran.code, found(ran), ran.folder) == (0, {"Fruit": "helps"}, down.folder)
    assert (len(ran.requests), json.loads(ran.out)["counted"]) == (17, 20)


def test_a_cancelled_run_says_so_and_resumes(ablate, tmp_path, monkeypatch):
    skill, cancel, ended_trials = skill_in(tmp_path), asyncio.Event(), itertools.count(1)
    given = {"sandbox": "files", "max_trials": 20, "attach": "inline", "concurrency": 1}

    def listen(event):
        if isinstance(event, TrialEnded) and next(ended_trials) == 14:
            cancel.set()

    with ModelServer(reader(only_fruit)) as server, monkeypatch.context() as patch:
        for name, value in server.variables.items():
            patch.setenv(name, value)
        ended = asyncio.run(
            start(RunRequest("ablate", (str(skill),), given), Files(), listen, cancel)
        )
    summary = summarize(read_run(ended.runs[0].folder))
    assert (ended.code, summary.headline.title.startswith("Unfinished")) == (130, True)
    ran = ablate(skill, "--json", "--resume")
    assert (ran.code, found(ran)) == (0, {"Fruit": "helps"})
    assert len(ran.requests) == 20 - len(summary.run.finished())


def test_a_cap_stops_the_run_before_any_verdict_and_it_resumes(ablate, tmp_path):
    skill = skill_in(tmp_path)
    flags = "--json", "--max-trials", 20, "--attach", "inline", "--concurrency", 1
    capped = ablate(skill, *flags, "--max-tokens", 1500)
    data = json.loads(capped.out)
    assert (capped.code, data["complete"], found(capped)) == (3, False, {})
    assert "--max-tokens" in data["error"]["message"]
    assert 0 < data["counted"] < 20
    ran = ablate(skill, "--json", "--resume", "--max-tokens", 100_000)
    assert (ran.code, found(ran)) == (0, {"Fruit": "helps"})
    assert len(ran.requests) == 20 - data["counted"]


def test_a_cut_is_tried_on_fresh_trials(ablate, tmp_path):
    skill, flags = skill_in(tmp_path), ("--attach", "inline", "--max-trials", 16)
    ran = ablate(skill, "--without", "## tone", "--without", "Notes", *flags)
    assert ran.code == 0
    assert "Inconclusive without “Tone” and “Notes”" in ran.out
    assert re.search(r"A loss of up to \d\d points cannot be excluded", ran.out)
    assert "saves about 25 tokens" in ran.out
    assert sum("rule-tone" in r.system or "rule-notes" in r.system for r in ran.requests) == 8
    ran = ablate(skill, "--without", "Fruit", "--json", *flags)
    assert (ran.code, found(ran), json.loads(ran.out)["tokensSaved"]) == (0, {"Fruit": "helps"}, 12)
    assert "Worse without “Fruit”" in json.loads(ran.out)["message"]


def test_the_default_trials_can_clear_a_cut(ablate, tmp_path):
    ran = ablate(skill_in(tmp_path), "--without", "Tone", "--attach", "inline")
    assert (ran.code, len(ran.requests)) == (0, 60)
    assert "No clear loss without “Tone”" in ran.out


def test_a_case_that_needs_the_judge_is_not_run_without_one(ablate, tmp_path):
    skill = make_skill(tmp_path, case("It is polite"), case(says("x"), id="b"), body=body())
    ran = ablate(skill, "--no-judge", "--dry-run")
    assert "nothing grades `a`, so that is left out" in ran.out
    assert "5 sections: “Intro”, “Fruit”, “Tone”, “Trap”, “Notes”" in ran.out
    ran = ablate(skill, "--no-judge", "--case", "a")
    assert (ran.code, "leave out --no-judge" in ran.err) == (2, True)


@pytest.mark.parametrize(
    ("text", "cases", "flags", "message"),
    [
        (None, 2, ["--without", "Fruits"], "the nearest: “Fruit”"),
        (None, 2, ["--max-trials", 5], "set --max-trials to at least"),
        (None, 2, ["--without", "Tone", "--max-trials", 5], "set --max-trials to at least 12"),
        (None, 2, ["--agent", "replay"], "does the same whatever SKILL.md says"),
        ("# Title", 2, [], "has no instructions to leave out"),
        (None, 0, [], "skilldesk draft"),
    ],
)
def test_what_cannot_tell_anything_is_refused(ablate, tmp_path, text, cases, flags, message):
    ran = ablate(skill_in(tmp_path, text, cases), *flags)
    assert (ran.code, ran.requests, ran.folder) == (2, [], None)
    assert message in ran.err


@pytest.mark.parametrize(
    ("effect", "worth", "title"),
    [
        (Effect(0.31, 0.19, 0.43, "helps", 96), "+31 points (likely 19 to 43)", "Worse"),
        (Effect(0.1, 0.001, 0.2, "helps", 96), "+10 points (likely 0.1 to 20)", "Worse"),
        (Effect(-0.2, -0.3, -0.1, "hurts", 96), "hurts: -20 points (likely -30 to -10)", "Better"),
        (Effect(0.0, -0.12, 0.12, "unclear", 96), "no effect seen (±12)", "No clear loss"),
        (Effect(0.08, -0.04, 0.2, "unclear", 96), "no effect seen (±20)", "Inconclusive"),
        (
            Effect(0.0, -0.4, 0.4, "unclear", 20),
            "too uncertain to tell (likely -40 to 40)",
            "Inconclusive",
        ),
        (
            Effect(0.2, -0.01, 0.41, "unclear", 40),
            "too uncertain to tell (likely -1 to 41)",
            "Inconclusive",
        ),
        (Effect(0.0, -1.0, 1.0, "unclear", 0), "not measured", "Could not find out"),
    ],
)
def test_the_words_claim_no_more_than_the_interval(effect, worth, title):
    section = Stored("Tone", "Tone", 7, 40, "")
    assert SectionWorth(section, effect).worth == worth
    assert Cut((section,), 400, effect).title.startswith(title)
