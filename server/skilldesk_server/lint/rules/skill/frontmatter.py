"""The frontmatter as a whole, and its keys: those required, unknown, or without effect."""

import re
from collections.abc import Collection, Iterator

from skilldesk_schemas.formats.claude_code import HOOK_EVENTS
from skilldesk_schemas.formats.skill import Skill
from skilldesk_schemas.syntax.decode import load
from skilldesk_schemas.syntax.lines import line_at
from skilldesk_schemas.syntax.nodes import Entry, Node, Span, find, replace
from skilldesk_schemas.syntax.yaml_reader import read_yaml
from skilldesk_schemas.validation.validate import validate
from skilldesk_server.lint.finding import Severity
from skilldesk_server.lint.respelling import rename, suggestion
from skilldesk_server.lint.rule import Hit, LintFile, rule
from skilldesk_server.lint.rules.skill.clients import (
    FRONTMATTER,
    READERS,
    client_of,
    hook_groups,
    is_unread,
    misspelt_keys,
    reads,
    text_of,
)
from skilldesk_server.lint.rules.skill.safety import quotable
from skilldesk_server.lint.rules.skill.values import lost_text
from skilldesk_server.lint.suggest import fold, is_slip, typo_for
from skilldesk_server.lint.targets.clients import CLIENTS, listed

_REQUIRED = {
    "name": "the name of the skill's folder",
    "description": "what the skill does and when to use it",
}

_GROUP = FRONTMATTER["properties"]["hooks"]["additionalProperties"]["items"]["properties"]
_HANDLER = _GROUP["hooks"]["items"]["properties"]
_NEEDED = ("type", "command", "url", "server", "tool", "prompt")  # `schema` reports their absence.
# Keys that only describe. Mending any other puts a setting into force, such as a grant of tools.
_DESCRIPTIVE = (
    "description",
    "when_to_use",
    "argument-hint",
    "license",
    "compatibility",
    "metadata",
)
# An author who sets one of these counts on it to hold the model back.
_RESTRAINTS = ("disable-model-invocation", "disallowed-tools", "hooks")


@rule("file-name", Severity.WARNING)
def file_name(file: LintFile[Skill]) -> Iterator[Hit]:
    """The file is `skill.md`, not `SKILL.md`.

    The spec's validator takes either, but clients look for the name in capitals, and miss the
    skill wherever letter case counts. It is an error for each target that does.
    """
    if file.path.name != "SKILL.md":
        message = f"Clients look for `SKILL.md` in capitals; rename `{file.path.name}`"
        yield Hit(line_at(file.text, 0), message, severity=client_of(file).lowercase_file)


@rule("frontmatter", Severity.ERROR)
def frontmatter(file: LintFile[Skill]) -> Iterator[Hit]:
    """The file does not open with YAML keys between two `---` lines.

    The first `---` must be the very first line, or clients read the whole file as body. For the
    target `claude-code`, which loads such a skill without its keys, this is a warning.
    """
    return file.reported("frontmatter")


@rule("loose-fence", Severity.WARNING)
def loose_fence(file: LintFile[Skill]) -> Iterator[Hit]:
    """A `---` of the frontmatter is indented, too long, or shares its line with other text.

    The spec's validator accepts `license: MIT---`, but a client that reads by lines finds no
    frontmatter. Put `---` on a line of its own. Even a space after the first one hides the skill
    from the installer `npx skills`, and fails the validator of Anthropic's skill-creator.
    """
    yield from file.reported("loose-fence")
    spaces = re.match(r"---([ \t]+)\r?\n", file.text)
    if spaces and not any(each.rule in ("frontmatter", "loose-fence") for each in file.problems):
        message = (
            "With a space after this `---`, the installer `npx skills` skips the skill and "
            "skill-creator refuses to package it; remove the space"
        )
        yield Hit(Span(0, spaces.end(1)), message, replace("Remove the space", *spaces.span(1), ""))


@rule("required-field", Severity.ERROR)
def required_field(file: LintFile[Skill]) -> Iterator[Hit]:
    """`name` or `description` is absent, blank, or not text.

    The open spec requires both. Of the clients, only Claude Code and Copilot CLI load a skill that
    has no description, and OpenCode and Gemini CLI drop one that has no `name`.
    """
    if file.root is None:
        return
    client = client_of(file)
    for key, advice in _REQUIRED.items():
        entry = file.root.entry(key)
        if file.is_broken and not file.root.string(key):
            continue  # Most likely what the syntax error left of it.
        if entry and entry.node.kind in ("array", "object"):
            message = f"`{key}` must be text; put its value in quotes"
            yield Hit(entry.key_span, message)
        elif key == "name" and not client.needs_name:
            continue
        elif entry is None:
            if key not in misspelt_keys(file).values():
                message = f"There is no `{key}`; add one with {advice}"
                yield Hit(Span(0, len("---")), message)
        elif (field := text_of(file, key)) and not (field.value.strip() or lost_text(file, entry)):
            yield Hit(entry.key_span, f"`{key}` is empty; write {advice}")


