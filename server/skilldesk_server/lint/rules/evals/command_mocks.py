"""Rules for `sandboxMocks`."""

import json
from collections.abc import Iterator

from skilldesk_schemas.formats.evals import Case, Suite
from skilldesk_schemas.syntax.nodes import Node, replace, shown
from skilldesk_server.lint.finding import Severity
from skilldesk_server.lint.rule import Hit, LintFile, rule
from skilldesk_server.lint.rules.evals.case_cache import case_by_case


@rule("unreachable-mock", Severity.WARNING)
def unreachable_mock(file: LintFile[Suite]) -> Iterator[Hit]:
    """No call can reach this entry of `sandboxMocks`.

    The first mock whose `args` begin the call's arguments answers, so put `["pr", "list"]` before
    `["pr"]`, and a mock without `args` last. `command` is the program's name alone.
    """
    if defaults := file.document.defaults:
        yield from _unreachable(defaults.node)
    yield from _in_cases(file)


@case_by_case
def _in_cases(_: LintFile[Suite], case: Case) -> Iterator[Hit]:
    return _unreachable(case.node)


def _unreachable(holder: Node) -> Iterator[Hit]:
    listed, earlier = holder.get("sandboxMocks"), list[list[object]]()
    for mock in listed.items if listed else ():
        command, args = mock.get("command"), mock.get("args")
        if command is None or command.kind != "string" or (args and args.kind != "array"):
            continue
        call = [command.scalar, *(args.plain() if args else ())]
        if len(words := command.scalar.split()) > 1:
            text = f'{json.dumps(words[0])}, "args": {json.dumps(words[1:])}'
            fix = replace("Move the arguments to `args`", *command.span, text, safe=False)
            message = "`command` is a program's name; put its arguments in `args`"
            yield Hit(command.span, message, None if args else fix)
        elif any(call[: len(start)] == start for start in earlier):
            message = f"An earlier mock of `{shown(command.scalar)}` answers all these calls"
            yield Hit(command.span, f"{message}; move this one before it")
        earlier.append(call)
