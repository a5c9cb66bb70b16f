"""Finds calls of `gh`, `curl`, `wget` and remote `git` in the commands that an agent ran."""

import re
from collections.abc import Collection, Iterator
from functools import lru_cache
from typing import NamedTuple

from skilldesk_schemas.results.trace import Call
from skilldesk_schemas.syntax.shell import ShellCommand, ShellScript, after_options

_HTTP_CLIENTS = ("curl", "wget")
_GIT_REMOTE = ("clone", "fetch", "pull", "push")
# The options before a subcommand that take a value.
_GIT_OPTIONS = ("-c", "-C", "--git-dir", "--work-tree", "--namespace")
_GH_OPTIONS = ("-R", "--repo")
_NO_REQUEST = {"--version", "--help", "-V", "-h"}
_HOST = re.compile(r"https?://(?:[^\s/@]*@)?([^\s/'\"?#)`]+)")
_LOOPBACK = re.compile(r"(localhost|127(\.\d+){3}|\[::1\])(:\d+)?")


class ExternalCall(NamedTuple):
    system: str
    operation: str
    target: str = ""

    def __str__(self) -> str:
        return f"{self.system}:{self.operation} {self.target}".rstrip()


def external_calls(call: Call, mocked: Collection[str] = ()) -> list[ExternalCall]:
    """Those that the command's text shows, apart from calls of the `mocked` programs."""
    return [found for command in _unmocked(call, mocked) for found in _calls(command)]


def live_calls(call: Call, mocked: Collection[str]) -> list[ExternalCall]:
    """The external calls that no mock answered, and that leave the sandbox's loopback."""
    return [each for each in external_calls(call, mocked) if not _LOOPBACK.fullmatch(each.target)]


def hides_its_address(call: Call, mocked: Collection[str]) -> bool:
    """Whether it makes a request whose host is not in its text, as `curl "$URL"` does."""
    requests = (_hosts(command) for command in _unmocked(call, mocked) if _is_request(command))
    return any(not hosts or "$" in "".join(hosts) for hosts in requests)


def _calls(command: ShellCommand) -> Iterator[ExternalCall]:
    if _is_request(command):
        yield from (ExternalCall("http", command.name, host) for host in _hosts(command))
    elif command.name == "gh" and (words := after_options(command.arguments, _GH_OPTIONS)):
        yield ExternalCall("github-cli", words[0])
    elif command.name == "git":
        words = after_options(command.arguments, _GIT_OPTIONS)
        if words and words[0] in _GIT_REMOTE:
            yield ExternalCall("git-remote", words[0])


def _is_request(command: ShellCommand) -> bool:
    return command.name in _HTTP_CLIENTS and _NO_REQUEST.isdisjoint(command.arguments[:1])


def _hosts(command: ShellCommand) -> list[str]:
    return list(dict.fromkeys(_HOST.findall(" ".join(command.arguments))))


def _unmocked(call: Call, mocked: Collection[str]) -> list[ShellCommand]:
    """A mock is found through PATH, so `/usr/bin/gh` is the real program."""
    commands = _commands(call.summary) if call.is_command else ()
    return [command for command in commands if command.program not in mocked]


@lru_cache(maxsize=64)  # Each assertion asks about every call.
def _commands(script: str) -> tuple[ShellCommand, ...]:
    return tuple(ShellScript(script).commands())
