"""The facts about each target. tests/server/lint/test_real_clients.py holds each `Loader` true."""

from collections.abc import Callable, Mapping, Sequence
from types import MappingProxyType
from typing import Literal, NamedTuple

from skilldesk_server.lint.finding import Severity
from skilldesk_server.lint.targets import repairs

# What a client will do about a finding. Each completes "Codex will ...".
DROP = "drop the skill"
DROP_ONE = "drop one of the two"
REFUSE = "refuse the skill"
ACCEPT = "accept it all the same"


class Loader(NamedTuple):
    """How a client that can be run finds and reads a skill. Patterns are regular expressions."""

    fences: str  # Matches from the file's start; its group is the frontmatter.
    # The values for which it drops the skill, by key. Beside the kinds of `Node`, there are
    # `absent`, `blank`, `date`, `word` (`null` written out) and `mixed` (a list of more than text).
    refused: Mapping[str, str]
    effects: Mapping[str, str]  # What it does about a rule's finding, where that is not `ACCEPT`.

    encodings: tuple[str, ...] = ("bom", "other")  # Beside plain UTF-8. Also `utf-16`.
    max_bytes: int | None = None
    any_file_name: bool = False
    linked_file: bool = True
    bare_file: bool = True  # It takes `skills/SKILL.md`, which has no folder of its own.
    max_depth: int | None = None  # Of a skill's folder below `skills`, where 1 is directly in it.
    hidden_folders: bool = False
    skills_in_skills: bool = False

    overlooked: str | None = None  # What its YAML parser lets pass, and ours does not.
    strict_layout: bool = False  # It wants the later lines of quotes and brackets indented.
    tags: bool = True  # It takes `!anything`.
    unique_keys: tuple[str, ...] | None = None  # Those that may not be repeated; None is all.
    repair: Callable[[str], str] | None = None
    repairs_types: bool = False  # A refused value sets off the repair too.
    # What is left to it when the YAML fails: to scan the lines for its keys, or to do without.
    fallback: Literal["lines", "no keys"] | None = None

    name: str = r"(?s).*"  # The folder's name stands in for an absent one.
    max_description: int | None = None  # In UTF-16 units.
    unique_names: bool = True


class Client(NamedTuple):
    """A target. With no `loader` its documents decide; with one, only that makes an error."""

    title: str
    loader: Loader | None = None
    refuses_other_keys: bool = False
    needs_name: bool = True
    ascii_name: bool = False
    text_metadata: bool = False
    malformed_name: Severity = Severity.ERROR
    mismatched_name: Severity = Severity.ERROR
    long_description: Severity = Severity.ERROR
    long_compatibility: Severity = Severity.WARNING
    lowercase_file: Severity = Severity.WARNING


_NOT_TEXT = "null word number boolean array mixed object"
_NOT_SWITCH = "null word number string blank date array mixed object"
_SURROGATE = r"\\u[dD][89a-fA-F]\w\w"
# Control characters, tabs that indent no key, and a key with no value in brackets.
_ODDITIES = (
    rf"(?m)[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f]|{_SURROGATE}"
    r"|^[ \t]++$|(?<=  )\t++(?![\w-]+:)|:(?=[\]},])"
)
_SHOWS_ALL = MappingProxyType({"description-length": "show all of it"})
_BY_NAME = MappingProxyType({"name-mismatch": "go by `name`"})

