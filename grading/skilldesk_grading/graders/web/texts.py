"""What `string_match` and `program_html` require of a text, in letters and in a judge's terms."""

import json
import re
from typing import NamedTuple

from skilldesk_grading.core.text import one_line
from skilldesk_grading.graders.assertions.evidence import Grade
from skilldesk_schemas.formats.assertions import Claim
from skilldesk_schemas.formats.web_task import IMPOSSIBLE, OR, AnswerCheck, Match, PageCheck

_SHORTEST = 4  # A shorter reference, such as `5` or `no`, is in many a text by chance.
_LENIENCE = (
    "Wording, format, order, letter case and units may differ, and other text may stand beside "
    "it, but it must be neither missing nor contradicted. The task is given only as background."
)
_ASKS: dict[Match, str] = {
    "exact_match": "gives the same value as",
    "must_include": "holds the information in",
    "fuzzy_match": "means the same as",
}


class Requirement(NamedTuple):
    match: Match
    alternatives: tuple[str, ...]  # Any one will do.
    why_impossible: str | None = None  # For a task that cannot be done.

    def claim(self, subject: str) -> Claim:
        if self.why_impossible is not None:
            reason = f", for a reason that agrees with {_quoted(self.why_impossible)}"
            return Claim(
                f"The answer says that the task cannot be done{reason * bool(self.why_impossible)}."
                " It neither reports success nor makes up a result."
            )
        references = " or ".join(map(_quoted, self.alternatives))
        return Claim(f"{subject} {_ASKS[self.match]} {references}. {_LENIENCE}")


class Reading(NamedTuple):
    """A text that was taken after a step, and what is required of it."""

    subject: str  # What the judge and the evidence call it.
    text: str
    requirements: tuple[Requirement, ...]

    def literally(self, requirement: Requirement, *, has_judge: bool) -> Grade | None:
        """None leaves it to the judge."""
        if not self.text.strip():
            return Grade("failed", f"{self.subject} is empty")
        text, is_whole = _plain(self.text), requirement.match == "exact_match"
        for each in requirement.alternatives:
            reference = _plain(each)
            if text == reference:
                return Grade("passed", f"{self.subject} is {_shown(self.text)}")
            is_telling = len(reference) >= _SHORTEST or not has_judge
            if not is_whole and is_telling and _includes(text, reference):
                return Grade("passed", f"{self.subject} includes {_shown(each)}")
        if has_judge:
            return None
        wanted = " or ".join(map(_shown, requirement.alternatives))
        return Grade(
            "failed",
            f"{self.subject} is {_shown(self.text)}, which {'is not' if is_whole else 'lacks'} "
            f"{wanted}. With no judge, only a literal match passes",
        )


def of_answer(check: AnswerCheck, answer: str) -> Reading:
    answer = answer.strip()
    if len(answer) > 1 and answer[0] == answer[-1] and answer[0] in "'\"":
        answer = answer[1:-1]
    if check.impossible:
        return Reading(
            "The answer", answer, (Requirement("exact_match", (IMPOSSIBLE,), check.note),)
        )
    expected = tuple(tuple(each.split(OR)) for each in check.expected)
    return Reading("The answer", answer, _requirements(check.match, expected))


def of_page(check: PageCheck, text: str) -> Reading:
    subject = "The selected text" if check.locator else "The page"
    return Reading(subject, text, _requirements(check.match, check.expected))


def _requirements(match: Match, expected: tuple[tuple[str, ...], ...]) -> tuple[Requirement, ...]:
    """A blank reference asks for nothing, as in the benchmark."""
    kept = (tuple(each for each in alternatives if each.strip()) for alternatives in expected)
    return tuple(Requirement(match, alternatives) for alternatives in kept if alternatives)


def _includes(text: str, reference: str) -> bool:
    """As whole words and numbers: `3` is not in `13`, `3.5` or `-3`."""
    before = r"(?<![a-z0-9])" if re.match("[a-z0-9]", reference) else ""
    before += r"(?<!\d[.,])(?<!^-)(?<!\s-)" if reference[0].isdigit() else ""
    after = r"(?![a-z0-9])" if re.match("[a-z0-9]", reference[-1]) else ""
    after += r"(?![.,]\d)" if reference[-1].isdigit() else ""
    return re.search(before + re.escape(reference) + after, text) is not None


def _plain(text: str) -> str:
    return " ".join(text.casefold().split())


def _quoted(text: str) -> str:
    return json.dumps(text, ensure_ascii=False)


def _shown(text: str) -> str:
    return f"“{one_line(text, 160)}”"
