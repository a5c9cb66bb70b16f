"""However a trial ends, its Chromium and its profile go with it."""

import asyncio
import os
import signal
import subprocess
import threading
from contextlib import suppress
from pathlib import Path

import pytest

from skilldesk_grading.browser.protocol import BrowserError
from tests.support.pages import serving

RUNNER = """
import asyncio, sys
from skilldesk_grading.browser.client import open_browser
from skilldesk_grading.core.web import WebSession, WebSite
async def main(url):
    web = WebSession("wordpress", "v1", 0, (WebSite("wordpress", url),), (url,))
    async with open_browser(web) as browser:
        print("open", flush=True)
        await browser.act("noop(600000)")
asyncio.run(main(sys.argv[1]))
"""


def chromiums(site):
    """The profile of each browser for this test's site, by process. Its flags name the port."""
    found = {}
    for path in Path("/proc").glob("[0-9]*/cmdline"):
        with suppress(OSError):
            words = path.read_bytes().decode(errors="replace").replace("\0", " ").split()
            if f"--proxy-bypass-list=<-loopback>;127.0.0.1:{site.server_port}" in words:
                (flag,) = (word for word in words if word.startswith("--user-data-dir="))
                found[int(path.parent.name)] = Path(flag.partition("=")[2])
    return found


async def until_gone(site, started):
    assert started
    async with asyncio.timeout(60):
        while chromiums(site) or any(profile.exists() for profile in started.values()):
            await asyncio.sleep(0.05)


async def test_cancelling_ends_a_chromium_that_hangs(open_browser):
    asked, started = threading.Event(), {}

    async def trial():
        async with open_browser(site.session()) as browser:
            started.update(chromiums(site))
            for pid in started:
                os.kill(pid, signal.SIGSTOP)
            asked.set()
            await browser.act("go_back()")

    with serving({"/": "Home"}) as site:
        task = asyncio.create_task(trial())
        assert await asyncio.to_thread(asked.wait, 120)
        task.cancel()
        with pytest.raises(asyncio.CancelledError):
            await task
        await until_gone(site, started)


async def test_killing_the_runner_ends_chromium(browser_python):
    with serving({"/": "Home"}) as site:
        command = [browser_python, "-c", RUNNER, site.url]
        with subprocess.Popen(command, stdout=subprocess.PIPE) as runner:
            runner.stdout.readline()
            started = chromiums(site)
            runner.kill()
        await until_gone(site, started)


async def test_a_crash_is_an_error(open_browser):
    with serving({"/": "Home"}) as site:
        async with open_browser(site.session()) as browser:
            for pid in chromiums(site):
                os.kill(pid, signal.SIGKILL)
            with pytest.raises(BrowserError, match="the browser crashed"):
                await browser.act("send_msg_to_user('done')")
