import json
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from skilldesk_grading.summary.kinds import summarize
from skilldesk_schemas.formats.evals import read_evals
from skilldesk_schemas.formats.fingerprint import Fingerprint, case_digest
from skilldesk_schemas.results.run import Run, TrialKey, TrialResult, Usage
from skilldesk_schemas.results.verdicts import Verdict
from skilldesk_server.lsp.results.inline import case_lens, hint, remarks
from skilldesk_server.results.align import align
from skilldesk_server.results.latest import Latest
from skilldesk_server.results.runnable import runnable_in
from skilldesk_server.results.store import Stored
from skilldesk_server.results.view import view_of

CASE = {"id": 1, "prompt": "Hi", "assertions": ["first", "second"]}


def suite(*cases):
    return read_evals(json.dumps({"evals": cases}))


def trial(case, statuses, arm="with_skill", number=1, soft=False, **more):
    verdicts = tuple(
        Verdict(item.text, status, f"{item.text} {status}", item.node.plain(), soft)
        for item, status in zip(case.assertions, statuses.split(), strict=False)
    )
    fingerprint = Fingerprint(case_digest(case), "fixtures", "skill")
    key = TrialKey(case.id, arm, number)
    return TrialResult(key, Path("/trial"), verdicts, fingerprint=fingerprint, **more)


def stored(*trials, agent="anthropic"):
    results = {each.key: each for each in trials}
    run = Run(Path("/run"), "greet", agent, "m", "files", dict.fromkeys(results, "."), results)
    return Stored(Latest(summarize(run).cases), "skill")


def shown(*trials, **more):
    [view] = view_of(runnable_in(suite(CASE)), stored(*trials, **more))
    said = [(remark.severity, remark.message) for remark in remarks(view)]
    return case_lens(view), [hint(view, node) for node in view.rows], said


ONE = suite(CASE).cases[0]


@pytest.mark.parametrize(
    ("current", "expected"),
    [
        (["pear", "apple", "fig"], [1, 0, 2]),
        (["apple", "anything else", "fig"], [0, None, 2]),
        (["new", "apple", "pear", "new", "fig", "fig"], [None, 0, 1, None, 2, None]),
        (["apple", "fig"], [0, 2]),
        (["apple", "kiwi", "pears", "fig"], [0, None, 1, 2]),
        (["pears", "fig"], [1, 2]),
        (["pear", "fig", "new"], [1, 2, None]),
    ],
)
def test_a_verdict_follows_its_assertion(current, expected):
    assert align(["apple", "pear", "fig"], current) == expected


@pytest.mark.parametrize(
    ("old", "new", "kept"),
    [
        ("Names teh totl", "names the total.", True),
        ("The report names the total", "The report never names the total", False),
        ("The report has at least 3 rows", "The report has at least 8 rows", False),
        ("The total is < the cap", "The total is > the cap", False),
        ("The file is valid JSON", "The file is invalid JSON", False),
        ("It is now empty", "It is not empty", False),
        ({"path": "a.txt"}, {"path": "b.txt"}, False),
        ({"pattern": "TODO"}, {"pattern": "TODO", "negate": True}, False),
        ({"pattern": "TODO"}, {"pattern": "TODO", "soft": True, "id": "t"}, True),
    ],
)
def test_only_the_same_claim_keeps_a_verdict(old, new, kept):
    assert align([old], [new]) == [0 if kept else None]


@given(*[st.lists(st.sampled_from(["a", "b", "ab", "c", {"k": 1}]), max_size=7)] * 2)
def test_no_verdict_is_shown_twice_and_none_is_lost_by_moving(old, new):
    found = align(old, new)
    used = [index for index in found if index is not None]
    assert len(used) == len(set(used))
    for value in new:
        exact = sum(i is not None and old[i] == value == v for i, v in zip(found, new, strict=True))
        assert exact == min(old.count(value), new.count(value))


def test_cases_without_ids_keep_their_results_when_they_shift():
    first, second = ({"prompt": name, "assertions": [name]} for name in ("first", "second"))
    ran = suite(first, second).cases
    results = stored(trial(ran[0], "passed"), trial(ran[1], "failed"))
    views = view_of(runnable_in(suite({"prompt": "new"}, second, first)), results)
    assert [(view.case.node.string("prompt"), case_lens(view)) for view in views] == [
        ("second", "0/1 passed · by m"),
        ("first", "1/1 passed · by m"),
    ]


def test_an_outage_is_never_a_failure():
    assert shown(trial(ONE, "ungraded ungraded", error="overloaded", skill_loaded=False)) == (
        "could not find out · by m",
        ["? unknown"] * 2,
        [("warning", "Could not find out: overloaded")],
    )
    assert shown(trial(ONE, "ungraded skipped"))[1:] == (
        ["? unknown", "– skipped"],
        [("warning", "Could not find out: first ungraded")],
    )


def test_a_broken_baseline_gives_no_delta():
    baseline = trial(ONE, "ungraded ungraded", "without_skill", error="overloaded")
    lens, _, said = shown(trial(ONE, "passed passed"), baseline)
    assert lens == "1 of 2 trials · 2/2 passed · delta unknown · by m"
    assert said == [("warning", "Could not find out without the skill: overloaded")]


def test_several_trials_of_which_one_is_damaged():
    assert shown(
        trial(ONE, "", error="damaged"),
        trial(ONE, "passed passed", number=2, skill_loaded=True),
        trial(ONE, "passed failed", number=3, skill_loaded=False),
    ) == (
        "2 of 3 trials · 3/4 passed · skill loaded in 1 of 2 trials · by m",
        ["✓ 2/2 · partial", "✗ 1/2 flaky · partial"],
        [
            ("warning", "Could not find out: damaged"),
            ("error", "Failed in 1 of 2 trials: second failed"),
        ],
    )


def test_a_replay_says_so_and_a_soft_miss_only_warns():
    lens, _, said = shown(trial(ONE, "passed failed", soft=True), agent="replay")
    assert lens == "1/2 passed · replay, no model"
    assert said == [("warning", "Failed: second failed")]
    lens, _, _ = shown(trial(ONE, "passed passed", judge_usage=Usage(100)), agent="replay")
    assert lens == "2/2 passed · replay, no model but the judge"
