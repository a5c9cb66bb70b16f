"""Failures that say nothing about the skill, and so never become a score."""


class InvalidInput(Exception):
    """The request or the author's files must change first. The message says how."""


class Unavailable(Exception):
    """This machine lacks something that the run needs. The message says what to do."""


class TrialError(Exception):
    """One trial could not find out."""


class FatalError(TrialError):
    """Every other trial would fail in the same way, so the run stops."""


class NeverReached(FatalError):
    """The model server has not answered once."""


class OverBudget(FatalError):
    """The run's cap on tokens or cost allows no further call."""
