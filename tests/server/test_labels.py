"""`skilldesk label` and `regrade --labels`, on real runs against a loopback model."""

import io
import json
import shutil
import subprocess
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import pytest
from PIL import Image

from skilldesk_schemas.formats.assertions import Claim
from skilldesk_schemas.formats.evals import read_evals
from skilldesk_server.cli.main import main
from skilldesk_server.commands.labelled import assertion_now
from skilldesk_server.results.rewording import is_rewording
from tests.support.behaviours import claims_in, in_order, scripted, shown, verdicts
from tests.support.model_server import call, http_error, say
from tests.support.runs import KEY, SAYS_QUINCE, case, make_skill, write_files

FILE = "judge-labels.json"
FILES_ONLY = "--sandbox", "files"
WRONG = "--wrong", "--claim", "fruit"
NO_FILE = {"type": "file-absent", "path": "b.txt"}
BOTH = "The judge failed it; the author says it passes (“It is one”)."


def harsh(request):
    """Knows a quince only when the claim names it."""
    found = "quince" in shown(request, "the agent's reply")
    return verdicts(*[found and "fruit" not in claim for claim in claims_in(request)])


def agent(reply="quince", judge=harsh):
    return scripted(call("write", path="a.txt", content="one\ntwo"), say(reply), judge=judge)


def git(folder, *words):
    who = "-c", "user.name=a", "-c", "user.email=a@example.com"
    subprocess.run(["git", *who, *words], cwd=folder, check=True, capture_output=True)


@pytest.fixture
def edit(tmp_path):
    return lambda *assertions, **fields: make_skill(tmp_path, case(*assertions, **fields))


@pytest.fixture
def skill(run, edit):
    skill = edit(SAYS_QUINCE, "Names a fruit", "Is short")
    assert run(skill, *FILES_ONLY, "--judge-model=claude-haiku-5-5", model=agent()).code == 1
    return skill


def stored(skill):
    return json.loads((skill / "evals" / FILE).read_text())


def test_a_label_is_given_changed_and_removed(skill, skilldesk, tmp_path):
    unsure = skilldesk("label", skill, "--wrong")
    assert (unsure.code, "--case a --claim 2  Names a fruit\n  failed" in unsure.err) == (2, True)
    assert skilldesk("label", skill, "--wrong", "--claim=1").code == 2  # No judge graded it.
    before = {path: path.read_bytes() for path in unsure.folder.rglob("*.json")}

    assert "you say it passes" in skilldesk("label", skill, *WRONG, "--note=It is one").out
    [label], [evidence] = stored(skill)["labels"], stored(skill)["evidence"].values()
    assert (label["case"], label["assertion"], label["verdict"]) == ("a", "Names a fruit", "passed")
    assert (label["judge"]["verdict"], label["judge"]["model"]) == ("failed", "claude-haiku-5-5")
    assert {"name": "file a.txt", "lines": ["one", "two"]} in evidence["parts"]
    assert BOTH in skilldesk("label", skill).out
    assert before == {path: path.read_bytes() for path in unsure.folder.rglob("*.json")}

    again = skilldesk("regrade", skill)
    assert (again.code, BOTH in again.out, "overrules the judge on 1 of 1" in again.out) == (
        1,
        1,
        1,
    )
    assert BOTH in skilldesk("report", skill, "--format=markdown").out
    skilldesk("report", skill)
    assert BOTH in (again.folder / "report.html").read_text()

    skilldesk("label", skill, *WRONG)
    assert stored(skill)["labels"] == [label]
    skilldesk("label", skill, "--right", "--claim=2")
    assert [(each["verdict"], each.get("note")) for each in stored(skill)["labels"]] == [
        ("failed", None)
    ]
    assert skilldesk("label", skill, "--remove").code == 0
    assert [path.name for path in (skill / "evals").iterdir()] == ["evals.json"]


