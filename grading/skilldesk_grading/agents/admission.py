"""What is checked and settled about the user's own agent before any trial."""

import os
from collections.abc import Sequence
from dataclasses import replace

from skilldesk_grading.agents.command import PREFIX, with_variables
from skilldesk_grading.agents.custom.agent import check_loadable
from skilldesk_grading.core.errors import InvalidInput
from skilldesk_grading.core.options import Options
from skilldesk_grading.core.plan import Plan


async def admit(plans: Sequence[Plan], options: Options) -> Sequence[Plan]:
    """Raise `InvalidInput` for an agent that no trial could use."""
    if options.agent.startswith(PREFIX):
        _check_command(options)
        return [_for_command(plan, options) for plan in plans]
    if ":" in options.agent:
        await check_loadable(options.agent)
    return plans


def _check_command(options: Options) -> None:
    if not options.agent.removeprefix(PREFIX).strip():
        raise InvalidInput("--agent cmd: names no command; write --agent 'cmd:my-agent --print'")
    if "HOME" in options.host_variables:
        raise InvalidInput(
            "--allow-env HOME would mix the trial's skills with your own; leave it out, "
            "and pass the agent's key by name"
        )
    for written in options.host_variables:
        name, has_value, _ = written.partition("=")
        if has_value or name not in os.environ:
            fault = "takes only a name" if has_value else "names a variable that is not set"
            raise InvalidInput(f"--allow-env {fault}; export {name}, and pass --allow-env {name}")


def _for_command(plan: Plan, options: Options) -> Plan:
    return replace(
        plan,
        trials=tuple(with_variables(trial, options.host_variables) for trial in plan.trials),
        shell_reason="a `cmd:` agent is a command",
    )
