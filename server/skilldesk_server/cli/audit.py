"""`skilldesk audit`: find out whether a task is sound."""

import argparse

from skilldesk_server.cli.run import in_terminal
from skilldesk_server.commands import audit

configure = audit.add_flags


def execute(args: argparse.Namespace) -> int:
    return in_terminal("audit", audit.start, args)
