"""Tells what a text only shows from what it means, and makes one finding of a repeated fault."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator

from skilldesk_schemas.formats.skill import Skill
from skilldesk_schemas.syntax.nodes import Fix, Span, span_at
from skilldesk_schemas.syntax.patterns import lazy
from skilldesk_server.lint.rule import Hit, LintFile

_REACH = 300  # How much of a line counts. It bounds the work on a file that is one line.
_SECTION_REACH = 3000
_MAX_REPEATS = 5

# A mark stands apart from the sentence, unlike the word in "the TODO convention".
_PLANNED = lazy(
    r"(?:^[\W\d]*|[|(\[:—–.,-][\W_]{0,5})(?:TODO|TBD|WIP|FIXME)(?![\w./-])(?!\]\()"
    r"|\s(?:TODO|TBD|WIP)[*_\s]*(?:[:|)]|$)"
    r"|(?i:coming soon|not (?:yet (?:written|created)|(?:written|created) yet)"
    r"|to be (?:written|created|added)|[(|][\W_]{0,5}(?:planned|todo|to do)[\W_]{0,5}[)|])"
)
_OUTPUT = lazy(
    r"\b(?:(?:sample|example|expected) (?:\w+ )?(?:output|repl|respons|answer|report|result)"
    r"|(?:output|response|reply) (?:example|format|template)|looks? like)"
    r"|\b(?:outputs?|prints|repl(?:y|ies)|respon(?:se|ds?)|says?|answers?)(?: with)?\W*$",
    re.IGNORECASE,
)
_QUOTED = lazy(
    r"\b(?:examples?|samples?|e\.g|template|output|repl(?:y|ies)|respon(?:se|d)|say|tell the user"
    r"|assistant|good|bad|like (?:this|so))\b",
    re.IGNORECASE,
)
_EXAMPLE = lazy(
    r"\b(?:e\.g\b|eg\b|for (?:example|instance)|such as|like\b|examples?\W*:|imagine|suppose)"
    r"(?:(?!\. [A-Z]).)*$",
    re.IGNORECASE,
)
_WARNED = lazy(r"\b(?:never|avoid|don't|do not|instead of|bad|wrong)\b|❌|, not\W*$", re.IGNORECASE)
_EXAMPLE_TITLE = lazy(r"\b(?:example|sample|template)s?\b", re.IGNORECASE)
_EXAMPLE_PAGE = lazy(r"(?:^|/)examples?[./_-]|[_-]example\.", re.IGNORECASE)
_OPTIONAL = lazy(r"\b(?:if|when) (?:(?:[\w`./-]+ ){1,4}exists?|present|available)\b", re.IGNORECASE)
_FENCE = lazy(r"^[ \t>]*(?:```|~~~)", re.MULTILINE)
_HEADING = lazy(r"^#{2,6} (.*)", re.MULTILINE)


def lead_of(text: str, span: Span) -> str:
    """What stands before the span on its line."""
    return text[max(span.start - _REACH, 0) : span.start].rpartition("\n")[2]


def is_shown(file: LintFile[Skill], span: Span) -> bool:
    """Whether the span is in quoted speech or sample output, or in a row marked as still to do."""
    text = file.text
    lead, rest = lead_of(text, span), text[span.end : span.end + _REACH].partition("\n")[0]
    if _PLANNED.search(f"{lead}x{rest.rstrip()}"):
        return True
    if lead.lstrip().startswith(">"):
        lines = text[max(span.start - _SECTION_REACH, 0) : span.start].split("\n")
        while len(lines) > 1 and lines[-2].lstrip().startswith(">"):
            lines.pop()
        label, colon, _ = lines.pop().partition(":")
        intro = _last_line("\n".join(lines))
        introduces = intro.rstrip("*_ ").endswith(":") or intro.startswith(("#", "**"))
        is_labelled = colon and len(label) < 30 and _QUOTED.search(label)
        return bool(is_labelled or _OUTPUT.search(intro) or (introduces and _QUOTED.search(intro)))
    start = max(span.start - _SECTION_REACH, 0)
    fences = list(_FENCE.finditer(text, start, span.start))
    if fences and _OUTPUT.search(_last_line(text[start : fences[-1].start()])):
        part = file.document.markdown.around(span.start)
        return span_at(part.code_blocks, span.start) is not None
    is_quoted = lead.count('"') % 2 or lead.count("“") > lead.count("”")
    return bool(is_quoted and lead.endswith("](") and re.search('["”]', rest))


def is_example(file: LintFile[Skill], span: Span) -> bool:
    """Whether the words around the span call it an example. It may still name a real file."""
    text = file.text
    lead = lead_of(text, span)
    if _EXAMPLE.search(lead) or _WARNED.search(lead[-60:]):
        return True
    titles = _HEADING.findall(text, max(span.start - _SECTION_REACH, 0), span.start)
    if titles and _EXAMPLE_TITLE.search(titles[-1]):
        return True
    return is_example_page(file)


def is_example_page(file: LintFile[Skill]) -> bool:
    return bool(_EXAMPLE_PAGE.search(file.path.relative_to(file.home).as_posix()))


def is_optional(file: LintFile[Skill], span: Span) -> bool:
    """Whether its line, or the one that opens its code block, allows for the file's absence."""
    text = file.text
    rest = text[span.end : span.end + _REACH].partition("\n")[0]
    block = span_at(file.document.markdown.code_blocks, span.start)
    intro = _last_line(text[max(block.start - _REACH, 0) : block.start]) if block else ""
    return bool(_OPTIONAL.search(f"{intro}\n{lead_of(text, span)}x{rest}"))


def _last_line(text: str) -> str:
    return text.rstrip().rpartition("\n")[2].strip()[-_REACH:]


def one_per_cause(found: Iterable[tuple[str, Hit]], most: int = _MAX_REPEATS) -> Iterator[Hit]:
    """The hits, but only one where many have one cause. Its fix then mends them all.

    Each comes with the words for all that share its cause, such as "links to `docs/`".
    """
    groups: defaultdict[str, list[Hit]] = defaultdict(list)
    for cause, hit in found:
        groups[cause].append(hit)
    for cause, hits in groups.items():
        if len(hits) <= most:
            yield from hits
            continue
        first = next((hit for hit in hits if hit.fix and not hit.fix.others), hits[0])
        fix, fixes = first.fix, [hit.fix for hit in hits if hit.fix and not hit.fix.others]
        if fix and len(fixes) > 1:
            edits = tuple(edit for each in fixes for edit in each.edits)
            title = f"{fix.title}, and mend {len(fixes) - 1:,} more"
            fix = Fix(title, edits, all(each.safe for each in fixes))
        stop = "" if first.message.endswith("?") else "."
        message = f"{first.message}{stop} This file has {len(hits):,} {cause}"
        yield first._replace(message=message, fix=fix)
