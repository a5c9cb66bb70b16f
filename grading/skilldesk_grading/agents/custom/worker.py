"""The process that holds a custom agent. It answers one JSON request a line."""

import importlib
import json
import os
import sys
import traceback
from collections.abc import Callable
from dataclasses import replace
from functools import partial, reduce
from typing import TYPE_CHECKING, Any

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
    observation_from,
)
from skilldesk_grading.core.worker import Channel, die_with_runner

if TYPE_CHECKING:
    from skilldesk_grading.browser.session import Session

_Answer = Callable[[dict[str, Any]], dict[str, Any]]
_MAX_REASON = 2000
_LIBRARIES = (os.path.dirname(os.__file__), *(p for p in sys.path if p.endswith("-packages")))


class _LoadError(Exception):
    """The agent could not be imported or created. The message is for the user."""


class _ReportingRecorder(SkillRecorder):
    """Sends each change to the runner at once, since this process may be killed."""

    def __init__(self, task: TaskSpec, send: Callable[..., None]) -> None:
        super().__init__(task.uid, task.condition)
        self._send = send

    def _changed(self, event: SkillEvent | None) -> None:
        if event is None:
            self._send(kept=0, call=None, open=False)
        else:
            reason = event.reason and event.reason[:_MAX_REASON]
            call = event.skill_id, event.outcome == "failure", reason
            self._send(kept=event.index, call=call, open=self._open is not None)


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


def _answer(
    agent: Any,
    send: Callable[..., None],
    observe: Callable[..., Observation],
    request: dict[str, Any],
) -> dict[str, Any]:
    seen = "act" in request and observe(**request["act"])
    try:
        if seen:
            action = agent.act(skillshift.fitted(Observation)(**vars(seen)))
            is_text = isinstance(action, str)
            return {"action": action} if is_text else {"type": type(action).__name__}
        task = _task(request["reset"])
        agent.reset(task, skillshift.fitted_recorder(_ReportingRecorder)(task, send))
    except BaseException as error:
        return {"error": f"the agent raised {_described(error)}"}
    return {}


def _task(fields: dict[str, Any]) -> TaskSpec:
    skills = tuple(OfferedSkill(**skill) for skill in fields["skills"])
    tools = tuple(OfferedTool(**tool) for tool in fields["tools"])
    fields |= {"skills": skills, "tools": tools, "files": tuple(fields["files"])}
    return skillshift.fitted(TaskSpec)(**fields)


def beside_browser(session: "Session", send: Callable[..., None], name: str) -> _Answer:
    """Loads the agent into the browser's process, for `Browser.load_agent`."""

    def observe(**given: Any) -> Observation:
        if given["step"] == 0:
            session.set_goal(given["goal"])
        raw = {**session.raw, "axtree_txt": session.view.axtree, "pruned_html": session.html()}
        return replace(observation_from(raw, step=0, page=session.page), **given)

    return partial(_answer, _make(name), send, observe)


def main(name: str, lifeline: str = "") -> None:
    if lifeline:
        die_with_runner(int(lifeline))
    channel = Channel()
    try:
        agent = _make(name)
    except _LoadError as error:
        channel.send(error=str(error))
        return
    channel.send()
    answer = partial(_answer, agent, lambda **note: channel.send(note=note), Observation)
    for line in channel.requests:
        channel.send(**answer(json.loads(line)))


if __name__ == "__main__":
    main(*sys.argv[1:])
