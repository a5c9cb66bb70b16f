"""Turns tomllib's first error into a plain message, and a repair that lets parsing go on.

Its small tokenizer finds the statement with the error, and enforces the size limits.
"""

import json
import re
from itertools import islice

from skilldesk_schemas.limits import MAX_DEPTH, MAX_NUMBER_CHARS
from skilldesk_schemas.syntax.lines import line_at
from skilldesk_schemas.syntax.nodes import (
    Edit,
    Fix,
    Problem,
    Span,
    duplicate_key,
    number_too_long,
    replace,
    shown,
    syntax,
    too_deep,
)
from skilldesk_schemas.syntax.patterns import lazy
from skilldesk_schemas.syntax.repair import Repair, by_fix

_BASIC = r'"[^"\\\n]*(?:\\.[^"\\\n]*)*"'
_LITERAL = r"'[^'\n]*'"
_PART = rf"(?:[A-Za-z0-9_-]+|{_BASIC}|{_LITERAL})"
KEY = rf"{_PART}(?:[ \t]*\.[ \t]*{_PART})*"
TOKEN = re.compile(
    r'(?P<string>"""(?:[^"\\]+|\\[\s\S]|"(?!""))*+"{3,5}'
    rf"|'''[\s\S]*?'{{3,5}}|(?!\"\"\"|''')(?:{_BASIC}|{_LITERAL}))"
    r"|(?P<unclosed>[\"'][^\r\n]*)|(?P<comment>#[^\r\n]*)|(?P<word>[\w+-]+)"
    r"|(?P<open>[\[{])|(?P<close>[\]}])|(?P<newline>\n)|(?P<dot>\.)|[=,]"
)
_LONG_NUMBER = re.compile(rf"[-+]?[0-9][0-9a-fA-Fxo_]{{{MAX_NUMBER_CHARS}}}")
_STATEMENT = re.compile(rf"\n[ \t]*(?:{KEY}[ \t]*=|\[\[?[A-Za-z_][\w.-]*\]\]?[ \t]*(?:[\r\n#]|\Z))")

# Stand-ins that a repair writes into the draft. No author's string begins with a NUL.
MISSING = "\0missing"
REPEATED_TABLE = "\0repeated"
UNNAMED_TABLE = "\0unnamed"

_PLACE = lazy(r"(.*) \(at (?:line (\d+), column (\d+)|end of document)\)", re.DOTALL)
_REPEATED = ("Cannot overwrite", "Cannot declare", "Cannot mutate", "Cannot redefine")
_FORBIDDEN = lazy(r"[\x00-\x08\x0b\x0c\x0e-\x1f\x7f\ufeff]")
_LONE_CR = lazy(r"\r(?!\n)")
_WIDE_SPACE = lazy(r"[\xa0\u2000-\u200b\u202f\u3000]")
_FENCE = lazy(r"^```\w*(?=\r?$)", re.MULTILINE)
_PAIR = lazy(rf"({KEY})[ \t]*(?:([=:])[ \t]*)?")
_HEADER = lazy(rf"(\[\[?)[ \t]*({KEY})?[ \t]*(\]*)")
_BARE_HEADER = lazy(rf"{KEY}(\]\]?)(?=[ \t]*(?:#|$))")
_BARE_ARRAY = lazy(r"""(?:[ \t]*\r?\n[ \t]*["'{][^\r\n]*+)++\s*\]""")
_ESCAPE = lazy(
    r'\\(?:[btnfr"\\]|[ \t]*\r?\n|u(?![dD][89a-fA-F])[0-9a-fA-F]{4}'
    r"|U00(?:0[0-9a-fA-F]|10)[0-9a-fA-F]{4})|(\\)"
)
_CURLY = lazy(r'["“”]([^"“”]*)["“”]|[‘’](.*)[‘’]')


def check_limits(text: str) -> None:
    """Refuse what would make tomllib overflow the stack, or take minutes over one key."""
    depth = dots = 0
    for token in TOKEN.finditer(text):
        kind = token.lastgroup
        if kind == "word" and _LONG_NUMBER.match(token[0]):
            raise number_too_long(Span(*token.span()))
        if kind not in ("word", "string"):
            dots = dots + 1 if kind == "dot" else 0
            depth = max(depth + (kind == "open") - (kind == "close"), 0)
            if max(depth, dots) > MAX_DEPTH:
                raise too_deep(Span(*token.span()))


