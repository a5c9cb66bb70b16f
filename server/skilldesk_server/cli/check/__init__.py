"""`skilldesk check`: lint the files at or under some paths."""

import argparse
import os
import sys
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from skilldesk_schemas.files import Files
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
from skilldesk_server.lint.config import TARGETS, Config, read_targets
from skilldesk_server.lint.config_loader import configs_for, minds_link
from skilldesk_server.lint.discovery import discover, kind_of
from skilldesk_server.lint.engine import Checked, check_file
from skilldesk_server.lint.finding import INTERNAL_ERROR, Severity
from skilldesk_server.lint.folder import Bundled

_OURS = "SKILL.md, evals.json or task.toml"
_FOR_PROGRAMS = {"json": as_json, "sarif": as_sarif, "github": as_github}


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("paths", nargs="*", type=Path, metavar="PATH", help="a file or folder (default: .)")
    formats = ("text", *_FOR_PROGRAMS)
    add("--format", choices=formats, default="text", help="the output (default: text)")
    clients = f"check for these clients, as in `codex,pi`: {', '.join(TARGETS)}"
    add("--target", type=_targets, action="extend", default=[], metavar="CLIENT", help=clients)
    add("--strict", action="store_true", help="exit 1 on a warning too")
    add("--fix", action="store_true", help="apply the safe fixes, and report what is left")
    add("--diff", action="store_true", help="print the fixes as a patch, and write nothing")
    add("--unsafe-fixes", action="store_true", help="with --fix or --diff: those that guess, too")


def _targets(text: str) -> tuple[str, ...]:
    try:
        return read_targets(text)
    except ValueError as error:
        raise argparse.ArgumentTypeError(str(error)) from None


def execute(args: argparse.Namespace) -> int:
    paths = args.paths or [Path()]
    if refusals := [each for each in (_misuse(args), *map(_refusal, paths)) if each]:
        for refusal in refusals:
            _print_error(refusal)
        return 2
    unlisted: list[OSError] = []
    targets = read_targets(args.target)
    found = discover(paths, unlisted.append, lambda link: minds_link(link, targets), plugins=True)
    configs, excluded = _select(list(found), targets)
    failures = [
        f"cannot look in {error.filename}: {error.strerror}; allow it or ignore it"
        for error in unlisted
    ]
    groups = parallel_map(lambda path: _check_whole(path, configs[path]), list(configs))
    configs = {each.path: configs[group[0].path] for group in groups for each in group}
    results = [each for group in groups for each in group]
    notes = [f"Excluded {count(excluded, 'file')}."] if excluded else []
    if args.fix or args.diff:
        results, note = _fix(results, configs, args, failures)
        notes.append(note)
    for failure in failures:
        _print_error(failure)
    if results or excluded:
        _print(results, notes, args)
    else:
        _print_error(
            f"found no {_OURS} in {', '.join(map(str, paths))}; name a folder that has one"
        )
        if args.format in ("json", "sarif"):
            print(_FOR_PROGRAMS[args.format](results))
        return 3 if failures else 2
    return 3 if failures else _exit_code(results, args.strict)


def _select(found: list[Path], targets: tuple[str, ...]) -> tuple[dict[Path, Config], int]:
    """The files to check with their settings, and how many are excluded."""
    nearest = configs_for(found, Files(), targets)
    configs = {path: config for path, config in nearest.items() if not config.excludes(path)}
    excluded = len(found) - len(configs)
    # A settings file is checked whenever it applies, even from above the paths given.
    seen = {os.path.realpath(path) for path in found if kind_of(path) == "config"}
    for path, config in {each.path: each for each in nearest.values() if each.path}.items():
        shown = Path(os.path.relpath(path)) if path.anchor == Path.cwd().anchor else path
        if os.path.realpath(path) not in seen:
            configs = {shown: config, **configs}
        if config.error:
            _print_error(f"{shown} has an error, so it is not used and nothing under it is fixed")
    return configs, excluded


def _check(path: Path, config: Config) -> Checked:
    # The settings file shows its own error, once.
    checked = check_file(path, Files(), replace(config, error=None))
    # Only what the output needs is kept, or memory would grow with every file.
    return checked._replace(document=None, text=checked.text if checked.findings else "")


def _check_whole(path: Path, config: Config) -> list[Checked]:
    is_skill = kind_of(path) == "skill"
    others = Bundled(path, Files()).paths() if is_skill else ()
    return [_check(each, config) for each in (path, *others) if not config.excludes(each)]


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
            lambda path: _check(moved.get(path, path), configs[path]), list(configs)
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


def _refusal(path: Path) -> str | None:
    if not os.path.lexists(path):
        return f"{path} does not exist; name a folder, or a {_OURS}"
    if not os.path.isdir(path) and kind_of(path) is None:
        return f"{path} is not a {_OURS}; name one of those, or a folder to search"
    return None


def _print_error(message: str) -> None:
    print(f"skilldesk check: {harmless(message)}", file=sys.stderr)


def _wants_colour() -> bool:
    return sys.stdout.isatty() and not os.getenv("NO_COLOR") and os.getenv("TERM") != "dumb"
