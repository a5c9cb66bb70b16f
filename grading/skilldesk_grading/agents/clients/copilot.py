"""GitHub Copilot CLI."""

import json
from typing import Any, ClassVar

from skilldesk_grading.agents.clients.preset import Invocation, Launch, Preset
from skilldesk_grading.agents.clients.recorder import Recorder, patched_files
from skilldesk_grading.core.clients import CLIENTS


class Copilot(Preset):
    title, program, package = CLIENTS["copilot"]
    forbids_questions = True
    drops_mcp_images = True
    tools: ClassVar = {
        "view": "read",
        "create": "write",
        "edit": "edit",
        "apply_patch": "edit",
        "bash": "bash",
    }
    mcp_tool = "{}-{}"

    def __init__(self, recorder: Recorder) -> None:
        super().__init__(recorder)
        self._patches: dict[str, list[tuple[str, str]]] = {}  # The files of those under way.

    def invocation(self, launch: Launch) -> Invocation:
        import certifi

        model, files = launch.model, {}
        arguments = ["--output-format=json", "--allow-all", "--no-auto-update", "--no-ask-user"]
        env = {
            "COPILOT_PROVIDER_TYPE": model.provider,
            "COPILOT_PROVIDER_BASE_URL": launch.url,
            "COPILOT_PROVIDER_API_KEY": launch.key,
            "COPILOT_MODEL": launch.model_name,
            "COPILOT_OFFLINE": "true",
            "COPILOT_ALLOW_ALL": "true",  # Also trusts the project's own skills and settings.
        }
        if not launch.network:  # The sandbox then has no CA roots, which it needs even for HTTP.
            files[".copilot/roots.pem"] = certifi.contents()
            env["SSL_CERT_FILE"] = f"{launch.home}/.copilot/roots.pem"
        if launch.instructions:
            files[".copilot/copilot-instructions.md"] = launch.instructions
        if launch.mcp_servers:
            servers = {
                s.name: {"type": "http", "url": s.url, "tools": ["*"]} for s in launch.mcp_servers
            }
            files[".copilot/mcp-config.json"] = json.dumps({"mcpServers": servers})
        if launch.system:  # It has no way to replace its own system prompt.
            files[".copilot/copilot-instructions.md"] = launch.system
            arguments.append("--available-tools=none")
        if model.effort:
            arguments.append(f"--reasoning-effort={model.openai_effort}")
        if model.max_output_tokens:
            env["COPILOT_PROVIDER_MAX_OUTPUT_TOKENS"] = str(model.max_output_tokens)
        return Invocation(arguments, env, files)

    def read(self, event: Any) -> None:
        recorder, data = self.recorder, event.get("data")
        match event["type"]:
            # A subagent's calls count as the agent's, but its words are no reply.
            case "assistant.message" if not event.get("agentId"):
                recorder.say(data["content"])
            case "tool.execution_start":
                self._start(data["toolCallId"], data["toolName"], data.get("arguments"))
            case "tool.execution_complete":
                self._complete(data["toolCallId"], data)
            case "session.error":
                recorder.fail(data["message"])
            case "result":
                self.session = event.get("sessionId", "")
                recorder.finish()

    def _start(self, id: str, name: str, input: Any) -> None:
        fields = input if isinstance(input, dict) else {"input": input}
        if name == "apply_patch" and (files := patched_files(fields.get("input"))):
            self._patches[id] = files
        else:
            self.recorder.call(id, name, input, fields.get("skill") if name == "skill" else None)

    def _complete(self, id: str, data: Any) -> None:
        error = data.get("error") or {}
        if error.get("code") in ("denied", "rejected"):
            self.recorder.fail(f"it was refused permission: {error['message']}")
        output = error.get("message") or data.get("result", {}).get("content", "")
        failed = not data["success"] or bool(data.get("shellExecution", {}).get("exitCode"))
        if id in self._patches:
            self.recorder.patch(id, self._patches.pop(id), output, failed)
        else:
            self.recorder.result(id, output, failed)