def _statement_at(text: str, at: int) -> tuple[Span, re.Match[str] | None]:
    """The statement where tomllib stopped, and the quote or bracket it leaves open, if any."""
    start = end = 0
    brackets: list[re.Match[str]] = []
    line_end = len(text)
    for token in TOKEN.finditer(text):
        kind = token.lastgroup
        if kind == "unclosed":
            return _open_statement(text, start, token), token
        if kind == "open":
            brackets.append(token)
        elif kind == "close" and brackets:
            brackets.pop()
        elif kind == "newline" and not brackets:
            if token.start() >= at:
                line_end = token.start()
                break
            start = token.end()
        end = token.start() if kind == "comment" else len(text)
    if brackets:
        return _open_statement(text, start, brackets[0]), brackets[0]
    return _trimmed(text, start, max(start, min(end, line_end))), None


def _before_next_statement(text: str, start: int) -> Span:
    following = _STATEMENT.search(text, start)
    return _trimmed(text, start, following.start() if following else len(text))


def _open_statement(text: str, start: int, opener: re.Match[str]) -> Span:
    return _trimmed(text, start, _before_next_statement(text, opener.start()).end)


def _trimmed(text: str, start: int, end: int) -> Span:
    source = text[start:end]
    first = end - len(source.lstrip(" \t"))
    return Span(first, max(first, start + len(source.rstrip(" \t\r\n"))))


def diagnose(text: str, error: str) -> Repair:
    reason, at = _place(text, error)
    if _LONE_CR.match(text, at):
        edits = tuple(Edit(Span(*each.span()), "\n") for each in _LONE_CR.finditer(text, at))
        message = "TOML does not allow a carriage return (U+000D) alone. End lines with LF or CRLF."
        return by_fix(Span(at, at + 1), message, Fix("End lines with LF", edits, False))
    if odd := _FORBIDDEN.match(text, at) or _WIDE_SPACE.match(text, at):
        span = Span(*odd.span())
        fix = replace("Remove the character", *span, "", safe=False)
        message = f"TOML does not allow the character U+{ord(odd[0]):04X} here. Remove it."
        return by_fix(span, message, fix)
    if fence := _FENCE.match(text, at):
        pair_of_fences = islice(_FENCE.finditer(text, at), 2)
        fix = Fix(
            "Remove the fence", tuple(Edit(Span(*f.span()), "") for f in pair_of_fences), False
        )
        return by_fix(Span(*fence.span()), "This Markdown fence is not TOML. Remove it.", fix)
    statement, left_open = _statement_at(text, at)
    if repair := _bad_escape(text, Span(statement.start, min(at + 1, statement.end))):
        return repair
    if text.startswith("[", statement.start):
        return _bad_header(text, statement.start, reason)
    pair = _PAIR.match(text, *statement)
    if not pair or pair[2] != "=":
        return _bad_key(text, statement, pair)
    if reason.startswith(_REPEATED) and at >= statement.end:
        return Repair(duplicate_key(pair[1], Span(*pair.span(1))), (Edit(statement, ""),))
    value = Span(pair.end(), statement.end)
    if value.start == value.end:
        return _no_value(text, pair, value)
    if left_open and left_open.start() <= at:
        return _unclosed(text, value, left_open)
    if text[value.start] in "[{":
        return _bad_collection(text, value, min(at, value.end - 1), reason)
    return _bad_scalar(text, value, at)


def _place(text: str, error: str) -> tuple[str, int]:
    place = _PLACE.fullmatch(error)
    if not place or not place[2]:
        return error, len(text)
    rest = text.split("\n", int(place[2]) - 1)[-1]
    return place[1], len(text) - len(rest) + int(place[3]) - 1


def _missing(problem: Problem, value: Span) -> Repair:
    return Repair(problem, (Edit(value, json.dumps(MISSING)),))


