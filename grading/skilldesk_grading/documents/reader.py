"""Reads a document in a child process, since an agent wrote it and a parser may hang or crash."""

import asyncio
import base64
import json
import os
import sys
from asyncio.subprocess import DEVNULL, PIPE
from contextlib import suppress

from skilldesk_grading.core.messages import Image
from skilldesk_grading.documents.document import Document, Kind, Picture

MAX_BYTES = 50 * 1024 * 1024
TIME_LIMIT_S = 60.0
# What Python needs to find itself and its libraries. No key is among them.
_PASSED_ON = (
    *("PYTHONPATH", "PYTHONHOME", "PYTHONUSERBASE", "PYTHONDONTWRITEBYTECODE"),
    *("LD_LIBRARY_PATH", "HOME", "APPDATA", "SYSTEMROOT"),
)


async def read_document(kind: Kind, content: bytes) -> Document:
    """Never raises: what could not be read is the document's `left_out`."""
    if len(content) > MAX_BYTES:
        return _unread(kind, f"it is larger than the limit of {MAX_BYTES >> 20} MB")
    try:
        async with asyncio.timeout(TIME_LIMIT_S):
            data = json.loads(await _ask(kind, content))
    except TimeoutError:
        return _unread(kind, f"reading it took over {TIME_LIMIT_S:g} s, the limit")
    except (OSError, ValueError):
        return _unread(kind, "its reader crashed, or passed its limits")
    pictures = [
        Picture(place, Image(media_type, base64.b64decode(encoded)), essential)
        for place, media_type, encoded, essential in data.pop("pictures")
    ]
    return Document(**data, pictures=pictures)


def _unread(kind: Kind, reason: str) -> Document:
    return Document(kind, left_out=f"It was not read: {reason}")


async def _ask(kind: Kind, content: bytes) -> bytes:
    env = {name: os.environ[name] for name in _PASSED_ON if name in os.environ}
    # openpyxl imports NumPy if it is there, whose threads would use up the memory limit.
    env["OPENBLAS_NUM_THREADS"] = "1"
    argv = sys.executable, "-P", "-m", f"{__package__}.worker", kind
    # In a session of its own, so that Ctrl-C reaches only the runner.
    worker = await asyncio.create_subprocess_exec(
        *argv, stdin=PIPE, stdout=PIPE, stderr=DEVNULL, env=env, start_new_session=True
    )
    try:
        return (await worker.communicate(content))[0]
    finally:
        if worker.returncode is None:
            with suppress(ProcessLookupError):
                worker.kill()
            await worker.communicate()
