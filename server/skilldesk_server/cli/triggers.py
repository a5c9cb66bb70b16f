"""`skilldesk triggers`: find out which requests make an agent load a skill."""

import argparse
from pathlib import Path

from skilldesk_server.cli import flags
from skilldesk_server.cli.run import in_terminal
from skilldesk_server.commands import triggers


def configure(parser: argparse.ArgumentParser) -> None:
    text = "a skill, a folder of skills, or a trigger file"
    parser.add_argument("paths", nargs="*", type=Path, metavar="PATH", help=text)
    flags.add_flags(
        parser,
        {"what to run": "cases extra_skills"},
        flags.REPEATS,
        flags.MODEL,
        flags.SANDBOX,
        flags.COST,
        flags.OUTPUT,
        cases="only this query; repeatable",
        extra_skills="one more rival",
        trials=f"run each query this many times (default: {triggers.TRIALS})",
        max_turns=f"the turns in which to read the skill (default: {triggers.MAX_TURNS})",
    )


def execute(args: argparse.Namespace) -> int:
    return in_terminal(triggers.start, args, *args.paths)
