"""Blocking work, off the event loop."""

import asyncio
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from threading import Event, Thread
from typing import TypeVar

T = TypeVar("T")


async def finish_in_thread(work: Callable[[], T], cancelled: Event | None = None) -> T:
    """Like `asyncio.to_thread`, but a cancellation, even a repeated one, waits for the work.

    It sets `cancelled`, by which long work can end early.
    """
    # A thread of its own, or a few slow commands would use up the loop's small pool.
    pool = ThreadPoolExecutor(1)
    future = asyncio.get_running_loop().run_in_executor(pool, work)
    pool.shutdown(wait=False)
    cancellation = None
    while not future.done():
        try:
            await asyncio.wait([future])
        except asyncio.CancelledError as error:
            cancellation = error
            if cancelled:
                cancelled.set()
    if cancellation:
        raise cancellation from future.exception()
    return future.result()


async def in_background(work: Callable[[], T]) -> T:
    """Unlike with `asyncio.to_thread`, the process can exit in the middle of the work."""
    future: Future[T] = Future()

    def run() -> None:
        if future.set_running_or_notify_cancel():
            try:
                future.set_result(work())
            except Exception as error:
                future.set_exception(error)

    Thread(target=run, daemon=True).start()
    return await asyncio.wrap_future(future)


async def leave_on_cancel(work: Callable[[], T], cancelled: Event) -> T:
    """For work that may hang and leaves nothing to clear up."""
    try:
        return await in_background(work)
    finally:
        cancelled.set()
