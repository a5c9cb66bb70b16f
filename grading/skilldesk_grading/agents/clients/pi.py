"""pi."""

import json
import re
from typing import Any, ClassVar

from skilldesk_grading.agents.clients.preset import Invocation, Launch, Preset
from skilldesk_grading.agents.clients.recorder import text_in
from skilldesk_grading.core.clients import CLIENTS

_APIS = {"anthropic": "anthropic-messages", "openai": "openai-completions"}
# A trial changes neither its effort nor its tools, and gateways refuse the messages that would.
_PLAIN = {"supportsMidConvoEffort": False, "supportsMidConvoToolChanges": False}


class Pi(Preset):
    title, program, package = CLIENTS["pi"]
    oldest_version, oldest_node = (0, 80, 4), "22.19"
    tools: ClassVar = {name: name for name in ("read", "write", "edit", "bash")}
    mention = "/skill:{}"
    resume = "--session", "{}"

    _error: str | None = None  # Of the newest reply. pi may yet retry, and exits 0 either way.

    def invocation(self, launch: Launch) -> Invocation:
        providers = _providers(launch)
        # Without --approve, it ignores the project's own skills and settings.
        arguments = ["-p", "--mode", "json", "--approve"]
        if "anthropic" in providers:  # It takes the first that it knows.
            arguments += ["--models", ",".join(f"{p}/{launch.model_name}" for p in providers)]
        else:
            arguments += ["--provider", "skilldesk", "--model", launch.model_name]
        if launch.model.effort:
            arguments += ["--thinking", launch.model.effort]
        if launch.instructions:
            arguments += ["--append-system-prompt", launch.instructions]
        if launch.system:
            arguments += ["--no-tools", "--system-prompt", launch.system]
        settings = {
            "cacheWarming": "off",  # Its requests would be paid for, and counted as turns.
            "httpIdleTimeoutMs": 0,  # The proxy may be waiting out a rate limit.
            "retry": {"baseDelayMs": 500},
        }
        files = {
            ".pi/agent/models.json": json.dumps({"providers": providers}),
            ".pi/agent/settings.json": json.dumps(settings),
        }
        # It waits only for a server whose tools are `direct`.
        if servers := {s.name: {"url": s.url, "exposure": "direct"} for s in launch.mcp_servers}:
            files[".pi/agent/mcp.json"] = json.dumps({"mcpServers": servers})
        return Invocation(arguments, {"PI_OFFLINE": "1", "PI_TELEMETRY": "0"}, files)

    def read(self, event: Any) -> None:
        recorder = self.recorder
        match event["type"]:
            case "session":
                self.session = event["id"]
            case "message_end" if event["message"]["role"] == "assistant":
                self._reply(event["message"])
            case "tool_execution_start":
                name, input = event["toolName"], event["args"]
                skill = self._skill_at(input.get("path")) if name == "read" else None
                recorder.call(event["toolCallId"], name, input, skill)
            case "tool_execution_end":
                output = text_in(event["result"]["content"])
                recorder.result(event["toolCallId"], output, event["isError"])
            case "agent_settled":
                if self._error:
                    recorder.fail(self._error)
                recorder.finish()

    def _reply(self, message: Any) -> None:
        if message["stopReason"] in ("error", "aborted"):
            self._error = message.get("errorMessage") or "the model's reply broke off"
        else:
            self._error = None
            self.recorder.say("".join(block.get("text", "") for block in message["content"]))

    def _skill_at(self, path: object) -> str | None:
        """pi has no skill tool: the model reads the file."""
        found = re.search(rf"{re.escape(self.skills_folder)}/([^/]+)/SKILL\.md$", str(path))
        return found[1] if found else None


def _providers(launch: Launch) -> dict[str, dict[str, Any]]:
    """The entries of models.json, best first."""
    model, name = launch.model, launch.model_name
    provider: dict[str, Any] = {"baseUrl": launch.url, "apiKey": launch.key}
    limits = {"maxTokens": model.max_output_tokens} if model.max_output_tokens else {}
    known = {}
    if model.provider == "anthropic" and name.startswith("claude-"):
        # pi's own catalogue has most of these models' limits, and how each of them thinks.
        # Held to that, it would send any other its default model's, which the API may refuse.
        known["anthropic"] = provider | {"modelOverrides": {name: limits | {"compat": _PLAIN}}}
    # For a model that it does not know, pi assumes 128,000 tokens of context and 16,384 of output.
    entry = {"id": name, "input": ["text", "image"], **limits}
    if model.effort:
        levels = {"off": "none", "xhigh": "xhigh", "max": "max"}
        entry |= {"reasoning": True, "thinkingLevelMap": levels}
    return known | {"skilldesk": provider | {"api": _APIS[model.provider], "models": [entry]}}
