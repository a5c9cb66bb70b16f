"""Each client's preset, by the name that `--agent` takes."""

from skilldesk_grading.agents.clients.claude_code import ClaudeCode
from skilldesk_grading.agents.clients.codex import Codex
from skilldesk_grading.agents.clients.copilot import Copilot
from skilldesk_grading.agents.clients.gemini import Gemini
from skilldesk_grading.agents.clients.opencode import OpenCode
from skilldesk_grading.agents.clients.pi import Pi
from skilldesk_grading.agents.clients.preset import Preset

PRESETS: dict[str, type[Preset]] = {
    "claude-code": ClaudeCode,
    "codex": Codex,
    "opencode": OpenCode,
    "copilot": Copilot,
    "pi": Pi,
    "gemini": Gemini,
}
