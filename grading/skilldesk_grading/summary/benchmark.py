"""`benchmark.json`: the skill and its baseline, in arc-skill-eval's shape with our additions."""

from collections.abc import Iterable
from datetime import UTC, datetime
from typing import Any

from skilldesk_grading.summary.comparison import Comparison, pooled
from skilldesk_grading.summary.measures import Loading
from skilldesk_grading.summary.pairing import compare_arms
from skilldesk_grading.summary.rewards import suite_json
from skilldesk_grading.summary.statistics import (
    Estimate,
    Pair,
    paired_trials,
    paired_verdicts,
    rate_estimate,
)
from skilldesk_schemas.results.run import (
    WITH_SKILL,
    WITHOUT_SKILL,
    Run,
    RunArm,
    TrialResult,
    Trials,
    tally_trials,
)
from skilldesk_schemas.results.stored import DAMAGE, load_json
from skilldesk_schemas.results.traits import traits_of
from skilldesk_schemas.results.verdicts import Verdict, tally
from skilldesk_schemas.results.writing import RUNTIME, Json, summary_json, timestamp

_PATHS = {
    "assistant_path": "assistant.md",
    "outputs_dir": "outputs",
    "timing_path": "timing.json",
    "grading_path": "grading.json",
    "trace_path": "trace.json",
    "tool_summary_path": "tool-summary.json",
    "context_manifest_path": "context-manifest.json",
}
_COPIED = {
    "timing.json": (
        "total_tokens",
        "duration_ms",
        "model",
        "thinking_level",
        "estimated_cost_usd",
        "context_window_tokens",
        "context_window_used_percent",
    ),
    "tool-summary.json": ("tool_call_count", "tool_error_count", "mcp_tool_call_count"),
    "context-manifest.json": ("attached_skills", "mcp_tools"),
}


def baseline_pairs(run: Run) -> dict[str, Pair]:
    """By case, the only two arms that arc's files know. Empty if the run has no baseline."""
    if (baseline := _baseline(run)) is None:
        return {}
    return {name: (c.main, c.arms[baseline.id]) for name, c in run.cases().items()}


def _baseline(run: Run) -> RunArm | None:
    """Without the skill, or with an earlier version of it."""
    found = (a for a in run.arms if a.id == WITHOUT_SKILL or (a.versus and a.reference))
    return next(found, None)


def benchmark_header(run: Run) -> Json:
    return {
        "benchmark_version": "1",
        "run_id": run.id,
        "skill_name": run.skill_name,
        "generated_at": timestamp(datetime.now(UTC)),
    }


def graded_in_both(cases: Iterable[Pair]) -> list[tuple[Verdict, Verdict]]:
    return [both for case in cases for two in paired_trials(case) for both in paired_verdicts(*two)]


def pooled_delta(cases: Iterable[Pair]) -> float | None:
    ours, theirs = _pooled_rates(graded_in_both(cases))
    return None if ours is None or theirs is None else ours - theirs


def _pooled_rates(both: list[tuple[Verdict, Verdict]]) -> tuple[float | None, float | None]:
    return tally(ours for ours, _ in both).rate, tally(theirs for _, theirs in both).rate


