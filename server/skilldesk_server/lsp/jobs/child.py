"""Runner processes: a request goes in, and events come out.

Importing a model's SDK takes a second or two, so a runner that has finished is kept for the next
request. Each ends when its stdin does, and so none outlives the server.
"""

import asyncio
import contextlib
import json
import sys
from collections.abc import Callable, Coroutine, Mapping, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, NamedTuple

from skilldesk_grading.core.errors import Place
from skilldesk_grading.core.request import RunRequest
from skilldesk_grading.core.text import counted
from skilldesk_server.lsp.events import Signal

RunnerEvent = Mapping[str, Any]

RUNNER = (sys.executable, "-P", "-m", "skilldesk_server.runner")
BAD_USAGE, COULD_NOT_FIND_OUT, INTERRUPTED = 2, 3, 130
_WRITING = ("draft",)  # The commands that change the author's files.
_MAX_LINE_BYTES = 16 * 1024 * 1024
_STDERR_BYTES = 600
_MAX_IDLE = 2  # One for the next click, and one for a click while that runs.
_SPARE_AFTER_S = 1.0  # A shorter run gives its runner back before another could be ready.


class Notice(NamedTuple):
    """Something to tell the user. The fields are as on a `SkilldeskError`."""

    message: str
    remedy: tuple[str, ...] = ()
    detail: str = ""  # All of it, where `message` is its brief.
    place: Place | None = None

    @classmethod
    def of(cls, event: RunnerEvent) -> "Notice":
        at = event.get("place")
        place = Place(Path(at[0]), *at[1:]) if at else None
        return cls(event["message"], tuple(event.get("remedy", ())), event.get("detail", ""), place)


@dataclass(frozen=True, slots=True)
class Ending:
    exit_code: int
    message: str
    runs: tuple[str, ...] = ()
    remedy: tuple[str, ...] = ()
    detail: str = ""
    place: Place | None = None

    @property
    def notice(self) -> Notice:
        return Notice(self.message, self.remedy, self.detail, self.place)


class Cancellation(asyncio.Event):
    """Set to cancel a whole run."""

    def __init__(self) -> None:
        super().__init__()
        self.cases: set[str] = set()  # Those that were cancelled alone.
        self.case_added: Signal[[]] = Signal()


class Runners:
    def __init__(
        self, command: Sequence[str] = RUNNER, grace_s: float = 10, idle_s: float = 900
    ) -> None:
        self._command, self._grace_s, self._idle_s = command, grace_s, idle_s
        self._idle: dict[_Runner, asyncio.TimerHandle] = {}  # The most recently used comes last.
        self._chores: set[asyncio.Task[None]] = set()
        self._writers: set[_Runner] = set()

    def tell_writers(self, buffers: Mapping[Path, str]) -> None:
        """Lest they write to a file that has got unsaved changes since they began."""
        for runner in self._writers:
            runner.send(buffers={str(path): text for path, text in buffers.items()})

    async def run(
        self,
        request: RunRequest,
        buffers: Mapping[Path, str],
        on_event: Callable[[RunnerEvent], None],
        cancelled: Cancellation,
        folder: Path | None = None,
    ) -> Ending:
        """Nothing of the run is under way by the time this returns or raises."""
        try:
            runner = self._take_idle() or await _Runner.start(self._command)
        except OSError as error:
            return Ending(COULD_NOT_FIND_OUT, f"The runner could not start: {error}")
        spare: asyncio.TimerHandle | None = None
        progress: RunnerEvent = {}

        def relay(event: RunnerEvent) -> None:
            nonlocal spare, progress
            progress = event if event.get("total") else progress
            if spare is None and "case" in event:  # Not before, or it would slow this start.
                spare = _later(_SPARE_AFTER_S, lambda: self._do(self._start_spare(request)))
            on_event(event)

        unsaved = {str(path): text for path, text in buffers.items()}
        runner.send(run=asdict(request), buffers=unsaved, folder=folder and str(folder))
        events = asyncio.create_task(runner.read_events(relay))
        if request.command in _WRITING:
            self._writers.add(runner)

        def cancel_cases() -> None:
            if cancelled.cases and not (events.done() or cancelled.is_set()):
                runner.send(cancel=sorted(cancelled.cases))

        cancelled.case_added.connect(cancel_cases)
        cancel_cases()
        cancel = asyncio.create_task(cancelled.wait())
        try:
            await asyncio.wait([events, cancel], return_when=asyncio.FIRST_COMPLETED)
        finally:
            cancel.cancel()
            self._writers.discard(runner)
            ending = events.result() if events.done() and not events.exception() else None
            if ending and ending.exit_code != INTERRUPTED:
                self._keep(runner)
            else:
                await runner.end(self._grace_s)
                await asyncio.wait([events], timeout=1)
            if spare:
                spare.cancel()
        if not events.cancel() and (ending := events.result()):
            return ending
        if cancelled.is_set():
            far = progress and f" after {progress['done']} of {counted(progress['total'], 'trial')}"
            return Ending(INTERRUPTED, f"Cancelled{far or ''}.")
        await self.close()  # What killed it, such as a lack of memory, may hit these too.
        return runner.crash()

    async def close(self) -> None:
        """End the runners that are idle."""
        await asyncio.gather(*self._chores)
        for runner in list(self._idle):
            self._retire(runner)
        await asyncio.gather(*self._chores)

    def _take_idle(self) -> "_Runner | None":
        while self._idle:
            runner, timer = self._idle.popitem()
            timer.cancel()
            if runner.is_alive:
                return runner
        return None

    async def _start_spare(self, request: RunRequest) -> None:
        if not self._idle:
            with contextlib.suppress(OSError):  # The next run will say why.
                runner = await _Runner.start(self._command)
                runner.send(preload=asdict(request))
                self._keep(runner)

    def _keep(self, runner: "_Runner") -> None:
        self._idle[runner] = _later(self._idle_s, lambda: self._retire(runner))
        if len(self._idle) > _MAX_IDLE:
            self._retire(next(iter(self._idle)))

    def _retire(self, runner: "_Runner") -> None:
        self._idle.pop(runner).cancel()
        self._do(runner.end(0))  # It has no work to lose.

    def _do(self, work: Coroutine[Any, Any, None]) -> None:
        self._chores.add(task := asyncio.create_task(work))
        task.add_done_callback(self._chores.discard)


