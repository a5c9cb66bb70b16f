"""`skilldesk materialize` and `skilldesk grade`."""

import json
import os
import shutil

import pytest

from tests.support.components import need_bubblewrap
from tests.support.runs import copy_example, write_files

MARKER = ".skilldesk-workspace"


def contents(folder):
    paths = (path for path in folder.rglob("*") if path.is_file())
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in paths}


@pytest.fixture
def task(tmp_path):
    return copy_example("tasks/zone-map", tmp_path / "tasks")


@pytest.fixture
def work(tmp_path):
    return tmp_path / "work"


@pytest.fixture
def materialize(skilldesk, task, work):
    def command(*flags, task=task, work=work, mode="with"):
        places = "--task-dir", task, "--workspace", work
        return skilldesk("materialize", *places, "--skills-mode", mode, *flags)

    return command


@pytest.fixture
def grade(skilldesk, task, work):
    def command(*flags, task=task):
        need_bubblewrap()
        return skilldesk("grade", "--task-dir", task, "--workspace", work, *flags)

    return command


def test_a_workspace_holds_inputs_and_skills_and_no_gold(materialize, task, work):
    (task / "environment/data/link").symlink_to("../../task.json")
    assert materialize().code == 0
    assert set(contents(work)) == {MARKER, "data/zone1970.tab", "skills/map-points/SKILL.md"}
    assert "add --clean" in materialize(mode="without").err
    assert materialize("--clean", mode="without").code == 0
    assert set(contents(work)) == {MARKER, "data/zone1970.tab"}


def test_a_suspected_leak_is_given_with_a_warning_and_inputs_without(materialize, task, work):
    helper, rows = "print('a script of the skill')\n", "value\n1000\n2000\n3000\n"
    shutil.copy(task / "reference/zones.geojson", task / "environment/data")
    write_files(task, {"environment/data/in.csv": rows, "reference/in.csv": rows})
    write_files(task, {"environment/skills/map-points/h.py": helper, "solution/lib.py": helper})
    [warning] = [line for line in materialize().out.splitlines() if "has the content" in line]
    assert "data/zones.geojson has the content of reference/zones.geojson" in warning
    assert {"data/zones.geojson", "data/in.csv", "skills/map-points/h.py"} <= set(contents(work))


def test_a_loose_copy_of_the_skill_is_no_baseline(materialize, task, work):
    shutil.copy(task / "environment/skills/map-points/SKILL.md", task / "environment/AGENTS.md")
    ran = materialize(mode="without")
    assert (ran.code, work.exists()) == (2, False)
    assert "AGENTS.md holds the skill `map-points`" in ran.err


def test_clean_deletes_only_what_it_made(materialize, task, work, tmp_path):
    materialize()
    write_files(tmp_path, {"mine/thesis.txt": "Years of work."})
    mine, copy = tmp_path / "mine", shutil.copytree(work, tmp_path / "copy")
    (tmp_path / "link").symlink_to(task)
    before = contents(tmp_path)
    for folder in (mine, copy, mine / "thesis.txt", task, task.parent, task / "x", "link"):
        assert materialize("--clean", work=tmp_path / folder).code == 2
    assert contents(tmp_path) == before
    (work / "link").symlink_to(mine)
    assert materialize("--clean").code == 0
    assert contents(tmp_path) == before
    moved = shutil.move(task, work)
    assert "holds the task" in materialize("--clean", task=moved).err


def test_grade_gives_the_reward_and_its_source(materialize, grade, task, work):
    materialize()
    empty = grade()
    assert empty.code == 1
    assert empty.out.startswith("Reward 0 from the last line of output; test.sh said: zones: fail")
    assert "Only the files of /workspace were graded" in empty.err
    right = (task / "reference/zones.geojson").read_text()
    for text, reward, code in ((right, 1, 0), (right.replace("Lord Howe", "?"), 0.75, 1)):
        write_files(work, {"zones.geojson": text})
        ran = grade("--json")
        result = json.loads(ran.out)
        assert (ran.code, result["reward"], result["reward_source"]) == (code, reward, "last-line")
        assert "zones: passed" in result["output"]


def test_grade_changes_nothing_and_follows_no_link_out(materialize, grade, task, work, tmp_path):
    materialize()
    write_files(tmp_path, {"private.txt": "not for the verifier"})
    (work / "out").symlink_to(tmp_path / "private.txt")
    (work / "folder").symlink_to(task)
    (work / "zones.geojson").symlink_to("/task/reference/zones.geojson")
    (work / "in").symlink_to(work / "data/zone1970.tab")
    os.mkfifo(work / "pipe")
    assert grade().code == 1
    body = 'cd "$WORKSPACE"; ls; head -n 1 in; rm -r data; touch new'
    write_files(task, {"tests/test.sh": f"#!/bin/bash\n{body}\n"})
    before = contents(work)
    result = json.loads(grade("--json").out)
    assert result["output"] == "data\nin\nskills\n# tzdb timezone descriptions\n"
    assert result["notes"][-1].endswith("folder, out, pipe, zones.geojson")
    assert contents(work) == before


def test_a_harbor_task(materialize, grade, work, tmp_path):
    task = copy_example("tasks/leap-seconds", tmp_path)
    assert materialize(task=task, mode="without").code == 0
    assert set(contents(work)) == {MARKER, "intervals.csv", "leap-seconds.list"}
    write_files(work, {"elapsed.csv": "id,seconds\nquiet-day,86400\nnew-year,120\n"})
    ran = grade(task=task)
    assert "new-year: expected 121, found ['120']" in ran.out
    assert "Reward 0 from reward.txt; 4 of 5 tests failed" in ran.out
    (work / "intervals.csv").unlink()
    write_files(task, {"tests/test.sh": "#!/bin/bash\nls\n"})
    ran = grade("--json", task=task)
    result = json.loads(ran.out)
    assert (ran.code, result["reward"]) == (3, None)
    assert result["output"] == "elapsed.csv\nleap-seconds.list\n"


def test_grade_refuses_clearly(materialize, grade):
    ran = grade("--json")
    assert (ran.code, json.loads(ran.out)["error"]["kind"]) == (2, "usage")
    materialize()
    assert grade("--sandbox", "files").code == 3
