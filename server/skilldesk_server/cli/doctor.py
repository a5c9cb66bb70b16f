"""`skilldesk doctor`: what this machine can run, found by trying it."""

import argparse
import asyncio
import os
import subprocess
import sys
from collections.abc import Iterator, Mapping
from contextlib import closing
from dataclasses import replace

from skilldesk_grading.agents.clients.login.session import LOGINS
from skilldesk_grading.agents.clients.preset import Preset
from skilldesk_grading.agents.clients.presets import PRESETS
from skilldesk_grading.agents.clients.version import version_of
from skilldesk_grading.core.clients import on_path
from skilldesk_grading.core.errors import InvalidInput, Unavailable
from skilldesk_grading.core.model import PROVIDERS, ModelChoice
from skilldesk_grading.core.options import DEFAULTS
from skilldesk_grading.core.request import RunRequest
from skilldesk_grading.core.sandbox import SandboxSpec
from skilldesk_grading.core.text import one_line
from skilldesk_grading.models.client import require_credentials, require_extra
from skilldesk_grading.sandbox.advice import NO_SANDBOX_RISK, shell_remedy
from skilldesk_grading.sandbox.choose import choose_sandbox, make_ready, open_sandbox
from skilldesk_grading.sandbox.docker.engine import DEFAULT_IMAGE, connect, find_image
from skilldesk_grading.sandbox.protocol import FileError, SandboxError
from skilldesk_grading.summary.phrases import sentence
from skilldesk_server.cli.ways import command_line, ways

_TIMEOUT_S = 30


def configure(parser: argparse.ArgumentParser) -> None:
    text = "the image to try the docker sandbox with; never pulled (default: %(default)s)"
    parser.add_argument("--image", default=DEFAULT_IMAGE, metavar="NAME", help=text)
    text = "start no agent client, and leave out their rows"
    parser.add_argument("--no-clients", action="store_true", help=text)


def execute(args: argparse.Namespace) -> int:
    shell = None  # The best sandbox that can start a client, and keeps it from the user's home.
    names = ("bubblewrap",) * (sys.platform == "linux") + ("docker", "files", "none")
    for name in names:
        spec = SandboxSpec(name, image=args.image)
        state, text = _sandbox(spec)
        _show(name, state, text)
        if state == "ok" and name in ("bubblewrap", "docker"):
            shell = shell or spec
    _show("git", *_git())
    if not args.no_clients:
        asyncio.run(_show_clients(shell))
    # The client has the name `gemini`.
    providers = {
        f"{name}-key" if about.only_for_clients else name: _provider(name)
        for name, about in PROVIDERS.items()
    }
    _show("credentials", *_credentials(providers))
    for name, row in providers.items():
        _show(name, *row)
    print("", *_about_the_sandbox(), "", *_next_step(providers), sep="\n")
    return 0


def _about_the_sandbox() -> Iterator[str]:
    choice = choose_sandbox("auto")
    if not choice.obstacles:
        yield f"A run uses the {choice.name} sandbox, which gives the agent a shell."
        return
    yield "A run uses the `files` sandbox, which is enough for a skill that runs no commands."
    yield "A skill with scripts, an agent client or a task needs a shell. To get one:"
    yield f"  - {sentence(shell_remedy())}."
    if sys.platform == "darwin":
        yield "  - For a skill, use --agent claude-code --login, which has its own sandbox."
    if sys.platform != "win32":
        yield f"  - For a skill, use --sandbox none, at your own risk: {NO_SANDBOX_RISK}."


def _next_step(providers: Mapping[str, tuple[str, str]]) -> Iterator[str]:
    run = RunRequest("run", ("my-skill",))
    start = "Next, start a skill with `skilldesk init my-skill`, or take your own, and run it"
    ready = [name for name, (state, _) in providers.items() if state == "ok"]
    if DEFAULTS.provider in ready:
        yield f"{start}:\n  {command_line(run)}"
    elif cloud := next((name for name in ready if name in ("bedrock", "vertex")), None):
        yield f"{start}:\n  {command_line(run.adding(provider=cloud, model='MODEL'))}"
    else:
        yield f"{start} with one of these."
        yield from (f"\n{way}" for way in ways(run))


