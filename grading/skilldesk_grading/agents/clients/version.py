"""Asks a client for its version, in the sandbox."""

import re
from shlex import join

from skilldesk_grading.core.errors import Unavailable
from skilldesk_grading.core.text import last_words
from skilldesk_grading.sandbox.protocol import Sandbox

_TIMEOUT_S = 120


async def version_of(command: list[str], sandbox: Sandbox, home: str) -> str:
    """Raises `Unavailable` if it does not start there."""
    asked = join([*command, "--version"])
    done = await sandbox.run(asked, timeout_s=_TIMEOUT_S, env={"HOME": home})
    if done.exit_code != 0 or not (found := re.search(r"\d+\.\d+\.\d+(-[\w.]*\w)?", done.stdout)):
        raise Unavailable(f"`{asked}` {done.ending} in the sandbox{last_words(done.stdout)}")
    return found[0]
