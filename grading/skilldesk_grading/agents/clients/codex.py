"""Codex."""

import json
from typing import Any, ClassVar

from skilldesk_grading.agents.clients.preset import Invocation, Launch, Preset
from skilldesk_grading.core.clients import CLIENTS

_KEY = "OPENAI_API_KEY"


class Codex(Preset):
    title, program, package = CLIENTS["codex"]
    tools: ClassVar = {"exec_command": "bash", "apply_patch": "edit"}
    mention = "${}"

    def invocation(self, launch: Launch) -> Invocation:
        settings: dict[str, str | bool] = {
            # The built-in provider would try a WebSocket seven times first.
            "model_provider": "skilldesk",
            "model_providers.skilldesk.name": "skilldesk",
            "model_providers.skilldesk.base_url": launch.url,
            "model_providers.skilldesk.env_key": _KEY,
            "model_providers.skilldesk.wire_api": "responses",
            "analytics.enabled": False,
            "check_for_update_on_startup": False,
        }
        if launch.model_name:
            settings["model"] = launch.model_name
        if launch.instructions:
            settings["developer_instructions"] = launch.instructions
        if not launch.network:  # Its search runs on the provider's side, past the sandbox.
            settings["web_search"] = "disabled"
        if effort := launch.model.effort:
            settings["model_reasoning_effort"] = "none" if effort == "off" else effort
        arguments = [
            "exec",
            "--json",
            "--skip-git-repo-check",
            "--dangerously-bypass-approvals-and-sandbox",
        ]
        config = "".join(
            f"{key} = {json.dumps(value, ensure_ascii=False)}\n" for key, value in settings.items()
        )
        return Invocation(arguments, {_KEY: launch.key}, {".codex/config.toml": config})

    def read(self, event: Any) -> None:
        recorder, item = self.recorder, event.get("item", {})
        match event["type"], item.get("type"):
            case "item.completed", "agent_message":
                recorder.say(item["text"])
            case "item.started", "command_execution":
                recorder.call(item["id"], "exec_command", {"command": item["command"]})
            case "item.completed", "command_execution":
                recorder.result(item["id"], item["aggregated_output"], item["exit_code"] != 0)
            case "turn.completed", _:
                recorder.finish()
            case "turn.failed", _:
                recorder.fail(event["error"]["message"])
