"""The code behind each agent. What each can do is in `results.traits`, which reports read too."""

from collections.abc import Awaitable, Callable
from dataclasses import replace
from functools import cache
from typing import NamedTuple

from skilldesk_grading.agents.clients.presets import PRESETS
from skilldesk_grading.agents.clients.start import client_agent
from skilldesk_grading.agents.command import SETUP_TIMEOUT_S, check_command, command_agent
from skilldesk_grading.agents.custom.agent import check_loadable, custom_agent
from skilldesk_grading.agents.loop import anthropic_agent
from skilldesk_grading.agents.protocol import Agent
from skilldesk_grading.agents.reference import nop_agent, oracle_agent
from skilldesk_grading.agents.replay import replay_agent
from skilldesk_grading.core.errors import InvalidInput, Unavailable
from skilldesk_grading.core.options import Options
from skilldesk_grading.core.plan import Plan
from skilldesk_grading.core.sandbox import SandboxSpec
from skilldesk_grading.core.trial import Trial
from skilldesk_grading.sandbox.programs import find_program
from skilldesk_schemas.results.traits import family_of, short_name, traits_of


class AgentSpec(NamedTuple):
    run: Agent
    check: Callable[[Options], Awaitable[None]] | None = None  # Raises `InvalidInput`.
    grace_s: float = 0  # For one that keeps the time itself, so as not to lose what it printed.
    records_skill_calls: bool = False  # Otherwise they are found among its tool calls.
    reads_variables: bool = False  # It gets those of --allow-env.


async def _check_installed(options: Options) -> None:
    preset = PRESETS[options.agent]
    if options.sandbox != "docker" and not options.ray_address:  # Those may have their own.
        try:
            find_program(preset.program)
        except Unavailable as error:
            install = f"install {preset.title} with `npm install -g {preset.package}`"
            raise Unavailable(f"{error}; {install}, or change --agent", ("agent",)) from None
        for helper in preset.helpers:
            try:
                find_program(helper)
            except Unavailable as error:
                remedy = "install it, or change --agent"
                message = f"{error}, and {preset.title} loads no skill without it; {remedy}"
                raise Unavailable(message, ("agent",)) from None


AGENTS = {
    "anthropic": AgentSpec(anthropic_agent),
    **dict.fromkeys(PRESETS, AgentSpec(client_agent, _check_installed)),
    "replay": AgentSpec(replay_agent),
    "oracle": AgentSpec(oracle_agent),
    "nop": AgentSpec(nop_agent),
    "module:attribute": AgentSpec(
        custom_agent, lambda options: check_loadable(options.agent), records_skill_calls=True
    ),
    "cmd:COMMAND": AgentSpec(command_agent, check_command, SETUP_TIMEOUT_S, reads_variables=True),
}


def spec_of(agent: str) -> AgentSpec:
    return AGENTS[family_of(agent)]


async def check_agent(options: Options) -> None:
    """Raise `InvalidInput` for an agent that no trial could use."""
    if check := spec_of(options.agent).check:
        await check(options)


def _require_mcp(plan: Plan) -> None:
    for trial in (trial for trial in plan.trials if trial.mcp_mocks or trial.mcp_servers):
        traits, key = traits_of(trial.agent), "mcpMocks" if trial.mcp_mocks else "mcp_servers"
        if not (traits.uses_our_tools or traits.client):
            raise InvalidInput(
                f"{plan.source}: case `{trial.key.case_id}` has `{key}`, whose tools skilldesk "
                f"cannot give to the `{short_name(trial.agent)}` agent; choose other cases "
                "with --case, or change --agent",
                ("agent",),
            )


def with_needs(plan: Plan) -> Plan:
    """The plan, with what each of its agents needs of the sandbox."""
    agents = dict.fromkeys(trial.agent for trial in plan.trials)
    if agent := next((each for each in agents if traits_of(each).needs_shell), None):
        plan = replace(plan, shell_reason=f"the agent `{short_name(agent)}` is a program")

    @cache
    def sandbox_for(agent: str, spec: SandboxSpec) -> SandboxSpec:
        preset = PRESETS.get(agent)
        return replace(spec, programs=(preset.program, *preset.helpers)) if preset else spec

    def equipped(trial: Trial) -> Trial:
        reads = spec_of(trial.agent).reads_variables
        secrets = plan.options.host_variables if reads else trial.secrets
        traits = traits_of(trial.agent)
        if traits.runs_solution or traits.does_nothing:
            trial = replace(trial, mcp_servers=())
        return replace(trial, sandbox=sandbox_for(trial.agent, trial.sandbox), secrets=secrets)

    plan = replace(plan, trials=tuple(map(equipped, plan.trials)))
    _require_mcp(plan)
    return plan
