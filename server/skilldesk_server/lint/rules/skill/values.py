"""Frontmatter values that are over a client's limit, or that YAML does not load as written."""

import re
from collections.abc import Iterator

from skilldesk_schemas.formats.claude_code import MAX_LISTING
from skilldesk_schemas.formats.skill import Skill
from skilldesk_schemas.syntax.nodes import Entry, Fix, Span, replace
from skilldesk_schemas.syntax.patterns import lazy
from skilldesk_schemas.syntax.yaml_text import quoted
from skilldesk_server.lint.finding import Severity
from skilldesk_server.lint.rule import Hit, LintFile, rule
from skilldesk_server.lint.rules.skill.clients import Field, client_of, is_unread, reads, text_of
from skilldesk_server.lint.rules.skill.safety import quotable

MAX_DESCRIPTION_CHARS = 1024
_MAX_COMPATIBILITY_CHARS = 500
_TAG = re.compile(r"</?[A-Za-z][^<>]*>")

_COMMENT = lazy(r"([ \t]+)(#[^\r\n]*)")
_REMARK = lazy(r"#+\s*(?:TODO|FIXME|NOTE|noqa|skilldesk|[\w-]+[ -](?:disable|ignore)|[\w-]+:)")
_PROSE_KEYS = ("description", "when_to_use", "compatibility", "argument-hint", "short-description")


@rule("description-length", Severity.ERROR)
def description_length(file: LintFile[Skill]) -> Iterator[Hit]:
    """`description` is longer than 1,024 characters, so clients refuse it or cut it.

    Characters are code points, counted after YAML has folded the lines. The line end that closes
    a `|` or `>` block counts too; `|-` and `>-` leave it out. Claude Code cuts `description` and
    `when_to_use` together at 1,536. Of the clients, only Copilot CLI drops the skill.
    """
    field = text_of(file, "description")
    size = len(field.value) if field else 0
    limit = MAX_LISTING if file.target == "claude-code" else MAX_DESCRIPTION_CHARS
    if field and size > limit:
        yield _too_long(file, "description", field, limit, client_of(file).long_description)
        return
    more = text_of(file, "when_to_use")
    if more and reads(file, "when_to_use") and size + len(more.value) > MAX_LISTING:
        excess = more.value[MAX_LISTING - size :]
        yield Hit(
            _tail(file.text, more.node.span, excess),
            f"Claude Code shows only {MAX_LISTING:,} characters of `description` and "
            f"`when_to_use` together; cut {len(excess):,}",
            severity=Severity.WARNING,
        )


@rule("compatibility-length", Severity.ERROR)
def compatibility_length(file: LintFile[Skill]) -> Iterator[Hit]:
    """`compatibility` is longer than the open spec's 500 characters.

    Move the details to the body. For a target that does not act on the key, this is a warning.
    The target `spec` refuses an empty value too.
    """
    field = text_of(file, "compatibility")
    entry = file.root.entry("compatibility") if file.root else None
    if file.target == "spec" and entry and field and not field.value.strip():
        if not lost_text(file, entry):
            yield Hit(entry.key_span, "`compatibility` is empty; fill it in, or remove the key")
        return
    if field and len(field.value) > _MAX_COMPATIBILITY_CHARS:
        severity = client_of(file).long_compatibility
        yield _too_long(file, "compatibility", field, _MAX_COMPATIBILITY_CHARS, severity)


@rule("description-tag", Severity.ERROR)
def description_tag(file: LintFile[Skill]) -> Iterator[Hit]:
    """`description` holds an XML tag, which the Claude API refuses.

    Write `a FILE`, not `a <file>`. This is checked only for the target `claude-api`.
    """
    field = text_of(file, "description")
    if file.target == "claude-api" and field and _TAG.search(field.value):
        tag = _TAG.search(file.text, *field.node.span)
        yield Hit(
            Span(*tag.span()) if tag else field.node.span,
            "`description` holds an XML tag; remove the angle brackets",
        )


def _too_long(file: LintFile[Skill], key: str, field: Field, limit: int, severity: Severity) -> Hit:
    size = len(field.value)
    remedy = f"cut {size - limit:,}"
    if len(field.value.rstrip("\n")) <= limit:
        remedy += ", or drop its final line break with `>-` or `|-`"
    return Hit(
        _tail(file.text, field.node.span, field.value[limit:]),
        f"`{key}` has {size:,} characters and the limit is {limit:,}; {remedy}",
        severity=severity,
    )


def _tail(text: str, value: Span, excess: str) -> Span:
    """Where `excess` is written. Folding changes white space only, so count all else."""
    source = text[slice(*value)].rstrip()
    end = len(source) - source.startswith(("'", '"'))
    start, left = end, max(1, len("".join(excess.split())))
    while left and start:
        start -= 1
        left -= not source[start].isspace()
    return Span(value.start + start, value.start + end)


