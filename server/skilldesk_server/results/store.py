"""The stored results of one file that runs, cached so that a keystroke need not read the disk."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from heapq import merge
from pathlib import Path

from skilldesk_grading.kinds.tasks.folder import task_fingerprint
from skilldesk_grading.reports.history import runs_folder_of, since_last
from skilldesk_grading.summary.answers import can_keep_going
from skilldesk_grading.summary.case import CaseSummary
from skilldesk_grading.summary.changes import Changes
from skilldesk_grading.summary.kinds import summarize
from skilldesk_grading.summary.measured import measured_in
from skilldesk_schemas.files import Files
from skilldesk_schemas.formats.conditions import version_of
from skilldesk_schemas.formats.fingerprint import Fingerprint
from skilldesk_schemas.formats.layout import Layout, layout_of
from skilldesk_schemas.formats.web_sites import TaskFile, task_file
from skilldesk_schemas.results.labels import labels_path, labels_stamp
from skilldesk_schemas.results.run import Run
from skilldesk_schemas.results.stored import (
    RECENT_RUNS,
    UnreadableRun,
    newest_run,
    read_plan,
    recent_runs,
    run_folders,
    with_results,
)
from skilldesk_server.results.inputs import Digest, Input, WebSkills, skill_listing, whole_skill
from skilldesk_server.results.latest import Latest, read_latest
from skilldesk_server.results.runnable import TASK, TRIGGERS, WEB, RunnableFile, RunnableKind
from skilldesk_server.results.setups import Judges, read_judges

# Runs older than these are taken to have ended.
_LIVE_RUNS = 5


@dataclass(frozen=True, slots=True)
class Stored:
    """The newest results, and the digests of their inputs now: None where those are unreadable."""

    latest: Latest = field(default_factory=Latest)
    skill: str | None = None
    # By the case's digest and the context.
    fixtures: Mapping[tuple[str, str], str | None] = field(default_factory=dict)
    task: Fingerprint | None = None
    since: Mapping[Path, Changes] = field(default_factory=dict)  # By the folder of a run.
    unreadable: str | None = None  # Why the results shown are those of older runs.
    undecided: Run | None = None  # The last run that measured, if more rounds might decide it.
    runs_folder: Path | None = None  # The file's own.
    judges: Judges = field(default_factory=dict)
    labels: object = None  # The stamp of their file, so that damage to it counts as a change.


class Store:
    """Its methods block, and only one may run at a time."""

    def __init__(self, path: Path, kind: RunnableKind) -> None:
        self._path, self._kind = path, kind
        self.runs_folders = kind.runs_folders(path)
        self._stamp: object = None
        self._web: TaskFile | None = None
        self._stored = Stored()  # Without digests.
        self._cases: list[CaseSummary] = []
        self._ran: set[Fingerprint] = set()
        self._since: dict[Path, Changes] = {}
        self._plans: dict[Path, list[Run]] = {}  # By the folder of runs.
        self._skills: dict[str | None, tuple[Layout, Digest]] = {}
        self._fixtures: dict[tuple[str, str], Input] = {}

    def look_again(self, *, runs_changed: bool) -> None:
        """Catch up with the disk. Results are read only if they are known or seen to differ."""
        self._skills.clear()
        self._fixtures.clear()
        labels = labels_stamp(labels_path(self._path))
        self._web = task_file(self._path, Files()) if self._kind is WEB else None
        stamp = [labels, self._web, *map(_runs_stamp, self.runs_folders)]
        if runs_changed or stamp != self._stamp:
            self._stamp, self._since, self._plans = stamp, {}, {}
            self._read_runs()
            self._stored = replace(self._stored, labels=labels)

    def _read_runs(self) -> None:
        plans = merge(*map(recent_runs, self.runs_folders), key=lambda run: run.id, reverse=True)
        latest, own = read_latest(map(self._own_part, plans), self._slots), self.runs_folders[0]
        self._cases = [case for layer in (latest.results, *latest.earlier) for case in layer]
        self._ran = {t.fingerprint for case in self._cases for t in case.trials if t.fingerprint}
        self._ran.update(*(each.fingerprints.values() for each in latest.unfinished))
        stored = Stored(latest, runs_folder=own, judges=read_judges(self._cases))
        try:
            newest_run(own)
        except UnreadableRun as error:
            self._stored = replace(stored, unreadable=str(error))
        else:
            self._stored = replace(stored, undecided=_undecided(self._cases, own))

    def _own_part(self, plan: Run) -> Run:
        """A site's run may hold the trials of both `v1.json` and `v2.json`."""
        if self._web is None:
            return plan
        own = self._web.versions
        planned = {k: name for k, name in plan.planned.items() if version_of(k.condition) in own}
        return replace(plan, planned=planned)

    def read(self, runnable: RunnableFile, files: Files) -> Stored:
        if not self._cases and not self._ran:
            return self._stored
        if self._kind is TASK:
            task = task_fingerprint(self._path, files)
            return replace(self._stored, task=task, since=self._changes(self._cases))
        layout, skill = self._skill(runnable.skill_name, files)
        ran = {fingerprint.case for fingerprint in self._ran}
        # An edited case is stale whatever its fixtures hold, so a half-typed path is never walked.
        for case in runnable.cases:
            for context, walk in case.fixtures.items():
                if case.digest in ran and (key := (case.digest, context)) not in self._fixtures:
                    self._fixtures[key] = Input(partial(walk, layout, files))
        fixtures = {key: bundle.digest(files) for key, bundle in self._fixtures.items()}
        ids, digests = {c.id for c in runnable.cases}, {c.digest for c in runnable.cases}
        shown = (
            case
            for case in self._cases
            if case.result.case_id in ids
            or ((first := case.result.main[0].fingerprint) and first.case in digests)
        )
        since = self._changes(shown)
        return replace(self._stored, skill=skill(files), fixtures=fixtures, since=since)

    def _changes(self, cases: Iterable[CaseSummary]) -> dict[Path, Changes]:
        """Of each whole run, so that the editor calls chance what the terminal does."""
        for run in (case.run for case in cases if case.run.folder not in self._since):
            home = runs_folder_of(run.folder)
            if home not in self._plans:
                self._plans[home] = list(recent_runs(home))
            changes = since_last(with_results(run, set(run.case_ids)), self._plans[home])
            _ = changes.after_edit  # Worked out here, and not on the event loop.
            self._since[run.folder] = changes
        return dict(self._since)

    def _slots(self, plan: Run) -> dict[str, str]:
        """For each of a run's cases that is this file's, what a newer result would replace."""
        if plan.kind == "audit" and plan.folder.parent == self.runs_folders[-1]:
            return dict.fromkeys(plan.case_ids, "audit")
        if plan.kind != self._kind.name:
            return {}
        if self._kind is not TASK:
            # Every stored id, so that typing in an id never sends us back to the disk.
            return {case_id: case_id for case_id in plan.case_ids}
        if plan.source == self._path:  # Run alone, under the name that its folder had then.
            return dict.fromkeys(plan.case_ids[:1], "reward")
        task = self._path.parent
        if not task.is_relative_to(plan.home):
            return {}
        name = task.name if task == plan.home else task.relative_to(plan.home).as_posix()
        return {name: "reward"} if name in plan.keys_by_case else {}

    def _skill(self, name: str | None, files: Files) -> tuple[Layout, Digest]:
        """A digest of as much of the skill as a result depends on."""
        if name not in self._skills:
            ran = {fingerprint.skill for fingerprint in self._ran}
            if self._web:
                self._skills[name] = Layout(self._path, None), WebSkills(self._web, ran).digest
                return self._skills[name]
            layout = layout_of(self._path, name, files)
            same = next((known for known in self._skills.values() if known[0] == layout), None)
            digest = skill_listing if self._kind is TRIGGERS else whole_skill
            self._skills[name] = same or (layout, digest(layout, files, ran))
        return self._skills[name]


def _undecided(cases: Iterable[CaseSummary], runs_folder: Path) -> Run | None:
    newest_first = sorted(cases, key=lambda case: case.run.id, reverse=True)
    measured = (c.run for c in newest_first if not measured_in(c).is_nothing)
    # A suite's run holds other tasks too, so only the file's own goes on from here.
    run = next((run for run in measured if runs_folder_of(run.folder) == runs_folder), None)
    if run is None or not run.compared:
        return None
    run = with_results(run, set(run.case_ids))
    is_whole = not run.has_work_left
    return run if is_whole and any(map(can_keep_going, summarize(run).compared)) else None


def _runs_stamp(runs_folder: Path) -> object:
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
