"""What the disk says about one file that runs, kept so that a keystroke need not ask again."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import NamedTuple

from skilldesk_grading.summary import triggers
from skilldesk_schemas.files import Files
from skilldesk_schemas.formats.fingerprint import Fingerprint
from skilldesk_schemas.formats.layout import Layout, layout_of
from skilldesk_schemas.results.run import CaseResult, Run
from skilldesk_schemas.results.stored import (
    RECENT_RUNS,
    UnreadableRun,
    latest_results,
    newest_run,
    read_plan,
    recent_runs,
    run_folders,
    with_results,
)
from skilldesk_server.lsp.results.inputs import Digest, Input, skill_listing, whole_skill
from skilldesk_server.lsp.results.subjects import TRIGGERS, Kind, Subject

Latest = Mapping[str, tuple[Run, CaseResult]]

# Runs older than these are taken to have ended.
_LIVE_RUNS = 5


class Newest(NamedTuple):
    """What is amiss with the newest run."""

    unfinished: Run | None = None  # If a trial of it is missing or broke.
    unreadable: str | None = None  # Why the results shown are those of older runs.


@dataclass(frozen=True, slots=True)
class Stored:
    """The newest results, and the digests of their inputs now: None where those are unreadable."""

    latest: Latest = field(default_factory=dict)
    skill: str | None = None
    # By the case's digest and the context.
    fixtures: Mapping[tuple[str, str], str | None] = field(default_factory=dict)
    newest: Newest = field(default_factory=Newest)
    task: Fingerprint | None = None


class Store:
    """Its methods block, and only one may run at a time."""

    def __init__(self, path: Path, kind: Kind) -> None:
        self._path, layout, queries = path, Layout(path, None), kind is TRIGGERS
        self._folder = triggers.runs_folder(path, layout) if queries else layout.runs_folder
        self.runs_folders = (self._folder,)
        # Of as much of the skill as a result depends on.
        self._digest: Callable[[Layout, Files], Digest] = skill_listing if queries else whole_skill
        self._newest = Newest()
        self._stamp: object = None
        self._latest: Latest = {}
        self._skills: dict[str | None, tuple[Layout, Digest]] = {}
        self._fixtures: dict[tuple[str, str], Input] = {}

    def look_again(self, *, runs_changed: bool) -> None:
        """Catch up with the disk. Results are read only if they are known or seen to differ."""
        self._skills.clear()
        self._fixtures.clear()
        stamp = runs_stamp(self._folder)
        if runs_changed or stamp != self._stamp:
            self._stamp = stamp
            # Every stored id, so that typing in an id never sends us back to the disk.
            ids = {case_id for run in recent_runs(self._folder) for case_id in run.case_ids}
            self._latest = latest_results(self._folder, ids)
            self._newest = newest_in(self._folder)

    def read(self, subject: Subject, files: Files) -> Stored:
        if not self._latest:
            return Stored(newest=self._newest)
        layout, skill = self._skill(subject.skill_name, files)
        ran = {
            trial.fingerprint.case
            for _, result in self._latest.values()
            for trial in result.with_skill
            if trial.fingerprint
        }
        # An edited case is stale whatever its fixtures hold, so a half-typed path is never walked.
        for case in subject.entries:
            for context, walk in case.fixtures.items():
                if case.digest in ran and (key := (case.digest, context)) not in self._fixtures:
                    self._fixtures[key] = Input(partial(walk, layout, files))
        fixtures = {key: bundle.digest(files) for key, bundle in self._fixtures.items()}
        return Stored(self._latest, skill(files), fixtures, self._newest)

    def _skill(self, name: str | None, files: Files) -> tuple[Layout, Digest]:
        if name not in self._skills:
            layout = layout_of(self._path, name, files)
            same = next((known for known in self._skills.values() if known[0] == layout), None)
            self._skills[name] = same or (layout, self._digest(layout, files))
        return self._skills[name]


def newest_in(runs_folder: Path) -> Newest:
    try:
        plan = newest_run(runs_folder)
    except UnreadableRun as error:
        return Newest(unreadable=str(error))
    if plan is None:
        return Newest()
    ended = with_results(plan, set(plan.case_ids)).finished()
    return Newest(plan if len(ended) < len(plan.planned) else None)


def runs_stamp(runs_folder: Path) -> object:
    folders = run_folders(runs_folder)[:RECENT_RUNS]
    return folders, [_trial_times(folder) for folder in folders[:_LIVE_RUNS]]


def _trial_times(folder: Path) -> list[int | None]:
    try:
        return [
            _time(folder / name / "grading.json") for name in read_plan(folder).planned.values()
        ]
    except UnreadableRun:
        return []


def _time(path: Path) -> int | None:
    try:
        return path.stat().st_mtime_ns
    except (OSError, ValueError):
        return None
