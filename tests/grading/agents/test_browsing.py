"""Custom agents and the built-in loop in a real browser, on a small site of the test's own."""

import json
import re
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest

from skilldesk_grading.reports.opening import report_of
from skilldesk_grading.reports.trial_page import write_trial
from skilldesk_grading.summary.showing import showing_case
from tests.support.behaviours import scripted
from tests.support.model_server import ModelServer, call, say
from tests.support.pages import serving
from tests.support.runs import write_files

DOOR = '<title>Hall</title><h1>Hall</h1><a href="vault.html">{}</a>'
PAGES = {
    "v1/index.html": DOOR.format("Green door"),
    "v2/index.html": '<a href="index.html">Red door</a>' + DOOR.format("The green door"),
    "v1/vault.html": "<title>Vault</title><h1>Vault</h1>",
    "v2/vault.html": "<title>Vault</title><h1>Vault</h1>",
}
SKILL = """\
---
name: doors
description: Finds rooms. Use when asked to enter one.
---
Close any popup, then click the link named "green door".

Accessibility tree:
[7] button 'Close' is how a popup looks.
"""
AGENT = """
import re
from skillshift.agents.base import Observation

class Agent:
    def reset(self, task, recorder):
        print(task)
        self.steps = getattr(self, task.intent)(recorder)

    def act(self, obs: Observation):
        self.obs = obs
        return next(self.steps)

    def click(self, recorder):
        obs = self.obs
        assert (obs.screenshot.shape, obs.page.title()) == ((720, 1280, 3), "Hall")
        assert obs.open_pages_urls == (obs.url,) and "Green door" in obs.html
        assert obs.raw["goal"] == obs.goal == "click" and obs.raw["axtree_object"]
        yield 'click("none")'
        assert self.obs.step == 1 and self.obs.last_action == 'click("none")'
        assert self.obs.last_action_error
        door = re.search(r"\\[(\\w+)\\] link", obs.axtree)[1]
        with recorder.call("doors"):
            yield f"hover({door!r})\\nclick({door!r})"
        raise AssertionError("asked after the success")

    def drive(self, recorder):
        with self.obs.page.expect_navigation():
            self.obs.page.get_by_role("link").click()
        yield None

    def dawdle(self, recorder):
        with recorder.call("doors"):
            while True:
                yield "noop(0)"

    def crash(self, recorder):
        with recorder.call("doors"):
            yield "noop(0)"
            raise ValueError("boom")

    def hang(self, recorder):
        with recorder.call("doors"):
            while True:
                pass
        yield
"""


class Quiet(SimpleHTTPRequestHandler):
    def log_message(self, *_):
        pass


@pytest.fixture
def site(tmp_path):
    write_files(tmp_path / "pages", PAGES)
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(Quiet, directory=tmp_path / "pages")) as it:
        threading.Thread(target=it.serve_forever, daemon=True).start()
        yield {f"WORDPRESS_V{n}": f"http://127.0.0.1:{it.server_port}/v{n}" for n in (1, 2)}
        it.shutdown()


def write_tasks(folder, *intents):
    check = {"eval_types": ["url_match"], "reference_url": "__WORDPRESS__/vault.html"}
    common = {"sites": ["wordpress"], "start_url": "__WORDPRESS__/", "eval": check}
    common |= {"require_login": False, "intent_template_id": 7}
    tasks = [common | {"task_id": n, "intent": each} for n, each in enumerate(intents)]
    files = {"tasks/wordpress/tasks.json": json.dumps(tasks), "mine.py": AGENT}
    write_files(folder, files | {"tasks/skills/doors/SKILL.md": SKILL})


def trials_in(folder):
    """Each one's timing, with its grading and its folder."""
    return [
        json.loads(path.read_text())
        | json.loads(path.with_name("grading.json").read_text())
        | {"folder": path.parent}
        for path in sorted(folder.glob("**/evals-runs/*/**/timing.json"))
    ]


