"""Reads a run that arc-skill-eval wrote. It has no `run.json`, so its folders are its plan."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from skilldesk_schemas.files import leads_inside
from skilldesk_schemas.results.run import ARMS, WITH_SKILL, Run, TrialKey, TrialResult, Usage
from skilldesk_schemas.results.stored import DAMAGE, UnreadableRun, load_json
from skilldesk_schemas.results.verdicts import Status, Verdict

# arc counts these as failures, though they say nothing about the skill.
_JUDGE_FAULTS = ("Judge error", "Judge returned unparseable output")
_NO_RESULT = "arc stored no result for this trial"


def is_arc_run(folder: Path) -> bool:
    if (folder / "run.json").exists():
        return False
    return (folder / "benchmark.json").is_file() or any(_case_folders(folder))


def read_arc_run(folder: Path) -> Run:
    benchmark = _optional(folder, folder / "benchmark.json")
    if str(benchmark.get("benchmark_version", "1")) != "1":
        raise UnreadableRun(f"{folder / 'benchmark.json'} is of a newer format; upgrade skilldesk")
    places = list(_case_folders(folder))
    compared = bool(benchmark) or any((p / arm).is_dir() for _, p in places for arm in ARMS)
    arms, errors = ARMS if compared else ARMS[:1], _errors(benchmark)
    ids = {f"eval-{re.sub(r'[^A-Za-z0-9_.-]', '-', case_id)}": case_id for case_id in errors}
    for _, place in places:
        for trial in (place, *(place / arm for arm in ARMS)):
            if "case_id" in (grading := _optional(folder, trial / "grading.json")):
                ids[place.name] = str(grading["case_id"])
    results = {}
    # A side that broke left nothing, so a case may be known from its error alone.
    for number, place in dict.fromkeys([*places, *((1, folder / name) for name in ids)]):
        case_id = ids.get(place.name, place.name.removeprefix("eval-"))
        for arm in arms:
            key = TrialKey(case_id, arm, number)
            trial = place / arm if compared else place
            results[key] = _trial(folder, key, trial, errors.get(case_id, _NO_RESULT))
    first = next((trial.folder for trial in results.values() if not trial.error), None)
    if first is None and not errors:
        raise UnreadableRun(f"{folder} has no run.json and no results; run the evals again")
    name, model = benchmark.get("skill_name"), None
    if first:
        with suppress(*DAMAGE):
            model = str(_load(folder, first / "timing.json")["model"]["id"])
        with suppress(*DAMAGE):
            name = name or _load(folder, first / "trace.json")["identity"]["skill"]["name"]
    planned = {key: trial.folder.relative_to(folder).as_posix() for key, trial in results.items()}
    return Run(folder, str(name or "Unnamed skill"), "arc", model, "", planned, results)


def _case_folders(folder: Path) -> Iterator[tuple[int, Path]]:
    repeats = [(p.name.removeprefix("trial-"), p) for p in folder.glob("trial-*")]
    numbered = [(int(n), p) for n, p in repeats if n.isdecimal() and not p.is_symlink()]
    for number, parent in [(1, folder), *sorted(numbered)]:
        yield from ((number, p) for p in sorted(parent.glob("eval-*")) if p.is_dir())


def _load(run: Path, path: Path) -> Any:
    if not leads_inside(run, path):
        raise ValueError("a link leads out of the run")
    return load_json(path)


def _optional(run: Path, path: Path) -> dict[str, Any]:
    try:
        return dict(_load(run, path))
    except DAMAGE:
        return {}


def _errors(benchmark: dict[str, Any]) -> dict[str, str]:
    try:
        return {str(error["case_id"]): str(error["message"]) for error in benchmark["errors"]}
    except DAMAGE:
        return {}


def _trial(run: Path, key: TrialKey, folder: Path, why_absent: str) -> TrialResult:
    try:
        verdicts = tuple(map(_verdict, _load(run, folder / "grading.json")["assertion_results"]))
    except FileNotFoundError:
        return TrialResult(key, folder, (), why_absent, usage=Usage(cost_usd=None))
    except DAMAGE as error:
        problem = f"{folder.relative_to(run)}/grading.json is damaged ({error}); run the case again"
        return TrialResult(key, folder, (), problem, usage=Usage(cost_usd=None))
    usage, duration, loaded = Usage(cost_usd=None), 0, None
    with suppress(*DAMAGE):
        timing = _load(run, folder / "timing.json")
        usage, duration = _usage(timing), int(timing["duration_ms"])
    if key.arm == WITH_SKILL:
        with suppress(*DAMAGE):
            loaded = _load(run, folder / "tool-summary.json")["skill_read_count"] > 0
    unrecorded = Usage(cost_usd=None)  # arc does not count the judge.
    return TrialResult(key, folder, verdicts, None, loaded, None, usage, unrecorded, duration)


def _verdict(data: Any) -> Verdict:
    passed, evidence = data["passed"], str(data.get("evidence", ""))
    status: Status = "passed" if passed is True else "failed" if passed is False else "ungraded"
    if status == "failed" and evidence.startswith(_JUDGE_FAULTS):
        status = "ungraded"
    if passed is None and data.get("status") == "skipped":
        status = "skipped"
    text = data["text"] if isinstance(data["text"], str) else json.dumps(data["text"])
    soft = bool(data.get("soft"))
    return Verdict(
        text, status, evidence, data.get("assertion"), soft, *map(data.get, ("score", "scoreScale"))
    )


def _usage(timing: Any) -> Usage:
    kinds = ("input", "output", "cache_read", "cache_write")
    counts = {f"{k}_tokens": int(timing["token_usage"].get(f"{k}_tokens", 0)) for k in kinds}
    # arc writes 0 for a model whose price it lacks.
    return Usage(
        **counts, cost_usd=float(timing.get("estimated_cost_usd") or 0) or None, complete=True
    )
