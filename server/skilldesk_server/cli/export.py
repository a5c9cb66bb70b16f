"""`skilldesk export`: write eval cases as Harbor tasks."""

import argparse
import os
import sys
from pathlib import Path

from skilldesk_grading.core.errors import InvalidInput
from skilldesk_grading.core.options import Options
from skilldesk_grading.core.text import counted
from skilldesk_grading.export.harbor import Exported, export_suite, named_apart, write_tasks
from skilldesk_schemas.files import Files
from skilldesk_schemas.syntax.nodes import harmless
from skilldesk_server.commands.targets import find_targets


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("format", choices=("harbor",), help="the format to write")
    add("path", type=Path, metavar="PATH", help="a skill, its evals.json, or a folder of skills")
    add("--out", type=Path, required=True, metavar="DIR", help="where the tasks' folders go")
    text = "export only this case; repeatable"
    add("--case", action="append", default=[], metavar="ID", help=text)


def execute(args: argparse.Namespace) -> int:
    try:
        cases = _cases(args.path, tuple(args.case), args.out)
        if tasks := [case for case in cases if case.files]:
            write_tasks(tasks, args.out)
    except InvalidInput as error:
        for line in f"skilldesk export: {error}".splitlines():
            print(harmless(line), file=sys.stderr)
        return 2
    for case in cases:
        outcome = f"{args.out / case.name} grades {counted(case.graded, 'assertion')}"
        print(harmless(f"case `{case.case}`: {outcome if case.files else 'not exported'}"))
        for note in case.notes:
            print(harmless(f"  {note}"))
    print(f"Exported {len(tasks)} of {counted(len(cases), 'case')}.")
    return 0 if tasks else 3


def _cases(path: Path, chosen: tuple[str, ...], out: Path) -> list[Exported]:
    files, cases = Files(), list[Exported]()
    for suite, layout, _ in find_targets([path], Options(cases=chosen), files):
        skill = layout.skill_path
        if skill and Path(os.path.realpath(out)).is_relative_to(skill.parent.resolve()):
            raise InvalidInput(
                f"{out} is inside the skill, where an agent would see the verifiers; "
                "name another --out"
            )
        cases += export_suite(suite, layout, chosen, files)
    return named_apart(cases)
