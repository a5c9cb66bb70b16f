"""The user's settings, read from whatever the editor sends."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from skilldesk_grading.core.options import OPTIONS
from skilldesk_grading.core.values import TEXT, URL, ValueType, list_of
from skilldesk_server.lint.config import read_targets

SECTION = "skilldesk"
_NAMES = {option.setting: name for name, option in OPTIONS.items() if option.in_editor}
_TARGETS = ValueType(
    "a client's name or a list of them", lambda v: TEXT.accepts(v) or list_of(TEXT).accepts(v)
)
TYPES = {key: OPTIONS[name].type for key, name in _NAMES.items()} | {
    "target": _TARGETS,
    "fromWorkspace": list_of(TEXT, "a list of settings"),
}


@dataclass(frozen=True, slots=True)
class Settings:
    """What is absent is left to the command line's default."""

    values: Mapping[str, Any] = field(default_factory=dict)

    @property
    def targets(self) -> tuple[str, ...]:
        return tuple(self.values.get("target", ()))

    @property
    def from_workspace(self) -> tuple[str, ...]:
        """The options whose values the editor took from a repository."""
        return tuple(_NAMES[key] for key in self.values.get("fromWorkspace", ()) if key in _NAMES)

    def given(self, *names: str) -> dict[str, Any]:
        """Those of these options that are set, as a `RunRequest` takes them."""
        return {name: value for name in names if (value := self.values.get(OPTIONS[name].setting))}


def read_settings(*layers: object) -> tuple[Settings, list[str]]:
    """Later layers win. A bad value counts as unset, and gives one complaint."""
    values = {}
    complaints = []
    for layer in layers:
        if not isinstance(layer, Mapping):
            if layer:  # Lua has one empty table, which may arrive as `[]`.
                complaints.append(f"The `{SECTION}` settings must be an object; using the defaults")
            continue
        for key, expected in TYPES.items():
            value = layer.get(key)
            if value in (None, "", {}):  # Lua's empty list may arrive as `{}`.
                continue
            if expected is _TARGETS and expected.accepts(value):
                try:
                    values[key] = read_targets(value)
                except ValueError as error:
                    complaints.append(f"`{SECTION}.{key}` is not used: {error}")
            elif expected.accepts(value):
                values[key] = value
            else:
                # A URL may hold a password.
                found = "" if expected is URL else f", not {json.dumps(value)}"
                complaints.append(
                    f"`{SECTION}.{key}` must be {expected.wanted}{found}; using the default"
                )
    return Settings(values), list(dict.fromkeys(complaints))
