"""Failures that say nothing about the skill, and so never become a score."""

import shlex
import sys
from pathlib import Path
from typing import NamedTuple


class Place(NamedTuple):
    """Where in a file to mend something. Both numbers start at 1, and count code points."""

    path: Path
    line: int = 1
    column: int = 1


class SkilldeskError(Exception):
    """The message is worded for the terminal, and `remedy` names what would mend it.

    Each name is a field of `Options` or an environment variable. The editor offers its own
    setting or button for each, and one that goes to the `place`. Where the message takes more
    than a sentence, or has advice for a terminal alone, `brief` is the one that the editor shows.

    The editor swaps each flag for its own name, so write "set --trials to 5". It leaves alone
    what stands in backticks, quotes or parentheses: put other people's text there.
    """

    def __init__(
        self,
        message: object,
        remedy: tuple[str, ...] = (),
        *,
        brief: str = "",
        place: Place | None = None,
    ) -> None:
        super().__init__(message)
        self.remedy, self.brief, self.place = remedy, brief, place


class InvalidInput(SkilldeskError):
    """The request or the author's files must change first. The message says how."""

    exit_code = 2


class Unavailable(SkilldeskError):
    """This machine lacks something that the run needs. The message says what to do."""

    exit_code = 3


class NoCredentials(Unavailable):
    """A provider's key is not set."""


class NoModel(Unavailable):
    """The agent's own key is not set, so any other way to a model would serve as well."""


REFUSALS = (InvalidInput, Unavailable)  # A command raises these before it has done any work.


class TrialError(SkilldeskError):
    """One trial could not find out."""


class Outage(TrialError):
    """The model server stayed down or busy through every retry."""


class FatalError(TrialError):
    """Every other trial would fail in the same way, so the run stops."""


class NeverReached(FatalError, Outage):
    """The model server has not answered once."""


class OverBudget(FatalError):
    """The run's cap on tokens or cost allows no further call."""


def how_to_install(extra: str) -> str:
    """skilldesk is on no index, where `skilldesk[extra]` could name a stranger's package."""
    # BrowserGym pins a Playwright whose greenlet does not build on later ones.
    python = ", with Python 3.11 or 3.12" if extra == "browser" else ""
    wanted = f"'.[{extra}]'"
    return (
        f"install skilldesk again in its clone{python}, in the way that you did: "
        f"`pipx install --force {wanted}`, `uv tool install --force {wanted}`, "
        f"or else `{shlex.quote(sys.executable)} -m pip install {wanted}`"
    )
