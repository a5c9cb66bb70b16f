"""Rules for a plugin's manifest."""

import json
from collections.abc import Iterator

from skilldesk_schemas.formats.plugin import CLAUDE, listed_paths, manifest_schema
from skilldesk_schemas.syntax.nodes import Node, Parsed, Span, replace, shown
from skilldesk_schemas.validation.schemas import load_schema, shapes
from skilldesk_schemas.validation.validate import validate
from skilldesk_server.lint.finding import Severity
from skilldesk_server.lint.rule import Hit, LintFile, rule
from skilldesk_server.lint.rules import hooks
from skilldesk_server.lint.rules.skill.disk import is_present, locate, names_in
from skilldesk_server.lint.rules.skill.plugin_paths import inside, leaves_root, missing
from skilldesk_server.lint.rules.typos import typos_in

# A manifest may hold hooks and MCP servers itself.
plugin_path, placeholder = hooks.plugin_path, hooks.placeholder

_COMPONENTS = ("skills", "commands", "agents", "hooks", ".mcp.json")
_BUNDLES = (".mcpb", ".dxt")  # Packed MCP servers, which may also be given by address.
_ENDINGS = {
    "agents": (".md",),
    "hooks": (".json",),
    "lspServers": (".json",),
    "mcpServers": (".json", *_BUNDLES),
}


def _is_claude(file: LintFile[Parsed]) -> bool:
    return file.path.parent.name == CLAUDE


def _client(file: LintFile[Parsed]) -> str:
    return "Claude Code" if _is_claude(file) else "Codex"


def _refused(file: LintFile[Parsed], span: Span, message: str) -> Hit:
    message = f"{message}. {_client(file)} will not load the plugin"
    return Hit(span, message, severity=Severity.ERROR)


@rule("manifest", Severity.ERROR)
def manifest(file: LintFile[Parsed]) -> Iterator[Hit]:
    """A value in `plugin.json` has the wrong type or form, or the plugin has no `name`.

    This is an error where the client refuses the whole plugin, and a warning where it only ignores
    the value, as Claude Code does with an `author` that is not an object.
    """
    if file.is_broken:
        return
    if file.root is None:
        yield _refused(file, Span(0, 0), 'This file is empty; write `{"name": "..."}`')
        return
    for each in validate(manifest_schema(file.path), file.root):
        if each.refused:
            yield _refused(file, each.span, each.message)
        else:
            older = ", and its older releases refuse the plugin" if _is_claude(file) else ""
            older = "" if each.path[0] == "metadata" else older
            message = f"{each.message}. {_client(file)} will ignore `{each.path[0]}`{older}"
            yield Hit(each.span, message, severity=Severity.WARNING)


@rule("unknown-key", Severity.WARNING)
def unknown_key(file: LintFile[Parsed]) -> Iterator[Hit]:
    """A key looks like a typo for one that is read, as `mcp_servers` does, and is ignored."""
    found = shapes(load_schema(manifest_schema(file.path)), file.root) if file.root else ()
    # `authors` and `licenses` are other ecosystems' words, and hold lists.
    return (t.report() for t in typos_in(found) if t.entry.key != f"{t.meant}s")


@rule("manifest-path", Severity.WARNING)
def manifest_path(file: LintFile[Parsed]) -> Iterator[Hit]:
    """A path in `plugin.json` is missing, leaves the plugin, or does not begin with `./`.

    Paths start at the plugin's root, the folder that holds `.claude-plugin/`. Claude Code refuses
    the whole plugin for a path without `./`, a folder under `agents`, or `hooks` that are no
    `.json` file, so those are errors. Otherwise the client loads the plugin without that part.
    """
    for key, node in listed_paths(file.root, file.path.parent.name):
        path = node.scalar
        if (key, path) == ("skills", ".") or (path.endswith(_BUNDLES) and "://" in path):
            continue
        span = inside(file.text, node)
        if not path.startswith("./"):
            yield _unanchored(file, node)
        elif _is_claude(file) and not path.endswith(_ENDINGS.get(key, "")):
            message = f"`{key}` takes the path of each `{_ENDINGS[key][0]}` file"
            yield _refused(file, span, f"{message}, not `{shown(path)}`")
        elif leaves_root(path):
            message = f"`{shown(path)}` is outside the plugin, so {_client(file)} will not load it"
            yield Hit(span, f"{message}; move it in")
        elif not is_present(file.home, path, file.files):
            hit = missing(file.home, path, span)
            yield hit._replace(fix=None) if span == node.span else hit
        elif key == "skills" and locate(file.home, path).is_file():
            folder = path.rpartition("/")[0]
            fix = replace(
                "Name the folder",
                *node.span,
                json.dumps(f"{folder}/", ensure_ascii=False),
                safe=False,
            )
            # Claude Code searches `skills/` whatever the manifest lists.
            if _is_claude(file) and folder.rpartition("/")[0] == "./skills":
                message = "`skills` takes folders, so this entry has no effect"
                yield Hit(span, message, fix, Severity.INFO)
            else:
                yield Hit(span, "`skills` takes folders, so this file is not loaded", fix)


def _unanchored(file: LintFile[Parsed], node: Node) -> Hit:
    path = node.scalar.replace("\\", "/").removeprefix("${CLAUDE_PLUGIN_ROOT}/").removeprefix("./")
    fix, remedy = None, "start at the plugin's root and stay within it"
    if path and not path.startswith(("/", "~", "$")) and not leaves_root(path):
        # Unsafe, since a part that was passed over is then loaded.
        fix = replace(
            f"Write `./{path}`", *node.span, json.dumps(f"./{path}", ensure_ascii=False), safe=False
        )
        remedy = f"write `./{shown(path)}`"
    message = f"A path must begin with `./`; {remedy}"
    if _is_claude(file):
        return _refused(file, inside(file.text, node), message)._replace(fix=fix)
    return Hit(inside(file.text, node), f"{message}. Codex will ignore it", fix)


@rule("misplaced-component", Severity.WARNING)
def misplaced_component(file: LintFile[Parsed]) -> Iterator[Hit]:
    """A plugin's `skills/`, `commands/`, `agents/`, `hooks/` or `.mcp.json` is beside the manifest.

    Clients look for these at the plugin's root, one folder up from `plugin.json`, unless the
    manifest gives their path.
    """
    folder = file.path.parent
    for name in sorted(names_in(folder).intersection(_COMPONENTS)):
        is_listed = f"{folder.name}/{name}" in file.text or f'{folder.name}/"' in file.text
        if not is_listed and not (folder / name).is_symlink():
            start = file.root.span.start if file.root else 0
            yield Hit(
                Span(start, min(start + 1, len(file.text))),
                f"{_client(file)} does not look in `{folder.name}/{name}`; "
                f"move `{name}` up to the plugin's root",
            )
