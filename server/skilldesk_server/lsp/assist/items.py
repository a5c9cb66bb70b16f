"""A completion item, and the writing of values as snippets with tab stops."""

import json
import re
from dataclasses import dataclass
from itertools import count
from typing import Any, Literal

from skilldesk_schemas.syntax.nodes import Edit, Span
from skilldesk_schemas.syntax.yaml_text import scalar

SuggestionKind = Literal["key", "value", "snippet", "file", "folder", "anchor", "tool", "variable"]
Syntax = Literal["json", "toml", "yaml"]

# A blank is marked by control characters, which no value that we write holds unescaped.
_BLANK = re.compile("\x01([^\x03]*)\x03")


def blank(*options: str) -> str:
    """Mark a tab stop with these choices. A client without snippets gets the first."""
    return "\x01" + "\x02".join(options) + "\x03"


@dataclass(frozen=True, slots=True)
class Suggestion:
    label: str
    kind: SuggestionKind
    span: Span  # On one line, and holding the cursor.
    template: str  # Lines after the first are indented relative to the cursor's line.
    documentation: str = ""
    filter_text: str | None = None  # What the text from the span's start is matched against.
    also: tuple[Edit, ...] = ()

    def text(self, *, snippet: bool, line_break: str = "\n") -> str:
        template = self.template.replace("\n", line_break)
        if not snippet:
            return _BLANK.sub(lambda match: match[1].split("\x02")[0], template)
        numbers = count(1)
        parts = _BLANK.split(template)
        return "".join(
            _stop(next(numbers), part.split("\x02")) if index % 2 else _escaped(part, "$")
            for index, part in enumerate(parts)
        )


def _stop(number: int, options: list[str]) -> str:
    if len(options) > 1:
        return f"${{{number}|{','.join(_escaped(each, ',|') for each in options)}|}}"
    return f"${{{number}:{_escaped(options[0], '$}')}}}" if options[0] else f"${number}"


def _escaped(text: str, special: str) -> str:
    return re.sub(rf"[\\{special}]", r"\\\g<0>", text)


@dataclass(frozen=True, slots=True)
class Blank:
    """A scalar for the author to fill in, or to choose."""

    options: tuple[Any, ...]
    lead: str = ""  # The fixed start of a string.


def with_blanks(example: Any, key: str = "prompt") -> Any:
    """An example as a snippet: each text gives way to its key, but for those that pick a form."""
    if isinstance(example, dict):
        fixed = ("type", "kind", "method")
        return {k: each if k in fixed else with_blanks(each, k) for k, each in example.items()}
    if isinstance(example, list):
        return [with_blanks(each, "claim" if key == "assertions" else key) for each in example]
    return Blank((key if isinstance(example, str) else example,))


def write(value: Any, syntax: Syntax, *, tall: bool = False) -> str:
    """The value on one line, or if `tall` with each entry on its own."""
    if isinstance(value, Blank):
        options = [write(each, syntax) for each in value.options]
        if syntax != "yaml" and all(isinstance(each, str) for each in value.options):
            return write(value.lead, syntax)[:-1] + blank(*(each[1:-1] for each in options)) + '"'
        return blank(*options)
    if isinstance(value, dict):
        entries = [write_key(k, syntax) + write(v, syntax, tall=tall) for k, v in value.items()]
        return _enclosed("{}", entries, tall)
    if isinstance(value, list):
        return _enclosed("[]", [write(each, syntax, tall=tall) for each in value], tall)
    if syntax == "yaml" and isinstance(value, str):
        return scalar(value)
    return json.dumps(value, ensure_ascii=False)


def write_key(key: str, syntax: Syntax) -> str:
    return {"json": f"{json.dumps(key)}: ", "toml": f"{key} = ", "yaml": f"{key}: "}[syntax]


def _enclosed(brackets: str, parts: list[str], tall: bool) -> str:
    if tall and parts:
        inside = ("\n" + ",\n".join(parts)).replace("\n", "\n  ") + "\n"
    else:
        inside = ", ".join(parts) or blank("")
    return brackets[0] + inside + brackets[1]
