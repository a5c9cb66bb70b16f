"""A trial's JSON artifacts, in arc-skill-eval's shapes with our additions."""

import posixpath
from collections import Counter
from dataclasses import asdict
from datetime import timedelta

from skilldesk_grading.core.messages import message_json
from skilldesk_grading.core.model import ModelChoice
from skilldesk_grading.core.outcome import Outcome
from skilldesk_grading.core.trial import Trial
from skilldesk_grading.graders.assertions.external import external_calls
from skilldesk_grading.models.prices import context_window
from skilldesk_schemas.formats.mcp_mocks import PREFIX
from skilldesk_schemas.formats.setup import setup_digest
from skilldesk_schemas.results.trace import Call
from skilldesk_schemas.results.writing import RUNTIME, Json, timestamp, usage_json


def timing_json(trial: Trial, outcome: Outcome) -> Json:
    record = outcome.record
    window = context_window(trial.model) if trial.model else None
    counted = record.usage.is_known
    return {
        "total_tokens": record.usage.total_tokens if counted else None,
        "duration_ms": outcome.duration_ms,
        "model": model_json(trial.model),
        "thinking_level": trial.model.effort if trial.model else None,
        **usage_json(record.usage),
        "context_window_tokens": window,
        "context_window_used_percent": 100 * record.context_tokens / window
        if window and counted
        else None,
        "turns": record.turns,
        **({"waited_ms": round(record.waited_s * 1000)} if record.waited_s else {}),
        "stop_reason": record.stop_reason,
        "skill_calls": len(record.skill_calls),
        "skill_failures": sum(call.failed for call in record.skill_calls),
    }


def tool_summary_json(outcome: Outcome) -> Json:
    calls, seen = outcome.record.calls, _observations(outcome)
    of_mcp = sorted(call.tool for call in calls if call.tool.startswith(PREFIX))
    return {
        "tool_call_count": len(calls),
        "tool_result_count": len(calls),
        "tool_error_count": sum(call.is_error for call in calls),
        "bash_command_count": len(seen["bashCommands"]),
        "skill_read_count": len(seen["skillReads"]),
        "file_touch_count": len(seen["touchedFiles"]),
        "external_call_count": len(seen["externalCalls"]),
        "mcp_tool_call_count": len(of_mcp),
        "tool_calls_by_name": dict(Counter(sorted(call.tool for call in calls))),
        "skill_reads_by_name": dict(Counter(sorted(r["skillName"] for r in seen["skillReads"]))),
        "mcp_tool_calls_by_name": dict(Counter(of_mcp)),
        "written_files": seen["writtenFiles"],
        "edited_files": seen["editedFiles"],
        "external_calls": [
            {key: value for key, value in call.items() if key != "toolCallId"}
            for call in seen["externalCalls"]
        ],
    }


def manifest_json(trial: Trial, outcome: Outcome) -> Json:
    record = outcome.record
    ambient = ("extensions", "skills", "prompt_templates", "themes", "context_files")
    tools = [
        {"name": name, "source": "mcp" if name.startswith(PREFIX) else "builtin"}
        for name in record.tools
    ]
    return {
        "runtime": RUNTIME,
        "mode": "isolated",
        "attached_skills": [
            {
                "name": skill.name,
                "path": skill.location(outcome.skills_folder),
                "role": skill.role,
                "attach": "inline"
                if skill.inline or skill.folder in record.skills_in_prompt
                else "catalogue",
            }
            for skill in trial.skills
        ],
        "available_tools": tools,
        "active_tools": list(outcome.record.tools),
        "mcp_tools": [tool for tool in tools if tool["source"] == "mcp"],
        "mcp_servers": sorted(
            {tool.server for tool in trial.mcp_mocks} | {each.name for each in trial.mcp_servers}
        ),
        "ambient": dict.fromkeys(ambient, False),
        "agent": trial.agent,
        **({"agent_version": record.agent_version} if record.agent_version else {}),
        "sandbox": trial.sandbox.name,
        "network": trial.sandbox.network,
        "condition": trial.key.condition,
        "shift": asdict(trial.shift) if trial.shift else None,
    }


