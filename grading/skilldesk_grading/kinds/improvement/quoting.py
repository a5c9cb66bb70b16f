"""Finds where a rewrite quotes the evals, and so could win without being a better skill.

An answer belongs to a case: a total, a name, a sentence. A rule holds for any case: a heading, a
command, a limit. No test of the words can always tell them apart, so an overlap has a `Weight`.
"""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from enum import IntEnum
from http import HTTPStatus
from itertools import groupby
from typing import NamedTuple

from skilldesk_schemas.formats.aliases import entries_for
from skilldesk_schemas.formats.assertions import Check, Claim, Command, Equals, Group, Matches
from skilldesk_schemas.formats.evals import Case
from skilldesk_schemas.formats.triggers import Query
from skilldesk_schemas.syntax.jsregex_analysis import Alternation, Chars, Repeat, Tree, parse
from skilldesk_schemas.syntax.nodes import descendants

Words = tuple[str, ...]

_UNSPACED = "\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff"  # Scripts with no spaces between words.
_WORD = re.compile(rf"\d+(?:,\d{{3}})*(?:\.\d+)*(?!\d)|[{_UNSPACED}]|[^\W\d_{_UNSPACED}]+")
_CHARACTER = re.compile(f"[{_UNSPACED}]")
# A number or a code, unless it names a standard or a limit.
_VALUE = re.compile(
    r"(?P<rule>\b(?:ISO|RFC|IEEE|PEP|SHA|AES|WCAG|under|over|than|most|least|within|up to)[ -]?)?"
    r"(?P<value>(?:\b[A-Z]+-)?\d+(?:[-,.:/]\d+)*)",
    re.ASCII,
)
# A round number, a year, a range, a ratio or a status is as likely in a rule.
_COMMON = re.compile(
    r"\d{1,2}0+|(?:19|20)\d\d|0\.0*[15]|\d{1,3}[-/:]\d{1,3}|128|25[56]|512|1024|2048|4096|"
    + "|".join(map(str, HTTPStatus))
)
_QUOTED = re.compile(r"(?<!\w)[\"'“‘]([^\"'“”‘’\n]+)[\"'”’](?!\w)")
_MARKUP = re.compile(r"^[-#*>`|<.\[]|:$|[(_=/\\]|\s--?\w|\w\.[a-z]|\b[a-z]+[A-Z]")
_RUN = 8  # So many words in a row are not shared by chance.
_ASSERTION = "an assertion"


class Weight(IntEnum):
    POSSIBLE = 1  # It is more likely a rule.
    LIKELY = 2
    CERTAIN = 3


class Answer(NamedTuple):
    """Words of the evals that a skill should not hold."""

    case_id: str
    source: str  # As a message names it.
    words: Words
    weight: Weight  # Of a quotation of it all.


class Quotation(NamedTuple):
    answer: Answer
    text: str  # As the rewrite has it.
    weight: Weight


def answers_of_cases(cases: Sequence[Case]) -> tuple[Answer, ...]:
    found = dict.fromkeys(
        Answer(case.id, f"{source} of case `{case.id}`", _words(text), weight)
        for case in cases
        for variant in filter(None, (case, case.tgt))
        for source, text, weight in _passages(variant)
    )
    asked_by = Counter(words for words, _ in {(each.words, each.case_id) for each in found})

    def weighed(answer: Answer) -> Answer:
        # What most cases are checked for is a convention of the skill's.
        is_shared = asked_by[answer.words] >= max(2, len(cases) / 2)
        if is_shared and answer.source.startswith(_ASSERTION):
            return answer._replace(weight=Weight(max(answer.weight - 1, Weight.POSSIBLE)))
        return answer

    return tuple(weighed(answer) for answer in found if answer.words)


def answers_of_queries(queries: Iterable[Query]) -> tuple[Answer, ...]:
    """A query of a word or two is a keyword, which a description is meant to hold."""
    return tuple(
        Answer(query.id, f"query `{query.id}`", words, _by_length(words, likely=4, certain=6))
        for query in queries
        if _length(words := _words(query.text)) >= 3
    )


def quotations(text: str, known: str, answers: Iterable[Answer]) -> list[Quotation]:
    """Those that `known` lacks, the weightiest first and one for each passage of the text."""
    text = unicodedata.normalize("NFKC", text)
    found = list(_WORD.finditer(text))
    new, old = _joined(_plain(match[0]) for match in found), _joined(_words(known))
    quoted = []
    for answer in answers:
        for words, weight in _parts(answer):
            if (at := new.find(part := _joined(words))) >= 0 and part not in old:
                first = new.count(" ", 0, at)
                start, end = found[first].start(), found[first + len(words) - 1].end()
                passage = text[start:end]
                # An address or an identifier has many parts, and is still one word.
                if words is answer.words or _is_prose(passage):
                    quoted.append(Quotation(answer, passage, weight))
                    break
    quoted.sort(key=lambda each: (-each.weight, -len(each.text)))
    return [q for n, q in enumerate(quoted) if not any(q.text in o.text for o in quoted[:n])]


