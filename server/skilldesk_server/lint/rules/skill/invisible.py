"""Characters that the model reads and a reviewer cannot see."""

import re
import unicodedata
from collections.abc import Iterator

from skilldesk_schemas.formats.skill import Skill
from skilldesk_schemas.syntax.nodes import Span
from skilldesk_schemas.syntax.patterns import lazy
from skilldesk_schemas.syntax.problems import replace
from skilldesk_server.lint.finding import Severity
from skilldesk_server.lint.rule import Hit, LintFile, rule

_SELECTORS = r"\ufe00-\ufe0f\U000e0100-\U000e01ef"
_RUN = lazy(
    r"[\u00ad\u200b-\u200f\u2028-\u202e\u2060-\u2064\u2066-\u2069\u3164\ufeff"
    rf"\U000e0000-\U000e007f{_SELECTORS}]+"
)
# One selector picks a glyph. A joiner may follow it inside an emoji.
_SHAPING = lazy(rf"[{_SELECTORS}]?[\u200c\u200d]?|\ufe0f\ufe0f")
_FLAG = lazy(r"\U0001f3f4[\U000e0030-\U000e007a]{3,6}\U000e007f")
_DIRECTION = lazy(r"[\u200c-\u200f\u202a-\u202c\u2066-\u2069]+")
_RIGHT_TO_LEFT = lazy(r"[\u0590-\u08ff\ufb1d-\ufdff\ufe70-\ufefc]")
_UNSPACED_SCRIPT = lazy(r"[\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff]")
_DEBRIS = lazy(r"[\u00ad\u200b\u2060\ufeff]+")


@rule("invisible-character", Severity.WARNING)
def invisible_character(file: LintFile[Skill]) -> Iterator[Hit]:
    """The text holds zero-width, direction-changing or tag characters.

    They break commands that look right, and can hide instructions from whoever reviews the skill.
    The joiners and marks that emoji and scripts such as Persian, Hindi or Thai need are not
    reported.
    """
    text = file.text
    if text.isascii():
        return
    # The rules for keys and for `name` report these places.
    entries = file.root.entries if file.root else ()
    taken = [entry.node.span for entry in entries if entry.key == "name"]
    taken += [entry.key_span for entry in entries] + [problem.span for problem in file.problems]
    for run in _RUN.finditer(text):
        span = Span(*run.span())
        if _is_needed(text, span) or any(place.contains(span) for place in taken):
            continue
        first = run[0][0]
        if run[0] in ("\u2028", "\u2029") and span.start >= file.document.body_start:
            continue  # Only an older YAML parser trips on a line separator.
        what = f"U+{ord(first):04X} ({unicodedata.name(first, 'tag').lower()})"
        more = f" and {len(run[0]) - 1:,} more" if len(run[0]) > 1 else ""
        # Next to punctuation, it may be there to keep a fence or a placeholder from being read.
        in_words = re.fullmatch(
            r"\w[\w ]| \w", text[span.start - 1] + text[span.end : span.end + 1]
        )
        safe = bool(_DEBRIS.fullmatch(run[0]) and in_words)
        fix = replace("Remove the invisible text", *span, "", safe=safe)
        yield Hit(span, f"There is invisible text here: {what}{more}; remove it", fix)


def _is_needed(text: str, span: Span) -> bool:
    run = text[slice(*span)]
    before = text[span.start - 1 : span.start]
    beside = before + text[span.end : span.end + 1]
    if run == "\ufe0f" or (_SHAPING.fullmatch(run) and not beside.isascii()):
        return True
    if run == "\u200b":
        return bool(_UNSPACED_SCRIPT.search(beside))
    if _DIRECTION.fullmatch(run):
        return bool(_RIGHT_TO_LEFT.search(text, max(span.start - 200, 0), span.end + 200))
    return bool(_FLAG.fullmatch(before + run))
