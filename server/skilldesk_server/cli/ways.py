"""Commands to paste: the ways to a model for a user who has none, and the way to finish a run."""

import asyncio
import os
import shlex
import sys
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

from skilldesk_grading.core.errors import InvalidInput, NoModel, Unavailable
from skilldesk_grading.core.model import PROVIDERS
from skilldesk_grading.core.options import DEFAULTS, OPTIONS
from skilldesk_grading.core.request import RunRequest
from skilldesk_schemas.files import Files
from skilldesk_server.commands.request import start

_KEY, _OPENAI_KEY = PROVIDERS[DEFAULTS.provider].key, PROVIDERS["openai"].key
_LOCAL_URL = "http://localhost:11434/v1"  # Ollama's.
_NO_KEY = "none"  # For a local server, which takes any.


class Way(NamedTuple):
    title: str
    request: RunRequest
    before: str = ""  # What the shell must do first.

    def __str__(self) -> str:
        return f"  {self.title}:\n    {self.before}{command_line(self.request)}"


def ways_to_a_model(request: RunRequest, error: NoModel) -> str:
    if request.command == "regrade":  # It needs only a judge, and the error says how to get one.
        return str(error)
    tried = [*ways(request), *(_without_a_model(request) if request.command == "run" else ())]
    tried = [way for way in tried if "login" in error.remedy or "login" not in way.request.given]
    found = [way for way in tried if way.request is request or _is_accepted(way.request)]
    head = f"this needs a model, and {_KEY} is not set. Use one of these."
    return "\n\n".join([head, *map(str, found)])


def ways(request: RunRequest) -> Iterator[Way]:
    """Each is the user's own command with the least changed."""
    changed = partial(_changed, request)
    if os.environ.get(_OPENAI_KEY, "").strip() not in ("", _NO_KEY):
        title = f"The key that you have in {_OPENAI_KEY} (or name another model)"
        yield Way(title, changed(provider="openai", model="gpt-5-mini"))
    # Neither a plan nor a local server has a price to cap.
    if sys.platform != "win32":
        title = "Claude Code, if you are signed in to it (for Codex, write --agent codex)"
        yield Way(title, changed("sandbox", "max_cost", agent="claude-code", login=True))
    yield Way("An Anthropic API key", request, _setting(_KEY, "YOUR_KEY", lasts=True))
    yield Way(
        "A local server, such as Ollama (put in its address and your model's name)",
        changed("max_cost", provider="openai", base_url=_LOCAL_URL, model="MODEL"),
        _setting(_OPENAI_KEY, _NO_KEY, lasts=False),
    )


def way_to_finish(request: RunRequest) -> str:
    """The user's own command, since a stored run does not restore every flag."""
    # We suggest that key for one command at a time, so the shell may not have it.
    needs_dummy = os.environ.get(_OPENAI_KEY) == _NO_KEY and sys.platform != "win32"
    before = _setting(_OPENAI_KEY, _NO_KEY, lasts=False) if needs_dummy else ""
    return before + command_line(request.adding(resume=request.given.get("resume", True)))


def _without_a_model(request: RunRequest) -> Iterator[Way]:
    title = "No model: replay stored tool calls, which tests only scripts and assertions"
    yield Way(title, _changed(request, "agent", offline=True))
    title = "No model: run the task's own solution, which tests only the task"
    yield Way(title, _changed(request, agent="oracle"))


def _changed(request: RunRequest, *dropped: str, **added: Any) -> RunRequest:
    kept = {name: value for name, value in request.given.items() if name not in dropped}
    return replace(request, given=kept | added)


def command_line(request: RunRequest) -> str:
    paths = (f"./{path}" if path.startswith("-") else path for path in request.paths)
    words = ["skilldesk", request.command, *paths]
    for name, value in request.given.items():
        for each in value if isinstance(value, list) else [value]:
            pair = [OPTIONS[name].flag] if each is True else [OPTIONS[name].flag, str(each)]
            words += ["=".join(pair)] if pair[-1].startswith("-") else pair
    return shlex.join(words)


def _setting(variable: str, value: str, *, lasts: bool) -> str:
    if sys.platform == "win32":  # PowerShell.
        return f'$env:{variable} = "{value}"\n    '
    return f"export {variable}={value}\n    " if lasts else f"{variable}={value} "


def _is_accepted(request: RunRequest) -> bool:
    """By a dry run, so that no way is offered that these files rule out."""
    try:
        asyncio.run(start(request.adding(dry_run=True), Files(), lambda _: None, asyncio.Event()))
    except InvalidInput:
        return False
    except Unavailable:  # The machine lacks something, and the command will say how to get it.
        pass
    return True
