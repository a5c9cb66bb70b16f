"""Codex."""

import json
import re
import shlex
from typing import Any, ClassVar
from urllib.parse import unquote, urlsplit

from skilldesk_grading.agents.clients.preset import Invocation, Launch, Preset
from skilldesk_grading.agents.clients.recorder import Recorder, patched_files, text_in
from skilldesk_grading.core.clients import CLIENTS

_KEY = "OPENAI_API_KEY"
_SHELL = r"(.*/)?(ba|z|da)?sh"
# With approvals off, it still rejects `rm -f` unless a rule allows the program that would run it.
_MAY_REMOVE = [
    folder + program
    for folder in ("", "/bin/", "/usr/bin/")
    for program in ("rm", "sudo", "env", "trap", "bash", "sh", "zsh")
]
_RULES = f'prefix_rule(pattern=[{json.dumps(_MAY_REMOVE)}], decision="allow")\n'
# Codex logs this where it would have asked its user. No event shows it.
_REJECTED = r'^\S+ ERROR codex_core::tools::router: .*?Rejected\(\\"(`.*` rejected: .*?)\\"\)'
_STARTED = r"(.*\n)?Wall time: |exec_command failed: CreateProcess"  # A result with events.
_STREAMED = r"exec_command|apply_patch|mcp__\w+|spawn_agent"

# No setting takes away `apply_patch` or `exec`. Without its host, `exec` runs nothing.
_TOOL_FEATURES = ("shell_tool", "view_image", "goals", "sleep_tool", "code_mode_host")
_AS_A_JUDGE: dict[str, Any] = {
    **{f"features.{feature}": False for feature in _TOOL_FEATURES},
    "agents.enabled": False,
    "tools.experimental_request_user_input.enabled": False,
    "skills.include_instructions": False,
    "include_environment_context": False,
    "include_permissions_instructions": False,
}


