"""OpenCode."""

import json
import re
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, suppress
from shlex import join
from typing import Any, ClassVar

from skilldesk_grading.agents.clients.preset import Invocation, Launch, Preset
from skilldesk_grading.agents.clients.recorder import Recorder, patched_files, text_in
from skilldesk_grading.core.clients import CLIENTS
from skilldesk_grading.core.model import ModelChoice
from skilldesk_grading.models.upstream import tool_names
from skilldesk_grading.sandbox.protocol import FileError, Sandbox

_CONFIG = ".config/opencode"
_SWITCHED_OFF = ("AUTOUPDATE", "MODELS_FETCH", "LSP_DOWNLOAD", "DEFAULT_PLUGINS")
# A refusal has no code of its own, only these words.
_REFUSALS = ("The user rejected permission", "The user has specified a rule which prevents")
# With these files, it takes its plugin SDK as installed and does not ask npm for it.
_INSTALLED = {
    f"{_CONFIG}/node_modules/.keep": "",
    f"{_CONFIG}/package-lock.json": json.dumps(
        {"packages": {"": {"dependencies": {"@opencode-ai/plugin": "*"}}}}
    ),
}
# Over Chat Completions it sends `max_tokens`, which these models of OpenAI's refuse.
_REASONING_MODELS = r"gpt-[5-9]|o\d"
_RENAME_LIMIT = """export default async () => ({
  "chat.params": async (_, params) => {
    params.options.max_completion_tokens = params.maxOutputTokens
    params.maxOutputTokens = undefined
  },
})
"""
# It makes these in a project that has their folders, and adds `$schema` to a project's settings.
_LITTER = (
    ".git/opencode",
    *(".opencode/.gitignore", ".opencode/node_modules"),
    *(".opencode/package.json", ".opencode/package-lock.json"),
)
_SETTINGS = (
    "opencode.json",
    "opencode.jsonc",
    ".opencode/opencode.json",
    ".opencode/opencode.jsonc",
)
_SCHEMA = b'{\n  "$schema": "https://opencode.ai/config.json",'
_MAX_SETTINGS_BYTES = 1024 * 1024
_TIMEOUT_S = 120


class OpenCode(Preset):
    title, program, package = CLIENTS["opencode"]
    tools: ClassVar = {
        "read": "read",
        "write": "write",
        "edit": "edit",
        "apply_patch": "edit",
        "bash": "bash",
    }
    resume = ("--session={}",)
    # It loads no skill without ripgrep, which it would download to this place.
    helpers: ClassVar = {"rg": ".cache/opencode/bin/rg"}
    mcp_tool = "{}_{}"

    def __init__(self, recorder: Recorder) -> None:
        super().__init__(recorder)
        self._delegates = False
        self._delegated: set[str] = set()  # The calls of subagents that are recorded.

    def invocation(self, launch: Launch) -> Invocation:
        name, provider = _provider(launch)
        model = f"{name}/{launch.model_name}"
        files = dict(_INSTALLED)
        config: dict[str, Any] = {
            "provider": {name: provider},
            "model": model,
            "small_model": model,
            "snapshot": False,
        }
        if launch.model.provider == "openai" and re.match(_REASONING_MODELS, launch.model_name):
            files[f"{_CONFIG}/plugins/output-limit.js"] = _RENAME_LIMIT
        if launch.instructions:
            files[f"{_CONFIG}/inputs.md"] = launch.instructions
            config["instructions"] = [f"{launch.home}/{_CONFIG}/inputs.md"]
        if launch.mcp_servers:
            config["mcp"] = {s.name: {"type": "remote", "url": s.url} for s in launch.mcp_servers}
        if launch.system:
            files[f"{_CONFIG}/judge.md"] = launch.system
            prompt = f"{{file:{launch.home}/{_CONFIG}/judge.md}}"
            config["agent"] = {"build": {"prompt": prompt, "permission": {"*": "deny"}}}
        env = {f"OPENCODE_DISABLE_{feature}": "1" for feature in _SWITCHED_OFF}
        env["OPENCODE_CONFIG_CONTENT"] = json.dumps(config)  # This outranks a project's own.
        if launch.model.max_output_tokens:
            env["OPENCODE_EXPERIMENTAL_OUTPUT_TOKEN_MAX"] = str(launch.model.max_output_tokens)
        # Given a title, it does not ask the model for one.
        arguments = ["run", "--format=json", "--auto", "--title=Trial", f"--model={model}"]
        return Invocation(arguments, env, files)

    def read(self, event: Any) -> None:
        recorder = self.recorder
        match event["type"]:
            case "text":
                recorder.say(event["part"]["text"])
            case "tool_use":
                self._call(event["part"])
            case "step_start":
                self.session = event.get("sessionID", "")
                recorder.finished = False  # No event ends the stream, so the last step decides.
            case "step_finish" if event["part"]["reason"] == "stop":
                recorder.finish()
            # After an overflow it compacts its history, and goes on.
            case "error" if (error := event["error"])["name"] != "ContextOverflowError":
                recorder.fail(error.get("data", {}).get("message") or error["name"])

    def read_request(self, body: Any) -> None:
        """A subagent's calls get no events. Its requests are those that lack the `task` tool."""
        if "task" in tool_names(body):
            self._delegates = True
        elif self._delegates:
            for part in _calls_in(body["messages"]):
                if part["callID"] not in self._delegated:
                    self._delegated.add(part["callID"])
                    self._call(part)

    @asynccontextmanager
    async def tidying(self, sandbox: Sandbox) -> AsyncIterator[None]:
        listed = await sandbox.run(
            f"ls -d {join([*_LITTER, *_SETTINGS])}", timeout_s=_TIMEOUT_S, keep_stderr_apart=True
        )
        present = listed.stdout.splitlines()
        before = {path: await _settings(sandbox, path) for path in _SETTINGS if path in present}
        yield
        litter = join(path for path in _LITTER if path not in present)
        await sandbox.run(f"rm -rf {litter}", timeout_s=_TIMEOUT_S)
        for path, text in before.items():
            # With any other change, the agent has edited the file.
            if await _settings(sandbox, path) == _SCHEMA + text.lstrip()[1:]:
                await sandbox.write(path, text)

    def _call(self, part: Any) -> None:
        """One event holds both a call and its result."""
        id, name, state = part["callID"], part["tool"], part["state"]
        input, error = state["input"], state.get("error") or ""
        skill = input.get("name") if name == "skill" else None
        if error.startswith(_REFUSALS):
            self.recorder.fail(f"it was refused permission to use {name}")
        elif skill and error.startswith("ripgrep"):
            self.recorder.fail(f"it could not load `{skill}`: {error}")
        # A call that it could not read goes to the tool `invalid`, which succeeds.
        failed = bool(error) or name == "invalid" or state["metadata"].get("exit", 0) != 0
        if files := patched_files(input.get("patchText")):
            self.recorder.patch(id, files, error or state["output"], failed)
        else:
            self.recorder.call(id, name, input, skill)
            self.recorder.result(id, error or state["output"], failed)


