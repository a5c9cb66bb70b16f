"""Claude Code."""

import json
from typing import Any, ClassVar

from skilldesk_grading.agents.clients.preset import Invocation, Launch, Preset
from skilldesk_grading.agents.clients.recorder import text_in
from skilldesk_grading.core.clients import CLIENTS
from skilldesk_grading.core.trial import SkillCopy


class ClaudeCode(Preset):
    title, program, package = CLIENTS["claude-code"]
    skills_folder = ".claude/skills"
    tools: ClassVar = {
        "Read": "read",
        "Write": "write",
        "Edit": "edit",
        "NotebookEdit": "edit",
        "Bash": "bash",
    }
    mention = "/{}"
    heeds_paths = True

    def invocation(self, launch: Launch) -> Invocation:
        model = launch.model
        arguments = ["-p", "--output-format=stream-json", "--verbose"]
        env = {"CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1", "DISABLE_AUTOUPDATER": "1"}
        if not model.login:
            arguments.append("--dangerously-skip-permissions")
            env |= {"ANTHROPIC_BASE_URL": launch.url, "ANTHROPIC_API_KEY": launch.key}
            env["IS_SANDBOX"] = "1"  # Or it refuses to skip permissions as root.
        if launch.system:
            arguments += ["--tools=", f"--system-prompt={launch.system}"]
            env["CLAUDE_CODE_DISABLE_FILE_MENTIONS"] = "1"  # The agent's `@path` stays text.
        arguments += [f"--plugin-dir={folder}" for folder in launch.plugins]
        kind = {"type": "http", "alwaysLoad": True}  # Or it may ask the model before it connects.
        if servers := {server.name: {**kind, "url": server.url} for server in launch.mcp_servers}:
            arguments.append(f"--mcp-config={json.dumps({'mcpServers': servers})}")
        if launch.model_name:
            arguments.append(f"--model={launch.model_name}")
        if launch.instructions:
            arguments.append(f"--append-system-prompt={launch.instructions}")
        if not launch.network:  # Its search runs on the provider's side, past the sandbox.
            arguments.append("--disallowedTools=WebSearch,WebFetch")
        if model.effort == "off":
            env["MAX_THINKING_TOKENS"] = "0"
        elif model.effort:
            arguments.append(f"--effort={model.anthropic_effort}")
        if model.max_output_tokens:
            env["CLAUDE_CODE_MAX_OUTPUT_TOKENS"] = str(model.max_output_tokens)
        return Invocation(arguments, env)

    def read(self, event: Any) -> None:
        recorder = self.recorder
        if event["type"] in ("assistant", "user") and isinstance(event["message"]["content"], list):
            for block in event["message"]["content"]:
                self._block(
                    block,
                    is_own=event["type"] == "assistant" and not event.get("parent_tool_use_id"),
                )
        elif event["type"] == "system" and event["subtype"] == "init":
            recorder.offer(event["tools"])  # Its requests leave out those that must be looked up.
        elif event["type"] == "result":
            if denied := event.get("permission_denials"):
                recorder.fail(f"it was refused permission to use {denied[0]['tool_name']}")
            if event["is_error"]:  # `subtype` is `success` even then.
                recorder.fail(event.get("result") or event["subtype"])
            self.session = event.get("session_id", "")
            recorder.finish(event.get("result"))

    def name_of(self, skill: SkillCopy) -> str:
        own = skill.name if skill.plugin and skill.plugin.skill_path == "." else skill.folder
        return f"{skill.plugin.name}:{own}" if skill.plugin else skill.folder

    def _block(self, block: Any, is_own: bool) -> None:
        """A subagent's calls count as the agent's, but its words are no reply."""
        if block["type"] == "text" and is_own:
            self.recorder.say(block["text"])
        elif block["type"] == "tool_use":
            skill = block["input"].get("skill") if block["name"] == "Skill" else None
            self.recorder.call(block["id"], block["name"], block["input"], skill)
        elif block["type"] == "tool_result":
            output = text_in(block.get("content"))
            self.recorder.result(block["tool_use_id"], output, bool(block.get("is_error")))
