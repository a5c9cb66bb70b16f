"""`skilldesk diff`: what was fixed and what broke between two stored runs."""

import argparse
import json
import os
import sys
from pathlib import Path

from rich.console import Console
from rich.text import Text

from skilldesk_grading.core.errors import InvalidInput
from skilldesk_grading.reports.diff import RunDiff
from skilldesk_grading.reports.history import runs_folder_of
from skilldesk_grading.reports.opening import is_run, open_run
from skilldesk_grading.reports.plain import printable
from skilldesk_grading.summary import triggers
from skilldesk_schemas.files import RUNS_FOLDER
from skilldesk_schemas.formats.bundle import RUN_ID
from skilldesk_schemas.formats.layout import Layout
from skilldesk_schemas.results.staged import command_of
from skilldesk_schemas.results.stored import UnreadableRun, read_plan, run_folders
from skilldesk_server.cli.report import find_runs
from skilldesk_server.lint.discovery import kind_of

_STYLES = {"+": "green", "-": "red", "@": "cyan"}


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "first",
        type=Path,
        nargs="?",
        default=Path(),
        metavar="RUN",
        help="the older run. Alone, a run is compared with the one before it, and a skill, a task "
        "or a file of trigger queries stands for its newest two runs (default: .)",
    )
    parser.add_argument(
        "second",
        type=Path,
        nargs="?",
        metavar="RUN",
        help="the newer run, or a skill for its newest",
    )
    parser.add_argument("--json", action="store_true", help="print the result as JSON")


def execute(args: argparse.Namespace) -> int:
    try:
        new = _named(args.second or args.first)
        old = _named(args.first) if args.second else _before(new)
        diff = RunDiff(open_run(old), open_run(new))
    except (InvalidInput, UnreadableRun) as error:
        print(f"skilldesk diff: {printable(str(error))}", file=sys.stderr)
        return 2
    if args.json:
        print(json.dumps(diff.as_json(), indent=2))
        return 0
    console = Console(highlight=False, soft_wrap=True)
    for line in diff.lines():
        if console.is_terminal:
            console.print(Text(line, _STYLES.get(line[:1], "")))
        else:  # rich would turn a diff's tabs into spaces.
            print(line)
    return 0


def _named(written: Path) -> Path:
    if RUN_ID.fullmatch(str(written)) and not os.path.lexists(written):
        written = RUNS_FOLDER / written
    path = Path(os.path.abspath(written))
    kind = kind_of(path) if os.path.isfile(path) else None
    if kind == "triggers":
        path = triggers.runs_folder(path, Layout(path, None))
        if not run_folders(path):
            raise InvalidInput(f"{written} has no run; make one with `skilldesk triggers`")
    else:
        path = path.parent if kind == "task" else written
    run, *others = find_runs(path)
    if others:
        raise InvalidInput(f"{written} holds the runs of several skills; name the folder of one")
    if (run / "run.json").exists() and (found := read_plan(run)).is_staged:
        raise InvalidInput(
            f"{run} is a run of `skilldesk {command_of(found)}`, which `skilldesk report` shows; "
            "name a run of the evals"
        )
    # A link that the user names is followed, and one that a search comes upon is not.
    return run.resolve() if os.path.abspath(path) == str(run) else run


def _before(folder: Path) -> Path:
    earlier = (each for each in run_folders(runs_folder_of(folder)) if each.name < folder.name)
    if found := next(filter(is_run, earlier), None):
        return found
    raise InvalidInput(f"no run came before {folder}; run it again after an edit, or name two runs")
