"""`skilldesk regrade`: grade a stored run against the assertions as they are now."""

import argparse

from skilldesk_server.cli.run import in_terminal
from skilldesk_server.commands.regrade import add_flags, start

configure = add_flags


def execute(args: argparse.Namespace) -> int:
    return in_terminal("regrade", start, args)
