"""Findings as text for people, and as JSON, SARIF 2.1.0 or GitHub's commands for programs."""

import json
import os
import re
import unicodedata
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any
from urllib.parse import quote

from skilldesk_schemas.syntax.lines import Encoding, LineIndex
from skilldesk_schemas.syntax.nodes import Span, harmless
from skilldesk_server.lint.engine import Checked
from skilldesk_server.lint.finding import Finding, Severity
from skilldesk_server.lint.fixing import is_fixable

_EXCERPT_CHARS = 100
_LEAD_CHARS = 30  # Kept before the fault, when a line is cut.
_MESSAGE_CHARS = 500
_SHOWN_PER_RULE = 5  # In one file.
_LISTED_LINES = 10
# The finding marks only the first line of a private key.
_REST_OF_KEY = re.compile(r"[A-Za-z0-9+/=\s\\]*(?=-----END)")
_COLOURS = {
    Severity.ERROR: "1;31",
    Severity.WARNING: "1;33",
    Severity.INFO: "1;34",
    Severity.HINT: "1;36",
}

_SCHEMA = (
    "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json"
)
_DESCRIPTION_CHARS = 1024  # GitHub's limit.
_LEVELS = {Severity.ERROR: "error", Severity.WARNING: "warning"}


def as_json(results: Sequence[Checked]) -> str:
    rows: list[dict[str, object]] = []
    for result, index, finding in _each_finding(results):
        line, column, end_line, end_column = _place(index, finding.span)
        rows.append(
            {
                "path": str(result.path),
                "line": line,
                "column": column,
                "end_line": end_line,
                "end_column": end_column,
                "rule": finding.rule,
                "severity": finding.severity,
                "message": finding.message,
                "fixable": is_fixable(result, finding),
            }
        )
        if finding.fix and finding.fix.others:
            rows[-1]["choices"] = [fix.title for fix in (finding.fix, *finding.fix.others)]
        if finding.also_in:
            rows[-1]["also_in"] = list(map(str, finding.also_in))
    return json.dumps({"files": len(results), "findings": rows}, indent=2)


def as_text(results: Sequence[Checked], notes: Sequence[str], *, colour: bool) -> str:
    blocks = [block for result in results for block in _blocks(result, colour)]
    return "\n\n".join([*blocks, " ".join(filter(None, [_summary(results), *notes]))])


def _blocks(result: Checked, colour: bool) -> Iterator[str]:
    """A file's findings as text. Past a few of one rule, the rest are summed up in one line."""
    text, index = _masked(result), LineIndex(result.text)
    seen: Counter[tuple[str, Severity]] = Counter()
    folded: dict[tuple[str, Severity], list[int]] = {}
    for finding in result.findings:
        kind = finding.rule, finding.severity
        seen[kind] += 1
        if seen[kind] <= _SHOWN_PER_RULE:
            yield _block(result.path, text, index, finding, colour)
        else:
            folded.setdefault(kind, []).append(index.position(finding.span.start)[0] + 1)
    for (rule, severity), lines in folded.items():
        places = [str(line) for line in dict.fromkeys(lines)]
        listed = ", ".join(places[:_LISTED_LINES]) + (", ..." if places[_LISTED_LINES:] else "")
        yield (
            f"{harmless(str(result.path))}: {len(lines)} more of {severity}[{rule}], on "
            f"{'lines' if len(places) > 1 else 'line'} {listed} (--format json lists them all)"
        )


def fixable_note(results: Sequence[Checked], *, fixed: bool, unsafe: bool) -> str:
    """How many findings have a fix, or are left after one. The flags say what was tried."""
    fixes = [f.fix for result in results for f in result.findings if is_fixable(result, f)]
    guesses = 0 if unsafe else sum(1 for fix in fixes if fix and not fix.safe)
    parts = []
    counted = sum(len(result.findings) for result in results) if fixed else len(fixes)
    if rest := counted - guesses:
        parts.append(f"{rest} left to fix by hand" if fixed else f"{rest} fixable with --fix")
    if guesses:
        parts.append(f"{guesses} fixable with --fix --unsafe-fixes")
    return f"{', '.join(parts)}." if parts else ""


def _masked(result: Checked) -> str:
    """The file's text with each secret replaced by stars, since output often ends up in logs."""
    text = result.text
    secrets = set()
    for start, end in result.secrets:
        rest = _REST_OF_KEY.match(text, end) if text.startswith("-----BEGIN", start) else None
        secrets.add(text[start : rest.end() if rest else end])
    for secret in sorted(secrets, key=len, reverse=True):
        text = text.replace(secret, re.sub(r"[^\r\n]", "*", secret))
    return text


def _each_finding(results: Sequence[Checked]) -> Iterator[tuple[Checked, LineIndex, Finding]]:
    for result in results:
        index = LineIndex(result.text)
        for finding in result.findings:
            yield result, index, finding


def _block(path: Path, text: str, index: LineIndex, finding: Finding, colour: bool) -> str:
    def paint(words: str) -> str:
        return f"\x1b[{_COLOURS[finding.severity]}m{words}\x1b[0m" if colour else words

    line, column = index.position(finding.span.start)
    message = finding.message
    if len(message) > _MESSAGE_CHARS:  # It may quote the file; the remedy is at its end.
        message = f"{message[: _MESSAGE_CHARS // 2]}...{message[-_MESSAGE_CHARS // 2 :]}"
    label = paint(f"{finding.severity}[{finding.rule}]")
    heading = f"{harmless(str(path))}:{line + 1}:{column + 1}: {label} {harmless(message)}"
    if not text:
        return heading
    before, fault, after = _excerpt(text, Span(*index.line_span(line)), finding.span)
    number = f"{line + 1:>4}"
    carets = " " * _width(before) + paint("^" * max(1, _width(fault)))
    return f"{heading}\n{number} | {before}{fault}{after}\n{' ' * len(number)} | {carets}"


