"""Gemini CLI."""

import json
import re
from typing import Any, ClassVar

from skilldesk_grading.agents.clients.preset import Invocation, Launch, Preset
from skilldesk_grading.agents.clients.recorder import Recorder
from skilldesk_grading.core.clients import CLIENTS

_SHELL = "run_shell_command"
_FAILED = r"\n(Exit Code|Signal): \S+(\n(Signal|Background PIDs|Process Group PGID): .*)*\Z"
_THINKING_LEVELS = {"minimal": "MINIMAL", "low": "LOW", "medium": "MEDIUM"}


class Gemini(Preset):
    """Its events hold what a terminal would show of a result: no file's text, and no exit code.

    So results come from its requests, which hold its subagents' calls too.
    """

    title, program, package = CLIENTS["gemini"]
    forbids_questions = True
    tools: ClassVar = {
        "read_file": "read",
        "write_file": "write",
        "replace": "edit",
        _SHELL: "bash",
    }
    mcp_tool = "mcp_{}_{}"

    def __init__(self, recorder: Recorder) -> None:
        super().__init__(recorder)
        self._text = ""  # Of the message that is coming in.
        self._called: set[str] = set()
        self._answered: set[str] = set()
        self._shown: list[Any] = []  # The results' events, for those that no request holds.
        self._last_error = "it gave no reason"

    def invocation(self, launch: Launch) -> Invocation:
        model, generation = launch.model, dict[str, Any]()
        if model.max_output_tokens:
            generation["maxOutputTokens"] = model.max_output_tokens
        if model.effort:
            level = _THINKING_LEVELS.get("minimal" if model.effort == "off" else model.effort)
            generation["thinkingConfig"] = {"thinkingLevel": level or "HIGH"}
        override = {
            "match": {"overrideScope": "core"},
            "modelConfig": {"generateContentConfig": generation},
        }
        settings = {
            "security": {"auth": {"selectedType": "gemini-api-key"}},
            "privacy": {"usageStatisticsEnabled": False},
            "general": {"enableAutoUpdate": False, "enableAutoUpdateNotification": False},
            # Both run on the provider's side, past the sandbox.
            "tools": {"exclude": [] if launch.network else ["google_web_search", "web_fetch"]},
            # Its file tools reach only the workspace, and the skills that it activated itself.
            "context": {"includeDirectories": launch.inlined},
            "modelConfigs": {"customOverrides": [override]},
        }
        if servers := {s.name: {"type": "http", "url": s.url} for s in launch.mcp_servers}:
            settings["mcpServers"] = servers
        if launch.system:
            settings |= {"tools": {"core": []}, "skills": {"enabled": False}}
        files = {".gemini/settings.json": json.dumps(settings)}
        if launch.instructions:
            files[".gemini/GEMINI.md"] = launch.instructions
        env = {
            "GOOGLE_GEMINI_BASE_URL": launch.url,
            "GEMINI_API_KEY": launch.key,
            "GEMINI_CLI_TRUST_WORKSPACE": "true",
            "GEMINI_CLI_NO_RELAUNCH": "true",  # Or it starts a second Node, with a larger heap.
        }
        if launch.system:
            files[".gemini/judge.md"] = launch.system
            env["GEMINI_SYSTEM_MD"] = f"{launch.home}/.gemini/judge.md"
        named = [f"--model={launch.model_name}"] if launch.model_name else []
        return Invocation(["--output-format=stream-json", "--yolo", *named], env, files)

    def read(self, event: Any) -> None:
        match event["type"]:
            case "init":
                self.session = event.get("session_id", "")
                if event["model"].startswith("auto"):
                    self.router = event["model"]
            case "message" if event["role"] == "assistant":
                self._text += event["content"]
            case "tool_use":
                self._call(event["tool_id"], event["tool_name"], event["parameters"])
            case "tool_result":
                self._shown.append(event)
                if (error := event.get("error")) and error["type"] == "policy_violation":
                    self.recorder.fail(f"it refused its agent permission: {error['message']}")
            case "error":  # Only `result` says whether it was final.
                self._last_error = event["message"]
            case "result":
                self._end_message()
                for shown in self._shown:
                    failed = shown["status"] != "success"
                    self._result(shown["tool_id"], shown.get("output", ""), failed)
                if event["status"] != "success":
                    self.recorder.fail(event.get("error", {}).get("message") or self._last_error)
                self.recorder.finish()

    def read_request(self, body: Any) -> None:
        self._end_message()  # Gemini may ask again, for a reply that takes its place.
        parts = [part for content in body.get("contents", ()) for part in content["parts"]]
        asked = {}
        for part in parts:
            if call := part.get("functionCall"):
                asked[call.get("id")] = call.get("args", {})
            elif result := part.get("functionResponse"):
                name, response = result["name"], result["response"]
                id = f"{name}__{result['id'].removeprefix(f'{name}__')}"
                self._call(id, name, asked.get(result["id"], {}))
                output = _unwrapped(str(response.get("error") or response.get("output", "")))
                exited = name == _SHELL and re.search(_FAILED, output) is not None
                self._result(id, output, exited or "error" in response)

    def _call(self, id: str, name: str, input: Any) -> None:
        if id not in self._called:
            self._called.add(id)
            self._end_message()
            skill = input.get("name") if name == "activate_skill" else None
            self.recorder.call(id, name, input, skill)

    def _result(self, id: str, output: str, failed: bool) -> None:
        if id not in self._answered:
            self._answered.add(id)
            self.recorder.result(id, output, failed)

    def _end_message(self) -> None:
        self.recorder.say(self._text)
        self._text = ""


def _unwrapped(output: str) -> str:
    return re.sub(r"\A<untrusted_context[^>]*>\n|\n</untrusted_context>\Z", "", output)