def benchmark_json(run: Run, *, rewarded: bool = False) -> Json:
    pairs, replayed = baseline_pairs(run), traits_of(run.agent).replays
    cases = list(pairs.values())
    ours, theirs = ([case[side] for case in cases] for side in (0, 1))
    other = _baseline(run)
    arms = WITH_SKILL, other.id if other else WITHOUT_SKILL
    trials = [trial for key, trial in run.results.items() if key.arm in arms]  # Every condition.
    errors = [{"case_id": name, "message": why} for name, c in pairs.items() if (why := _error(c))]
    both, counts, found = graded_in_both(cases), tally_trials(trials), compare_arms(cases, [run])
    delta = found.new_cases_delta if found else None
    rates, loading = _pooled_rates(both), Loading.of(trial for arm in ours for trial in arm)
    return {
        **benchmark_header(run),
        "errors": errors,
        "summary": {
            "total_cases": len(cases),
            "errored_cases": len(errors),
            "cases_with_delta": sum(pooled_delta([case]) is not None for case in cases),
            "with_skill_pass_rate": rates[0],
            "without_skill_pass_rate": rates[1],
            "delta": pooled_delta(cases),
            "on_these_cases": on_these_cases_json(found),
            "verdict": found.new_cases_decision if found else "inconclusive",
            "delta_interval": _interval(delta),
            "with_skill_interval": _interval(rate_estimate(ours, replayed)),
            "without_skill_interval": _interval(rate_estimate(theirs, replayed)),
            "trials": run.trials,
            "baseline": other.versus if other and other.versus else run.baseline,
            "reused_trials": sum(bool(trial.reused_from) for trial in trials),
            "skill_loaded": {"loaded": loading.loaded, "of": loading.offered},
            "assertions_passing_in_both": sum(bool(a.passed and b.passed) for a, b in both),
            "assertions_compared": len(both),
            "assertions_ungraded": counts.ungraded,
            "assertions_skipped": counts.skipped,
            **(_rewards_json(cases, delta) if rewarded else {}),
        },
        "cases": [_case_json(name, c, run) for name, c in pairs.items() if all(map(_sound, c))],
        "metadata": {
            "runtime": RUNTIME,
            "agent": run.agent,
            "extensions": {
                "artifact_root": str(run.folder),
                "variants": list(arms),
                "case_artifacts": {
                    name: {arm[0].key.arm: _artifacts(arm[0]) for arm in case if arm}
                    for name, case in pairs.items()
                },
            },
        },
    }


def on_these_cases_json(found: Comparison | None) -> Json:
    if not found:
        return {"verdict": "inconclusive", "p_value": 1.0, "low": -1.0, "high": 1.0}
    bounds = {"low": found.delta.low, "high": found.delta.high}
    return {"verdict": found.decision, "p_value": found.p.two_sided, **bounds}


def _rewards_json(cases: list[Pair], delta: Estimate | None) -> Json:
    ours, theirs = (suite_json([t for case in cases for t in case[side]]) for side in (0, 1))
    return {"with_skill": ours, "without_skill": theirs, "delta": delta.value if delta else None}


def _interval(estimate: Estimate | None) -> Json | None:
    return estimate._asdict() if estimate else None


def _sound(trials: Trials) -> list[TrialResult]:
    return [trial for trial in trials if not trial.error]


def _error(case: Pair) -> str | None:
    if not all(case):
        return "the run stopped before both arms had ended"
    return next((t.error for arm in case for t in arm if t.error), None)


def _case_json(case_id: str, case: Pair, run: Run) -> Json:
    ours, theirs = map(_sound, case)
    return {
        "case_id": case_id,
        "with_skill": summary_json([v for trial in ours for v in trial.verdicts]),
        "without_skill": summary_json([v for trial in theirs for v in trial.verdicts]),
        "delta": pooled(found.shown) if (found := compare_arms([case], [run])) else None,
        "assertions": [
            {
                "index": index,
                "text": a.text,
                "with_skill": a.passed,
                "without_skill": b.passed,
                "discriminates": None not in (a.passed, b.passed) and a.passed != b.passed,
            }
            for index, (a, b) in enumerate(zip(ours[0].verdicts, theirs[0].verdicts, strict=False))
        ],
    }


def _artifacts(trial: TrialResult) -> Json:
    described: dict[str, Any] = {key: str(trial.folder / name) for key, name in _PATHS.items()}
    for name, keys in _COPIED.items():
        try:
            data = load_json(trial.folder / name)
            described |= {key: data[key] for key in keys}
        except DAMAGE:  # Deleted since it was written; the verdicts still stand.
            described |= dict.fromkeys(keys)
    return described
