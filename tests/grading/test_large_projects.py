"""`--workspace` with a project that is past the output limits by itself."""

import pytest

from skilldesk_grading.core.sandbox import Item, Snapshot
from skilldesk_grading.graders.assertions.evidence import why_incomplete
from skilldesk_grading.sandbox import folder
from skilldesk_grading.sandbox.docker import transfer
from tests.grading.test_workspace import commit, git
from tests.support.behaviours import scripted
from tests.support.model_server import call, say
from tests.support.runs import case, make_skill, write_files

CHECKER = {"type": "command", "run": "[[ $(git status -s) == ' M src/0/a' ]]"}
EDITS = scripted(call("bash", command="echo $RANDOM$RANDOM >src/0/a"), say("Done."))


@pytest.fixture(autouse=True)
def small_limits(monkeypatch):
    for module in (folder, transfer):
        monkeypatch.setattr(module, "MAX_OUTPUT_FILES", 5)
        monkeypatch.setattr(module, "MAX_OUTPUT_BYTES", 500)


@pytest.mark.parametrize("sandbox", ["bubblewrap", "docker"])
def test_it_is_graded_and_stored_once(run, skilldesk, tmp_path, sandbox, request):
    (top := tmp_path / "shop").mkdir()
    git(top, "init", "-q")
    commit(top, "Open", {f"src/{number}/a": "x" * 100 for number in range(20)})
    flags = ["--sandbox", sandbox]
    flags += ["--image", request.getfixturevalue("engine")] if sandbox == "docker" else []
    skill = make_skill(tmp_path, case(CHECKER, {"type": "file-absent", "path": "src/9/b"}))
    ran = run(skill, "--workspace", top, "--compare", "--concurrency=1", *flags, model=EDITS)
    arms = "eval-a/with_skill", "eval-a/without_skill"
    assert [ran.statuses(arm) for arm in arms] == [["passed"] * 2] * 2, ran.out + ran.err
    one, other = (ran.folder / arm / "outputs/src" for arm in arms)
    assert (one / "1/a").samefile(other / "1/a") and not (one / "0/a").samefile(other / "0/a")
    assert skilldesk("regrade", ran.folder, *flags).code == 0


def test_no_model_is_paid_where_set_up_leaves_too_much_for_a_checker(run, tmp_path):
    setup = {"kind": "fixture", "fixture": {"source": "evals/p", "setup": "touch {1..9}"}}
    write_files(skill := make_skill(tmp_path, case(CHECKER, setup=setup)), {"evals/p/a": ""})
    ran = run(skill, model=EDITS)
    assert (ran.code, ran.requests, "--mount" in ran.out) == (3, [], True), ran.out + ran.err


def test_a_closed_folder_is_not_called_too_many_files():
    closed = Snapshot({"a": Item("folder", mode=0)}, complete=False)
    assert why_incomplete(closed) == "The folder `a` is unreadable, with mode 000"
