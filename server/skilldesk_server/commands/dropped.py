"""What a suite asks for and a run will not do. The run says so, in the linter's words."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

from skilldesk_grading.core.errors import InvalidInput, Place
from skilldesk_grading.core.plan import Note, Plan
from skilldesk_grading.core.text import counted
from skilldesk_schemas.formats.evals import Suite
from skilldesk_server.commands.targets import located
from skilldesk_server.lint.engine import Checked

_RULES = ("ignored-key", "unknown-key", "schema", "ambiguous-fixture", "unreachable-mock")
_SHOWN = 8


def with_dropped_notes(plans: Sequence[Plan], suites: Sequence[Checked]) -> list[Plan]:
    """Suites of one author share their habits, so a message is given only at its first place."""
    checked = {each.path: each for each in suites}
    found = [_dropped(plan, checked[plan.source]) for plan in plans]
    counts = Counter(message for each in found for message, _ in each)
    noted = []
    for plan, each in zip(plans, found, strict=True):
        notes = []
        for message, at in each:
            if count := counts.pop(message, 0):
                more = (
                    f" The same goes for {counted(count - 1, 'other place')}." if count > 1 else ""
                )
                notes.append(Note(f"{at}{more}", (), at.brief + more, at.place))
        if (rest := len(notes) - _SHOWN) > 0:
            text = f"`skilldesk check` shows {rest} more such findings."
            notes[_SHOWN:] = [Note(text, place=Place(plan.source))]
        noted.append(replace(plan, notes=(*plan.notes, *notes)))
    return noted


def _dropped(plan: Plan, checked: Checked) -> list[tuple[str, InvalidInput]]:
    """Each finding's message, and the same with its place."""
    ids = {trial.key.case_id for trial in plan.trials}
    cases = checked.document.cases if isinstance(checked.document, Suite) else ()
    others = [case.node.span for case in cases if case.id not in ids]
    # A key is reported once a file, so its finding in another case may stand for one that runs.
    keys = {entry.key for case in cases if case.id in ids for entry in case.node.entries}
    findings = [
        finding
        for finding in checked.findings
        if finding.rule in _RULES
        and (
            not any(span.contains(finding.span) for span in others)
            or (finding.rule == "ignored-key" and checked.text[slice(*finding.span)][1:-1] in keys)
        )
    ]
    return list(zip((each.message for each in findings), located(checked, findings), strict=True))
