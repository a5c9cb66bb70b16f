"""Whether a bare path such as `scripts/build.sh` is the skill's own, or another project's."""

import os

from skilldesk_schemas.formats.skill import Reference, Skill
from skilldesk_schemas.syntax.nodes import span_at
from skilldesk_schemas.syntax.patterns import lazy
from skilldesk_server.lint.rule import LintFile
from skilldesk_server.lint.rules.skill.disk import locate, names_in
from skilldesk_server.lint.rules.skill.noise import lead_of

_REACH = 1000
_PROGRAM = r"\b(?:python[\d.]*|(?:ba|z)?sh|node|bun|deno|tsx|ruby|perl|pwsh|Rscript|run|source|cat)"
_COMMAND = lazy(rf"{_PROGRAM}(?: +-[\w-]+)* +[\"']?$")
_POINTED_TO = lazy(
    r"(?i)\b(?:see|read|refer to|consult|load|follow|run|execute|call|use|open|copy|bundled)"
    r"(?: the)?(?: script| template| file)?[\s:`*]*$"
)
# The first thing in a list's item, a table's cell or a heading, or what a short label names.
_LISTED = lazy(r"(?:^\s*(?:[-*+]|\d+\.|#+) |\||^[\w *-]{1,40}:)[\s*`]*$")
_OF_A_SITE = lazy(r"\.(?:[jt]sx?|s?css)$")
_DEMANDED = lazy(r"(?i)\b(?:must (?:contain|have)|requires?|missing|move (?:\w+ )?to)[\s`*]*\Z")
_MOVES_AWAY = lazy(r"""\b(?:cd|pushd) (?!.*(?i:skill|baseDir))|\bgit clone """)
_IMAGINING_PAGE = lazy(r"(?i)(?:^|/)(?:examples?[/_-]|roadmap)|[_-](?:example|template)s?\.")


def is_the_skills(file: LintFile[Skill], path: Reference) -> bool:
    """Whether the text gives evidence of that. Any project may have `scripts/` and `assets/`."""
    text, start = file.text, path.span.start
    parent, lead = locate(file.home, path.path).parent, lead_of(text, path.span)
    is_reference = path.path.removeprefix("./").startswith("reference")
    if _IMAGINING_PAGE.search(file.path.as_posix().removeprefix(file.home.as_posix())):
        return False
    if block := span_at(file.document.markdown.around(start).code_blocks, start):
        # In other places it is an argument, a setting or a string in the user's code.
        is_used = _COMMAND.search(lead) or not lead.strip(" \t$-")
        is_elsewhere = _MOVES_AWAY.search(text, max(block.start, start - _REACH), start)
        return bool(is_used and not is_elsewhere and os.path.isdir(parent))
    if _POINTED_TO.search(lead) or _COMMAND.search(lead):
        return is_reference or os.path.isdir(parent)
    if _LISTED.search(lead):
        suffix = os.path.splitext(path.path)[1]
        if _OF_A_SITE.search(suffix):
            return any(name.endswith(suffix) for name in names_in(parent))
        return is_reference or os.path.isdir(parent)
    # Few projects but skills have `references/`, so there any plain mention counts.
    is_foreign = lead.endswith('"') or _DEMANDED.search(text, max(start - 40, 0), start)
    return is_reference and not is_foreign and os.path.isdir(parent)
