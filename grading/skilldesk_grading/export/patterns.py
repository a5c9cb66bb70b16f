"""JavaScript patterns as Python patterns that find a match in exactly the same texts.

The two agree on structure and differ on what a character stands for: case, `\\s`, `\\w`, `.`. So
our engine is asked which characters each one-character part matches, and the answer is spelt out.
"""

import re
from functools import cache, lru_cache
from typing import NamedTuple

import regress

from skilldesk_grading.graders.assertions.regex_worker import as_units
from skilldesk_schemas.syntax.jsregex import flags_error, pattern_error

_COMMON = (
    r"(?P<reference>\\[1-9k])|(?P<legacy>\\0[0-9]|\\c(?![a-zA-Z]))|(?P<anchor>[$^]|\\[bB])"
    r"|(?P<open>\((?:\?(?:<?[=!]|<[^>]*>|:)|(?!\?)))|(?P<modifier>\(\?)"
    r"|(?P<same>[|)]|(?:[*+?]|\{[0-9]+(?:,[0-9]*)?\})\??)"
    r"|\[(?:[^\]\\]|\\.)*\]|\\(?:u[0-9a-fA-F]{4}|x[0-9a-fA-F]{2}|c[a-zA-Z]|.)|."
)
_UNIT_TOKEN = re.compile(r"(?P<braced>\\u\{)|" + _COMMON, re.DOTALL)
_POINT_TOKEN = re.compile(
    r"\\u(?i:d[89ab][0-9a-f]{2})\\u(?i:d[c-f][0-9a-f]{2})"
    r"|(?P<half>\\u(?i:d[89a-f][0-9a-f]{2}|\{0*d[89a-f][0-9a-f]{2}\}))|\\[pPu]\{[^}]*\}|" + _COMMON,
    re.DOTALL,
)
_REFUSED = {
    "reference": "a back reference",
    "legacy": "an octal or control escape",
    "modifier": "a group with flags of its own",
    "half": "half of a surrogate pair under the flag `u`",
    "braced": "`\\u{` without the flag `u`",
}
_WORD, _IN_LINE = "[0-9A-Z_a-z]", r"[^\n\r\u2028\u2029]"
_ANCHORS = {
    "^": r"\A",
    "$": r"\Z",
    r"\b": f"(?:(?<={_WORD})(?!{_WORD})|(?<!{_WORD})(?={_WORD}))",
    r"\B": f"(?:(?<={_WORD})(?={_WORD})|(?<!{_WORD})(?!{_WORD}))",
}
_LINE_ANCHORS = _ANCHORS | {"^": f"(?<!{_IN_LINE})", "$": f"(?!{_IN_LINE})"}


class Untranslatable(Exception):
    """Python has no pattern that matches the same texts. The message says why."""


class Translated(NamedTuple):
    pattern: str
    by_unit: bool  # It reads the text as UTF-16 units, as JavaScript does without the flag `u`.


def translate(pattern: str, flags: str) -> Translated:
    if reason := flags_error(flags) or pattern_error(pattern, flags):
        raise Untranslatable(reason)
    if "v" in flags:
        raise _no_equal("the flag `v`")
    by_unit = "u" not in flags
    source, alphabet = as_units(pattern, _units()) if by_unit else (pattern, _code_points())
    tokens = (_UNIT_TOKEN if by_unit else _POINT_TOKEN).finditer(source)
    try:
        body = "".join(_piece(token, flags, alphabet) for token in tokens)
        body = rf"\A(?:{body})" if "y" in flags else body
        re.compile(body)
    except re.error as error:
        varies = "look-behind" in error.msg
        raise _no_equal("a lookbehind of varying length" if varies else "this pattern") from None
    except (regress.RegressError, UnicodeError, OverflowError, RecursionError, ValueError):
        raise _no_equal("this pattern") from None
    return Translated(body, by_unit)


def _no_equal(what: str) -> Untranslatable:
    return Untranslatable(f"Python's `re` has no exact equal of {what}")


def _piece(token: re.Match[str], flags: str, alphabet: str) -> str:
    text = token[0]
    match token.lastgroup:
        case None:
            return _spelt_out(text, "".join(f for f in "isu" if f in flags), alphabet)
        case "same":
            return text
        case "open":
            return text if text[-1] in "=!" else "(?:"
        case "anchor" if text[0] == "\\" and "i" in flags and "u" in flags:
            raise _no_equal(f"`{text}` under the flags `iu`")
        case "anchor":
            return (_LINE_ANCHORS if "m" in flags else _ANCHORS)[text]
        case refused:
            raise _no_equal(_REFUSED[refused])


@lru_cache(maxsize=1024)
def _spelt_out(atom: str, flags: str, alphabet: str) -> str:
    """A Python character class of exactly the characters that a JavaScript atom matches."""
    data, runs, offset, index = alphabet.encode(), [], 0, 0
    for found in regress.Regex(f"(?:{atom})+", flags).find_iter(alphabet) or ():
        start, stop = found.range().start, found.range().stop  # In bytes.
        first = index + len(data[offset:start].decode())
        offset, index = stop, first + len(data[start:stop].decode())
        ends = dict.fromkeys((first, index - 1))
        runs.append("-".join(_escaped(ord(alphabet[i]) if "u" in flags else i) for i in ends))
    if len(runs) == 1 and "-" not in runs[0]:
        return runs[0]
    return f"[{''.join(runs)}]" if runs else r"[^\s\S]"


def _escaped(code: int) -> str:
    if code < 0x80 and chr(code).isalnum():
        return chr(code)
    return f"\\x{code:02x}" if code < 0x100 else f"\\U{code:08x}"


@cache
def _units() -> str:
    return "".join(map(chr, range(0x10000)))


@cache
def _code_points() -> str:
    return "".join(map(chr, (*range(0xD800), *range(0xE000, 0x110000))))
