"""The skill that a suite tests."""

import json
from collections.abc import Iterator

from skilldesk_schemas.files import Files
from skilldesk_schemas.formats.aliases import node_for
from skilldesk_schemas.formats.evals import Suite
from skilldesk_schemas.formats.layout import Layout, evals_for, layout_of
from skilldesk_schemas.syntax.decode import load
from skilldesk_schemas.syntax.nodes import Span, replace, shown
from skilldesk_server.lint.finding import Severity
from skilldesk_server.lint.rule import Hit, LintFile, rule
from skilldesk_server.lint.rules.dialect import is_for_another_runner


@rule("missing-skill", Severity.ERROR)
def missing_skill(file: LintFile[Suite]) -> Iterator[Hit]:
    """No SKILL.md belongs to this file, so a run has no skill to test.

    Keep `evals/` beside the SKILL.md. With `evals/` at the root of a repository of several skills,
    set `skill_name` to the name of the skill's folder. This is only `info` for a draft that is in
    no `evals/` folder, for a copy of the evals of a skill elsewhere in the repository, and for a
    file that names no skill and is written for another runner.
    """
    if file.root is None or file.is_broken or not any(c.prompt for c in file.document.cases):
        return
    layout = layout_of(file.path, file.document.skill_name, file.files)
    if layout.skill_path is not None:
        return
    name, start = node_for(file.root, "skill_name", "string"), file.root.span.start
    span, lead = name.span if name else Span(start, start + 1), "No SKILL.md belongs to these evals"
    if layout.home == file.path.parent:
        message = f"{lead}; to run them, move this file to `evals/` in the skill's folder"
        yield Hit(span, message, severity=Severity.INFO)
    else:
        is_meant = (
            _is_copy(layout, name.scalar, file.files)
            if name
            else is_for_another_runner(file.document)
        )
        yield Hit(
            span,
            f"{lead}; put one beside `evals/`, or set `skill_name` to the folder of a skill "
            "below it",
            severity=Severity.INFO if is_meant else None,
        )


def _is_copy(layout: Layout, name: str, files: Files) -> bool:
    """Whether the repository has a skill of that name, with other evals."""
    skill = layout_of(layout.boundary / "evals" / "evals.json", name, files).skill_path
    return bool(skill and skill.parent.name == name and evals_for(skill.parent, files))


@rule("skill-name-mismatch", Severity.WARNING)
def skill_name_mismatch(file: LintFile[object]) -> Iterator[Hit]:
    """`skill_name` is not the name of the skill that this file tests.

    The file was probably copied from another skill, or the skill was renamed. Beside
    `pdf/SKILL.md`, write `"skill_name": "pdf"`. It is only `info` where the name is that of a
    related skill beside it, such as `pdf-write`.
    """
    node = node_for(file.root, "skill_name", "string") if file.root else None
    if node is None or not node.scalar or any(node.span.contains(p.span) for p in file.problems):
        return
    path = layout_of(file.path, node.scalar, file.files).skill_path
    # A skill whose `name` is not its folder's is reported in its SKILL.md.
    if path is None or path.parent.name == node.scalar:
        return
    from skilldesk_schemas.formats.skill import read_skill

    name = read_skill(load(path, file.files).text).name
    if name and name != node.scalar.rpartition(":")[2]:  # A plugin's skill is `plugin:name`.
        written = json.dumps(name, ensure_ascii=False)
        fix = replace(f"Change to `{shown(name)}`", *node.span, written, safe=False)
        is_related = node.scalar.startswith(f"{name}-") and file.files.exists(
            path.parent.parent / node.scalar / "SKILL.md"
        )
        message = f"The skill's name is `{name}`, not `{shown(node.scalar)}`"
        yield Hit(node.span, message, fix, Severity.INFO if is_related else None)
