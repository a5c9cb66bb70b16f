"""Finds a label's case and claim in evals.json as it is now."""

from collections.abc import Sequence
from difflib import SequenceMatcher
from functools import partial

from skilldesk_schemas.formats.assertions import Assertion, Claim
from skilldesk_schemas.formats.evals import Case
from skilldesk_schemas.formats.fingerprint import value_digest
from skilldesk_schemas.results.labels import Label
from skilldesk_server.results.rewording import is_rewording

_COMPARED = 500  # Characters of a claim.
_ALIKE = 0.5  # The share of words that a rewording keeps, if its place does not tell.


def prompt_digest(prompt: str | None) -> str:
    return value_digest(prompt)[:16]


def case_now(label: Label, cases: Sequence[Case]) -> Case | None:
    """The prompt goes before the id: a case without one is known by its position, which shifts."""

    def signs(case: Case) -> tuple[bool, bool, bool]:
        shares = any(assertion.text in label.among for assertion in case.assertions)
        prompts = (prompt_digest(each.prompt) for each in (case, case.tgt) if each)
        return label.prompt in prompts, shares, case.id == label.case

    def is_it(case: Case) -> bool:
        return sum(signs(case)) > 1 or (case.id == label.case and not case.id.isdigit())

    return max(filter(is_it, cases), key=signs, default=None)


def assertion_now(label: Label, case: Case) -> Assertion | None:
    """The same claim wherever it has moved, or else its rewording."""
    claims = [a for a in case.assertions if isinstance(a.check, Claim) and a.turn == label.turn]
    name = label.assertion.get("id") if isinstance(label.assertion, dict) else None
    found = (
        *(each for each in claims if each.check == label.claim),
        *(each for each in claims if name and each.node.string("id") == name),
        *(each for each in claims if each.text == label.text),
    )
    if found:
        return found[0]
    place = _reworded(label, [each.text for each in case.assertions])
    if place is None or (heir := case.assertions[place]) not in claims:
        return None
    return heir if is_rewording(label.text, heir.text) else None


def _reworded(label: Label, now: Sequence[str]) -> int | None:
    """The new text that is most like the label's, or else the one in its very place."""
    lost = [text for text in label.among if text not in now]
    new = [at for at, text in enumerate(now) if text not in label.among]
    blocks = SequenceMatcher(None, label.among, now, autojunk=False).get_opcodes()
    in_place = (
        first + label.position - start
        for _, start, end, first, last in blocks
        if start <= label.position < end and end - start == last - first
    )

    def likeness(old: str, at: int) -> float:
        return SequenceMatcher(None, old[:_COMPARED].split(), now[at][:_COMPARED].split()).ratio()

    def heir(old: str) -> int | None:
        best = max(new, key=partial(likeness, old), default=None)
        is_closest = best is not None and max(lost, key=lambda each: likeness(each, best)) == old
        return best if best is not None and is_closest and likeness(old, best) >= _ALIKE else None

    if label.text in lost and (alike := heir(label.text)) is not None:
        return alike
    return next((at for at in in_place if at in new and at not in map(heir, lost)), None)
