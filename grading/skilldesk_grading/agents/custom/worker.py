"""The process that holds a custom agent. It answers one JSON request a line."""

import importlib
import json
import os
import signal
import sys
import threading
import traceback
from functools import reduce
from typing import Any, TextIO

from skilldesk_grading.agents.custom import skillshift
from skilldesk_grading.agents.custom.interface import (
    Observation,
    OfferedSkill,
    OfferedTool,
    SkillEvent,
    SkillRecorder,
    SkillShiftError,
    TaskSpec,
    check_agent,
)

_MAX_REASON = 2000
_LIBRARIES = (os.path.dirname(os.__file__), *(p for p in sys.path if p.endswith("-packages")))


class _LoadError(Exception):
    """The agent could not be imported or created. The message is for the user."""


class _Channel:
    """The pipe to the runner. It takes over stdin and stdout, so the agent's `print` is safe."""

    def __init__(self) -> None:
        self.requests: TextIO = os.fdopen(os.dup(0), encoding="ascii")
        self._answers = os.fdopen(os.dup(1), "w", encoding="ascii")
        self._turn = threading.Lock()
        os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
        os.dup2(2, 1)

    def send(self, **message: Any) -> None:
        with self._turn:
            print(json.dumps(message), file=self._answers, flush=True)


class _ReportingRecorder(SkillRecorder):
    """Sends each change to the runner at once, since this process may be killed."""

    def __init__(self, task: TaskSpec, channel: _Channel) -> None:
        super().__init__(task.uid, task.condition)
        self._channel = channel

    def _changed(self, event: SkillEvent | None) -> None:
        if event is None:
            self._channel.send(kept=0, call=None, open=False)
        else:
            reason = event.reason and event.reason[:_MAX_REASON]
            call = event.skill_id, event.outcome == "failure", reason
            self._channel.send(kept=event.index, call=call, open=self._open is not None)


def _make(name: str) -> Any:
    module_name, _, attribute = name.partition(":")
    sys.path.insert(0, os.getcwd())
    skillshift.offer()
    try:
        module = importlib.import_module(module_name)
    except BaseException as error:
        absent = isinstance(error, ModuleNotFoundError) and error.name
        remedy = ""
        if absent and f"{module_name}.".startswith(f"{absent}."):
            remedy = f"; it is looked for in {os.getcwd()}, then among the installed packages"
        elif absent:
            remedy = f"; install `{absent}` for {sys.executable}"
        raise _LoadError(f"cannot import `{module_name}`: {_described(error)}{remedy}") from None
    try:
        factory: Any = reduce(getattr, attribute.split("."), module)
    except AttributeError:
        origin = getattr(module, "__file__", None) or "a package"
        raise _LoadError(
            f"`{module_name}` ({origin}) has no `{attribute}`; name a class or a factory in it"
        ) from None
    try:
        agent = factory()
    except BaseException as error:
        raise _LoadError(
            f"`{attribute}()` raised {_described(error)}; "
            "name a class or a factory that works without arguments"
        ) from None
    try:
        check_agent(agent, attribute)
    except SkillShiftError as error:
        raise _LoadError(str(error)) from None
    return agent


def _described(error: BaseException) -> str:
    """The error's type, message and line in the user's code. Also prints the traceback."""
    traceback.print_exception(error)
    ours = os.path.dirname(__file__), os.path.dirname(importlib.__file__), "<"
    frames = [
        f for f in traceback.extract_tb(error.__traceback__) if not f.filename.startswith(ours)
    ]
    # A library's frame says less than the line of the user's that called it.
    frames = [f for f in frames if not f.filename.startswith(_LIBRARIES)] or frames
    place = f" ({os.path.basename(frames[-1].filename)}:{frames[-1].lineno})" if frames else ""
    return f"{type(error).__name__}: {str(error)[:_MAX_REASON]}".removesuffix(": ") + place


def _answer(agent: Any, request: dict[str, Any], channel: _Channel) -> dict[str, Any]:
    if "act" in request:
        action = agent.act(skillshift.fitted(Observation)(**request["act"]))
        return {"action": action} if isinstance(action, str) else {"type": type(action).__name__}
    fields = request["reset"]
    skills = tuple(OfferedSkill(**skill) for skill in fields["skills"])
    tools = tuple(OfferedTool(**tool) for tool in fields["tools"])
    fields |= {"skills": skills, "tools": tools, "files": tuple(fields["files"])}
    task = skillshift.fitted(TaskSpec)(**fields)
    agent.reset(task, skillshift.fitted_recorder(_ReportingRecorder)(task, channel))
    return {}


def _die_with_runner(lifeline: int) -> None:
    """Fork a watcher that kills this process group when the runner's pipe closes.

    The pipe closes even on `kill -9`. A thread would not do, since the agent may hold the GIL.
    """
    if os.fork() == 0:
        os.closerange(0, 3)
        os.read(lifeline, 1)
        os.killpg(0, signal.SIGKILL)
    os.close(lifeline)


def main(name: str, lifeline: str = "") -> None:
    if lifeline:
        _die_with_runner(int(lifeline))
    channel = _Channel()
    try:
        agent = _make(name)
    except _LoadError as error:
        channel.send(error=str(error))
        return
    channel.send()
    for line in channel.requests:
        try:
            channel.send(**_answer(agent, json.loads(line), channel))
        except BaseException as error:
            channel.send(error=f"the agent raised {_described(error)}")


if __name__ == "__main__":
    main(*sys.argv[1:])
