"""The `skilldesk` command: picks a subcommand and imports only that one."""

import argparse
import atexit
import gc
import importlib
import os
import sys
from collections.abc import Sequence
from functools import partial
from typing import Any

from skilldesk_server.cli.streams import guarded

# Each is a module here with `configure(parser)` and `execute(args) -> int`.
COMMANDS = {
    "check": "find mistakes in SKILL.md, evals.json and task.toml",
    "run": "run a skill's evals, or tasks, in a sandbox",
    "init": "start a new skill or task",
    "explain": "show a rule's page, or list the rules",
    "regrade": "grade a stored run against the assertions as they are now",
    "label": "say that the judge is wrong or right about a claim",
    "diff": "say what was fixed and what broke between two stored runs",
    "triggers": "find out which requests make an agent load a skill",
    "ablate": "measure what each section of a skill is worth",
    "improve": "search for a better text of a skill, and confirm the gain",
    "draft": "let a model propose eval cases and trigger queries",
    "audit": "find out whether a task is sound",
    "materialize": "prepare a task's workspace for an outside agent",
    "grade": "score a workspace with its task's verifier",
    "report": "write a stored run as HTML, Markdown, JUnit XML or SkillShift results",
    "validate": "check a SkillShift results.json",
    "env": "say whether SkillShift's sites are set up and answer",
    "export": "write eval cases as Harbor tasks",
    "doctor": "say what this machine can run, and how to mend the rest",
    "lsp": "start the language server on stdio",
}
_MODULES = dict.fromkeys(("triggers", "ablate", "improve", "audit", "regrade"), "run")


class _Parser(argparse.ArgumentParser):
    def __init__(self, **options: Any) -> None:
        # To find the terminal's width, argparse would import shutil and three compressors.
        formatter = partial(argparse.HelpFormatter, width=79)
        super().__init__(allow_abbrev=False, formatter_class=formatter, **options)


def main(argv: Sequence[str] | None = None) -> int:
    if argv is not None:
        return _dispatch(list(argv))
    words = sys.argv[1:]
    if os.path.expanduser("~") == "~":  # As in some containers. Libraries would raise an error.
        os.environ["HOME"] = "/nonexistent"
    if words[:1] == ["check"]:
        # It makes few cycles, and the search for them would take a tenth of its time.
        gc.set_threshold(50_000)
        atexit.register(gc.freeze)
    return guarded(partial(_dispatch, words))


def _dispatch(words: list[str]) -> int:
    parser = _Parser(prog="skilldesk", description="Check Agent Skills and run their evals.")
    parser.add_argument("--version", action="store_true", help="print the version and exit")
    commands = parser.add_subparsers(dest="command", metavar="COMMAND")
    chosen = [name for name in words[:1] if name in COMMANDS]
    for name in chosen or COMMANDS:
        command = commands.add_parser(name, help=COMMANDS[name], description=COMMANDS[name])
        if chosen:
            module = importlib.import_module(f"{__package__}.{_MODULES.get(name, name)}")
            module.configure(command)
            command.set_defaults(execute=module.execute)
    args = parser.parse_args(words)
    if args.version:
        from importlib.metadata import version

        print(f"skilldesk {version('skilldesk')}")
        return 0
    if args.command is None:
        parser.print_help(sys.stderr)
        return 2
    return _execute(args)


def _execute(args: argparse.Namespace) -> int:
    for stream in (sys.stdout, sys.stderr):
        # File names and model output may hold what the terminal's encoding cannot.
        if hasattr(stream, "reconfigure"):
            stream.reconfigure(errors="backslashreplace")
    try:
        code: int = args.execute(args)
    except KeyboardInterrupt:
        return 130
    return code
