"""Whether JavaScript compiles a regular expression, and reads it as Python or PCRE would.

Nothing here ever matches one.
"""

import re
from collections.abc import Iterator
from typing import NamedTuple

from skilldesk_schemas.limits import MAX_PATTERN_CHARS
from skilldesk_schemas.syntax.nodes import Span, shown
from skilldesk_schemas.syntax.patterns import lazy

_FLAGS = "dgimsuvy"
# Escapes and classes come first, so that what is inside them is not taken for syntax.
_FOREIGN = lazy(
    r"\\.|\[(?:[^\]\\]|\\.)*\]"
    r"|(?P<flags>\(\?[a-zA-Z]+\))|(?P<named>\(\?P<)|(?P<reference>\(\?P=)|(?P<atomic>\(\?>)"
    r"|(?P<comment>\(\?#)|(?P<possessive>[*+?]\+)",
    re.DOTALL,
)
_ADVICE = {
    "flags": "JavaScript has no inline flags such as `{}`; put them in `flags`",
    "named": "JavaScript writes a named group as `(?<name>...)`, not with `{}`",
    "reference": "JavaScript refers to a named group as `\\k<name>`, not with `{}`",
    "atomic": "JavaScript has no atomic group `{}`; use `(?:`",
    "comment": "JavaScript has no comment group `{}`; remove it",
    "possessive": "JavaScript has no possessive quantifier `{}`; remove the last `+`",
}
_PLAIN_WORDS = {
    "Unbalanced parenthesis": "a parenthesis has no partner; put `\\` before it for the character",
    "Unbalanced bracket": "a `[` is never closed; write `\\[` for the character",
    "Invalid atom character": "a `*`, `+`, `?` or brace has nothing to repeat; put `\\` before it",
    "Incomplete escape": "it ends with a lone backslash; write `\\\\` for the character",
}

_TOKEN = lazy(
    r"(?P<start>\\A)|(?P<end>\\[Zz])|(?P<bound>\{,[0-9]+\})|(?P<backspace>\x08)"
    r"|(?P<unicode>\\[pP]\{[\w=]+\}|\\u\{[0-9a-fA-F]+\})|(?P<letter>\\[aehGKNQRUX])"
    r"|(?P<posix>\[:[a-z]+:\])|(?P<bracket>\[\^?\](?=[^\[\]\\]*\]))|\\.|[\[\]]",
    re.DOTALL,
)
_PYTHON_GROUP = lazy(r"\\.|\[(?:[^\]\\]|\\.)*\]|(\(\?P<)|\(\?P=(\w+)\)", re.DOTALL)
_POSIX = {"alpha": "a-zA-Z", "digit": "0-9", "alnum": "a-zA-Z0-9", "space": r"\s"}
_POSIX |= {"upper": "A-Z", "lower": "a-z", "xdigit": "0-9a-fA-F", "blank": r" \t"}


def flags_error(flags: str) -> str | None:
    """Why JavaScript would refuse these flags. regress accepts any, so it cannot be asked."""
    for index, flag in enumerate(flags):
        if flag not in _FLAGS:
            return f"`{shown(flag)}` is not a JavaScript flag; choose from `{_FLAGS}`"
        if flag in flags[:index]:
            return f"the flag `{flag}` is given twice; keep one"
    if "u" in flags and "v" in flags:
        return "the flags `u` and `v` cannot be used together; keep one"
    return None


def pattern_error(pattern: str, flags: str) -> str | None:
    """Why JavaScript would refuse this pattern. Bad flags are left to `flags_error`."""
    if len(pattern) > MAX_PATTERN_CHARS:  # A far longer one crashes regress.
        return f"it is over the limit of {MAX_PATTERN_CHARS:,} characters; split it"
    import regress

    # regress cannot take a lone surrogate. Private-use characters keep their order in a range.
    source = re.sub(r"[\ud800-\udfff]", lambda char: chr(ord(char[0]) + 0x800), pattern)
    try:
        regress.Regex(source, "v" if "v" in flags else "u" if "u" in flags else "")
    except regress.RegressError as error:
        for match in _FOREIGN.finditer(pattern):
            if match.lastgroup:
                return _ADVICE[match.lastgroup].format(shown(match[0]))
        reason = str(error)
        return _PLAIN_WORDS.get(reason, reason[:1].lower() + reason[1:].rstrip("."))
    return None


class Misreading(NamedTuple):
    span: Span
    message: str
    instead: str | None = None
    flag: str = ""  # A flag that gives the text the meaning its author had in mind.


def translated(pattern: str) -> tuple[str, str]:
    """The pattern with JavaScript's named groups and no leading flags, and those flags."""
    inline = re.match(r"(?:\(\?[ims]+\))*", pattern)
    prefix = inline[0] if inline else ""
    rest = _PYTHON_GROUP.sub(
        lambda m: "(?<" if m[1] else f"\\k<{m[2]}>" if m[2] else m[0], pattern[len(prefix) :]
    )
    return rest, "".join(flag for flag in "ims" if flag in prefix)


def misreadings(pattern: str, flags: str) -> Iterator[Misreading]:
    """The parts of a valid pattern that mean something else than in Python or PCRE."""
    in_set = False
    for token in _TOKEN.finditer(pattern):
        text, span = token[0], Span(*token.span())
        plain = f"JavaScript reads `{text}` as the letter {text[-1]}"
        match token.lastgroup:
            case "start" if not in_set:
                anchor = r"(?<![\s\S])" if "m" in flags else "^"
                yield Misreading(span, f"{plain}; write `{anchor}`", anchor)
            case "end" if not in_set:
                anchor = r"(?![\s\S])" if "m" in flags else "$"
                yield Misreading(span, f"{plain}; write `{anchor}`", anchor)
            case "bound" if not in_set:
                bound = "{0" + text[1:]
                yield Misreading(span, f"JavaScript reads `{text}` as text; write `{bound}`", bound)
            case "backspace" if not in_set:
                message = "In JSON, `\\b` is a backspace; write `\\\\b` for a word boundary"
                yield Misreading(span, message, r"\b")
            case "unicode" if "u" not in flags and "v" not in flags:
                message = f"Without the flag `u`, JavaScript reads `{text}` as text"
                yield Misreading(span, message, flag="u")
            case "letter":
                yield Misreading(span, f"{plain}; spell out what it should match")
            case "posix" if in_set:
                members = _POSIX.get(text[2:-2])
                advice = f"write `{members}`" if members else "list the characters"
                yield Misreading(span, f"JavaScript has no class `{text}`; {advice}", members)
            case "bracket" if not in_set:
                message = f"JavaScript ends the set at `{text}`; write `\\]` for the character"
                yield Misreading(span, message, text[:-1] + r"\]")
        if text in ("[", "]"):
            in_set = text == "["
        elif token.lastgroup == "bracket":
            in_set = False
