"""The part of the browser's benchmark that needs the `browser` extra. It prints medians in ms."""

import asyncio
import json
import re
import sys
import time
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from statistics import median

from browsergym.core.env import BrowserEnv
from browsergym.core.task import OpenEndedTask
from browsergym.utils.obs import flatten_axtree_to_str
from playwright.sync_api import BrowserType

from skilldesk_grading.browser.client import find_browser, open_browser
from skilldesk_grading.browser.confinement import chromium_flags
from skilldesk_grading.core.web import WebSession, WebSite

_ROUNDS = 9


def _bare(url: str) -> BrowserEnv:
    # Its chat's browser takes no options, so both launches get them here.
    launch, flags = BrowserType.launch, [*chromium_flags([url]), "--headless=new"]
    BrowserType.launch = lambda self, **_: launch(
        self, executable_path=find_browser(), headless=False, args=flags
    )
    env = BrowserEnv(OpenEndedTask, {"start_url": url}, slow_mo=0)
    env.reset()
    return env


def _step(work: str, url: str, axtree: str) -> str:
    if work == "loads a page":
        return f"goto({url!r})"
    links = re.findall(r"\[(\d+)\] link", axtree)
    return f"hover({links[2]!r})"  # The first is a skip link, which is off the screen.


async def main(url: str) -> None:
    times = defaultdict(lambda: ([], []))
    web = WebSession("wordpress", "v1", 0, (WebSite("wordpress", url),), (url,))
    # Synchronous Playwright claims its thread's event loop, so it gets a thread of its own.
    with ThreadPoolExecutor(1) as thread:
        env, tree = thread.submit(_bare, url).result(), ""
        async with open_browser(web) as browser:
            for work in ("loads a page", "points at a link") * _ROUNDS:
                began = time.perf_counter()
                view = await browser.act(_step(work, url, browser.view.axtree))
                between = time.perf_counter()
                seen, *_ = thread.submit(env.step, _step(work, url, tree)).result()
                times[work][0].append((between - began) * 1000)
                times[work][1].append((time.perf_counter() - between) * 1000)
                if view.last_action_error:
                    raise RuntimeError(view.last_action_error)
                tree = flatten_axtree_to_str(seen["axtree_object"])
        thread.submit(env.close).result()
    print(json.dumps({work: list(map(median, pair)) for work, pair in times.items()}))


if __name__ == "__main__":
    asyncio.run(main(sys.argv[1]))
