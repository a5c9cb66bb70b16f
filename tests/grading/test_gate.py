"""`--fail-if-worse`: through the command line, and by seeded simulation."""

import json
import random
from itertools import combinations, product
from xml.etree.ElementTree import fromstring

import pytest
from markdown_it import MarkdownIt

from skilldesk_grading.reports import markdown
from skilldesk_grading.summary.claims import Column, Grid, broken, grid_of
from skilldesk_schemas.results.run import Reward, TrialKey, TrialResult, VerifierTest
from skilldesk_schemas.results.verdicts import Verdict
from tests.grading.test_comparisons import commit, reader
from tests.support.gate_simulation import failures
from tests.support.model_server import http_error
from tests.support.runs import case, make_skill

GATE = "--baseline=HEAD", "--fail-if-worse"


def says(word, **more):
    return {"type": "regex-match", "pattern": word, **more}


def changed(folder, cases, before="kiwi lime mango", after="lime mango olive", name="fruit"):
    """It loses the kiwi and gains the olive, so its pass rate stays as it was."""
    make_skill(folder, *cases, body=before, name=name)
    commit(folder)
    return make_skill(folder, *cases, body=after, name=name)


FOUR = [case(*map(says, ("kiwi", "lime", "mango", "olive")), id=name) for name in "abc"]


def test_an_assertion_that_broke_fails_though_another_gained(run, skilldesk, tmp_path):
    ran = run(changed(tmp_path, FOUR), *GATE, "--trials=3", model=reader)
    title, line = ran.out.splitlines()[-2:]
    assert (ran.code, ran.json("benchmark.json")["summary"]["delta"]) == (1, 0)
    assert title == "Failed --fail-if-worse: fruit. 1 assertion clearly broke."
    assert "kiwi" in line and line.endswith("in a, b, c: 9/9 at HEAD, 0/9 as written")
    page = skilldesk("report", ran.folder, "--format=markdown").out
    answer = page.partition("<details>")[0]
    assert answer.startswith("## Failed `--fail-if-worse`: `fruit`")
    assert "kiwi" in answer and "olive" not in answer and "| 9/9 at HEAD | 0/9 |" in answer
    tests = fromstring(skilldesk("report", ran.folder, "--format=junit").out)
    assert "kiwi" in tests.find(".//testcase[@name='--fail-if-worse']/failure").get("message")


def test_assertions_that_each_case_words_and_places_its_own_way(run, tmp_path):
    cases = [
        case(says("kiwi"), says("olive"), id="a"),
        case(says("oliv"), says("lime"), says("kiw"), id="b"),
        case(says("live"), says("iwi"), id="c"),
    ]
    ran = run(changed(tmp_path, cases), *GATE, "--trials=3", "--json", model=reader)
    gate = json.loads(ran.out)["skills"][0]["gate"]
    assert (ran.code, gate["state"], gate["mayBeChance"]) == (1, "failed", [])
    assert [(each["cases"], each["asWritten"]) for each in gate["broken"]] == [
        ([name], "0/3") for name in "abc"
    ]


@pytest.mark.parametrize(
    ("after", "code", "said"),
    [("lime mango olive", 1, "Failed"), ("kiwi lime mango!", 0, "Passed")],
)
def test_going_on_keeps_the_gate(run, tmp_path, after, code, said):
    skill, quick = changed(tmp_path, FOUR, after=after), "--sandbox=files"
    assert run(skill, quick, *GATE, model=reader).code == 0
    ran = run(skill, quick, "--resume", "--until-decided", "--trials=3", model=reader)
    assert ran.code == code and f"{said} --fail-if-worse" in ran.out


def test_one_case_is_in_doubt_at_three_trials_and_broken_at_four(run, tmp_path):
    skill = changed(tmp_path, [case(says("kiwi"), id="a"), case(says("olive"), id="b")])
    ran = run(skill, *GATE, "--trials=3", model=reader)
    assert (
        ran.code == 0
        and "would show with --trials set to 4" in ran.out
        and "may be chance: " in ran.out
    )
    ran = run(skill, *GATE, "--trials=4", model=reader)
    assert ran.code == 1 and ran.out.endswith("in a: 4/4 at HEAD, 0/4 as written\n")


def test_too_few_trials_are_named_before_and_after(run, skilldesk, tmp_path):
    skill = changed(tmp_path, FOUR, after="none")
    dry = run(skill, *GATE, "--dry-run")
    assert "no result can fail --fail-if-worse. Set --trials to 2, or to 4 to" in dry.out
    ran = run(skill, *GATE, model=reader)
    assert ran.out.index("no result can fail") < ran.out.index("FAIL")
    assert ran.code == 0 and "Too few trials for --fail" in ran.out and "Passed" not in ran.out
    assert "<skipped" in skilldesk("report", ran.folder, "--format=junit").out
    enough = run(skill, *GATE, "--trials=2", model=reader)
    assert enough.code == 1 and "no result can" not in enough.out


def test_an_outage_neither_passes_nor_fails(run, skilldesk, tmp_path):
    cases = [*FOUR, case(says("kiwi"), id="d", prompt="Down.")]

    def model(request):
        return http_error(400) if "Down." in request.prompt else reader(request)

    ran = run(changed(tmp_path, cases), *GATE, "--trials=2", model=model)
    assert ran.code == 3 and "Passed" not in ran.out and "Failed --" not in ran.out
    page = skilldesk("report", ran.folder, "--format=markdown").out
    assert page.startswith("## Could not apply") and "What broke" not in page


