"""Finds a label's case and claim in evals.json as it is now."""

from collections.abc import Sequence

from skilldesk_schemas.formats.assertions import Assertion, Claim
from skilldesk_schemas.formats.evals import Case
from skilldesk_schemas.formats.fingerprint import value_digest
from skilldesk_schemas.results.labels import Label
from skilldesk_server.lsp.results.align import align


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
    """The same claim wherever it has moved, or else the one that was written in its place."""
    same = (each for each in case.assertions if each.key == (label.turn, label.claim))
    places = align(label.among, tuple(each.text for each in case.assertions))
    reworded = (
        each
        for each, place in zip(case.assertions, places, strict=True)
        if place == label.position and each.turn == label.turn and isinstance(each.check, Claim)
    )
    return next(same, None) or next(reworded, None)
