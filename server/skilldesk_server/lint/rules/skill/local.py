"""Bundled files that the text names, and that only this disk has."""

import os
from collections.abc import Iterator

from skilldesk_schemas.formats.skill import Skill, references
from skilldesk_server.lint.finding import Severity
from skilldesk_server.lint.rule import Hit, LintFile, rule
from skilldesk_server.lint.rules.skill.disk import locate

# Elsewhere, an ignored file that is only named is likelier an output or the user's own settings.
_BUNDLED = ("scripts/", "references/", "reference/", "templates/", "assets/")


@rule("local-file", Severity.WARNING)
def local_file(file: LintFile[Skill]) -> Iterator[Hit]:
    """The text leads to a file that is on this disk, but that a fresh clone will not have.

    Git ignores it, often by a broad pattern such as `lib/` or `*.csv`. Add it with `git add -f`. A
    file that was never added is reported once you have added the text that names it.
    """
    clone, seen = None, set()
    for reference in references(file.document):
        written = reference.path.removeprefix("./")
        if written in seen or not (reference.is_link or written.startswith(_BUNDLED)):
            continue
        seen.add(written)
        is_near = reference.is_link and not reference.is_rooted
        path = locate(file.path.parent if is_near else file.home, written)
        if not os.path.isfile(path) or _is_personal(path.name):
            continue
        # Imported here because many skills are a single file.
        from skilldesk_server.lint.rules.clones import Clone

        if not (clone := clone or Clone.of(file)):
            return
        if lack := clone.lack(path):
            yield Hit(reference.span, f"A fresh clone will not have this: {lack}")


def _is_personal(name: str) -> bool:
    """Whether each user is meant to make their own, so that adding it would be a mistake."""
    words = ("config", "credential", "secret", "token", "settings", "local", "cache", "cookie")
    is_data = not name.endswith((".md", ".py", ".sh", ".js", ".ts")) or ".local." in name
    return name.startswith(".") or (is_data and any(word in name.lower() for word in words))
