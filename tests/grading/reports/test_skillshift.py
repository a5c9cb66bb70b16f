import json
import ntpath
import random

import pytest

from skilldesk_grading.reports.opening import open_run
from skilldesk_grading.reports.skillshift.collecting import collect, collected_runs
from skilldesk_schemas.formats.conditions import CONDITIONS
from tests.support.behaviours import scripted
from tests.support.model_server import say
from tests.support.runs import SAYS_QUINCE, case, make_skill
from tests.support.skillshift import SITES, official, record, report, written


def validate(skilldesk, folder):
    return skilldesk("validate", folder / "out/results.json")


def test_the_worked_cell(skilldesk, tmp_path):
    cell = [(True, 4, 2, 0), (False, 10, 1, 1), (True, 3, 0, 0), (False, 10, 0, 0)]
    ran = report(skilldesk, tmp_path, [record(str(i), "a", "src", *c) for i, c in enumerate(cell)])
    results = written(tmp_path)
    overall = {name: round(each["overall"], 2) for name, each in results["metrics"].items()}
    assert overall == {"SR": 50, "AS": 6.75, "ASC": 0.75, "SFR": 33.33}
    assert results["metrics"]["SR"]["conditions"]["tgt"] is None
    assert "not run" in results["reasons"]["SR.conditions.tgt"]
    assert results["schema_version"] == "1.0+skilldesk"
    assert "Not a leaderboard entry" in results["notes"] and "Not a leaderboard" in ran.err
    checked = validate(skilldesk, tmp_path)
    assert checked.code == 0 and "`SFR.overall` is low-confidence" in checked.out


def test_the_hash_vector(skilldesk, tmp_path):
    records = [
        record("skillshift.gitlab.v1.9", "x", "src-exec", False, 10, 1, 1) | {"error": "Boom"},
        "",
        record("skillshift.gitlab.v1.9", "x", "src", True, 4, 2, 0),
        record("skillshift.gitlab.v1.10", "x", "src", True, 3, 0, 0),
    ]
    report(skilldesk, tmp_path, records)
    assert written(tmp_path, "run_receipt.json")["per_task_commitment"] == {
        "algorithm": "sha256",
        "canonical_form": "skillshift/per-task-v1",
        "value": "73d2e8044dd515733a1ca654e87963d707baca85e01ede8db6680576aa5caae5",
        "n_records": 3,
    }


def test_official_means_are_unweighted(skilldesk, tmp_path):
    records = official(lambda site, condition, index: {"success": site == "wordpress"})
    records[-1] |= {"site": "WP", "condition": "TGT_exec"}
    assert report(skilldesk, tmp_path, records).code == 0
    results = written(tmp_path)
    assert results["metrics"]["SR"]["overall"] == pytest.approx(100 / 3)
    assert (results["schema_version"], results["harness_version"]) == ("1.0", "0.1.0")
    assert results["n"]["websites"] == SITES
    assert results["n"]["conditions"] == dict.fromkeys(CONDITIONS, 355)
    assert results["n"]["skill_calls"]["overall"] == 2130
    assert validate(skilldesk, tmp_path).out.endswith("PASS: 0 errors, 1 warning\n")


def test_no_calls_is_a_null_rate_and_not_zero(skilldesk, tmp_path):
    report(skilldesk, tmp_path, official(lambda *_: {"calls": 0}))
    metrics = written(tmp_path)["metrics"]
    assert (metrics["ASC"]["overall"], metrics["SFR"]["overall"]) == (0, None)
    assert validate(skilldesk, tmp_path).code == 0


def test_partly_null_failure_rates_pass_with_a_warning(skilldesk, tmp_path):
    failures = {("gitlab", "src"): 0, ("gitlab", "tgt"): 1, ("magento", "src"): 0}
    records = official(
        lambda s, c, _: {"calls": int((s, c) in failures), "failures": failures.get((s, c), 0)}
    )
    assert "own validator" in report(skilldesk, tmp_path, records).err
    checked = validate(skilldesk, tmp_path)
    assert checked.code == 0
    assert all(mean in checked.out for mean in ("is 25.000", "is 50.000", "is 33.333"))


