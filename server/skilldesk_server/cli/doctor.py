"""`skilldesk doctor`: what this machine can run, found by trying it."""

import argparse
import asyncio
import os
import subprocess
from contextlib import closing

from skilldesk_grading.core.errors import InvalidInput, Unavailable
from skilldesk_grading.core.model import PROVIDERS, ModelChoice
from skilldesk_grading.core.sandbox import SandboxSpec
from skilldesk_grading.models.client import require_credentials, require_extra
from skilldesk_grading.sandbox.choose import choose_sandbox, make_ready, open_sandbox
from skilldesk_grading.sandbox.docker.engine import DEFAULT_IMAGE, connect, find_image
from skilldesk_grading.sandbox.protocol import FileError, SandboxError

_TIMEOUT_S = 30


def configure(parser: argparse.ArgumentParser) -> None:
    text = "the image to try the docker sandbox with; never pulled (default: %(default)s)"
    parser.add_argument("--image", default=DEFAULT_IMAGE, metavar="NAME", help=text)


def execute(args: argparse.Namespace) -> int:
    for name in ("bubblewrap", "docker", "files", "none"):
        _show(name, *_sandbox(SandboxSpec(name, image=args.image)))
    _show("git", *_git())
    providers = {name: _provider(name) for name, p in PROVIDERS.items() if not p.only_for_clients}
    _show("credentials", *_credentials(providers))
    for name, row in providers.items():
        _show(name, *row)
    print(f"\n`--sandbox auto` takes {choose_sandbox('auto').name}.")
    return 0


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


def _credentials(providers: dict[str, tuple[str, str]]) -> tuple[str, str]:
    """A run needs only one provider."""
    if ready := [name for name, (state, _) in providers.items() if state == "ok"]:
        return (
            "ok",
            f"They are set for {', '.join(ready)}. Nothing was sent, so they may be refused.",
        )
    return "missing", "A run needs one of the providers below, such as with ANTHROPIC_API_KEY."


def _provider(name: str) -> tuple[str, str]:
    about = PROVIDERS[name]
    try:
        require_extra(name)
        if about.cloud_module and not os.environ.get(about.key):
            # Its SDK would go on to ask the network, and to run the programs of a profile.
            return "untried", f"{about.key} is not set. A run also tries the cloud's own sign-in."
        require_credentials(ModelChoice("", name))
    except (Unavailable, InvalidInput) as error:
        return "missing", f"{str(error)[:1].upper()}{str(error)[1:]}."
    return "ok", ""