def test_a_custom_agent_is_evaluated_after_each_step(browser_skilldesk, site, tmp_path):
    write_tasks(tmp_path, "click", "drive", "dawdle", "crash")
    ran = browser_skilldesk("run", "tasks", "--agent=mine:Agent", "--max-steps=2", env=site)
    trials = trials_in(tmp_path)
    facts = "stop_reason", "turns", "skill_calls", "skill_failures"
    assert [tuple(trial[name] for name in facts) for trial in trials] == [
        ("solved", 2, 1, 0),
        ("solved", 1, 0, 0),
        ("step_limit", 2, 1, 1),
        ("agent_error", 1, 1, 1),
    ], ran.stdout + ran.stderr
    assert [t["assertion_results"][0]["passed"] for t in trials[:3]] == [True, True, False]
    assert [bool(trial.get("error")) for trial in trials] == [False, False, False, True]
    assert "ValueError: boom (mine.py:" in trials[3]["error"]

    task = (trials[0]["folder"] / "printed/agent.txt").read_text()
    assert "uid='skillshift.wordpress.v1.0'" in task and "legacy_id='myBenchmark.0'" in task
    assert "{'intent_template_id': 7}" in task and "green door" in task and "vault" not in task

    shots = sorted(trials[0]["folder"].glob("screenshots/*"))
    assert [shot.name for shot in shots] == ["0.png", "1.png", "2.png"]
    assert shots[0].read_bytes() != shots[2].read_bytes()
    run = trials[0]["folder"].parent
    assert browser_skilldesk("report", run).returncode == 0
    page = (run / "report.html").read_text()
    pictured = r'<code>hover\(.*?<img .*?href="eval-0/screenshots/2.png">The page after call 2'
    assert re.search(pictured, page, re.S) and "data:image/webp" in page

    [case] = (each for each in report_of(run).cases if each.title == "2")
    own_page = write_trial(case, showing_case(case))
    assert own_page.read_text().count("<img ") == 3
    assert "screenshots/2.png" in own_page.with_suffix(".txt").read_text()


def test_the_time_limit_ends_an_agent_that_hangs(browser_skilldesk, site, tmp_path):
    write_tasks(tmp_path, "hang")
    ran = browser_skilldesk("run", "tasks", "--agent=mine:Agent", "--task-timeout=1", env=site)
    [trial] = trials_in(tmp_path)
    assert (ran.returncode, trial["stop_reason"]) == (3, "time_limit")


def test_a_site_that_is_down_stops_the_run(browser_skilldesk, tmp_path):
    write_tasks(tmp_path, "click", "drive", "dawdle")
    with serving({"/": (503, {}, "")}) as down:
        flags = "--agent=mine:Agent", "--workers=1"
        ran = browser_skilldesk("run", "tasks", *flags, env={"WORDPRESS_V1": down.url})
    assert (ran.returncode, len(trials_in(tmp_path))) == (3, 1)
    assert "is down (HTTP 503); start it" in ran.stdout + ran.stderr


def follower(request):
    """Knows which link to click only from the skill."""
    if request.skill_locations and request.turn == 0:
        return call("read", path=request.skill_locations[0])
    seen = "\n".join([request.prompt, *request.tool_results])
    assert seen.count("RootWebArea") == 1
    assert not request.skill_locations or "how a popup looks" in seen
    if not (door := re.search(r'link named "(.+)"', seen)):
        return say("I do not know the way.")
    target = re.search(r"\[(\w+)\] button '✖", seen) or re.search(
        rf"\[(\w+)\] link '[^']*{door[1]}", seen, re.I
    )
    return call("browser", actions=f"click({target[1]!r})")


def test_a_web_skill_is_compared_under_six_conditions(browser_skilldesk, site, tmp_path):
    write_tasks(tmp_path, "Enter the vault.")
    with ModelServer(follower) as model:
        flags = "--compare", "--all-conditions", "--trials=1", "--max-steps=2"
        ran = browser_skilldesk("run", "tasks", *flags, env=site | model.variables)
    trials = trials_in(tmp_path)
    assert len(trials) == 12, ran.stdout + ran.stderr
    for trial in trials:
        place = trial["folder"].relative_to(tmp_path).as_posix()
        found = trial["assertion_results"][0]["passed"], trial["stop_reason"], trial["turns"]
        if "without_skill" in place:
            assert found == (False, "send_msg_to_user", 1), place
        else:  # Reading the skill is no step, and closing the overlay is one.
            assert found == (True, "solved", 1 + ("-exec" in place)), place
            assert trial["skill_calls"] == 1


def test_the_loop_fails_at_the_step_limit(browser_skilldesk, site, tmp_path):
    write_tasks(tmp_path, "Enter the vault.")
    replies = call("browser", script="noop()"), call("browser", actions="open('x')")
    with ModelServer(scripted(*replies)) as model:
        ran = browser_skilldesk("run", "tasks", "--max-steps=2", env=site | model.variables)
    [trial] = trials_in(tmp_path)
    assert (ran.returncode, trial["stop_reason"], trial["turns"]) == (1, "step_limit", 2)
    trace = json.loads((trial["folder"] / "trace.json").read_text())
    outputs = [each["output"] for each in trace["raw"]["calls"]]
    assert "takes one argument" in outputs[0] and "no action `open`" in outputs[2]


@pytest.mark.parametrize("agent", ["cmd:true", "codex"])
def test_an_agent_that_cannot_browse_is_refused(browser_skilldesk, site, tmp_path, agent):
    write_tasks(tmp_path, "Enter the vault.")
    ran = browser_skilldesk("run", "tasks", "--agent", agent, env=site)
    assert ran.returncode == 2 and f"the `{agent.partition(':')[0]}` agent cannot" in ran.stderr