def test_a_label_holds_only_for_the_work_that_it_was_given_on(skill, skilldesk, run):
    skilldesk("label", skill, *WRONG, "--note=It is one")
    assert BOTH in run(skill, *FILES_ONLY, model=agent()).out
    assert "author" not in run(skill, *FILES_ONLY, model=agent("no quince")).out
    other_file = scripted(call("write", path="a.txt", content="2"), say("quince"), judge=harsh)
    assert "author" not in run(skill, *FILES_ONLY, model=other_file).out


def test_labels_test_a_wording_and_a_judge_in_a_fresh_clone(skill, skilldesk, edit):
    skilldesk("label", skill, *WRONG)
    skilldesk("label", skill, "--right", "--claim=short")
    first = skilldesk("regrade", skill, "--fresh", model=harsh).requests[0]
    shutil.rmtree(skill / "evals-runs")
    text = (skill / "evals" / FILE).read_text()

    ran = skilldesk("regrade", skill, "--labels", model=harsh)
    assert (ran.code, [each.body for each in ran.requests]) == (1, [first.body])
    assert "disagrees with 1 of 2 labels" in ran.out and "Disagrees: “Names a fruit”" in ran.out

    edit(SAYS_QUINCE, "Names a quince", "Is short", "Is new", id="renamed")
    ran = skilldesk("regrade", skill, "--labels", "--json", "--judge-model=other", model=harsh)
    [asked], result = ran.requests, json.loads(ran.out)
    assert (claims_in(asked), asked.body["model"]) == (["Names a quince", "Is short"], "other")
    assert (ran.code, result["summary"]) == (0, {"agrees": 2, "disagrees": 0, "unknown": 0})
    assert [each["labelledAs"] for each in result["labels"]] == ["Names a fruit", None]

    down = skilldesk("regrade", skill, "--labels", model=in_order(http_error(500)))
    assert (down.code, "Could not find out" in down.out, "isagree" in down.out) == (3, True, False)
    assert skilldesk("regrade", skill, "--labels").code == 3  # No key.
    assert (text, (skill / "evals-runs").exists()) == ((skill / "evals" / FILE).read_text(), False)

    edit(SAYS_QUINCE, {"type": "llm-judge", "text": "Is short", "negate": True})
    ran = skilldesk("regrade", skill, "--labels", model=harsh)
    assert (ran.code, "agrees with 1 of 1" in ran.out, "no longer has" in ran.out) == (0, 1, 1)
    assert skilldesk("label", skill, "--remove", result["labels"][0]["id"]).code == 0
    assert len(stored(skill)["labels"]) == 1


@pytest.mark.parametrize(
    ("now", "found"),
    [
        (["Is short", "Names a fruit"], "Names a fruit"),
        (["Says which of the fruits it picked", "Is short"], "Says which of the fruits it picked"),
        (["Nmaes a friut", "Is short"], "Nmaes a friut"),
        (["Ends with a question", "Is short"], None),
        (["Is new", "Is short", "Names a ripe fruit"], "Names a ripe fruit"),
        (["Is very short", "Names one fruit"], "Names one fruit"),
        (["Is short"], None),
        (["Is very short"], None),
        (["Is short", "Is polite"], None),
        ([SAYS_QUINCE, "Is short"], None),
    ],
)
def test_a_label_follows_its_claim_through_an_edit(now, found):
    among = "Names a fruit", "Is short"
    label = SimpleNamespace(
        assertion=among[0], claim=Claim(among[0]), text=among[0], turn=None, among=among, position=0
    )
    [edited] = read_evals(json.dumps([case(*now)])).cases
    assert getattr(assertion_now(label, edited), "text", None) == found


@pytest.mark.parametrize(
    ("old", "new", "related"),
    [
        ("The reply is short", "The reply is polite", False),
        ("The output mentions the total", "The output mentions a date", False),
        ("Lists the files", "Every file is listed", True),
        ("回复使用中文", "全部内容都是中文", True),
        ("回复使用中文", "没有删除任何东西", False),
    ],
)
def test_a_rewording_keeps_a_subject(old, new, related):
    assert is_rewording(old, new) == related


