"""`skilldesk validate`: SkillShift's checks of a results.json and its receipt."""

import argparse
import sys
from pathlib import Path

from skilldesk_grading.core.errors import InvalidInput
from skilldesk_schemas.files import Files
from skilldesk_schemas.formats.skillshift import RECEIPT_FILE, RESULTS_FILE, Fault, is_own
from skilldesk_schemas.formats.skillshift_checks import (
    Digests,
    faults_of,
    load_document,
    load_receipt,
    shape_faults,
)
from skilldesk_schemas.syntax.lines import LineIndex
from skilldesk_schemas.syntax.nodes import harmless
from skilldesk_server.cli.check.output import count


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("file", type=Path, metavar="FILE", help=f"a SkillShift {RESULTS_FILE}, under any name")
    add("--receipt", type=Path, metavar="FILE", help=f"default: {RECEIPT_FILE} beside the results")
    add("--digests", type=Path, metavar="FILE", help="a JSON object of official image digests")


def execute(args: argparse.Namespace) -> int:
    files = Files()
    if args.file.is_dir():
        args.file /= RESULTS_FILE
    try:
        if args.file.name == RECEIPT_FILE:
            raise InvalidInput(f"{args.file} is a receipt; name the {RESULTS_FILE} beside it")
        results = load_document(args.file, files)
        if results.problems and results.problems[0].rule == "unreadable":
            raise InvalidInput(f"{args.file}: {results.problems[0].message}")
        digests = _digests(args.digests) if args.digests else {}
    except InvalidInput as error:
        print(f"skilldesk validate: {harmless(str(error))}", file=sys.stderr)
        return 2
    receipt = load_receipt(args.receipt or args.file.with_name(RECEIPT_FILE), files)
    faults = [Fault("schema", each.span, each.message) for each in results.problems]
    faults += faults_of(results, receipt, digests)
    index = LineIndex(results.text)
    for fault in faults:
        line, column = index.position(fault.span.start)
        place = f"{args.file}:{line + 1}:{column + 1}"
        severity = "error" if fault.is_error else "warning"
        print(harmless(f"[{severity}] {fault.check}: {fault.message.rstrip('.')} ({place})"))
    errors = sum(fault.is_error for fault in faults)
    counts = f"{count(errors, 'error')}, {count(len(faults) - errors, 'warning')}"
    own = results.root is not None and is_own(results.root)
    scope = " (your own groups: not a leaderboard entry)" if own else ""
    print(f"{'FAIL' if errors else 'PASS'}: {counts}{scope}")
    return int(errors > 0)


def _digests(path: Path) -> Digests:
    document = load_document(path, Files())
    faults = [Fault("schema", each.span, each.message) for each in document.problems]
    for fault in faults or shape_faults(document, "digests"):
        line, column = LineIndex(document.text).position(fault.span.start)
        raise InvalidInput(f"{path}:{line + 1}:{column + 1}: {fault.message}")
    digests: Digests = document.root.plain() if document.root else {}
    return digests
