"""Writes a run to disk. A reader sees each trial whole or not at all."""

import hashlib
import itertools
import json
import os
import re
import shutil
import sys
import time
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any

from skilldesk_grading.core.errors import Unavailable
from skilldesk_grading.core.outcome import Outcome
from skilldesk_grading.core.plan import Plan
from skilldesk_grading.core.transcript import Transcript
from skilldesk_grading.core.trial import Trial
from skilldesk_grading.engine import artifacts
from skilldesk_grading.engine.execute import as_error
from skilldesk_grading.engine.kept import keep_skills
from skilldesk_grading.engine.outputs import write_outputs
from skilldesk_grading.engine.turn_states import STATES, write_turn_states
from skilldesk_grading.summary.conversation import CONVERSATION, conversation_text
from skilldesk_grading.summary.kinds import files_of
from skilldesk_schemas.results.planned import FINGERPRINTS, Fingerprints, fingerprints_json
from skilldesk_schemas.results.run import WITH_SKILL, Run, TrialKey, TrialResult, Usage
from skilldesk_schemas.results.staged import record_path
from skilldesk_schemas.results.stored import run_json
from skilldesk_schemas.results.traits import traits_of
from skilldesk_schemas.results.writing import grading_json, timestamp

_MAX_NAME = 80
_MOVE_WAITS_S = (0.01, 0.05, 0.2, 0.5, 1, 2)


def write_json(path: Path, data: Any) -> None:
    _write_text(path, json.dumps(data, indent=2, ensure_ascii=False) + "\n")


def _write_text(path: Path, text: str) -> None:
    draft = path.with_name(f".{path.name}.{os.getpid()}")
    try:
        # Half a surrogate pair comes out as its JSON escape.
        draft.write_bytes(text.encode("utf-8", "backslashreplace"))
        _move(draft, path)
    finally:
        draft.unlink(missing_ok=True)


def _move(draft: Path, place: Path) -> None:
    """Windows refuses while the editor or a virus scanner is reading a file at either end."""
    for wait_s in _MOVE_WAITS_S if sys.platform == "win32" else ():
        try:
            return os.replace(draft, place)
        except PermissionError:
            time.sleep(wait_s)
    return os.replace(draft, place)


def folder_name(text: str) -> str:
    """As arc names folders: a dash for each UTF-16 unit that is not plainly safe."""
    return re.sub(r"[^A-Za-z0-9_.-]", lambda m: "--" if ord(m[0]) > 0xFFFF else "-", text)


def case_folders(case_ids: Iterable[str]) -> dict[str, str]:
    """A folder for each id, distinct even where the file system ignores letter case."""
    names = {case_id: folder_name(case_id)[:_MAX_NAME] for case_id in case_ids}
    uses = Counter(name.lower() for name in names.values())
    for case_id, name in names.items():
        if uses[name.lower()] > 1 or name.endswith("."):  # Windows drops a final dot.
            digest = hashlib.sha256(case_id.encode("utf-8", "surrogatepass")).hexdigest()
            names[case_id] = f"{name}-{digest[:8]}"
    return {case_id: f"eval-{name}" for case_id, name in names.items()}


def cannot_write(folder: Path, error: OSError) -> Unavailable:
    brief = (
        f"cannot write to {folder} ({error.strerror or error}); make room or allow writing there"
    )
    return Unavailable(f"{brief}, or choose another place with --output-dir", brief=brief)


def _require_in_place(run: Run) -> None:
    """Or storing a trial would make the folders anew, the skill's own among them."""
    if not os.path.exists(run.folder / "run.json"):
        raise Unavailable(
            f"{run.folder} was moved or deleted during the run; "
            "if it was moved, go on from its new place with --resume",
            ("resume",),
        )


