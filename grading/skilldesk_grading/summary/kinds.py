"""The table of kinds of run, and the ways to a `Summary`. The language server imports this."""

import json
from collections.abc import Callable, Iterable, Mapping
from typing import Any, NamedTuple

from skilldesk_grading.summary.ablation import AblationSummary
from skilldesk_grading.summary.benchmark import baseline_pairs, benchmark_header, benchmark_json
from skilldesk_grading.summary.case import CaseSummary
from skilldesk_grading.summary.improvement import ImprovementSummary
from skilldesk_grading.summary.repeats import trials_json
from skilldesk_grading.summary.rewards import suite_json
from skilldesk_grading.summary.robustness import records_of
from skilldesk_grading.summary.run import Summary
from skilldesk_grading.summary.tasks import AuditCase, AuditSummary, TaskCase, TaskSummary
from skilldesk_grading.summary.triggers import QueryCase, TriggerSummary, triggers_json
from skilldesk_grading.summary.versus import arm_json
from skilldesk_grading.summary.web import WebSummary
from skilldesk_schemas.results.run import Kind, Run

BENCHMARK = "benchmark.json"


class RunKind(NamedTuple):
    nouns: tuple[str, str]  # What one case is called, and several.
    score: type[CaseSummary]  # The only place that says whether a case passed.
    summary: type[Summary]
    files: Callable[[Run], dict[str, Any]]  # By name: JSON, or a list of it for a .jsonl file.
    resumable: bool = True


def _shared_files(run: Run, *, rewarded: bool) -> dict[str, Any]:
    benchmark = {BENCHMARK: benchmark_json(run, rewarded=rewarded)} if baseline_pairs(run) else {}
    if run.has_further_arms:
        arms = {"arms": list(map(arm_json, summarize(run).measures))}
        benchmark = {BENCHMARK: benchmark.get(BENCHMARK, benchmark_header(run)) | arms}
    return benchmark | {"per_task.jsonl": [record._asdict() for record in records_of(run)]}


def _evals_files(run: Run) -> dict[str, Any]:
    repeats = {"trials.json": trials_json(run)} if run.trials > 1 else {}
    return _shared_files(run, rewarded=False) | repeats


def _task_files(run: Run) -> dict[str, Any]:
    trials = [trial for case in run.cases().values() for trial in case.main]
    return _shared_files(run, rewarded=True) | {"suite.json": suite_json(trials)}


def _trigger_files(run: Run) -> dict[str, Any]:
    return {"triggers.json": triggers_json(run)}


RUN_KINDS: Mapping[Kind, RunKind] = {
    "evals": RunKind(("case", "cases"), CaseSummary, Summary, _evals_files),
    "triggers": RunKind(("query", "queries"), QueryCase, TriggerSummary, _trigger_files),
    "task": RunKind(("task", "tasks"), TaskCase, TaskSummary, _task_files),
    "audit": RunKind(("check", "checks"), AuditCase, AuditSummary, lambda _: {}, resumable=False),
    "ablation": RunKind(("case", "cases"), CaseSummary, AblationSummary, lambda _: {}),
    "improvement": RunKind(("case", "cases"), CaseSummary, ImprovementSummary, lambda _: {}),
    "web": RunKind(("task", "tasks"), CaseSummary, WebSummary, _evals_files),
}


def run_kind(run: Run) -> RunKind:
    return RUN_KINDS[run.kind]


def summarize(run: Run, strict: bool = False) -> Summary:
    kind = run_kind(run)
    return kind.summary(run, kind.nouns, kind.score, strict or run.is_strict)


def exit_code(runs: Iterable[Run], strict: bool = False) -> int:
    """0 if every case passed, 1 if one failed, and 3 if anything is unknown."""
    return max((code for run in runs for code in summarize(run, strict).exit_codes), default=3)


def files_of(run: Run) -> Mapping[str, str]:
    """The files that sum up a run's trials: each name with its text."""
    return {
        name: "".join(f"{json.dumps(line, sort_keys=True)}\n" for line in data)
        if name.endswith(".jsonl")
        else json.dumps(data, indent=2, ensure_ascii=False) + "\n"
        for name, data in run_kind(run).files(run).items()
    }
