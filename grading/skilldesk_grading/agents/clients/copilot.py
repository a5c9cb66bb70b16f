"""GitHub Copilot CLI."""

from typing import Any, ClassVar

from skilldesk_grading.agents.clients.preset import Invocation, Launch, Preset
from skilldesk_grading.core.clients import CLIENTS


class Copilot(Preset):
    title, program, package = CLIENTS["copilot"]
    tools: ClassVar = {
        "view": "read",
        "create": "write",
        "edit": "edit",
        "apply_patch": "edit",
        "bash": "bash",
    }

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
        if launch.system:  # It has no way to replace its own system prompt.
            files[".copilot/copilot-instructions.md"] = launch.system
            arguments.append("--available-tools=none")
        if model.effort:
            arguments.append(f"--reasoning-effort={model.effort.replace('off', 'none')}")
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
                name, input = data["toolName"], data.get("arguments")
                skill = input.get("skill") if name == "skill" and isinstance(input, dict) else None
                recorder.call(data["toolCallId"], name, input, skill)
            case "tool.execution_complete" if data["success"]:
                failed = bool(data.get("shellExecution", {}).get("exitCode"))
                recorder.result(data["toolCallId"], data["result"]["content"], failed)
            case "tool.execution_complete":
                error = data["error"]
                recorder.result(data["toolCallId"], error["message"], True)
                if error.get("code") in ("denied", "rejected"):
                    recorder.fail(f"it was refused permission: {error['message']}")
            case "session.error":
                recorder.fail(data["message"])
            case "result":
                recorder.finish()
