"""Reads runs back from `evals-runs/`, and gives the contents of run.json."""

import json
import os
from collections.abc import Collection, Iterator
from dataclasses import replace
from functools import lru_cache
from itertools import islice
from pathlib import Path, PurePosixPath
from typing import Any, get_args

from skilldesk_schemas.formats.bundle import RUN_ID
from skilldesk_schemas.formats.conditions import CONDITIONS
from skilldesk_schemas.formats.fingerprint import Fingerprint
from skilldesk_schemas.results.run import (
    ARMS,
    CaseResult,
    Kind,
    Reward,
    Run,
    RunArm,
    RunStage,
    TrialKey,
    TrialResult,
    Usage,
    VerifierTest,
)
from skilldesk_schemas.results.verdicts import Status, Verdict
from skilldesk_schemas.results.writing import usage_json

# Format 2 adds a list of arms. A run that format 1 can hold is written in format 1, so that
# older releases can open it.
_NEWEST_FORMAT = 2
_FORMAT_1_KINDS = ("evals", "triggers", "task", "audit")

# How far back to look for a case's newest result, so that history never slows an editor.
RECENT_RUNS = 200

_STATUSES = get_args(Status)

DAMAGE = (OSError, ValueError, KeyError, TypeError, AttributeError, RecursionError, OverflowError)


class UnreadableRun(Exception):
    """The message names the file and the remedy."""


def run_folders(runs_folder: Path) -> list[Path]:
    """Newest first, iterations included. Only names are read."""
    try:
        found = [*runs_folder.iterdir(), *runs_folder.glob("iteration-*/*")]
    except OSError:
        return []
    return sorted((p for p in found if RUN_ID.match(p.name)), key=lambda p: p.name, reverse=True)


def recent_runs(runs_folder: Path) -> Iterator[Run]:
    """The plans of the newest runs that can be read, without their results."""
    for folder in run_folders(runs_folder)[:RECENT_RUNS]:
        try:
            yield read_plan(folder)
        except UnreadableRun:
            continue


def newest_run(runs_folder: Path) -> Run | None:
    """Raise `UnreadableRun` rather than pass over it, for a command that would change a run."""
    begun = (folder for folder in run_folders(runs_folder) if (folder / "run.json").exists())
    return next(map(read_plan, begun), None)


def latest_results(
    runs_folder: Path, case_ids: Collection[str]
) -> dict[str, tuple[Run, CaseResult]]:
    """Each case from the newest run in which a trial with the skill did not break, if any."""
    found: dict[str, tuple[Run, CaseResult]] = {}
    wanted = set(case_ids)
    for plan in recent_runs(runs_folder):
        if not wanted:
            break
        run = with_results(plan, wanted)
        for case_id, case in run.cases().items():
            if any(not trial.error for trial in case.main):
                found[case_id] = run, case
                wanted.remove(case_id)
            elif case.main:
                found.setdefault(case_id, (run, case))
    return found


def read_run(folder: Path) -> Run:
    plan = read_plan(folder)
    return with_results(plan, set(plan.case_ids))


def read_plan(folder: Path) -> Run:
    path = folder / "run.json"
    try:
        stat = path.stat()
        return _read_plan(path, stat.st_mtime_ns, stat.st_size)
    except FileNotFoundError:
        raise UnreadableRun(f"{folder} has no run.json; name a folder inside evals-runs/") from None
    except DAMAGE as error:
        raise UnreadableRun(f"{path} is damaged ({error!r}); run the evals again") from None


