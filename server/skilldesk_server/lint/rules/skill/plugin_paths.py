"""Finds the paths that lead nowhere in a plugin, for every kind of file that may name one."""

import posixpath
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from pathlib import Path

from skilldesk_schemas.formats.skill import Reference
from skilldesk_schemas.syntax.nodes import Node, Span, harmless, one_of, replace
from skilldesk_schemas.syntax.patterns import lazy
from skilldesk_server.lint.finding import Severity
from skilldesk_server.lint.rule import Hit, LintFile
from skilldesk_server.lint.rules.skill.disk import is_present, likely_paths, locate, names_in

_MAX_PATHS = 200  # Each guess compares many names.
_MADE_LATER = lazy(r"(?:^|/)(?:node_modules|\.?venv|\.env|__pycache__)(?:/|$)|\.log$")
_BUILT = lazy(r"(?:^|/)(?:dist|build|target)/")  # A release may have it.
# A command that writes the file, or first asks whether it is there.
_NOT_NEEDED = lazy(
    r"""(?:[\s\d>]>|\s-o|(?:[\[!]|test) -[a-z]|\b(?:mkdir|touch|tee|rm)(?: -\w+)?)"""
    r"""\s*\\?["']?\$\S*\Z"""
)


def leaves_root(path: str) -> bool:
    return posixpath.normpath(path).partition("/")[0] == ".."


def missing(root: Path, path: str, span: Span, where: str = "the plugin") -> Hit:
    """`span` holds the path, and nothing else."""
    message = f"`{harmless(path)}` does not exist in {where}"
    if meant := likely_paths(root, path, root):
        fix = one_of([replace(f"Write `{each}`", *span, each, safe=False) for each in meant])
        return Hit(span, f"{message}; did you mean `{harmless('` or `'.join(meant))}`?", fix)
    return Hit(span, f"{message}; create it or mend the path")


def dead_paths(
    file: LintFile[object], roots: Sequence[Path], paths: Iterable[Reference]
) -> Iterator[Hit]:
    """Each of the paths, once, that none of the possible `roots` has."""
    settled = set()
    for reference in islice(paths, _MAX_PATHS):
        path, span = reference.path, reference.span
        if path in settled:
            continue
        settled.add(path)
        if _MADE_LATER.search(path) or _NOT_NEEDED.search(file.text, span.start - 60, span.start):
            continue
        if leaves_root(path):
            message = f"`{path}` is outside the plugin, so an installed copy lacks it; move it in"
            yield Hit(span, message)
        elif not any(_has(file, root, path, span) for root in roots):
            hit = missing(roots[0], path, span)
            if is_present(file.home, path, file.files):  # Written as if from the skill's folder.
                own = locate(file.home, path).relative_to(roots[0]).as_posix()
                message = f"`{path}` is in the skill's folder, not the plugin's; write `{own}`"
                hit = Hit(span, message, replace(f"Write `{own}`", *span, own, safe=False))
            elif _BUILT.search(path):
                hit = hit._replace(severity=Severity.INFO)
            yield hit


def _has(file: LintFile[object], root: Path, path: str, span: Span) -> bool:
    if is_present(root, path, file.files):
        return True
    # The name may go on after a space.
    folder, start = posixpath.split(path)
    names = (name for name in names_in(root / folder) if name.startswith(f"{start} "))
    return any(file.text.startswith(name, span.end - len(start)) for name in names)


def inside(text: str, string: Node) -> Span:
    """The span of a string's text without its quotes, or all of it if it has escapes."""
    start = text.find(string.scalar, *string.span) if string.scalar else -1
    return Span(start, start + len(string.scalar)) if start >= 0 else string.span