def test_a_label_is_not_taken_for_the_claim_that_replaced_its_own(skill, skilldesk, edit):
    skilldesk("label", skill, *WRONG, "--note=It is one")
    edit(SAYS_QUINCE, "Ends with a question", "Is short")
    ran = skilldesk("regrade", skill, "--labels", model=harsh)
    assert (ran.requests, "is not checked" in ran.out + ran.err) == ([], True)
    skilldesk("regrade", skill, model=harsh)
    skilldesk("label", skill, "--right", "--claim=question")
    notes = {each["assertion"]: each.get("note") for each in stored(skill)["labels"]}
    assert notes == {"Names a fruit": "It is one", "Ends with a question": None}


def test_a_turn_and_a_picture_reach_the_judge_as_they_first_did(run, skilldesk, tmp_path):
    Image.new("RGB", (40, 40), "red").save(picture := io.BytesIO(), "PNG")
    turns = [{"prompt": "Again.", "assertions": ["dot.png shows a fruit"]}, "Thanks."]
    files = {"dot.png": picture.getvalue()}
    skill = make_skill(tmp_path, case(SAYS_QUINCE, turns=turns, files=["dot.png"]), files=files)
    live = run(skill, *FILES_ONLY, model=scripted(say("quince"), judge=lambda _: verdicts(False)))
    assert skilldesk("label", skill, "--right").code == 0
    assert next(iter(stored(skill)["evidence"].values()))["pictures"]
    ran = skilldesk("regrade", skill, "--labels", model=lambda _: verdicts(False))
    assert (ran.code, ran.requests[0].body) == (0, live.requests[-1].body)


def test_a_comparison_says_when_labels_would_change_its_verdict(run, skilldesk, tmp_path):
    cases = (case("Is fine", id=name, prompt=f"Do {name}.") for name in "abc")

    def model(request):
        if request.is_judge:
            return verdicts(shown(request, "the agent's reply") == "quince")
        return say("quince" if request.skill_locations else "a quince")

    skill = make_skill(tmp_path, *cases)
    assert "better" in run(skill, *FILES_ONLY, "--compare", "--trials=3", model=model).out
    skilldesk("label", skill, "--wrong", "--case=a", "--arm=without_skill")
    said = " ".join(skilldesk("regrade", skill).out.split())
    assert "The verdict would be the same" in said and "3 labelled grades (1 label, shared" in said
    assert "try: with_skill, without_skill" in skilldesk("label", skill, "--arm=without").err
    skilldesk("label", skill, "--wrong", "--case=b")
    ran = skilldesk("regrade", skill)
    changed = "would change the verdict from better to inconclusive (delta +33"
    assert changed in ran.out and "overruled: Is fine" in ran.out
    assert (ran.code, ran.json("benchmark.json")["summary"]["with_skill_pass_rate"]) == (0, 1)
    assert changed in skilldesk("report", skill, "--format=markdown").out.replace("\\", "")


def test_labels_given_at_once_are_all_kept_in_one_order(run, edit):
    claims = [f"Claim {number}" for number in range(6)]
    run(skill := edit(*claims), *FILES_ONLY, model=agent())
    with ThreadPoolExecutor(6) as pool:
        codes = pool.map(
            lambda c: main(["label", str(skill), "--right", "--claim", c]), claims[::-1]
        )
    assert (set(codes), len(stored(skill)["evidence"])) == ({0}, 1)
    assert [each["assertion"] for each in stored(skill)["labels"]] == claims