def create_run(plan: Plan, to_resume: dict[str, Any]) -> Run:
    first, keys = plan.trials[0], [trial.key for trial in plan.trials]
    name = (plan.options.iteration or "").removeprefix("iteration-")
    parent = plan.runs_folder / (f"iteration-{folder_name(name)[:_MAX_NAME]}" if name else "")
    try:
        run = Run(
            _claim_folder(parent),
            plan.name,
            first.agent,
            first.model.name if first.model else None,
            first.sandbox.name,
            {} if plan.stages else _layout(keys),
            kind=plan.kind,
            source=plan.source,
            baseline=plan.options.baseline,
            options=to_resume
            | ({"gated": plan.gated} if plan.gated else {})
            | ({"project": first.project.digest} if first.project else {}),
            arms=plan.arms,
            caveats=plan.caveats,
            not_run=plan.not_run,
            lacking=plan.lacking,
            agent_version=first.agent_version,
            most_trials=plan.stages.most_trials if plan.stages else 0,
            staged_cases=tuple(key.case_id for key in keys) if plan.stages else (),
        )
        keep_skills(run.folder, plan.tested)
        write_json(run.folder / FINGERPRINTS, fingerprints_json(planned_fingerprints(plan)))
        write_json(run.folder / "run.json", run_json(run))
    except OSError as error:
        raise cannot_write(plan.runs_folder, error) from None
    return run


def planned_fingerprints(plan: Plan) -> Fingerprints:
    whole = {"skill": plan.skill_digest} if plan.skill_digest else {}
    return {
        (trial.key.case_id, trial.key.condition): trial.fingerprint._replace(**whole)
        for trial in plan.trials
        if trial.key.arm == WITH_SKILL
    }


def extend_run(run: Run, keys: Iterable[TrialKey], to_resume: Mapping[str, Any]) -> Run:
    """With more trials of the same cases in its plan."""
    planned = _layout([*run.planned, *keys], run.staged_cases)
    run = replace(run, planned=planned, options=to_resume)
    keep_record(run, "run", run_json(run))
    return run


def keep_record(run: Run, name: str, data: Any) -> None:
    _require_in_place(run)
    path = record_path(run, name)
    try:
        path.parent.mkdir(exist_ok=True)
        write_json(path, data)
    except OSError as error:
        raise cannot_write(run.folder, error) from None


def finish_run(run: Run) -> None:
    """Write the files that sum up the trials."""
    _require_in_place(run)
    try:
        for name, text in files_of(run).items():
            _write_text(run.folder / name, text)
        if not run.has_work_left:
            (run.folder / FINGERPRINTS).unlink(missing_ok=True)
    except OSError as error:
        raise cannot_write(run.folder, error) from None


@contextmanager
def draft_of(run: Run, key: TrialKey) -> Iterator[Path]:
    """A folder to fill, which then takes the place of the trial's in one step."""
    _require_in_place(run)
    folder = run.folder / run.planned[key]
    draft = folder.with_name(f".{folder.name}.partial")
    shutil.rmtree(draft, ignore_errors=True)  # Left by a run that was killed.
    try:
        draft.mkdir(parents=True)
        yield draft
        shutil.rmtree(folder, ignore_errors=True)  # A resumed trial that had ended in an error.
        _move(draft, folder)
    finally:
        shutil.rmtree(draft, ignore_errors=True)


def _earlier_outputs(run: Run) -> Path | None:
    """Those of a trial that got as far as a capture."""
    folders = (run.folder / place / "outputs" for place in run.planned.values())
    return next((folder for folder in folders if any(folder.glob("*"))), None)


def _claim_folder(runs_folder: Path) -> Path:
    runs_folder.mkdir(parents=True, exist_ok=True)
    moment = datetime.now(UTC)
    while True:
        folder = runs_folder / re.sub(r"[:.]", "-", timestamp(moment))
        try:
            folder.mkdir()
        except FileExistsError:  # Another run began in the same millisecond.
            moment += timedelta(milliseconds=1)
        else:
            return folder


