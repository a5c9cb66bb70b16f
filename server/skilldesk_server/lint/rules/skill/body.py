"""Rules for the body: its size, and examples that Claude Code takes for commands."""

import re
from collections.abc import Iterator

from skilldesk_schemas.formats.claude_code import INJECTED
from skilldesk_schemas.formats.skill import Skill
from skilldesk_schemas.limits import BYTES_PER_TOKEN
from skilldesk_schemas.syntax.lines import LineIndex
from skilldesk_schemas.syntax.nodes import Edit, Fix, Span, shown
from skilldesk_server.lint.finding import Severity
from skilldesk_server.lint.rule import Hit, LintFile, rule

_MAX_LINES = 500
_MAX_TOKENS = 5000
_MAX_COMMANDS = 200
_ADVICE = "move the details to files in `references/` and link to them"
# A fence of nothing but a command, which is there to hold what the command prints.
_FOR_OUTPUT = r"(?:`{3,}|~{3,}) ?(?:diff|json|yaml|log)\s+!`[^`]+`\s+(?:`{3,}|~{3,})"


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
    tokens = len(body) // BYTES_PER_TOKEN
    lines = text.count("\n") + 1
    excesses, passed_at = [], []
    if lines > _MAX_LINES:
        excesses.append(f"{lines:,} lines (the advice is {_MAX_LINES})")
        passed_at.append(_MAX_LINES)
    if tokens > _MAX_TOKENS:
        estimate = -(-tokens // 100) * 100
        excesses.append(f"about {estimate:,} tokens (the advice is {_MAX_TOKENS:,})")
        within = body.count(b"\n", 0, _MAX_TOKENS * BYTES_PER_TOKEN)
        passed_at.append(text.count("\n", 0, start) + within)
    if excesses:
        line = LineIndex(text).line_span(min(passed_at))
        yield Hit(line, f"This skill has {' and '.join(excesses)}; {_ADVICE}")


@rule("injected-example", Severity.WARNING)
def injected_example(file: LintFile[Skill]) -> Iterator[Hit]:
    r"""Claude Code runs what looks like an example of an injected command.

    It runs each `` !`command` `` of the body before the model reads the skill, even in a code
    block, in double backticks or in an HTML comment. If the command fails or is not permitted, the
    skill does not start. Write `\!` to keep it as text, or move the example to a bundled file.
    """
    text, skill = file.text, file.document
    if file.target not in (None, "claude-code") or not ("!`" in text or "```!" in text):
        return
    found = list(INJECTED.finditer(text, skill.body_start))
    if not found:
        return
    quoted = [*skill.markdown.code_blocks, *skill.markdown.code_spans]
    quoted = [span for span in quoted if not re.fullmatch(_FOR_OUTPUT, text[slice(*span)].strip())]
    comments = re.finditer(r"<!--(?<!`<!--).*?(-->|\Z)", text, re.DOTALL)
    quoted += [Span(*each.span()) for each in comments if each[1]]
    examples = [match for match in found[:_MAX_COMMANDS] if _is_quoted(match, quoted)]
    if examples:
        first, places = examples[0], [match.start() for match in examples if match[2]]
        more = f", and {len(examples) - 1} more" if examples[1:] else ""
        edits = tuple(Edit(Span(at, at), "\\") for at in places)
        remedy = "write `\\!`" if edits else "move it to a bundled file"
        yield Hit(
            Span(*first.span()),
            f"Claude Code runs `{shown(first[first.lastindex or 0])}`{more} as it loads the skill, "
            f"even when quoted like this; if this is an example, {remedy}",
            Fix("Escape the `!`, so that nothing runs", edits, safe=False) if edits else None,
        )


def _is_quoted(command: re.Match[str], quoted: list[Span]) -> bool:
    # A fence that opens with `!` is a code block itself, and is quoted only within another.
    around = (span for span in quoted if span.contains(Span(*command.span())))
    return any(
        command[2] or command.string[span.start : command.start()].strip() for span in around
    )
