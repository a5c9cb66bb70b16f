"""Rules for the `$` placeholders: Claude Code fills in only exact forms, in only some places."""

import re
from collections.abc import Iterator, Sequence
from functools import lru_cache

from skilldesk_schemas.formats.claude_code import VARIABLES, argument_names
from skilldesk_schemas.formats.skill import Skill, read_skill
from skilldesk_schemas.syntax.decode import load
from skilldesk_schemas.syntax.nodes import Edit, Fix, Node, Span, replace, shown
from skilldesk_schemas.syntax.patterns import lazy
from skilldesk_server.lint.finding import Severity
from skilldesk_server.lint.rule import Hit, LintFile, rule
from skilldesk_server.lint.rules.skill.clients import hook_groups, is_for_claude_code
from skilldesk_server.lint.rules.skill.noise import is_example, is_shown, lead_of
from skilldesk_server.lint.rules.skill.plugin_paths import dead_paths
from skilldesk_server.lint.suggest import typo_for

_MAX_USES = 200
_USUAL_ARGUMENTS = 3
_FOLDERS = ("CLAUDE_SKILL_DIR", "CLAUDE_PLUGIN_ROOT", "CLAUDE_PLUGIN_DATA")
_NOT_FOR_HOOKS = {
    "CLAUDE_SKILL_DIR": "start from `${CLAUDE_PLUGIN_ROOT}`, which outside a plugin is the skill",
    "CLAUDE_SESSION_ID": "read `session_id` from the JSON on its standard input",
}

_NAMED = lazy(
    r"\$(?<!\\\$)(?:\{(?P<braced>[A-Za-z_]{8,30})(?::?[-?=](?P<default>(?:[^{}\n]|\{\w*\})*+))?\}"
    r"|(?P<bare>[A-Za-z_]{8,30})\b)"
)
# A guide's topic, and what its body then names. React has hooks too, and Vite plugins.
_GUIDES = (
    (
        lazy(r"(?i)\b(?:plugin|hook)s?\b"),
        lazy(r"(?:plugin|hooks|\.mcp|\.claude/settings)\.json|(?:Pre|Post)ToolUse|allowed-tools"),
    ),
    (
        lazy(
            r"(?i)\b(?:slash commands?|(?:creates?|creating|writes?|authoring|builds?) "
            r"(?:a |new |agent )*skills?|^create-(?:\w+-)?skill|^skill-creator)\b"
        ),
        lazy(r"(?:plugin|hooks|settings|\.mcp)\.json|(?i:frontmatter)"),
    ),
)
# What such a fence holds is for some other file.
_DATA_FENCE = lazy(r"\s*(?:`{3,}|~{3,}) ?(?:json[c5]?|ya?ml|toml|markdown|md)\b")
# An entry of `.mcp.json` or `hooks.json`, whatever fence it is in.
_SETTING = lazy(r'\s*"(?:command|args)": ')
# Wider than the stand-ins of a link: a plugin's examples are full of `my-tool` and `bar.sh`.
_MADE_UP = lazy(r"(?:^|/)(?:path/to|foo|bar|your|my)(?:[/._-]|$)|[_-]name\.\w+$")
_ASSIGNED = lazy(r"\b(\w++)\s?=|\bfor (\w+) in\b")
_DOLLAR_CODE = lazy(r"(?:```|~~~) ?(?:php|perl|powershell|pwsh|ps1)\b", re.IGNORECASE)
_PRICE = lazy(r"\$(?<![\\$]\$)(?=\d(?:[.,]\d|[kKMB]\b|/(?:mo|month|year|day|hour|user)\b))")
_AWK = lazy(r"\bawk [^'\r\n]{0,20}'[^'\r\n]{0,200}?(\$)(?<!\\\$)\d\b")
_CLAUDE_ONLY = lazy(
    rf"(?<!\\)\$ARGUMENTS\b|\$\{{(?:{'|'.join(VARIABLES)})\}}|(?<!\S)!(?=`[^`\s][^`\r\n]*`)"
)


@rule("placeholder", Severity.WARNING)
def placeholder(file: LintFile[Skill]) -> Iterator[Hit]:
    r"""A `$` placeholder will not be filled in, or plain text will be taken for one.

    Claude Code fills in `$ARGUMENTS` and `${CLAUDE_SKILL_DIR}`, spelt exactly so. They are not in
    the shell's environment, so `$CLAUDE_PLUGIN_ROOT` is empty and `${CLAUDE_PLUGIN_ROOT:-.}` is
    always `.`. Only a plugin's skill gets the plugin's folders. A hook in the frontmatter gets
    `CLAUDE_PLUGIN_ROOT` and `CLAUDE_PROJECT_DIR` alone, in any form. Text that only tells of a
    variable is left alone, as is a skill about writing plugins.

    Claude Code also puts the second argument in place of the `$1` of `$1.50` or
    `awk '{print $1}'`; write `\$1.50`. From `$3` up, which takes four arguments, this is `info`.
    Other targets fill in nothing, and do not run injected commands.
    No target fills in `{baseDir}`, which is `info`, as the model can often guess it.
    """
    if file.target not in (None, "claude-code"):
        yield from _unfilled(file)
    elif "$" in file.text:
        yield from _inexact(file)
        yield from _outside_plugin(file)
        yield from _in_hooks(file)
        if is_for_claude_code(file):
            yield from _accidental(file)
    at = file.text.find("{baseDir}/", file.document.body_start) if file.target else -1
    if at >= 0 and is_in_use(file, Span(at, at + 9)):
        message = "`{baseDir}` is not filled in; write the path from the skill's folder"
        yield Hit(Span(at, at + 9), message, severity=Severity.INFO)


