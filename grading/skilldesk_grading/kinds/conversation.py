"""Plans a case's conversation, or refuses it before anything is spent."""

from dataclasses import replace

from skilldesk_grading.agents.clients.login.session import LOGINS
from skilldesk_grading.core.errors import InvalidInput
from skilldesk_grading.core.options import Options
from skilldesk_grading.core.step import Step
from skilldesk_schemas.formats.conversation import conversation_mistakes, read_conversation
from skilldesk_schemas.formats.evals import Case
from skilldesk_schemas.results.traits import short_name, traits_of

_OTHER_CASES = "choose other cases with --case"


def with_conversation(step: Step, case: Case, options: Options, where: str) -> Step:
    if mistake := next(conversation_mistakes(case.node), None):
        raise InvalidInput(f"{where}: {mistake.message}")
    asked, traits = read_conversation(case.node), traits_of(options.agent)
    if not asked.goes_on:
        return step
    has = f"{where} has `{'turns' if asked.turns else 'user'}`"
    if not traits.converses:
        raise InvalidInput(
            f"{has}, and the agent `{short_name(options.agent)}` takes only one message; "
            f"{_OTHER_CASES}, or use the built-in agent or a client",
            ("agent",),
        )
    if options.login and not LOGINS[options.agent].listening:
        raise InvalidInput(
            f"{has}, and --login keeps no session for `{options.agent}` to go on with, since that "
            f"would enter your own history; set --agent to claude-code, {_OTHER_CASES}, or turn "
            "off --login, and use a key",
            ("login", "agent"),
        )
    # The judge's, since it is the one model that all arms share.
    model = options.judge or options.agent_model
    is_played = asked.user and not traits.replays
    return replace(step, conversation=asked, user_model=model if is_played else None)
