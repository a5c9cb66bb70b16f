"""The HTML report of 500 cases with 5 trials in 2 arms: its size, and how fast it is."""

import json
import shutil
import tempfile
from collections.abc import Iterator
from pathlib import Path
from statistics import median
from typing import Any

from playwright.sync_api import sync_playwright

from benchmarks.common import SKILLDESK, Row, cost_of
from tests.support.large_runs import enlarge
from tests.support.model_server import ModelServer, call, say

_CASES, _TRIALS = 500, 5
_WORDS = "The quince is a hard yellow fruit that is cooked before it is eaten.\n" * 15


def measure(corpus: Path, peers: Path) -> Iterator[Row]:
    for failing in (5, _CASES):
        with tempfile.TemporaryDirectory() as folder:
            yield from _rows(Path(folder), failing)


def _rows(home: Path, failing: int) -> Iterator[Row]:
    run = _small_run(home)
    enlarge(run, _CASES, _TRIALS, lambda n, trial: "bad" if n < failing and trial > 3 else "good")
    work = f"The report of {_CASES} cases with {_TRIALS} trials, {failing} failing"
    writing = cost_of([SKILLDESK, "report", run], home).cpu_ms / 1000
    page = run / "report.html"
    yield Row(f"{work}: CPU time to write", writing, None, "s", None, 10)
    yield Row(f"{work}: size", page.stat().st_size / 1e6, None, "MB", None, 10)
    yield Row(f"{work}: CPU time to open", _opening(page), None, "s", None, 2)


def _model(request: Any) -> Any:
    steps = [call("read", path=path) for path in request.skill_locations[:1]]
    steps.append(call("write", path="fruit.md", content=_WORDS))
    is_right = request.skill_locations and "good" in request.prompt
    return [*steps, say(_WORDS + ("Done." if is_right else "Sorry."))][request.turn]


def _small_run(home: Path) -> Path:
    skill = home / "fruit"
    (skill / "evals").mkdir(parents=True)
    (skill / "SKILL.md").write_text("---\nname: fruit\ndescription: Names a fruit.\n---\nQuince.\n")
    checks = [{"type": "regex-match", "pattern": word} for word in ("quince", "yellow", "Done")]
    checks.append({"type": "file-exists", "path": "fruit.md"})
    evals = [{"id": n, "prompt": f"Name a {n} one.", "assertions": checks} for n in ("good", "bad")]
    (skill / "evals/evals.json").write_text(json.dumps({"skill_name": "fruit", "evals": evals}))
    with ModelServer(_model) as server:
        flags = "--compare", "--sandbox", "files", "--base-url", server.url
        cost_of([SKILLDESK, "run", skill, *flags], home, worst_exit=1)
    return next(skill.glob("evals-runs/*/run.json")).parent


def _opening(report: Path) -> float:
    """The seconds of CPU that the page's main thread takes to draw a phone's first screen."""
    times = []
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        for _ in range(3):
            page = browser.new_page(viewport={"width": 360, "height": 740})
            tools = page.context.new_cdp_session(page)
            tools.send("Performance.enable", {"timeDomain": "threadTicks"})
            page.goto(report.as_uri())
            page.screenshot()
            metrics = tools.send("Performance.getMetrics")["metrics"]
            times += [each["value"] for each in metrics if each["name"] == "TaskDuration"]
            page.close()
        browser.close()
    return median(times)
