"""Decides which of a skill's findings make one client drop it, and what it does about the rest.

The rules know the open spec, and the `Loader` knows the client. A finding is an error only if the
loader has a verdict that says so, and a verdict that no rule has reported becomes a finding.
"""

import re
from bisect import bisect_right
from collections.abc import Iterator
from typing import NamedTuple

from skilldesk_schemas.formats.skill import Skill
from skilldesk_schemas.syntax.lines import line_at
from skilldesk_schemas.syntax.nodes import Entry, Span, find, shown
from skilldesk_server.lint.finding import Finding, Severity
from skilldesk_server.lint.rule import LintFile
from skilldesk_server.lint.rules.skill.clients import misspelt_keys
from skilldesk_server.lint.targets.clients import ACCEPT, CLIENTS, DROP, DROP_ONE, REFUSE, Loader
from skilldesk_server.lint.targets.locations import pi_reads
from skilldesk_server.lint.targets.parsing import Reading, read_as

_FENCES = ("frontmatter", "loose-fence")
_YAML = ("syntax", "duplicate-key")
_VALUES = ("required-field", "schema", "unquoted-value", "cut-value")
_WAYS = {
    "as written": ACCEPT,
    "repaired": "repair it",
    "lines": "read only `name` and `description`, line by line",
}
_WANTED = {
    "metadata": "a mapping",
    "allowed-tools": "text or a list of text",
    "user-invocable": "`true` or `false`, without quotes",
    "disable-model-invocation": "`true` or `false`, without quotes",
}
_STAND_INS = {
    "name": "use the folder's name",
    "description": "take a description from the body",
}


class Verdict(NamedTuple):
    """What the client will do about the findings of `rules` that touch `span`."""

    effect: str
    rules: tuple[str, ...]
    span: Span
    message: str = ""  # If given, and there is no such finding, one is made for the first rule.
    only: frozenset[Span] = frozenset()  # If given, the findings with these very spans.


def judged(file: LintFile[Skill], findings: list[Finding]) -> list[Finding]:
    """The findings, with the severity and the effect that they have for the file's target."""
    loader = CLIENTS[file.target or ""].loader
    if any(problem.rule == "limit" for problem in file.problems):
        return findings  # It is not read, so nothing is known of it.
    if loader is None:
        return [f._replace(effect=REFUSE) if f.severity is Severity.ERROR else f for f in findings]
    findings = list(findings)
    for effect, rules, span, message, only in _verdicts(file, loader):
        hits = [
            at
            for at, each in enumerate(findings)
            if each.rule in rules and (each.span in only if only else each.span.touches(span))
        ]
        if message and not hits:
            hits = [len(findings)]
            findings.append(Finding(rules[0], Severity.WARNING, span, f"{message}."))
        for at in hits:
            if effect == DROP or not findings[at].effect:
                findings[at] = findings[at]._replace(effect=effect)
    return [_settled(finding, loader) for finding in findings]


def _settled(finding: Finding, loader: Loader) -> Finding:
    if finding.effect in (DROP, DROP_ONE):
        return finding._replace(severity=Severity.ERROR)
    effect = finding.effect or loader.effects.get(finding.rule, "")
    if finding.severity is Severity.ERROR:
        return finding._replace(severity=Severity.WARNING, effect=effect or ACCEPT)
    return finding._replace(effect=effect)


def _verdicts(file: LintFile[Skill], loader: Loader) -> Iterator[Verdict]:
    text, whole = file.text, Span(0, len(file.text))
    yield from _on_the_file(file, loader)
    fatal = "load the skill without its keys" if loader.fallback == "no keys" else DROP
    fenced = re.match(loader.fences, text)
    if fenced:
        block = Span(*fenced.span(1))
    else:
        yield _on_the_fences(file, fatal)
        if file.document.frontmatter_span is None:
            return
        block = file.document.frontmatter_span  # To say what would be left once those are mended.
    reading = read_as(loader, text[slice(*block)])
    own = file.document.frontmatter_span
    if not reading.flaws:
        yield Verdict(_WAYS[reading.way], _YAML, whole)
    elif own and text[slice(*own)].strip() == text[slice(*block)].strip():
        yield _on_the_yaml(file, block, reading, fatal)
    else:  # It takes too much or too little for the frontmatter.
        yield _on_the_fences(file, fatal)
    yield from _on_the_keys(file, loader, reading)
    yield Verdict(ACCEPT, ("loose-fence", "file-name"), whole)


