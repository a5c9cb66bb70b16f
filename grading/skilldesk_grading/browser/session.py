"""One trial's browser, inside the child process."""

import io
import os
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import cached_property
from types import SimpleNamespace
from typing import Any, TypeVar

from browsergym.core import _get_global_playwright
from browsergym.core.constants import BROWSERGYM_ID_ATTRIBUTE
from browsergym.core.env import BrowserEnv
from browsergym.utils.obs import (
    IGNORED_AXTREE_ROLES,
    flatten_axtree_to_str,
    flatten_dom_to_str,
    prune_html,
)
from PIL import Image
from playwright.sync_api import Browser, BrowserContext, Error, Page, Request, Response

from skilldesk_grading.browser import shifts
from skilldesk_grading.browser.actions import parse_actions
from skilldesk_grading.browser.confinement import chromium_flags, endpoint, is_blank
from skilldesk_grading.browser.login import log_in
from skilldesk_grading.browser.perform import LOAD_TIMEOUT_MS, perform
from skilldesk_grading.browser.protocol import BrowserError, CannotStart, View
from skilldesk_grading.browser.reading import canonical_link, select
from skilldesk_grading.core.calls import ENDINGS, SEND_MESSAGE, BadAction
from skilldesk_grading.core.web import WebSession, WebSite
from skilldesk_schemas.formats.web_task import LAST

_T = TypeVar("_T")
_RETRIES = 3
_SETTLE_MS = 500  # BrowserGym's pause before it observes, for menus and the like to open.
_SCRIPTS_MS = 3000  # What the benchmark gives a page's scripts before an evaluator reads it.
_AGENT_TIMEOUT_MS = 10_000  # The benchmark's, for an agent's own calls on the live page.
_MAX_ERROR = 2000
# A current Chromium repeats every text as the lines into which it is laid out.
_IGNORED_ROLES = (*IGNORED_AXTREE_ROLES, "InlineTextBox")
_GATEWAY_ERRORS = (502, 503, 504)
_NO_SERVER = ("CONNECTION_REFUSED", "NAME_NOT_RESOLVED", "ADDRESS_UNREACHABLE", "TIMED_OUT")
# Chromium gets these variables alone, and so no key or password.
_VARIABLES = (
    *("PATH", "HOME", "LANG", "LC_", "TZ", "TMPDIR", "LD_LIBRARY_PATH", "FONTCONFIG_"),
    *("DISPLAY", "WAYLAND_DISPLAY", "XAUTHORITY", "XDG_", "SYSTEMROOT", "LOCALAPPDATA", "TEMP"),
)


