"""One `docker exec` of Bash, which runs job after job as one user. Every call blocks.

An exec for each job would cost the engine far more than most jobs take, and Podman keeps a
`conmon` process for five minutes after each.
"""

import secrets
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import TYPE_CHECKING, Self

from skilldesk_grading.sandbox.docker.engine import STDERR, STDOUT, TIMEOUT_S, Stream, UpToMark
from skilldesk_grading.sandbox.docker.init_process import CONTROL_MODE
from skilldesk_grading.sandbox.protocol import CONTROL, SandboxError

if TYPE_CHECKING:
    from docker import APIClient

_POLL_S = 0.05
_RELAY_END_S = 0.25
_LOOP = 'while IFS= read -r -d "" script; do eval "$script"; done'
# A job's end is a mark in its output, because a background process may hold the pipe open. The
# relay then drains that pipe, or a server would die at its next log line. A second mark says that
# the relay has ended, so nothing of this job can land in the output of the next.
_WRAPPER = """
trap : HUP INT QUIT TERM USR1 USR2
job={control}/{mark}
[[ -d {control} ]] || mkdir -m {mode} {control}
head -c {size} >"$job.in" || exit
echo 1000 2>/dev/null >/proc/self/oom_score_adj; ulimit -c 0
relay() {{ trap '' HUP INT QUIT TERM USR1 USR2 PIPE; cat && echo {free} || exec cat >/dev/null; }}
echo {mark}; read -r || exit
exec 3> >(relay 2>/dev/null) {stderr} 5>&2 2>/dev/null
set -m  # Or its `kill 0` would end what earlier jobs left running.
(set +m; exec <"$job.in" >&3 2>&4 3>&- 4>&- 5>&-
{script}
) &
set +m  # Or a job that is stopped would count as ended.
while wait $!; status=$?; kill -0 $!; do :; done  # A trapped signal ends a `wait` early.
rm -f "$job.in" "$job.command"
echo {mark}$status >&3; {mark_stderr}
exec 2>&5 3>&- 4>&- 5>&-
"""


@dataclass(frozen=True, slots=True)
class Exec:
    """A Bash script to run in the container, as `docker exec` would, and where its output goes."""

    script: str
    stdin: bytes
    out: Callable[[bytes], None]
    err: Callable[[bytes], None] | None  # None merges it into `out`.
    timeout_s: float
    user: str | None = None  # None for a job of our own, as root.
    stop: str = ""  # A script that ends this job alone. Without one, every process must end.


class JobShell:
    def __init__(self, api: "APIClient", container: str, user: str, path: str | None) -> None:
        self._api = api
        self._id = api.exec_create(
            container,
            ["bash", "-pc", _LOOP],  # With -p it leaves $BASH_ENV to the command's own bash.
            stdin=True,
            user=user,
            environment={"PATH": path} if path else None,
        )["Id"]
        self._stream = Stream(api.exec_start(self._id, socket=True))
        self._mark = self._free = b""

    def load(self, job: Exec) -> Self:
        """Send a job, and wait until it is ready, so that the engine's delay is not timed.

        If this fails, nothing of the job has run, and the shell is closed.
        """
        mark, free = secrets.token_hex(16), secrets.token_hex(16)
        self._mark, self._free = mark.encode(), free.encode()
        script = _WRAPPER.format(
            control=CONTROL,
            mode=CONTROL_MODE,
            mark=mark,
            free=free,
            size=len(job.stdin),
            script=job.script,
            stderr="4> >(exec 3>&-; relay >&2 2>/dev/null)" if job.err else "4>&3",
            mark_stderr=f"echo {mark} >&4" if job.err else "",
        )
        try:
            self._stream.send(script.encode(errors="replace") + b"\0")
            self._stream.send(job.stdin)
            self._await_start()
        except Exception:
            self._stream.close()
            raise
        return self

    def _await_start(self) -> None:
        said = b""
        while self._mark + b"\n" not in said:
            if (frame := self._stream.receive(TIMEOUT_S)) is None:
                raise ConnectionError(said.decode(errors="replace").strip() or "the engine hung up")
            said += frame[1]

    def run(self, job: Exec, given_up: Callable[[], bool]) -> tuple[int | None, bool]:
        """The loaded job's exit status, or None if it must be ended, and whether another fits."""
        deadline = time.monotonic() + job.timeout_s
        outputs = {STDOUT: UpToMark(self._mark, job.out)}
        if job.err:
            outputs[STDERR] = UpToMark(self._mark, job.err)
        relays = {channel: UpToMark(self._free, lambda _: None) for channel in outputs}

        def receive() -> bool:
            with suppress(TimeoutError):
                if (frame := self._stream.receive(_POLL_S)) is None:
                    return False
                if frame[0] in outputs:
                    outputs[frame[0]].feed(frame[1])
                    relays[frame[0]].feed(frame[1])
            return True

        self._stream.send(b"\n")
        try:
            while any(output.line is None for output in outputs.values()):
                if given_up() or time.monotonic() > deadline:
                    return None, False
                if not receive():
                    return self._signal_status(), False
        finally:
            for output in outputs.values():
                output.flush()
        status, deadline = int(outputs[STDOUT].line or b""), time.monotonic() + _RELAY_END_S
        while any(relay.line is None for relay in relays.values()):
            if time.monotonic() > deadline or not receive():
                return status, False
        return status, True

    def close(self) -> None:
        with suppress(Exception):  # It may have been killed, and each transport has its types.
            self._stream.send(b"exit\0")
        self._stream.close()

    def _signal_status(self) -> int:
        """The exit status when the end mark never came: a signal killed the job's shell."""
        for _ in range(40):
            if not (state := self._api.exec_inspect(self._id))["Running"]:
                if (status := int(state["ExitCode"])) > 128:
                    return status
                break
            time.sleep(_POLL_S)
        raise SandboxError("The connection to the engine broke in the middle of a command")
