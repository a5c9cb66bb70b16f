"""Python and PCRE regex syntax that JavaScript reads differently, with JavaScript's equivalents."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from skilldesk_schemas.syntax.nodes import Span
from skilldesk_schemas.syntax.patterns import lazy

_TOKEN = lazy(
    r"(?P<start>\\A)|(?P<end>\\[Zz])|(?P<bound>\{,[0-9]+\})|(?P<backspace>\x08)"
    r"|(?P<unicode>\\[pP]\{[\w=]+\}|\\u\{[0-9a-fA-F]+\})|(?P<letter>\\[aehGKNQRUX])"
    r"|(?P<posix>\[:[a-z]+:\])|(?P<bracket>\[\^?\](?=[^\[\]\\]*\]))|\\.|[\[\]]",
    re.DOTALL,
)
_PYTHON_GROUP = lazy(r"\\.|\[(?:[^\]\\]|\\.)*\]|(\(\?P<)|\(\?P=(\w+)\)", re.DOTALL)
_POSIX = {"alpha": "a-zA-Z", "digit": "0-9", "alnum": "a-zA-Z0-9", "space": r"\s"}
_POSIX |= {"upper": "A-Z", "lower": "a-z", "xdigit": "0-9a-fA-F", "blank": r" \t"}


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
