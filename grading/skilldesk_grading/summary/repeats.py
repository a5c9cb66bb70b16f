"""`trials.json`: how each assertion fared over repeated trials, in arc-skill-eval's shape."""

from collections.abc import Iterable
from datetime import UTC, datetime
from statistics import median

from skilldesk_grading.summary.benchmark import baseline_pairs, pooled_delta
from skilldesk_grading.summary.rows import assertion_rows
from skilldesk_grading.summary.statistics import Pair, paired_trials
from skilldesk_schemas.results.run import CaseResult, Run
from skilldesk_schemas.results.writing import Json, timestamp


def trials_json(run: Run) -> Json:
    cases, pairs = run.cases().values(), baseline_pairs(run).values()
    return {
        "trials_version": "1",
        "run_id": run.id,
        "skill_name": run.skill_name,
        "generated_at": timestamp(datetime.now(UTC)),
        "trials": run.trials,
        "cases": [_case_json(case) for case in cases],
        **({"delta": _deltas_json(pairs, run.trials)} if pairs else {}),
    }


def _case_json(case: CaseResult) -> Json:
    return {
        "case_id": case.case_id,
        "errored_trials": sum(bool(trial.error) for trial in case.main),
        "failed_trials": sum(
            any(v.status == "failed" and not v.soft for v in trial.verdicts) for trial in case.main
        ),
        "assertions": [
            {
                "index": row.index,
                "text": row.main[0].verdict.text,
                "passed_trials": row.counts.passed,
                "graded_trials": row.counts.graded,
                "soft": row.soft,
                "flaky": row.flaky,
            }
            for row in assertion_rows(case)
        ],
    }


def _deltas_json(cases: Iterable[Pair], trials: int) -> Json:
    rounds: list[list[Pair]] = [[] for _ in range(trials)]
    for ours, theirs in (two for case in cases for two in paired_trials(case)):
        rounds[ours.key.number - 1].append(((ours,), (theirs,)))
    per_trial = list(map(pooled_delta, rounds))
    known = [delta for delta in per_trial if delta is not None]
    spread = max(known) - min(known) if known else None
    return {
        "per_trial": per_trial,
        "median": median(known) if known else None,
        "min": min(known, default=None),
        "max": max(known, default=None),
        "spread": spread,
        "measurable": len(known) > 1 and abs(median(known)) > (spread or 0),
    }
