"""Takes a baseline trial from an earlier run when nothing that affects it has changed."""

import shutil
from itertools import islice
from pathlib import Path

from skilldesk_grading.core.trial import Trial
from skilldesk_grading.engine.store import draft_of, write_json
from skilldesk_schemas.results.run import WITH_SKILL, Run, TrialResult, tally
from skilldesk_schemas.results.stored import DAMAGE, load_json, read_trial, recent_runs
from skilldesk_schemas.results.traits import traits_of

_RUNS_TRIED = 20


class Baselines:
    def __init__(self, runs_folder: Path) -> None:
        self._runs = [run for run in recent_runs(runs_folder) if run.compared]

    def find(self, trial: Trial, inputs: str) -> tuple[Run, TrialResult] | None:
        if trial.key.arm == WITH_SKILL or not traits_of(trial.agent).reusable:
            return None
        for run in islice((run for run in self._runs if trial.key in run.planned), _RUNS_TRIED):
            result = read_trial(trial.key, run.folder / run.planned[trial.key])
            if result.inputs == inputs and _is_whole(result):
                return run, result
        return None


def _is_whole(result: TrialResult) -> bool:
    """With its evidence too, or the damage would pass from run to run."""
    if result.error or tally(result.verdicts).ungraded:
        return False
    try:
        return "raw" in load_json(result.folder / "trace.json")
    except DAMAGE:
        return False


def copy_trial(earlier: Run, result: TrialResult, run: Run, trial: Trial) -> TrialResult | None:
    """A copy, so that the new run stays whole when the old one is deleted. None if it fails."""
    folder = run.folder / run.planned[trial.key]
    try:
        with draft_of(run, trial.key) as draft:
            shutil.copytree(result.folder, draft, symlinks=True, dirs_exist_ok=True)
            marks = {
                "reused_from": result.reused_from or earlier.id,
                "fingerprint": trial.fingerprint._asdict(),
            }
            write_json(draft / "grading.json", load_json(draft / "grading.json") | marks)
    except DAMAGE:
        return None
    return read_trial(trial.key, folder)
