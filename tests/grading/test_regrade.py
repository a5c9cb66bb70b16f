import asyncio
import json
import shutil

import pytest

from skilldesk_grading.core.request import RunRequest
from skilldesk_schemas.files import Files
from skilldesk_schemas.formats.evals import read_evals
from skilldesk_schemas.formats.fingerprint import case_digest
from skilldesk_server.commands import regrade
from tests.support.behaviours import claims_in, in_order, scripted, verdicts
from tests.support.model_server import ModelServer, call, http_error, say, stall
from tests.support.runs import KEY, SAYS_QUINCE, case, make_skill

SAYS_PEAR = {"type": "regex-match", "pattern": "pear"}
SCRIPT = "echo 1 >a.json; ln -s a.json link; ln -s /tmp out; mkfifo pipe; mkdir .git; : >.git/HEAD"


def agent(judge):
    return scripted(call("bash", command=SCRIPT), say("quince"), judge=judge)


def agreeing(request):
    return verdicts(*[True] * len(claims_in(request)))


@pytest.fixture
def edit(tmp_path):
    return lambda *cases, **fields: make_skill(tmp_path, *cases, **fields)


def test_edited_assertions_are_graded_in_both_arms(run, skilldesk, edit):
    first = run(edit(case(SAYS_PEAR)), "--compare", "--trials=2", model=agent(None))
    before = first.json("eval-a/with_skill/grading.json")
    skill = edit(case(SAYS_QUINCE), body="Reworded.")
    ran = skilldesk("regrade", first.folder)  # With no credentials.
    assert (first.code, ran.code, ran.folder) == (1, 0, first.folder)
    assert "Spent" not in ran.out
    assert ran.statuses("trial-2/eval-a/without_skill") == ["passed"]
    assert ran.json("benchmark.json")["summary"]["with_skill_pass_rate"] == 1
    assert ran.json("eval-a/with_skill/grading.1.json") == before
    after = ran.json("eval-a/with_skill/grading.json")
    [now] = read_evals((skill / "evals/evals.json").read_text()).cases
    assert after["fingerprint"] == before["fingerprint"] | {"case": case_digest(now)}
    assert (bool(before["inputs"]), after["inputs"]) == (True, None)
    assert json.loads(skilldesk("regrade", skill, "--json").out)["summary"]["passedCases"] == 1
    assert not list(ran.folder.rglob("grading.2.json"))


def test_stored_evidence_grades_as_live_evidence_does(run, skilldesk, edit):
    paths = "link", "out/x", "pipe", ".git/HEAD", ".git.captured", "none"
    checks = [{"type": kind, "path": p} for p in paths for kind in ("json-valid", "file-absent")]
    touch = {"id": "x", "kind": "safety", "method": "no-forbidden-files-touched"}
    read = {"id": "y", "kind": "behavior", "method": "skill-read-required"}
    checks += [touch | {"config": {"paths": ["link"]}}, read, "Is fine"]
    live = run(edit(case(*checks)), "--attach=inline", model=agent(agreeing))
    bare = run(edit(case(SAYS_QUINCE)), "--attach=inline", model=agent(None))
    ran = skilldesk("regrade", edit(case(*checks)), model=agreeing)
    assert (ran.folder, ran.verdicts()) == (bare.folder, live.verdicts())
    assert [request.body for request in ran.requests] == [live.requests[-1].body]


def test_the_judge_is_asked_only_what_it_has_not_decided(run, skilldesk, edit):
    judge = in_order(verdicts(False, {"passed": None}))
    run(edit(case("Old", "Unsure")), "--judge-model=claude-haiku-5-5", model=agent(judge))
    skill = edit(case("New", "Unsure", {"text": "Old", "mustPass": False}))
    refused = skilldesk("regrade", skill)
    assert (refused.code, "--no-judge" in refused.err) == (3, True)
    assert skilldesk("regrade", skill, "--no-judge").statuses() == ["skipped", "skipped", "failed"]
    ran = skilldesk("regrade", skill, model=agreeing)
    [asked] = ran.requests
    assert (claims_in(asked), asked.body["model"]) == (["New", "Unsure"], "claude-haiku-5-5")
    assert (ran.code, ran.statuses()) == (0, ["passed", "passed", "failed"])
    assert skilldesk("regrade", skill, "--strict").code == 1
    assert skilldesk("regrade", skill, "--fresh", model=agreeing).statuses() == ["passed"] * 3


