"""Writes a data file another way that means the same. Where that is in doubt, it is left alone."""

import json
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import PurePosixPath
from random import Random

_BOM = "\ufeff"
_MAX_BYTES = 4 * 1024 * 1024
_JSON_TOKEN = re.compile(r'"(?:[^"\\]++|\\.)*+"|[\[\]{}]|[^\s\[\]{}:,"]+')
_QUOTED = r'"(?:[^"]++|"")*+"'
_DELIMITERS = ",;\t|"

Restyled = tuple[str, list[str]]  # The new text, and what differs in words.


def restyle(path: str, content: bytes, random: Random) -> tuple[bytes, list[str]]:
    style = _STYLES.get(PurePosixPath(path).suffix.lower())
    if style and len(content) <= _MAX_BYTES and b"\0" not in content:
        with suppress(ValueError, RecursionError):  # Not UTF-8, or not what its name says.
            text = content.decode()
            bom = _BOM if text.startswith(_BOM) else ""
            new, changes = style(text.removeprefix(bom), random)
            if bom + new != text:
                return (bom + new).encode(), changes
    return content, []


def _other_end(text: str) -> tuple[str, list[str]]:
    """The line end that the text does not use, and that change in words."""
    end, name = ("\n", "LF") if "\r\n" in text else ("\r\n", "CRLF")
    return end, [f"{name} line ends"] if "\n" in text else []


def _lines(text: str, _random: Random) -> Restyled:
    if len(set(re.findall(r"\r\n?|\n", text))) > 1:
        raise ValueError("mixed line ends may be the point of the case")
    end, changes = _other_end(text)
    return re.sub(r"\r?\n", end, text), changes


def _unquoted_table(text: str, random: Random) -> Restyled:
    if '"' in text or "\\\n" in text or "\\\r" in text:
        raise ValueError("a line end may lie inside a field")
    return _lines(text, random)


def _csv(text: str, random: Random) -> Restyled:
    outside = re.sub(_QUOTED, "q", text)
    delimiter = _delimiter(outside.splitlines())
    if delimiter is None or "\\" in text:  # A backslash escapes in some dialects.
        return _unquoted_table(text, random)
    cell = re.compile(rf'({_QUOTED}|[^"\r\n{delimiter}]*+)([{delimiter}]|\r?\n|\Z)')
    cells, position = [], 0
    while position < len(text):
        if not (found := cell.match(text, position)):
            raise ValueError("a stray quote or carriage return")
        cells.append((found[1], found[2]))
        position = found.end()
    # An empty or padded field stays as it is: to some readers, quotes change its value.
    plain = re.compile(rf'[^\s"#{delimiter}](?:[^"\r\n{delimiter}]*[^\s"{delimiter}])?')
    if any(plain.fullmatch(field) for field, _ in cells):
        how, fields = "quoted fields", [f'"{f}"' if plain.fullmatch(f) else f for f, _ in cells]
    else:
        how = "unquoted fields"
        fields = [f[1:-1] if f[:1] == '"' and plain.fullmatch(f[1:-1]) else f for f, _ in cells]
    end, changes = _other_end(outside)
    ends = (end if after.endswith("\n") else after for _, after in cells)
    if fields != [field for field, _ in cells]:
        changes.append(how)
    return "".join(field + after for field, after in zip(fields, ends, strict=True)), changes


def _delimiter(rows: list[str]) -> str | None:
    """None unless the header leaves no doubt: quoting by the wrong one would merge fields."""
    if not rows or rows[0].startswith("sep=") or any(row.startswith("#") for row in rows):
        return None
    found = [each for each in _DELIMITERS if each in rows[0]]
    # A title with a comma may stand above a table that uses something else.
    rivals = [each for each in _DELIMITERS[1:] if 2 * sum(each in r for r in rows) >= len(rows)]
    return found[0] if len(found) == 1 and rivals in ([], found) else None


def _json(text: str, random: Random) -> Restyled:
    used = re.search(r"\n([ \t]+)", text)
    indent = random.choice([i for i in ("  ", "    ", "\t") if not used or i != used[1]])
    end, changes = _other_end(text)
    new = _rewritten(text, random, indent).replace("\n", end) + (end if text.endswith("\n") else "")
    return new, ["key order and indentation", *changes]


def _json_lines(text: str, random: Random) -> Restyled:
    end, changes = _other_end(text)
    lines = (line.strip() and _rewritten(line, random, "") for line in text.split("\n"))
    return end.join(lines), ["key order", *changes]


def _rewritten(text: str, random: Random, indent: str) -> str:
    """From its tokens, so that each number and string is spelt exactly as it was."""
    json.loads(text, parse_int=str)
    tokens = (found[0] for found in _JSON_TOKEN.finditer(text))
    return _value(next(tokens), tokens, random, indent)


def _value(first: str, tokens: Iterator[str], random: Random, indent: str) -> str:
    last = {"[": "]", "{": "}"}.get(first)
    if last is None:
        return first
    parts, keys = [], set()
    while (token := next(tokens)) != last:
        if last == "}":
            keys.add(json.loads(token))
            parts.append(f"{token}: {_value(next(tokens), tokens, random, indent)}")
        else:
            parts.append(_value(token, tokens, random, indent))
    if len(keys) == len(parts) > 1:  # Where a key repeats, order decides which value counts.
        shuffled = random.sample(parts, len(parts))
        parts = parts[::-1] if shuffled == parts else shuffled
    if not (indent and parts):
        return first + ", ".join(parts) + last
    return first + ("\n" + ",\n".join(parts)).replace("\n", f"\n{indent}") + f"\n{last}"


_STYLES: dict[str, Callable[[str, Random], Restyled]] = {
    ".csv": _csv,
    ".tsv": _unquoted_table,
    ".json": _json,
    ".geojson": _json,
    ".jsonl": _json_lines,
    ".ndjson": _json_lines,
    ".txt": _lines,
    ".md": _lines,
    ".log": _lines,
}
