"""Findings for CI services: SARIF 2.1.0, and GitHub's workflow commands."""

import json
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any
from urllib.parse import quote

from skilldesk_schemas.syntax.lines import LineIndex
from skilldesk_schemas.syntax.nodes import Span
from skilldesk_server.cli.check.output import each_finding, harmless, summary
from skilldesk_server.lint.engine import Checked
from skilldesk_server.lint.finding import Finding, Severity

_SCHEMA = (
    "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json"
)
_LEVELS = {Severity.ERROR: "error", Severity.WARNING: "warning"}


def as_github(results: Sequence[Checked]) -> str:
    root = Path(os.getenv("GITHUB_WORKSPACE") or Path.cwd())
    lines = []
    for result, index, finding in each_finding(results):
        line, column = index.position(finding.span.start)
        end_line, end_column = index.position(finding.span.end)
        fields = {"file": _from(root, result.path).as_posix(), "line": line + 1}
        fields["endLine"] = end_line + 1
        if line == end_line:  # GitHub takes columns only within one line, and counts the last.
            fields |= {"col": column + 1, "endColumn": max(end_column, column + 1)}
        fields["title"] = f"skilldesk ({finding.rule})"
        listed = ",".join(f"{key}={_property(str(value))}" for key, value in fields.items())
        level = _LEVELS.get(finding.severity, "notice")
        lines.append(f"::{level} {listed}::{_data(finding.message)}")
    return "\n".join([*lines, summary(results)])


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
            for result, index, finding in each_finding(results)
        ],
    }
    return json.dumps({"$schema": _SCHEMA, "version": "2.1.0", "runs": [run]}, indent=2)


def _rule(id: str) -> dict[str, Any]:
    from skilldesk_server.lint.catalogue import catalogue

    pages = catalogue().get(id)
    if not pages:
        return {"id": id}
    help = "\n\n".join(f"In {page.files}: {page.documentation}" for page in pages)
    return {
        "id": id,
        "shortDescription": {"text": pages[0].summary},
        "help": {"text": help, "markdown": help},
        "defaultConfiguration": {"level": _LEVELS.get(pages[0].severity, "note")},
    }


def _result(result: Checked, index: LineIndex, finding: Finding, rule: int) -> dict[str, Any]:
    path = _from(Path.cwd(), result.path)
    artifact = {"uri": path.as_uri() if path.is_absolute() else quote(os.fsencode(path.as_posix()))}
    place = {"artifactLocation": artifact, "region": _region(index, finding.span)}
    return {
        "ruleId": finding.rule,
        "ruleIndex": rule,
        "level": _LEVELS.get(finding.severity, "note"),
        "message": {"text": finding.message},
        "locations": [{"physicalLocation": place}],
    }


def _region(index: LineIndex, span: Span) -> dict[str, int]:
    line, column = index.position(span.start, "utf-16")
    end_line, end_column = index.position(span.end, "utf-16")
    return {
        "startLine": line + 1,
        "startColumn": column + 1,
        "endLine": end_line + 1,
        "endColumn": end_column + 1,
    }


def _from(root: Path, path: Path) -> Path:
    """The path relative to `root` if it is inside, which is how CI services find a file."""
    absolute = Path(os.path.abspath(path))
    return absolute.relative_to(root) if absolute.is_relative_to(root) else absolute