@lru_cache(maxsize=2 * RECENT_RUNS)
def _read_plan(path: Path, *_version: int) -> Run:
    data = load_json(path)
    version, kind = data["format_version"], data.get("kind", "evals")
    if version > _NEWEST_FORMAT or (version > 1 and kind not in get_args(Kind)):
        raise UnreadableRun(f"{path} was written by a newer skilldesk; upgrade to open it")
    arms = _arms(data["arms"]) if version > 1 else ()
    ids = [arm.id for arm in arms] or ARMS
    planned = {_key(trial, ids): _inside(trial["folder"]) for trial in data["trials"]}
    name, agent, sandbox = (str(data[key]) for key in ("skill_name", "agent", "sandbox"))
    source, baseline = data.get("source"), data.get("baseline")
    return Run(
        path.parent,
        name,
        agent,
        data["model"] and str(data["model"]),
        sandbox,
        planned,
        kind=_one_of(kind, get_args(Kind)),
        source=Path(os.path.abspath(path.parent / source)) if source else None,
        baseline=baseline and str(baseline),
        options=dict(data.get("options", {})),
        arms=arms,
        agent_version=str(data.get("agent_version", "")),
        caveats=tuple(map(str, data.get("caveats", ()))),
        not_run=tuple(map(str, data.get("not_run", ()))),
        lacking={case: str(lack) for case, lack in data.get("lacking", {}).items()},
        stages=_stages(data.get("stages", ()), iter(planned)),
        most_trials=int(data.get("most_trials", 0)),
        staged_cases=tuple(map(str, data.get("cases", ()))),
        writer_usage=_usage(data.get("writer_usage")),
        is_complete=bool(data.get("complete")),
    )


def _stages(data: Any, keys: Iterator[TrialKey]) -> tuple[RunStage, ...]:
    return tuple(
        RunStage(str(stage["name"]), tuple(islice(keys, stage["trials"])), bool(stage["ended"]))
        for stage in data
    )


def _stages_json(run: Run) -> dict[str, Any]:
    stages = [{"name": s.name, "trials": len(s.keys), "ended": s.ended} for s in run.stages]
    size = {"cases": run.staged_cases, "most_trials": run.most_trials}
    spent = {"writer_usage": usage_json(run.writer_usage)} if run.writer_usage.has_calls else {}
    return size | spent | {"complete": run.is_complete, "stages": stages}


def run_json(run: Run) -> dict[str, Any]:
    is_format_1 = run.has_usual_arms and run.kind in _FORMAT_1_KINDS
    return {
        "format_version": 1 if is_format_1 else 2,
        "run_id": run.id,
        "skill_name": run.skill_name,
        "kind": run.kind,
        "source": _relative(run.source, run.folder) if run.source else None,
        "baseline": run.baseline,
        "options": run.options,
        "agent": run.agent,
        **({"agent_version": run.agent_version} if run.agent_version else {}),
        **({"caveats": run.caveats} if run.caveats else {}),
        **({"not_run": run.not_run} if run.not_run else {}),
        **({"lacking": run.lacking} if run.lacking else {}),
        "model": run.model,
        "sandbox": run.sandbox,
        **({} if is_format_1 else {"arms": [arm.as_json() for arm in run.arms]}),
        **(_stages_json(run) if run.is_staged else {}),
        "trials": [key._asdict() | {"folder": folder} for key, folder in run.planned.items()],
    }


def _relative(path: Path, start: Path) -> str:
    """So that a run still finds its skill after both have moved."""
    try:
        return Path(os.path.relpath(path, start)).as_posix()
    except ValueError:  # On another drive.
        return str(path)


def _arms(data: Any) -> tuple[RunArm, ...]:
    arms = tuple(
        RunArm(
            str(arm["id"]),
            str(arm["label"]),
            bool(arm["reference"]),
            *(str(arm.get(name, "")) for name in ("versus", "agent", "agent_version", "model")),
        )
        for arm in data
    )
    if not arms or arms[0].id != ARMS[0] or len({arm.id for arm in arms}) < len(arms):
        raise ValueError(f"`arms` must begin with {ARMS[0]}, and repeat no id")
    if arms[0].versus:
        raise ValueError(f"{ARMS[0]} cannot have `versus`")
    if len(arms) > 1 and sum(arm.reference for arm in arms) != 1:
        raise ValueError("exactly one of `arms` must be the reference")
    return arms


