"""A real Chromium on small pages. It takes seconds to start, so a test checks much in one."""

import re
import time
from urllib.parse import parse_qs

import pytest

from skilldesk_grading.browser.protocol import BrowserError, CannotStart
from skilldesk_grading.core.web import Login
from tests.support.pages import serving

FORM = """<title>Form</title><link rel=canonical href=/form>
<form action=/slow><input name=q aria-label=Query>
<select name=s aria-label=Size><option>S<option>L</select><button>Send</button></form>
<a href=/members target=_blank>Members</a><p id=note>R&amp;D</p>
<div style="position:relative"><button>Covered</button>
<div style="position:absolute;inset:0"></div></div>"""
MEMBERS = """<table><tr><td data-label=Account><span class=gl-avatar-labeled-sublabel>@ann</span>
<td class=col-max-role><span>Owner</span></table>"""


def bid(view, name):
    return re.search(rf"\[(\w+)\] \w+ '{name}'", view.axtree)[1]


def slow(_):
    time.sleep(1)  # Twice BrowserGym's limit for an action.
    return "<h1>Sent</h1>"


async def test_steps_tabs_and_reading(open_browser):
    with serving({"/": FORM, "/slow": slow, "/members": MEMBERS, "/gone": (404, {}, "")}) as site:
        async with open_browser(site.session()) as browser:
            view = browser.view
            assert view.screenshot.startswith(b"\x89PNG")
            assert view.axtree.count("R&D") == view.axtree.count("Members") == 1
            assert f'bid="{bid(view, "Send")}"' in await browser.html()

            note = "document.querySelector('#note').innerHTML"
            assert await browser.read("last", note, [f"{note} = 'changed'"]) == "changed"
            assert await browser.read("last", note) == "R&D"
            assert await browser.read("last", "document.querySelector('#no').innerText") == ""
            role = "func:gitlab_get_project_memeber_role(__page__, 'ann')"
            assert await browser.read(f"{site.url}/members", role) == "Owner"
            assert await browser.read(f"{site.url}/gone", "") == ""
            assert await browser.canonical() == f"{site.url}/form"
            with pytest.raises(BrowserError, match="`print` is not a known helper"):
                await browser.read("last", "func:print(1)")

            after = await browser.act(f"click('{bid(view, 'Covered')}')\nnew_tab()")
            assert "intercepts pointer events" in after.last_action_error
            assert after.open_pages_urls == (f"{site.url}/",)
            after = await browser.act(f"click('{bid(view, 'Members')}')")
            assert (after.url, after.active_page_index) == (f"{site.url}/members", 1)
            after = await browser.act(
                f"tab_close()\nfill('{bid(view, 'Query')}', 'é')\nscroll(0, -5)\n"
                f"select_option('{bid(view, 'Size')}', ['L'])\nclick(bid='{bid(view, 'Send')}')\n"
                "send_msg_to_user('done')\ngo_back()"
            )
            assert (after.last_action_error, after.url) == ("", f"{site.url}/slow?q=%C3%A9&s=L")
            assert (after.ending, after.said, after.foreign_url) == ("send_msg_to_user", "done", "")


async def test_only_the_sites_are_reached(open_browser, tmp_path):
    (secret := tmp_path / "secret.txt").write_text("private")
    with serving({"/": "Foreign"}) as other, serving({}) as site:
        site.pages |= {
            "/": f"""<img src={other.url}/i><img src=/away><iframe src={other.url}></iframe>
                <a href={other.url} target=_blank>Popup</a><a href=/file>Download</a><script>
                const socket = new WebSocket("{other.url.replace("http", "ws")}");
                window.tried = Promise.allSettled([
                    fetch("{other.url}"), new Promise(done => socket.onclose = done)]);
                </script>""",
            "/away": (302, {"Location": other.url}, ""),
            "/file": (200, {"Content-Disposition": "attachment"}, "data"),
        }
        async with open_browser(site.session()) as browser:
            start = browser.view
            assert (
                await browser.read("last", "document.defaultView.tried.then(r => r.length)") == "2"
            )
            view = await browser.act(
                f"click('{bid(start, 'Download')}')\ngoto('{secret.as_uri()}')"
            )
            assert "takes only" in view.last_action_error
            assert (view.url, view.foreign_url) == (f"{site.url}/", "")
            view = await browser.act(f"click('{bid(start, 'Popup')}')")
            assert view.foreign_url == f"{other.url}/"
            view = await browser.act(f"tab_close()\ngoto('{site.url}/away')")
            assert view.foreign_url == f"{other.url}/"
        assert other.connections == 0


def login_pages(path, user, password):
    form = f"""<form method=post action=/enter><input id={user} name=u>
        <input id={password} name=p type=password><button>Sign in</button></form>"""

    def enter(request):
        sent = parse_qs(request.rfile.read(int(request.headers["Content-Length"])).decode())
        accepted = sent == {"u": ["ann"], "p": ["s3cret &'"]}
        return (302, {"Location": "/me", "Set-Cookie": "who=ann"}, "") if accepted else form

    return {path: form, "/enter": enter, "/me": lambda request: f"{request.headers['Cookie']}"}


async def test_a_login_serves_agent_and_evaluator_until_the_site_goes(open_browser, monkeypatch):
    monkeypatch.setenv("WHO", "ann")
    monkeypatch.setenv("WORD", "s3cret &'")
    with serving(login_pages("/users/sign_in", "user_login", "user_password")) as site:
        site.pages |= {"/": "Home", "/bug": (500, {}, "Oops"), "/blank-bug": (500, {}, "")}
        async with open_browser(site.session("gitlab", Login("WHO", "WORD"), "/me")) as browser:
            assert "who=ann" in browser.view.axtree
            assert "who=ann" in await browser.read(f"{site.url}/me", "")
            assert await browser.read(f"{site.url}/bug", "") is None
            assert await browser.read(f"{site.url}/blank-bug", "") is None
            assert "Oops" in (await browser.act(f"goto('{site.url}/bug')")).axtree
            assert "Oops" in await browser.read("last", "")
            site.stop()
            with pytest.raises(BrowserError, match=r"gitlab at .* is down"):
                await browser.act(f"goto('{site.url}/me')")


async def test_a_refused_login_is_an_error(open_browser, monkeypatch):
    monkeypatch.setenv("WHO", "ann")
    monkeypatch.setenv("WORD", "mistaken")
    with (
        serving(login_pages("/", "username", "login")) as site,
        pytest.raises(CannotStart, match=r"refused the login; check WHO and WORD$"),
    ):
        async with open_browser(site.session("magento", Login("WHO", "WORD"))):
            pass


async def test_a_site_that_is_broken_at_the_start_is_an_error(open_browser):
    with (
        serving({"/": (500, {}, "No database")}) as site,
        pytest.raises(CannotStart, match=r"is down \(HTTP 500\)"),
    ):
        async with open_browser(site.session()):
            pass


async def test_a_broken_start_page_costs_only_its_trial(open_browser):
    with (
        serving({"/": "Home", "/bug": (500, {}, "Oops")}) as site,
        pytest.raises(BrowserError, match=r"/bug is broken \(HTTP 500\)") as raised,
    ):
        async with open_browser(site.session(start="/bug")):
            pass
    assert not isinstance(raised.value, CannotStart)
