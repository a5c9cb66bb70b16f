"""A container's process 1: it enforces the limits, kills jobs, and exits when skilldesk does."""

import threading
from contextlib import suppress
from shlex import quote

from skilldesk_grading.core.sandbox import SKILLS
from skilldesk_grading.sandbox.docker.engine import STDOUT, TIMEOUT_S, Stream, engine_errors
from skilldesk_grading.sandbox.protocol import CONTROL, Limit, Parts, SandboxError, parts_of

CONTROL_MODE = "1733"  # Every user keeps its jobs there, and none can list or replace another's.
_PROGRAMS = "cat chmod env find grep head mkdir rm stat tar xargs"
_OUR_PROCESSES = 7  # The init process, idle shells, and what runs a job and relays its output.
_WATCH_INTERVAL_S = 0.1
_ANSWERS: dict[bytes, Limit | None] = {b"ok": None, b"memory": "memory", b"processes": "processes"}


def script(processes: int, workdir: str, start: str) -> str:
    """The Bash script that runs as process 1, and answers one request a line.

    `start` is the image's own working directory, which Podman's builder may not have made.
    Its loop starts no process, so it still works when a job has used them all up. Its input closes
    when skilldesk dies. The timeout covers a remote client whose network went away.
    """
    return f"""
    trap '' HUP INT QUIT TERM USR1 USR2
    read -r -t {TIMEOUT_S} || exit
    for name in {_PROGRAMS}; do
        type -P "$name" >/dev/null || {{ echo "it has no \\`$name\\`"; exit 1; }}
    done
    [[ -w / ]] || chmod u+w /  # Without capabilities, root too is bound by a mode of 555.
    umask 022; workdir={quote(workdir)}
    [[ -d $workdir ]] || mkdir -p -m 777 "$workdir" 2>&1 || exit  # Any user may be the agent.
    [[ -d {quote(start)} ]] || mkdir -p -m 777 {quote(start)} 2>&1 || exit
    mkdir -p {SKILLS} {CONTROL} "${{HOME:-/}}" "${{TMPDIR:-/}}" 2>&1 || exit
    exec 2>/dev/null
    chmod {CONTROL_MODE} {CONTROL}; chmod a+rx {SKILLS}
    {{ echo "$workdir"; find / -xdev -maxdepth 3 -type l; }} | while IFS= read -r link; do
        [[ -d $link ]] && cd -P "$link" && printf '%s\\0%s\\0' "$link" "$PWD"
    done
    echo ok
    seen=0
    while read -r -t 600 request; do
        answer=ok all=(/proc/[0-9]*)
        (( ${{#all[@]}} > {processes + _OUR_PROCESSES} )) && answer=processes
        for file in /sys/fs/cgroup/memory.events /sys/fs/cgroup/memory/memory.oom_control; do
            while read -r key count; do
                [[ $key == oom_kill && $count != "$seen" ]] && seen=$count answer=memory
            done <"$file"
        done
        if [[ $request == stop || $answer != ok ]]; then while kill -9 -1; do :; done; fi
        echo $answer
    done
    """


class InitProcess:
    """The host's connection to that script. A thread asks it to check the limits regularly."""

    def __init__(self, stream: Stream) -> None:
        self._stream = stream
        self._lock = threading.Lock()
        self._closing = threading.Event()
        self._failure = ""
        self._limit: Limit | None = None  # The last one passed, until `take_limit`.
        self.killed_by: Limit | None = None  # Likewise, for good.
        # Where the image's own links to folders lead, noted before an agent can add any.
        self.links: dict[Parts, Parts] = {}
        self._ask(b"start")
        self._watchdog = threading.Thread(target=self._watch, daemon=True)
        self._watchdog.start()

    def take_limit(self) -> Limit | None:
        """The limit exceeded since the last call, if any. Raises if the container is gone."""
        self._ask(b"check")
        with self._lock:
            limit, self._limit = self._limit, None
        return limit

    def end_processes(self) -> None:
        self._ask(b"stop")

    def close(self) -> None:
        self._closing.set()
        self._watchdog.join()

    @property
    def failed(self) -> bool:
        return bool(self._failure)

    def _watch(self) -> None:
        """Keep checking the limits, between jobs too, since background processes run on."""
        with suppress(SandboxError):  # The next request reports it.
            while not self._closing.wait(_WATCH_INTERVAL_S):
                self._ask(b"check")

    def _ask(self, request: bytes) -> None:
        with self._lock:
            if self._failure:
                raise SandboxError(self._failure)
            try:
                self._limit = self._exchange(request) or self._limit
                self.killed_by = self._limit or self.killed_by
            except SandboxError as error:
                self._failure = str(error)
                raise

    def _exchange(self, request: bytes) -> Limit | None:
        said = b""
        with engine_errors("reach the container through its engine"):
            self._stream.send(request + b"\n")
            while not said.endswith(b"\n"):
                if (frame := self._stream.receive(TIMEOUT_S)) is None:
                    raise SandboxError("The container or its engine has stopped")
                said += frame[1] if frame[0] == STDOUT else b""
        *names, said = said.split(b"\0")
        paths = [parts_of(name.decode(errors="replace")) for name in names]
        self.links.update(zip(paths[::2], paths[1::2], strict=False))
        if said.strip() not in _ANSWERS:
            raise SandboxError(f"The container failed: {said.decode(errors='replace').strip()}")
        return _ANSWERS[said.strip()]
