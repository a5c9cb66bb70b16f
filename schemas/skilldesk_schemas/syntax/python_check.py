"""Finds the first syntax error in a Python script, whichever Python 3 it was written for."""

import re
import symtable
import warnings

from skilldesk_schemas.syntax.lines import LineIndex
from skilldesk_schemas.syntax.nodes import Problem, Span, harmless, syntax
from skilldesk_schemas.syntax.patterns import lazy

_QUOTE = r"""(?:(?<!\w)(?P<prefix>(?i:[rbuft]{1,2})))?(?P<quote>'''|\"\"\"|['"])"""
_IN_CODE = lazy(rf"#.*|{_QUOTE}")
_IN_FIELD = lazy(rf"#.*|{_QUOTE}|[\[\](){{}}:]")
_IN_FORMAT = lazy(r"[{}]")
_GENERIC = lazy(r"\b((?:def|class|type) +\w+) *\[(?:[^\[\]]|\[(?:[^\[\]]|\[[^\[\]]*+\])*+\])*+\]")
_NEWER_STATEMENTS = {
    r"\btype +(?=\w+[\s\\]*=)": "type.",  # 3.12
    r"(?m)^([ \t]*except\b\*?)([^,:\n#]*+,(?:(?! as )[^:\n#])*+):": r"\1(\2):",  # 3.14
    r"\blazy +(?=import |from )": "",  # 3.15
}
# Python 3.15 allows the first, and notebooks and Pyodide allow `await` anywhere.
_ALLOWED_ELSEWHERE = lazy(r"unpacking cannot be used in .*comprehension|outside .*function")


def python_problem(text: str) -> Problem | None:
    # Only a script that fails here pays for the rewriting.
    if not _error_in(text) or not (error := _error_in(_in_older_syntax(text))):
        return None
    index = LineIndex(text)
    line = index.line_span(min(error.lineno or 1, index.count) - 1)
    start = min(line.start + max((error.offset or 1) - 1, 0), max(line.start, line.end - 1))
    end = line.start + (error.end_offset or 0) - 1 if error.end_lineno == error.lineno else line.end
    span = Span(start, min(max(end, start + 1), line.end))
    return syntax(span, f"Python cannot read this: {harmless(error.msg)}")


def _error_in(text: str) -> SyntaxError | None:
    try:
        with warnings.catch_warnings(action="ignore"):
            # It parses as `ast.parse` does, and is quicker since it makes no objects of the tree.
            # The name is of no file, or the error's columns would be counted in that one.
            symtable.symtable(text, "", "exec")
    except SyntaxError as error:
        return None if _ALLOWED_ELSEWHERE.search(error.msg) else error
    except (ValueError, MemoryError, RecursionError):
        pass  # It is not text, or is nested too deeply to tell.
    return None


def _in_older_syntax(text: str) -> str:
    """The text without what came after Python 3.11, with each line where it was."""
    parts: list[str] = []
    at = 0
    try:
        while found := _IN_CODE.search(text, at):
            end = _string_end(text, found)
            written = text[found.start() : end]
            if _has_fields(found):
                quote = '"""' if "\n" in written else '"'
                inside = re.sub(r"[^\n]", " ", written[1:-1]).replace(" ", "", 2 * len(quote) - 2)
                written = quote + inside + quote
            parts += text[at : found.start()], written
            at = end
    except (ValueError, RecursionError):
        pass  # A string that never ends is wrong in every version.
    text = "".join([*parts, text[at:]])
    text = _GENERIC.sub(lambda found: found[1] + "\\\n" * found[0].count("\n"), text)
    for newer, older in _NEWER_STATEMENTS.items():
        text = re.sub(newer, older, text)
    return text


def _has_fields(opening: re.Match[str]) -> bool:
    return (opening["prefix"] or "").lower().strip("r") in ("f", "t")


def _string_end(text: str, opening: re.Match[str]) -> int:
    """Where the string or comment ends. Since Python 3.12, a field may hold any expression."""
    if not (quote := opening["quote"]):
        return opening.end()
    fields = r"|\{\{|\{" if _has_fields(opening) else ""
    marks, at = re.compile(rf"\\(?:\r\n|[^{{])|{quote}|\n{fields}"), opening.end()
    while (found := marks.search(text, at)) and (found[0] != "\n" or len(quote) == 3):
        at = _field_end(text, found.end()) if found[0] == "{" else found.end()
        if found[0] == quote:
            return at
    raise ValueError


def _field_end(text: str, at: int) -> int:
    depth, marks = 0, _IN_FIELD
    while found := marks.search(text, at):
        mark, at = found[0], found.end()
        if mark == "}" and not depth:
            return at
        if marks is _IN_FORMAT:
            at = _field_end(text, at)
        elif mark == ":":
            marks = marks if depth else _IN_FORMAT
        elif mark in "([{)]}":
            depth += 1 if mark in "([{" else -1
        else:
            at = _string_end(text, found)
    raise ValueError
