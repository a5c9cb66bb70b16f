"""Rules for a file of web tasks. Each error is one for which a run refuses the file."""

import re
from collections.abc import Iterator
from functools import lru_cache
from typing import Any

from skilldesk_schemas.formats.web_sites import MAGENTO_ORIGIN, site_of
from skilldesk_schemas.formats.web_task import AND, OR, WebTasks
from skilldesk_schemas.syntax.nodes import Node, Span, find, replace
from skilldesk_schemas.validation.schemas import load_schema, shapes
from skilldesk_schemas.validation.validate import Violation
from skilldesk_server.lint.finding import Severity
from skilldesk_server.lint.rule import Hit, LintFile, rule
from skilldesk_server.lint.rules.typos import Typo, typos_in

_READ_BY = {
    "reference_answers": "string_match",
    "reference_url": "url_match",
    "program_html": "program_html",
}
_SEPARATOR = re.compile(r" ?\|(AND|OR)\| ?", re.IGNORECASE)


@lru_cache(maxsize=1)
def _typos(root: Node | None) -> tuple[Typo, ...]:
    return tuple(typos_in(shapes(load_schema("web"), root))) if root else ()


def violations_in(file: LintFile[Any]) -> list[Violation]:
    """A key that is absent because it is misspelt belongs to `unknown-key`."""
    misspelt = {typo.owner.span for typo in _typos(file.root) if typo.is_required}
    found: tuple[Violation, ...] = file.document.violations
    return [each for each in found if each.keyword != "required" or each.value not in misspelt]


def _faults(file: LintFile[WebTasks], id: str) -> Iterator[Hit]:
    # In broken JSON, what seems absent may just be unparsed.
    faults = () if file.is_broken else file.document.faults
    return (Hit(fault.span, fault.message) for fault in faults if fault.rule == id)


def _pages(task: Node) -> list[Node]:
    pages = find(task, "eval", "program_html")
    return list(pages.items) if pages else []


def _texts(*nodes: Node | None) -> list[Node]:
    return [node for node in nodes if node and node.kind == "string"]


@rule("unknown-key", Severity.WARNING)
def unknown_key(file: LintFile[WebTasks]) -> Iterator[Hit]:
    """A key looks like a typo for one that is read, as `must_inlcude` does, and is ignored.

    It is an error if the task cannot run without the key.
    """
    return (t.report(Severity.ERROR if t.is_required else None) for t in _typos(file.root))


@rule("web-duplicate-id", Severity.ERROR)
def duplicate_id(file: LintFile[WebTasks]) -> Iterator[Hit]:
    """Two web tasks in one file have the same `task_id`, so their results cannot be told apart."""
    return _faults(file, "web-duplicate-id")


@rule("web-site", Severity.ERROR)
def site(file: LintFile[WebTasks]) -> Iterator[Hit]:
    """A web task names an unknown site, or an address that is on no site.

    Start an address with `__GITLAB__`, `__SHOPPING_ADMIN__` or `__WORDPRESS__`. A host that is
    written out is a warning, since the task then works only while the site is at that host.
    """
    yield from _faults(file, "web-site")
    own = site_of(file.path)
    for case in file.document.cases if own else ():
        task = case.node
        pages = (page.get("url") for page in _pages(task))
        for node in _texts(task.get("start_url"), find(task, "eval", "reference_url"), *pages):
            parts = (part.strip() for part in _SEPARATOR.split(node.scalar))
            fixed = (part for part in parts if part.startswith(("http://", "https://")))
            if own and not all(url.startswith(MAGENTO_ORIGIN) for url in fixed):
                message = (
                    "The browser reaches this host only if the site is there; "
                    f"start the address with `{own.placeholder}`"
                )
                yield Hit(node.span, message, severity=Severity.WARNING)


@rule("web-evaluator", Severity.ERROR)
def evaluator(file: LintFile[WebTasks]) -> Iterator[Hit]:
    """A web task has no evaluator, or one with nothing to check, so any attempt would pass it.

    `string_match` reads `reference_answers`, `url_match` reads `reference_url`, and `program_html`
    reads the list of that name.
    """
    return _faults(file, "web-evaluator")


@rule("web-locator", Severity.ERROR)
def locator(file: LintFile[WebTasks]) -> Iterator[Hit]:
    """A `locator` has no known form, or calls a helper that skilldesk does not have.

    SkillShift runs the text after `func:` as Python. skilldesk only parses it, and knows one
    helper: `func:gitlab_get_project_memeber_role(__page__, 'USER')`.
    """
    return _faults(file, "web-locator")


@rule("web-unused-reference", Severity.INFO)
def unused_reference(file: LintFile[WebTasks]) -> Iterator[Hit]:
    """A web task says what to expect, but `eval_types` lacks the evaluator that would check it."""
    for case in () if file.is_broken else file.document.cases:
        section = case.node.get("eval")
        listed = find(section, "eval_types")
        names = [item.scalar for item in listed.items] if listed else []
        if section is None or not names or not all(name in _READ_BY.values() for name in names):
            continue
        for key, name in _READ_BY.items():
            if name not in names and (entry := section.entry(key)) and entry.node.plain():
                yield Hit(entry.key_span, f"`{key}` is not checked; add `{name}` to `eval_types`")


@rule("web-separator", Severity.WARNING)
def separator(file: LintFile[WebTasks]) -> Iterator[Hit]:
    """`|OR|` or `|AND|` is taken as plain text, since it is not in capitals between spaces."""
    for case in file.document.cases:
        task = case.node
        lists = (find(page, "required_contents", "must_include") for page in _pages(task))
        contents = (item for listed in lists if listed for item in listed.items)
        places = [(node, OR) for node in _texts(find(task, "eval", "reference_url"), *contents)]
        for node, wanted in (*places, *((node, AND) for node in _texts(task.get("start_url")))):
            for found in _SEPARATOR.finditer(file.text, *node.span):
                if found[0] != wanted:
                    title = f"Change to `{wanted}`"
                    fix = replace(title, *found.span(), wanted, safe=False)
                    message = f"This separates nothing; write `{wanted}`, with its spaces"
                    yield Hit(Span(*found.span()), message, fix)