@rule("plugin-path", Severity.WARNING)
def plugin_path(file: LintFile[Skill]) -> Iterator[Hit]:
    """A path after `${CLAUDE_PLUGIN_ROOT}/` does not exist in the plugin, or leads out of it.

    The root is the folder that holds `.claude-plugin/`, or without that the one that holds
    `skills/`. Only that folder is installed. Examples are left alone.
    """
    if "CLAUDE_PLUGIN_ROOT" not in file.text:
        return
    from skilldesk_schemas.formats.plugin import plugin_roots, rooted_paths

    paths = [each for each in rooted_paths(file.text) if not _MADE_UP.search(each.path)]
    del paths[_MAX_USES:]
    roots = plugin_roots(file.home, file.files)
    if not roots:  # For such a skill's hooks, the root is its own folder.
        roots, hooks = [file.home], _hook_commands(file)
        paths = [each for each in paths if any(hook.span.contains(each.span) for hook in hooks)]
    yield from dead_paths(file, roots, (each for each in paths if is_in_use(file, each.span)))


def is_in_use(file: LintFile[Skill], span: Span) -> bool:
    """Whether the text counts on the variable or the path here, and does not just tell of it."""
    text, skill = file.text, file.document
    if span.start < skill.body_start:
        return any(node.span.contains(span) for node in (*_grants(file), *_hook_commands(file)))
    if text[span.start - 1 : span.start] == "`" == text[span.end : span.end + 1]:
        return False
    if _teaches(text if file.kind == "skill" else load(file.home / "SKILL.md", file.files).text):
        return False
    if is_shown(file, span) or _SETTING.match(lead_of(text, span)):
        return False
    for block in skill.markdown.code_blocks:
        if block.contains(span):
            return not _DATA_FENCE.match(text, block.start)
    return not is_example(file, span)


@lru_cache(maxsize=1)
def _teaches(text: str) -> bool:
    """Whether a SKILL.md is about writing plugins, so that its variables are another plugin's."""
    skill = read_skill(text)
    about = f"{skill.name} {skill.description}"
    return any(topic.search(about) and taught.search(skill.body) for topic, taught in _GUIDES)


def uses(file: LintFile[Skill]) -> list[re.Match[str]]:
    """Each use in the body of one of Claude Code's folders, in any form."""
    found = _NAMED.finditer(file.text, file.document.body_start) if "CLAUDE_" in file.text else ()
    named = [each for each in found if _name(each) in _FOLDERS][:_MAX_USES]
    own = _own_names(file) if named else set()
    return [each for each in named if _name(each) not in own and is_in_use(file, _span(each))]


def and_more(places: Sequence[object]) -> str:
    return f" ({len(places)} places)" if places[1:] else ""


def _name(match: re.Match[str]) -> str:
    return match["braced"] or match["bare"]


def _span(match: re.Match[str]) -> Span:
    return Span(*match.span())


def _grants(file: LintFile[Skill]) -> list[Node]:
    tools = file.root.get("allowed-tools") if file.root else None
    return [tools] if tools else []


def _hook_commands(file: LintFile[Skill]) -> list[Node]:
    lists = [handlers for _, group in hook_groups(file) if (handlers := group.get("hooks"))]
    return [command for each in lists for hook in each.items if (command := hook.get("command"))]


def _own_names(file: LintFile[Skill]) -> set[str]:
    """The variables that the skill sets itself."""
    own = {name or item for name, item in _ASSIGNED.findall(file.text)}
    if _DOLLAR_CODE.search(file.text):  # There these are ordinary variables.
        own.update(("arguments", "Arguments"))
    return own.union(argument_names(file.document))


def _unfilled(file: LintFile[Skill]) -> Iterator[Hit]:
    seen = set()
    exact = _CLAUDE_ONLY.finditer(file.text, file.document.body_start)
    for match in (*exact, *uses(file)):
        written = f"${{{_name(match)}}}" if match.lastgroup else match[0]
        if written == "!" and _ends_code(file, match):
            continue
        blocks = file.document.markdown.code_blocks if written == "!" else ()
        is_quoted = any(block.contains(_span(match)) for block in blocks)  # Meant to stay so.
        if written not in seen and not is_quoted:
            seen.add(written)
            what = "runs this command" if written == "!" else f"fills in `{written}`"
            yield Hit(_span(match), f"Only Claude Code {what}", effect="leave it as written")


