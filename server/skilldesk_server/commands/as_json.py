"""The output of `--json`, in arc-skill-eval's shape with our additions."""

from collections import Counter

from skilldesk_grading.core.events import Ended, Planned
from skilldesk_grading.summary.benchmark import benchmark_json
from skilldesk_grading.summary.rewards import suite_json
from skilldesk_grading.summary.robustness import is_shifted, matrix, with_mean
from skilldesk_grading.summary.scores import outcome, spent
from skilldesk_grading.summary.triggers import query_rate
from skilldesk_schemas.results.run import CaseResult, Run, Usage
from skilldesk_schemas.results.writing import (
    Json,
    reward_json,
    summary_json,
    usage_json,
    verdict_json,
)

_VERSION = {"schemaVersion": 1}


def refusal_json(error: Exception, code: int) -> Json:
    return _VERSION | {
        "error": {"kind": "usage" if code == 2 else "command", "message": str(error)}
    }


def planned_json(planned: Planned) -> Json:
    trials = [
        {
            "skillName": plan.name,
            "caseId": t.key.case_id,
            "arm": t.key.arm,
            "trial": t.key.number,
            "condition": t.key.condition,
        }
        for plan in planned.plans
        for t in plan.trials
    ]
    return _VERSION | {"dryRun": True, "sandbox": planned.sandbox, "trials": trials}


def ended_json(ended: Ended, notes: list[str]) -> Json:
    first = ended.runs[0].folder if ended.runs else None
    iteration = first.parent.name if first and first.parent.name.startswith("iteration-") else None
    reason = ended.stopped or ("Interrupted" if ended.cancelled else None)
    error = {"kind": "cancelled" if ended.cancelled else "command", "message": reason}
    return {
        **_VERSION,
        "runId": first.name if first else None,
        **({"iteration": iteration.removeprefix("iteration-")} if iteration else {}),
        "skills": [_run_json(run, ended.strict) for run in ended.runs],
        "summary": _summary(ended),
        "notes": [*notes, *(gate.text for gate in ended.gates)],
        "exitCode": ended.code,
        **({"error": error} if reason else {}),
    }


def _run_json(run: Run, strict: bool) -> Json:
    compared = {"benchmarkPath": str(run.folder / "benchmark.json")}
    return {
        "skillName": run.skill_name,
        "skillDir": str(run.home),
        "outputDir": str(run.folder),
        "cases": [_case_json(run, case, strict) for case in run.cases().values()],
        "errors": [
            {"caseId": key.case_id, "message": trial.error}
            for key, trial in run.results.items()
            if trial.error
        ],
        **({"conditions": _conditions_json(run)} if is_shifted(run) else {}),
        **(compared | {"benchmark": benchmark_json(run)} if run.compared else {}),
    }


def _conditions_json(run: Run) -> Json:
    names = ("SR", "AS", "ASC", "SFR", "n", "skillCalls", "lowConfidence")
    return {
        cell.condition: dict(zip(names, cell.metrics or [None] * len(names), strict=True))
        | {"reason": cell.remark or None}
        for cell in with_mean(matrix(run))
    }


def _outcome(run: Run, case: CaseResult, strict: bool) -> str:
    return query_rate(case).outcome if run.kind == "triggers" else outcome(case, strict=strict)


def _case_json(run: Run, case: CaseResult, strict: bool) -> Json:
    return {
        "caseId": case.case_id,
        "outcome": _outcome(run, case, strict),
        "trials": [
            {
                "arm": trial.key.arm,
                "trial": trial.key.number,
                "condition": trial.key.condition,
                "outputDir": str(trial.folder),
                "error": trial.error,
                "skillLoaded": trial.skill_loaded,
                "reusedFrom": trial.reused_from,
                **(reward_json(trial.reward) if trial.reward else {}),
                "assertion_results": [verdict_json(verdict) for verdict in trial.verdicts],
            }
            for each in (case, *case.shifted)
            for trial in (*each.with_skill, *each.without_skill)
        ],
    }


def _summary(ended: Ended) -> Json:
    cases = [case for run in ended.runs for case in run.cases().values()]
    outcomes = Counter(
        _outcome(run, c, ended.strict) for run in ended.runs for c in run.cases().values()
    )
    trials = [trial for case in cases for trial in case.with_skill]
    counts = summary_json([verdict for trial in trials for verdict in trial.verdicts])
    rewarded = [
        t for r in ended.runs if r.kind == "task" for c in r.cases().values() for t in c.with_skill
    ]
    decided = outcomes["PASS"] + outcomes["FAIL"]
    usage = usage_json(sum((part for run in ended.runs for part in spent(run)), Usage()))
    return {
        "totalCases": len(cases),
        "passedCases": outcomes["PASS"],
        "failedCases": outcomes["FAIL"],
        "erroredCases": outcomes["ERROR"],
        "caseFailureRate": outcomes["FAIL"] / decided if decided else None,
        "totalAssertions": counts["total"],
        "passedAssertions": counts["passed"],
        "failedAssertions": counts["failed"],
        "softFailedAssertions": counts["soft_failed"],
        "ungradedAssertions": counts["ungraded"],
        "skippedAssertions": counts["skipped"],
        "assertionPassRate": counts["pass_rate"],
        "failedTrials": sum(bool(summary_json(trial.verdicts)["failed"]) for trial in trials),
        "totalTokens": usage["token_usage"]["total_tokens"],
        "estimatedCostUsd": usage["estimated_cost_usd"],
        **({"suite": suite_json(rewarded)} if rewarded else {}),
    }
