"""What a script's text holds: syntax errors and secrets. It is parsed, and never run."""

import re
from collections.abc import Iterator

from skilldesk_schemas.syntax.lines import LineIndex, line_at
from skilldesk_schemas.syntax.nodes import Problem, Span
from skilldesk_schemas.syntax.patterns import lazy
from skilldesk_server.lint.finding import Severity
from skilldesk_server.lint.rule import Hit, LintFile, rule
from skilldesk_server.lint.rules.script.start import has_only_cr, interpreter
from skilldesk_server.lint.rules.skill.safety import secret

__all__ = ["script_syntax", "secret"]

_TEMPLATE_PATH = lazy(r"^/(?:assets|examples|references)/|templat|boilerplate|skeleton|\.t(?:m)?pl")
_TO_COPY = lazy(r"(?im)^#.*(?:copy\W{1,3}(?:and )?paste|cheat ?sheet)")
_FIELD = lazy(r"\{\{ ?[\w.-]+ ?(?:\||\}\})|\{%-? |<%=? ")
_BLANK = lazy(r"<[A-Za-z][\w .-]*>|\$\{?[A-Za-z_]|\[[A-Z][\w -]*\]|\{\w+\}|\.\.\.")
_NOTEBOOK = lazy(r"^# ?(?:%%|In\[|Databricks notebook)", re.MULTILINE)


@rule("script-syntax", Severity.WARNING)
def script_syntax(file: LintFile[object]) -> Iterator[Hit]:
    """A Python, `bash` or `sh` script has a syntax error, so it fails when the agent runs it.

    Only the first error is reported. The syntax of a newer Python is accepted. Templates with
    blanks to fill in, and scripts for another interpreter, such as `zsh`, are not checked.
    """
    if not (problem := _problem(file)):
        return
    line = file.text[slice(*line_at(file.text, problem.span.start))]
    may_be_template = _TEMPLATE_PATH.search(file.path.as_posix().removeprefix(file.home.as_posix()))
    may_be_template = may_be_template or _TO_COPY.search(file.text, 0, 500)
    has_blanks = may_be_template and (_BLANK.search(line) or _FIELD.search(file.text))
    if not (has_blanks or _FIELD.search(line)):
        yield Hit(problem.span, problem.message)


def _problem(file: LintFile[object]) -> Problem | None:
    text, program = file.text, interpreter(file.path, file.text)
    # Imported here because most skills have scripts in one language at most.
    if re.fullmatch(r"python(?:3[\d.]*)?", program):
        from skilldesk_schemas.syntax.python_check import python_problem

        problem = python_problem(text)
        return None if problem is None or _NOTEBOOK.search(text) else problem
    if program not in ("bash", "sh", "dash") or has_only_cr(text):
        return None
    from skilldesk_schemas.syntax.shell_check import shell_problem

    plain = text.replace("\r\n", "\n")  # `script-line-ends` reports those.
    if problem := shell_problem(plain):
        places = map(LineIndex(plain).position, problem.span)
        return problem._replace(span=Span(*(LineIndex(text).offset(*each) for each in places)))
    return None
