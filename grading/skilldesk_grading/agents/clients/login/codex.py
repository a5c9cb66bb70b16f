"""Codex, signed in.

It holds no conversation: `codex exec` goes on only with a session stored beside the user's login,
and its app server has no flag to leave out the user's config.toml.
"""

import os
import re
from pathlib import Path
from typing import Any

from skilldesk_grading.agents.clients.codex import config_flags
from skilldesk_grading.agents.clients.login.host import Confinement, client_variables
from skilldesk_grading.agents.clients.login.protocol import Login, limit_reached, no_sandbox
from skilldesk_grading.agents.clients.preset import Invocation, Launch
from skilldesk_grading.core.text import one_line
from skilldesk_grading.models.provider import count
from skilldesk_schemas.results.run import Usage

_PROFILE = "skilldesk"
# Each acts outside its sandbox, or brings in the user's own set-up.
_SWITCHED_OFF = (
    *("apps", "hooks", "memories", "browser_use", "computer_use", "image_generation"),
    *("shell_snapshot", "skill_mcp_dependency_install", "unbounded_connection_retries"),
)
# A failure has no code, only words.
_REFUSED = r"status:? 40[13]\b|unauthorized|refresh token|/oauth/token|(log|sign) ?in again"
_LIMITED = r"usage limit|status:? 429\b|out of credits|quota exceeded"


class CodexLogin(Login):
    sign_in = "codex login"
    gets_in = (
        "Your own AGENTS.md in its home and your organization's managed settings still get in."
    )
    named = r"\${}(?![\w-])"

    @property
    def config(self) -> Path:
        return Path(os.environ.get("CODEX_HOME") or Path.home() / ".codex").absolute()

    def status(self) -> list[str]:
        return ["login", "status", *config_flags(self._store())]

    def probe(self, launch: Launch, limits: Confinement) -> list[str]:
        """Where its sandbox cannot start, each command fails and Codex exits 0."""
        return ["sandbox", *config_flags(_sandbox(launch, limits)), "-P", _PROFILE, "--", "true"]

    def invocation(self, usual: Invocation, launch: Launch, limits: Confinement) -> Invocation:
        settings: dict[str, Any] = {
            **self._store(),
            **_sandbox(launch, limits),
            **{f"features.{feature}": False for feature in _SWITCHED_OFF},
            "approval_policy": "never",
            "shell_environment_policy.inherit": "core",
            "project_root_markers": [],  # Or it reads the folders above the workspace.
            "agents.enabled": False,  # A subagent's calls and tokens are in no event.
            "skills.config": [{"path": path, "enabled": False} for path in self._own_skills()],
        }
        for server in launch.mcp_servers:
            settings[f"mcp_servers.{server.name}.default_tools_approval_mode"] = "approve"
        if launch.url:
            provider = {"name": "skilldesk", "base_url": launch.url, "requires_openai_auth": True}
            settings |= {"model_provider": "skilldesk", "model_providers.skilldesk": provider}
        flags = "--ephemeral", "--ignore-user-config", "--ignore-rules", *config_flags(settings)
        # Its HOME stays the trial's, which hides the user's ~/.agents.
        env = client_variables("CODEX_CA_CERTIFICATE") | {"CODEX_HOME": str(self.config)}
        return Invocation([*usual.arguments, *flags], {**usual.env, **env}, usual.files)

    def read(self, event: Any) -> None:
        match event["type"]:
            case "turn.completed":
                sent, written, read = (
                    count(event, "usage", f"{kind}_tokens")
                    for kind in ("input", "output", "cached_input")
                )
                self.usage = Usage(sent - read, written, read, 0, None)
            case "item.completed" if event["item"].get("exit_code"):
                if (output := event["item"]["aggregated_output"]).startswith("bwrap: "):
                    raise no_sandbox(one_line(output, 200))
            case "turn.failed":
                said = one_line(event["error"]["message"], 300)
                if re.search(_REFUSED, said, re.IGNORECASE):
                    raise self.refused(said)
                if re.search(_LIMITED, said, re.IGNORECASE):
                    raise limit_reached(said)

    def _store(self) -> dict[str, Any]:
        """The user's config.toml, which would say where the login is, is not loaded."""
        in_file = (self.config / "auth.json").exists()
        return {"cli_auth_credentials_store": "file" if in_file else "keyring"}

    def _own_skills(self) -> list[str]:
        """No switch hides them all. Those that it bundles are in a hidden folder, and stay."""
        found: list[str] = []
        seen: set[str] = set()
        for folder, inner, files in os.walk(self.config / "skills", followlinks=True):
            real = os.path.realpath(folder)
            inner[:] = [] if real in seen else [name for name in inner if name[0] != "."]
            seen.add(real)
            found += [f"{real}/{name}" for name in files if name == "SKILL.md"]
        return found


def _sandbox(launch: Launch, limits: Confinement) -> dict[str, Any]:
    """`:minimal` is the system's programs. A denial would also cover what is readable below it."""
    own = [launch.workspace, launch.home, limits.temp]
    needed = [Path(path) for path in (*own, *limits.program)]
    denied = [path for path in limits.hidden if not any(n.is_relative_to(path) for n in needed)]
    files = {
        ":minimal": "read",
        **dict.fromkeys(denied, "deny"),
        **dict.fromkeys(limits.program, "read"),
        **dict.fromkeys(own, "read" if launch.system else "write"),
    }
    profile = {"filesystem": files, "network": {"enabled": launch.network}}
    return {"default_permissions": _PROFILE, f"permissions.{_PROFILE}": profile}
