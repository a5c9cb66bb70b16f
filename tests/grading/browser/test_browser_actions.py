import subprocess

import pytest

from skilldesk_grading.browser import client
from skilldesk_grading.browser.actions import ACTIONS, parse_actions
from skilldesk_grading.browser.confinement import endpoint
from skilldesk_grading.core.calls import BadAction
from skilldesk_grading.core.errors import Unavailable


def test_literals_are_read_and_written_back():
    actions = parse_actions('click("7", modifiers=("Shift",))\r\n scroll(0, -2.5)  # Up\nnoop()')
    assert actions == [
        ("click", {"bid": "7", "modifiers": ["Shift"]}),
        ("scroll", {"delta_x": 0, "delta_y": -2.5}),
        ("noop", {}),
    ]
    assert parse_actions("\n".join(map(str, actions))) == actions


@pytest.mark.parametrize(
    ("step", "message"),
    [
        ("click(7)", "`bid` of `click`: Expected `str`"),
        ("click('7', button='side')", "`button` of `click`"),
        ("click(str(7))", "Nothing is evaluated"),
        ("goto(f'{page}')", "Nothing is evaluated"),
        ("scroll(1e999, 0)", "too large"),
        ("fill('7')", "`value` is missing"),
        ("page.close()", "expected a call"),
        ("bash('ls')", "no action `bash`"),
        ("upload_file('7', 'notes.txt')", "no file of this machine"),
        ("mouse_upload_file(1, 2, 'notes.txt')", "no file of this machine"),
    ],
)
def test_a_bad_step_says_why(step, message):
    with pytest.raises(BadAction, match=message):
        parse_actions(step)


def test_the_signatures_are_browsergyms(browser_python):
    script = """import inspect, sys
from browsergym.core.action import functions
for name in sys.argv[1:]: print(*inspect.signature(getattr(functions, name)).parameters)"""
    theirs = subprocess.check_output([browser_python, "-c", script, *ACTIONS], text=True)
    assert theirs.splitlines() == [" ".join([*s.required, *s.optional]) for s in ACTIONS.values()]


def test_a_site_is_a_host_and_a_port():
    assert endpoint("HTTP://Site.test/a") == endpoint("http://site.test:80") == ("site.test", 80)
    for url in ("file:///a", "chrome://version", "view-source:http://site.test", "http://a:b", "/"):
        assert endpoint(url) is None


def test_what_is_missing_comes_with_its_install_command(monkeypatch, tmp_path):
    monkeypatch.setattr(client, "find_spec", lambda _: None)
    with pytest.raises(Unavailable, match=r"3.11 or 3.12.*pipx install --force '.\[browser\]'"):
        client.find_browser()
    monkeypatch.setattr(client, "find_spec", lambda _: True)
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(Unavailable, match="apt install chromium"):
        client.find_browser()
