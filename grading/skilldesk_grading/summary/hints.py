"""Verdicts in the few characters that can stand before an assertion. A hover says the rest."""

from collections.abc import Mapping, Sequence

from skilldesk_grading.core.text import one_line
from skilldesk_grading.summary.labels import VERBS
from skilldesk_grading.summary.phrases import MARKS, describe_tally, joined
from skilldesk_schemas.results.verdicts import Status, Tally

_ROOM_FOR_NAMES = 24


def own_hint(counts: Tally) -> str:
    """Such as `✓ passed` for one trial, and `✗ 1/3 flaky` for several."""
    word = "unknown" if counts.status == "ungraded" else counts.status
    flaky = counts.passed and counts.failed and "flaky"
    score = _share(counts) if counts.failed else _share(counts) and describe_tally(counts, verb="")
    return joined(" ", MARKS[counts.status], score or word, flaky)


def arms_hint(arms: Sequence[tuple[str, Tally]]) -> str:
    """The other arms by name, such as `without ✗ 0/3`, or by order if their names are long."""
    if len(arms) == 1:
        [(name, counts)] = arms
        return joined(" ", one_line(name, _ROOM_FOR_NAMES), MARKS[counts.status], _share(counts))
    if sum(len(name) for name, _ in arms) <= _ROOM_FOR_NAMES:
        return " · ".join(f"{name} {MARKS[counts.status]}" for name, counts in arms)
    return joined(" ", "others", *(MARKS[counts.status] for _, counts in arms))


def conditions_hint(status: Status, statuses: Mapping[str, Status], planned: int) -> str:
    """Where an assertion has its worst `status`, of the conditions that have a result."""
    names = [name for name, each in statuses.items() if each == status]
    if len(names) == planned:
        where = "under both conditions" if planned == 2 else f"under all {planned} conditions"
    elif len(names) == 1:
        where = "as written" if names == ["src"] else f"under {names[0]}"
    else:
        where = f"under {len(names)} of {planned} conditions"
    return f"{MARKS[status]} {VERBS.get(status, 'unknown')} {where}"


def _share(counts: Tally) -> str:
    return f"{counts.passed}/{counts.graded}" if sum(counts) > 1 and counts.graded else ""
