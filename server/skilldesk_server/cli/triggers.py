"""`skilldesk triggers`: find out which requests make an agent load a skill."""

import argparse

from skilldesk_server.cli.run import in_terminal
from skilldesk_server.commands import triggers

configure = triggers.add_flags


def execute(args: argparse.Namespace) -> int:
    return in_terminal("triggers", triggers.start, args)