def _show(name: str, state: str, text: str) -> None:
    print(f"{state:<8} {name:<12} {text}".rstrip(), flush=True)


def _sandbox(spec: SandboxSpec) -> tuple[str, str]:
    try:
        note = choose_sandbox(spec.name).note
        if spec.name == "docker" and spec.image:
            with closing(connect()) as api:
                if find_image(api, spec.image) is None:
                    return "untried", (
                        f"The engine answers but lacks `{spec.image}`. The first run pulls it, "
                        f"or run `docker pull {spec.image}`. {note}"
                    )
        asyncio.run(_try(spec))
    except (Unavailable, SandboxError, FileError) as error:
        return "missing", str(error)
    return "ok", note


async def _try(spec: SandboxSpec) -> None:
    async with open_sandbox(await make_ready(spec, print)) as box:
        await box.write("probe", b"probe")
        if box.has_shell:
            done = await box.run("cat probe", timeout_s=_TIMEOUT_S)
            if done.stdout != "probe":
                raise SandboxError(f"It starts, but a command failed: {done.limit or done.stdout}")


def _git() -> tuple[str, str]:
    try:
        version = subprocess.check_output(["git", "--version"], text=True, timeout=_TIMEOUT_S)
    except (OSError, subprocess.SubprocessError):
        return "missing", "`--baseline` needs git. Install it, and put it on PATH."
    return "ok", version.strip()


async def _show_clients(shell: SandboxSpec | None) -> None:
    rows = {name: asyncio.create_task(_client(client, shell)) for name, client in PRESETS.items()}
    for name, row in rows.items():
        _show(name, *await row)


async def _client(client: type[Preset], shell: SandboxSpec | None) -> tuple[str, str]:
    path, install = on_path(client.program), f"`npm install -g {client.package}`"
    absent = "missing", f"`{client.program}` is not on PATH. Install {client.title} with {install}."
    if not path and not (shell and shell.name == "docker"):  # An image may have its own.
        return absent
    may_sign_in = sys.platform == "darwin" and client in map(PRESETS.get, LOGINS)
    if shell is None:
        needs = "--login, or a sandbox" if may_sign_in else "a sandbox"
        return "untried", f"{path} is there, and needs {needs} with a shell. See below."
    try:
        spec = await make_ready(replace(shell, programs=(client.program, *client.helpers)), print)
        async with open_sandbox(spec) as box:
            version = await version_of(await box.program(client.program), box, box.workspace)
            for helper in client.helpers:
                await box.program(helper)
    except (Unavailable, SandboxError, FileError) as error:
        why = one_line(str(error), 600).removesuffix(".")
        if path and may_sign_in:
            return "untried", f"{path} is there for --login. With a key, it runs in docker: {why}."
        return ("missing", f"{path} is there, but cannot run: {why}.") if path else absent
    return "ok", f"{client.title} {version}, started in {shell.name}"


def _credentials(providers: dict[str, tuple[str, str]]) -> tuple[str, str]:
    """A run needs only one provider."""
    if ready := [name for name, (state, _) in providers.items() if state == "ok"]:
        return (
            "ok",
            f"They are set for {', '.join(ready)}. Nothing was sent, so they may be refused.",
        )
    return (
        "missing",
        "No key is set. One of those below is enough, and a signed-in client needs none.",
    )


def _provider(name: str) -> tuple[str, str]:
    about = PROVIDERS[name]
    try:
        require_extra(name)
        if about.cloud_module and not os.environ.get(about.key):
            # Its SDK would go on to ask the network, and to run the programs of a profile.
            return "untried", f"{about.key} is not set. A run also tries the cloud's own sign-in."
        require_credentials(ModelChoice("", name, client=name if about.only_for_clients else None))
    except (Unavailable, InvalidInput) as error:
        return "missing", f"{sentence(error.brief or str(error))}."
    return "ok", ""