def _on_the_file(file: LintFile[Skill], loader: Loader) -> Iterator[Verdict]:
    whole = Span(0, len(file.text))
    if file.encoding not in ("utf-8", *loader.encodings):
        yield Verdict(DROP, ("encoding",), whole)
    elif file.encoding == "utf-16" and loader.fallback == "no keys":
        yield Verdict("load the skill as garbled text", ("encoding",), whole)
    if not (loader.any_file_name and pi_reads(file.path)):
        yield Verdict(DROP, ("file-name",), whole)
    if loader.max_bytes and len(file.text.encode(errors="replace")) > loader.max_bytes:
        message = f"This file is over {loader.max_bytes:,} bytes; move most of it to other files"
        yield Verdict(DROP, ("skill-size",), whole, message)


def _on_the_fences(file: LintFile[Skill], effect: str) -> Verdict:
    if any(problem.rule in _FENCES for problem in file.problems):
        return Verdict(effect, _FENCES, Span(0, len(file.text)))
    if (inside := file.text.find("---", *(file.document.frontmatter_span or (0, 0)))) > 0:
        message = "A client may take this `---` for the end of the frontmatter; remove it"
        return Verdict(effect, ("loose-fence",), Span(inside, inside + 3), message)
    message = "The lines of `---` must end in LF or CRLF; save the file with those line ends"
    return Verdict(effect, _FENCES, line_at(file.text, 0), message)


def _on_the_yaml(file: LintFile[Skill], block: Span, reading: Reading, effect: str) -> Verdict:
    breaks = re.compile(r"\r\n?|\n").finditer(file.text, *block)
    starts = [block.start, *(each.end() for each in breaks)]
    known = [problem.span for problem in file.problems if problem.rule in _YAML]
    if not known:
        first = reading.flaws[0]
        return Verdict(effect, _YAML, line_at(file.text, starts[first.line]), first.advice)
    flawed = {flaw.line for flaw in reading.flaws}
    causes = [span for span in known if bisect_right(starts, span.start) - 1 in flawed]
    # A repair can move a fault to another line. Then any of them may be the cause.
    return Verdict(effect, _YAML, block, only=frozenset(causes or known))


def _on_the_keys(file: LintFile[Skill], loader: Loader, reading: Reading) -> Iterator[Verdict]:
    refused = reading.refused(loader)
    for key in dict.fromkeys((*refused, *_STAND_INS)):
        if reading.kind_of(key) == "absent":
            if not reading.flaws:  # Or it may just be unparsed.
                yield _on_absence(file, key, is_fatal=key in refused)
        elif key in refused and (entry := _entry(file, key)) and reading.kind_of(key) != "missing":
            span = Span(entry.key_span.start, line_at(file.text, entry.node.span.end).end)
            message = f"`{entry.key}` must be {_WANTED.get(key, 'text')}"
            rules = ("schema", *_VALUES, "syntax")
            yield Verdict(DROP, rules, span, message)
        elif key in refused and not reading.flaws:
            yield Verdict(DROP, ("schema", *_YAML), Span(0, 0), f"`{key}` has the wrong type")
    if reading.root is None:
        return
    named = _entry(file, "name")
    span = named.node.span if named else Span(0, len("---"))
    given = reading.root.get("name")
    name = str(given.scalar or "").strip() if given else ""
    if "name" not in refused and not re.fullmatch(loader.name, name or file.path.parent.name):
        if name:
            message = "`name` must be at most 64 ASCII letters, digits and `-`"
            yield Verdict(DROP, ("name-format",), span, message)
        elif not reading.flaws:
            message = f"With no `name`, the folder's `{shown(file.path.parent.name)}` stands in"
            yield Verdict(DROP, ("name-format",), span, f"{message}, and is no valid name; add one")
    yield Verdict(ACCEPT, ("name-format",), span)
    size = len((reading.root.string("description") or "").encode("utf-16-le", "replace")) // 2
    if (limit := loader.max_description) and size > limit:
        described = _entry(file, "description")
        message = f"`description` has {size:,} characters in UTF-16, and the limit is {limit:,}"
        span = described.node.span if described else Span(0, 0)
        yield Verdict(DROP, ("description-length",), span, f"{message}; cut {size - limit:,}")


def _on_absence(file: LintFile[Skill], key: str, is_fatal: bool) -> Verdict:
    effect = DROP if is_fatal else _STAND_INS[key]
    for typo, meant in misspelt_keys(file).items():
        if meant == key and (entry := _entry(file, typo)):
            return Verdict(effect, ("unknown-key",), entry.key_span)
    message = f"There is no `{key}` that can be read; add one" if is_fatal else ""
    if file.root is None or (file.is_broken and _entry(file, key)):  # That slip hides the key.
        return Verdict(effect, ("required-field", *_FENCES), Span(0, len(file.text)), message)
    return Verdict(effect, ("required-field",), Span(0, len("---")), message)


def _entry(file: LintFile[Skill], key: str) -> Entry | None:
    *path, last = key.split(".")
    owner = find(file.root, *path)
    return owner.entry(last) if owner else None
