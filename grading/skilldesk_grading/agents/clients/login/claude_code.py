"""Claude Code, signed in."""

import json
import os
from collections import Counter
from pathlib import Path
from shlex import quote
from typing import Any

from skilldesk_grading.agents.clients.login.host import NO_GIT, Confinement, client_variables
from skilldesk_grading.agents.clients.login.protocol import Login, limit_reached, no_sandbox
from skilldesk_grading.agents.clients.preset import Invocation, Launch
from skilldesk_grading.agents.clients.recorder import text_in
from skilldesk_grading.core.text import one_line
from skilldesk_grading.models.provider import count
from skilldesk_schemas.results.run import Usage

# The others act outside its sandbox: they schedule work, or reach the user's other sessions.
_TOOLS = ["Bash", "Read", "Write", "Edit", "NotebookEdit", "Skill", "Task", "TaskStop"]
_WEB = ["WebFetch", "WebSearch"]
_MEMORY = ("CLAUDE.md", "CLAUDE.local.md", "AGENTS.md", ".claude/CLAUDE.md", ".claude/rules/**")
_PROFILE = ".claude/profile.sh"
_OF_A_MESSAGE = (
    *("input_tokens", "output_tokens"),
    *("cache_read_input_tokens", "cache_creation_input_tokens"),
)
_OF_A_MODEL = ("inputTokens", "outputTokens", "cacheReadInputTokens", "cacheCreationInputTokens")


class ClaudeCodeLogin(Login):
    sign_in = "claude auth login"
    gets_in = "Your account's details and your organization's managed settings still get in."
    named = r"\A/{}(?!\S)"
    free_prompt = "/reload-skills"
    # A background task that ends starts a turn, whose reply would pass for that to the user.
    listening = Invocation(
        ["--input-format=stream-json"], {"CLAUDE_CODE_DISABLE_BACKGROUND_TASKS": "1"}
    )

    def __init__(self) -> None:
        super().__init__()
        self._messages: set[str] = set()
        self._retries = Counter[int | None]()  # By status, since the last reply.

    @property
    def config(self) -> Path:
        return Path(os.environ.get("CLAUDE_CONFIG_DIR") or Path.home() / ".claude").absolute()

    def status(self) -> list[str]:
        return ["--setting-sources=", "auth", "status"]

    def invocation(self, usual: Invocation, launch: Launch, limits: Confinement) -> Invocation:
        arguments = [
            *usual.arguments,
            f"--settings={json.dumps(_settings(launch, limits))}",
            # It finds no skills without this source. A project's settings are never staged.
            "--setting-sources=project",
            f"--add-dir={launch.home}",
            "--strict-mcp-config",
            "--permission-mode=acceptEdits",
            "--no-session-persistence",
            f"--max-turns={limits.max_turns}",
        ]
        if not launch.system:
            arguments.append(f"--tools={','.join(_TOOLS + _WEB if launch.network else _TOOLS)}")
        env = client_variables("ANTHROPIC_BASE_URL") | {
            "HOME": str(Path.home()),
            "CLAUDE_CODE_TMPDIR": limits.temp,
            "CLAUDE_ENV_FILE": f"{launch.home}/{_PROFILE}",
            # `@path` in a prompt or a skill would attach any file, and ask no permission.
            "CLAUDE_CODE_DISABLE_FILE_MENTIONS": "1",
        }
        if os.environ.get("CLAUDE_CONFIG_DIR"):  # Setting it also renames the keychain's entry.
            env["CLAUDE_CONFIG_DIR"] = str(self.config)
        if launch.url:
            env["ANTHROPIC_BASE_URL"] = launch.url
        profile = f"export HOME={quote(launch.home)}\nunset {' '.join(NO_GIT)}\n"
        return Invocation(arguments, {**usual.env, **env}, {**usual.files, _PROFILE: profile})

    def prompt(self, text: str, skills: list[str]) -> str:
        """A case's `/config` would change the user's own settings."""
        is_command = text.startswith("/") and text.split()[0][1:] not in skills
        return f" {text}" if is_command else text

    def message(self, text: str) -> bytes:
        content = text.encode(errors="replace").decode()
        event = {"type": "user", "message": {"role": "user", "content": content}}
        return f"{json.dumps(event)}\n".encode()

    def read(self, event: Any) -> None:
        match event["type"], event.get("subtype"):
            case "system", "init":
                self.model, self.offered = event["model"], list(event["skills"])
            case "assistant", _ if event["message"]["id"] not in self._messages:
                self._messages.add(event["message"]["id"])
                self._retries.clear()
                self.turns = len(self._messages)
                self.usage += _usage(event["message"].get("usage"), _OF_A_MESSAGE)
            case "user", _ if isinstance(blocks := event["message"]["content"], list):
                for block in filter(lambda block: block.get("is_error"), blocks):
                    code, _, output = text_in(block["content"]).partition("\n")
                    if code.startswith("Exit code") and output.startswith("bwrap: "):
                        raise no_sandbox(one_line(output, 200))
            case "system", "api_retry":
                self._retry(event["error_status"])
            case "result", _:
                self._result(event)

    def _retry(self, status: int | None) -> None:
        """It would go on for minutes. Its first retries renew a token, or wait out a burst."""
        self._retries[status] += 1
        if status == 401 and self._retries[status] > 2:
            raise self.refused("401")
        if status == 429 and self._retries[status] > 3:
            raise limit_reached("429")

    def _result(self, event: Any) -> None:
        if models := event.get("modelUsage"):  # A message's own count lacks most of its output.
            self.usage = sum((_usage(each, _OF_A_MODEL) for each in models.values()), Usage())
        if event["subtype"] == "error_max_turns":
            self.turns = max(event["num_turns"], len(self._messages) + 1)
        elif event["is_error"]:
            said = one_line(event.get("result") or " ".join(event.get("errors", ())), 300)
            if event.get("api_error_status") in (401, 403) or "/login" in said:
                raise self.refused(said)
            if event.get("api_error_status") == 429:
                raise limit_reached(said)
            if said.startswith("Sandbox required"):
                raise no_sandbox(said.partition(" · ")[0])  # It goes on to advise doing without.


def _usage(counts: Any, names: tuple[str, str, str, str]) -> Usage:
    sent, written, read, cached = (count(counts or {}, name) for name in names)
    return Usage(sent, written, read, cached, None)


def _settings(launch: Launch, limits: Confinement) -> dict[str, Any]:
    """No rule allows `Skill`, so a skill that asks for tools or hooks is refused."""
    own = [launch.workspace, launch.home, limits.temp]
    above = Path(launch.workspace).parents
    servers = [f"mcp__{server.name}" for server in launch.mcp_servers]
    return {
        "disableAllHooks": True,
        "disableSkillShellExecution": True,
        "autoMemoryEnabled": False,
        "claudeMdExcludes": [str(folder / name) for folder in above for name in _MEMORY],
        # Bash is allowed here and by no flag: if it ignores these settings, it runs no command.
        "permissions": {
            "allow": ["Bash", *(_WEB if launch.network else ()), *servers],
            "deny": ["Agent(isolation:*)"],
        },
        "sandbox": {
            "enabled": True,
            "failIfUnavailable": True,
            "allowUnsandboxedCommands": False,
            "filesystem": {
                "denyRead": limits.hidden,
                "allowRead": [*own, *limits.program],
                "denyWrite": [f"{launch.home}/.claude", f"{launch.workspace}/.claude"],
            },
            "network": {"strictAllowlist": True, "allowedDomains": ["*"] if launch.network else []},
        },
    }
