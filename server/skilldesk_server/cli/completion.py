"""`skilldesk completion`: a shell's completion script.

shtab writes a static script, so a press of Tab starts no Python and imports no SDK.
"""

import argparse
import sys

import shtab

from skilldesk_grading.core.options import SANDBOXES
from skilldesk_schemas.formats.web_sites import WEB_SITES
from skilldesk_schemas.results.traits import CLIENT_NAMES, TRAITS
from skilldesk_server.cli.main import COMMANDS, command_parser
from skilldesk_server.cli.pages import PAGES
from skilldesk_server.lint.catalogue import catalogue
from skilldesk_server.lint.config import TARGETS

_PATHS = {
    **dict.fromkeys(("PATH", "FILE", "RUN", "SKILL", "TASK"), shtab.FILE),
    **dict.fromkeys(("DIR", "FOLDER"), shtab.DIRECTORY),
}
# A Mac's zsh starts with completion off. To start it twice would forget other programs' scripts.
_PREAMBLE = {"zsh": "(( $+functions[compdef] )) || { autoload -Uz compinit && compinit }"}


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("shell", choices=("zsh", "bash", "fish"), help="your shell")


def execute(args: argparse.Namespace) -> int:
    parser = argparse.ArgumentParser(prog="skilldesk")
    parser.add_argument("--version", action="store_true", help="print the version")
    commands = parser.add_subparsers()
    for name in COMMANDS:
        own = command_parser(name)
        _offer_values(name, own)
        summary = PAGES[name].summary
        commands.add_parser(name, parents=[own], add_help=False, help=summary, description=summary)
    script = shtab.complete(parser, args.shell, preamble=_PREAMBLE.get(args.shell, ""))
    sys.stdout.buffer.write(script.encode())  # LF on every system.
    return 0


def _offer_values(command: str, parser: argparse.ArgumentParser) -> None:
    """Paths, and the usual values of the arguments that argparse does not check."""
    agents = [name for name in TRAITS if ":" not in name]
    values = {
        "agent": agents if command == "run" else ["anthropic", *CLIENT_NAMES],
        "sandbox": SANDBOXES,
        "sites": WEB_SITES,
        "target": TARGETS,
        "rule": catalogue(),
    }
    for action in parser._actions:
        if action.dest in values:
            action.choices = list(values[action.dest])
        elif action.metavar in _PATHS:
            vars(action)["complete"] = _PATHS[str(action.metavar)]
        elif (command, action.dest) == ("init", "kind"):  # It is optional, which shtab overlooks.
            vars(action)["complete"] = shtab.DIRECTORY