@rule("unknown-key", Severity.WARNING)
def unknown_key(file: LintFile[Skill]) -> Iterator[Hit]:
    """A frontmatter key or a hook event is misspelt, or no client knows it.

    Most clients pass over such a key in silence, so `allowed_tools` grants nothing; write
    `allowed-tools`. A key of your own is only `info`: move it under `metadata`, or list it under
    `own-keys` in `skilldesk.toml`. For the targets `spec` and `claude-api`, which refuse the
    skill, both are errors.
    """
    if file.root is None:
        return
    client, typos = client_of(file), misspelt_keys(file)
    refused = Severity.ERROR if client.refuses_other_keys else None
    for entry in file.root.entries:
        if entry.key in READERS or is_unread(file, entry):
            continue
        key = quotable(entry.key)
        if meant := typos.get(entry.key):
            # `arguments` takes names, so words for the user are a hint.
            is_prose = meant == "arguments" and re.search(r"[A-Z<\[]", str(entry.node.scalar or ""))
            if is_prose and entry.key == "argument" and not file.root.entry("argument-hint"):
                meant = "argument-hint"
            free = [each for each in READERS if reads(file, each) and not file.root.entry(each)]
            fix = rename(entry, meant, free, safe=_is_surely(entry, meant))
            message = f"No client reads `{key}`; did you mean {suggestion(entry.key, meant)}?"
            yield Hit(entry.key_span, message, fix if reads(file, meant) else None, refused)
        else:
            message = f"`{key}` is not a known key, and strict validators refuse it; "
            message += "move it under `metadata`"
            message += "" if refused else ", or list it under `own-keys` in `skilldesk.toml`"
            yield Hit(entry.key_span, message, severity=refused or Severity.INFO, is_habit=True)
    if reads(file, "hooks") and (hooks := file.root.get("hooks")):
        yield from _in_hooks(hooks, HOOK_EVENTS, "hook event")
        for _, group in hook_groups(file):
            # Without these keys, `schema` has reported the mapping already.
            if handlers := group.get("hooks"):
                yield from _in_hooks(group, _GROUP, "key of a hook group")
                for handler in handlers.items:
                    yield from _in_hooks(handler, _HANDLER, "key of a hook", optional_only=True)


def _is_surely(entry: Entry, meant: str) -> bool:
    """Whether to call the rename safe. A short key, a plural or an odd value may be intended."""
    written, known = fold(entry.key), fold(meant)
    if written != known and (len(known) < 9 or written.rstrip("s") == known.rstrip("s")):
        return False
    renamed = Node("object", entry.key_span, entries=[entry._replace(key=meant)])
    is_harmless = meant in _DESCRIPTIVE and is_slip(entry.key, meant)
    return is_harmless and not any(each.path for each in validate("frontmatter", renamed))


def _in_hooks(
    node: Node, known: Collection[str], what: str, optional_only: bool = False
) -> Iterator[Hit]:
    for entry in node.entries:
        key, span, _ = entry
        if key in known:
            continue
        meant = typo_for(key, known)
        message = f"`{quotable(key)}` is not a known {what}"
        if meant is None or node.entry(meant):
            yield Hit(span, f"{message}; check its spelling", severity=Severity.INFO)
        elif not optional_only or meant not in _NEEDED:
            # Unsafe, because the fix sets a dormant command running.
            fix = rename(entry, meant, [each for each in known if not node.entry(each)])
            yield Hit(span, f"{message}; did you mean {suggestion(key, meant)}?", fix)


@rule("unsupported-key", Severity.ERROR)
def unsupported_key(file: LintFile[Skill]) -> Iterator[Hit]:
    """The target does not read a key that another client does.

    The open spec and the Claude API refuse a skill with `context` or `argument-hint`. Other
    clients pass over the key: that is `info`, or a warning if the key was to restrain the model.
    With no target, any client's key is valid.
    """
    client = client_of(file)
    for key, span, _ in file.root.entries if file.root else ():
        if key not in READERS or reads(file, key):
            continue
        whose = f"`{key}` is for {listed([CLIENTS[name].title for name in READERS[key]])}"
        if client.refuses_other_keys:
            yield Hit(span, f"{whose}; remove it")
            continue
        effect = "ignore it"
        if (file.target, key) == ("codex", "disable-model-invocation"):
            if _is_hidden_from_codex(file):
                continue
            effect += " (set `policy.allow_implicit_invocation: false` in `agents/openai.yaml`)"
        severity = Severity.WARNING if key in _RESTRAINTS else Severity.INFO
        yield Hit(span, whose, severity=severity, effect=effect)


def _is_hidden_from_codex(file: LintFile[Skill]) -> bool:
    """Whether this skill's `openai.yaml` keeps it from the model, in a form that Codex reads."""
    source = load(file.home / "agents/openai.yaml", file.files)
    root, problems = read_yaml(source.text, Span(0, len(source.text)))
    allowed = find(root, "policy", "allow_implicit_invocation")
    if root is None or allowed is None or problems or source.bom:
        return False
    return allowed.scalar is False and not validate("openai", root)


@rule("conflicting-keys", Severity.WARNING)
def conflicting_keys(file: LintFile[Skill]) -> Iterator[Hit]:
    """One frontmatter key takes away the effect of another.

    `agent` and `background` count only beside `context: fork`. With both
    `disable-model-invocation: true` and `user-invocable: false`, nobody can start the skill.
    """
    root = file.root
    if root is None or file.is_broken:
        return
    context = root.get("context")
    # Any other value of `context`, or a typo in that key, has its own finding.
    is_inline = context is None or context.scalar == "inline"
    for key in ("agent", "background"):
        entry = root.entry(key)
        if (
            entry
            and is_inline
            and reads(file, key)
            and "context" not in misspelt_keys(file).values()
        ):
            yield Hit(entry.key_span, f"`{key}` has no effect without `context: fork`")
    user = root.entry("user-invocable")
    is_hidden = user and str(user.node.scalar).lower() in ("false", "no", "off", "0")
    if user and is_hidden and reads(file, user.key) and not file.document.model_invocable:
        yield Hit(
            user.key_span,
            "Neither the user nor the model can start this skill; "
            "remove this key or `disable-model-invocation`",
        )