def _layout(keys: list[TrialKey], staged_cases: tuple[str, ...] = ()) -> dict[TrialKey, str]:
    """No later stage may move a trial's folder."""
    cases = case_folders(staged_cases or (key.case_id for key in keys))
    has_arms = bool(staged_cases) or len({key.arm for key in keys}) > 1

    def parts(key: TrialKey) -> Iterator[str]:
        if key.condition != "src":
            yield f"condition-{key.condition}"
        if key.number > 1:
            yield f"trial-{key.number}"
        yield cases[key.case_id]
        if has_arms:
            yield folder_name(key.arm)

    return {key: "/".join(parts(key)) for key in keys}


def store_trial(
    run: Run, trial: Trial, outcome: Outcome, inputs: str, wasted: Usage
) -> TrialResult:
    try:
        return _store(run, trial, outcome, inputs, wasted)
    except Unavailable:
        raise
    except Exception as error:  # Something in the outcome cannot be written down.
        bare = Outcome(outcome.started, outcome.duration_ms, Transcript(usage=outcome.record.usage))
        bare.user_usage = outcome.user_usage
        return _store(run, trial, as_error(trial, bare, error), inputs, wasted)


def replace_grading(result: TrialResult, judge_model: dict[str, Any] | None) -> None:
    names = (result.folder / f"grading.{number}.json" for number in itertools.count(1))
    try:
        shutil.copyfile(
            result.folder / "grading.json",
            next(path for path in names if not (path.exists() or path.is_symlink())),
        )
        write_json(result.folder / "grading.json", grading_json(result, judge_model))
    except OSError as error:
        raise cannot_write(result.folder, error) from None


def _store(run: Run, trial: Trial, outcome: Outcome, inputs: str, wasted: Usage) -> TrialResult:
    folder, record = run.folder / run.planned[trial.key], outcome.record
    targets = [skill for skill in trial.skills if skill.role == "target"]
    could_read = record.calls_seen and traits_of(trial.agent).reads_skills
    read = record.skills_loaded()
    result = TrialResult(
        trial.key,
        folder,
        outcome.graded.verdicts,
        outcome.error,
        any(s.inline or s.folder in read for s in targets) if targets and could_read else None,
        trial.fingerprint,
        record.usage,
        outcome.graded.judge_usage,
        outcome.duration_ms,
        inputs,
        reward=outcome.reward,
        steps=record.turns,
        stop_reason=record.stop_reason,
        skill_calls=len(record.skill_calls),
        skill_failures=sum(call.failed for call in record.skill_calls),
        wasted=wasted,
        user_usage=outcome.user_usage,
        multiplied=trial.web is not None,
    )
    try:
        with draft_of(run, trial.key) as draft:
            like = _earlier_outputs(run) if trial.project else None
            outputs = write_outputs(draft / "outputs", outcome.workspace, like)
            stored = replace(outcome, workspace=outputs)
            for name, snapshot in outcome.logs.items():
                (draft / name).parent.mkdir(parents=True, exist_ok=True)
                write_outputs(draft / name, snapshot)
            reply = record.reply.removesuffix("\n") + "\n"
            (draft / "assistant.md").write_bytes(reply.encode("utf-8", "replace"))
            if trial.conversation.goes_on:
                write_json(draft / STATES, write_turn_states(draft, outcome))
                said = conversation_text(record.conversation, record.calls, outcome.ended_by)
                (draft / CONVERSATION).write_bytes(said.encode("utf-8", "replace"))
            session = f"{run.id}/{run.planned[trial.key]}"
            for name, data in {
                "grading.json": grading_json(result, artifacts.model_json(trial.judge)),
                "timing.json": artifacts.timing_json(trial, outcome),
                "trace.json": artifacts.trace_json(trial, stored, str(run.home), session),
                "tool-summary.json": artifacts.tool_summary_json(outcome),
                "context-manifest.json": artifacts.manifest_json(trial, outcome),
            }.items():
                write_json(draft / name, data)
    except OSError as error:
        raise cannot_write(run.folder, error) from None
    return result
