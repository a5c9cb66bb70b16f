"""The base of every sandbox with a shell: `read`, `write` and `run` as Bash scripts."""

import asyncio
import posixpath
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from shlex import quote
from types import MappingProxyType
from typing import NamedTuple

from skilldesk_grading.core.sandbox import MAX_TOOL_RESULT_BYTES
from skilldesk_grading.sandbox.process_tree import stoppable
from skilldesk_grading.sandbox.protocol import (
    Completed,
    ComposeProject,
    Entrypoint,
    FileError,
    HeadAndTail,
    Limit,
    check_path,
    too_large,
)

_FILE_TIMEOUT_S = 30
# Opening a FIFO would wait for ever, and a device may never end.
_ONLY_REGULAR = """
if [[ -d $p || $p == */ ]]; then echo 'Is a directory' >&2; exit 1; fi
if [[ -e $p && ! -f $p ]]; then echo 'Not a regular file' >&2; exit 1; fi
"""


class BashJob(NamedTuple):
    script: str
    stdin: bytes
    out: HeadAndTail
    err: HeadAndTail | None  # None merges it into `out`.
    timeout_s: float
    command: str = ""  # The script finds it in the file `$job.command`.
    stop: str = ""  # A script that ends this job alone. Without one, every process must end.


class BashSandbox(ABC):
    has_shell = True
    compose: ComposeProject | None = None
    keeps_services = False
    user: str | None = None
    entrypoint: Entrypoint | None = None
    workspace: str
    _variables: Mapping[str, str] = MappingProxyType({})  # For every command.

    async def read(self, path: str, *, max_bytes: int) -> bytes:
        content = HeadAndTail(max_bytes)
        await self._on_file(path, f'exec head -c {max_bytes + 1} <"$p"', b"", content)
        if content.truncated:
            raise too_large(path, max_bytes)
        return bytes(content.head)

    async def write(self, path: str, content: bytes) -> None:
        script = '[[ -e ${p%/*} ]] || mkdir -p "${p%/*}/" || exit\nexec cat >"$p"'
        await self._on_file(path, script, content, HeadAndTail(MAX_TOOL_RESULT_BYTES))

    async def run(
        self,
        command: str,
        *,
        timeout_s: float,
        stdin: bytes = b"",
        env: Mapping[str, str] | None = None,
        keep_stderr_apart: bool = False,
        on_output: Callable[[bytes], None] | None = None,
    ) -> Completed:
        if "\0" in command:  # bash would drop it, and run a different command.
            return Completed(2, "bash: a command cannot hold a NUL character\n", "")
        workspace = quote(self.workspace)
        env = {**self._variables, **(env or {})}
        variables = " ".join(quote(f"{name}={value}") for name, value in env.items())
        # Read from a file, a command has no size limit, and its `pkill -f` cannot match itself.
        script = f"""
            cd {workspace} 2>/dev/null || {{ mkdir -p {workspace} && cd {workspace}; }} || exit
            printf -v line 'eval "$(<%q)"' "$job.command"
            exec {variables and f"env -- {variables}"} "$BASH" -c "$line" bash
        """
        out, err = HeadAndTail(MAX_TOOL_RESULT_BYTES, on_output), HeadAndTail(MAX_TOOL_RESULT_BYTES)
        job = BashJob(script, stdin, out, err if keep_stderr_apart else None, timeout_s, command)
        if self.keeps_services:
            script, stop = stoppable(script)
            job = job._replace(script=script, stop=stop)
        result = await self._job(job)
        code, limit = (result, None) if isinstance(result, int) else (None, result)
        return Completed(code, out.text(), err.text(), out.truncated or err.truncated, limit)

    async def _on_file(self, path: str, script: str, stdin: bytes, out: HeadAndTail) -> None:
        """Run a script on the file `$p` inside the sandbox, so that no link leads to the host."""
        check_path(path)
        script = f"p={quote(posixpath.join(self.workspace, path))}{_ONLY_REGULAR}{script}"
        err = HeadAndTail(MAX_TOOL_RESULT_BYTES)
        job = asyncio.ensure_future(self._job(BashJob(script, stdin, out, err, _FILE_TIMEOUT_S)))
        try:  # It is over in a moment, and to cancel it would end the services.
            result = await (asyncio.shield(job) if self.keeps_services else job)
        finally:
            await asyncio.gather(job, return_exceptions=True)
        if isinstance(result, str):
            raise FileError(f"{path}: Stopped by the {result} limit")
        if result:
            raise FileError(f"{path}: {err.text().strip().rpartition(': ')[2] or 'Failed'}")

    @abstractmethod
    async def _job(self, job: BashJob) -> int | Limit: ...
