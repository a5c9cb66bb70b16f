"""The user's choices when no sandbox has a shell. Each is true of the plan and the platform."""

import sys
from collections.abc import Iterator

from skilldesk_grading.agents.clients.presets import PRESETS
from skilldesk_grading.core.errors import Unavailable
from skilldesk_grading.core.plan import Note, Plan
from skilldesk_grading.engine.login import login_client
from skilldesk_grading.sandbox.advice import NO_SANDBOX_RISK, isolating, shell_remedy
from skilldesk_grading.sandbox.choose import SandboxChoice


def shell_refusal(plan: Plan, choice: SandboxChoice) -> Unavailable:
    needs = f"`{plan.name}` needs a shell ({plan.shell_reason})"
    if not choice.obstacles:  # The user asked for this sandbox.
        message = f"{needs}, and the `files` sandbox has none; set --sandbox to {isolating()}"
        return Unavailable(message, ("sandbox",))
    choices = "".join(f"\n  - {each}" for each in _choices(plan, choice))
    login = _login(plan)
    return Unavailable(
        f"{needs}, and no sandbox with one works here. Any one of these gives it a shell:{choices}",
        ("sandbox", "login") if login else ("sandbox",),
        brief=f"{needs}; {shell_remedy()}{login and f', or use {login}'}",
    )


def sandbox_note(plan: Plan, choice: SandboxChoice) -> Note:
    """For a plan that goes on in the sandbox that was chosen."""
    if not choice.obstacles:
        return Note(choice.note, ("sandbox",))
    choices = "".join(f"\n  - {each}" for each in _choices(plan, choice))
    return Note(
        "No sandbox with a shell works here, so the agent can only read, write and edit files. "
        f"The run goes on without one. Any one of these gives it a shell:{choices}",
        ("sandbox",),
        f"the agent can only read, write and edit files; for a shell, {shell_remedy()}",
    )


def _choices(plan: Plan, choice: SandboxChoice) -> Iterator[str]:
    if login := _login(plan):
        yield f"Use {login}, which runs in that client's own sandbox and needs no key."
    *others, engine = choice.obstacles
    yield from others
    client = PRESETS.get(plan.options.agent)
    # A Linux container cannot borrow the programs of another system.
    if client and sys.platform != "linux":
        engine += f" Then set --image to an image that has {client.title}."
    yield engine
    if sys.platform == "win32":
        yield "Install skilldesk in WSL 2, and run it there."
    elif not any(trial.sandbox.task_image for trial in plan.trials):
        yield f"Set --sandbox to none, at your own risk: {NO_SANDBOX_RISK}."


def _login(plan: Plan) -> str:
    """Only macOS gives a client a sandbox of its own. On Linux that is bubblewrap too."""
    client = sys.platform == "darwin" and login_client(plan)
    return f"--agent {client} --login" if client else ""
