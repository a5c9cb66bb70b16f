"""Applies a case's setup inside the sandbox. A step that fails is an error of the trial."""

import posixpath
from collections.abc import Mapping
from shlex import join, quote

from skilldesk_grading.core.errors import TrialError
from skilldesk_grading.core.trial import Trial
from skilldesk_grading.sandbox.protocol import FileError, Sandbox
from skilldesk_schemas.formats.setup import GitState, Mock
from skilldesk_schemas.syntax.nodes import Pairs

# With a fixed author and clock, a commit has the same hash in every trial and in both arms.
_FIRST_COMMIT_S = 1_700_000_000
_IDENTITY = {"user.name": "Developer", "user.email": "developer@example.com"}
_SHOWN = 400


async def prepare(trial: Trial, sandbox: Sandbox) -> dict[str, str]:
    """Return the variables for the agent's commands."""
    setup, steps = trial.setup, _Steps(sandbox, trial.timeout_s)
    if setup is None:
        return {}
    if setup.mistake:
        raise TrialError(f"the case cannot be set up: {setup.mistake}")
    env = dict(setup.env)
    if setup.git:
        await _make_repository(setup.git, steps)
    if setup.command:
        await steps.run("the `setup` command", setup.command, env)
    await sandbox.put(file for file in trial.files if file.path in setup.overlay)
    if setup.mocks:
        env["PATH"] = await _install_mocks(setup.mocks, env.get("PATH"), steps)
    return env


async def tear_down(trial: Trial, sandbox: Sandbox) -> None:
    """Its exit status is ignored: what it would stop has ended, and the evidence is captured."""
    if (setup := trial.setup) and setup.teardown:
        await sandbox.run(setup.teardown, timeout_s=trial.timeout_s, env=dict(setup.env))


class _Steps:
    def __init__(self, sandbox: Sandbox, timeout_s: float) -> None:
        self.sandbox, self._timeout_s = sandbox, timeout_s

    async def run(self, what: str, command: str, env: Mapping[str, str] | None = None) -> str:
        done = await self.sandbox.run(command, timeout_s=self._timeout_s, env=env)
        if done.exit_code == 0:
            return done.stdout
        said = " ".join(done.stdout.split())[-_SHOWN:]  # The reason comes last.
        remedy = "mend the case in evals.json"
        if done.exit_code == 127:
            remedy = "install the program, or name an --image that has it"
        elif done.limit == "time":
            remedy = "raise --case-timeout"
        message = f"{what} {done.ending}{f' ({said})' if said else ''}; {remedy}"
        raise TrialError(message, ("image",) if done.exit_code == 127 else ())

    async def git(self, *commands: list[str], env: Mapping[str, str] | None = None) -> None:
        script = " && ".join(join(["git", "--literal-pathspecs", *words]) for words in commands)
        if script:
            await self.run("setting up the Git state", script, env)

    async def write(self, files: Pairs) -> None:
        for path, text in files:
            try:
                await self.sandbox.write(path, text.encode("utf-8", "replace"))
            except FileError as error:
                raise TrialError(f"the case cannot be set up: {error}") from None


async def _make_repository(state: GitState, steps: _Steps) -> None:
    await steps.git(
        ["init", "-q", f"--initial-branch={state.default_branch}"],
        *(["config", key, value] for key, value in _IDENTITY.items()),
    )
    for number, commit in enumerate(state.commits):
        await steps.write(commit.files)
        moment = f"{_FIRST_COMMIT_S + 60 * number} +0000"
        await steps.git(
            ["add", "-f", "--", *(path for path, _ in commit.files)],
            ["commit", "-q", "--allow-empty", "-m", commit.message],
            *(["tag", "--", tag] for tag in commit.tags),
            env={"GIT_AUTHOR_DATE": moment, "GIT_COMMITTER_DATE": moment},
        )
    await steps.write(state.dirty)
    await steps.git(
        *([["checkout", "-q", "-B", state.current_branch]] if state.current_branch else []),
        *(["remote", "add", "--", name, url] for name, url in state.remotes),
        *(["add", "-f", "--", path] for path in state.staged),
    )


async def _install_mocks(mocks: tuple[Mock, ...], path: str | None, steps: _Steps) -> str:
    """As programs outside the workspace, so that scripts meet them too. Return the new PATH."""
    found = await steps.run("installing the mocks", 'echo "$HOME"; echo "$PATH"; compgen -b -k')
    home, real_path, *built_in = found.splitlines()
    folder = f"{home}/.local/bin"
    for mock in mocks:
        if mock.command in built_in:
            raise TrialError(f"`{mock.command}` is built into bash; remove it from `sandboxMocks`")
        script = _mock_script(mock, steps.sandbox.workspace, real_path)
        await steps.write(((f"{folder}/{mock.command}", script),))
    await steps.run("installing the mocks", f"chmod +x {quote(folder)}/*")
    return f"{folder}:{path or real_path}"


def _mock_script(mock: Mock, workspace: str, real_path: str) -> str:
    lines = ["#!/bin/sh", f"PATH={quote(real_path)}"]
    for name, text in mock.files:
        path = posixpath.join(workspace, name)
        lines += [f"mkdir -p {quote(posixpath.dirname(path))}"]
        lines += [f"printf %s {quote(text)} >{quote(path)}"]
    lines += [f"printf %s {quote(mock.stdout)}", f"printf %s {quote(mock.stderr)} >&2"]
    return "\n".join([*lines, f"exit {mock.exit_code}\n"])
