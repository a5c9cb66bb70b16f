"""`skilldesk report`: a stored run as HTML, Markdown, JUnit XML or SkillShift's files."""

import argparse
import os
import sys
from pathlib import Path

from skilldesk_grading.core.errors import InvalidInput, Unavailable
from skilldesk_grading.reports import html, junit, markdown
from skilldesk_grading.reports.opening import is_run, report_of
from skilldesk_grading.reports.plain import printable
from skilldesk_grading.reports.saving import save
from skilldesk_grading.reports.skillshift.collecting import collected_runs, is_collected
from skilldesk_schemas.files import RUNS_FOLDER, Files
from skilldesk_schemas.formats.layout import evals_for, layout_of
from skilldesk_schemas.formats.web_sites import task_files
from skilldesk_schemas.results.staged import FOLDERS
from skilldesk_schemas.results.stored import UnreadableRun, recent_runs, run_folders
from skilldesk_server.lint.discovery import kind_of

_RENDERERS = {"markdown": markdown.render, "junit": junit.render}
_MAX_NAME = 120  # SkillShift's limit.


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "run",
        type=Path,
        metavar="RUN",
        help="a run's folder, a skill for its newest run, or the --output-dir of a run for each "
        "skill's newest. The skillshift format also takes a per_task.jsonl",
    )
    formats = ("html", *_RENDERERS, "skillshift")
    parser.add_argument(
        "--format", choices=formats, help="what to write (default: html, or skillshift with --name)"
    )
    parser.add_argument(
        "--out",
        type=Path,
        metavar="PATH",
        help="the file to write. By default, HTML goes to report.html in the run's folder, and "
        "Markdown and JUnit are printed. For skillshift it is a folder (default: submission)",
    )
    parser.add_argument("--name", help="for skillshift: the submission's name")
    parser.add_argument("--model", help="for skillshift: the model's id")


def execute(args: argparse.Namespace) -> int:
    try:
        args.format = args.format or ("html" if args.name is None else "skillshift")
        if args.format == "skillshift":
            return _skillshift(args)
        if args.name is not None or args.model is not None:
            raise InvalidInput("--name and --model go with --format skillshift; leave them out")
        folders = find_runs(args.run)
        if args.format == "html":
            folder = _only(folders, args.run)
            out = args.out or folder / html.FILE_NAME
            text = html.render(report_of(folder), out.parent)
        else:
            text, out = _RENDERERS[args.format](*map(report_of, folders)), args.out
        if out:
            save(out, text, replace_link=not args.out)
    except (InvalidInput, UnreadableRun, Unavailable) as error:
        print(f"skilldesk report: {printable(str(error))}", file=sys.stderr)
        return 3 if isinstance(error, Unavailable) else 2
    if out:
        print(out)
    else:
        sys.stdout.buffer.write(text.encode())  # The XML says UTF-8, whatever the terminal uses.
    return 0


def _skillshift(args: argparse.Namespace) -> int:
    from skilldesk_grading.reports.skillshift.records import FILE_NAME
    from skilldesk_grading.reports.skillshift.writing import write_submission
    from skilldesk_schemas.formats.skillshift import RECEIPT_FILE, RESULTS_FILE

    for flag, value in (("--name", args.name), ("--model", args.model)):
        if not value or value.isspace() or len(value) > _MAX_NAME or not value.isprintable():
            raise InvalidInput(f"--format skillshift needs {flag}, of 1 to {_MAX_NAME} characters")
    is_records = os.path.isfile(args.run) and args.run.suffix == ".jsonl"
    has_records = os.path.isfile(args.run / FILE_NAME)
    source = args.run if is_records or has_records else _only(find_runs(args.run), args.run)
    out = args.out or Path("submission")
    if os.path.exists(out) and not out.is_dir():
        raise InvalidInput(f"{out} is a file; --format skillshift writes two, so name a folder")
    for note in write_submission(source, out, args.name, args.model):
        print(f"skilldesk report: {printable(note)}", file=sys.stderr)
    print(out / RESULTS_FILE, out / RECEIPT_FILE, sep="\n")
    return 0


def _only(folders: list[Path], written: Path) -> Path:
    if len(folders) > 1:
        raise InvalidInput(
            f"{written} holds the runs of {len(folders)} skills; name one, such as "
            f"{folders[0].parent}, or use --format markdown or junit"
        )
    return folders[0]


def _newest_of_each(runs_folder: Path) -> list[Path]:
    """Skills of the same name share a folder. A damaged newest run is kept, to be refused."""
    newest = list(filter(is_run, run_folders(runs_folder)))[:1]
    by_source = {run.source: run.folder for run in reversed(list(recent_runs(runs_folder)))}
    return sorted({*newest, *by_source.values()})


def _newest_in_stages(runs_folder: Path) -> list[Path]:
    runs = (run for name in FOLDERS.values() for run in run_folders(runs_folder / name))
    return sorted(filter(is_run, runs), key=lambda run: run.name)[-1:]


def find_runs(written: Path) -> list[Path]:
    path, files = Path(os.path.abspath(written)), Files()
    if not os.path.exists(path):
        raise InvalidInput(f"{written} does not exist; name a run's folder or a skill")
    folder = path if path.is_dir() else path.parent
    if is_run(folder):
        return [folder]
    if is_collected(folder):
        return collected_runs(folder)
    sites = dict.fromkeys(file.path.parent / RUNS_FOLDER for file in task_files(path, files))
    if of_sites := [run for home in sites for run in [*filter(is_run, run_folders(home))][:1]]:
        return of_sites
    if path.is_file() and kind_of(path) not in ("skill", "evals"):
        raise InvalidInput(f"{written} is neither a run nor a skill; name the folder of one")
    evals = path if kind_of(path) == "evals" else evals_for(folder, files)
    own = [layout_of(evals, None, files).runs_folder] if evals else []
    for place in (*own, folder / RUNS_FOLDER, folder):
        if newest := next(filter(is_run, run_folders(place)), None):
            return [newest]
    # A skill may have been through other kinds of run alone.
    homes = *own, folder / RUNS_FOLDER
    tests = [run for home in homes for run in home.glob("triggers/*/*")]
    tests = tests or [run for home in (*homes, folder) for run in _newest_in_stages(home)]
    if newest := max(filter(is_run, tests), key=lambda run: run.name, default=None):
        return [newest]
    # --output-dir has a folder of runs for each skill.
    if found := [run for each in sorted(folder.glob("*/")) for run in _newest_of_each(each)]:
        return found
    if found := [run for each in sorted(folder.glob("*/")) for run in _newest_in_stages(each)]:
        return found
    raise InvalidInput(
        f"{written} holds no run; make one with `skilldesk run`, or name a folder in {RUNS_FOLDER}/"
    )
