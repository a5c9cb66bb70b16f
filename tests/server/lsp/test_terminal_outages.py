"""What an editor finds on disk after runs in a terminal met an outage."""

import asyncio
import shutil

from skilldesk_schemas.files import Files
from skilldesk_server.lsp.results.closed import read_afresh
from skilldesk_server.lsp.results.inline import case_lens, setbacks
from tests.grading.test_comparisons import reader
from tests.server.lsp.test_last_measured import down
from tests.server.lsp.test_tasks import make_task
from tests.support.runs import SAYS_QUINCE, case, make_skill


def view_in(path):
    [view] = asyncio.run(read_afresh(path, Files())).known.views
    return view


def test_a_long_outage_and_one_of_the_baseline_alone(run, tmp_path):
    skill = make_skill(tmp_path, case(SAYS_QUINCE))
    path, flags = skill / "evals" / "evals.json", ("--sandbox", "files", "--compare", "--fresh")
    run(skill, *flags, model=reader)
    lens = case_lens(view_in(path))
    run(skill, *flags, model=down(lambda request: not request.skill_locations))
    assert case_lens(view_in(path)) == f"{lens} · older" and "delta +100%" in lens

    failed = run(skill, *flags, model=down()).folder
    for year in range(3000, 3040):
        shutil.copytree(failed, failed.with_name(f"{year}{failed.name[4:]}"))
    view = view_in(path)
    assert case_lens(view) == f"{lens} · older" and len(list(setbacks([view]))) == 1


def test_a_task_keeps_its_reward(run, tmp_path):
    task = make_task(tmp_path / "fruit")
    run(task, "--agent=oracle")
    assert run(task, model=down()).code == 3
    view = view_in(task)
    assert case_lens(view) == "reward 1 · by oracle · older" and "Down" in view.setback.reason
