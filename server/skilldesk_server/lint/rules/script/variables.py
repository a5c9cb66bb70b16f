"""A rule for Claude Code's variables in a skill's scripts."""

from collections.abc import Iterator

from skilldesk_schemas.syntax.decode import load
from skilldesk_schemas.syntax.nodes import Span
from skilldesk_schemas.syntax.patterns import lazy
from skilldesk_server.lint.finding import Severity
from skilldesk_server.lint.rule import Hit, LintFile, rule

_NAME = r"(CLAUDE_(?:SKILL_DIR|PLUGIN_ROOT|PLUGIN_DATA))\b"
_IN_SHELL = lazy(rf"(?m)^(?:[^#\n'\\]|\\.|'[^'\n]*+')*?(\$\{{?{_NAME}\}}?)")
_IN_PYTHON = lazy(rf"""(?m)^[^#\n]*?(\benviron\[["']{_NAME}["']\])""")
# The script sets the variable, has a default for it, asks whether it is set, or prints text.
_COPES = lazy(rf"""{_NAME}(?::?[-=+]|["'] (?:not )?in )|-[nz] "?\$\{{?{_NAME}|<<-? ?["'\\]""")


@rule("placeholder", Severity.WARNING)
def placeholder(file: LintFile[object]) -> Iterator[Hit]:
    """A script reads a variable such as `CLAUDE_SKILL_DIR`, which the model's shell does not have.

    Start from the script's own path, or take the folder as an argument. A script that has a
    default, or that a hook runs, is left alone.
    """
    if "CLAUDE_" not in file.text or _COPES.search(file.text):
        return
    is_python = file.path.suffix == ".py" or "python" in file.text.partition("\n")[0]
    if not is_python and file.path.suffix not in ("", ".sh", ".bash", ".zsh"):
        return
    found = (_IN_PYTHON if is_python else _IN_SHELL).search(file.text)
    if found and not _may_get(file, found[2]):
        own = "`Path(__file__).parent`" if is_python else '`$(dirname "$0")`'
        message = f"`{found[2]}` is not set when the model runs this script; start from {own}"
        yield Hit(Span(*found.span(1)), message)


def _may_get(file: LintFile[object], name: str) -> bool:
    """Whether SKILL.md passes the variable on, or a hook, which has the plugin's, may run this."""
    from skilldesk_schemas.formats.plugin import plugin_roots

    skill = load(file.home / "SKILL.md", file.files).text
    if f"{name}=" in skill or name == "CLAUDE_SKILL_DIR":
        return f"{name}=" in skill
    roots = plugin_roots(file.home, file.files)
    callers = (root / each for root in roots for each in ("hooks/hooks.json", ".mcp.json"))
    is_named = any(file.path.name in load(path, file.files).text for path in callers)
    return is_named or "\nhooks:" in skill or "hook" in file.text.lower()
