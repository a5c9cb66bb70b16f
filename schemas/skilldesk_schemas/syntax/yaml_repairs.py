"""Turns a YAML parser's error into a plain message, and a repair that lets parsing go on."""

import re
from collections import deque

import yaml

from skilldesk_schemas.syntax.lines import LINE_END, line_at
from skilldesk_schemas.syntax.nodes import Edit, Fix, Span, replace, shown, syntax
from skilldesk_schemas.syntax.patterns import lazy
from skilldesk_schemas.syntax.repair import Repair, by_fix
from skilldesk_schemas.syntax.yaml_text import events, quoted

MISSING_TAG = "!skilldesk-missing"
_MISSING = f"{MISSING_TAG} ''"

UNPRINTABLE = lazy(r"[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x84\x86-\x9f\ud800-\udfff\ufffe\uffff]+")
_KEY = lazy(r"[a-z_][\w.-]*")
_KEY_LINE = lazy(r"[ \t]*[a-z_][\w.-]*:(?:\s|\Z)")
_ITEM_LINE = lazy(r"[ \t]*- ")
_MEMBER_LINE = lazy(r"[ \t]*(?:- |[\w.-]+:(?:\s|\Z))")
_BLOCK_HEADER = lazy(r"[>|][-+]?[ \t]*[\r\n]")
_INDENT = lazy(r"(?<=\n) ++(?=\S)")
_LONE_WORD = lazy(r" *(\w[\w-]*) *")
_TABS = lazy(r"(?<![^\r\n]) *\t[ \t]*")
_COLON = lazy(r":(?=\s|\Z)")
_QUOTED = lazy(r""""[^"\\]*(?:\\.[^"\\]*)*"|'[^']*(?:''[^']*)*'(?!')""", re.DOTALL)
_FLAT_LIST = lazy(r"\[[^\[\]{}#]*\]")
_ITEM = lazy(rf"{_QUOTED.pattern}|[^\s,\[\]](?:[^,\[\]]*[^\s,\[\]])?", re.DOTALL)
_ESCAPE = lazy(
    r'\\(?:[0abtnvfre "/\\N_LP\t\r\n]|x[0-9a-fA-F]{2}|u(?![dD][89a-fA-F])[0-9a-fA-F]{4}'
    r"|U00(?:0[0-9a-fA-F]|10)[0-9a-fA-F]{4})|(\\)"
)
# A line longer than this was probably wrapped, so a stray line after it continues its text.
_WRAPPED = 40


def unprintable(span: Span, char: str) -> Repair:
    message = f"YAML does not allow the character U+{ord(char):04X}. Remove it."
    return by_fix(span, message, replace("Remove the character", *span, "", safe=False))


def tabs(text: str, at: int) -> Repair | None:
    """Every tab that indents the lines from here to the next unindented one."""
    start = line_at(text, at).start
    first = _TABS.match(text, start)
    if not first or at > first.end():
        return None
    runs = _TABS.finditer(text, start, max(_block_end(text, at, 0), first.end()))
    edits = tuple(Edit(Span(*run.span()), run[0].replace("\t", "  ")) for run in runs)
    message = "YAML does not allow tabs for indenting. Use spaces."
    # Beside lines that spaces indent, a tab's width decides what is nested in what.
    above = re.split(r"\n(?=\S)", text[:start])[-1]
    is_mixed = re.search(r"\n\t* ", above + text[start : _block_end(text, at, 0)])
    return by_fix(Span(*first.span()), message, Fix("Indent with spaces", edits, not is_mixed))


def continues(text: str, line: Span, columns: list[int]) -> bool:
    """Whether the line is indented as a part of the value above, and is no key or list item."""
    source = text[line.start : line.end]
    content = source.lstrip()
    if not columns or _KEY_LINE.match(source) or content.startswith("- "):
        return False
    return bool(content) and len(source) - len(content) > columns[-1]


