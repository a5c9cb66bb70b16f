"""The language server, over real stdio.

A keystroke sends the whole text with one more letter, and ends when that version's diagnostics
arrive. The eight trials call a tool in a loop, in bubblewrap, with a loopback model that takes 1 s
a call. Memory is the resident size, and the ten-times rows compare the server with itself.
"""

import json
import math
import shutil
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from jsonschema import Draft202012Validator

from benchmarks.common import Row
from benchmarks.stdio import EMPTY, SKILLDESK, Client, serving
from skilldesk_grading.core.options import Options
from skilldesk_schemas.validation.schemas import load_schema
from tests.support.model_server import ModelServer, call, say
from tests.support.runs import make_skill, wait_until

_PROMPT = "Sum the sales"


def measure(corpus: Path, peers: Path) -> Iterator[Row]:
    by_size = sorted(corpus.rglob("SKILL.md"), key=lambda path: (path.stat().st_size, path))
    median = by_size[len(by_size) // 2]
    with tempfile.TemporaryDirectory() as name:
        home = Path(name)
        page = shutil.copytree(median.parent, home / median.parent.name) / "SKILL.md"
        yield _skill(home, page, peers)
        yield from _cases(home)
        yield _start(home, page)
        yield _under_load(home, page)
        yield from _stored_runs(home)
        yield from _memory(home, page)


def _row(work: str, ours: float, reference: float, target: float, unit: str = "ms") -> Row:
    scale = 1000 if unit == "ms" else 1
    return Row(work, ours * scale, reference * scale, unit, ours / reference, target)


def _seconds(work: Callable[[], object]) -> float:
    started = time.perf_counter()
    work()
    return time.perf_counter() - started


def _keystrokes(client: Client, path: Path, count: int, pause: float = 0.01) -> float:
    """The p95, typing in the middle of a suite or at the end of a SKILL.md."""
    text = path.read_text(encoding="utf-8")
    at = text.find(_PROMPT, len(text) // 2) if path.suffix == ".json" else len(text)
    times = []
    for number in range(count):
        times.append(client.type(path, text[:at] + "x" * (number + 1) + text[at:]))
        time.sleep(pause)
    return statistics.quantiles(times, n=20)[-1]


def _suite(parent: Path, name: str, count: int) -> Path:
    cases = (
        {
            "id": number,
            "prompt": f"{_PROMPT} of region {number}, and write the total to report.md.",
            "expected_output": "A report with the total",
            "files": ["evals/sales.csv"],
            "assertions": [
                {"type": "file-exists", "path": "report.md"},
                {"type": "regex-match", "pattern": f"total: {number}\\d+"},
                {"type": "regex-match", "pattern": "region", "target": {"file": "report.md"}},
            ],
        }
        for number in range(count)
    )
    skill: Path = make_skill(parent, *cases, name=name, files={"evals/sales.csv": "1,2\n"})
    return skill / "evals" / "evals.json"


def _skill(home: Path, page: Path, peers: Path) -> Row:
    def agnix() -> None:
        subprocess.run([peers / "agnix", page], capture_output=True, env={"HOME": str(home)})

    reference = statistics.median(_seconds(agnix) for _ in range(15))
    with serving(home, page.parent) as client:
        client.open(page)
        ours = _keystrokes(client, page, 200)
    return _row("Keystroke in the median SKILL.md, p95, against agnix", ours, reference, 0.5)


def _cases(home: Path) -> Iterator[Row]:
    times, sizes = {}, {}
    for count in (50, 500):
        path = _suite(home, f"cases-{count}", count)
        with serving(home) as client:
            client.open(path)
            times[count], sizes[count] = _keystrokes(client, path, 60), client.megabytes()

    def validate() -> None:
        Draft202012Validator(load_schema("evals")).validate(json.loads(path.read_text()))

    reference = statistics.median(_seconds(validate) for _ in range(3))
    yield _row("Keystroke in 500 cases, p95, against jsonschema", times[500], reference, 0.25)
    yield _row("Keystroke in 500 cases, p95, against 50", times[500], times[50], 12)
    yield _row("Server with 500 cases, against 50", sizes[500], sizes[50], 12, "MB")


def _start(home: Path, page: Path) -> Row:
    def start(argv: tuple[str, ...]) -> float:
        started = time.perf_counter()
        with serving(home, page.parent, argv=argv) as client:
            client.open(page)
            return time.perf_counter() - started

    pairs = [(start(SKILLDESK), start(EMPTY)) for _ in range(3)]
    ours, empty = map(statistics.median, zip(*pairs, strict=True))
    return _row("Start to first diagnostics, against an empty pygls server", ours, empty, 1.5)


def _run(path: Path) -> dict[str, Any]:
    return {"command": "skilldesk.run", "arguments": [{"uri": path.as_uri()}]}


def _under_load(home: Path, page: Path) -> Row:
    def slow(_: object) -> object:
        time.sleep(1)
        return call("bash", command="wc -l evals/sales.csv")

    at_once = Options().concurrency
    suites = [_suite(home, f"busy-{n}", min(at_once, 8)) for n in range(math.ceil(8 / at_once))]
    with (
        ModelServer(slow) as model,
        serving(home, options={"baseUrl": model.url, "sandbox": "bubblewrap"}) as client,
    ):
        client.open(page)
        idle = _keystrokes(client, page, 200)
        for suite in suites:
            client.open(suite)
            client.send(id=str(suite), method="workspace/executeCommand", params=_run(suite))
        wait_until(lambda: sum(r.turn == 0 for r in model.requests) >= 8, "eight trials")
        busy = _keystrokes(client, page, 200)
    return _row("Keystroke while eight trials run, p95, against idle", busy, idle, 2)


def _stored_runs(home: Path) -> Iterator[Row]:
    path = _suite(home, "history", 5)
    with (
        ModelServer(lambda _: say("Done")) as model,
        serving(home, options={"baseUrl": model.url, "sandbox": "files"}) as client,
    ):
        run = Path(client.ask("workspace/executeCommand", _run(path))["runs"][0])
    times, sizes = {}, {}
    for count in (50, 500):
        for number in range(len(list(run.parent.glob("2*"))), count):
            shutil.copytree(
                run, run.with_name(f"{2000 - number}{run.name[4:]}"), dirs_exist_ok=True
            )
        with serving(home, path.parents[1]) as client:
            started = time.perf_counter()
            client.open(path)
            client.until(lambda message: (message.get("params") or {}).get("diagnostics"))
            times[count], sizes[count] = time.perf_counter() - started, client.megabytes()
    yield _row("Open to verdicts with 500 stored runs, against 50", times[500], times[50], 12)
    yield _row("Server with 500 stored runs, against 50", sizes[500], sizes[50], 12, "MB")


def _memory(home: Path, page: Path) -> Iterator[Row]:
    """Each copy has a finding, since its name is not its folder's, so the scan's end shows."""
    root = home / "many"
    pages = [root / f"group-{n // 500}" / f"skill-{n}" / "SKILL.md" for n in range(5000)]
    for each in pages:
        each.parent.mkdir(parents=True)
        shutil.copyfile(page, each)
    with serving(home, root / "group-0") as client:
        few = _seconds(lambda: client.until(lambda _: len(client.published) >= 500))
    with serving(home, root) as client:
        many = _seconds(lambda: client.until(lambda _: len(client.published) >= len(pages)))
        client.open(pages[0])
        _keystrokes(client, pages[0], 1000, pause=0)
        early = client.megabytes()
        _keystrokes(client, pages[0], 9000, pause=0)
        late = client.megabytes()
    yield _row("Opening 5,000 skills, against 500", many, few, 12)
    yield Row("Server with 5,000 skills after 10,000 edits", late, None, "MB", None, 250)
    yield _row("The same, against after 1,000 edits", late, early, 1.05, "MB")