def trace_json(trial: Trial, outcome: Outcome, source: str, session: str) -> Json:
    record, finished = outcome.record, outcome.started + timedelta(milliseconds=outcome.duration_ms)
    items = outcome.workspace.items
    return {
        "identity": {
            "runtime": RUNTIME,
            "source": {
                "kind": "local",
                "input": source,
                "repositoryRoot": source,
                "displayName": trial.skill_name,
                "resolvedRef": None,
                "git": None,
            },
            "skill": {
                "name": trial.skill_name,
                "relativeSkillDir": ".",
                "profile": "repo-mutation",
                "targetTier": 1,
            },
            "case": {
                "caseId": trial.key.case_id,
                "kind": "execution",
                "lane": "execution-deterministic",
                "prompt": trial.prompt,
            },
            "model": model_json(trial.model),
        },
        "timing": {
            "startedAt": timestamp(outcome.started),
            "finishedAt": timestamp(finished),
            "durationMs": outcome.duration_ms,
        },
        "observations": _observations(outcome),
        **({"conversation": _conversation(trial, outcome)} if trial.conversation.goes_on else {}),
        "workspace": {
            "root": outcome.root,
            "setup": setup_digest(trial.setup, trial.mcp_mocks),
            "changes": outcome.changes,
            "complete": outcome.workspace.complete,
            "entries": len(items),
            "modes": {
                path: f"{item.permissions:o}"
                for path, item in items.items()
                if item.executable or item.mode is not None
            },
            "notStored": {
                path: {"kind": item.kind, "size": item.size, "target": item.target}
                for path, item in items.items()
                if item.kind != "folder" and item.content is None
            },
        },
        "raw": {
            "sessionId": session,
            "system": record.system,
            "messages": [message_json(message) for message in record.messages],
            **({"said": record.all_said} if len(record.all_said) > 1 else {}),
            "calls": [_call_json(call) for call in record.calls],
            "skillCalls": [asdict(call) for call in record.skill_calls],
            "callsSeen": record.calls_seen,
            "runtimeEvents": [],
            "telemetryEntries": [],
        },
    }


def _conversation(trial: Trial, outcome: Outcome) -> Json:
    return {
        "scripted": trial.conversation.turns,
        "user": trial.conversation.user,
        "userModel": model_json(trial.user_model),
        "endedBy": outcome.ended_by,
        "turns": [turn._asdict() for turn in outcome.record.conversation],
    }


def _observations(outcome: Outcome) -> Json:
    calls = outcome.record.calls
    touches = [call for call in calls if call.tool in ("write", "edit") and not call.is_error]
    return {
        "assistantText": outcome.record.reply,
        "toolCalls": [_named(call) | {"inputSummary": call.summary[:240]} for call in calls],
        "toolResults": [_named(call) | {"isError": call.is_error} for call in calls],
        "bashCommands": [call.summary for call in calls if call.tool == "bash"],
        "writtenFiles": list(dict.fromkeys(c.summary for c in touches if c.tool == "write")),
        "editedFiles": list(dict.fromkeys(c.summary for c in touches if c.tool == "edit")),
        "touchedFiles": [_named(call) | _paths(outcome.root, call.summary) for call in touches],
        "skillReads": [
            {"toolCallId": call.id, "skillName": folder}
            | _paths(outcome.root, f"{outcome.skills_folder}/{folder}/SKILL.md")
            for call in calls
            for folder in call.skills_read
        ],
        "externalCalls": [
            {"toolCallId": call.id} | {k: v for k, v in external._asdict().items() if v}
            for call in calls
            for external in external_calls(call)
        ],
    }


def _call_json(call: Call) -> Json:
    return {key: value for key, value in asdict(call).items() if key != "native" or value}


def _named(call: Call) -> Json:
    return {"toolCallId": call.id, "toolName": call.tool}


def _paths(root: str, path: str) -> Json:
    return {"path": path, "absolutePath": posixpath.normpath(posixpath.join(root, path))}


def model_json(model: ModelChoice | None) -> Json | None:
    if model is None:
        return None
    judged_by = {"client": model.client, "client_version": model.client_version}
    return {"provider": model.provider, "id": model.name, **(judged_by if model.sandbox else {})}