def _calls_in(messages: Any) -> Iterator[dict[str, Any]]:
    """The answered calls in either protocol, shaped as in an event. None has an exit code."""
    calls = {}
    for message in messages:
        content = message.get("content")
        blocks = content if isinstance(content, list) else []
        if message["role"] == "tool":
            blocks = [
                {"type": "tool_result", "tool_use_id": message["tool_call_id"], "content": content}
            ]
        for call in message.get("tool_calls") or ():
            calls[call["id"]] = call["function"]["name"], json.loads(call["function"]["arguments"])
        for block in blocks:
            if block["type"] == "tool_use":
                calls[block["id"]] = block["name"], block["input"]
            elif block["type"] == "tool_result":
                name, input = calls[id := block["tool_use_id"]]
                output = text_in(block.get("content"))
                failed = block.get("is_error") or output.startswith(_REFUSALS)
                state = {"input": input, "output": output, "metadata": {}}
                yield {"callID": id, "tool": name, "state": state | {"error": failed and output}}


async def _settings(sandbox: Sandbox, path: str) -> bytes:
    with suppress(FileError):
        return await sandbox.read(path, max_bytes=_MAX_SETTINGS_BYTES)
    return b""


def _provider(launch: Launch) -> tuple[str, dict[str, Any]]:
    """A name and its entry in the configuration."""
    model: dict[str, Any] = {
        "options": _effort(launch.model),
        "modalities": {"input": ["text", "image", "pdf"], "output": ["text"]},
    }
    provider = {
        "options": {"baseURL": launch.url.removesuffix("/v1") + "/v1", "apiKey": launch.key},
        "models": {launch.model_name: model},
    }
    if launch.model.provider == "anthropic":  # Under this name, it knows the models' limits.
        return "anthropic", provider
    return "skilldesk", provider | {"npm": "@ai-sdk/openai-compatible"}  # `openai` is Responses.


def _effort(model: ModelChoice) -> dict[str, Any]:
    """Not as --variant, which is ignored where OpenCode does not know it for the model."""
    if not model.effort:
        return {}
    if model.provider == "openai":
        return {"reasoningEffort": model.openai_effort}
    if model.effort == "off":
        return {"thinking": {"type": "disabled"}}
    return {"effort": model.anthropic_effort}
