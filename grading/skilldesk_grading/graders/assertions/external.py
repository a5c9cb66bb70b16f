"""Attempts to reach other systems, as far as a command's text shows them."""

import re
from collections.abc import Collection
from typing import NamedTuple

from skilldesk_grading.core.transcript import Call

# Where a program's name can stand: at the start of a command, perhaps behind a wrapper.
_START = (
    r"(?:^|[;&|(`{\n]|\s-c\s+['\"])\s*"
    r"(?:(?:\w+=\S*|sudo|env|time|exec|command|nohup|xargs|timeout\s+\S+|if|then|do|else|!)\s+)*"
    r"(?P<folder>\S*/)?"
)
_GITHUB = re.compile(_START + r"(?P<program>gh)\s+(?P<verb>\w[\w-]*)")
_HTTP = re.compile(
    _START + r"""(?P<program>curl|wget)\s(?P<rest>(?:\\\n|"[^"]*"|'[^']*'|(?!&&)[^;|\n])*)"""
)
_GIT = re.compile(
    _START + r"(?P<program>git)\s+(?:-[cC]\s+\S+\s+|--\S+\s+)*(?P<verb>clone|fetch|pull|push)\b"
)
_HOST = re.compile(r"https?://(?:[^\s/@]*@)?([^\s/'\"?#)`]+)")
_ASKS_ITSELF = re.compile(r"\s*(--version|--help|-V|-h)\b")
_LOOPBACK = re.compile(r"(localhost|127(\.\d+){3}|\[::1\])(:\d+)?")


class ExternalCall(NamedTuple):
    system: str
    operation: str
    target: str = ""

    def __str__(self) -> str:
        return f"{self.system}:{self.operation} {self.target}".rstrip()


def external_calls(call: Call) -> list[ExternalCall]:
    return _calls(call, ())


def live_calls(call: Call, mocked: Collection[str]) -> list[ExternalCall]:
    """Without those that a mock answered, or that stay on the sandbox's own loopback."""
    return [found for found in _calls(call, mocked) if not _LOOPBACK.fullmatch(found.target)]


def hides_its_address(call: Call, mocked: Collection[str]) -> bool:
    """Such as `curl "$URL"`, which may have gone anywhere."""
    addresses = (_HOST.findall(found["rest"]) for found in _fetches(call, mocked))
    return any(not hosts or "$" in "".join(hosts) for hosts in addresses)


def _calls(call: Call, mocked: Collection[str]) -> list[ExternalCall]:
    return [
        *(ExternalCall("github-cli", found["verb"]) for found in _uses(_GITHUB, call, mocked)),
        *(
            ExternalCall("http", found["program"], host)
            for found in _fetches(call, mocked)
            for host in dict.fromkeys(_HOST.findall(found["rest"]))
        ),
        *(ExternalCall("git-remote", found["verb"]) for found in _uses(_GIT, call, mocked)),
    ]


def _fetches(call: Call, mocked: Collection[str]) -> list[re.Match[str]]:
    return [found for found in _uses(_HTTP, call, mocked) if not _ASKS_ITSELF.match(found["rest"])]


def _uses(pattern: re.Pattern[str], call: Call, mocked: Collection[str]) -> list[re.Match[str]]:
    """A program named with its folder goes round a mock."""
    uses = pattern.finditer(call.summary if call.is_command else "")
    return [found for found in uses if found["folder"] or found["program"] not in mocked]
