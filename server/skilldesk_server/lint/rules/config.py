"""Rules for the keys and values of skilldesk.toml."""

import math
from collections.abc import Iterator

from skilldesk_schemas.gitignore import compile_patterns
from skilldesk_schemas.syntax.nodes import Entry, Node, shown
from skilldesk_schemas.validation.schemas import load_schema
from skilldesk_schemas.validation.validate import validate
from skilldesk_server.lint.config import TARGETS, read_targets
from skilldesk_server.lint.finding import Severity
from skilldesk_server.lint.respelling import rename, respell, suggestion, without_unit
from skilldesk_server.lint.rule import Hit, LintFile, rule
from skilldesk_server.lint.suggest import closest

_USER_ONLY = {
    "base-url": "where prompts and the API key are sent",
    "api-key": "whose account a run uses",
    "agent": "which program runs as the agent",
    "sandbox": "how a run is confined",
    "network": "whether a run reaches the network",
    "allow-network": "whether a run reaches the network",
    "env": "which of the host's variables a run sees",
    "pass-env": "which of the host's variables a run sees",
}


@rule("invalid-setting", Severity.ERROR)
def invalid_setting(file: LintFile[object]) -> Iterator[Hit]:
    """A setting has the wrong type or value, or raises a limit.

    A repository may lower a trial's limits. Only the user may raise one, with its flag.
    """
    if file.root is None:
        return
    target = file.root.get("target")
    names = [each for each in (target.items or [target]) if each.kind == "string"] if target else []
    for each in validate("config", file.root):
        if not any(each.span == name.span for name in names):
            yield Hit(each.span, each.message, respell(file.text, each.span, each.choices))
    for name in names:
        try:
            read_targets(name.scalar)
        except ValueError as error:
            fix = None if "," in name.scalar else respell(file.text, name.span, TARGETS)
            yield Hit(name.span, f"In `target`, {error}", fix)
    # The rest is what JSON Schema cannot say.
    limits, exclude = file.root.get("limits"), file.root.get("exclude")
    timeout = limits.get("case-timeout") if limits else None
    if timeout and isinstance(timeout.scalar, float) and math.isnan(timeout.scalar):
        yield Hit(timeout.span, "`case-timeout` must be a number of seconds")
    for item in exclude.items if exclude else ():
        if item.kind == "string" and item.scalar and not compile_patterns([item.scalar]).patterns:
            yield Hit(item.span, 'This is not a `.gitignore` pattern, such as "vendor/"')


@rule("user-only-setting", Severity.ERROR)
def user_only_setting(file: LintFile[object]) -> Iterator[Hit]:
    """A repository tries to set what only the user may: `base-url`, `agent`, `sandbox` and such.

    These decide where credentials go and what a run can touch, so a cloned repository has no say
    in them. Give them as a flag or a user-level editor setting.
    """
    for entry, _ in _unknown_keys(file.root):
        if key := _user_only(entry.key):
            yield Hit(
                entry.key_span,
                f"A repository may not set `{shown(entry.key)}`: only the user decides "
                f"{_USER_ONLY[key]}. Remove it, and give it when you start a run",
            )


@rule("unknown-key", Severity.WARNING)
def unknown_key(file: LintFile[object]) -> Iterator[Hit]:
    """A key is not a setting, or stands in the wrong table, and so does nothing.

    Write `judge-model`, not `judge_model`, and put `max-turns` under `[limits]`.
    """
    top = load_schema("config")["properties"]
    limits = top["limits"]["properties"]
    for entry, table in _unknown_keys(file.root):
        if _user_only(entry.key):
            continue
        known, elsewhere = (top, limits) if table is file.root else (limits, top)
        lead, fix = f"`{shown(entry.key)}` is not a setting here", None
        if meant := closest(entry.key, known) or closest(without_unit(entry.key), known):
            message = f"{lead}. Did you mean {suggestion(entry.key, meant)}?"
            if table.entry(meant) is None:
                fix = rename(entry, meant, [key for key in known if not table.entry(key)])
        elif meant := closest(entry.key, elsewhere):
            place = "under `[limits]`" if table is file.root else "above the first table"
            message = f"{lead}; put `{meant}` {place}"
        else:
            message = f"{lead}; the keys are {', '.join(f'`{key}`' for key in known)}"
        yield Hit(entry.key_span, message, fix)


def _unknown_keys(root: Node | None) -> Iterator[tuple[Entry, Node]]:
    """The keys that the schema does not know, each with its table."""
    if root is None:
        return
    top = load_schema("config")["properties"]
    for table, known in ((root, top), (root.get("limits"), top["limits"]["properties"])):
        if table is not None:
            yield from ((entry, table) for entry in table.entries if entry.key not in known)


def _user_only(key: str) -> str | None:
    return closest(key, _USER_ONLY, cutoff=1)
