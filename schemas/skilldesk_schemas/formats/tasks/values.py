"""Converts and checks single values of task.toml, accepting exactly what Harbor accepts."""

import re
from contextlib import suppress
from ipaddress import ip_address, ip_network
from itertools import pairwise

from skilldesk_schemas.syntax.nodes import Node

_MB_PER_UNIT = {"G": 1024, "M": 1, "K": 1 / 1024}
_TRUE = ("1", "true", "t", "yes", "y", "on")
_FALSE = ("0", "false", "f", "no", "n", "off")
_LABEL = re.compile(r"(?!-)[a-z0-9-]{1,63}(?<!-)\n?")
_DEVICE = re.compile(r"(?:CON|PRN|AUX|NUL|CON(?:IN|OUT)\$|(?:COM|LPT)[1-9¹²³]) *(?:\.|\Z)", re.I)
_HEADER_NAME = re.compile(r"[-\w!#$%&'*+.^`|~]+", re.ASCII)
_REFERENCE = re.compile(r"\$\{([A-Za-z_]\w*)(?::-((?:(?!\$\{)[^}])*))?\}", re.ASCII)
_SECRET = re.compile(r"AUTH|CREDENTIAL|KEY|PASSWORD|SECRET|TOKEN(?!S)", re.I)
# A header's value, with a line feed standing for each reference.
_ONLY_REFERENCES = re.compile(r"[^\S\n]*+(?:[A-Za-z]++[^\S\n]++)?\n(?:(?:[^\S\n]|[:-])*+\n)*+\s*")


def number(node: Node | None) -> float | None:
    if node and node.kind in ("number", "string", "boolean"):
        with suppress(ValueError, OverflowError):
            return float(node.scalar)
    return None


def boolean(node: Node) -> bool | None:
    if node.kind == "string":
        word = node.scalar.lower()
        return word in _TRUE if word in _TRUE + _FALSE else None
    return bool(node.scalar) if node.scalar in (0, 1) else None


def megabytes(node: Node) -> int | None:
    """The size that `memory` or `storage` gives, as in `"2G"`."""
    if node.kind == "string":
        size = node.scalar.strip().upper()
        with suppress(KeyError, ValueError, OverflowError):
            return int(float(size[:-1]) * _MB_PER_UNIT[size[-1:]])
    return None


def host_problem(entry: str) -> str | None:
    host = entry.strip().lower().rstrip(".")
    if not host:
        return "An allowed host must not be empty"
    if "/" in host or ":" in host:
        return _address_problem(host)
    name = host.removeprefix("*.")
    if "*" in name:
        return "A wildcard goes only before a host name, as in `*.example.com`"
    if name != host:
        with suppress(ValueError):
            ip_address(name)
            return "A wildcard cannot go before an address. Write a range, as in `192.0.2.0/24`"
    if all(_LABEL.fullmatch(label) for label in name.split(".")):
        return None
    return "Each part of a host name takes 1 to 63 ASCII letters, digits and inner hyphens"


def _address_problem(host: str) -> str | None:
    if "%" not in host:
        with suppress(ValueError):
            ip_network(host)
            return None
        with suppress(ValueError):
            return f"This range has host bits set. Write `{ip_network(host, strict=False)}`"
    return "Write a host name, an address or a CIDR range, with no scheme, port, path or zone"


def step_name_problem(name: str) -> str | None:
    if not name.strip():
        return "must not be blank"
    if odd := re.search(r'[\x00-\x1f\x7f"*/:<>?\\|]', name):
        return "must not hold " + (f"`{odd[0]}`" if odd[0].isprintable() else "control characters")
    if name[-1] in ". ":
        return "must not end with a dot or a space"
    if _DEVICE.match(name):
        return "must not be that of a Windows device"
    if len(name.encode("utf-8", "replace")) > 255:
        return "must fit in 255 bytes of UTF-8"
    return None


def is_header_name(name: str) -> bool:
    return bool(_HEADER_NAME.fullmatch(name))


def header_pieces(value: str) -> list[str]:
    """The value, cut before and after each `${VAR}`."""
    cuts = [0, *(at for found in _REFERENCE.finditer(value) for at in found.span()), len(value)]
    return [value[start:end] for start, end in pairwise(cuts) if start < end]


def header_problem(name: str, value: str) -> str | None:
    if "\n" in value or "\r" in value:
        return "A header's value must be one line"
    shape = _REFERENCE.sub("\n", value)
    if "${" in shape:
        return "Each `${` in a header must open `${VAR}` or `${VAR:-fallback}`"
    is_secret = _SECRET.search(name) or name.lower() in ("cookie", "set-cookie")
    for variable, fallback in _REFERENCE.findall(value):
        if fallback and (is_secret or _SECRET.search(variable)):
            return f"Harbor allows no fallback for a credential. Write `${{{variable}}}`"
    if is_secret and value.strip() and not _ONLY_REFERENCES.fullmatch(shape):
        return "Harbor allows no literal text in a credential header. Write `Bearer ${TOKEN}`"
    return None