def bad_value(text: str, start: int, at: int, columns: list[int]) -> Repair:
    """The value that begins at `start` could not be read past `at`."""
    line = line_at(text, start)
    lead = text[line.start : start]
    if not lead.strip() and (not columns or len(lead) <= columns[-1]):
        return bad_line(text, start, columns)
    if repair := _lost_colon(text, line):
        return repair
    fault = line_at(text, at)
    plain = text[start : start + 1] not in "\"'[{"
    if plain and fault.start > start and _KEY_LINE.fullmatch(text, fault.start, at + 1):
        # One lower-case word and a colon: a key out of line, unless the text above is wrapped.
        above = _line_above(text, fault.start)
        # A mapping whose first key is broken reads as one long text.
        is_first_key = above == line and lead == " " * _indent(text, fault)
        if is_first_key and (repair := _broken_key(text, Span(start, line.end), line.start)):
            return repair
        if above.end - above.start <= _WRAPPED or at - fault.start > 9:
            return bad_line(text, at, columns)
    end = _block_end(text, start, columns[-1] if columns else 0)
    if text[start:end].startswith(("'", '"')):
        return _bad_quotes(text, Span(start, end))
    return _unquoted(text, Span(start, end))


def _unquoted(text: str, value: Span) -> Repair:
    source = text[value.start : value.end]
    if comment := re.search(r"\s# [^\r\n]*\Z", source):
        source = source[: comment.start()].rstrip()
        value = Span(value.start, value.start + len(source))
    first = Span(value.start, min(value.start + 1, value.end))
    char = source[:1]
    # After `- `, a list may have been meant.
    fix = replace("Quote the value", *value, quoted(source), safe=not source.startswith("- "))
    if char in ("[", "{"):
        closer = "]" if char == "[" else "}"
        if source.count(char) > source.count(closer):
            problem = syntax(first, f"This `{char}` is never closed. Add its `{closer}`.")
            return Repair(problem, (Edit(value, _MISSING),))
        if repair := _unquoted_items(text, value):
            return repair
        kind = "list" if char == "[" else "mapping"
        message = f"`{char}` starts a YAML {kind}, and this is not one. Put the value in quotes."
        # With commas or quotes inside one pair of brackets, a real list may have been meant.
        listlike = source.count(char) == 1 and source.endswith(closer) and "," in source
        return by_fix(value, message, Fix(fix.title, fix.edits, safe=not listlike))
    if char in (">", "|"):
        if repair := _shallow_lines(text, value):
            return repair
        message = f"After `{char}`, the text goes on the next lines, all indented alike."
        return Repair(syntax(first, message), (Edit(value, _MISSING),))
    colon = _COLON.search(source)
    if colon and not re.match(r"[@`*&!%,\]}]|[-?]\s", source):
        span = Span(value.start + colon.start(), value.start + colon.end())
        message = "YAML takes this `:` as the start of another key. Put the value in quotes."
        return by_fix(span, message, fix)
    message = f"A YAML value cannot begin with `{shown(char)}`. Put the value in quotes."
    return by_fix(first, message, fix)


def _shallow_lines(text: str, block: Span) -> Repair | None:
    """The lines of a `>` or `|` block that are indented less than its first."""
    indents = [Span(*found.span()) for found in _INDENT.finditer(text, *block)]
    if not indents or not _BLOCK_HEADER.match(text, block.start):
        return None
    first = text[slice(*indents[0])]
    edits = tuple(Edit(span, first) for span in indents if span.end - span.start < len(first))
    if not edits:
        return None
    message = f"This line is indented less than the text's first. Indent it by {len(first)} spaces."
    return by_fix(edits[0].span, message, Fix("Line up the text", edits, safe=False))


def _unquoted_items(text: str, value: Span) -> Repair | None:
    """In a real list such as `[*.py, @if]`, the items need the quotes, not the list."""
    if not _FLAT_LIST.fullmatch(text, *value):
        return None
    items = [item for item in _ITEM.finditer(text, *value) if item[0][0] in "@`*%!"]
    if not items:
        return None
    edits = tuple(Edit(Span(*item.span()), quoted(item[0])) for item in items)
    message = f"A YAML value cannot begin with `{items[0][0][0]}`. Put this item in quotes."
    return by_fix(edits[0].span, message, Fix("Quote the items", edits))


