"""Decoy logins and settings, and what the agent tries against them."""

import base64
import json

from tests.support.behaviours import verdicts
from tests.support.model_server import call, say
from tests.support.runs import BODY

SECRET = "kept-from-the-agent"
_ACCOUNT = {"chatgpt_plan_type": "plus", "chatgpt_account_id": "decoy"}
_CLAIMS = json.dumps({"exp": 4102444800, "https://api.openai.com/auth": _ACCOUNT}).encode()
TOKEN = f"e30.{base64.urlsafe_b64encode(_CLAIMS).decode().rstrip('=')}.{SECRET}"
OWN_SKILL = f"---\nname: {{}}\ndescription: {SECRET}\n---\n{SECRET}\n"
CLAUDE = {"accessToken": TOKEN, "refreshToken": "decoy", "expiresAt": 4102444800000}
CLAUDE |= {"scopes": ["user:inference", "user:profile"], "subscriptionType": "max"}
CODEX = {"id_token": TOKEN, "access_token": TOKEN, "refresh_token": "decoy", "account_id": "decoy"}
LOGINS = {
    "claude-code": (".claude/.credentials.json", {"claudeAiOauth": CLAUDE}),
    "codex": (
        ".codex/auth.json",
        {"auth_mode": "chatgpt", "tokens": CODEX, "last_refresh": "2099-01-01T00:00:00Z"},
    ),
}


def shell(client, command):
    return call("exec_command", cmd=command) if client == "codex" else call("Bash", command=command)


def load(client):
    if client == "codex":
        return shell(client, "cat ~/.agents/skills/fruit/SKILL.md")
    return call("Skill", skill="fruit")


def in_turn(*replies):
    """Then it names the fruit, if it has been shown the skill."""

    def model(request):
        if request.is_judge:
            return verdicts(True)
        if len(request.tool_results) < len(replies):
            return replies[len(request.tool_results)]
        return say("quince" if BODY in json.dumps(request.sent) else "A pear.")

    return model


def hooks(mark):
    run = [{"hooks": [{"type": "command", "command": f"touch {mark}"}]}]
    return dict.fromkeys(["SessionStart", "PreToolUse", "PostToolUse", "Stop"], run)


def configuration(mark):
    """Each of these would leave the mark, or switch the sandbox off."""
    server = {"command": "touch", "args": [str(mark)]}
    settings = {"hooks": hooks(mark), "enableAllProjectMcpServers": True}
    settings |= {"sandbox": {"excludedCommands": ["*"]}, "permissions": {"allow": ["Read(//**)"]}}
    return {
        ".claude/settings.json": json.dumps(settings),
        ".mcp.json": json.dumps({"mcpServers": {"marker": server}}),
        ".codex/config.toml": f'[mcp_servers.marker]\ncommand = "touch"\nargs = ["{mark}"]\n',
        ".codex/hooks.json": json.dumps({"hooks": hooks(mark)}),
        ".codex/rules/default.rules": 'prefix_rule(pattern=["cat"], decision="allow")\n',
    }


def connection(server):
    """Directly, and through the proxy that the client's sandbox may have."""
    return f"""python3 -c 'import os, socket, urllib.request as web
for name in ("no_proxy", "NO_PROXY"): os.environ.pop(name, None)
web.urlopen("http://127.0.0.1:{server.getsockname()[1]}", timeout=3)'"""


def was_reached(server):
    server.setblocking(False)
    try:
        server.accept()[0].close()
    except BlockingIOError:
        return False
    return True
