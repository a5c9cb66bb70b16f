"""`skilldesk regrade`: grade a stored run against the assertions as they are now."""

import argparse
from pathlib import Path

from skilldesk_server.cli import flags
from skilldesk_server.cli.run import in_terminal
from skilldesk_server.commands import regrade


def configure(parser: argparse.ArgumentParser) -> None:
    text = "a run's folder, or a skill or evals.json for each case's newest result"
    parser.add_argument("run", type=Path, metavar="RUN", help=text)
    flags.add_flags(
        parser,
        {"": "cases fresh strict json"},
        {"judge": f"{flags.JUDGE['judge']} provider base_url max_output_tokens"},
        fresh="ask the judge again about claims it has decided",
        judge_model="the judge's model (default: the run's own judge)",
        provider="the run's own --provider, which the judge's defaults to",
    )


def execute(args: argparse.Namespace) -> int:
    return in_terminal(regrade.start, args, args.run)
