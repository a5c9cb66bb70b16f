"""Reads a document in a child process, since an agent wrote it and a parser may hang or crash."""

import asyncio
import json
import os
import subprocess
import sys
import threading
from asyncio.subprocess import DEVNULL, PIPE
from contextlib import suppress

import msgspec

from skilldesk_grading.documents.document import Document, Kind

MAX_BYTES = 50 * 1024 * 1024
TIME_LIMIT_S = 60.0
PREVIEW_LIMIT_S = 10.0
# What Python needs to find itself and its libraries. No key is among them.
_PASSED_ON = (
    *("PYTHONPATH", "PYTHONHOME", "PYTHONUSERBASE", "PYTHONDONTWRITEBYTECODE"),
    *("LD_LIBRARY_PATH", "HOME", "APPDATA", "SYSTEMROOT"),
)
_WORKER = sys.executable, "-P", "-m", f"{__package__}.worker"


async def read_document(kind: Kind, content: bytes) -> Document:
    """Never raises: what could not be read is the document's `left_out`."""
    if len(content) > MAX_BYTES:
        return _unread(kind, f"it is larger than the limit of {MAX_BYTES >> 20} MB")
    try:
        async with asyncio.timeout(TIME_LIMIT_S):
            return _document(await _ask(kind, content))
    except TimeoutError:
        return _unread(kind, f"reading it took over {TIME_LIMIT_S:g} s, the limit")
    except (OSError, ValueError):
        return _unread(kind, "its reader crashed, or passed its limits")


class PreviewReader:
    """One child for all the documents of a report, and another only after one has ended it."""

    def __init__(self) -> None:
        self._worker: subprocess.Popen[bytes] | None = None

    def read(self, kind: Kind, content: bytes) -> Document:
        """Never raises, like `read_document`."""
        timer = threading.Timer(PREVIEW_LIMIT_S, self._kill)
        timer.start()
        try:
            worker = self._worker = self._worker or subprocess.Popen(
                _WORKER, stdin=PIPE, stdout=PIPE, stderr=DEVNULL, env=_env(), start_new_session=True
            )
            assert worker.stdin and worker.stdout
            worker.stdin.writelines([f"{len(content)} {kind}\n".encode(), content])
            worker.stdin.flush()
            return _document(worker.stdout.readline())
        except (OSError, ValueError):
            self.close()
            return _unread(kind, f"its reader crashed, or took over {PREVIEW_LIMIT_S:g} s")
        finally:
            timer.cancel()

    def close(self) -> None:
        self._kill()
        if worker := self._worker:
            self._worker = None
            worker.communicate()

    def _kill(self) -> None:
        if worker := self._worker:
            worker.kill()


def _document(answer: bytes) -> Document:
    return msgspec.convert(json.loads(answer), Document)


def _unread(kind: Kind, reason: str) -> Document:
    return Document(kind, left_out=f"It was not read: {reason}")


def _env() -> dict[str, str]:
    # openpyxl imports NumPy if it is there, whose threads would use up the memory limit.
    passed = {name: os.environ[name] for name in _PASSED_ON if name in os.environ}
    return passed | {"OPENBLAS_NUM_THREADS": "1"}


async def _ask(kind: Kind, content: bytes) -> bytes:
    # In a session of its own, so that Ctrl-C reaches only the runner.
    worker = await asyncio.create_subprocess_exec(
        *_WORKER, kind, stdin=PIPE, stdout=PIPE, stderr=DEVNULL, env=_env(), start_new_session=True
    )
    try:
        return (await worker.communicate(content))[0]
    finally:
        if worker.returncode is None:
            with suppress(ProcessLookupError):
                worker.kill()
            await worker.communicate()
