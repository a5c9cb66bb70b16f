"""Checks what the arms of `--versus` need beyond the run's own, and names the arm at fault."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from skilldesk_grading.agents.registry import check_agent
from skilldesk_grading.core.errors import InvalidInput, Unavailable
from skilldesk_grading.core.plan import Plan
from skilldesk_grading.core.text import one_line
from skilldesk_grading.core.versus import arm_options, read_versus
from skilldesk_grading.models.client import require_credentials
from skilldesk_schemas.results.traits import traits_of


async def check_further_arms(plans: Sequence[Plan]) -> None:
    for options in dict.fromkeys(plan.options for plan in plans):
        for versus in read_versus(options):
            own = arm_options(versus, options)
            shares_key = own.provider == options.provider and traits_of(options.agent).uses_model
            with blaming(str(versus)):
                if own.agent != options.agent:
                    await check_agent(own)
                if not (shares_key or versus.key == "run" or own.dry_run or own.ray_address):
                    require_credentials(own.agent_model)


@contextmanager
def blaming(versus: str) -> Iterator[None]:
    """The remedy of a refusal names the run's own flags, which do not choose this arm."""
    try:
        yield
    except (InvalidInput, Unavailable) as error:
        if not versus:
            raise
        remedy = ("versus", *(name for name in error.remedy if name != "agent"))
        raise type(error)(f"--versus {one_line(versus, 200)}: {error}", remedy) from None
