"""The regular expressions of assertions. They are analysed, and never matched, here."""

import json
import re
from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

from skilldesk_schemas.formats.assertions import Matches, TraceCheck, parts_of, written_out
from skilldesk_schemas.formats.evals import Case, Suite
from skilldesk_schemas.syntax.jsregex import flags_error, misreadings, pattern_error, translated
from skilldesk_schemas.syntax.nodes import Edit, Fix, Node, Span, as_node
from skilldesk_schemas.syntax.patterns import lazy
from skilldesk_server.lint.finding import Severity
from skilldesk_server.lint.rule import Hit, LintFile, rule
from skilldesk_server.lint.rules.evals.case_cache import case_by_case

_WRITTEN = lazy(r"\\ud[89ab]..\\ud[c-f]..|\\u....|\\.|.", re.DOTALL | re.IGNORECASE)
# Slashes alone may be a path, as in `/api/` or `/src/ui`.
_LITERAL = lazy(r"/(\^.*|.*\$|[^/]+(?=/(?!ui$)[gimsu]*i[gimsu]*$))/([gimsu]{0,3})", re.DOTALL)
_error = lru_cache(maxsize=2048)(pattern_error)


class _Pattern(NamedTuple):
    node: Node
    flags_node: Node | None
    takes_flags: bool

    @property
    def text(self) -> str:
        return str(self.node.scalar)

    @property
    def flags(self) -> str:
        return str(self.flags_node.scalar) if self.flags_node else ""

    @property
    def compiles(self) -> bool:
        return not (flags_error(self.flags) or _error(self.text, self.flags))

    def span_of(self, part: Span, source: str) -> Span:
        """Where a part of the pattern stands in the file, in which it is escaped."""
        start, end = self.node.span
        starts = [each.start() for each in _WRITTEN.finditer(source, start + 1, end)]
        if len(starts) != len(self.text) + 1:
            return self.node.span
        return Span(starts[part.start], starts[part.end])

    def rewritten(self, title: str, text: str, added: str, *, safe: bool = False) -> Fix | None:
        flags = "".join(dict.fromkeys(self.flags + added))
        if not text or (added and not self.takes_flags) or flags_error(flags):
            return None
        if _error(text, flags):
            return None
        written = json.dumps(text, ensure_ascii=not text.isprintable())
        if added and self.flags_node is None:
            written += f', "flags": "{flags}"'
        edits = [Edit(self.node.span, written)]
        if added and self.flags_node:
            edits.append(Edit(self.flags_node.span, f'"{flags}"'))
        is_sound = not any(misreadings(text, flags)) and _analysis(text, flags) == (False, None)
        return Fix(title, tuple(sorted(edits)), safe and is_sound and not _LITERAL.fullmatch(text))


def _patterns(file: LintFile[Suite], case: Case) -> Iterator[_Pattern]:
    for assertion in written_out(case.assertions):
        node, check = assertion.node, assertion.check
        if isinstance(check, Matches):
            pattern, flags = node.get("pattern"), node.get("flags")
        elif isinstance(check, TraceCheck) and check.match_is_regex:
            by_value = check.method == "command-forbidden" and not check.match
            pattern, flags = node.get("value" if by_value else "match"), None
        else:
            continue
        if any(node.span.contains(problem.span) for problem in file.problems):
            continue  # Half-typed.
        if pattern and pattern.kind == "string" and (flags is None or flags.kind == "string"):
            yield _Pattern(pattern, flags, isinstance(check, Matches))


def _all_patterns(file: LintFile[Suite], case: Case) -> Iterator[_Pattern]:
    """Those of home-made checks too, as they were read. No fix can edit them."""
    yield from _patterns(file, case)
    for assertion in case.assertions:
        for check in parts_of(assertion.check) if assertion.standard else ():
            if isinstance(check, Matches):
                span = assertion.node.span
                yield _Pattern(as_node(check.pattern, span), as_node(check.flags, span), True)


@lru_cache(maxsize=2048)
def _analysis(text: str, flags: str) -> tuple[bool, Span | None]:
    """Whether it matches anything, and the part that backtracks badly."""
    # Imported here because most suites have no pattern.
    from skilldesk_schemas.syntax.jsregex_analysis import exponential_part, matches_anything, parse

    tree = parse(text, flags)
    return (matches_anything(tree, flags), exponential_part(tree)) if tree else (False, None)


