"""The child process that runs evals for the language server. Not a public interface.

It reads one JSON request from stdin and prints JSON events, one a line. The end of stdin
cancels it, so a run never outlives its editor.
"""

import argparse
import asyncio
import contextlib
import importlib
import json
import os
import sys
import threading
from pathlib import Path
from typing import Any, NoReturn

from skilldesk_grading.core.errors import InvalidInput
from skilldesk_grading.core.events import Event, Note, Preparing, Progress, Started, TrialEnded
from skilldesk_grading.core.text import one_line
from skilldesk_schemas.files import Files
from skilldesk_server.commands import wording
from skilldesk_server.commands.start import REFUSALS, Ended, refusal_code


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise InvalidInput(message)


def _send(event: str, message: str, **fields: Any) -> None:
    line = json.dumps({"event": event, "message": message, **fields}).encode() + b"\n"
    with contextlib.suppress(OSError):  # The server is gone, and the end of stdin will say so.
        while line:
            line = line[os.write(sys.stdout.fileno(), line) :]


class _Relay:
    def __init__(self) -> None:
        self._counts = {"done": 0, "total": 0}

    def send(self, event: Event) -> None:
        match event:
            case Note(message):
                _send("note", message)
            case Preparing(message):
                _send("progress", message, **self._counts)
            case Started(runs):
                self._counts["total"] = sum(len(run.planned) for run in runs)
                _send("progress", wording.heading(runs[0]), **self._counts)
            case Progress(run, key, message):
                text = f"{wording.trial_label(run, key)}: {one_line(message, 120)}"
                _send("progress", text, case=key.case_id, **self._counts)
            case TrialEnded(run, result):
                self._counts["done"] += 1
                text = f"{wording.trial_label(run, result.key)}: {wording.trial_result(result)}"
                where = {"case": result.key.case_id, "folder": str(result.folder)}
                _send("trial", text, **where, **self._counts)


def _closing_words(ended: Ended) -> str:
    return wording.ending(ended) or " ".join(map(wording.in_brief, ended.runs))


async def _serve(request: Any) -> int:
    loop, cancel = asyncio.get_running_loop(), asyncio.Event()

    def wait_for_the_end_of_stdin() -> None:
        while os.read(sys.stdin.fileno(), 4096):
            pass
        with contextlib.suppress(RuntimeError):  # The run has ended first.
            loop.call_soon_threadsafe(cancel.set)

    threading.Thread(target=wait_for_the_end_of_stdin, daemon=True).start()
    name, *words = request["argv"]
    command, parser = importlib.import_module(f"skilldesk_server.commands.{name}"), _Parser()
    command.add_flags(parser)
    files = Files({Path(path): text for path, text in request["buffers"].items()})
    try:
        ended: Ended = await command.start(parser.parse_args(words), files, _Relay().send, cancel)
    except REFUSALS as error:
        _send("refused", str(error), exit_code=refusal_code(error))
        return refusal_code(error)
    runs = [str(run.folder) for run in ended.runs]
    _send("finished", _closing_words(ended), exit_code=ended.code, runs=runs)
    return ended.code


if __name__ == "__main__":
    first_line = sys.stdin.buffer.readline()
    sys.exit(asyncio.run(_serve(json.loads(first_line))) if first_line.endswith(b"\n") else 130)
