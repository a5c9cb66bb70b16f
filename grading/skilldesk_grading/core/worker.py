"""A worker process's end of its pipes to the runner."""

import json
import os
import shutil
import signal
import threading
import time
from typing import Any, TextIO

_EXIT_S = 1  # For what the worker started in other groups to notice, and stop writing files.


class Channel:
    """The pipe to the runner. It takes over stdin and stdout, so the agent's `print` is safe."""

    def __init__(self) -> None:
        self.requests: TextIO = os.fdopen(os.dup(0), encoding="ascii")
        self._answers = os.fdopen(os.dup(1), "w", encoding="ascii")
        self._turn = threading.Lock()
        os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
        os.dup2(2, 1)

    def send(self, **message: Any) -> None:
        with self._turn:
            print(json.dumps(message), file=self._answers, flush=True)


def die_with_runner(lifeline: int, folder: str = "") -> None:
    """Fork a watcher that kills this process group, and removes `folder`, when the pipe closes.

    The pipe closes even on `kill -9`. A thread would not do, since an agent may hold the GIL.
    """
    if os.fork() == 0:
        os.closerange(0, 3)
        os.read(lifeline, 1)
        group = os.getpgrp()
        os.setsid()
        try:
            os.killpg(group, signal.SIGKILL)
        finally:
            if folder:
                time.sleep(_EXIT_S)
                shutil.rmtree(folder, ignore_errors=True)
            os._exit(0)
    os.close(lifeline)
