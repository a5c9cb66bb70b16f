"""A parallel `map` over forked processes, for checking many files."""

import os
import sys
from collections.abc import Callable, Sequence
from contextlib import ExitStack, suppress
from functools import partial
from typing import BinaryIO, TypeVar

T = TypeVar("T")
R = TypeVar("R")

_MIN_SHARE = 32  # Each process imports the rules anew, which costs about as much as these files.
_MAX_PROCESSES = 8


def parallel_map(work: Callable[[T], R], items: Sequence[T]) -> list[R]:
    """As `map`, in the same order. If a process cannot start or dies, this one does its share.

    Each process takes a run of neighbours, so that items of one kind share their imports.
    """
    count = min(len(items) // _MIN_SHARE, _cores(), _MAX_PROCESSES)
    if count < 2:
        return list(map(work, items))
    from mmap import mmap

    size = len(items)
    # Pairs of processes walk towards each other, so neither waits while the other has much left.
    starts = [size * (n + 1) // count - 1 if n % 2 else size * n // count for n in range(count)]

    def share(number: int) -> dict[int, R]:
        start, step = starts[number], -1 if number % 2 else 1
        results = {start: work(items[start])}
        for index in ((start + step * n) % size for n in range(size)):
            if not taken[index]:  # Without a lock, since an item done twice does no harm.
                taken[index] = 1
                results[index] = work(items[index])
        return results

    with mmap(-1, size) as taken, ExitStack() as children:
        for index in starts:
            taken[index] = 1
        pipes: list[BinaryIO] = []
        with suppress(OSError):
            for number in range(1, count):
                pipes.append(_start(partial(share, number), pipes, children))
        done = share(0)
        for pipe in pipes:
            done |= _receive(pipe)
    return [done[index] if index in done else work(item) for index, item in enumerate(items)]


def _cores() -> int:
    # Only a fork starts quickly enough, and it is safe only on Linux and without threads.
    if sys.platform != "linux":
        return 1
    threading = sys.modules.get("threading")
    return 1 if threading and threading.active_count() > 1 else len(os.sched_getaffinity(0))


def _start(share: Callable[[], object], others: list[BinaryIO], children: ExitStack) -> BinaryIO:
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
            pickle.dump(share(), out)
            out.flush()
        finally:
            os._exit(0)


def _receive(pipe: BinaryIO) -> dict[int, R]:
    import pickle

    try:
        results: dict[int, R] = pickle.load(pipe)
    except (EOFError, pickle.UnpicklingError):
        return {}
    return results


def _end(child: int) -> None:
    import signal

    with suppress(ProcessLookupError, ChildProcessError):  # Reaped, if SIGCHLD is ignored.
        os.kill(child, signal.SIGKILL)
        os.waitpid(child, 0)
