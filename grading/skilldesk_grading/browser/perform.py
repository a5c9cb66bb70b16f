"""Runs a parsed action by calling BrowserGym's function for it."""

import re
from collections.abc import Callable
from functools import partial
from typing import Any

from browsergym.core.action import functions, utils
from playwright.sync_api import Locator, Page
from playwright.sync_api import TimeoutError as PlaywrightTimeout

from skilldesk_grading.browser.actions import BrowserAction
from skilldesk_grading.browser.confinement import endpoint, is_blank

LOAD_TIMEOUT_MS = 60_000
_TRIAL_TIMEOUTS_MS = (1000, 3000, 9000, 27_000)
_ALIGNMENTS = 4  # Playwright scrolls in this many ways to get an element from under a header.
_FIELD_TIMEOUT_MS = 10_000
_POINTER = ("click", "dblclick", "hover", "check", "uncheck")
_OBSTACLE = re.compile(r"intercepts pointer events|not visible|not enabled|outside of the viewport")


class _PatientElement:
    """Replaces BrowserGym's 500 ms, which a slow page or a busy machine exceeds.

    An element that is seen to be covered, hidden or disabled still fails soon.
    """

    def __init__(self, element: Locator) -> None:
        self._element = element

    def __getattr__(self, name: str) -> Any:
        return partial(self._call, name)

    def _call(self, name: str, *arguments: Any, timeout: float, **options: Any) -> Any:
        method = partial(getattr(self._element, name), *arguments, **options)
        if name in _POINTER:
            _wait_until_reachable(method)
        may_navigate = name in (*_POINTER, "press")
        return method(timeout=LOAD_TIMEOUT_MS if may_navigate else _FIELD_TIMEOUT_MS)


def _wait_until_reachable(method: Callable[..., object]) -> None:
    """Give up after so many blocked attempts, and not after so much time."""
    for timeout in _TRIAL_TIMEOUTS_MS:
        try:
            method(trial=True, timeout=timeout)
            return
        except PlaywrightTimeout as error:
            blocked = len(_OBSTACLE.findall(error.message)) >= _ALIGNMENTS
            if blocked or timeout == _TRIAL_TIMEOUTS_MS[-1]:
                raise


def perform(action: BrowserAction, page: Page) -> Page:
    """Run it on `page`, and return the tab that it leaves in front."""
    if action.name == "goto":
        url = action.arguments["url"]
        if not (is_blank(url) or endpoint(url)):
            raise ValueError("`goto` takes only a whole address that starts with http: or https:")
    # The functions read these globals, which BrowserGym defines in the code that it would `exec`.
    functions.page, functions.demo_mode = page, "off"
    functions.get_elem_by_bid = lambda *where: _PatientElement(utils.get_elem_by_bid(*where))
    getattr(functions, action.name)(**action.arguments)
    front: Page = functions.page
    return front
