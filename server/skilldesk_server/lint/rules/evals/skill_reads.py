"""The skills that `skill-read-required` names."""

import json
from collections.abc import Iterator

from skilldesk_schemas.files import Files
from skilldesk_schemas.formats.assertions import TraceCheck
from skilldesk_schemas.formats.evals import Suite
from skilldesk_schemas.formats.layout import Layout, layout_of, skill_file_in
from skilldesk_schemas.syntax.nodes import replace, shown
from skilldesk_server.lint.discovery import discover, kind_of
from skilldesk_server.lint.finding import Severity
from skilldesk_server.lint.rule import Hit, LintFile, rule

_METHOD = "skill-read-required"


@rule("unknown-skill", Severity.WARNING)
def unknown_skill(file: LintFile[Suite]) -> Iterator[Hit]:
    """The `value` of `skill-read-required` is the folder of no skill here.

    The check can never pass, or with `negate` never fail. The skill was probably renamed. Beside
    `pdf/SKILL.md`, write `"value": "pdf"`. A skill that `--extra-skill` brings from outside the
    repository is not seen.
    """
    if _METHOD not in file.text or file.is_broken:
        return
    layout = layout_of(file.path, file.document.skill_name, file.files)
    if layout.skill_path is None:
        return
    own = layout.skill_path.parent.name
    is_known = {own: True}
    for assertion in (each for case in file.document.cases for each in case.assertions):
        check, node = assertion.check, assertion.node.get("value")
        if not (isinstance(check, TraceCheck) and check.method == _METHOD and check.value and node):
            continue
        if check.value not in is_known:
            is_known[check.value] = _exists(check.value, layout, file.files)
        if not is_known[check.value]:
            written = json.dumps(own, ensure_ascii=False)
            yield Hit(
                node.span,
                f"No skill here has the folder `{shown(check.value)}`, so this check can never "
                f"{'fail' if check.negate else 'pass'}; the skill under test is in `{own}`",
                replace(f"Change to `{shown(own)}`", *node.span, written, safe=False),
            )


def _exists(name: str, layout: Layout, files: Files) -> bool:
    assert layout.skill_path
    if (
        name.strip(".")
        and "/" not in name
        and skill_file_in(layout.skill_path.parents[1] / name, files)
    ):
        return True
    found = discover([layout.boundary])
    return any(kind_of(path) == "skill" and path.parent.name == name for path in found)
