"""A plugin: where its root is, and the paths that start there."""

from collections.abc import Iterator
from pathlib import Path

from skilldesk_schemas.files import Files, repository_root
from skilldesk_schemas.formats.skill import Reference
from skilldesk_schemas.syntax.nodes import Node, Span, find
from skilldesk_schemas.syntax.patterns import lazy
from skilldesk_schemas.validation.schemas import SchemaName

CLAUDE, CODEX = ".claude-plugin", ".codex-plugin"  # The folders that hold a manifest.

_PATH_KEYS = {
    CLAUDE: "skills commands agents workflows outputStyles hooks mcpServers lspServers",
    CODEX: "skills hooks mcpServers apps "
    "interface.composerIcon interface.logo interface.logoDark interface.screenshots",
}
# The root may be in quotes of its own, which JSON escapes. A template or a glob is no path.
_ROOTED = lazy(
    r"""\$(?:\{CLAUDE_PLUGIN_ROOT(?::?-[^{}\s]*+)?\}|CLAUDE_PLUGIN_ROOT)(?:\\?["'])?"""
    r"/([\w./@+-]++)(?![${<\[…%]|\*(?!\*))"
)


def plugin_roots(folder: Path, files: Files) -> list[Path]:
    """What `${CLAUDE_PLUGIN_ROOT}` may be for the skill in `folder`, the likeliest first.

    A plugin needs no manifest, so whatever holds a `skills` folder may be one.
    """
    roots: list[Path] = []
    for root in (folder, *folder.parents):
        if files.exists(root / CLAUDE) or files.exists(root / CODEX):
            is_marketplace = not files.exists(root / CLAUDE / "plugin.json")
            return list(dict.fromkeys([*roots, root] if is_marketplace else [root, *roots]))
        if folder.is_relative_to(root / "skills"):
            if root.name.startswith("."):  # As `.claude/skills`: a plugin's only if it says so.
                from skilldesk_schemas.formats.bundle import plugin_root

                listing = plugin_root(folder, repository_root(folder) or folder, files)
                return [listing] if listing else roots
            roots.append(root)
        if files.exists(root / ".git"):
            break
    return roots


def rooted_paths(text: str) -> Iterator[Reference]:
    """Each path that is written after `${CLAUDE_PLUGIN_ROOT}/`, in any kind of file."""
    for match in _ROOTED.finditer(text) if "CLAUDE_PLUGIN_ROOT" in text else ():
        path = match[1] if match[1].endswith("..") else match[1].rstrip(".")
        if path and "..." not in path and not path.startswith("/"):
            yield Reference(path, Span(match.start(1), match.start(1) + len(path)), False, True)


def listed_paths(manifest: Node | None, folder: str) -> Iterator[tuple[str, Node]]:
    """Each path in the manifest that lies in `folder`, with its key."""
    for key in _PATH_KEYS[folder].split():
        if value := find(manifest, *key.split(".")):
            yield from ((key, each) for each in (value, *value.items) if each.kind == "string")


def manifest_schema(path: Path | None) -> SchemaName:
    return "codex-plugin" if path and path.parent.name == CODEX else "plugin"
