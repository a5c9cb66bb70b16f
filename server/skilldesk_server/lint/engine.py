"""Checks one file: parses it, runs its rules, and applies settings and suppression comments."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, TypeAlias

from skilldesk_schemas.files import Files
from skilldesk_schemas.formats.tasks.names import TASK_MD
from skilldesk_schemas.syntax.decode import load, load_anyhow
from skilldesk_schemas.syntax.nodes import Parsed, Problem, Span
from skilldesk_server.lint.config import Config, marked_key
from skilldesk_server.lint.discovery import BUNDLED, FileKind, is_foreign
from skilldesk_server.lint.finding import INTERNAL_ERROR, Finding, Severity
from skilldesk_server.lint.folder import Place, place_of
from skilldesk_server.lint.rule import LintFile, Rule, rules_for
from skilldesk_server.lint.skilleval import soften_unused_keys
from skilldesk_server.lint.suppression import Suppressions

if TYPE_CHECKING:
    from skilldesk_schemas.formats.evals import Suite
    from skilldesk_schemas.formats.skill import Skill
    from skilldesk_schemas.formats.skillshift import Submission
    from skilldesk_schemas.formats.tasks.task import Task
    from skilldesk_schemas.formats.triggers import Triggers
    from skilldesk_schemas.formats.web_task import WebTasks

Document: TypeAlias = "Skill | Suite | Task | Triggers | Submission | WebTasks | Parsed"

_DEFAULTS = Config()
_RECOGNISABLE_CHARS = 12  # Every secret is longer. A message may quote only its start.


class Checked(NamedTuple):
    path: Path
    text: str
    findings: tuple[Finding, ...]  # In the order of the text.
    document: Document | None  # None when the file is another tool's, or cannot be read as text.
    bom: bool = False
    secrets: tuple[Span, ...] = ()  # Never to be shown, even if their findings are turned off.
    place: Place | None = None  # None when `document` is, for a file that was not read.


def check_file(
    path: Path, files: Files, config: Config = _DEFAULTS, place: Place | None = None
) -> Checked:
    """Check a file, as what `place_of` takes it for. Nothing in its content makes this raise."""
    absolute = Path(os.path.abspath(path))
    place = place or place_of(absolute, files)
    if place is None or is_foreign(absolute, files):
        return Checked(path, "", (), None)
    kind, home = place
    source = load(absolute, files)
    if kind == "script" and (source.problem or "\0" in source.text):
        return Checked(path, "", (), None)  # It may declare its encoding, or carry an archive.
    if kind == "page" and source.problem and source.problem.rule != "encoding":
        return Checked(path, "", (), None)
    targets = config.targets if kind == "skill" else ()
    encoding = "bom" if source.bom else "utf-8"
    if targets and source.problem and source.problem.rule == "encoding":
        with suppress(OSError):  # Most clients read on, so the rest decides whether it loads.
            text, is_utf16 = load_anyhow(absolute)
            source, encoding = source._replace(text=text), "utf-16" if is_utf16 else "other"
    if source.problem and encoding == "utf-8":
        refusal = [_as_error(source.problem, kind)]
        return Checked(path, source.text, tuple(_configured(refusal, kind, config)), None)
    try:
        document = _read(kind, source.text, absolute.name)
    except Exception as error:
        return Checked(path, source.text, (_crash("The reader", error),), None)
    root, problems = document.root, document.problems
    file = LintFile(
        absolute, kind, source.text, source.bom, document, root, problems, files, config, home
    )
    if targets:
        findings = _for_targets(file._replace(encoding=encoding), source.problem)
    else:
        findings = _findings(file)
    secrets = tuple(finding.span for finding in findings if finding.rule == "secret")
    if findings:
        comments = Suppressions(file)
        heads = {source.text[start : start + _RECOGNISABLE_CHARS] for start, _ in secrets}
        if config.own_keys and kind != "config":
            findings = [f for f in findings if marked_key(f, source.text) not in config.own_keys]
        findings = [
            _redacted(finding, heads)
            for finding in _configured(findings, kind, config)
            if _always_shown(finding, kind) or not comments.hide(finding)
        ]
    findings.sort(key=lambda finding: (finding.span, finding.rule))
    unique = tuple(dict.fromkeys(findings))
    parsed = None if source.problem else document
    return Checked(path, source.text, unique, parsed, source.bom, secrets, place)


def _findings(file: LintFile[Any]) -> list[Finding]:
    rules = rules_for(file.kind)
    findings = [finding for rule in rules for finding in _apply(rule, file)]
    if file.kind == "task" and file.path.name == TASK_MD:
        from skilldesk_server.lint.benchflow import for_benchflow

        findings = for_benchflow(file, findings)
    elif file.kind == "task":
        findings = soften_unused_keys(file, findings)
    # A parser's problem that no rule reports becomes an error as it is.
    known = {rule.id for rule in rules}
    return findings + [_as_error(p, file.kind) for p in file.problems if p.rule not in known]


def _for_targets(file: LintFile[Any], undecodable: Problem | None) -> list[Finding]:
    from skilldesk_server.lint.targets.merging import merged
    from skilldesk_server.lint.verdicts import judged

    by_target = {}
    for target in file.config.targets:
        own = file._replace(target=target)
        findings = _findings(own)
        if undecodable:  # The text is a guess, so no fix may be written back.
            findings = [each._replace(fix=None) for each in findings]
            findings.insert(0, _as_error(undecodable, file.kind))
        try:
            by_target[target] = judged(own, findings)
        except Exception as error:
            by_target[target] = [*findings, _crash(f"The check for `{target}`", error)]
    return list(merged(by_target))


def _configured(findings: list[Finding], kind: FileKind, config: Config) -> Iterator[Finding]:
    for finding in findings:
        if finding.rule not in config.rules or _always_shown(finding, kind):
            yield finding
        elif severity := config.rules[finding.rule]:
            yield finding._replace(severity=severity)


def _always_shown(finding: Finding, kind: FileKind) -> bool:
    """Whether settings cannot hide this finding: an error in the settings, or a crash."""
    broken_settings = kind == "config" and finding.severity is Severity.ERROR
    return broken_settings or finding.rule == INTERNAL_ERROR


def _redacted(finding: Finding, heads: set[str]) -> Finding:
    """Mask any secret that another rule's message quotes. `heads` are the secrets' beginnings."""
    if not heads or finding.rule == "secret":
        return finding
    message = finding.message
    for start in range(len(finding.message)):
        if (head := finding.message[start : start + _RECOGNISABLE_CHARS]) in heads:
            message = re.sub(re.escape(head) + r"[^\s`]*", "****", message)
    return finding._replace(message=message)


def _read(kind: FileKind, text: str, name: str) -> Document:
    # Imported here so that checking one kind of file never loads another's parser.
    if kind == "skill":
        from skilldesk_schemas.formats.skill import read_skill

        return read_skill(text)
    if kind in ("page", "stray"):
        from skilldesk_schemas.formats.skill import read_page

        return read_page(text)
    if kind == "script":
        return Parsed(None)
    if kind == "openai":
        from skilldesk_schemas.syntax.yaml_reader import read_yaml

        return read_yaml(text, Span(0, len(text)))
    if kind in ("plugin", "hooks"):
        from skilldesk_schemas.syntax.json_reader import read_json

        return read_json(text)
    if kind == "evals":
        from skilldesk_schemas.formats.evals import read_evals

        return read_evals(text)
    if kind == "triggers":
        from skilldesk_schemas.formats.triggers import read_triggers

        return read_triggers(text)
    if kind == "skillshift":
        from skilldesk_schemas.formats.skillshift import read_submission

        return read_submission(text)
    if kind == "web":
        from skilldesk_schemas.formats.web_task import read_web_tasks

        return read_web_tasks(text)
    if kind == "config":
        from skilldesk_schemas.syntax.toml_reader import read_toml

        return read_toml(text)
    from skilldesk_schemas.formats.tasks.task import read_task

    return read_task(text, name)


def _apply(rule: Rule, file: LintFile[Any]) -> Iterator[Finding]:
    try:
        for hit in rule.check(file):
            message = hit.message if hit.message.endswith((".", "?")) else f"{hit.message}."
            severity = hit.severity or rule.severity
            rest = hit.fix, hit.missing, hit.effect, hit.is_habit
            yield Finding(rule.id, severity, hit.span, message, *rest)
    except Exception as error:
        yield _crash(f"The rule `{rule.id}`", error)


def _as_error(problem: Problem, kind: FileKind) -> Finding:
    severity = Severity.WARNING if kind in BUNDLED else Severity.ERROR
    return Finding(problem.rule, severity, problem.span, problem.message, problem.fix)


def _crash(what: str, error: Exception) -> Finding:
    message = (
        f"{what} crashed ({type(error).__name__}: {error}), so this file is not fully checked. "
        "This is a bug in skilldesk; please report it with the file."
    )
    # Not an error: the file itself may be fine.
    return Finding(INTERNAL_ERROR, Severity.WARNING, Span(0, 0), message)
