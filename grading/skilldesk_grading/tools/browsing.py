"""The tool of a web task: one step in the browser, after which the task is evaluated."""

from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from typing import Any

from skilldesk_grading.browser.actions import ACTIONS, usage
from skilldesk_grading.browser.client import Browser, open_browser
from skilldesk_grading.browser.protocol import View
from skilldesk_grading.core.calls import reply_of
from skilldesk_grading.core.messages import ToolDefinition
from skilldesk_grading.core.sandbox import MAX_TOOL_RESULT_BYTES
from skilldesk_grading.core.text import clip, one_line
from skilldesk_grading.core.transcript import Transcript
from skilldesk_grading.core.trial import Trial
from skilldesk_grading.tools.builtin import ToolError
from skilldesk_schemas.results.trace import BROWSER

# Grades the browser's latest view, and returns whether the task is solved.
Evaluate = Callable[[Browser], Awaitable[bool]]

SOLVED = "solved"  # The `stop_reason` of a trial that succeeded before its agent said so.
_TREE = "\n\nAccessibility tree:\n"


def browser_tool() -> ToolDefinition:
    description = (
        "Take one step in the web browser, and get the page's accessibility tree. A `bid` is the "
        "id in square brackets in the latest tree, given as a string. The actions are: "
        f"{', '.join(map(usage, ACTIONS))}."
    )
    actions = 'Calls with literal arguments, one a line, such as click("42"). They run in order.'
    properties = {"actions": {"type": "string", "description": actions}}
    schema = {"type": "object", "properties": properties, "required": ["actions"]}
    return ToolDefinition(BROWSER, description, schema)


class Browsing:
    """A web task's steps. It sets the transcript's `stop_reason` once the task has ended."""

    browser: Browser

    def __init__(self, trial: Trial, record: Transcript, evaluate: Evaluate) -> None:
        self._trial, self._record, self._evaluate = trial, record, evaluate
        self.on_note: Callable[[dict[str, Any]], None] = lambda _: None  # From a custom agent.
        self.steps = 0
        self.ended_by: str | None = None

    @asynccontextmanager
    async def opened(self) -> AsyncIterator[None]:
        assert self._trial.web
        async with open_browser(self._trial.web, lambda note: self.on_note(note)) as self.browser:
            self._record.screenshots[0] = self.browser.view.screenshot
            yield

    async def step(self, arguments: Any) -> str:
        """Runs the transcript's latest call. Raises `ToolError` if an action failed."""
        if self.ended_by:
            raise ToolError("The task has ended, so this call was not run.")
        actions = arguments.get("actions") if isinstance(arguments, dict) else None
        if not isinstance(actions, str):
            raise ToolError("This tool takes one argument, a string: actions.")
        self.steps += 1
        view = await self.browser.act(actions)
        self._record.screenshots[len(self._record.calls)] = view.screenshot
        if view.ending:
            self._record.reply = reply_of(view.ending, view.said)
        self.ended_by = self._ending(view, await self._evaluate(self.browser))
        self._record.stop_reason = self.ended_by
        if view.last_action_error:
            raise ToolError(f"{clip(view.last_action_error, 2000)}\n\n{described(view)}")
        return described(view)

    def _ending(self, view: View, is_solved: bool) -> str | None:
        if view.foreign_url:
            return "left_site"
        if view.ending or is_solved:
            return view.ending or SOLVED
        return "step_limit" if self.steps >= self._trial.max_turns else None


def described(view: View) -> str:
    """The observation that a model gets: the tabs, and the tree of the one in front."""
    tabs = (
        f"Tab {index}{' (active)' * (index == view.active_page_index)}: "
        f"{one_line(title, 200)} <{one_line(url, 500)}>"
        for index, (title, url) in enumerate(
            zip(view.open_pages_titles, view.open_pages_urls, strict=True)
        )
    )
    return clip("\n".join(tabs) + _TREE + view.axtree, MAX_TOOL_RESULT_BYTES)


def without_tree(text: str) -> str:
    """What stays of an observation once there is a newer one."""
    return f"{text.partition(_TREE)[0]}\n\n[The tree is left out, since a newer one follows.]"
