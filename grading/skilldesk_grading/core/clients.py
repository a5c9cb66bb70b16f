"""What each agent client is called, and where it is installed. Nothing here starts one."""

import os
import shutil
from typing import NamedTuple


class ClientInfo(NamedTuple):
    title: str
    program: str
    package: str  # On npm.


CLIENTS = {
    "claude-code": ClientInfo("Claude Code", "claude", "@anthropic-ai/claude-code"),
    "codex": ClientInfo("Codex", "codex", "@openai/codex"),
    "opencode": ClientInfo("OpenCode", "opencode", "opencode-ai"),
    "copilot": ClientInfo("Copilot CLI", "copilot", "@github/copilot"),
    "gemini": ClientInfo("Gemini CLI", "gemini", "@google/gemini-cli"),
    "pi": ClientInfo("pi", "pi", "@earendil-works/pi-coding-agent"),
}


def safe_path() -> str:
    """PATH without its relative entries, which would find a program of the repository's."""
    return os.pathsep.join(filter(os.path.isabs, os.get_exec_path()))


def on_path(program: str) -> str | None:
    return shutil.which(program, path=safe_path())
