"""Rules for a plugin's `hooks/hooks.json` and `.mcp.json`."""

from collections.abc import Iterator

from skilldesk_schemas.formats.claude_code import HOOK_EVENTS
from skilldesk_schemas.formats.plugin import CLAUDE, rooted_paths
from skilldesk_schemas.syntax.nodes import Node, Parsed, Span, descendants, replace, shown
from skilldesk_schemas.syntax.patterns import lazy
from skilldesk_server.lint.finding import Severity
from skilldesk_server.lint.rule import Hit, LintFile, rule
from skilldesk_server.lint.rules.skill.plugin_paths import dead_paths
from skilldesk_server.lint.suggest import typo_for

_ROOT = "${CLAUDE_PLUGIN_ROOT}"
_PROSE = ("description", "prompt", "statusMessage", "$comment", "_comment")
# Without braces it may be meant for a shell that the server's command starts.
_INEXACT = lazy(r'(?<=")\$CLAUDE_PLUGIN_ROOT\b|\$\{CLAUDE_PLUGIN_ROOT:-([^{}"]*)\}')
_SINGLE_QUOTED = lazy(r""""(?:[\w./-]+ +)*+('\$\{CLAUDE_PLUGIN_ROOT\}[\w./-]*')""")
_SKILL_DIR = lazy(r"\$\{CLAUDE_SKILL_DIR\}|\$CLAUDE_SKILL_DIR\b")


def _part(file: LintFile[Parsed], key: str) -> Node | None:
    """The file's `hooks` or its `mcpServers`, which `.mcp.json` may hold without that key."""
    if file.root and file.path.name == ".mcp.json":
        return file.root if key == "mcpServers" else None
    return file.root.get(key) if file.root else None


def _is_claude(file: LintFile[Parsed]) -> bool:
    if file.kind == "plugin":
        return file.path.parent.name == CLAUDE
    return file.files.exists(file.home / CLAUDE)


@rule("plugin-path", Severity.WARNING)
def plugin_path(file: LintFile[Parsed]) -> Iterator[Hit]:
    """A hook or an MCP server names a file after `${CLAUDE_PLUGIN_ROOT}/` that the plugin lacks."""
    entries = (entry for node in descendants(file.root) for entry in node.entries)
    prose = [entry.node.span for entry in entries if entry.key in _PROSE]
    # A part that is a string is one of the manifest's own paths.
    parts = [part for key in ("hooks", "mcpServers", "lspServers") if (part := _part(file, key))]
    spans = [node.span for part in parts for node in (part, *part.items) if node.entries]
    paths = (
        path
        for path in rooted_paths(file.text)
        if any(span.contains(path.span) for span in spans)
        and not any(span.contains(path.span) for span in prose)
    )
    return dead_paths(file, [file.home], paths)


@rule("placeholder", Severity.WARNING)
def placeholder(file: LintFile[Parsed]) -> Iterator[Hit]:
    """A hook or an MCP server counts on a variable that Claude Code does not give it.

    A hook's shell has `CLAUDE_PLUGIN_ROOT`, which single quotes keep from it, and has no
    `CLAUDE_SKILL_DIR`. An MCP server starts without a shell, and only exactly
    `${CLAUDE_PLUGIN_ROOT}` is filled in.
    """
    if not _is_claude(file):
        return
    servers = _part(file, "mcpServers")
    for match in _INEXACT.finditer(file.text, *servers.span) if servers else ():
        fix = None if match[1] else replace(f"Write `{_ROOT}`", *match.span(), _ROOT, safe=False)
        result = "always takes the default of" if match[1] else "does not fill in"
        message = f"Claude Code {result} `{shown(match[0])}`; write exactly `{_ROOT}`"
        yield Hit(Span(*match.span()), message, fix)
    for hook in descendants(_part(file, "hooks")):
        command = hook.get("command")
        if command is None or command.kind != "string":
            continue
        if found := _SKILL_DIR.search(file.text, *command.span):
            message = f"`{found[0]}` is not set for a hook; write the path from `{_ROOT}`"
            yield Hit(Span(*found.span()), message)
        quoted = _SINGLE_QUOTED.match(file.text, *command.span)
        if quoted and " -c " not in quoted[0] and not hook.get("shell"):
            fix = replace("Use double quotes", *quoted.span(1), f'\\"{quoted[1][1:-1]}\\"')
            message = f"The shell does not fill in `{_ROOT}` in single quotes; use double quotes"
            yield Hit(Span(*quoted.span(1)), message, fix._replace(safe=False))


@rule("plugin-hooks", Severity.WARNING)
def plugin_hooks(file: LintFile[Parsed]) -> Iterator[Hit]:
    """Claude Code will not load the hooks in `hooks/hooks.json`, or an event is misspelt.

    The form is `{"hooks": {"EVENT": [{"hooks": [HOOK]}]}}`. Where `hooks` is an array, Claude
    Code refuses the whole plugin, which is an error.
    """
    root, events = file.root, _part(file, "hooks")
    if file.path.name != "hooks.json" or file.is_broken or not _is_claude(file):
        return
    form = 'write `{"hooks": {"EVENT": [{"hooks": [HOOK]}]}}`'
    if root is None or events is None:
        if not (root and root.get("modules")):
            span = root.entries[0].key_span if root and root.entries else Span(0, 0)
            yield Hit(span, f"Claude Code loads no hook from a file without `hooks`; {form}")
    elif events.kind == "array":
        message = f"`hooks` must be an object, or Claude Code will not load the plugin; {form}"
        yield Hit(Span(events.span.start, events.span.start + 1), message, None, Severity.ERROR)
    for event, span, _ in events.entries if events else ():
        if event not in HOOK_EVENTS and (meant := typo_for(event, HOOK_EVENTS)):
            fix = replace(f"Rename to `{meant}`", *span, f'"{meant}"', safe=False)
            message = f"Claude Code has no event `{shown(event)}`; did you mean `{meant}`?"
            yield Hit(span, message, fix)
