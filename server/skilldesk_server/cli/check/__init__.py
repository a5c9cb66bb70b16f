"""`skilldesk check`: lint the files at or under some paths."""

import argparse
import os
import sys
from collections.abc import Sequence
from pathlib import Path

from skilldesk_schemas.files import Files, as_on_disk
from skilldesk_schemas.syntax.nodes import harmless
from skilldesk_server.cli.check.output import (
    as_github,
    as_json,
    as_sarif,
    as_text,
    count,
    fixable_note,
)
from skilldesk_server.cli.check.parallel import parallel_map
from skilldesk_server.cli.check.selection import Selection, check_one, check_paths
from skilldesk_server.lint.config import TARGETS, Config, read_targets
from skilldesk_server.lint.discovery import kind_of
from skilldesk_server.lint.engine import Checked
from skilldesk_server.lint.finding import INTERNAL_ERROR, Severity
from skilldesk_server.lint.folder import place_of
from skilldesk_server.lint.habits import said_once

_OURS = "SKILL.md, evals.json or task.toml"
_FOR_PROGRAMS = {"json": as_json, "sarif": as_sarif, "github": as_github}


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("paths", nargs="*", type=Path, metavar="PATH", help="a file or folder (default: .)")
    add("--fix", action="store_true", help="apply the safe fixes, and report what is left")
    add("--diff", action="store_true", help="print the fixes as a patch, and change no file")
    text = "with --fix or --diff, include the fixes that guess what you meant"
    add("--unsafe-fixes", action="store_true", help=text)
    text = (
        "check for these clients (agent programs), with commas between them: "
        f"{', '.join(TARGETS)}. `spec` is the Agent Skills specification. By default, what any "
        "client accepts is valid"
    )
    add("--target", type=_targets, action="extend", default=[], metavar="CLIENT", help=text)
    add("--strict", action="store_true", help="exit with 1 on a warning too")
    text = "sarif is for code scanning, and github annotates a pull request (default: text)"
    add("--format", choices=("text", *_FOR_PROGRAMS), default="text", help=text)
    text = "for commit hooks: skip a named file that a search of its folder would not check"
    add("--ignore-unknown", action="store_true", help=text)


def _targets(text: str) -> tuple[str, ...]:
    try:
        return read_targets(text)
    except ValueError as error:
        raise argparse.ArgumentTypeError(str(error)) from None


def execute(args: argparse.Namespace) -> int:
    paths = list(map(as_on_disk, args.paths)) or [Path()]
    unknown = (_refusal(path, args.ignore_unknown) for path in paths)
    if refusals := [each for each in (_misuse(args), *unknown) if each]:
        for refusal in refusals:
            _print_error(refusal)
        return 2
    unlisted: list[OSError] = []
    selection = check_paths(paths, read_targets(args.target), unlisted.append, args.ignore_unknown)
    results, configs = selection.results, selection.configs
    for path in (path for path in configs if kind_of(path) == "config" and configs[path].error):
        _print_error(f"{path} has an error, so it is not used and nothing under it is fixed")
    failures = [
        f"cannot look in {error.filename}: {error.strerror}; allow it or ignore it"
        for error in unlisted
    ]
    notes = _left_out(selection)
    if args.fix or args.diff:
        results, note = _fix(results, configs, args, failures)
        notes.append(note)
    for failure in failures:
        _print_error(failure)
    if results or selection.excluded or selection.left_alone or args.ignore_unknown:
        _print(said_once(results), notes, args)
    else:
        _print_error(
            f"found no {_OURS} in {', '.join(map(str, paths))}; name a folder that has one"
        )
        if args.format in ("json", "sarif"):
            print(_FOR_PROGRAMS[args.format](results))
        return 3 if failures else 2
    return 3 if failures else _exit_code(results, args.strict)


def _left_out(selection: Selection) -> list[str]:
    notes = [f"Excluded {count(selection.excluded, 'file')}."] if selection.excluded else []
    if selection.left_alone:
        notes.append(f"Skipped {count(selection.left_alone, 'file')} of test input or templates.")
    return notes


def _fix(
    results: list[Checked], configs: dict[Path, Config], args: argparse.Namespace, failed: list[str]
) -> tuple[list[Checked], str]:
    """Print or write the fixes. Gives the findings that stand afterwards, and what was done."""
    from skilldesk_server.lint.rewriting import as_patch, plan, write

    changes = plan(results, configs, args.unsafe_fixes)
    if args.diff:
        patch = "".join(map(as_patch, changes))
        if sys.stdout.isatty():
            sys.stdout.write("\n".join(map(harmless, patch.split("\n"))))
        else:  # Bytes, so that neither the locale nor the platform alters a line.
            sys.stdout.buffer.write(patch.encode())
        return results, f"Would fix {count(len(changes), 'file')}."
    moved: dict[Path, Path] = {}
    for change in changes:
        try:
            moved[change.path] = write(change)
        except OSError as error:
            failed.append(f"cannot fix {change.path}: {error.strerror or error}")
    if changes:  # One file's fix can mend a finding in another.
        results = parallel_map(
            lambda path: check_one(moved.get(path, path), configs[path]), list(configs)
        )
    return results, f"Fixed {count(len(moved), 'file')}."


def _print(results: Sequence[Checked], notes: list[str], args: argparse.Namespace) -> None:
    if args.diff:
        print(*notes, file=sys.stderr)
    elif args.format == "text":
        notes = [*notes, fixable_note(results, fixed=args.fix, unsafe=args.unsafe_fixes)]
        print(as_text(results, notes, colour=_wants_colour()))
    else:
        print(_FOR_PROGRAMS[args.format](results))


def _exit_code(results: Sequence[Checked], strict: bool) -> int:
    findings = [finding for result in results for finding in result.findings]
    if any(finding.rule == INTERNAL_ERROR for finding in findings):
        return 3
    failing = (Severity.ERROR, Severity.WARNING) if strict else (Severity.ERROR,)
    return int(any(finding.severity in failing for finding in findings))


def _misuse(args: argparse.Namespace) -> str | None:
    if args.unsafe_fixes and not (args.fix or args.diff):
        return "--unsafe-fixes needs --fix to apply them, or --diff to show them"
    if args.diff and args.format != "text":
        return f"--diff prints a patch, so leave out --format {args.format}"
    return None


def _refusal(path: Path, ignore_unknown: bool) -> str | None:
    if not os.path.lexists(path):
        return f"{path} does not exist; name a folder, or a {_OURS}"
    if ignore_unknown or os.path.isdir(path) or place_of(Path(os.path.abspath(path)), Files()):
        return None
    return (
        f"{path} is not a {_OURS}, nor a skill's page or script; "
        "name one of those, or a folder to search"
    )


def _print_error(message: str) -> None:
    print(f"skilldesk check: {harmless(message)}", file=sys.stderr)


def _wants_colour() -> bool:
    return sys.stdout.isatty() and not os.getenv("NO_COLOR") and os.getenv("TERM") != "dumb"
