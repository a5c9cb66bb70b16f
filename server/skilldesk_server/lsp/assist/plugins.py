"""Where the paths in and around a plugin lead: from its root, and in `agents/openai.yaml`."""

import os
from collections.abc import Iterator
from pathlib import Path

from skilldesk_schemas.formats.plugin import listed_paths, plugin_roots, rooted_paths
from skilldesk_schemas.syntax.nodes import Span, find
from skilldesk_server.lint.rules.skill.plugin_paths import inside
from skilldesk_server.lsp.assist.source import Source


def roots_of(source: Source) -> list[Path]:
    """What `${CLAUDE_PLUGIN_ROOT}` may stand for in this file."""
    home = source.home
    return plugin_roots(home, source.files) if home else []


def plugin_files(source: Source) -> Iterator[tuple[Span, Path]]:
    """Each such path that leads to a file, with that file."""
    for span, written, bases in _written(source):
        paths = (Path(os.path.normpath(base / written)) for base in bases)
        if path := next(filter(os.path.isfile, paths), None):
            yield span, path


def _written(source: Source) -> Iterator[tuple[Span, str, list[Path]]]:
    if rooted := list(rooted_paths(source.text)):
        roots = roots_of(source)
        yield from ((each.span, each.path, roots) for each in rooted)
    if source.kind not in ("plugin", "openai") or not source.path or not (home := source.home):
        return
    if source.kind == "plugin":
        nodes = [node for _, node in listed_paths(source.root, source.path.parent.name)]
    else:
        icons = (find(source.root, "interface", key) for key in ("icon_small", "icon_large"))
        nodes = [node for node in icons if node and node.kind == "string"]
    for node in nodes:
        for written in (node.scalar, f"{node.scalar}/SKILL.md"):  # An editor cannot open a folder.
            yield inside(source.text, node), written, [home]
