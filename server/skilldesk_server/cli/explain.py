"""`skilldesk explain`: a rule's page, or the list of rules."""

import argparse
import sys

from skilldesk_schemas.syntax.nodes import Span
from skilldesk_server.lint.catalogue import Page, catalogue, unknown_rule


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("rule", nargs="?", metavar="RULE", help="a rule's id (default: list them)")


def execute(args: argparse.Namespace) -> int:
    if args.rule is None:
        print(_listing())
    elif pages := catalogue().get(args.rule):
        print("\n\n".join(f"{args.rule}: {scope(p)}\n\n{p.documentation}" for p in pages))
    else:
        print(f"skilldesk explain: {unknown_rule(args.rule, Span(0, 0)).message}", file=sys.stderr)
        return 2
    return 0


def scope(page: Page) -> str:
    return f"{page.severity} in {page.files}"


def _listing() -> str:
    width = max(map(len, catalogue()))
    groups: dict[str, list[str]] = {}
    for id, pages in catalogue().items():
        for page in pages:
            row = f"  {id:<{width}}  {page.severity:<7}  {page.summary}"
            groups.setdefault(page.files, []).append(row)
    return "\n\n".join("\n".join([files, *rows]) for files, rows in sorted(groups.items()))
