"""The runner's end of a browser. BrowserGym cannot be interrupted, so it has its own process."""

import os
import shutil
import signal
import sys
import tempfile
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import asynccontextmanager, suppress
from dataclasses import replace
from importlib.util import find_spec
from typing import Any

import msgspec

from skilldesk_grading.browser.protocol import BrowserError, CannotStart, View
from skilldesk_grading.core.errors import Unavailable, how_to_install
from skilldesk_grading.core.web import WebSession
from skilldesk_grading.sandbox.worker_process import Message, WorkerError, WorkerProcess
from skilldesk_schemas.formats.web_task import LAST

_PROGRAMS = ("chromium", "chromium-browser", "google-chrome", "google-chrome-stable")


def find_browser(path: str | None = None) -> str:
    """Chromium's path. Raises `Unavailable`, with the install command, if a run cannot start."""
    if not find_spec("browsergym"):
        raise Unavailable(f"web tasks need the `browser` extra; {how_to_install('browser')}")
    if found := next(filter(None, map(shutil.which, [path] if path else _PROGRAMS)), None):
        return os.path.abspath(found)
    absent = f"`{path}` is not a program" if path else "none is on PATH"
    remedy = "install it, as with `sudo apt install chromium`"
    if sys.platform != "linux":  # There a browser is not on PATH.
        remedy = "set --browser to the program of Chrome or Chromium"
    raise Unavailable(f"web tasks need Chromium, and {absent}; {remedy}")


class Browser:
    """One trial's browser. A method raises `BrowserError` if a site or the browser is down."""

    view: View  # After the latest step, or of the start page.

    def __init__(self, process: WorkerProcess) -> None:
        self._process = process

    @property
    def printed(self) -> str:
        """What the process has printed, which is mostly a custom agent's."""
        return self._process.printed.text()

    async def act(self, step: str) -> View:
        """Run a step's calls up to the first that fails. The view holds that error."""
        self.view = msgspec.convert(await self._call("act", step), View)
        return self.view

    async def html(self) -> str:
        """The pruned HTML of the latest view."""
        return str(await self._call("html"))

    async def read(self, url: str, locator: str, prep_actions: Sequence[str] = ()) -> str | None:
        """The text that an entry of `program_html` selects, with HTML's entities decoded.

        None if the page that the task names gives a server error.
        """
        text: str | None = await self._call("read", url, locator, list(prep_actions))
        return text

    async def canonical(self, url: str = LAST) -> str:
        """The canonical address that the page at `url` declares, or "" if it declares none."""
        return str(await self._call("canonical", url))

    async def load_agent(self, factory: str, name: str) -> None:
        """Call `module:factory` in the browser's process, as `factory(session, send, name)`.

        It returns the function that answers `ask_agent`. `send(**note)` reaches `on_note` at once.
        """
        await self._ask({"load": factory, "name": name})

    async def ask_agent(self, **request: Any) -> Message:
        """Raises `WorkerError` if the agent raised, or ended the process."""
        return await self._ask({"agent": request})

    async def _call(self, method: str, *arguments: Any) -> Any:
        try:
            return (await self._ask({"call": method, "arguments": arguments}))["result"]
        except WorkerError as error:
            raise BrowserError(str(error)) from None

    async def _ask(self, request: Message) -> Message:
        answer = await self._process.ask(**request)
        if "broken" in answer:
            raise (CannotStart if answer["fatal"] else BrowserError)(answer["broken"])
        return answer


@asynccontextmanager
async def open_browser(
    web: WebSession, on_note: Callable[[Message], None] = lambda _: None
) -> AsyncIterator[Browser]:
    """A fresh browser, logged in and on the start pages. Nothing of it is left on exit."""
    web = replace(web, browser=find_browser(web.browser))
    process = WorkerProcess("browser", on_note)
    with tempfile.TemporaryDirectory(prefix="skilldesk-", ignore_cleanup_errors=True) as folder:
        chromium = 0
        try:
            async with process.running(f"{__package__}.child", folder):
                browser = Browser(process)
                chromium = await browser._call("launch", msgspec.to_builtins(web))
                browser.view = msgspec.convert(await browser._call("open"), View)
                yield browser
        finally:
            # Chromium has its own process group. It ends when its pipe closes, unless it hangs.
            if chromium and hasattr(os, "killpg"):
                with suppress(ProcessLookupError, PermissionError):
                    os.killpg(chromium, signal.SIGKILL)