def _key(data: Any, arms: Collection[str]) -> TrialKey:
    condition = CONDITIONS[CONDITIONS.index(data.get("condition", "src"))]
    return TrialKey(
        str(data["case_id"]), _one_of(data["arm"], arms), int(data["number"]), condition
    )


def with_results(plan: Run, case_ids: Collection[str]) -> Run:
    results = {
        key: read_trial(key, plan.folder / name, multiplied=plan.kind == "web")
        for key, name in plan.planned.items()
        if key.case_id in case_ids and (plan.folder / name / "grading.json").exists()
    }
    return replace(plan, results=results)


def load_json(path: Path) -> Any:
    if path.exists() and not path.is_file():
        raise ValueError("not a regular file")  # Reading a pipe would never end.
    return json.loads(path.read_bytes())


def read_trial(key: TrialKey, folder: Path, *, multiplied: bool = False) -> TrialResult:
    try:
        grading, timing = load_json(folder / "grading.json"), load_json(folder / "timing.json")
        digests, error, loaded = map(grading.get, ("fingerprint", "error", "skill_loaded"))
        return TrialResult(
            key,
            folder,
            tuple(map(_verdict, grading["assertion_results"])),
            error and str(error),
            None if loaded is None else bool(loaded),
            _fingerprint(digests) if digests else None,
            _usage(timing),
            _usage(grading.get("judge_usage")),
            int(timing["duration_ms"]),
            grading.get("inputs"),
            grading.get("reused_from") and str(grading["reused_from"]),
            _reward(grading) if "reward_state" in grading else None,
            int(timing.get("turns", 0)),
            timing.get("stop_reason"),
            int(timing.get("skill_calls", 0)),
            int(timing.get("skill_failures", 0)),
            _usage(grading.get("wasted_usage")),
            user_usage=_usage(grading.get("user_usage")),
            multiplied=multiplied,
        )
    except DAMAGE as error:
        problem = f"{folder} is damaged ({error!r}); run the case again"
        return TrialResult(key, folder, (), problem, unreadable=True)


def _fingerprint(data: Any) -> Fingerprint:
    if not all(isinstance(digest, str) for digest in data.values()):
        raise ValueError("a digest is not text")
    return Fingerprint(**data)


def _verdict(data: Any) -> Verdict:
    return Verdict(
        str(data["text"]),
        _one_of(data["status"], _STATUSES),
        str(data["evidence"]),
        data.get("assertion"),
        bool(data.get("soft")),
        data.get("score"),
        data.get("scoreScale"),
        int(data["turn"]) if "turn" in data else None,
        note=str(data.get("note", "")),
        unanswered=data.get("unanswered") is True,
    )


def _reward(data: Any) -> Reward:
    tests = tuple(
        VerifierTest(
            str(test["name"]),
            test["status"],
            str(test["message"]),
            test["file"] and _inside(test["file"]),
            test["line"] and int(test["line"]),
        )
        for test in data["tests"]
    )
    return Reward(
        None if data["reward"] is None else float(data["reward"]),
        data["reward_state"],
        data["reward_source"],
        {str(key): float(value) for key, value in data["rewards"].items()},
        tests,
        str(data.get("reward_remarks", "")),
    )


def _usage(data: Any) -> Usage:
    if data is None:
        return Usage()
    tokens, cost = data["token_usage"], data["estimated_cost_usd"]
    kinds = ("input", "output", "cache_read", "cache_write")
    counts = {f"{kind}_tokens": int(tokens[f"{kind}_tokens"]) for kind in kinds}
    complete = tokens.get("complete") is not False
    return Usage(**counts, cost_usd=None if cost is None else float(cost), complete=complete)


def _one_of(value: Any, known: Collection[str]) -> Any:
    if value not in known:
        raise ValueError(f"unknown value {value!r}")
    return value


def _inside(name: str) -> str:
    path = PurePosixPath(name)
    if path.is_absolute() or ".." in path.parts or "\\" in name:
        raise ValueError(f"{name!r} is outside the run")
    return name