@rule("cut-value", Severity.WARNING)
def cut_value(file: LintFile[Skill]) -> Iterator[Hit]:
    """A `#` after a space starts a YAML comment, so the rest of the value is lost.

    `description: Use for issue #12 or any bug.` loads as `Use for issue`. Put the value in quotes.
    """
    if file.root is None:
        return
    metadata = file.root.get("metadata")
    for entry in (*file.root.entries, *(metadata.entries if metadata else ())):
        lost = lost_text(file, entry)
        if lost is None:
            continue
        kept = file.text[slice(*entry.node.span)]
        whole = Span(entry.node.span.start if kept else lost.start, lost.end)
        fix = None
        if whole.end - whole.start <= MAX_DESCRIPTION_CHARS:
            # After a full sentence, or with a space behind the `#`, a comment may be meant.
            safe = file.text[lost.start + 1].isalnum() and not kept.endswith(".")
            fix = _quote(file, whole, safe)
        loaded = f"`{quotable(str(entry.node.scalar), tail=True)}`" if kept else "empty"
        is_fatal = not kept and entry is file.root.entry("description")
        yield Hit(
            lost,
            f"YAML takes this `#` as a comment, so `{quotable(entry.key)}` loads as {loaded}; "
            "put the value in quotes",
            fix,
            Severity.ERROR if is_fatal else None,
        )


def lost_text(file: LintFile[Skill], entry: Entry) -> Span | None:
    """The comment after a bare value, if it reads like the rest of that value."""
    node, text = entry.node, file.text
    comment = _COMMENT.match(text, node.span.end)
    kept = text[slice(*node.span)]
    if not comment or node.kind in ("array", "object") or kept[:1] in tuple("\"'|>&*!"):
        return None
    words = comment[2].rstrip()
    if len(words) < 2 or len(comment[1]) > 1 or _REMARK.match(words) or is_unread(file, entry):
        return None
    if entry.key not in _PROSE_KEYS:
        is_lost = entry.key != "name" and bool(re.fullmatch(r"#(?:\d.*|[0-9a-fA-F]{6})", words))
        is_lost = is_lost and node.kind in ("string", "null")
    else:
        is_lost = not words[1].isspace() or (words.endswith(".") and kept[-1:].isalnum())
    return Span(comment.start(2), comment.start(2) + len(words)) if is_lost else None


@rule("unquoted-value", Severity.WARNING)
def unquoted_value(file: LintFile[Skill]) -> Iterator[Hit]:
    """YAML reads a value that should be text as a number, a boolean, a list or null.

    `version: 1.10` under `metadata` loads as 1.1, and `argument-hint: [file]` as a list. Write
    `version: "1.10"`. The targets `spec` and `opencode` want text for every `metadata` value,
    and `spec` refuses a list for `allowed-tools`.
    """
    if file.root is None:
        return
    for key in ("name", "description"):
        entry = file.root.entry(key)
        if entry and entry.node.kind in ("number", "boolean", "null"):
            yield from _not_text(file, entry)
    hint = file.root.entry("argument-hint")
    if hint and hint.node.kind == "array" and reads(file, hint.key):
        # Claude Code's own examples are written so, and it shows them.
        yield from _not_text(file, hint, None if file.target == "copilot" else Severity.INFO)
    tools = file.root.entry("allowed-tools")
    if tools and tools.node.kind == "array" and file.target == "spec":
        yield from _listed_tools(file, tools)
    metadata, wants_text = file.root.get("metadata"), client_of(file).text_metadata
    for entry in metadata.entries if metadata else ():
        node = entry.node
        if node.kind == "string" or entry.key == "short-description":  # `schema` has that one.
            continue
        if node.kind == "number" and file.text[slice(*node.span)] != str(node.scalar):
            # A version is text, but `weight: 0.50` may be wanted as a number.
            yield from _not_text(file, entry, safe="version" in entry.key.lower())
        elif wants_text:
            # Unsafe, because some other tool may read this value by its type.
            yield from _not_text(file, entry, safe=False)
        elif node.kind == "number" and "version" in entry.key:
            yield from _not_text(file, entry, Severity.INFO, safe=False)


def _listed_tools(file: LintFile[Skill], entry: Entry) -> Iterator[Hit]:
    if is_unread(file, entry):
        return
    names = [str(item.scalar) if item.kind == "string" else "" for item in entry.node.items]
    value, fix = Span(entry.key_span.end, entry.node.span.end), None
    # A comment would be lost, and a space outside brackets would make two tools of one.
    is_plain = all(re.fullmatch(r"[^\s(),]+(?:\(.*\))?", name) for name in names)
    if is_plain and not re.search(r"\s[#&*][^\s)]|\s#", file.text[slice(*value)]):
        fix = replace("Write the tools as one string", *value, f": {quoted(' '.join(names))}")
    message = "`allowed-tools` must be one string, with a space between the tools"
    yield Hit(entry.key_span, message, fix, Severity.ERROR)


def _not_text(
    file: LintFile[Skill], entry: Entry, severity: Severity | None = None, safe: bool = True
) -> Iterator[Hit]:
    node = entry.node
    source = file.text[slice(*node.span)]
    if not source or is_unread(file, entry) or lost_text(file, entry):
        return
    kinds = {"null": "null", "array": "a list", "object": "a mapping", "boolean": "a boolean"}
    what = kinds.get(node.kind) or f"the number {quotable(str(node.scalar))}"
    message = f"YAML reads this `{quotable(entry.key)}` as {what}, not as text"
    is_block = node.kind in ("array", "object") and source[0] not in "[{"
    if is_block or "\n" in source or source[0] in "&*!":
        yield Hit(entry.key_span, f"{message}; write it as one string", severity=severity)
    else:
        fix = _quote(file, node.span, safe and not re.search("[\"']", source))
        yield Hit(node.span, f"{message}; put it in quotes", fix, severity)


def _quote(file: LintFile[Skill], span: Span, safe: bool) -> Fix:
    return replace("Put the value in quotes", *span, quoted(file.text[slice(*span)]), safe=safe)
