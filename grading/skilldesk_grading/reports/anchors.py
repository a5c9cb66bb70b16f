"""The names of places in a report. A link such as `report.html#case-refund` outlasts a rewrite."""

import re

from skilldesk_schemas.formats.fingerprint import value_digest
from skilldesk_schemas.results.run import TrialKey

_PLAIN = re.compile(r"\w+(-\w+)*", re.ASCII)  # Never two dashes, which join the parts.


def case_anchor(case_id: str) -> str:
    return f"case-{_part(case_id)}"


def row_anchor(case_id: str, condition: str, place: int) -> str:
    """An assertion in a case's grid. `place` counts from 0, through its rows and then its tests."""
    return f"{_under(case_id, condition)}--assertion-{place + 1}"


def round_anchor(key: TrialKey) -> str:
    """The trials with one number, which stand side by side."""
    return f"{_under(key.case_id, key.condition)}--trial-{key.number}"


def trial_anchor(key: TrialKey) -> str:
    """One arm's trial."""
    return f"{round_anchor(key)}--{_part(key.arm)}"


def _under(case_id: str, condition: str) -> str:
    return case_anchor(case_id) + ("" if condition == "src" else f"--{condition}")


def _part(name: str) -> str:
    return name if len(name) <= 60 and _PLAIN.fullmatch(name) else value_digest(name)[:12]