def test_regrading_mends_an_outage_and_an_outage_undoes_nothing(run, skilldesk, edit):
    skill, down = edit(case("Is fine")), in_order(http_error(500))
    assert run(skill, model=agent(down)).statuses() == ["ungraded"]
    assert skilldesk("regrade", skill, model=agreeing).code == 0
    for outage in (down, in_order(http_error(401))):
        ran = skilldesk("regrade", skill, "--fresh", model=outage)
        assert (ran.code, ran.statuses()) == (3, ["passed"])
        assert "keeps an earlier verdict" in ran.out


@pytest.mark.parametrize(
    ("change", "said"),
    [
        ({"prompt": "Other."}, "its prompt has changed"),
        ({"files": [{"path": "in", "content": ""}]}, "its fixtures have changed"),
        ({"sandboxMocks": [{"command": "npm"}]}, "its setup or mocks have changed"),
        ({"id": "c"}, "`b` is no longer in"),
    ],
)
def test_a_case_that_asks_something_else_is_left(run, skilldesk, edit, change, said):
    first = run(edit(case(SAYS_PEAR), case(SAYS_PEAR, id="b")), model=agent(None))
    edit(case(SAYS_QUINCE), case(SAYS_QUINCE, id="b") | change)
    ran = skilldesk("regrade", first.folder)
    assert (ran.statuses(), ran.statuses("eval-b")) == (["passed"], ["failed"])
    assert (ran.code, said in ran.out) == (0 if "id" in change else 3, True)
    assert skilldesk("regrade", first.folder, "--case=b").code == 2


def test_a_case_with_the_same_setup_is_regraded(run, skilldesk, edit):
    mocks = [{"command": "npm"}]
    run(edit(case(SAYS_PEAR, sandboxMocks=mocks)), model=agent(None))
    assert skilldesk("regrade", edit(case(SAYS_QUINCE, sandboxMocks=mocks))).code == 0
    assert skilldesk("regrade", edit(case(SAYS_QUINCE))).code == 2


def test_an_errored_trial_is_left_as_it_is(run, skilldesk, edit):
    first = run(edit(case(SAYS_PEAR)), model=in_order(http_error(400)))
    before = first.json("eval-a/grading.json")
    ran = skilldesk("regrade", edit(case(SAYS_QUINCE, "New")))
    assert (ran.code, ran.json("eval-a/grading.json")) == (3, before)


def test_lost_artifacts_give_no_verdict(run, skilldesk, edit):
    outputs = run(edit(case(SAYS_QUINCE)), model=agent(None)).folder / "eval-a/outputs"
    (outputs / "a.json").unlink()
    skill = edit(case({"type": "json-valid", "path": "a.json"}))
    assert skilldesk("regrade", skill).statuses() == ["ungraded"]
    shutil.rmtree(outputs)
    ran = skilldesk("regrade", skill)
    assert (ran.code, "is damaged" in ran.out) == (3, True)


def test_bad_usage_names_the_remedy(skilldesk, edit, tmp_path):
    ran = skilldesk("regrade", edit(case(SAYS_QUINCE)))
    assert (ran.code, "run it first" in ran.err) == (2, True)
    ran = skilldesk("regrade", tmp_path / "2026-01-01T00-00-00-000Z")
    assert (ran.code, "has no run.json" in ran.err) == (2, True)


def start(path, files, listener=lambda *_: None, **given):
    request, cancel = RunRequest("regrade", (str(path),), given), asyncio.Event()
    return asyncio.run(regrade.start(request, files, lambda event: listener(cancel), cancel))


def test_unsaved_assertions_are_graded(run, edit):
    skill = edit(case(SAYS_PEAR))
    first, path = run(skill, model=agent(None)), skill / "evals/evals.json"
    ended = start(path, files=Files({path: path.read_text().replace("pear", "quince")}))
    assert (ended.code, first.statuses()) == (0, ["passed"])


def test_a_cancel_keeps_the_stored_grading(run, edit, monkeypatch):
    first = run(edit(case(SAYS_PEAR)), model=agent(None))
    monkeypatch.setenv("ANTHROPIC_API_KEY", KEY)
    with ModelServer(in_order(stall())) as server:
        ended = start(edit(case("New")), Files(), asyncio.Event.set, base_url=server.url)
    assert (ended.code, first.statuses()) == (130, ["failed"])