def _later(seconds: float, work: Callable[[], None]) -> asyncio.TimerHandle:
    return asyncio.get_running_loop().call_later(seconds, work)


class _Runner:
    def __init__(self, process: asyncio.subprocess.Process) -> None:
        assert process.stdin and process.stdout and process.stderr
        self._process, self._stdin, self._stdout = process, process.stdin, process.stdout
        self._stderr = bytearray()
        self._errors = asyncio.create_task(self._keep_tail(process.stderr))

    @classmethod
    async def start(cls, command: Sequence[str]) -> "_Runner":
        pipe = asyncio.subprocess.PIPE
        return cls(
            await asyncio.create_subprocess_exec(
                *command, stdin=pipe, stdout=pipe, stderr=pipe, limit=_MAX_LINE_BYTES
            )
        )

    @property
    def is_alive(self) -> bool:
        return self._process.returncode is None

    def send(self, **message: Any) -> None:
        self._stdin.write(json.dumps(message).encode() + b"\n")

    async def read_events(self, on_event: Callable[[RunnerEvent], None]) -> Ending | None:
        while not self._stdout.at_eof():
            try:
                event = json.loads(await self._stdout.readline())
            except ValueError:  # Not an event, or longer than any event.
                continue
            match event:
                case {
                    "event": "finished" | "refused",
                    "exit_code": int(code),
                    "message": str(),
                }:
                    notice = Notice.of(event)
                    return Ending(code, runs=tuple(event.get("runs", ())), **notice._asdict())
                case {"event": str()}:
                    on_event(event)
        return None

    async def end(self, grace_s: float) -> None:
        self._stdin.close()  # This is how it is told to stop.
        try:
            await asyncio.wait_for(self._process.wait(), grace_s)
        except TimeoutError:
            with contextlib.suppress(ProcessLookupError):
                self._process.kill()
            # `wait` also waits for the pipes, which a grandchild may hold open.
            with contextlib.suppress(TimeoutError):
                await asyncio.wait_for(self._process.wait(), 1)
        await asyncio.wait([self._errors], timeout=1)
        self._errors.cancel()

    def crash(self) -> Ending:
        status, said = self._process.returncode, self._stderr.decode(errors="replace").strip()
        message = f"The runner ended unexpectedly (status {status}); finished trials are kept."
        return Ending(COULD_NOT_FIND_OUT, message, detail=said)

    async def _keep_tail(self, stream: asyncio.StreamReader) -> None:
        while chunk := await stream.read(65536):
            self._stderr[:] = (self._stderr + chunk)[-_STDERR_BYTES:]