class Codex(Preset):
    """Its events leave out some calls. Its requests and its session logs fill the gaps."""

    title, program, package = CLIENTS["codex"]
    tools: ClassVar = {"exec_command": "bash", "apply_patch": "edit", "view_image": "read"}
    mention = "${}"
    resume = "resume", "{}", "-"
    logs = ".codex/sessions/*/*/*/*.jsonl"

    def __init__(self, recorder: Recorder) -> None:
        super().__init__(recorder)
        self._from_logs: set[tuple[str, str]] = set()  # They hold the earlier turns too.
        self._running: dict[str, str] = {}  # Commands, by their item's id.
        self._answered: set[str] = set()

    def invocation(self, launch: Launch) -> Invocation:
        settings: dict[str, Any] = {
            "allow_login_shell": False,  # /etc/profile would reset PATH, and drop the mocks.
            "features.plugins": False,  # It would download its marketplace at each start.
            "analytics.enabled": False,
            "check_for_update_on_startup": False,
        }
        if launch.model_name:
            settings["model"] = launch.model_name
        if launch.instructions:
            settings["developer_instructions"] = launch.instructions
        if not launch.network:  # Its search runs on the provider's side, past the sandbox.
            settings["web_search"] = "disabled"
        if effort := launch.model.openai_effort:
            settings["model_reasoning_effort"] = effort
        for server in launch.mcp_servers:  # It waits only for a server that is required.
            settings[f"mcp_servers.{server.name}"] = {"url": server.url, "required": True}
        if launch.system:
            settings |= _AS_A_JUDGE | {"instructions": launch.system}
        arguments = ["exec", "--json", "--skip-git-repo-check"]
        if launch.model.login:
            return Invocation([*arguments, *config_flags(settings)], {})
        # The built-in provider would try a WebSocket seven times first.
        provider = {"name": "skilldesk", "base_url": launch.url, "env_key": _KEY}
        settings |= {"model_provider": "skilldesk", "model_providers.skilldesk": provider}
        arguments += ["--dangerously-bypass-approvals-and-sandbox", *config_flags(settings)]
        return Invocation(arguments, {_KEY: launch.key}, {".codex/rules/default.rules": _RULES})

    def offered(self, names: list[str]) -> list[str]:
        nested = list(self.tools) if "exec" in names else []  # Its JavaScript can call these.
        return ["write", *super().offered([*nested, *names])]

    def read(self, event: Any) -> None:
        """An `error` event may be a retry or a warning. Only `turn.failed` is final."""
        match event["type"]:
            case "thread.started":
                self.session = event["thread_id"]  # Each subagent has another.
            case "item.started" if event["item"]["type"] == "command_execution":
                self._start_command(event["item"]["id"], _script(event["item"]["command"]))
            case "item.completed":
                self._completed(event["item"])
            case "turn.completed":
                if self.recorder.is_empty:
                    self.recorder.fail("the model's answer was empty")
                self.recorder.finish()
            case "turn.failed":
                self.recorder.fail(event["error"]["message"])
            case "event_msg" if event["payload"]["type"] == "item_completed":
                self._logged(event["payload"]["item"], event["payload"]["thread_id"])

    def read_request(self, body: Any) -> None:
        calls = {}
        for item in body.get("input", ()):
            kind, id = item.get("type"), item.get("call_id")
            if kind in ("function_call", "custom_tool_call"):
                calls[id] = item
            elif kind == "tool_search_call" and id not in self._answered:
                self._answered.add(id)
                self._whole_call(id, "tool_search", item["arguments"])
            elif id in calls and id not in self._answered:
                self._answered.add(id)
                self._sent_back(id, calls[id], text_in(item["output"]))

    def read_stderr(self, text: str) -> None:
        if rejected := re.search(_REJECTED, text, re.MULTILINE):
            self.recorder.fail(f"it refused its agent permission: {rejected[1]}")

    def _completed(self, item: Any) -> None:
        id, failed = item["id"], item.get("status") in ("failed", "declined")
        match item["type"]:
            case "agent_message":
                self.recorder.say(item["text"])
            case "command_execution":
                self._end_command(id, _script(item["command"]), item)
                if item["status"] == "declined":
                    self.recorder.fail(f"it was refused permission to run {item['command']}")
            case "file_change":
                self.recorder.patch(
                    id, [(c["kind"], c["path"]) for c in item["changes"]], "", failed
                )
            case "mcp_tool_call":
                self._mcp_call(item)
            case "web_search":
                self._whole_call(id, "web_search", {"query": item["query"]})
            case "collab_tool_call" if item["tool"] == "spawn_agent":
                self._whole_call(id, "spawn_agent", {"prompt": item["prompt"]}, "", failed)

    def _sent_back(self, id: str, call: Any, output: str) -> None:
        """Record a call that got no event: one that Codex could not start, or a lesser tool's."""
        name, text = call["name"], call.get("input", call.get("arguments"))
        namespace = call.get("namespace") or ""
        if name == "apply_patch" and output.startswith("apply_patch verification failed"):
            self.recorder.patch(id, patched_files(text), output, True)
        elif name == "exec_command":
            if not re.match(_STARTED, output):
                input = _arguments(text)
                command = input.get("cmd") if isinstance(input, dict) else None
                self._whole_call(id, name, {"command": command} if command else input, output, True)
        elif name == "view_image":
            if "[input_image]" not in output:
                self._whole_call(id, name, _arguments(text), output, True)
        elif name == "exec":
            failed = output.startswith("Script failed")
            if failed or not re.search(rf"\btools\.({_STREAMED}|view_image)\(", text):
                self._whole_call(id, name, {"code": text}, output, failed)
        elif not (re.fullmatch(_STREAMED, name) or namespace.startswith("mcp__")):
            self._whole_call(id, name, _arguments(text), output, output.startswith("unsupported"))

    def _logged(self, item: Any, thread: str) -> None:
        """Only the logs have a subagent's work, viewed images and where a patch moved a file."""
        id, is_own = item["id"], thread == self.session
        if (thread, id) in self._from_logs:
            return
        self._from_logs.add((thread, id))
        match item["type"]:
            case "ImageView":
                self._whole_call(id, "view_image", {"path": unquote(urlsplit(item["path"]).path)})
            case "CommandExecution":
                script = _script(shlex.join(item["command"]))
                if not is_own:
                    self._end_command(id, script, item)
                elif left := next((i for i, s in self._running.items() if s == script), None):
                    self._end_command(left, script, item)  # Such as a server, ended with Codex.
            case "FileChange":
                changes = item["changes"].items()
                files = [] if is_own else [(change["type"], path) for path, change in changes]
                files += [("add", c["move_path"]) for _, c in changes if c.get("move_path")]
                self.recorder.patch(id, files, "", item["status"] != "completed")
            case "McpToolCall" if not is_own:
                self._mcp_call(item)

    def _start_command(self, id: str, script: str) -> None:
        self._running[id] = script
        self.recorder.call(id, "exec_command", {"command": script})

    def _end_command(self, id: str, script: str, item: Any) -> None:
        if id not in self._running:
            self._start_command(id, script)
        del self._running[id]
        self.recorder.result(id, item.get("aggregated_output") or "", item.get("exit_code") != 0)

    def _mcp_call(self, item: Any) -> None:
        error, result = item.get("error"), item.get("result") or {}
        output = error["message"] if error else text_in(result.get("content"))
        name, failed = f"mcp__{item['server']}__{item['tool']}", item["status"] != "completed"
        self._whole_call(item["id"], name, item["arguments"], output, failed)

    def _whole_call(
        self, id: str, name: str, input: Any, output: str = "", failed: bool = False
    ) -> None:
        self.recorder.call(id, name, input)
        self.recorder.result(id, output, failed)


def config_flags(settings: dict[str, Any]) -> list[str]:
    return [f"--config={key}={_toml(value)}" for key, value in settings.items()]


def _toml(value: Any) -> str:
    """JSON's spelling is TOML's too, but for tables, surrogate pairs and DEL."""
    if isinstance(value, dict):
        return f"{{{','.join(f'{_toml(key)}={_toml(item)}' for key, item in value.items())}}}"
    if isinstance(value, list):
        return f"[{','.join(map(_toml, value))}]"
    return json.dumps(value, ensure_ascii=False).replace("\x7f", "\\u007f")


def _script(command: str) -> str:
    """What the model wrote, without the `bash -c` that Codex quotes it for."""
    try:
        shell, flag, script = shlex.split(command)
    except ValueError:
        return command
    return script if re.fullmatch(_SHELL, shell) and flag in ("-c", "-lc") else command


def _arguments(text: str) -> Any:
    try:
        return json.loads(text)
    except ValueError:  # The model's mistake, which Codex has told it of.
        return text
