"""Fixes for a misspelt key or choice. They keep its sense, and convert a value's unit."""

import math
import re
from collections.abc import Collection, Sequence

from skilldesk_schemas.syntax.nodes import Edit, Entry, Fix, Span, one_of, replace
from skilldesk_server.lint.suggest import fold, is_slip, nearest

_SECONDS = {
    "ns nanos nanoseconds": 1e-9,
    "us micros microseconds": 1e-6,
    "ms msec msecs millis milliseconds": 0.001,
    "s sec secs second seconds": 1,
    "m min mins minute minutes": 60,
    "h hr hrs hour hours": 3600,
    "d day days": 86400,
}
_MEGABYTES = {  # Harbor's `2G` is 2048 MB.
    "b byte bytes": 2**-20,
    "k kb kib kilobytes": 2**-10,
    "m mb mbs mi mib megs megabytes": 1,
    "g gb gbs gi gib gigs gigabytes": 2**10,
    "t tb tib terabytes": 2**20,
}
_UNITS = {
    unit: {name: size for names, size in sizes.items() for name in names.split()}
    for unit, sizes in (("seconds", _SECONDS), ("MB", _MEGABYTES))
}
_UNIT_OF = {"sec": "seconds", "timeout": "seconds", "mb": "MB", "memory": "MB"}  # By last word.
_NEGATIVE = r"no[tn]?|never|without|min|async|(?:un(?!i)|dis(?!k)|den[yi]|block|forbid|excl|skip).*"


def words(name: str) -> list[str]:
    return re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z][A-Za-z])", " ", name).lower())


def is_opposite(written: str, meant: str) -> bool:
    """Whether one of the two denies what the other says, as `disallow_x` does `allow_x`."""
    if is_slip(written, meant) and {written, meant} != {"sync", "async"}:
        return False
    denials = (word for word in words(written) + words(meant) if re.fullmatch(_NEGATIVE, word))
    return sum(1 for word in denials if word != "min" or "max" in fold(written + meant)) % 2 == 1


def without_unit(key: str) -> str:
    *stem, last = words(key) or [""]
    return "_".join(stem) if stem and any(last in each for each in _UNITS.values()) else key


def suggestion(key: str, meant: str) -> str:
    """What follows "did you mean": the key, and how its value differs."""
    if is_opposite(key, meant):
        return f"`{meant}`, which says the opposite"
    if (unit := _unit(meant)) and _scale(key, meant, unit) != 1:
        return f"`{meant}`, in {unit}"
    return f"`{meant}`"


def rename(
    entry: Entry, meant: str, free: Collection[str] = (), *, quote: str = "", safe: bool = False
) -> Fix | None:
    """Rename the key to `meant`, or to any `free` key that is just as close to it."""
    tied = nearest(entry.key, free)
    names = dict.fromkeys([meant, *tied] if meant in tied else [meant])
    return one_of([fix for name in names for fix in _renames(entry, name, quote, safe)])


def _renames(entry: Entry, meant: str, quote: str, safe: bool) -> list[Fix]:
    if is_opposite(entry.key, meant):
        return []
    key, value = Edit(entry.key_span, quote + meant + quote), entry.node
    unit = _unit(meant)
    scale = _scale(entry.key, meant, unit) if unit else 1
    if unit is None or (scale == 1 and _suffix(entry.key, meant)):
        return [Fix(f"Rename to `{meant}`", (key,), safe)]
    if scale is None or value.kind != "number" or not 0 < value.scalar < 1e15:
        # With no unit in either name, the value is not ours to doubt.
        return [Fix(f"Rename to `{meant}`", (key,), safe)] if scale == 1 else []
    fixes = []
    for each in [scale] if scale != 1 else _likely_scales(value.scalar, unit):
        amount = value.scalar * each
        if math.isclose(amount, round(amount)):
            amount = round(amount)
        elif unit == "MB":
            continue  # Harbor takes only a whole number.
        edits = (key,) if each == 1 else (key, Edit(value.span, f"{amount:.15g}"))
        fixes.append(Fix(f"Rename to `{meant}`, as {amount:.15g} {unit}", edits, safe=False))
    return fixes


def _likely_scales(amount: float, unit: str) -> list[float]:
    """For a key that names no unit: a size of 4 is seldom in MB, or a time of 300000 in seconds."""
    if unit == "MB":
        return [1024, 1] if amount <= 128 else [1]
    return [0.001, 1] if amount >= 10_000 and amount % 1000 == 0 else [1]


def _unit(known: str) -> str | None:
    return _UNIT_OF.get(words(known)[-1])


def _suffix(key: str, meant: str) -> str:
    """What stands in `key` where its unit would."""
    stem = without_unit(meant)
    *lead, last = words(key) or [""]
    if lead and not is_slip(last, words(stem)[-1]) and not is_slip(key, stem):
        return last
    return fold(key).removeprefix(fold(stem)) if fold(key).startswith(fold(stem)) else ""


def _scale(key: str, meant: str, unit: str) -> float | None:
    """How many of `unit` make one of the key's own unit. None if that one is unknown."""
    suffix = _suffix(key, meant)
    if suffix in _UNITS[unit]:
        return _UNITS[unit][suffix]
    own = words(meant)[-1]
    # In `mb` one changed letter makes another unit.
    is_typo = sorted(suffix) == sorted(own) or (own != "mb" and is_slip(suffix, own))
    return 1 if not suffix or is_typo or is_slip(suffix, "seconds") else None


def respell(text: str, span: Span, choices: Sequence[str]) -> Fix | None:
    """Change the string at `span`, which is none of the `choices`, to the one that is nearest."""
    source = text[slice(*span)]
    written = source.strip("\"'")
    return one_of(
        [
            replace(f"Change to `{meant}`", *span, source.replace(written, meant), safe=False)
            for meant in nearest(written, choices, 0.7)
            if not is_opposite(written, meant)
        ]
    )
