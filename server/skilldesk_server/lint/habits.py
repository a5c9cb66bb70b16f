"""Advice on a repository's habits, such as a key of its own in every skill, which is said once."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from skilldesk_schemas.syntax.nodes import Span
from skilldesk_server.lint.config import CONFIG_FILE, KEY_RULES
from skilldesk_server.lint.engine import Checked
from skilldesk_server.lint.finding import Finding, Severity


def habit_of(finding: Finding) -> Finding | None:
    """What the copies of a finding have in common. None if each must be shown."""
    if not finding.is_habit or finding.severity is Severity.ERROR:
        return None
    return Finding(finding.rule, finding.severity, Span(0, 0), finding.message)


def repeated_note(finding: Finding, others: int) -> str:
    """What the message of the one copy that is shown ends with."""
    note = f" The same holds in {others} other file{'s' * (others > 1)}."
    if finding.rule not in KEY_RULES:
        note += f' To hide it, set `{finding.rule} = "off"` under `[rules]` in `{CONFIG_FILE}`.'
    elif "`own-keys`" not in finding.message:
        note += f" To hide it, list the key under `own-keys` in `{CONFIG_FILE}`."
    return note


def said_once(results: Sequence[Checked]) -> list[Checked]:
    """Keep each habit's first finding, with a count of the others."""
    files: dict[Finding, dict[Path, None]] = {}
    for result in results:
        for habit in filter(None, map(habit_of, result.findings)):
            files.setdefault(habit, {})[result.path] = None
    noted: set[Finding] = set()
    shown = []
    for result in results:
        kept = []
        times = Counter(map(habit_of, result.findings))
        for finding in result.findings:
            same = habit_of(finding)
            first, *others = files[same] if same else [result.path]
            if first != result.path or same in noted:
                continue
            if same:
                noted.add(same)
            if same and times[same] > 1:
                message = f"{finding.message} This file has {times[same]:,} of them."
                finding = finding._replace(message=message)
            if others:
                message = finding.message + repeated_note(finding, len(others))
                finding = finding._replace(message=message, also_in=tuple(others))
            kept.append(finding)
        shown.append(result._replace(findings=tuple(kept)))
    return shown
