"""Harbor's fixed folders in a sandbox, and the scripts that are put there."""

from collections.abc import Iterator
from contextlib import contextmanager
from shlex import join, quote

from skilldesk_grading.core.sandbox import File
from skilldesk_grading.core.step import Env, Program, resolved
from skilldesk_grading.sandbox.protocol import Sandbox, SandboxError

ROOT = "root"
VERIFIER_LOGS, AGENT_LOGS, ARTIFACTS = "/logs/verifier", "/logs/agent", "/logs/artifacts"
_CHMOD_TIMEOUT_S = 60


@contextmanager
def acting_as(sandbox: Sandbox, user: str | None) -> Iterator[None]:
    before, sandbox.user = sandbox.user, user
    try:
        yield
    finally:
        sandbox.user = before


async def empty(sandbox: Sandbox, *folders: str) -> None:
    """Make each path an empty folder. Writing a file first clears a link or a locked folder."""
    await sandbox.put(File(folder, b"") for folder in folders)
    await sandbox.put(File(folder, None) for folder in folders)


async def open_logs(sandbox: Sandbox, *folders: str) -> None:
    """Make log folders that every user may write to. Only the artifacts keep what they hold."""
    await empty(sandbox, *(folder for folder in folders if folder != ARTIFACTS))
    if ARTIFACTS in folders:  # The entrypoint or an earlier step may have written there.
        await sandbox.put([File(ARTIFACTS, None)])
    with acting_as(sandbox, ROOT):
        done = await sandbox.run(join(["chmod", "777", *folders]), timeout_s=_CHMOD_TIMEOUT_S)
    if done.exit_code != 0:
        raise SandboxError(f"Could not prepare {folders[0]}: {done.stdout.strip() or done.limit}")


async def install(sandbox: Sandbox, program: Program) -> str:
    """Copy a script's folder into the sandbox, and return the command that runs the script."""
    for folder in filter(None, (program.folder, program.copy)):
        await empty(sandbox, folder)
        await sandbox.put(file._replace(path=f"{folder}/{file.path}") for file in program.files)
    return program.command or quote(f"{program.folder}/{program.entry}")


def variables_of(program: Program, env: Env, sandbox: Sandbox) -> dict[str, str]:
    workspace = {"WORKSPACE": sandbox.workspace} if program.skilleval else {}
    return resolved((*env, *program.env)) | workspace
