"""Makes sure of the judge before a command that runs no trial asks it anything."""

from collections.abc import Iterable

from skilldesk_grading.core.errors import InvalidInput
from skilldesk_grading.core.events import Listener, Preparing
from skilldesk_grading.core.model import ModelChoice
from skilldesk_grading.core.options import Options
from skilldesk_grading.engine.launch import require_key, require_name
from skilldesk_grading.engine.login import login_note, require_host
from skilldesk_grading.engine.preflight import ready_judge

# Beside these, a base URL is plainly the agent's.
_ABOUT_AGENT = {"model", "provider", "agent"}


async def ready_judges(
    judges: Iterable[ModelChoice],
    options: Options,
    listener: Listener,
    instead: tuple[str, str],
    *,
    writes: bool = False,
) -> dict[ModelChoice | None, ModelChoice]:
    """`instead` is an option by which the user can do without a key, and the advice to."""
    ready: dict[ModelChoice | None, ModelChoice] = {}
    for judge in dict.fromkeys(judges):
        require_key(judge, options, instead)
        if judge.login:
            require_host()
            listener(login_note(judge))
        ready[judge] = await ready_judge(
            judge, options, lambda text: listener(Preparing(text)), writes=writes
        )
        require_name(ready[judge], options)
    return ready


def require_own_server(options: Options) -> None:
    if options.base_url and not (options.judge_base_url or options.given & _ABOUT_AGENT):
        raise InvalidInput(
            f"--base-url is the {options.provider} provider's, and the judge uses "
            f"{options.judge_provider}; give its server as --judge-base-url",
            ("base_url", "judge_base_url"),
        )
