"""What each agent can do. Code asks this table, and never compares an agent's name."""

from typing import NamedTuple

COMMAND_PREFIX = "cmd:"


class Traits(NamedTuple):
    uses_model: bool = False  # skilldesk asks the chosen model on its behalf.
    uses_our_tools: bool = True  # Its calls go through the toolbox, which can fault them.
    calls_seen: bool = True  # Its tool calls are recorded.
    reads_skills: bool = True  # Without this, it can only test a task.
    needs_shell: bool = False
    converses: bool = False  # It can take a further message in the same conversation.
    browses: bool = False  # It can drive the browser of a web task.
    deterministic: bool = False  # It does the same in every trial.
    replays: bool = False  # It plays stored calls, so its results say nothing new of the skill.
    runs_solution: bool = False  # It runs the task's own solve.sh.
    does_nothing: bool = False  # So a sound task gives it less than full marks.
    reusable: bool = False  # Its trial costs money, and depends on nothing but what is digested.
    safe_from_disk: bool = False  # A stored run may start it: it is none of the user's code.
    client: bool = False  # A vendor's own program, which asks its model through our proxy.
    provider: str | None = None  # The only one that it can use. It then has a default model too.
    loads_plugins: bool = False  # It gets a plugin's skill inside that plugin.
    signs_in: bool = False  # `--login` can start it with the user's own sign-in.
    imported: bool = False  # Another program made the run.


_TESTS_A_TASK = Traits(
    uses_our_tools=False, reads_skills=False, deterministic=True, safe_from_disk=True
)
_CLIENT = Traits(
    uses_model=True,
    uses_our_tools=False,
    needs_shell=True,
    reusable=True,
    client=True,
    converses=True,
)
TRAITS = {
    "anthropic": Traits(
        uses_model=True, reusable=True, safe_from_disk=True, converses=True, browses=True
    ),
    "claude-code": _CLIENT._replace(provider="anthropic", loads_plugins=True, signs_in=True),
    "codex": _CLIENT._replace(provider="openai", signs_in=True),
    "opencode": _CLIENT,
    "copilot": _CLIENT,
    "gemini": _CLIENT._replace(provider="gemini"),
    "pi": _CLIENT,
    "replay": Traits(deterministic=True, replays=True, safe_from_disk=True, converses=True),
    "oracle": _TESTS_A_TASK._replace(runs_solution=True),
    "nop": _TESTS_A_TASK._replace(does_nothing=True),
    "module:attribute": Traits(browses=True),
    "cmd:COMMAND": Traits(uses_our_tools=False, calls_seen=False, needs_shell=True),
}
CLIENT_NAMES = tuple(name for name, traits in TRAITS.items() if traits.client)


def family_of(agent: str) -> str:
    """The key in `TRAITS` for what `--agent` names."""
    if agent.startswith(COMMAND_PREFIX):
        return "cmd:COMMAND"
    return "module:attribute" if ":" in agent else agent


def short_name(agent: str) -> str:
    """For a message: a custom agent's module, and `cmd` in place of a whole command line."""
    return agent.partition(":")[0]


def traits_of(agent: str) -> Traits:
    """A stored run may name an agent that is none of ours, such as arc-skill-eval's."""
    return TRAITS.get(family_of(agent), Traits(imported=agent == "arc"))
