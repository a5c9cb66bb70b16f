"""The documentation of every rule, by id. Calling `catalogue` imports all the rules."""

from dataclasses import dataclass
from functools import cache

from skilldesk_schemas.syntax.nodes import Span, replace, shown
from skilldesk_server.lint.discovery import FileKind
from skilldesk_server.lint.finding import INTERNAL_ERROR, Severity
from skilldesk_server.lint.rule import Hit, Rule, rules_for
from skilldesk_server.lint.suggest import closest

_NAMES: dict[FileKind, str] = {
    "skill": "SKILL.md",
    "stray": "skills in files of another name",
    "page": "bundled Markdown",
    "script": "scripts",
    "openai": "agents/openai.yaml",
    "plugin": "plugin.json",
    "hooks": "hooks.json and .mcp.json",
    "evals": "evals.json",
    "triggers": "trigger files",
    "task": "task.toml, task.md",
    "web": "web task files",
    "skillshift": "SkillShift results.json",
    "config": "skilldesk.toml",
}
_ALL = "all files"
_CRASH = """A bug in skilldesk stopped a rule, so the file is not fully checked.

The other rules still ran. Please report it with the file. It cannot be turned off."""


@dataclass(frozen=True, slots=True)
class Page:
    """The documentation of one rule. An id has several if it differs between kinds of file."""

    files: str
    severity: Severity
    documentation: str

    @property
    def summary(self) -> str:
        return " ".join(self.documentation.split("\n\n")[0].split())


@cache
def catalogue() -> dict[str, list[Page]]:
    names: dict[Rule, list[str]] = {}
    for kind, name in _NAMES.items():
        for rule in rules_for(kind):
            names.setdefault(rule, []).append(name)
    pages = {INTERNAL_ERROR: [Page(_ALL, Severity.WARNING, _CRASH)]}
    for rule, used in names.items():
        files = _ALL if len(used) == len(_NAMES) else ", ".join(used)
        pages.setdefault(rule.id, []).append(Page(files, rule.severity, rule.documentation))
    return dict(sorted(pages.items()))


def unknown_rule(id: str, span: Span) -> Hit:
    if meant := closest(id, catalogue()):
        fix = replace(f"Change to `{meant}`", *span, meant, safe=False)
        return Hit(span, f"There is no rule `{shown(id)}`. Did you mean `{meant}`?", fix)
    return Hit(span, f"There is no rule `{shown(id)}`; `skilldesk explain` lists them")
