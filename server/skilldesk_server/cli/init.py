"""`skilldesk init`: a new skill or task that works as it stands."""

import argparse
import os
import re
import shlex
import sys
from contextlib import suppress
from pathlib import Path

from skilldesk_schemas.files import RUNS_FOLDER
from skilldesk_server.scaffold import skill_files, task_files

_KINDS = ("skill", "task")
_MAX_NAME = 64
_NEXT = {
    "skill": """
This is a working sample. Try it, and then make it yours:
  skilldesk check {0}          # find mistakes
  skilldesk run {0} --offline  # replay the sample's scripted answer, with no model
  skilldesk run {0}            # let a model try the skill""",
    "task": """
This is a working sample. Try it, and then make it yours:
  skilldesk check {0}  # find mistakes
  skilldesk audit {0}  # see that its solution scores 1, and doing nothing 0""",
}


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("kind", nargs="?", choices=_KINDS, help="what to make (default: skill)")
    parser.add_argument("path", metavar="PATH", help="the folder to fill; it gives the name")
    parser.add_argument("--task", action="store_true", help="the same as `init task PATH`")


def execute(args: argparse.Namespace) -> int:
    if args.kind is None and not args.task and args.path in _KINDS:
        return _refuse(f"name the folder too, as in `skilldesk init {args.path} my-{args.path}`")
    if args.kind == "skill" and args.task:
        return _refuse("`skill` and `--task` disagree. Give only one of them")
    kind = "task" if args.task else args.kind or "skill"
    folder = Path(os.path.expanduser(args.path))
    name = Path(os.path.abspath(folder)).name
    if problem := _name_problem(kind, name):
        return _refuse(problem)
    texts = skill_files(name) if kind == "skill" else task_files(name)
    files = {folder / path: text for path, text in texts.items()}
    # A fresh clone often has this one already, and it should not stand in the way.
    ignore = folder / ".gitignore"
    keeps_ignore = ignore in files and os.path.lexists(ignore)
    if keeps_ignore:
        del files[ignore]
    if taken := next((path for path in files if os.path.lexists(path)), None):
        return _refuse(f"{taken} already exists, so nothing was written. Choose another folder")
    try:
        _write(files)
    except OSError as error:
        place = error.filename or folder
        return _refuse(f"cannot create {place}: {error.strerror}. Choose a folder you can write to")
    for path in files:
        print(f"Created {path}")
    if keeps_ignore:
        print(f"Kept {ignore}; make sure that it lists {RUNS_FOLDER}/")
    print(_NEXT[kind].format(shlex.quote(str(folder))))
    return 0


def _name_problem(kind: str, name: str) -> str | None:
    if not name.isprintable():
        return f"the folder name {name!r} has unprintable characters. Choose another"
    valid = "-".join(re.findall("[a-z0-9]+", name.lower()))[:_MAX_NAME].rstrip("-") or "my-skill"
    if kind == "task" or name == valid:
        return None
    return (
        f"a skill is named after its folder, and `{name}` is not a valid name. Use up to "
        f"{_MAX_NAME} of a-z, 0-9 and single inner hyphens, as in `{valid}`"
    )


def _write(files: dict[Path, str]) -> None:
    """All of the files or none, so that a second try is not refused."""
    made: list[Path] = []
    try:
        for path, text in files.items():
            path.parent.mkdir(parents=True, exist_ok=True)
            mode = 0o777 if path.suffix == ".sh" else 0o666
            descriptor = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, mode)
            made.append(path)
            with open(descriptor, "wb") as file:  # Bytes: the scripts need LF on every system.
                file.write(text.encode())
    except OSError:
        for path in made:
            with suppress(OSError):
                path.unlink()
        raise


def _refuse(reason: str) -> int:
    print(f"skilldesk init: {reason}.", file=sys.stderr)
    return 2
