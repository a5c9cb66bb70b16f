"""Blocking work off the event loop, and the cancelling of work."""

import asyncio
import signal
from collections import defaultdict
from collections.abc import Awaitable, Callable, Coroutine
from concurrent import futures
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from threading import Event, Thread
from typing import Any, TypeVar

T = TypeVar("T")


class Cancel(asyncio.Event):
    """Cancels a whole run when it is set. Each of `cases` cancels the trials of one case."""

    def __init__(self) -> None:
        super().__init__()
        self.cases = defaultdict[str, asyncio.Event](asyncio.Event)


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


async def beside_loop(work: Callable[[Callable[[Coroutine[Any, Any, Any]], Any]], T]) -> T:
    """Runs blocking work that awaits through its argument: `lambda wait: wait(ask())`.

    The coroutines run in the caller's task. If that is cancelled or one of them raises, `wait`
    raises what no `except Exception` catches, and the caller gets the error itself.
    """
    loop, over = asyncio.get_running_loop(), Future[None]()
    asked = asyncio.Queue[tuple[Coroutine[Any, Any, Any], Future[Any]] | None]()

    def wait(coroutine: Coroutine[Any, Any, Any]) -> Any:
        answer = Future[Any]()
        if not over.done():
            loop.call_soon_threadsafe(asked.put_nowait, (coroutine, answer))
            futures.wait([answer, over], return_when=futures.FIRST_COMPLETED)
        if not answer.done():
            coroutine.close()
            raise asyncio.CancelledError
        return answer.result()

    worker = asyncio.ensure_future(finish_in_thread(lambda: work(wait)))
    worker.add_done_callback(lambda _: asked.put_nowait(None))
    try:
        while request := await asked.get():
            request[1].set_result(await request[0])
        return worker.result()
    finally:
        over.set_result(None)
        await asyncio.gather(worker, return_exceptions=True)


async def unless_cancelled(work: Awaitable[T], *cancels: asyncio.Event) -> T | None:
    """The work's result, or None once an event is set and the work has cleared up."""
    task = asyncio.ensure_future(work)
    tasks: list[asyncio.Future[Any]] = [task, *(asyncio.ensure_future(c.wait()) for c in cancels)]
    try:
        await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
    finally:
        for each in tasks:
            each.cancel()
        await asyncio.wait(tasks)
    return None if task.cancelled() else task.result()


def cancel_on_signals(cancel: asyncio.Event) -> None:
    """So that Ctrl-C lets sandboxes close, and finished trials be stored."""
    loop = asyncio.get_running_loop()
    for name in ("SIGINT", "SIGTERM", "SIGHUP"):
        with suppress(AttributeError):  # Windows has no SIGHUP.
            number = getattr(signal, name)
            if name == "SIGHUP" and signal.getsignal(number) == signal.SIG_IGN:  # As under nohup.
                continue
            try:  # This wakes the loop even when another thread receives the signal.
                loop.add_signal_handler(number, cancel.set)
            except NotImplementedError:  # On Windows, whose loop wakes by itself.
                signal.signal(number, lambda *_: loop.call_soon_threadsafe(cancel.set))


def postpone(deadline: asyncio.Timeout, seconds: float) -> None:
    """For a wait that is not the work's own time. A deadline that has passed stays passed."""
    if not deadline.expired():
        deadline.reschedule((deadline.when() or 0) + seconds)
