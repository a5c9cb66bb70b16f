"""`skilldesk audit`: find out whether a task is sound."""

import argparse
from pathlib import Path

from skilldesk_server.cli import flags
from skilldesk_server.cli.run import in_terminal
from skilldesk_server.commands import audit


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("task", type=Path, metavar="TASK", help="a task's folder, or its task.toml")
    flags.add_flags(parser, flags.SANDBOX, flags.OUTPUT)


def execute(args: argparse.Namespace) -> int:
    return in_terminal(audit.start, args, args.task)
