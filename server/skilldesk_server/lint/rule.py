"""How a rule is written and found.

A rule is a function under `@rule` in `rules/<kind>.py` or any module of `rules/<kind>/`, or in
`rules/common.py` if it suits every kind of file. Rules are found by importing those modules, so
there is no list to keep, and a check imports only the rules for the kinds of file that it meets.
"""

import importlib
from collections.abc import Callable, Iterable, Iterator
from functools import cache
from pathlib import Path
from typing import Any, Generic, NamedTuple, TypeVar

from skilldesk_schemas.files import Files
from skilldesk_schemas.syntax.nodes import Fix, Node, Problem, Span
from skilldesk_server.lint.config import Config
from skilldesk_server.lint.discovery import FileKind
from skilldesk_server.lint.finding import Severity

D = TypeVar("D", covariant=True)


class Hit(NamedTuple):
    """One problem that a rule found. The engine adds the rule's id and severity."""

    span: Span
    message: str
    fix: Fix | None = None
    severity: Severity | None = None  # For a hit that matters less than the rule's usual.
    missing: tuple[Path, ...] = ()  # As in `Finding`.
    effect: str = ""  # Likewise.
    is_habit: bool = False  # Likewise.


class LintFile(NamedTuple, Generic[D]):
    """The file that a rule checks: its text, its parsed document, and the settings."""

    path: Path  # Absolute, with symlinks kept: a client sees the link's name.
    kind: FileKind
    text: str
    bom: bool  # On disk; `text` never has it.
    document: D
    root: Node | None  # The frontmatter, or the whole JSON or TOML value.
    problems: tuple[Problem, ...]  # What the readers reported.
    files: Files
    config: Config
    home: Path  # The folder of the skill or the plugin that owns the file, or else its own.
    target: str | None = None  # The rules for a skill run once for each of the config's targets.
    encoding: str = "utf-8"  # Or `bom`, `utf-16` or `other`.

    @property
    def is_broken(self) -> bool:
        """Whether it has a syntax error. A key that seems absent may then just be unparsed."""
        return any(problem.rule != "duplicate-key" for problem in self.problems)

    def reported(self, rule: str, severity: Severity | None = None) -> Iterator[Hit]:
        """The parser's problems that belong to this rule id."""
        for problem in self.problems:
            if problem.rule == rule:
                yield Hit(problem.span, problem.message, problem.fix, severity)


RuleFunction = Callable[[LintFile[Any]], Iterable[Hit]]


class Rule(NamedTuple):
    id: str
    severity: Severity
    check: RuleFunction

    @property
    def documentation(self) -> str:
        from inspect import cleandoc  # Slow to import, and a check does not need it.

        return cleandoc(self.check.__doc__ or "")


def rule(id: str, severity: Severity) -> Callable[[RuleFunction], Rule]:
    """Make a function a rule. Its docstring is the rule's documentation."""
    return lambda check: Rule(id, severity, check)


def rules_for(kind: FileKind) -> tuple[Rule, ...]:
    return _rules_in("common") + _rules_in(kind)


@cache
def _rules_in(name: str) -> tuple[Rule, ...]:
    parts = sorted((Path(__file__).parent / "rules" / name).glob("[a-z]*.py"))
    names = [f"{name}.{part.stem}" for part in parts] or [name]
    modules = [importlib.import_module(f"{__package__}.rules.{each}") for each in names]
    found = (value for module in modules for value in vars(module).values())
    return tuple(dict.fromkeys(value for value in found if isinstance(value, Rule)))
