"""The output of `--json`, in arc-skill-eval's shape with our additions."""

from collections import Counter

from skilldesk_grading.core.events import Ended, Planned
from skilldesk_grading.core.plan import notes_of
from skilldesk_grading.summary.case import CaseSummary
from skilldesk_grading.summary.kinds import BENCHMARK, run_kind, summarize
from skilldesk_grading.summary.measures import RewardMeasure
from skilldesk_grading.summary.regression import Break, Regression
from skilldesk_grading.summary.rewards import suite_json
from skilldesk_grading.summary.robustness import Cell
from skilldesk_grading.summary.run import Summary
from skilldesk_grading.summary.staged import StagedSummary
from skilldesk_grading.summary.versus import arm_json
from skilldesk_schemas.results.run import Usage
from skilldesk_schemas.results.writing import (
    Json,
    reward_json,
    summary_json,
    verdict_json,
)

VERSION = {"schemaVersion": 1}


def refusal_json(error: Exception, code: int) -> Json:
    return VERSION | {"error": {"kind": "usage" if code == 2 else "command", "message": str(error)}}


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
        if not plan.stages  # Its trials are not known yet.
        for t in plan.trials
    ]
    found = VERSION | {"dryRun": True, "sandbox": planned.sandbox, "trials": trials}
    if refused := [
        {"skillName": plan.name, "caseId": case_id, "reason": reason}
        for plan in planned.plans
        for case_id, reason in plan.refused.items()
    ]:
        found["refused"] = refused
    if planned.unjudged:
        found["unjudged"] = planned.unjudged
    if staged := [plan for plan in planned.plans if plan.stages]:
        found["maxTrials"] = sum(len(plan.trials) for plan in staged)
    if each := planned.estimate:
        cost = {"totalTokens": round(each.tokens), "estimatedCostUsd": each.cost_usd}
        found["estimate"] = {"trials": each.trials, **cost}
    notes = [note.message for note in notes_of(planned.plans)]
    return found | ({"notes": notes} if notes else {})


def ended_json(ended: Ended, notes: list[str]) -> Json:
    summaries = [summarize(run, ended.strict) for run in ended.runs]
    first = ended.runs[0].folder if ended.runs else None
    iteration = first.parent.name if first and first.parent.name.startswith("iteration-") else None
    reason = ended.stopped or ("Interrupted" if ended.cancelled else None)
    error = {"kind": "cancelled" if ended.cancelled else "command", "message": reason}
    ending = {"exitCode": ended.code, **({"error": error} if reason else {})}
    if ended.labels is not None:
        outcomes = Counter(label["outcome"] for label in ended.labels)
        return {
            **VERSION,
            "labels": ended.labels,
            "summary": {name: outcomes[name] for name in ("agrees", "disagrees", "unknown")},
            "notes": notes,
            **ending,
        }
    if summaries and isinstance(staged := summaries[0], StagedSummary):
        return {
            **VERSION,
            "runId": staged.run.id,
            "outputDir": str(staged.run.folder),
            **staged.as_json(),
            "notes": notes,
            **ending,
        }
    return {
        **VERSION,
        "runId": first.name if first else None,
        **({"iteration": iteration.removeprefix("iteration-")} if iteration else {}),
        "skills": [_run_json(summary) for summary in summaries],
        "summary": _totals_json(summaries),
        "notes": [*notes, *(line for gate in ended.gates for line in (gate.text, *gate.lines))],
        **ending,
    }


def _run_json(summary: Summary) -> Json:
    run = summary.run
    benchmark = run_kind(run).files(run).get(BENCHMARK)
    compared = {"benchmarkPath": str(run.folder / BENCHMARK), "benchmark": benchmark}
    return {
        "skillName": run.skill_name,
        "skillDir": str(run.home),
        "outputDir": str(run.folder),
        "cases": [_case_json(case) for case in summary.cases],
        "errors": [
            {"caseId": key.case_id, "message": trial.error}
            for key, trial in run.results.items()
            if trial.error
        ],
        **({"conditions": _conditions_json(summary.matrix)} if summary.matrix else {}),
        **(compared if benchmark else {}),
        **({"gate": _gate_json(gate)} if (gate := Regression.of(run)) else {}),
        **({} if run.has_usual_arms else {"arms": [arm_json(m) for m in summary.measures]}),
    }


def _gate_json(gate: Regression) -> Json:
    """`state` is `passed`, `failed`, `too few trials` or, after an outage, `unknown`."""
    return {
        "state": gate.state,
        "message": gate.finding,
        "broken": list(map(_break_json, gate.broke)),
        "mayBeChance": list(map(_break_json, gate.suspects)),
    }


def _break_json(found: Break) -> Json:
    return {
        "kind": found.claim.kind,
        "assertion": found.assertion,
        "cases": found.cases,
        "conditions": found.conditions,
        "against": found.against,
        "baseline": found.before,
        "asWritten": found.after,
    }


def _conditions_json(matrix: list[Cell]) -> Json:
    """In SkillShift's names: success rate, mean steps, mean skill calls, failed calls, trials."""
    names = ("SR", "AS", "ASC", "SFR", "n", "skillCalls", "lowConfidence")
    return {
        cell.condition: dict(zip(names, cell.metrics or [None] * len(names), strict=True))
        | {"reason": cell.remark or None}
        for cell in matrix
    }


def _case_json(case: CaseSummary) -> Json:
    return {
        "caseId": case.result.case_id,
        "outcome": case.outcome,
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
            for trial in case.trials
        ],
    }


def _totals_json(summaries: list[Summary]) -> Json:
    outcomes = Counter(case.outcome for summary in summaries for case in summary.cases)
    mains = [summary.main for summary in summaries]
    trials = [trial for main in mains for trial in main.trials]
    counts = summary_json([verdict for trial in trials for verdict in trial.verdicts])
    rewarded = [trial for main in mains if isinstance(main, RewardMeasure) for trial in main.trials]
    decided = outcomes["PASS"] + outcomes["FAIL"]
    usage = sum((part for summary in summaries for part in summary.spent), Usage())
    return {
        "totalCases": outcomes.total(),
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
        "totalTokens": usage.total_tokens if usage.is_known else None,
        "estimatedCostUsd": usage.cost_usd if usage.is_known else None,
        **({"suite": suite_json(rewarded)} if rewarded else {}),
    }
