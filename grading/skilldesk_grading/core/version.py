"""skilldesk's own version, which stored runs record."""

from functools import cache
from importlib.metadata import version


@cache
def own_version() -> str:
    return version("skilldesk")