def _excerpt(text: str, line: Span, fault: Span) -> tuple[str, str, str]:
    """The fault's first line, cut to a window around it: before, at fault, and after."""
    start = min(fault.start, line.end)
    left = max(line.start, min(start - _LEAD_CHARS, line.end - _EXCERPT_CHARS))
    right = min(line.end, left + _EXCERPT_CHARS)
    end = min(fault.end, right)
    before, marked, after = (
        harmless(part.replace("\t", "    "))
        for part in (text[left:start], text[start:end], text[end:right])
    )
    before = f"...{before}" if left > line.start else before
    return before, marked, f"{after}..." if right < line.end else after


def _width(text: str) -> int:
    """Columns on a terminal: none for a combining mark, two for a wide character."""
    spacing = (char for char in text if unicodedata.category(char) not in ("Mn", "Me"))
    return sum(2 if unicodedata.east_asian_width(char) in "WF" else 1 for char in spacing)


def _summary(results: Sequence[Checked]) -> str:
    counts = Counter(finding.severity for result in results for finding in result.findings)
    parts = [count(counts[severity], severity) for severity in Severity if counts[severity]]
    return f"Checked {count(len(results), 'file')}: {', '.join(parts) or 'no findings'}."


def count(number: int, noun: str) -> str:
    return f"{number} {noun}{'' if number == 1 or noun == Severity.INFO else 's'}"


def as_github(results: Sequence[Checked]) -> str:
    root = Path(os.getenv("GITHUB_WORKSPACE") or Path.cwd())
    lines = []
    for result, index, finding in _each_finding(results):
        line, column, end_line, end_column = _place(index, finding.span)
        fields = {"file": _from(root, result.path).as_posix(), "line": line, "endLine": end_line}
        if line == end_line:  # GitHub takes columns only within one line, and counts the last.
            fields |= {"col": column, "endColumn": max(end_column - 1, column)}
        fields["title"] = f"skilldesk ({finding.rule})"
        listed = ",".join(f"{key}={_property(str(value))}" for key, value in fields.items())
        level = _LEVELS.get(finding.severity, "notice")
        lines.append(f"::{level} {listed}::{_data(finding.message)}")
    return "\n".join([*lines, _summary(results)])


def _data(text: str) -> str:
    return harmless(text.replace("%", "%25").replace("\r", "%0D").replace("\n", "%0A"))


def _property(text: str) -> str:
    return _data(text).replace(":", "%3A").replace(",", "%2C")


def as_sarif(results: Sequence[Checked]) -> str:
    from importlib.metadata import version

    ids = sorted({finding.rule for result in results for finding in result.findings})
    driver = {"name": "skilldesk", "version": version("skilldesk"), "rules": list(map(_rule, ids))}
    run = {
        "tool": {"driver": driver},
        "columnKind": "utf16CodeUnits",
        "results": [
            _result(result, index, finding, ids.index(finding.rule))
            for result, index, finding in _each_finding(results)
        ],
    }
    return json.dumps({"$schema": _SCHEMA, "version": "2.1.0", "runs": [run]}, indent=2)


def _rule(id: str) -> dict[str, Any]:
    from textwrap import shorten

    from skilldesk_server.lint.catalogue import Page, catalogue

    # GitHub requires both descriptions and the help, even of a problem that only a parser knows.
    pages = catalogue().get(id) or [Page("any file", Severity.ERROR, id)]
    help = "\n\n".join(f"In {page.files}: {page.documentation}" for page in pages)
    full = help if pages[1:] else pages[0].documentation
    return {
        "id": id,
        "shortDescription": {"text": pages[0].summary},
        "fullDescription": {"text": shorten(full, _DESCRIPTION_CHARS, placeholder=" ...")},
        "help": {"text": help, "markdown": help},
        "defaultConfiguration": {"level": _LEVELS.get(pages[0].severity, "note")},
    }


def _result(result: Checked, index: LineIndex, finding: Finding, rule: int) -> dict[str, Any]:
    path = _from(Path.cwd(), result.path)
    # GitHub shows nothing for a path through a symbolic link.
    if not (real := _from(Path.cwd(), Path(os.path.realpath(result.path)))).is_absolute():
        path = real
    artifact = {"uri": path.as_uri() if path.is_absolute() else quote(os.fsencode(path.as_posix()))}
    keys = ("startLine", "startColumn", "endLine", "endColumn")
    region = dict(zip(keys, _place(index, finding.span, "utf-16"), strict=True))
    place = {"artifactLocation": artifact, "region": region}
    return {
        "ruleId": finding.rule,
        "ruleIndex": rule,
        "level": _LEVELS.get(finding.severity, "note"),
        "message": {"text": finding.message},
        "locations": [{"physicalLocation": place}],
    }


def _place(index: LineIndex, span: Span, encoding: Encoding = "utf-32") -> list[int]:
    """The line and column of the start and of the end, counted from 1."""
    return [number + 1 for offset in span for number in index.position(offset, encoding)]


def _from(root: Path, path: Path) -> Path:
    """The path relative to `root` if it is inside, which is how CI services find a file."""
    absolute = Path(os.path.abspath(path))
    return absolute.relative_to(root) if absolute.is_relative_to(root) else absolute
