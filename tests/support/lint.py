"""The one way that tests of a rule call the engine."""

import re
import tempfile
from pathlib import Path
from textwrap import dedent

from skilldesk_schemas.files import Files
from skilldesk_schemas.syntax.lines import LineIndex
from skilldesk_server.lint.config import Config, read_targets
from skilldesk_server.lint.discovery import BUNDLED
from skilldesk_server.lint.engine import check_file
from skilldesk_server.lint.folder import is_bundled, place_of

_MARKER = re.compile(r"#? *(\^+) ([a-z-]+)(?: (error|warning|info|hint))?(?:: (.*))?")


def check(fixture, *, fixed_contains=None, target=None):
    """Write the files of `fixture`, and expect exactly the marked findings, with LF and CRLF.

    `#- PATH` starts a file. `#  ^^^ RULE [SEVERITY][: PART OF THE MESSAGE]` marks a finding on
    the line above: its first line if it has several, and one caret if it is empty. The severity
    is `error` unless given. Leave the `#` out to mark the first column.

    A page is checked if the skill leads to it. A script is checked only with LF.
    """
    sources, fixed = _parse(fixture), {}
    for newline in ("\n", "\r\n"):
        with tempfile.TemporaryDirectory() as folder:
            paths = {Path(folder, name): source for name, source in sources.items()}
            for path, (lines, _) in paths.items():
                path.parent.mkdir(parents=True, exist_ok=True)
                path.write_bytes("".join(line + newline for line in lines).encode())
            for path, (_, marks) in paths.items():
                name = path.relative_to(folder)
                if _is_checked(path, marks, newline):
                    checked = check_file(path, Files(), Config(read_targets(target or ())))
                    _compare(checked, marks)
                    fixed[name] = _fixed(checked)
                elif name in fixed:
                    fixed[name] = fixed[name].replace("\n", newline)
            if fixed_contains is not None:
                assert fixed_contains.replace("\n", newline) in "".join(fixed.values()), fixed


def _is_checked(path, marks, newline):
    place = place_of(path, Files())
    if place is None or (place.kind in BUNDLED and not is_bundled(path, place, Files())):
        assert not marks, f"{path.name} is never checked"
        return False
    return place.kind != "script" or newline == "\n"


def _parse(fixture):
    sources = {}
    for line in dedent(fixture).strip("\n").split("\n"):
        if line.startswith("#- "):
            lines, marks = sources[line[3:]] = ([], [])
        elif marker := _MARKER.fullmatch(line):
            place = (len(lines) - 1, *marker.span(1), marker[2], marker[3] or "error")
            marks.append((place, marker[4] or ""))
        else:
            lines.append(line)
    return sources


def _compare(checked, marks):
    index = LineIndex(checked.text)
    found = []
    # Any sample of a task's settings may use one that skilldesk does not run.
    unasked = {"cannot-run", "run-requirement"} - {place[3] for place, _ in marks}
    for finding in (each for each in checked.findings if each.rule not in unasked):
        line, column = index.position(finding.span.start)
        width = max(1, min(finding.span.end, index.line_span(line).end) - finding.span.start)
        place = (line, column, column + width, finding.rule, str(finding.severity))
        found.append((place, finding.message))
    found, marks = sorted(found), sorted(marks)
    report = f"{checked.path.name}\nfound:  {found}\nmarked: {marks}"
    assert [place for place, _ in found] == [place for place, _ in marks], report
    assert all(part in whole for (_, whole), (_, part) in zip(found, marks, strict=True)), report


def _fixed(checked):
    text = checked.text
    edits = [edit for finding in checked.findings if finding.fix for edit in finding.fix.edits]
    for span, replacement in sorted(edits, reverse=True):
        text = text[: span.start] + replacement + text[span.end :]
    return text
