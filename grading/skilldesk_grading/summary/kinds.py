"""The kinds of run."""

import json
from collections.abc import Iterable, Mapping

from skilldesk_grading.summary.benchmark import benchmark_json
from skilldesk_grading.summary.repeats import trials_json
from skilldesk_grading.summary.rewards import suite_json
from skilldesk_grading.summary.robustness import records_of
from skilldesk_grading.summary.scores import case_code
from skilldesk_grading.summary.triggers import query_rate, triggers_json
from skilldesk_schemas.results.run import Run


def files_of(run: Run) -> Mapping[str, str]:
    """The files that sum up a run's trials: each name with its text."""
    files = {}
    if run.compared:
        files["benchmark.json"] = _json(benchmark_json(run))
    if run.kind == "task":
        ours = [trial for case in run.cases().values() for trial in case.with_skill]
        files["suite.json"] = _json(suite_json(ours))
    if run.kind in ("evals", "task"):
        lines = (json.dumps(record._asdict(), sort_keys=True) for record in records_of(run))
        files["per_task.jsonl"] = "".join(f"{line}\n" for line in lines)
    if run.trials > 1 and run.kind == "evals":
        files["trials.json"] = _json(trials_json(run))
    if run.kind == "triggers":
        files["triggers.json"] = _json(triggers_json(run))
    return files


def exit_code(runs: Iterable[Run], strict: bool = False) -> int:
    """0 if every case passed, 1 if one failed, and 3 if anything is unknown."""
    codes = [
        {"PASS": 0, "FAIL": 1}.get(query_rate(case).outcome, 3)
        if run.kind == "triggers"
        else case_code(case, strict)
        for run in runs
        for case in run.cases().values()
    ]
    return max(codes, default=3)


def _json(data: object) -> str:
    return json.dumps(data, indent=2, ensure_ascii=False) + "\n"