_CLAUDE_CODE = Loader(
    fences=r"(?s)---[ \t]*[\r\n](.*?)---",
    refused={},
    effects={
        "description-length": "cut it at 1,536",
        "name-mismatch": "list the skill under both",
        "duplicate-name": "tell them apart by their folders",
    },
    encodings=("bom", "other", "utf-16"),
    max_bytes=1_000_000,
    bare_file=False,
    max_depth=1,
    hidden_folders=True,
    overlooked=_ODDITIES,
    strict_layout=True,
    unique_keys=(),
    repair=repairs.claude_code,
    fallback="no keys",
    unique_names=False,
)
_CODEX = Loader(
    fences=r"(?ms)[^\S\n]*---[^\S\n]*\n(.*?)^[^\S\n]*---[^\S\n]*$",
    refused={
        "name": "array mixed object",
        "description": "absent null word blank array mixed object",
        "metadata": "word number boolean string blank date array mixed",
        "metadata.short-description": "array mixed object",
    },
    effects={
        **_BY_NAME,
        "description-length": "cut it at 1,024, if it shows descriptions at all",
        "duplicate-name": "list both",
    },
    encodings=(),
    linked_file=False,
    max_depth=6,
    skills_in_skills=True,
    unique_keys=("name", "description", "metadata", "metadata.short-description"),
    repair=repairs.codex,
    repairs_types=True,
    name=r"(?s).{,64}",
    unique_names=False,
)
_COPILOT = Loader(
    fences=r"(?ms)---[^\S\n]*\n(.*?)^---[^\S\n]*$",
    refused={
        "name": f"blank {_NOT_TEXT}",
        "description": _NOT_TEXT,
        "allowed-tools": "null word number boolean mixed object",
        "argument-hint": "number boolean array mixed object",
        "user-invocable": _NOT_SWITCH,
        "disable-model-invocation": _NOT_SWITCH,
    },
    effects=_BY_NAME,
    max_bytes=1_048_576,
    name=r"[a-zA-Z0-9][a-zA-Z0-9._: -]{,63}",
    max_description=1024,
)
_GEMINI = Loader(
    fences=r"(?ms)\ufeff?---[ \t]*\r?\n(.*?)\n---[ \t]*\r?$",
    refused={"name": "absent", "description": "absent"},
    effects={**_BY_NAME, **_SHOWS_ALL},
    encodings=("bom", "other", "utf-16"),
    max_depth=1,
    overlooked=_ODDITIES,
    fallback="lines",
)
_OPENCODE = Loader(
    fences=r"(?ms)---(?:yaml)?[^\S\n]*\n(.*?)(?:^---|\Z)",
    refused=dict.fromkeys(("name", "description"), f"absent date {_NOT_TEXT}"),
    effects={**_BY_NAME, **_SHOWS_ALL},
    hidden_folders=True,
    skills_in_skills=True,
    overlooked=rf"(?m)(?:^|(?<=  ))\t+|{_SURROGATE}",
    tags=False,
    repair=repairs.opencode,
)
_PI = Loader(
    fences=r"(?s)---.(.*?)[\r\n]---",
    refused={"description": f"absent blank {_NOT_TEXT}"},
    effects={**_BY_NAME, **_SHOWS_ALL},
    any_file_name=True,
    overlooked=_ODDITIES,
    strict_layout=True,
)

NO_TARGET = Client("the open spec", long_compatibility=Severity.ERROR)
CLIENTS = {
    "spec": Client(
        "the open spec",
        refuses_other_keys=True,
        text_metadata=True,
        long_compatibility=Severity.ERROR,
    ),
    "claude-code": Client(
        "Claude Code", _CLAUDE_CODE, needs_name=False, mismatched_name=Severity.INFO
    ),
    "claude-api": Client(
        "the Claude API",
        refuses_other_keys=True,
        ascii_name=True,
        mismatched_name=Severity.WARNING,
        long_compatibility=Severity.ERROR,
        lowercase_file=Severity.ERROR,
    ),
    "codex": Client(
        "Codex",
        _CODEX,
        needs_name=False,
        malformed_name=Severity.INFO,
        mismatched_name=Severity.INFO,
    ),
    "cursor": Client("Cursor", ascii_name=True, long_description=Severity.WARNING),
    "copilot": Client("Copilot CLI", _COPILOT, ascii_name=True),
    "opencode": Client("OpenCode", _OPENCODE, ascii_name=True, text_metadata=True),
    "gemini": Client("Gemini CLI", _GEMINI),
    "pi": Client("pi", _PI, ascii_name=True),
}


def listed(titles: Sequence[str]) -> str:
    return " and ".join(filter(None, (", ".join(titles[:-1]), titles[-1])))