def _parts(answer: Answer) -> Iterator[tuple[Words, Weight]]:
    """The whole, then each long run of its words, then each shorter one."""
    words = answer.words
    yield words, answer.weight
    for run, most in ((2 * _RUN, Weight.CERTAIN), (_RUN, Weight.LIKELY)):
        size = round(run * len(words) / _length(words))
        for start in range(len(words) - size + 1 if len(words) > size else 0):
            yield words[start : start + size], min(answer.weight, most)


def _is_prose(passage: str) -> bool:
    return len(passage.split()) >= _RUN - 2 or bool(_CHARACTER.search(passage))


def _passages(case: Case) -> Iterator[tuple[str, str, Weight]]:
    if case.prompt and _length(_words(case.prompt)) >= _RUN:
        yield "the prompt", case.prompt, Weight.LIKELY
    for holder in filter(None, (case.node, case.node.get("execution"))):
        for entry in entries_for(holder, "expected_output"):
            for node in descendants(entry.node):
                if node.kind in ("string", "number"):
                    for text, weight in _of_output(str(node.scalar)):
                        yield "the expected output", text, weight
    for assertion in case.assertions:
        if isinstance(check := assertion.check, Equals) and not check.negate:
            yield from (("the expected output", *each) for each in _of_output(check.expected))
        yield from ((_ASSERTION, *each) for each in _of_check(check))


def _of_output(text: str) -> Iterator[tuple[str, Weight]]:
    if _length(_words(text)) >= 4:
        yield text, Weight.CERTAIN
        yield from _values(text)
    else:
        yield from _of_literal(text)


def _of_check(check: Check) -> Iterator[tuple[str, Weight]]:
    """To name what is forbidden, a file to write or a tool to call is to state a rule."""
    match check:
        case Group():
            for member in check.members:
                yield from _of_check(member)
        case Matches(negate=False):
            for literal in _literals(parse(check.pattern, "")):
                yield from _of_literal(literal)
        case Command(negate=False):
            yield from _values(check.run)
        case Claim(negate=False):  # Its own words are the rule.
            yield from _values(check.text)
            for quoted in _QUOTED.findall(check.text):
                if _length(words := _words(quoted)) >= 2 and not _MARKUP.search(quoted):
                    yield quoted, _by_length(words, likely=4, certain=_RUN)


def _of_literal(text: str) -> Iterator[tuple[str, Weight]]:
    """Text that the agent's work must hold, letter for letter."""
    text, words = text.strip(), _words(text)
    yield from _values(text)
    digits = max((sum(map(str.isdigit, word)) for word in words), default=0)
    if digits >= 2 and not any(match["rule"] for match in _VALUE.finditer(text)):
        is_chance = len(words) == 1 and (digits == 2 or _COMMON.fullmatch(words[0]))
        yield text, Weight.LIKELY if is_chance else Weight.CERTAIN
    elif len("".join(words).encode()) < 4:
        return
    elif _MARKUP.search(text):
        yield text, Weight.POSSIBLE
    elif not text.islower() or len(words) > 1:  # A name or a phrase. Any text has common words.
        yield text, _by_length(words, likely=3 if text.islower() else 1, certain=_RUN)


def _values(prose: str) -> Iterator[tuple[str, Weight]]:
    for match in _VALUE.finditer(prose):
        value = match["value"]
        digits = sum(map(str.isdigit, value))
        if digits >= 3 and not match["rule"] and not _COMMON.fullmatch(value.replace(",", "")):
            is_version = value.count(".") > 1
            yield value, Weight.CERTAIN if digits > 3 and not is_version else Weight.LIKELY


def _literals(tree: Tree | None) -> Iterator[str]:
    """The runs of fixed characters in a pattern."""
    if isinstance(tree, Alternation):
        for branch in tree.branches:
            for is_fixed, parts in groupby(branch, lambda part: _character(part) is not None):
                if is_fixed:
                    yield "".join(_character(part) or "" for part in parts)
                else:
                    yield from (literal for part in parts for literal in _literals(part))
    elif tree and not isinstance(tree, Chars) and not getattr(tree, "text", "").endswith("!"):
        yield from _literals(tree.body)


def _character(part: Tree) -> str | None:
    """The one that stands for `x`, `[Xx]`, `,?` or `\\s+`."""
    chars = part.body if isinstance(part, Repeat) else part
    if not isinstance(chars, Chars) or not chars.mask:
        return None
    first = chr((chars.mask & -chars.mask).bit_length() - 1)
    if first.isspace():
        return " "
    is_one = chars.mask.bit_count() <= (1 if first.isdigit() else 2)
    return first if is_one and (chars is part or not first.isalnum()) else None


def _by_length(words: Words, likely: int, certain: int) -> Weight:
    length = _length(words)
    return Weight(1 + (length >= likely) + (length >= certain))


def _words(text: str) -> Words:
    return tuple(map(_plain, _WORD.findall(unicodedata.normalize("NFKC", text))))


def _plain(word: str) -> str:
    """`1,284.50` is `1284.5`."""
    word = word.casefold().replace(",", "")
    return word.rstrip("0").rstrip(".") if word.count(".") == 1 else word


def _length(words: Words) -> float:
    return sum(0.5 if _CHARACTER.match(word) else 1 for word in words)


def _joined(words: Iterable[str]) -> str:
    return f" {' '.join(words)} "
