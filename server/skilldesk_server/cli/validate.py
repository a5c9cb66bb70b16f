"""`skilldesk validate`: SkillShift's checks of a results.json and its receipt."""

import argparse
import os
import shlex
import sys
from pathlib import Path

from skilldesk_grading.core.errors import InvalidInput
from skilldesk_schemas.files import Files
from skilldesk_schemas.formats.skillshift import (
    RECEIPT_FILE,
    RESULTS_FILE,
    Fault,
    is_own,
    is_submission,
)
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
from skilldesk_server.lint.discovery import discover, kind_of
from skilldesk_server.lint.folder import place_of


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    text = f"a {RESULTS_FILE} under any name, or its folder (default: .)"
    add("file", nargs="?", default=Path(), type=Path, metavar="FILE", help=text)
    text = f"the record of how the results were made (default: {RECEIPT_FILE} beside them)"
    add("--receipt", type=Path, metavar="FILE", help=text)
    text = 'the digests of the sites\' official images, as {"gitlab-v12": "sha256:..."}'
    add("--digests", type=Path, metavar="FILE", help=text)


def execute(args: argparse.Namespace) -> int:
    files = Files()
    try:
        if _is_for_check(args.file, files):
            path = f"./{args.file}" if str(args.file).startswith("-") else str(args.file)
            raise InvalidInput(
                "this command is for submissions to the SkillShift benchmark. For skills, their "
                f"test cases and tasks, run: skilldesk check {shlex.quote(path)}"
            )
        if os.path.isdir(args.file):
            args.file /= RESULTS_FILE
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


def _is_for_check(path: Path, files: Files) -> bool:
    """Other tools call `validate` what we call `check`."""
    if os.path.isdir(path):
        if is_submission(path / RESULTS_FILE, files):
            return False
        return any(kind_of(each) not in ("skillshift", "config") for each in discover([path]))
    if kind_of(path) == "skillshift" or not os.path.exists(path):
        return False
    return place_of(Path(os.path.abspath(path)), files) is not None


def _digests(path: Path) -> Digests:
    document = load_document(path, Files())
    faults = [Fault("schema", each.span, each.message) for each in document.problems]
    for fault in faults or shape_faults(document, "digests"):
        line, column = LineIndex(document.text).position(fault.span.start)
        raise InvalidInput(f"{path}:{line + 1}:{column + 1}: {fault.message}")
    digests: Digests = document.root.plain() if document.root else {}
    return digests
