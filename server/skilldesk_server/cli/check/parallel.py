"""A parallel `map` over forked processes, for checking many files."""

import os
import sys
from collections.abc import Callable, Sequence
from contextlib import ExitStack, suppress
from typing import BinaryIO, TypeVar

T = TypeVar("T")
R = TypeVar("R")

_MIN_SHARE = 32  # Each process imports the rules anew, which costs about as much as these files.
_MAX_PROCESSES = 8


def parallel_map(work: Callable[[T], R], items: Sequence[T]) -> list[R]:
    """As `map`, in the same order. If a process cannot start or dies, this one does its share."""
    count = min(len(items) // _MIN_SHARE, _cores(), _MAX_PROCESSES)
    if count < 2:
        return list(map(work, items))
    shares = [items[first::count] for first in range(count)]
    with ExitStack() as children:
        pipes: list[BinaryIO] = []
        with suppress(OSError):
            for share in shares[1:]:
                pipes.append(_start(work, share, pipes, children))
        done = [list(map(work, shares[0]))]
        for index, share in enumerate(shares[1:]):
            sent: list[R] | None = _receive(pipes[index]) if index < len(pipes) else None
            done.append(sent or list(map(work, share)))
    return [done[index % count][index // count] for index in range(len(items))]


def _cores() -> int:
    # Only a fork starts quickly enough, and it is safe only on Linux and without threads.
    if sys.platform != "linux":
        return 1
    threading = sys.modules.get("threading")
    return 1 if threading and threading.active_count() > 1 else len(os.sched_getaffinity(0))


def _start(
    work: Callable[[T], R], share: Sequence[T], others: list[BinaryIO], children: ExitStack
) -> BinaryIO:
    """Fork a process for `share`. A `multiprocessing` pool would outlive a killed parent."""
    import pickle

    reading, writing = os.pipe()
    pipe = children.enter_context(os.fdopen(reading, "rb"))
    with os.fdopen(writing, "wb") as out:
        if child := os.fork():
            children.callback(_end, child)
            return pipe
        try:
            for each in (pipe, *others):  # So that the write fails once the parent is gone.
                each.close()
            pickle.dump(list(map(work, share)), out)
            out.flush()
        finally:
            os._exit(0)


def _receive(pipe: BinaryIO) -> list[R] | None:
    import pickle

    try:
        results: list[R] = pickle.load(pipe)
    except (EOFError, pickle.UnpicklingError):
        return None
    return results


def _end(child: int) -> None:
    import signal

    with suppress(ProcessLookupError, ChildProcessError):  # Reaped, if SIGCHLD is ignored.
        os.kill(child, signal.SIGKILL)
        os.waitpid(child, 0)
