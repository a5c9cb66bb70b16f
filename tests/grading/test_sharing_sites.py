"""Web trials share a site in one version, and one that changes it has it alone."""

import asyncio
import random
import shlex
import signal
import sys

import pytest

from skilldesk_grading.core.errors import Unavailable
from skilldesk_grading.core.web import WebSession, WebSite
from skilldesk_grading.engine.sites import Sites

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="the command is a shell script")


@pytest.fixture(autouse=True)
def own_signal_handlers():
    handlers = {n: signal.getsignal(n) for n in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)}
    yield
    for number, handler in handlers.items():
        signal.signal(number, handler)


def session(version="v1", changes=False, site="wordpress"):
    return WebSession(site, version, 0, (WebSite(site, "unused"),), (), changes_site=changes)


def logging_to(log):
    return shlex.join(["sh", "-c", 'echo "$1 $2" >> "$0"', str(log)])


def ignore(_):
    pass


@pytest.mark.parametrize("seed", range(3))
def test_no_trial_meets_another_version_or_anothers_change(tmp_path, seed):
    log, chance = tmp_path / "log", random.Random(seed)
    sessions = [session(chance.choice(["v1", "v2"]), chance.random() < 0.25) for _ in range(24)]
    sessions[:2] = [session(), session()]
    sites, under_way, most = Sites(logging_to(log)), [], []

    async def trial(web):
        async with sites.using(web, ignore):
            under_way.append(web)
            for _ in range(chance.randint(2, 9)):
                assert log.read_text().splitlines()[-1] == f"wordpress {web.version}"
                assert len(under_way) == 1 or not any(each.changes_site for each in under_way)
                most.append(len(under_way))
                await asyncio.sleep(0)
            if web.changes_site:
                log.write_text(f"{log.read_text()}changed\n")
            under_way.remove(web)

    async def run():
        await asyncio.gather(*map(trial, sessions))
        await sites.restore(ignore)

    asyncio.run(run())
    text = log.read_text()
    assert max(most) > 1
    assert text.count("changed\nwordpress reset\n") == sum(web.changes_site for web in sessions) > 0
    assert [line for line in text.splitlines() if " v" in line][-1] == "wordpress v1"


def test_a_change_holds_up_no_other_site_and_is_reset_after_a_cancellation(tmp_path):
    sites = Sites(logging_to(log := tmp_path / "log"))

    async def run():
        with pytest.raises(asyncio.CancelledError):
            async with (
                sites.using(session(changes=True), ignore),
                sites.using(session(site="gitlab"), ignore),
            ):
                raise asyncio.CancelledError
        await sites.restore(ignore)

    asyncio.run(run())
    assert log.read_text().splitlines() == ["wordpress v1", "gitlab v1", "wordpress reset"]


@pytest.mark.parametrize(
    ("command", "said"),
    [("sh -c 'echo no theme; exit 4'", "exit status 4: no theme"), ("./absent", "cannot start")],
)
def test_no_trial_starts_after_a_failed_switch(command, said):
    async def run():
        async with Sites(command).using(session("v2"), ignore):
            pytest.fail("the trial started")

    with pytest.raises(Unavailable, match=f"`wordpress v2` .{said}"):
        asyncio.run(run())
