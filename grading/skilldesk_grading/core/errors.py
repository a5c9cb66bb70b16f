"""Failures that say nothing about the skill, and so never become a score."""


class SkilldeskError(Exception):
    """The message is worded for the terminal, and `remedy` names what would mend it.

    Each name is a field of `Options` or an environment variable. The editor offers its own
    setting or button for each.
    """

    def __init__(self, message: object, remedy: tuple[str, ...] = ()) -> None:
        super().__init__(message)
        self.remedy = remedy


class InvalidInput(SkilldeskError):
    """The request or the author's files must change first. The message says how."""

    exit_code = 2


class Unavailable(SkilldeskError):
    """This machine lacks something that the run needs. The message says what to do."""

    exit_code = 3


REFUSALS = (InvalidInput, Unavailable)  # A command raises these before it has done any work.


class TrialError(SkilldeskError):
    """One trial could not find out."""


class FatalError(TrialError):
    """Every other trial would fail in the same way, so the run stops."""


class NeverReached(FatalError):
    """The model server has not answered once."""


class OverBudget(FatalError):
    """The run's cap on tokens or cost allows no further call."""
