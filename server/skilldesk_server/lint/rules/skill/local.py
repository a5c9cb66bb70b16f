"""Bundled files that the text names, and that only this disk has."""

import os
import re
from collections.abc import Iterator
from pathlib import Path
from urllib.parse import unquote

from skilldesk_schemas.files import repository_root
from skilldesk_schemas.formats.skill import Skill
from skilldesk_schemas.syntax.nodes import Span
from skilldesk_schemas.syntax.patterns import lazy
from skilldesk_server.lint.finding import Severity
from skilldesk_server.lint.rule import Hit, LintFile, rule

# Elsewhere, an ignored file that is only named is likelier an output or the user's own settings.
_BUNDLED = ("scripts", "references", "reference", "templates", "assets")
_LINK = lazy(r"\](?:\(|: )<?+((?<=<)[^>\n#:]++(?=[>#])|[^\s)#:]++(?!:))")


@rule("local-file", Severity.WARNING)
def local_file(file: LintFile[Skill]) -> Iterator[Hit]:
    """The text leads to a file that is on this disk, but that a fresh clone will not have.

    Git ignores it, often by a broad pattern such as `lib/` or `*.csv`. Add it with `git add -f`. A
    file that was never added is reported once you have added the text that names it.
    """
    if not (root := repository_root(Path(os.path.realpath(file.home)))):
        return
    named = _named(file)
    real = [p for p in named if os.path.isfile(p) and not _is_personal(os.path.basename(p))]
    if not real:
        return
    # Imported here because many skills are a single file.
    from skilldesk_server.lint.rules.clones import Clone

    clone = Clone(file, root)
    for path in real:
        if lack := clone.lack(Path(path)):
            yield Hit(named[path], f"A fresh clone will not have this: {lack}")


def _named(file: LintFile[Skill]) -> dict[str, Span]:
    """Each path with its first place. The disk decides which are real, so nothing is parsed."""
    named: dict[str, Span] = {}
    text, start, near = file.text, file.document.body_start, str(file.path.parent)
    for found in _LINK.finditer(text, start):
        path = os.path.join(near, unquote(found[1]))
        named.setdefault(os.path.normpath(path), Span(*found.span(1)))
    for folder in (name for name in _BUNDLED if f"{name}/" in text):
        for found in re.finditer(rf"{folder}/[\w./-]*\w", text):
            path = f"{file.home}/{found[0]}"
            named.setdefault(os.path.normpath(path), Span(*found.span()))
    return named


def _is_personal(name: str) -> bool:
    """Whether each user is meant to make their own, so that adding it would be a mistake."""
    words = ("config", "credential", "secret", "token", "settings", "local", "cache", "cookie")
    is_data = not name.endswith((".md", ".py", ".sh", ".js", ".ts")) or ".local." in name
    return name.startswith(".") or (is_data and any(word in name.lower() for word in words))
