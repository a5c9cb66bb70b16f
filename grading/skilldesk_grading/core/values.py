"""The types of value that an option can take, as a flag's text or a setting's JSON gives them."""

import math
import os
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple


class ValueType(NamedTuple):
    wanted: str  # Completes "`x` is not ...".
    accepts: Callable[[Any], object]  # Whether a JSON value is of this type.
    from_text: Callable[[str], Any] | None = None  # None leaves a flag's text to be checked later.
    load: Callable[[Any], Any] = lambda value: value  # From JSON to what `Options` holds.
    choices: tuple[str, ...] | None = None


def absolute(path: str | Path) -> Path:
    return Path(os.path.abspath(path))


def one_of(*choices: str) -> ValueType:
    return ValueType(f"one of {', '.join(choices)}", choices.__contains__, choices=choices)


def list_of(item: ValueType, wanted: str = "a list") -> ValueType:
    return item._replace(
        wanted=wanted,
        accepts=lambda value: isinstance(value, list | tuple) and all(map(item.accepts, value)),
        load=lambda value: tuple(map(item.load, value)),
    )


def _is_positive(value: Any) -> bool:
    return type(value) in (int, float) and 0 < value < math.inf


def _is_address(value: str) -> bool:
    found = re.fullmatch(r"(?:[\w.-]+|\[[0-9a-fA-F:]+\]):([0-9]{1,5})", value)
    return found is not None and 0 < int(found[1]) < 65536


SWITCH = ValueType("true or false", lambda value: isinstance(value, bool))
TEXT = ValueType("a string", lambda value: isinstance(value, str))
# A shell leaves the `~` of `--mount=~/tools` alone.
PATH = TEXT._replace(load=lambda path: absolute(os.path.expanduser(path)))
INTEGER = ValueType("a whole number", lambda value: type(value) is int, int)
NUMBER = ValueType("a number above 0", _is_positive, float)
COUNT = ValueType("a whole number above 0", lambda v: _is_positive(v) and v % 1 == 0, int, int)
ADDRESS = ValueType("HOST:PORT; write it as `ray start` shows it", _is_address, str)
RATE = ValueType(
    "a rate; write it as 0.8 or 80%",
    lambda value: 0 <= value <= 1,
    lambda text: float(text[:-1]) / 100 if text.endswith("%") else float(text),
)
URL = ValueType(
    "a URL that starts with http:// or https://",
    lambda value: isinstance(value, str) and re.match(r"(?i)https?://[^/\s]", value),
)