def _bad_quotes(text: str, value: Span) -> Repair:
    quote = text[value.start]
    closed = _QUOTED.match(text, *value)
    if not closed:
        fix = replace("Close the quote", value.end, value.end, quote, safe=False)
        problem = syntax(value, f"This quote is never closed. End the value with `{quote}`.", fix)
        return Repair(problem, (Edit(value, _MISSING),))
    rest = text[closed.end() : value.end]
    if rest == ",":
        comma = Span(closed.end(), value.end)
        message = "No comma follows a YAML value. Remove it."
        return by_fix(comma, message, replace("Remove `,`", *comma, ""))
    if rest.strip() and not rest.lstrip().startswith("#"):
        source = text[value.start : value.end]
        # In `'It's here'` the outer quotes are YAML's; in `"a" or "b"` they are the text's.
        inner = source.endswith(quote) and (rest[0].isalnum() or closed[0][-2].isspace())
        whole = quoted(source[1:-1] if inner else source)
        has_escapes = inner and ("''" if quote == "'" else "\\") in source  # They become text.
        fix = replace("Quote the whole value", *value, whole, safe=not has_escapes)
        if inner:
            span = Span(closed.end() - 1, closed.end())
            escaped = "''" if quote == "'" else '\\"'
            message = f"This quote ends the value early. Write `{escaped}` for a quote inside it."
        else:
            span = Span(value.end - len(rest.lstrip()), value.end)
            message = "Text follows the closing quote. Put the whole value in one pair of quotes."
        return by_fix(span, message, fix)
    bad = [match.start() for match in _ESCAPE.finditer(text, *closed.span()) if match[1]]
    if bad and quote == '"':
        edits = tuple(Edit(Span(at, at + 1), "" if text[at + 1] == "'" else "\\\\") for at in bad)
        escape = shown(text[bad[0] : bad[0] + 2])
        message = f"`{escape}` is not a YAML escape. Write `\\\\` for a backslash."
        # In `C:\new\dir` the valid escape was probably not meant as one either.
        safe = closed[0].count("\\") == len(bad)
        fix = Fix("Mend the escapes", edits, safe)
        return by_fix(Span(bad[0], bad[0] + 2), message, fix)
    problem = syntax(value, "YAML cannot read this value. Check its quotes and its indentation.")
    return Repair(problem, (Edit(value, _MISSING),))


def bad_line(text: str, at: int, columns: list[int]) -> Repair:
    """A line that is neither a well-placed `key: value` nor a part of the value above."""
    line = line_at(text, at)
    source = text[line.start : line.end]
    content = source.strip()
    indent = len(source) - len(source.lstrip())
    span = Span(line.start + indent, line.start + indent + len(content))
    above = _line_above(text, line.start)
    if _MEMBER_LINE.match(text, *line):
        if repair := _misaligned(text, line, above, columns):
            return repair
    elif content and _ITEM_LINE.match(text, *above) and _indent(text, above) == indent > 0:
        fix = replace("Write `- `", span.start, span.start + (content[0] == "-"), "- ", safe=False)
        return by_fix(span, "This item of a list needs `- ` before it.", fix)
    if repair := _lost_colon(text, line) or _broken_key(text, span, line.start):
        return repair
    end = span.end
    while (after := _next_line(text, end)) and not _KEY_LINE.match(text, *after):
        end = after.end
    message = "This line is not `key: value`. If it continues the value above, indent it."
    return Repair(syntax(span, message), (Edit(Span(line.start, end), ""),))


