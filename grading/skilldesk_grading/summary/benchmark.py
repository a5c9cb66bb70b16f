"""`benchmark.json`: the two arms side by side, in arc-skill-eval's shape with our additions."""

from datetime import UTC, datetime
from typing import Any

from skilldesk_grading.summary.rewards import suite_json
from skilldesk_grading.summary.scores import compare, pairs, skill_loading
from skilldesk_grading.summary.statistics import Estimate, delta_estimate, rate_estimate, verdict
from skilldesk_schemas.results.run import CaseResult, Run, TrialResult, tally_trials
from skilldesk_schemas.results.stored import DAMAGE, load_json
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


def benchmark_json(run: Run) -> Json:
    cases = list(run.cases().values())
    errors = [{"case_id": c.case_id, "message": message} for c in cases if (message := _error(c))]
    both, counts = compare(cases), tally_trials(run.results.values())
    replayed = run.agent == "replay"
    delta = delta_estimate(cases, replayed)
    return {
        "benchmark_version": "1",
        "run_id": run.id,
        "skill_name": run.skill_name,
        "generated_at": timestamp(datetime.now(UTC)),
        "errors": errors,
        "summary": {
            "total_cases": len(cases),
            "errored_cases": len(errors),
            "cases_with_delta": sum(compare([case]).delta is not None for case in cases),
            "with_skill_pass_rate": both.with_skill.rate,
            "without_skill_pass_rate": both.without_skill.rate,
            "delta": both.delta,
            "verdict": verdict(delta),
            "delta_interval": _interval(delta),
            "with_skill_interval": _interval(rate_estimate(cases, "with_skill", replayed)),
            "without_skill_interval": _interval(rate_estimate(cases, "without_skill", replayed)),
            "trials": run.trials,
            "baseline": run.baseline,
            "reused_trials": sum(bool(trial.reused_from) for trial in run.results.values()),
            "skill_loaded": dict(zip(("loaded", "of"), skill_loading(cases), strict=True)),
            "assertions_passing_in_both": sum(
                bool(ours.passed and theirs.passed) for c in cases for ours, theirs in pairs(c)
            ),
            "assertions_compared": both.with_skill.graded,
            "assertions_ungraded": counts.ungraded,
            "assertions_skipped": counts.skipped,
            **(_rewards_json(cases, delta) if run.kind == "task" else {}),
        },
        "cases": [_case_json(c) for c in cases if _sound(c.with_skill) and _sound(c.without_skill)],
        "metadata": {
            "runtime": RUNTIME,
            "agent": run.agent,
            "extensions": {
                "artifact_root": str(run.folder),
                "variants": ["with_skill", "without_skill"],
                "case_artifacts": {
                    case.case_id: {
                        trial.key.arm: _artifacts(trial)
                        for trial in (*case.with_skill[:1], *case.without_skill[:1])
                    }
                    for case in cases
                },
            },
        },
    }


def _rewards_json(cases: list[CaseResult], delta: Estimate | None) -> Json:
    ours = suite_json([trial for case in cases for trial in case.with_skill])
    theirs = suite_json([trial for case in cases for trial in case.without_skill])
    return {"with_skill": ours, "without_skill": theirs, "delta": delta.value if delta else None}


def _interval(estimate: Estimate | None) -> Json | None:
    return estimate._asdict() if estimate else None


def _sound(trials: tuple[TrialResult, ...]) -> list[TrialResult]:
    return [trial for trial in trials if not trial.error]


def _error(case: CaseResult) -> str | None:
    if not (case.with_skill and case.without_skill):
        return "the run stopped before both arms had ended"
    return next((t.error for t in (*case.with_skill, *case.without_skill) if t.error), None)


def _case_json(case: CaseResult) -> Json:
    ours, theirs = _sound(case.with_skill), _sound(case.without_skill)
    return {
        "case_id": case.case_id,
        "with_skill": summary_json([v for trial in ours for v in trial.verdicts]),
        "without_skill": summary_json([v for trial in theirs for v in trial.verdicts]),
        "delta": delta.value if (delta := delta_estimate([case])) else None,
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
