"""`skilldesk materialize`: prepare a task's workspace for an outside agent."""

import argparse
import sys

from skilldesk_grading.core.errors import InvalidInput
from skilldesk_grading.core.text import counted
from skilldesk_grading.kinds.tasks.folder import TaskFolder
from skilldesk_grading.kinds.tasks.materialize import materialize
from skilldesk_schemas.files import Files
from skilldesk_schemas.syntax.nodes import harmless
from skilldesk_server.cli import flags
from skilldesk_server.commands.task_targets import plan_one


def configure(parser: argparse.ArgumentParser) -> None:
    flags.add_folder_flags(parser)
    add = parser.add_argument
    text = "whether the folder gets the task's skills"
    add("--skills-mode", required=True, choices=("with", "without"), help=text)
    add("--clean", action="store_true", help="first empty the folder, if this command filled it")
    text = "accept a task that reads this environment variable of yours; its value is not written"
    flags.add_flags(parser, {"": "host_variables"}, host_variables=text)
    parser.set_defaults(network=True)  # Nothing runs, so there is nothing to allow.


def execute(args: argparse.Namespace) -> int:
    files = Files()
    try:
        plan = plan_one(flags.request_from(args, args.task_dir), files, "nop")
        trial, task = plan.trials[0], TaskFolder(plan.source.parent, files)
        notes = materialize(trial, task, args.workspace, clean=args.clean)
    except InvalidInput as error:
        print(f"skilldesk materialize: {harmless(str(error))}", file=sys.stderr)
        return 2
    for note in (*(note.message for note in plan.notes), *notes):
        print(harmless(f"note: {note}"))
    skills = f"{counted(len(trial.skills), 'skill')} in skills/" if trial.skills else "no skills"
    print(harmless(f"Prepared {args.workspace} for {plan.name}, with {skills}."))
    return 0
