"""A run keeps the skill that it tested, and gives back only what lies inside it."""

import json

import pytest

from skilldesk_grading.core.options import Options
from skilldesk_grading.engine import kept
from skilldesk_grading.engine.kept import KEPT, NotKept, kept_skills
from skilldesk_grading.engine.store import create_run
from skilldesk_grading.kinds.baseline import skill_of_run
from skilldesk_grading.kinds.evals import plan_evals
from skilldesk_grading.kinds.staging import Stager
from skilldesk_schemas.files import Files
from skilldesk_schemas.formats.evals import read_evals
from skilldesk_schemas.formats.layout import Layout
from skilldesk_schemas.results.stored import read_run
from tests.grading.test_shared_files import LIST, plugin_skill
from tests.support.runs import SAYS_QUINCE, case, make_skill, write_files

FILE = {"executable": False, "text": ""}


def planned(skill, files):
    layout = Layout(skill / "evals/evals.json", skill / "SKILL.md")
    suite = read_evals(layout.evals_path.read_text())
    return read_run(create_run(plan_evals(suite, layout, Options(trials=2), files), {}).folder)


def test_it_comes_back_as_it_was_staged(tmp_path):
    skill = plugin_skill(tmp_path)
    write_files(tmp_path, {".git/HEAD": ""})
    write_files(skill, {"scripts/go.sh": "#!/bin/sh\n", "caf\udce9.bin": b"\xff\r\n"})
    (skill / "scripts/go.sh").chmod(0o755)
    (skill / "empty").mkdir()
    path = skill / "SKILL.md"
    files = Files({path: f"{path.read_text()}Not saved yet.\n"})
    then = Stager(files).skill(path, tmp_path, "auto", skill)
    run = planned(skill, files)
    write_files(tmp_path, {"bin/word.txt": "plum", "skills/fruit/scripts/go.sh": "gone"})
    back = skill_of_run(run, Options(), Stager(Files()).skill(path, tmp_path, "auto", skill))
    assert back == then._replace(left_out={}, root=None)
    assert back.copy.body.endswith("Not saved yet.\n")
    assert [f.path for f in (*back.copy.files, *back.shared.files) if f.executable] == [
        "scripts/go.sh",
        ".repo/bin/make.sh",
    ]
    names = sorted(path.name for path in run.folder.iterdir())
    assert names == ["fingerprints.json", "run.json", KEPT]
    assert json.loads((run.folder / "run.json").read_text())["format_version"] == 1


def test_a_later_agent_does_not_get_it(run, tmp_path):
    skill = make_skill(tmp_path, case(SAYS_QUINCE))
    for _ in range(2):
        ran = run(skill, "--output-dir", skill / "out", model=LIST)
    assert (ran.folder / KEPT).is_file()
    assert [file.path for file in kept_skills(read_run(ran.folder))[0].files] == ["SKILL.md"]


@pytest.mark.parametrize(
    ("change", "said"),
    [
        ({"files": {"SKILL.md": FILE, "../x": FILE}}, "outside the skill"),
        ({"files": {"SKILL.md": FILE, "/x": FILE}}, "outside the skill"),
        ({"files": {"SKILL.md": FILE, "SKILL.md/x": FILE}}, "both a file and a folder"),
        ({"files": {"SKILL.md": None}}, "not a skill's folder"),
        ({"shared": {"nut/SKILL.md": FILE}, "place": ".repo/fruit"}, "outside its tree"),
        ({"folder": ".."}, "outside the skill"),
        ({"place": "/etc"}, "outside the skill"),
        ({"plugin_root": "a/../.."}, "outside the skill"),
        ({"folder": 3}, "damaged"),
    ],
)
def test_nothing_leads_outside(tmp_path, change, said):
    run = planned(make_skill(tmp_path, case(SAYS_QUINCE)), Files())
    [entry] = json.loads((run.folder / KEPT).read_text())["skills"]
    (run.folder / KEPT).write_text(json.dumps({"skills": [entry | change]}))
    with pytest.raises(NotKept, match=said):
        kept_skills(run)


def test_a_copy_that_is_large_cut_short_linked_or_absent(tmp_path, monkeypatch):
    run = planned(make_skill(tmp_path, case(SAYS_QUINCE)), Files())
    path = run.folder / KEPT
    with monkeypatch.context() as patch, pytest.raises(NotKept, match="the limit"):
        patch.setattr(kept, "_MAX_BYTES", 100)
        kept_skills(run)
    whole = path.rename(tmp_path / "elsewhere")
    with pytest.raises(NotKept, match="did not keep its version of the skill"):
        kept_skills(run)
    path.write_bytes(whole.read_bytes()[:-20])
    with pytest.raises(NotKept, match="damaged"):
        kept_skills(run)
    path.unlink()
    path.symlink_to(whole)
    with pytest.raises(NotKept, match="behind a link"):
        kept_skills(run)
