"""Rules for the body: its size, and the `$` placeholders that Claude Code fills in."""

import re
from collections.abc import Iterator

from skilldesk_schemas.formats.claude_code import VARIABLES
from skilldesk_schemas.formats.skill import Skill
from skilldesk_schemas.syntax.lines import LineIndex
from skilldesk_schemas.syntax.nodes import Span, replace
from skilldesk_schemas.syntax.patterns import lazy
from skilldesk_server.lint.finding import Severity
from skilldesk_server.lint.rule import Hit, LintFile, rule
from skilldesk_server.lint.rules.skill.clients import is_for_claude_code
from skilldesk_server.lint.suggest import typo_for

_MAX_LINES = 500
_MAX_TOKENS = 5000
# Bytes, not characters: a Chinese or Russian character costs more than an English one.
_BYTES_PER_TOKEN = 4
_ADVICE = "move the details to files in `references/` and link to them"

_NAMED = lazy(r"\$(?<!\\\$)(?:\{([A-Za-z_]{8,30})\}|([A-Za-z_]{8,30})\b)")
_ASSIGNED = lazy(r"\b(\w++)\s?=|\bfor (\w+) in\b")
_DOLLAR_CODE = lazy(r"(?:```|~~~) ?(?:php|perl|powershell|pwsh|ps1)\b", re.IGNORECASE)
_PRICE = lazy(r"\$(?<![\\$]\$)(?=\d(?:[.,]\d|[kKMB]\b|/(?:mo|month|year|day|hour|user)\b))")
_AWK = lazy(r"\bawk [^'\r\n]{0,20}'[^'\r\n]{0,200}?(\$)(?<!\\\$)\d\b")
_CLAUDE_ONLY = lazy(
    rf"(?<!\\)\$ARGUMENTS\b|\$\{{(?:{'|'.join(VARIABLES)})\}}|(?<!\S)!(?=`[^`\s][^`\r\n]*`)"
)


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


@rule("placeholder", Severity.WARNING)
def placeholder(file: LintFile[Skill]) -> Iterator[Hit]:
    r"""A `$` placeholder will not be filled in, or plain text will be taken for one.

    Claude Code fills in `$ARGUMENTS` and `${CLAUDE_SKILL_DIR}`, spelt exactly so. It also puts
    the second argument in place of the `$1` of `$1.50` or `awk '{print $1}'`; write `\$1.50`.
    Other targets fill in nothing, and do not run injected commands.
    """
    if file.target not in (None, "claude-code"):
        yield from _unfilled(file)
    elif "$" in file.text:
        yield from _misspelt(file)
        if is_for_claude_code(file):
            yield from _accidental(file)


def _unfilled(file: LintFile[Skill]) -> Iterator[Hit]:
    seen = set()
    for match in _CLAUDE_ONLY.finditer(file.text, file.document.body_start):
        if match[0] not in seen:
            seen.add(match[0])
            what = "runs this command" if match[0] == "!" else f"fills in `{match[0]}`"
            yield Hit(Span(*match.span()), f"Only Claude Code {what}", effect="leave it as written")


def _misspelt(file: LintFile[Skill]) -> Iterator[Hit]:
    own: set[str] | None = None
    for match in _NAMED.finditer(file.text, file.document.body_start):
        meant = _meant(match[1] or match[2], is_braced=bool(match[1]))
        if meant is None or meant == match[0]:
            continue
        if own is None:
            own = {name or item for name, item in _ASSIGNED.findall(file.text)}
            if _DOLLAR_CODE.search(file.text):  # There these are ordinary variables.
                own.update(("arguments", "Arguments"))
            declared = file.root.get("arguments") if file.root else None
            own.update(re.findall(r"\w+", str(declared.plain())) if declared else ())
        if (match[1] or match[2]) not in own:
            yield Hit(
                Span(*match.span()),
                f"Claude Code does not fill in `{match[0]}`; did you mean `{meant}`?",
                replace(f"Write `{meant}`", *match.span(), meant, safe=False),
            )


def _meant(name: str, is_braced: bool) -> str | None:
    if name.startswith("CLAUDE"):
        meant = name if name in VARIABLES else typo_for(name, VARIABLES)
        # Without braces, the others are real environment variables in hooks.
        return f"${{{meant}}}" if meant and (is_braced or meant == "CLAUDE_SKILL_DIR") else None
    if name in ("arguments", "Arguments") or name.isupper():
        is_typo = len(name) <= 10 and name[0] in "aA" and typo_for(name, ["ARGUMENTS"])
        return "$ARGUMENTS" if is_typo and not (is_braced and name.islower()) else None
    return None


def _accidental(file: LintFile[Skill]) -> Iterator[Hit]:
    text, start = file.text, file.document.body_start
    places = [match.start() for match in _PRICE.finditer(text, start)]
    if "awk " in text:
        places += [match.start(1) for match in _AWK.finditer(text, start)]
    declares = file.root and (file.root.entry("arguments") or file.root.entry("argument-hint"))
    takes_arguments = declares or "$ARGUMENTS" in text
    # `$5` stays as written unless a sixth argument is given, which is rare with none expected.
    for at in sorted(set(places)) if takes_arguments or file.target else ():
        token = text[at : at + 2]
        yield Hit(
            Span(at, at + 2),
            f"Claude Code puts an argument in place of `{token}` when it is given "
            f"{int(token[1]) + 1} or more; write `\\{token}` to keep it",
            # Unsafe, because any other client shows the backslash.
            replace("Escape the `$`", at, at, "\\", safe=False),
            None if takes_arguments else Severity.INFO,
        )