class Session:
    """A custom agent sees `page`, `raw`, `view` and `html()`, which describe the latest step."""

    raw: dict[str, Any]  # BrowserGym's observation. Its `screenshot` is an array.
    view: View

    def __init__(self, web: WebSession, folder: str) -> None:
        self.web = web
        self._sites = {endpoint(site.url): site for site in web.sites}
        self._browser = _launch(web, folder)
        self._crashed = False
        self._loading: set[Request] = set()
        self._suspects: set[WebSite] = set()  # A request to each has failed since the last check.
        self._outage = ""
        self._html: str | None = None
        self._ending = self._said = ""
        # It is never reset, which would start a second browser for its chat. It only observes.
        self._env = BrowserEnv(task_entrypoint=None, action_mapping=None)
        self._env.chat = SimpleNamespace(messages=[])
        self._env.goal_object, self._env.start_time = [], time.time()

    @property
    def page(self) -> Page:
        """The tab in front."""
        page: Page = self._env.page
        return page

    @property
    def chromium_pid(self) -> int:
        found = self._browser.new_browser_cdp_session().send("SystemInfo.getProcessInfo")
        return next(int(each["id"]) for each in found["processInfo"] if each["type"] == "browser")

    def set_goal(self, goal: str) -> None:
        """Put the task's goal in `raw`."""
        self._env.goal_object = [{"type": "text", "text": goal}]
        self._chat("user", goal)
        messages = tuple(self._env.chat.messages)
        self.raw.update(goal=goal, goal_object=tuple(self._env.goal_object), chat_messages=messages)

    def open(self) -> View:
        try:
            return self._open()
        except BrowserError:
            self._check_browser()
            for site in self.web.sites:
                if reason := self._probe(site):
                    raise CannotStart(f"{_down(site, reason)}; start it") from None
            raise

    def _open(self) -> View:
        web = self.web
        context = self._env.context = self._new_context()
        for site in web.sites:
            if site.login:
                try:
                    log_in(context, site, site.login)
                finally:
                    self.check()  # An outage is the better explanation of a failed login.
        if web.drift_seed is not None:
            shifts.add_drift(context, web.drift_seed)
        if web.overlay:
            # With one seed for all, tasks that share a start page would all get it there, or none.
            shifts.add_overlay(context, web.overlay, f"{web.seed}/{web.task_id}")
        context.on("page", self._bring_to_front)
        context.on("request", self._on_request)
        for url in web.start_urls:
            if (status := self._load(context.new_page(), url)) >= 500:
                raise BrowserError(f"the start page {url} is broken (HTTP {status})")
        view = self.observe()
        if view.foreign_url:
            raise BrowserError(f"the start page leads to {view.foreign_url}, outside the sites")
        return view

    def act(self, step: str) -> View:
        error = ""
        try:
            for action in parse_actions(step):
                if action.name in ENDINGS:
                    self._ending, (self._said,) = action.name, action.arguments.values()
                    role = "assistant" if action.name == SEND_MESSAGE else "infeasible"
                    self._chat(role, self._said)
                    break
                page = self.page
                if (front := perform(action, page)) is not page:
                    self._bring_to_front(front)
                if self._foreign_url():
                    break
        except BadAction as fault:
            error = str(fault)
        except (Error, ValueError, IndexError) as fault:
            error = f"{type(fault).__name__}: {fault}"[:_MAX_ERROR]
        self._check_browser()
        with suppress(Error):  # The page may close itself.
            self.page.wait_for_timeout(_SETTLE_MS)
        return self.observe(step, error)

    def observe(self, last_action: str = "", error: str = "") -> View:
        env = self._env
        env.last_action, env.last_action_error = last_action, error
        raw = self.raw = self._settled(env._get_obs)
        self._html, png = None, io.BytesIO()
        Image.fromarray(raw["screenshot"]).save(png, "PNG", compress_level=1)
        self.view = View(
            url=raw["url"],
            axtree=flatten_axtree_to_str(raw["axtree_object"], ignored_roles=_IGNORED_ROLES),
            screenshot=png.getvalue(),
            open_pages_urls=raw["open_pages_urls"],
            open_pages_titles=raw["open_pages_titles"],
            active_page_index=int(raw["active_page_index"][0]),
            last_action=last_action,
            last_action_error=error,
            ending=self._ending,
            said=self._said,
            foreign_url=self._foreign_url(),
        )
        return self.view

    def html(self) -> str:
        if self._html is None:
            self._html = prune_html(flatten_dom_to_str(self.raw["dom_object"]))
        return self._html

    def read(self, url: str, locator: str, prep_actions: Sequence[str] = ()) -> str | None:
        if url == LAST and (not prep_actions or not self._site_of(self.page.url)):
            return self._settled(lambda: self._read_in_place(locator))
        # `prep_actions` click and type, so they get a copy of the agent's page.
        with self._aside(self.page.url if url == LAST else url) as (page, status):
            if status >= 500 and url != LAST:  # The agent did not choose this page.
                return None
            page.wait_for_load_state(timeout=LOAD_TIMEOUT_MS)
            with suppress(Error):
                page.wait_for_load_state("networkidle", timeout=_SCRIPTS_MS)
            return select(page, locator, prep_actions)

    def canonical(self, url: str) -> str:
        if url == LAST:
            return self._settled(lambda: canonical_link(self.page))
        if not self._site_of(url):  # A reference may be a mere part of an address.
            return ""
        with self._aside(url) as (page, _):
            return canonical_link(page)

    def check(self) -> None:
        """Raise `BrowserError` if the browser or a site is down."""
        with suppress(Error):
            self._env.context.cookies()  # Any call makes Playwright deliver its waiting events.
        self._check_browser()
        if self._outage:
            raise BrowserError(self._outage)
        while self._suspects:
            # One broken page is the agent's to avoid. A broken front page is an outage.
            site = self._suspects.pop()
            if reason := self._probe(site):
                raise BrowserError(_down(site, reason))

    @contextmanager
    def watched(self) -> Iterator[None]:
        """Turn Playwright's errors into `BrowserError`."""
        try:
            yield
        except Error as error:
            self._check_browser()
            raise BrowserError(f"the browser failed ({_reason(error)})") from None

    @cached_property
    def _reader(self) -> BrowserContext:
        """It has no shift, and its tabs are not among the agent's."""
        return self._new_context()

    @contextmanager
    def _aside(self, url: str) -> Iterator[tuple[Page, int]]:
        self._reader.clear_cookies()
        self._reader.add_cookies(self._env.context.cookies())
        with self._reader.new_page() as page:
            yield page, self._load(page, url)
        self.check()

    def _read_in_place(self, locator: str) -> str:
        with shifts.unshifted(self.page):
            return select(self.page, locator, ())

    def _settled(self, look: Callable[[], _T]) -> _T:
        """Look once the tabs have loaded, and again if a script navigates or closes one midway."""
        retries = _RETRIES
        while True:
            self._wait_for_pages()
            self.check()
            try:
                return look()
            except Error:
                if not retries:
                    raise
                retries -= 1

    def _new_context(self) -> BrowserContext:
        place = self.web.geolocation
        context = self._browser.new_context(
            viewport={"width": 1280, "height": 720},
            accept_downloads=False,
            geolocation={"latitude": place[0], "longitude": place[1]} if place else None,
            permissions=["geolocation"] if place else [],
        )
        context.set_default_timeout(_AGENT_TIMEOUT_MS)
        context.set_default_navigation_timeout(LOAD_TIMEOUT_MS)
        context.on("page", self._on_page)
        context.on("response", self._on_response)
        context.on("requestfailed", self._on_failure)
        context.on("requestfinished", lambda request: self._loading.discard(request))
        return context

    def _load(self, page: Page, url: str) -> int:
        """Return the HTTP status."""
        if not self._site_of(url):
            raise BrowserError(f"{url} is outside the task's sites")
        statuses: list[int] = []  # `goto` gives none for an error page with no body.

        def note(response: Response) -> None:
            if response.request.is_navigation_request() and response.frame == page.main_frame:
                statuses.append(response.status)

        page.on("response", note)
        try:
            page.goto(url, wait_until="domcontentloaded")
        except Error as error:
            self.check()
            if "ERR_PROXY" in error.message:
                raise BrowserError(f"{url} redirects to an address outside the sites") from None
            if "ERR_HTTP_RESPONSE_CODE_FAILURE" not in error.message:  # A 404 with no body.
                raise BrowserError(f"could not open {url} ({_reason(error)})") from None
            page.wait_for_url(lambda shown: shown.startswith("chrome-error:"))
        self.check()
        page.remove_listener("response", note)
        return statuses[-1] if statuses else 200

    def _probe(self, site: WebSite) -> str:
        """Why the site's front page does not answer, or "" if it does."""
        try:
            answer = self._reader.request.get(site.url, max_redirects=0, timeout=LOAD_TIMEOUT_MS)
        except Error as error:
            return _reason(error)
        return f"HTTP {answer.status}" if answer.status >= 500 else ""

    def _wait_for_pages(self) -> None:
        env, deadline = self._env, time.monotonic() + LOAD_TIMEOUT_MS / 1000
        while True:
            if self.page.is_closed():
                env.page = (env.context.pages or [env.context.new_page()])[-1]
            late = time.monotonic() > deadline
            if late or not self._loading:
                break
            with suppress(Error):
                self.page.wait_for_timeout(25)
            self._check_browser()
        self._suspects.update(filter(None, (self._site_of(each.url) for each in self._loading)))
        self._loading.clear()
        env._wait_dom_loaded()

    def _foreign_url(self) -> str:
        for page in self._env.context.pages:
            url: str = page.url
            if url.startswith("chrome-error:"):
                devtools = self._env.context.new_cdp_session(page)
                frame = devtools.send("Page.getFrameTree")["frameTree"]["frame"]
                devtools.detach()
                url = frame.get("unreachableUrl", frame["url"])
            if not (is_blank(url) or self._site_of(url)):
                return url
        return ""

    def _site_of(self, url: str) -> WebSite | None:
        return self._sites.get(endpoint(url))

    def _check_browser(self) -> None:
        if self._crashed or not self._browser.is_connected():
            raise BrowserError("the browser crashed")

    def _chat(self, role: str, message: str) -> None:
        self._env.chat.messages.append({"role": role, "timestamp": time.time(), "message": message})

    def _bring_to_front(self, page: Page) -> None:
        self._env.page = page

    def _on_page(self, page: Page) -> None:
        page.on("crash", lambda _: setattr(self, "_crashed", True))
        page.on("filechooser", lambda _: None)  # With a listener, no dialog opens on the host.
        page.on("close", lambda _: self._loading.clear())  # Its requests report no end.

    def _on_request(self, request: Request) -> None:
        if request.is_navigation_request():
            self._loading.add(request)

    def _on_response(self, response: Response) -> None:
        if response.status >= 500 and (site := self._site_of(response.url)):
            self._suspects.add(site)
            if response.status in _GATEWAY_ERRORS and response.request.is_navigation_request():
                self._outage = _down(site, f"HTTP {response.status}")

    def _on_failure(self, request: Request) -> None:
        self._loading.discard(request)
        reason = request.failure or ""
        if "ERR_ABORTED" not in reason and (site := self._site_of(request.url)):
            self._suspects.add(site)
            if reason.endswith(_NO_SERVER):  # Even if it is back by now, the agent saw it gone.
                self._outage = _down(site, reason)


def _launch(web: WebSession, folder: str) -> Browser:
    os.environ["TMPDIR"] = folder  # So that the profile goes with it, however this process ends.
    playwright = _get_global_playwright()
    playwright.selectors.set_test_id_attribute(BROWSERGYM_ID_ATTRIBUTE)
    flags = chromium_flags(site.url for site in web.sites)
    try:
        browser: Browser = playwright.chromium.launch(
            executable_path=web.browser,
            headless=False,  # Playwright 1.44 would ask for a headless mode that Chromium dropped.
            args=flags if web.headed else [*flags, "--headless=new"],
            env={key: value for key, value in os.environ.items() if key.startswith(_VARIABLES)},
        )
    except Error as error:
        advice = "; --headed needs a display" if web.headed else ""
        raise BrowserError(f"{web.browser} did not start ({_reason(error)}){advice}") from None
    return browser


def _down(site: WebSite, reason: str) -> str:
    return f"the site {site.name} at {site.url} is down ({reason})"


def _reason(error: Error) -> str:
    return error.message.partition("\n")[0]
