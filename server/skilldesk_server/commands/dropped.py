"""What a suite asks for and a run will not do. The run says so, in the linter's words."""

from skilldesk_grading.core.plan import Note, Plan
from skilldesk_schemas.files import Files
from skilldesk_schemas.formats.evals import Suite
from skilldesk_server.commands.targets import located
from skilldesk_server.lint.engine import check_file

_RULES = ("ignored-key", "unknown-key", "schema", "ambiguous-fixture", "unreachable-mock")
_SHOWN = 8


def dropped_notes(plan: Plan, files: Files) -> list[Note]:
    checked, ids = check_file(plan.source, files), {trial.key.case_id for trial in plan.trials}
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
    lines = located(checked, findings[:_SHOWN])
    if len(findings) > _SHOWN:
        lines.append(f"`skilldesk check` lists {len(findings) - _SHOWN} more such findings.")
    return list(map(Note, lines))
