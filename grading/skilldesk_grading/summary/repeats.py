"""`trials.json`: how each assertion fared over repeated trials, in arc-skill-eval's shape."""

from datetime import UTC, datetime
from statistics import median

from skilldesk_grading.summary.scores import compare
from skilldesk_grading.summary.statistics import assertion_stats
from skilldesk_schemas.results.run import CaseResult, Run
from skilldesk_schemas.results.writing import Json, timestamp


def trials_json(run: Run) -> Json:
    cases = list(run.cases().values())
    return {
        "trials_version": "1",
        "run_id": run.id,
        "skill_name": run.skill_name,
        "generated_at": timestamp(datetime.now(UTC)),
        "trials": run.trials,
        "cases": [_case_json(case) for case in cases],
        **({"delta": _deltas_json(cases, run.trials)} if run.compared else {}),
    }


def _case_json(case: CaseResult) -> Json:
    soft = {i for trial in case.with_skill for i, v in enumerate(trial.verdicts) if v.soft}
    return {
        "case_id": case.case_id,
        "errored_trials": sum(bool(trial.error) for trial in case.with_skill),
        "failed_trials": sum(
            any(v.status == "failed" and not v.soft for v in trial.verdicts)
            for trial in case.with_skill
        ),
        "assertions": [
            {
                "index": index,
                "text": stats.text,
                "passed_trials": stats.with_skill.passed,
                "graded_trials": stats.with_skill.graded,
                "soft": index in soft,
                "flaky": stats.flaky,
            }
            for index, stats in enumerate(assertion_stats(case))
        ],
    }


def _deltas_json(cases: list[CaseResult], trials: int) -> Json:
    rounds: list[list[CaseResult]] = [[] for _ in range(trials)]
    for case in cases:
        theirs = {trial.key.number: (trial,) for trial in case.without_skill}
        for trial in case.with_skill:
            pair = CaseResult(case.case_id, (trial,), theirs.get(trial.key.number, ()))
            rounds[trial.key.number - 1].append(pair)
    per_trial = [compare(pairs).delta for pairs in rounds]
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