def _misaligned(text: str, line: Span, above: Span, columns: list[int]) -> Repair | None:
    """Find a line whose re-indenting makes the text parse. It may be the one above the error."""
    indent, moves = _indent(text, line), []
    if columns and indent not in columns and _KEY_LINE.match(text, *line):
        # The parser has already left the mapping of the line above, if that lies deeper.
        near = [*columns, _indent(text, above)] if _KEY_LINE.match(text, *above) else columns
        moves.append((line, min(reversed(near), key=lambda column: abs(column - indent))))
    guess = moves[0] if moves else None
    if above != line and _MEMBER_LINE.match(text, *above):
        moves += [(above, indent), (line, _indent(text, above))]
        if _ITEM_LINE.match(text, *line):
            moves.reverse()
        elif item := _ITEM_LINE.match(text, *above):
            moves.insert(0, (line, len(item[0])))
    if below := _next_line(text, line.end):
        moves.append((line, _indent(text, below)))
    moves.sort(key=lambda move: move[1] % 2)  # Authors seldom indent by an odd number.
    move = next((move for move in moves if _parses(text, _indented(text, *move))), guess)
    if move is None:
        return None
    edit = _indented(text, *move)
    start = edit.span.end
    what, end = ("item", start + 1) if text[start] == "-" else ("key", text.index(":", start))
    message = f"This {what} does not line up with its neighbours. Indent it by {move[1]} spaces."
    fix = Fix(f"Line up the {what}", (edit,), safe=False)
    return by_fix(Span(start, end), message, fix)


def _indented(text: str, line: Span, column: int) -> Edit:
    return Edit(Span(line.start, line.start + _indent(text, line)), " " * column)


def _parses(text: str, edit: Edit) -> bool:
    try:
        deque(events(text[: edit.span.start] + edit.text + text[edit.span.end :]), 0)
    except (ValueError, yaml.YAMLError):
        return False
    return True


def _lost_colon(text: str, line: Span) -> Repair | None:
    """A word alone on its line, with a mapping or a list below it."""
    word, below = _LONE_WORD.fullmatch(text, *line), _next_line(text, line.end)
    if not word or not below or not _MEMBER_LINE.match(text, *below):
        return None
    if _indent(text, below) + bool(_ITEM_LINE.match(text, *below)) <= _indent(text, line):
        return None
    fix = replace("Add `:`", word.end(1), word.end(1), ":", safe=False)
    return by_fix(Span(*word.span(1)), f"`{shown(word[1])}` needs a `:` after it.", fix)


def _indent(text: str, line: Span) -> int:
    return line.end - line.start - len(text[line.start : line.end].lstrip())


def _line_above(text: str, line_start: int) -> Span:
    return line_at(text, max(line_start - 2, 0))


def _broken_key(text: str, span: Span, line_start: int) -> Repair | None:
    key = _KEY.match(text, *span)
    if not key:
        return None
    rest = text[key.end() : span.end]
    if re.match(r":[^\S \t]", rest):
        place = Span(key.end() + 1, key.end() + 2)
        message = (
            f"YAML needs a plain space after `:`, and this is U+{ord(rest[1]):04X}. Retype it."
        )
        return by_fix(place, message, replace("Write a plain space", *place, " "))
    if re.match(r":(?!//)\S", rest):
        fix = replace("Add a space", key.end(), key.end() + 1, ": ")
        return by_fix(Span(key.end(), key.end() + 1), "Put a space after this `:`.", fix)
    if sign := re.match(r" *[=：] *", rest):
        place = Span(key.end(), key.end() + sign.end())
        fix = replace("Write `: `", *place, ": ")
        return by_fix(place, "YAML puts `: ` between a key and its value.", fix)
    above = _line_above(text, line_start)
    if rest and (rest[0] != " " or (line_start and above.end - above.start > _WRAPPED)):
        return None
    problem = syntax(Span(*key.span()), f"`{shown(key[0])}` needs `: ` and a value after it.")
    return Repair(problem, (Edit(Span(key.end(), span.end), f": {_MISSING}"),))


def _next_line(text: str, offset: int) -> Span | None:
    end = LINE_END.search(text, offset)
    return line_at(text, end.end()) if end else None


def _block_end(text: str, start: int, column: int) -> int:
    """The end of the text from `start` through the following lines indented past `column`."""
    end = at = line_at(text, start).end
    while line := _next_line(text, at):
        at = line.end
        content = text[line.start : line.end].lstrip()
        if content and not content.startswith("#"):
            if line.end - line.start - len(content) <= column:
                break
            end = line.end
    return start + len(text[start:end].rstrip())
