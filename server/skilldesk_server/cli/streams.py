"""Standard streams whose failure is neither a traceback nor the exit code of a failed test."""

import io
import os
import sys
from collections.abc import Callable
from typing import Any


class _Outlet(io.RawIOBase):
    """Drops what follows a failure, so that a run still ends and stores what it has paid for."""

    def __init__(self, stream: Any) -> None:
        self._raw = getattr(stream.buffer, "raw", stream.buffer)
        self.failure: OSError | None = None
        # Windows would give a pipe its old code page, and a patch of --diff new line ends.
        is_legacy = sys.platform == "win32" and not os.getenv("PYTHONIOENCODING")
        self.text = io.TextIOWrapper(
            io.BufferedWriter(self),
            "utf-8" if is_legacy else stream.encoding,
            "backslashreplace",
            newline="\n",
            line_buffering=stream.line_buffering or stream.write_through,
        )

    def writable(self) -> bool:
        return True

    def fileno(self) -> int:
        return int(self._raw.fileno())

    def isatty(self) -> bool:
        return bool(self._raw.isatty())

    def write(self, data: Any) -> int:
        if self.failure is None:
            try:
                return int(self._raw.write(data) or 0)
            except OSError as error:
                self.failure = error
        return len(data)


def guarded(command: Callable[[], int]) -> int:
    """The command's exit code, unless its output was lost."""
    sys.stderr = _Outlet(sys.stderr).text if sys.stderr else open(os.devnull, "w")  # noqa: SIM115
    if sys.stdout is None:
        return _lost("it is closed", f"send it to a file, or to {os.devnull}", 3)
    out = _Outlet(sys.stdout)
    sys.stdout = out.text
    try:
        code = command()
    except SystemExit as ending:  # From --help or a usage error.
        code = int(ending.code or 0)
    if not out.text.closed:  # The language server closes it.
        out.text.flush()
    if out.failure is None or code == 130:
        return code
    if isinstance(out.failure, BrokenPipeError):
        return _lost("its reader has gone", "send it to a file to keep all of it", 141)
    return _lost(str(out.failure.strerror), "make room, or send it elsewhere", 3)


def _lost(reason: str, remedy: str, code: int) -> int:
    print(f"skilldesk: cannot write the output: {reason}; {remedy}", file=sys.stderr)
    return code
