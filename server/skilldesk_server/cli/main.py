"""The `skilldesk` command: picks a subcommand and imports only that one."""

import argparse
import atexit
import gc
import importlib
import os
import sys
from collections.abc import Sequence
from functools import partial
from typing import NoReturn

from skilldesk_server.cli.streams import guarded

# Each command's module, which has `configure(parser)` and `execute(args) -> int`.
# `pages.py` holds what --help says of it.
COMMANDS = {
    **{name: name for name in ("init", "check", "explain", "doctor", "report", "diff", "label")},
    **{name: name for name in ("draft", "materialize", "grade", "export", "env", "validate")},
    **{name: name for name in ("completion", "lsp")},
    **dict.fromkeys(("run", "regrade", "triggers", "ablate", "improve", "audit"), "run"),
}


class _Parser(argparse.ArgumentParser):
    """Help is imported and built only to be printed, since `check` must start quickly."""

    def format_help(self) -> str:
        from skilldesk_server.cli.help import help_of

        return help_of(self)

    def error(self, message: str) -> NoReturn:
        from skilldesk_server.cli.help import usage, usage_error

        self.exit(2, usage_error(self.prog, message, usage(self)))


def command_parser(name: str) -> argparse.ArgumentParser:
    # To find the terminal's width, argparse would import shutil and three compressors.
    formatter = partial(argparse.HelpFormatter, width=79)
    parser = _Parser(f"skilldesk {name}", allow_abbrev=False, formatter_class=formatter)
    module = importlib.import_module(f"{__package__}.{COMMANDS[name]}")
    module.configure(parser)
    parser.set_defaults(command=name, execute=module.execute)
    return parser


def main(argv: Sequence[str] | None = None) -> int:
    if argv is not None:
        return _dispatch(list(argv))
    words = sys.argv[1:]
    if os.path.expanduser("~") == "~":  # As in some containers. Libraries would raise an error.
        os.environ["HOME"] = "/nonexistent"
    if words[:1] == ["check"]:
        # It makes few cycles, and the search for them would take a tenth of its time.
        gc.set_threshold(50_000)
        atexit.register(gc.freeze)
    return guarded(partial(_dispatch, words))


def _dispatch(words: list[str]) -> int:
    if not words or words[0] not in COMMANDS:
        return _without_command(words)
    parser = command_parser(words[0])
    args, unknown = parser.parse_known_args(words[1:])
    if unknown:
        from skilldesk_server.cli.help import unknown_arguments

        parser.error(unknown_arguments(parser, unknown))
    return _execute(args)


def _without_command(words: list[str]) -> int:
    from skilldesk_server.cli.help import USAGE, overview, unknown_command, usage_error

    match words:
        case []:
            print(overview(), end="", file=sys.stderr)
            return 2
        case ["-h" | "--help", *_]:
            print(overview(), end="")
        case ["--version", *_]:
            from importlib.metadata import version

            print(f"skilldesk {version('skilldesk')}")
        case _:
            sys.stderr.write(usage_error("skilldesk", unknown_command(words[0]), USAGE))
            return 2
    return 0


def _execute(args: argparse.Namespace) -> int:
    for stream in (sys.stdout, sys.stderr):
        # File names and model output may hold what the terminal's encoding cannot.
        if hasattr(stream, "reconfigure"):
            stream.reconfigure(errors="backslashreplace")
    try:
        code: int = args.execute(args)
    except KeyboardInterrupt:
        return 130
    return code
