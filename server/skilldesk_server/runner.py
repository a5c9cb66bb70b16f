"""The child process that runs evals for the language server. Not a public interface.

It reads JSON requests from stdin and prints JSON events, each on one line. The end of stdin
cancels and ends it, so a run never outlives its editor.
"""

import asyncio
import contextlib
import importlib
import json
import os
import sys
import threading
from pathlib import Path
from typing import Any, BinaryIO

from skilldesk_grading.core.errors import REFUSALS, Place
from skilldesk_grading.core.events import (
    Ended,
    Event,
    Preparing,
    Progress,
    RoundEnded,
    StageBegan,
    Started,
    TrialEnded,
)
from skilldesk_grading.core.plan import Note
from skilldesk_grading.core.request import RunRequest
from skilldesk_grading.core.text import counted, listed, one_line
from skilldesk_grading.core.threads import Cancel, cancel_on_signals, unless_cancelled
from skilldesk_grading.models.client import preload
from skilldesk_grading.reports.history import since_last
from skilldesk_grading.summary.kinds import summarize
from skilldesk_grading.summary.looks import most_trials
from skilldesk_grading.summary.phrases import joined, sentence, spending
from skilldesk_schemas.files import Files
from skilldesk_schemas.results.run import Run, TrialKey
from skilldesk_server.commands import wording
from skilldesk_server.commands.request import start

_COST_UNKNOWN = "No earlier run tells what that will cost; --max-cost sets a cap."


def _send(event: str, message: str, **fields: Any) -> None:
    line = json.dumps({"event": event, "message": message, **fields}).encode() + b"\n"
    with contextlib.suppress(OSError):  # The server is gone, and the end of stdin will say so.
        while line:
            line = line[os.write(sys.stdout.fileno(), line) :]


def _send_notice(event: str, message: str, brief: str, place: Place | None, **fields: Any) -> None:
    at = place and (str(place.path), place.line, place.column)
    says_more = brief and (". " in message or "\n" in message)  # Than one sentence.
    _send(event, brief or message, detail=message if says_more else "", place=at, **fields)


def _send_about(event: str, run: Run, key: TrialKey, detail: str, **fields: Any) -> None:
    label = wording.trial_label(run, key)
    _send(event, f"{label}: {detail}", case=key.case_id, label=label, detail=detail, **fields)


class _Relay:
    def __init__(self) -> None:
        self._counts = {"done": 0, "total": 0}

    def send(self, event: Event) -> None:
        match event:
            case Note(message, remedy, brief, place):
                _send_notice("note", message, brief, place, remedy=remedy)
            case Preparing(message):
                _send("progress", message, **self._counts)
            case Started(runs, estimate):
                self._counts["total"] = sum(map(most_trials, runs))
                heading = summarize(runs[0]).heading
                message = joined(", ", heading, estimate and str(estimate))
                if runs[0].has_stages_left:  # The next trial would at once replace mere progress.
                    cost = wording.estimated(estimate) if estimate else _COST_UNKNOWN
                    _send("note", f"{heading}. {cost}", remedy=["cancel"])
                _send("progress", message, **self._counts)
            case Progress(run, key, message):
                _send_about("progress", run, key, one_line(message, 120), **self._counts)
            case TrialEnded(run, result):
                self._counts["done"] += 1
                text, folder = wording.trial_result(result), str(result.folder)
                _send_about("trial", run, result.key, text, folder=folder, **self._counts)
            case StageBegan(run, message):
                self._counts["done"] = sum(len(stage.keys) for stage in run.stages[:-1])
                _send("progress", message, **self._counts)
            case RoundEnded(_, message, _):
                _send("progress", message, **self._counts)


