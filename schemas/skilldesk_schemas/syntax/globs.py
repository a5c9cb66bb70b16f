"""Globs over a workspace's paths, as Python patterns, which an exported verifier can use too."""

import re
from functools import lru_cache

_MAX_CHARS = 500
_MAX_CHOICES = 200
_MAX_STARS = 10  # Each one multiplies the time that a near miss takes.


@lru_cache(maxsize=256)
def glob_pattern(glob: str) -> re.Pattern[str]:
    """Matches the paths that the glob names. Raise `ValueError` for a glob past a limit."""
    # Imported here because most suites have no glob.
    from wcmatch import glob as wcmatch

    if len(glob) > _MAX_CHARS or len(re.findall(r"\*+", glob)) > _MAX_STARS:
        raise ValueError(f"a glob may have {_MAX_CHARS} characters and {_MAX_STARS} wildcards")
    flags = wcmatch.GLOBSTAR | wcmatch.BRACE | wcmatch.DOTGLOB | wcmatch.FORCEUNIX
    try:
        choices, _ = wcmatch.translate(glob.removeprefix("./"), flags=flags, limit=_MAX_CHOICES)
    except Exception:  # The class for its limit is private.
        raise ValueError(f"a glob's braces may give {_MAX_CHOICES} choices") from None
    outside_git = "" if ".git/" in f"{glob}/" else r"(?!(?s:.*/)?\.git(?:/|\Z))"
    try:
        return re.compile(f"{outside_git}(?:{'|'.join(choices)})")
    except re.error:
        raise ValueError("a set in `[]` is malformed") from None