def _ends_code(file: LintFile[Skill], mark: re.Match[str]) -> bool:
    """Whether the backtick after it closes a code span, and so opens no command."""
    return any(span.end - mark.end() in (0, 1) for span in file.document.markdown.code_spans)


def _inexact(file: LintFile[Skill]) -> Iterator[Hit]:
    regions = [*(node.span for node in _grants(file)), (file.document.body_start, len(file.text))]
    slips: dict[tuple[str, str], list[re.Match[str]]] = {}
    for match in (each for region in regions for each in _NAMED.finditer(file.text, *region)):
        meant = _meant(match)
        if meant and meant != match[0]:
            slips.setdefault((match[0], meant), []).append(match)
    own = _own_names(file) if slips else set()
    for (written, meant), matches in slips.items():
        name, default = _name(matches[0]), matches[0]["default"]
        is_typo = name not in VARIABLES
        places = [s for s in map(_span, matches[:_MAX_USES]) if is_typo or is_in_use(file, s)]
        if name in own or not places:
            continue
        message = f"Claude Code does not fill in `{shown(written)}`{and_more(places)}"
        if is_typo:
            message += f"; did you mean `{meant}`?"
        else:
            result = "always takes the default" if default else "finds it empty"
            message += f", and the shell {result}; write exactly `{meant}`"
        # Braces alone mean the same to any shell. A default is the author's to give up.
        edits = tuple(Edit(span, meant) for span in places)
        fix = Fix(f"Write `{meant}`", edits, safe=not is_typo and default is None)
        yield Hit(places[0], message, None if default else fix)


def _meant(match: re.Match[str]) -> str | None:
    name, is_braced = _name(match), bool(match["braced"])
    if name in VARIABLES:
        if name == "CLAUDE_PROJECT_DIR":  # A default such as `.` is as good, and hooks have it.
            is_needed = not match["default"] and match.string.startswith(("/", '"/'), match.end())
            return f"${{{name}}}" if is_needed else None
        return None if name == "CLAUDE_EFFORT" else f"${{{name}}}"  # The shell has this one.
    if name.startswith("CLAUDE"):
        meant = typo_for(name, VARIABLES)
        return f"${{{meant}}}" if meant and (is_braced or meant in _FOLDERS) else None
    if name in ("arguments", "Arguments") or name.isupper():
        is_typo = len(name) <= 10 and name[0] in "aA" and typo_for(name, ["ARGUMENTS"])
        return "$ARGUMENTS" if is_typo and not (is_braced and name.islower()) else None
    return None


def _outside_plugin(file: LintFile[Skill]) -> Iterator[Hit]:
    if "${CLAUDE_PLUGIN_" not in file.text:
        return
    from skilldesk_schemas.formats.plugin import plugin_roots

    if plugin_roots(file.home, file.files):
        return
    exact = ("${CLAUDE_PLUGIN_ROOT}", "${CLAUDE_PLUGIN_DATA}")
    if places := [match for match in uses(file) if match[0] in exact]:
        yield Hit(
            _span(places[0]),
            f"This skill is in no plugin, so `{places[0][0]}` is not filled in{and_more(places)}; "
            "its own folder is `${CLAUDE_SKILL_DIR}`",
        )


def _in_hooks(file: LintFile[Skill]) -> Iterator[Hit]:
    for command in _hook_commands(file):
        for match in _NAMED.finditer(file.text, *command.span):
            if match[0] == "${CLAUDE_PLUGIN_DATA}":
                message = f"Claude Code does not run a skill's hook that has `{match[0]}`"
                yield Hit(_span(match), f"{message}; move it to the plugin's `hooks/hooks.json`")
            elif _name(match) in _NOT_FOR_HOOKS and not match["default"]:
                message = f"`{shown(match[0])}` is empty in a hook; {_NOT_FOR_HOOKS[_name(match)]}"
                yield Hit(_span(match), message)


def _accidental(file: LintFile[Skill]) -> Iterator[Hit]:
    text, start = file.text, file.document.body_start
    places = [match.start() for match in _PRICE.finditer(text, start)]
    if "awk " in text:
        places += [match.start(1) for match in _AWK.finditer(text, start)]
    declares = file.root and (file.root.entry("arguments") or file.root.entry("argument-hint"))
    takes_arguments = declares or "$ARGUMENTS" in text
    # `$5` stays as written unless a sixth argument is given.
    for at in sorted(set(places)) if takes_arguments or file.target else ():
        token = text[at : at + 2]
        is_likely = takes_arguments and int(token[1]) < _USUAL_ARGUMENTS
        yield Hit(
            Span(at, at + 2),
            f"Claude Code puts an argument in place of `{token}` when it is given "
            f"{int(token[1]) + 1} or more; write `\\{token}` to keep it",
            # Unsafe, because any other client shows the backslash.
            replace("Escape the `$`", at, at, "\\", safe=False),
            None if is_likely else Severity.INFO,
        )