def _closing_words(ended: Ended, cancel: Cancel) -> str:
    if ended.closing:
        return ended.closing
    if not (ended.stopped or ended.cancelled):
        if ended.labels is not None:
            [found] = ended.gates
            return "\n".join([found.text, *found.lines])
        return " ".join(summarize(run).brief for run in ended.runs)
    done = sum(len(run.finished()) for run in ended.runs)
    total = sum(run.most_trials or len(run.planned) for run in ended.runs)
    far = total and f"after {done} of {counted(total, 'trial')}"
    spent = ended.spent.has_calls and f"({spending(ended.spent)})"
    if ended.stopped:
        return f"{joined(' ', 'Stopped', far, spent)}: {ended.stopped.removesuffix('.')}."
    if cancel.is_set():
        return f"{joined(' ', 'Cancelled', far, spent)}."
    cases = listed([case for case, alone in cancel.cases.items() if alone.is_set()])
    return f"{joined(' ', f'Cancelled {cases}, so the run ended', far, spent)}."


def _remedy(ended: Ended) -> tuple[str, ...]:
    if (ended.stopped or ended.cancelled) and wording.can_regrade(ended):
        return (*ended.remedy, "regrade")
    return ended.remedy


def _tell_changes(run: Run) -> str:
    """Each goes to its case's output, and their sum into the closing words."""
    changes = since_last(run)
    for change in changes.after_edit:
        _send("change", f"{sentence(change.word)}: {change.line}", case=change.case_id)
    return changes.brief and f"{sentence(changes.brief)}."


def _request(data: Any) -> RunRequest:
    return RunRequest(
        data["command"], tuple(data["paths"]), data["given"], tuple(data["from_workspace"])
    )


def _preload(request: RunRequest) -> None:
    """Load all that a run like this one would wait for."""
    importlib.import_module(f"skilldesk_server.commands.{request.command}")
    options = request.options()
    for provider in {options.provider, options.judge_provider}:
        with contextlib.suppress(*REFUSALS):  # The run itself will say what is missing.
            preload(provider)


async def _run(message: Any, cancel: Cancel) -> None:
    request = _request(message["run"])
    files = Files(message["buffers"])
    try:
        ended = await start(request, files, _Relay().send, cancel)
    except REFUSALS as error:
        fields = {"exit_code": error.exit_code, "remedy": error.remedy}
        _send_notice("refused", str(error), error.brief, error.place, **fields)
    else:
        runs = [str(run.folder) for run in ended.runs]
        words = joined(" ", _closing_words(ended, cancel), *map(_tell_changes, ended.runs))
        fields = {"exit_code": ended.code, "runs": runs, "remedy": _remedy(ended)}
        _send_notice("finished", words, "", ended.place, **fields)


async def _serve() -> None:
    loop, cancel, requests = asyncio.get_running_loop(), Cancel(), asyncio.Queue[Any]()
    buffers: dict[Path, str] = {}

    def receive(message: Any) -> None:
        if "buffers" in message:  # A command that writes files is told of later edits too.
            buffers.clear()
            buffers.update({Path(path): text for path, text in message["buffers"].items()})
            message["buffers"] = buffers
        if "cancel" in message:  # It cannot wait in line behind the run that it is for.
            for case in message["cancel"]:
                cancel.cases[case].set()
        elif message.keys() != {"buffers"}:
            cancel.cases.clear()
            requests.put_nowait(message)

    def read_stdin(stdin: BinaryIO) -> None:
        with contextlib.suppress(RuntimeError), stdin:  # The loop may have ended first.
            while (line := stdin.readline()).endswith(b"\n"):
                loop.call_soon_threadsafe(receive, json.loads(line))
            loop.call_soon_threadsafe(cancel.set)

    # On Windows, a library or a child that touched stdin would wait for the thread's read to end.
    own = os.fdopen(os.dup(0), "rb")
    with open(os.devnull, "rb") as nothing:
        os.dup2(nothing.fileno(), 0)
    threading.Thread(target=read_stdin, args=[own], daemon=True).start()
    cancel_on_signals(cancel)
    while not cancel.is_set() and (message := await unless_cancelled(requests.get(), cancel)):
        if "preload" in message:
            _preload(_request(message["preload"]))
        elif folder := message["folder"]:
            os.chdir(folder)
            await _run(message, cancel)
            os.chdir(os.sep)  # Not back to the server's folder, which may be gone by now.
        else:
            await _run(message, cancel)


if __name__ == "__main__":
    asyncio.run(_serve())