def _no_value(text: str, pair: re.Match[str], value: Span) -> Repair:
    if _BARE_ARRAY.match(text, value.end):
        fix = replace("Add `[`", pair.end(1), line_at(text, value.end).end, " = [")
        message = f"`{shown(pair[1])}` has a list with no opening `[`. Add it after `=`."
        return by_fix(Span(*pair.span(1)), message, fix)
    if rest := _unopened_string(text, value.end):
        message = f'`{shown(pair[1])}` has a text with no opening `"""`. Add it after `=`.'
        return _missing(syntax(Span(*pair.span(1)), message), Span(value.start, rest.end))
    message = f"`{shown(pair[1])}` has no value. Add one after `=`."
    return _missing(syntax(Span(*pair.span(1)), message), value)


def _bad_header(text: str, start: int, reason: str) -> Repair:
    line = Span(start, line_at(text, start).end)
    header = _HEADER.match(text, *line)
    if header and header[2]:
        name = Span(*header.span(2))
        closer = "]" * len(header[1])
        if reason.startswith(_REPEATED):
            aside = json.dumps(f"{REPEATED_TABLE}{start}") + "."
            edit = Edit(Span(name.start, name.start), aside)
            return Repair(duplicate_key(header[2], name), (edit,))
        if header[3] != closer and text[header.end() : line.end].lstrip()[:1] in ("", "#"):
            if header[3] == "]]" and f"[[{header[2]}]]" in text:
                fix = replace("Add `[`", start, start, "[")
                return by_fix(Span(*header.span()), "Begin this header with `[[`.", fix)
            end = header.end() if header[3] else name.end
            fix = replace(f"Close with `{closer}`", name.end, end, closer)
            return by_fix(Span(start, end), f"End this header with `{closer}`.", fix)
    message = "This is not a table header. Write `[name]` alone on its line."
    return Repair(
        syntax(line, message), (Edit(line, f"[{json.dumps(f'{UNNAMED_TABLE}{start}')}]"),)
    )


def _bad_key(text: str, statement: Span, pair: re.Match[str] | None) -> Repair:
    if pair and pair[2] == ":":
        fix = replace("Write `=`", pair.end(1), pair.end(), " = ")
        message = "TOML puts `=` between a key and its value."
        return by_fix(Span(*pair.span(2)), message, fix)
    line = Span(statement.start, line_at(text, statement.start).end)
    if header := _BARE_HEADER.match(text, *line):
        opener = "[" * len(header[1])
        fix = replace(f"Add `{opener}`", line.start, line.start, opener)
        return by_fix(Span(*header.span()), f"Begin this header with `{opener}`.", fix)
    if rest := _unopened_string(text, line.start):
        message = 'This text is outside a string. A `"""` is missing somewhere above it.'
        return Repair(syntax(line, message), (Edit(rest, ""),))
    if pair and "=" not in text[pair.end() : line.end]:
        problem = syntax(Span(*pair.span(1)), f"`{shown(pair[1])}` needs `=` and a value after it.")
        return Repair(problem, (Edit(Span(pair.end(1), statement.end), f"={json.dumps(MISSING)}"),))
    message = "This line is not `key = value`. Keys take letters, digits, `_` and `-`."
    return Repair(syntax(line, message + " Comments start with `#`."), (Edit(line, ""),))


def _unopened_string(text: str, start: int) -> Span | None:
    """Lines of prose from `start` that end as a long string does."""
    rest = _before_next_statement(text, start)
    return rest if text.endswith('"""', *rest) and text.count('"""', *rest) == 1 else None


def _bad_escape(text: str, read: Span) -> Repair | None:
    """The first string with a bad escape, among those that begin inside `read`."""
    for token in TOKEN.finditer(text, read.start):
        if token.start() >= read.end:
            break
        if token["string"] and token[0][0] == '"':
            bad = [match.start() for match in _ESCAPE.finditer(text, *token.span()) if match[1]]
            if bad:
                return _mend_escapes(text, token, bad)
    return None


