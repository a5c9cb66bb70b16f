"""What a candidate must be before any trial is spent on it, whoever wrote it."""

import json
import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from skilldesk_grading.core.text import listed, one_line
from skilldesk_grading.kinds.improvement.quoting import Answer, Weight, quotations
from skilldesk_schemas.formats.skill import Skill, read_skill

# The messages of the errors that `skilldesk check` would find, were this the text of SKILL.md.
Lint = Callable[[str], Sequence[str]]


class Objection(NamedTuple):
    message: str  # It follows the candidate's name: "quotes ...".
    refuses: bool = True  # Otherwise it is a note.
    case_id: str | None = None  # Of the case or query that it quotes.


@dataclass(frozen=True, slots=True)
class Guards:
    original: str  # The whole SKILL.md, as is each candidate.
    part: str  # `body` or `description`.
    lint: Lint
    answers: tuple[Answer, ...]  # Of every case or query, the held-out ones too.
    known: str = ""  # The skill's other text. To move a fact from there is not to quote the evals.

    def objections(self, candidate: str, *, by_author: bool = False) -> list[Objection]:
        """Refusals come first.

        A model has read the answers, and can be asked again, so a likely quotation refuses its
        text. An author may well have written the rule first, so only a certain one does.
        """
        old, new = read_skill(self.original), read_skill(candidate)
        found = list(map(Objection, self._new_errors(candidate)))
        if new.frontmatter is None:
            return found or [Objection("has no frontmatter that can be read")]
        found += map(Objection, self._changes(old, new, by_author))
        limit = Weight.CERTAIN if by_author else Weight.LIKELY
        for answer, text, weight in quotations(
            candidate, f"{self.original}\n{self.known}", self.answers
        ):
            verb = "quotes" if weight >= limit else "shares words with"
            message = f"{verb} {answer.source} (“{one_line(text, 80)}”)"
            found.append(Objection(message, weight >= limit, answer.case_id))
        if not _differ(old, new, self.part):
            so = ", so its trials can show only chance" if by_author else ""
            found.append(Objection(f"has the same {self.part} as the skill{so}", not by_author))
        return sorted(found, key=lambda each: not each.refuses)

    def rewords(self, candidate: str) -> bool:
        return _differ(read_skill(self.original), read_skill(candidate), self.part)

    def _new_errors(self, candidate: str) -> Iterator[str]:
        had = Counter(map(_without_numbers, self.lint(self.original)))
        for message in self.lint(candidate):
            had[key := _without_numbers(message)] -= 1
            if had[key] < 0:
                yield f"fails `skilldesk check` ({message.rstrip('.')})"

    def _changes(self, old: Skill, new: Skill, by_author: bool) -> Iterator[str]:
        before, after = _keys(old), _keys(new)
        if changed := [key for key in before | after if before.get(key) != after.get(key)]:
            yield f"changes {listed(changed)} in the frontmatter"
        other = "description" if self.part == "body" else "body"
        if _differ(old, new, other):  # These trials would not show what that change breaks.
            hint = f"; to test that change, use --part {other}" if by_author else ""
            yield f"changes the {other}, though only the {self.part} is being tested{hint}"


def _keys(skill: Skill) -> dict[str, str]:
    entries = skill.frontmatter.entries if skill.frontmatter else ()
    values = {entry.key: entry.node.plain() for entry in entries if entry.key != "description"}
    return {key: json.dumps(value, sort_keys=True, default=str) for key, value in values.items()}


def _differ(old: Skill, new: Skill, part: str) -> bool:
    if part == "body":
        return old.body.strip().splitlines() != new.body.strip().splitlines()
    return (old.description or "").split() != (new.description or "").split()


def _without_numbers(message: str) -> str:
    """An old error is still the same one on another line, or at another length."""
    return re.sub(r"\d[\d,]*", "", message)
