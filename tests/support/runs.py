"""Skills on disk, and `skilldesk run` over them against a loopback model."""

import json
import shutil
import signal
import time
from dataclasses import dataclass
from pathlib import Path

import pytest

from skilldesk_grading.models import exchange
from skilldesk_server.cli.main import main
from tests.support.components import need_bubblewrap
from tests.support.model_server import KEYS, ModelServer

ROOT = Path(__file__).parents[2]
KEY = KEYS["anthropic"]
BODY = "Answer with the word quince, and with nothing else."
SAYS_QUINCE = {"type": "regex-match", "pattern": "quince"}


def write_files(root, files):
    for name, content in files.items():
        path = root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())


def case(*assertions, id="a", **fields):
    return {"id": id, "prompt": "Do it.", "assertions": list(assertions), **fields}


def make_skill(parent, *cases, name="fruit", body=BODY, frontmatter="", files=None):
    text = f"---\nname: {name}\ndescription: Names a fruit. Use when asked.\n{frontmatter}---\n"
    suite = json.dumps({"skill_name": name, "evals": list(cases)}, indent=2)
    own = {"SKILL.md": f"{text}{body}\n", "evals/evals.json": suite}
    write_files(parent / name, own | (files or {}))
    return parent / name


def copy_example(name, parent):
    ignore = shutil.ignore_patterns("evals-runs", "__pycache__")
    return shutil.copytree(ROOT / "examples" / name, parent / Path(name).name, ignore=ignore)


def wait_until(condition, what="the condition"):
    deadline = time.monotonic() + 60
    while not (result := condition()):
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(0.02)
    return result


@dataclass
class Ran:
    code: int
    out: str
    err: str
    folder: Path | None  # The newest run.
    requests: list

    def json(self, name):
        return json.loads((self.folder / name).read_bytes())

    def verdicts(self, trial="eval-a"):
        return self.json(f"{trial}/grading.json")["assertion_results"]

    def statuses(self, trial="eval-a"):
        return [verdict["status"] for verdict in self.verdicts(trial)]

    def outputs(self, trial="eval-a"):
        return [call["output"] for call in self.json(f"{trial}/trace.json")["raw"]["calls"]]


@pytest.fixture
def skilldesk(capsys, monkeypatch, tmp_path):
    """Runs a command in this process; with `model`, against a server with that behaviour.

    The server takes both protocols: add `--provider openai` for Chat Completions.
    """
    monkeypatch.setattr(exchange, "FIRST_WAIT_S", 0.001)
    ending = (n for n in signal.Signals if n.name in ("SIGINT", "SIGTERM", "SIGHUP"))
    handlers = {number: signal.getsignal(number) for number in ending}

    def command(*words, model=None):
        words = [str(word) for word in words]
        with ModelServer(model) as server, monkeypatch.context() as patch:
            for name, value in server.variables.items() if model else ():
                patch.setenv(name, value)
            try:
                code = main(words)
            except SystemExit as exit:
                code = exit.code
        runs = sorted(tmp_path.rglob("run.json"), key=lambda path: path.parent.name)
        return Ran(code, *capsys.readouterr(), runs[-1].parent if runs else None, server.requests)

    yield command
    for number, handler in handlers.items():
        signal.signal(number, handler)


@pytest.fixture
def run(skilldesk):
    """`skilldesk run`, in bubblewrap unless the flags name another sandbox."""

    def command(path, *flags, model=None):
        if "--sandbox" not in flags:
            need_bubblewrap()
        return skilldesk("run", path, *flags, model=model)

    return command