@rule("invalid-regex", Severity.ERROR)
@case_by_case
def invalid_regex(file: LintFile[Suite], case: Case) -> Iterator[Hit]:
    """JavaScript would not compile this pattern, or does not know these flags.

    Patterns are JavaScript's, not Python's. Write `"pattern": "hello", "flags": "i"` for
    `(?i)hello`, and `(?<name>...)` for `(?P<name>...)`.
    """
    for pattern in _patterns(file, case):
        if pattern.flags_node and (error := flags_error(pattern.flags)):
            yield Hit(pattern.flags_node.span, f"Invalid flags: {error}")
        elif error := _error(pattern.text, pattern.flags):
            text, flags = translated(pattern.text)
            if flags and not pattern.takes_flags:
                error = "`match` takes no flags; write `[Aa]` for either letter case"
            title = f"Move `{flags}` to `flags`" if flags else "Use JavaScript's named groups"
            fix = pattern.rewritten(title, text, flags, safe=True)
            yield Hit(pattern.node.span, f"Invalid JavaScript pattern: {error}", fix)


@rule("misread-regex", Severity.WARNING)
@case_by_case
def misread_regex(file: LintFile[Suite], case: Case) -> Iterator[Hit]:
    r"""The pattern compiles, but JavaScript reads it differently from Python or PCRE.

    `\A` and `\Z` are the letters A and Z; `a{,2}`, `[[:alpha:]]` and, without the flag `u`,
    `\p{L}` are plain text; so are the slashes of `/hello/i`. Write `^total$` for `\Atotal\Z`.
    In JSON, `"\b"` is a backspace, and `"\\b"` the word boundary.
    """
    for pattern in _patterns(file, case):
        if not pattern.compiles:
            continue
        text = pattern.text
        if literal := _LITERAL.fullmatch(text):
            fix = pattern.rewritten("Remove the slashes", literal[1], literal[2])
            message = "The slashes are matched as text; leave them out, and put flags in `flags`"
            yield Hit(pattern.node.span, message, fix)
        elif found := list(misreadings(text, pattern.flags)):
            # One finding for the pattern, whose fix covers every place.
            for (start, end), _, instead, _ in reversed(found):
                text = text[:start] + (instead or text[start:end]) + text[end:]
            flag = max(each.flag for each in found)
            fix = pattern.rewritten("Write it as JavaScript does", text, flag)
            mendable = all(each.instead or each.flag for each in found)
            span = pattern.span_of(found[0].span, file.text)
            yield Hit(span, found[0].message, fix if mendable else None)


@rule("vacuous-regex", Severity.WARNING)
@case_by_case
def vacuous_regex(file: LintFile[Suite], case: Case) -> Iterator[Hit]:
    r"""The pattern matches any text, even an empty one, so it tests nothing.

    A pattern may match anywhere, so `\d*` and `yes|` always do. Write `\d+` and `yes`.
    """
    for pattern in _all_patterns(file, case):
        if pattern.text and pattern.compiles and _analysis(pattern.text, pattern.flags)[0]:
            message = "This pattern matches any text; require at least one character of it"
            yield Hit(pattern.node.span, message)


@rule("slow-regex", Severity.WARNING)
@case_by_case
def slow_regex(file: LintFile[Suite], case: Case) -> Iterator[Hit]:
    r"""The pattern can take exponential time on a text that nearly matches.

    A run ends a match after 2 seconds, and leaves the assertion ungraded. The cause is a repeated
    group that can match one text in several ways. Write `^[\w\s]+$` for `^(\w+\s*)+$`, and
    `[\s\S]*` for `(.|\s)*`.
    """
    for pattern in _all_patterns(file, case):
        if pattern.compiles:
            is_vacuous, part = _analysis(pattern.text, pattern.flags)
            if part and not is_vacuous:
                yield Hit(
                    pattern.span_of(part, file.text),
                    "This group can match one text in many ways, so a near miss may time out; "
                    "remove the inner repeat or the overlap between its alternatives",
                )
