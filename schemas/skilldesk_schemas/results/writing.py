"""Results as JSON, in arc-skill-eval's shapes with our additions."""

from dataclasses import asdict
from datetime import datetime
from typing import Any

from skilldesk_schemas.results.run import Reward, TrialResult, Usage
from skilldesk_schemas.results.verdicts import Verdict, tally

RUNTIME = "skilldesk"
Json = dict[str, Any]


def timestamp(moment: datetime) -> str:
    return moment.isoformat(timespec="milliseconds").replace("+00:00", "Z")


def usage_json(usage: Usage) -> Json:
    tokens = asdict(usage) | {"total_tokens": usage.total_tokens}
    cost = tokens.pop("cost_usd")
    if usage.complete:
        del tokens["complete"]
    return {"estimated_cost_usd": cost if usage.is_known else None, "token_usage": tokens}


def summary_json(verdicts: tuple[Verdict, ...] | list[Verdict]) -> Json:
    counts = tally(verdicts)
    soft = sum(verdict.soft and verdict.status == "failed" for verdict in verdicts)
    return {
        "passed": counts.passed,
        "failed": counts.failed - soft,
        "soft_failed": soft,
        "total": counts.graded,
        "pass_rate": counts.rate,
        "ungraded": counts.ungraded,
        "skipped": counts.skipped,
    }


def grading_json(result: TrialResult, judge: Json | None) -> Json:
    return {
        "case_id": result.key.case_id,
        "assertion_results": [verdict_json(verdict) for verdict in result.verdicts],
        **({"judge_model": judge} if judge else {}),
        "summary": summary_json(result.verdicts),
        "error": result.error,
        "skill_loaded": result.skill_loaded,
        "judge_usage": usage_json(result.judge_usage),
        **({"user_usage": usage_json(result.user_usage)} if result.user_usage.has_calls else {}),
        **({"wasted_usage": usage_json(result.wasted)} if result.wasted.total_tokens else {}),
        "fingerprint": result.fingerprint._asdict() if result.fingerprint else None,
        "inputs": result.inputs,
        "reused_from": result.reused_from,
        **(reward_json(result.reward) if result.reward else {}),
        **({"reward_remarks": r.remarks} if (r := result.reward) and r.remarks else {}),
    }


def reward_json(reward: Reward) -> Json:
    return {
        "reward": reward.value,
        "reward_state": reward.state,
        "reward_source": reward.source,
        "rewards": dict(reward.values),
        "tests": [asdict(test) for test in reward.tests],
    }


def verdict_json(verdict: Verdict) -> Json:
    written = verdict.assertion
    extras = {
        "severity": written.get("severity") if isinstance(written, dict) else None,
        "soft": verdict.soft,
        "score": verdict.score,
        "scoreScale": verdict.scale,
        "turn": verdict.turn,
        "note": verdict.note,
        "unanswered": verdict.unanswered,
    }
    return {
        "text": verdict.text,
        "passed": verdict.passed,
        "status": verdict.status,
        "evidence": verdict.evidence,
        "assertion": written,
        **{key: value for key, value in extras.items() if value},
    }