def test_several_skills_share_the_gate_and_one_summary(run, skilldesk, tmp_path, monkeypatch):
    odd = "kiwi|`<img src=x> [a](b) @all </details>"
    make_skill(tmp_path / "repo", *FOUR[:1], name="calm")
    skill = changed(tmp_path / "repo", [case(says(odd), id=name) for name in "abc"])
    out = tmp_path / "runs"
    ran = run(skill.parent, *GATE, "--trials=3", f"--output-dir={out}", model=reader)
    assert ran.code == 1 and "3 trials of 1 case, as one of 2 comparisons" in ran.out
    page = skilldesk("report", out, "--format=markdown").out
    assert page.startswith("## Failed `--fail-if-worse`: 1 of 2 skills")
    assert page.index("| `fruit` | failed |") < page.index("| `calm` | too few trials |")
    drawn = MarkdownIt().enable("table").render(page)
    assert "&lt;img" in drawn and "<img" not in drawn and "<a " not in drawn
    assert drawn.count("</details>") == 2
    assert len(fromstring(skilldesk("report", out, "--format=junit").out)) == 2
    assert "runs of 2 skills" in skilldesk("report", out).err
    monkeypatch.setattr(markdown, "MAX_CHARS", 1400)
    short = skilldesk("report", out, "--format=markdown").out
    assert len(short) <= 1400 and "What broke" in short and "Left out for size" in short


def test_skills_of_one_name_are_both_reported(run, skilldesk, tmp_path):
    for place in "xy":
        make_skill(tmp_path / "repo" / place, FOUR[0])
    run(tmp_path / "repo", "--fail-if-worse", f"--output-dir={tmp_path / 'runs'}", model=reader)
    page = skilldesk("report", tmp_path / "runs", "--format=markdown").out
    assert page.startswith("## Too few trials for `--fail-if-worse`: 2 of 2 skills")


def test_rounds_go_on_after_a_gain_until_the_break_shows(run, tmp_path):
    cases = [case(says("kiwi"), id="a"), case(says("olive"), says("oliv"), id="b")]
    ran = run(changed(tmp_path, cases), *GATE, "--until-decided", model=reader)
    assert ran.code == 1 and ran.out.endswith("in a: 5/5 at HEAD, 0/5 as written\n")


def trials(*verdicts, reward=None):
    return (TrialResult(TrialKey("a"), None, verdicts, reward=reward),) * 4


def test_a_soft_assertion_cannot_break_alone_unless_the_run_is_strict():
    def arm(tone, total):
        return trials(Verdict("Tone", tone, "", soft=True), Verdict("Total", total, ""))

    arms = arm("failed", "passed"), arm("passed", "failed")
    assert not broken([grid_of(*arms)], 0.02, 0.02)
    assert broken([grid_of(*arms, soft=True)], 0.02, 0.02)


@pytest.mark.parametrize(("value", "named"), [(0.4, {None, "test_sum"}), (1.0, set())])
def test_a_tasks_reward_and_the_tests_that_its_verifier_minds(value, named):
    def arm(value, status):
        reward = Reward(value, tests=(VerifierTest("test_sum", status),))
        return trials(Verdict("Reward", "passed" if value == 1 else "failed", ""), reward=reward)

    found = broken([grid_of(arm(value, "failed"), arm(1.0, "passed"))], 0.02, 0.02)
    assert {claim.columns[0].assertion for claim in found} == named


@pytest.mark.parametrize(("cases", "size", "level"), [(2, 3, 0.02), (2, 3, 0.1), (1, 5, 0.02)])
def test_of_all_ways_to_deal_the_trials_at_most_the_levels_fail(cases, size, level):
    rng, shares = random.Random(1), []

    def dealt(name, rows, ours):
        def column(text, values):
            theirs = (value for n, value in enumerate(values) if n not in ours)
            return Column(name, "src", text, tuple(values[n] for n in ours), tuple(theirs))

        own = (column(str(n), row) for n, row in enumerate(rows))
        return Grid(column(None, list(map(sum, zip(*rows, strict=True)))), tuple(own))

    for _ in range(3):
        # Half passes and half failures is what lets the most claims reach the level.
        suite = [[rng.sample([0, 1] * size, 2 * size) for _ in range(3)] for _ in range(cases)]
        ways = [
            [dealt(str(name), rows, ours) for ours in combinations(range(2 * size), size)]
            for name, rows in enumerate(suite)
        ]
        found = [bool(broken(grids, level, level)) for grids in product(*ways)]
        shares.append(sum(found) / len(found))
    assert 0 < max(shares) <= 2 * level


@pytest.mark.parametrize("more", [{"skills": 3}, {"looks": "rounds", "together": True}])
def test_false_alarms(more):
    assert failures(3, 4, "none", "coins", runs=150, **more) <= 0.05


@pytest.mark.parametrize(
    ("cases", "trials", "change", "more"),
    [
        (3, 3, "an assertion, and another gains", {}),
        (3, 3, "an assertion, and another gains", {"worded_alike": False}),
        (20, 4, "one assertion of one case", {"noise": "steady"}),
        (6, 5, "one assertion of one case", {}),
        (3, 5, "one case, and another gains", {"rewards": True}),
    ],
)
def test_power(cases, trials, change, more):
    assert failures(cases, trials, change, runs=30, **more) >= 0.9