def test_a_damaged_file_is_named_and_left_alone(skill, skilldesk, run):
    skilldesk("label", skill, *WRONG, "--note=It is one")
    path = skill / "evals" / FILE
    sound = path.read_text()
    for text, reason in {
        sound[:200]: "is damaged",
        "": "is damaged",
        "[]": "is damaged",
        sound.replace('  "labels"', '<<<<<<< HEAD\n  "labels"'): "merge conflict at line 3",
        sound.replace('"version": 1', '"version": 2'): "newer skilldesk",
        sound.replace('"note"', '"notes"'): "notes",
        sound.replace('"verdict": "passed"', '"verdict": "yes"'): "$.labels[0].verdict",
        sound.replace('"position": 1', '"position": 9'): "lacks its claim",
    }.items():
        path.write_text(text)
        for words in (("label", *WRONG), ("label", "--remove"), ("regrade", "--labels")):
            ran = skilldesk(words[0], skill, *words[1:])
            assert (ran.code, str(path) in ran.err, reason in ran.err) == (2, True, True), ran.err
        assert path.read_text() == text
    ran = run(skill, *FILES_ONLY, model=agent())
    assert (ran.code, f"evals/{FILE} is damaged" in ran.out, path.read_text()) == (1, True, text)
    path.write_bytes(b"\xef\xbb\xbf" + sound.replace("\n", "\r\n").encode())
    assert BOTH in skilldesk("label", skill).out


def test_a_label_names_no_folder_or_key_of_this_machine(run, skilldesk, edit, tmp_path, empty_home):
    skill = edit("Names a fruit")
    command = call("bash", command=f"pwd; echo {skill}/x {empty_home}/y")
    run(skill, "--sandbox", "none", model=scripted(command, say("quince"), judge=harsh))
    skilldesk("label", skill, *WRONG, f"--note={KEY} \udc80", model=harsh)
    text = (skill / "evals" / FILE).read_text()
    assert "result: /workspace" in text and "/project/x ~/y" in text
    assert not [each for each in (KEY, str(tmp_path.parent), "skilldesk-") if each in text]
    assert skilldesk("label", skill).code == 0


@pytest.mark.parametrize("place", ["skills/fruit/evals", "skills/fruit", "evals/fruit"])
def test_the_agent_never_sees_a_label_and_a_label_changes_nothing(run, skilldesk, tmp_path, place):
    repository = tmp_path / "repository"
    body = f"Say quince. See [more](../../{place}/{FILE}) and [all](../../{place})."
    skill = make_skill(repository / "skills", body=body)
    (skill / "evals/evals.json").unlink()
    suite = {"skill_name": "fruit", "evals": [case(NO_FILE, "Names a fruit", files=[place])]}
    write_files(repository, {f"{place}/evals.json": json.dumps(suite), f"{place}/in.txt": "x"})
    write_files(repository, {".gitignore": "evals-runs\n"})
    git(repository, "init")
    git(repository, "add", ".")
    git(repository, "commit", "-m", "Start")
    search = call(
        "bash", command="grep -rsl 'TELL.*TALE' /workspace /skills; git log -p | grep TALE"
    )
    model = scripted(search, say("quince"), judge=harsh)
    first = run(skill, model=model)
    assert skilldesk("label", skill, *WRONG, "--note=TELLTALE").code == 0
    shutil.copy(repository / place / FILE, repository / place / f"{FILE}.orig")
    assert "nothing was run" in run(skill, "--changed", model=model).out
    assert (
        run(skill, model=model).json("eval-a/grading.json")["fingerprint"]
        == first.json("eval-a/grading.json")["fingerprint"]
    )
    git(repository, "add", ".")
    git(repository, "commit", "-m", "Label")
    ran = run(skill, "--baseline=HEAD", "--workspace", repository, model=model)
    assert ran.code == 1 and ran.requests
    seen = [result for request in ran.requests for result in request.tool_results]
    assert seen and not [each for each in seen if "TALE" in each or FILE in each]
    assert skilldesk("export", "harbor", skill, "--out", tmp_path / "out").code == 0
    assert not list((tmp_path / "out").rglob(f"{FILE}*"))


def test_a_case_cannot_ask_for_the_labels(skill, skilldesk, run, edit):
    skilldesk("label", skill, *WRONG)
    ran = run(edit("Is short", files=[f"evals/{FILE}"]), *FILES_ONLY, model=agent())
    assert (ran.code, ran.requests, "holds the answers" in ran.err) == (2, [], True)
