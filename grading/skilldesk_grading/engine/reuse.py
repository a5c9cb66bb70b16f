"""Tells by a digest of its inputs whether a stored trial can stand in for a new one."""

import hashlib
import os
import shutil
from dataclasses import fields, is_dataclass, replace
from itertools import islice
from pathlib import Path
from typing import Any

from skilldesk_grading.core.step import HostVariable
from skilldesk_grading.core.trial import Trial
from skilldesk_grading.core.version import own_version
from skilldesk_grading.engine.store import draft_of, write_json
from skilldesk_schemas.formats.assertions import Check
from skilldesk_schemas.formats.fingerprint import value_digest
from skilldesk_schemas.results.run import NOT_RUN, WITH_SKILL, Run, TrialResult
from skilldesk_schemas.results.stored import DAMAGE, load_json, read_trial, recent_runs
from skilldesk_schemas.results.trace import read_trace
from skilldesk_schemas.results.traits import traits_of
from skilldesk_schemas.results.verdicts import tally
from skilldesk_schemas.syntax.nodes import Node, Span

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
    if result.error or result.stop_reason == NOT_RUN or tally(result.verdicts).ungraded:
        return False
    try:
        return bool(read_trace(result.folder))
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


class Inputs:
    """Walks every field, so that one added to `Trial` later cannot be forgotten here."""

    def __init__(self) -> None:
        self._known: dict[int, tuple[object, str]] = {}  # Trials share most of their parts.

    def digest(self, trial: Trial) -> str:
        # The fingerprint covers the target skill, which is no input of the baseline.
        fingerprint = trial.fingerprint._replace(case="", skill="")
        sandbox = replace(trial.sandbox.with_secrets(), hidden=())
        plain = replace(trial, fingerprint=fingerprint, sandbox=sandbox)
        return value_digest([own_version(), self._fields(plain)])

    def _fields(self, value: Any) -> list[Any]:
        # A field that came later counts only where it is set, so that stored digests still hold.
        names = (
            f.name
            for f in fields(value)
            if f.compare and (f.metadata.get("digested") != "if set" or getattr(value, f.name))
        )
        return [type(value).__name__, *(self._of(getattr(value, name)) for name in names)]

    def _of(self, value: Any) -> Any:
        if isinstance(value, Span):
            return None  # Moving a case within its file changes nothing.
        if isinstance(value, HostVariable):
            return os.environ[value.name]
        if isinstance(value, Node):
            return value.plain()
        if isinstance(value, dict):
            return {str(key): self._of(item) for key, item in value.items()}
        if not (isinstance(value, bytes | tuple | list) or is_dataclass(value)):
            return value
        if id(value) not in self._known:
            self._known[id(value)] = value, self._digest(value)
        return self._known[id(value)][1]

    def _digest(self, value: Any) -> str:
        if isinstance(value, bytes):
            return hashlib.sha256(value).hexdigest()
        if is_dataclass(value):
            return value_digest(self._fields(value))
        # Checks are tuples, and two kinds of check can hold the same values.
        kind = [type(value).__name__] if isinstance(value, Check) else []
        return value_digest([*kind, *map(self._of, value)])
