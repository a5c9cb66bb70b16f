"""What the runner and the browser's process tell each other, as one JSON object a line."""

from dataclasses import dataclass

from skilldesk_grading.core.errors import FatalError, TrialError


class BrowserError(TrialError):
    """A site or the browser broke, so the trial has no score."""


class CannotStart(BrowserError, FatalError):
    """A site is down or refuses the login before the agent begins, so the run stops."""


@dataclass(frozen=True, slots=True, kw_only=True)
class View:
    """The browser after a step."""

    url: str
    axtree: str
    screenshot: bytes  # A PNG.
    open_pages_urls: tuple[str, ...]
    open_pages_titles: tuple[str, ...]
    active_page_index: int
    last_action: str = ""
    last_action_error: str = ""
    ending: str = ""  # One of `ENDINGS`, once the agent has called it.
    said: str = ""  # That call's text.
    foreign_url: str = ""  # Of a tab outside the task's sites, which ends the task with score 0.
