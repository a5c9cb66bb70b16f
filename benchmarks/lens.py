"""The time from a click on a Run lens to the model's first request, in bubblewrap."""

import shutil
import sys
import tempfile
import threading
import time
from collections.abc import Iterator
from pathlib import Path
from statistics import median
from typing import Any

from benchmarks.common import Row, cost_of
from benchmarks.stdio import Client, serving
from tests.support.model_server import ModelServer, say

_EXAMPLE = Path(__file__).parents[1] / "examples/hello-world"
_CLICKS = 5
_TARGET = 0.3


def measure(corpus: Path, peers: Path) -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as folder:
        home = Path(folder)
        skill = shutil.copytree(_EXAMPLE, home / "a" / _EXAMPLE.name)
        other = shutil.copytree(_EXAMPLE, home / "b" / _EXAMPLE.name)
        importing = [sys.executable, "-c", "import anthropic"]
        reference = median(cost_of(importing, home).ms for _ in range(_CLICKS))
        for work, ours in (
            ("Messages", max(_clicks(home, skill, "anthropic"))),
            ("Chat Completions", max(_clicks(home, skill, "openai"))),
            ("while another run is under way", _beside_a_run(home, skill, other)),
        ):
            about = f"Click to first request, {work}, against importing the SDK"
            yield Row(about, ours, reference, "ms", ours / reference, _TARGET)


class _Model:
    """Notes when it was asked, and keeps the first request waiting if told to."""

    def __init__(self) -> None:
        self.asked: list[float] = []
        self.first_may_end = threading.Event()

    def answer(self, _request: Any) -> Any:
        self.asked.append(time.perf_counter())
        if len(self.asked) == 1:
            self.first_may_end.wait()
        return say("Done")

    def click(self, client: Client, skill: Path) -> float:
        earlier, started = len(self.asked), time.perf_counter()
        client.ask("workspace/executeCommand", _run(skill))
        return 1000 * (self.asked[earlier] - started)


def _run(skill: Path) -> dict[str, Any]:
    uri = (skill / "evals/evals.json").as_uri()
    return {"command": "skilldesk.run", "arguments": [{"uri": uri, "case": "ada"}]}


def _clicks(home: Path, skill: Path, provider: str) -> list[float]:
    """Each click after the first, which follows the end of the last run at once."""
    model = _Model()
    model.first_may_end.set()
    with ModelServer(model.answer) as server:
        url = f"{server.url}/v1" if provider == "openai" else server.url
        settings = {"provider": provider, "model": "any", "baseUrl": url, "sandbox": "bubblewrap"}
        with serving(home, options=settings) as client:
            return [model.click(client, skill) for _ in range(_CLICKS + 1)][1:]


def _beside_a_run(home: Path, skill: Path, other: Path) -> float:
    model = _Model()
    with (
        ModelServer(model.answer) as server,
        serving(home, options={"baseUrl": server.url, "sandbox": "bubblewrap"}) as client,
    ):
        client.until(lambda message: message.get("method") == "client/registerCapability")
        client.send(id="first", method="workspace/executeCommand", params=_run(other))
        time.sleep(10)
        taken = model.click(client, skill)
        model.first_may_end.set()
        return taken