@pytest.mark.parametrize("seed", range(12))
def test_whatever_is_written_validates(skilldesk, tmp_path, seed):
    rng = random.Random(seed)
    sites = SITES if seed < 4 else ["gitlab", "src", "overall"][: 1 + seed % 3]
    idle = {(s, c) for s in sites for c in CONDITIONS if rng.random() < 0.15}

    def fields(site, condition, _):
        calls = 0 if (site, condition) in idle else rng.randint(0, 3)
        return {"success": rng.random() < 0.5, "calls": calls, "failures": rng.randint(0, calls)}

    own = [
        record(f"{s}.{i}", s, c, steps=0, **fields(s, c, i))
        for s in sites
        for c in CONDITIONS
        for i in range(rng.randint(c == "src", 3))
    ]
    assert report(skilldesk, tmp_path, official(fields) if seed < 4 else own).code == 0
    checked = validate(skilldesk, tmp_path)
    assert checked.code == 0 and "coverage" not in checked.out, checked.out


@pytest.mark.parametrize(
    ("line", "words"),
    [
        (record(), "on line 1 too"),
        (record("b", steps=-1), "`steps` must be"),
        (record("b", steps=True), "`steps` must be"),
        (record("b", failures=2), "cannot exceed"),
        (record("b", success=1), "true or false"),
        (record("b", condition="src-perc-exec"), "no condition"),
        (record("b\tc"), "no tab"),
        ({"uid": "b"}, "needs `site`"),
        ('{"uid": ', "not a JSON object"),
    ],
)
def test_a_refusal_names_the_line(skilldesk, tmp_path, line, words):
    ran = report(skilldesk, tmp_path, [record(), "", line])
    assert ran.code == 2 and "per_task.jsonl:3: " in ran.err and words in ran.err
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize(
    ("records", "words"),
    [
        ([], "has no record"),
        (official()[:162], "gitlab/src-perc has 0 of 162"),
        (official()[:-1], "(wordpress/tgt-exec has 78 of 79)"),
        ([*official(), record(site="reddit")], ":2131: `reddit` is not"),
        ([*official(), record(site="gitlab")], ":2131: gitlab/src has more"),
        (official(lambda *_: {"steps": 0}), "must be above 0"),
    ],
    ids=range(6),
)
def test_an_official_run_must_be_whole(skilldesk, tmp_path, records, words):
    ran = report(skilldesk, tmp_path, records)
    assert ran.code == 2 and words in ran.err


def test_another_tools_results_are_not_overwritten(skilldesk, tmp_path):
    (tmp_path / "out").mkdir()
    (tmp_path / "out/results.json").write_text("[1]")
    assert report(skilldesk, tmp_path, [record()]).code == 2
    assert written(tmp_path) == [1]


def test_one_of_our_runs(run, skilldesk, tmp_path):
    skill = make_skill(tmp_path, case(SAYS_QUINCE), name="gitlab")
    ran = run(skill, "--all-conditions", model=scripted(say("quince")))
    flags = ("--format=skillshift", "--name=N", "--model=M", "--out", tmp_path / "out")
    assert skilldesk("report", skill, *flags[:2]).code == 2
    assert skilldesk("report", skill, *flags).code == 0
    results = written(tmp_path)
    assert results["metrics"]["SR"]["websites"] == {"gitlab": 100}, json.dumps(results) + ran.out
    assert "`tgt` context" in results["reasons"]["SR.conditions.tgt-exec"]
    assert validate(skilldesk, tmp_path).code == 0


def test_records_can_be_collected_on_another_drive(run, tmp_path, monkeypatch):
    ran = run(make_skill(tmp_path, case(SAYS_QUINCE)), model=scripted(say("quince")))
    stored = open_run(ran.folder)
    with monkeypatch.context() as patch:
        patch.setattr("os.path.relpath", lambda *_: ntpath.relpath("C:/runs", "D:/out"))
        collect([stored], tmp_path / "out", trajectories=False)
    assert collected_runs(tmp_path / "out") == [ran.folder.resolve()]
