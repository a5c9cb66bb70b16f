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
        print("\n\n".join(f"{args.rule}: {_scope(p)}\n\n{p.documentation}" for p in pages))
    else:
        print(f"skilldesk explain: {unknown_rule(args.rule, Span(0, 0)).message}", file=sys.stderr)
        return 2
    return 0


def reference() -> str:
    """The text of docs/rules.md."""
    parts = [
        "# Rules",
        "<!-- Generated from the rules' docstrings by `make docs`. -->",
        "`skilldesk explain RULE` prints the same text. Each severity is the rule's usual one;\n"
        "[Find mistakes](check.md) says how to change it or hide a finding.",
    ]
    rows = ["| Rule | Files |", "| --- | --- |"]
    for id, pages in catalogue().items():
        rows.append(f"| [`{id}`](#{id}) | {', '.join(page.files for page in pages)} |")
    parts.append("\n".join(rows))
    for id, pages in catalogue().items():
        parts += [f"## {id}", *(f"*{_scope(page)}*\n\n{page.documentation}" for page in pages)]
    return "\n\n".join(parts) + "\n"


def _scope(page: Page) -> str:
    return f"{page.severity} in {page.files}"


def _listing() -> str:
    width = max(map(len, catalogue()))
    groups: dict[str, list[str]] = {}
    for id, pages in catalogue().items():
        for page in pages:
            row = f"  {id:<{width}}  {page.severity:<7}  {page.summary}"
            groups.setdefault(page.files, []).append(row)
    return "\n\n".join("\n".join([files, *rows]) for files, rows in sorted(groups.items()))
