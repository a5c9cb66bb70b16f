"""Rules for a SKILL.md body that is empty or too long."""

import re
from collections.abc import Iterator

from skilldesk_schemas.formats.skill import Skill
from skilldesk_schemas.syntax.lines import LineIndex
from skilldesk_schemas.syntax.nodes import Span
from skilldesk_server.lint.finding import Severity
from skilldesk_server.lint.rule import Hit, LintFile, rule

_MAX_LINES = 500
_MAX_TOKENS = 5000
# Bytes, not characters: a Chinese or Russian character costs more than an English one.
_BYTES_PER_TOKEN = 4
_ADVICE = "move the details to files in `references/` and link to them"


@rule("empty-body", Severity.WARNING)
def empty_body(file: LintFile[Skill]) -> Iterator[Hit]:
    """Nothing follows the frontmatter, so the skill tells the model nothing once it is chosen."""
    span = file.document.frontmatter_span
    if span is None or file.root is None or file.root.get("hooks"):
        return
    if not re.search(r"\S", file.document.body) and not file.is_broken:
        message = "The skill has no instructions; write them below this line"
        yield Hit(Span(span.end, span.end + len("---")), message)


@rule("skill-size", Severity.INFO)
def skill_size(file: LintFile[Skill]) -> Iterator[Hit]:
    """The file is over 500 lines, or its body is over about 5,000 tokens.

    The whole body enters the context whenever the skill is used, and Claude Code keeps only its
    first 5,000 tokens after compaction. A token is estimated as four bytes of UTF-8. The finding
    is on the line where the file passes the limit.
    """
    text, start = file.text.rstrip(), file.document.body_start
    body = text[start:].replace("\r\n", "\n").encode("utf-8", "replace")
    tokens = len(body) // _BYTES_PER_TOKEN
    lines = text.count("\n") + 1
    excesses, passed_at = [], []
    if lines > _MAX_LINES:
        excesses.append(f"{lines:,} lines (the advice is {_MAX_LINES})")
        passed_at.append(_MAX_LINES)
    if tokens > _MAX_TOKENS:
        estimate = -(-tokens // 100) * 100
        excesses.append(f"about {estimate:,} tokens (the advice is {_MAX_TOKENS:,})")
        within = body.count(b"\n", 0, _MAX_TOKENS * _BYTES_PER_TOKEN)
        passed_at.append(text.count("\n", 0, start) + within)
    if excesses:
        line = LineIndex(text).line_span(min(passed_at))
        yield Hit(line, f"This skill has {' and '.join(excesses)}; {_ADVICE}")