def _mend_escapes(text: str, string: re.Match[str], bad: list[int]) -> Repair:
    source = string[0]
    start, end = string.span()
    if "'" in source or '\\"' in source or "\\\\" in source:
        title, remedy = "Double the backslash", "Write `\\\\` for a backslash"
        edits = tuple(Edit(Span(at, at + 1), "\\\\") for at in bad)
    else:
        title, remedy = "Use a literal string", "Use single quotes, which keep backslashes"
        size = 3 if source.startswith('"""') else 1
        edits = (
            Edit(Span(start, start + size), "'" * size),
            Edit(Span(end - size, end), "'" * size),
        )
    # With `\n` beside `\s`, only the author knows whether `\n` was meant as an escape.
    safe = re.sub(r'\\[\\"]', "", source).count("\\") == len(bad)
    message = f"`{shown(text[bad[0] : bad[0] + 2])}` is not a TOML escape. {remedy}."
    return by_fix(Span(bad[0], bad[0] + 2), message, Fix(title, edits, safe))


def _unclosed(text: str, value: Span, opener: re.Match[str]) -> Repair:
    if _CURLY.fullmatch(text, *value):
        if text[value.start] == text[value.end - 1] == '"':
            triple = replace('Use `"""`', *value, f'""{text[value.start : value.end]}""')
            message = 'A string of several lines needs `"""` at both ends.'
            return by_fix(Span(value.start, value.start + 1), message, triple)
        return _bad_scalar(text, value, value.start)
    mark = opener[0][:3] if opener[0][:3] in ('"""', "'''") else opener[0][0]
    closer = {"[": "]", "{": "}"}.get(mark, mark)
    whole = opener.span() == value and mark in ('"', "'")
    fix = replace("Close the string", value.end, value.end, closer, safe=False) if whole else None
    span = Span(opener.start(), opener.start() + len(mark))
    return _missing(syntax(span, f"This `{mark}` is never closed. Add its `{closer}`.", fix), value)


def _bad_collection(text: str, value: Span, at: int, reason: str) -> Repair:
    tokens = TOKEN.finditer(text, value.start, at)
    before = [token for token in tokens if token.lastgroup not in ("comment", "newline")]
    end = before[-1].end() if before else at
    if reason == "Unclosed array" and text[at] in "\"'[{0123456789" and end < at:
        fix = replace("Add `,`", end, end, ",")
        return by_fix(Span(end - 1, end), "A comma is missing after this value.", fix)
    if text[at] == "}" and text[end - 1] == ",":
        fix = replace("Remove `,`", end - 1, end, "")
        return by_fix(Span(end - 1, end), "TOML allows no comma before `}`. Remove it.", fix)
    word = TOKEN.match(text, at)
    span = Span(at, word.end() if word else at + 1)
    if reason.startswith(("Duplicate inline", *_REPEATED)):
        message = "This inline table gives a key twice. Keep only one of them."
        return _missing(Problem("duplicate-key", value, message), value)
    if text[at] in "\r\n":
        span = Span(end - 1, end)
        message = "An inline table must stay on one line. Join its lines, or use a `[table]`."
    else:
        found = shown(text[span.start : span.end])
        message = f"`{found}` cannot stand here. Put text in quotes, and commas between values."
    return _missing(syntax(span, message), value)


def _bad_scalar(text: str, value: Span, at: int) -> Repair:
    source = text[value.start : value.end]
    if source.lower() in ("true", "false"):
        fix = replace(f"Write `{source.lower()}`", *value, source.lower())
        return by_fix(value, f"TOML spells `{source}` as `{source.lower()}`.", fix)
    if (curly := _CURLY.fullmatch(source)) and not (source[0] == source[-1] == '"'):
        fix = replace("Use straight quotes", *value, _quoted(curly[1] or curly[2] or ""))
        return by_fix(value, 'TOML has no curly quotes. Write `"` at both ends.', fix)
    if value.start < at < value.end and (source[0] in "\"'" or text[at] in ",;"):
        rest = Span(at, value.end)
        if text[at : value.end] in (",", ";"):
            fix = replace(f"Remove `{text[at]}`", *rest, "")
            return by_fix(rest, f"No `{text[at]}` follows a TOML value. Remove it.", fix)
        message = 'Text follows the value. Remove it, or write `\\"` for a quote inside a string.'
        return _missing(syntax(rest, message), value)
    # Unsafe, because `30s` or `tru` may be a number or a boolean gone wrong.
    fix = replace("Quote the value", *value, _quoted(source), safe=False)
    message = f"`{shown(source)}` is not a TOML value. Put text in quotes."
    return _missing(syntax(value, message, fix), value)


def _quoted(source: str) -> str:
    return json.dumps(source, ensure_ascii=False)
