"""Rules for what a trigger file needs in order to measure anything."""

from collections.abc import Iterator
from functools import lru_cache

from skilldesk_schemas.formats.triggers import LISTS, Query, Triggers
from skilldesk_schemas.syntax.nodes import Node, Span
from skilldesk_schemas.validation.schemas import load_schema, shapes
from skilldesk_server.lint.finding import Severity
from skilldesk_server.lint.rule import Hit, LintFile, rule
from skilldesk_server.lint.rules import drafts
from skilldesk_server.lint.rules.dialect import share_an_own_key
from skilldesk_server.lint.rules.evals import skill
from skilldesk_server.lint.rules.typos import Typo, typos_in

skill_name_mismatch = skill.skill_name_mismatch
unreviewed_draft = drafts.unreviewed_draft
_QUERY_KEYS = ("id", "name", "query", "prompt", "should_trigger", "expect", "split")


@lru_cache(maxsize=1)
def _typos(root: Node | None) -> tuple[Typo, ...]:
    found = typos_in(shapes(load_schema("triggers"), root)) if root else ()
    # These are keys of their own in other suites, and `should_not_trigger` says the opposite.
    return tuple(typo for typo in found if not _is_other_word(typo))


def _is_other_word(typo: Typo) -> bool:
    return typo.meant == "expect" or ("not" in typo.entry.key.lower()) != ("not" in typo.meant)


def _start(node: Node) -> Span:
    return node.span if node.kind == "string" else Span(node.span.start, node.span.start + 1)


@rule("unknown-key", Severity.WARNING)
def unknown_key(file: LintFile[Triggers]) -> Iterator[Hit]:
    """A key looks like a typo for one that is read, as `should_triger` does, and is ignored."""
    return (typo.report() for typo in _typos(file.root))


@rule("incomplete-query", Severity.WARNING)
def incomplete_query(file: LintFile[Triggers]) -> Iterator[Hit]:
    """A trigger file has no query, or a query lacks its text or what should happen.

    Write `[{"query": "Sum this sheet", "should_trigger": true}]`. Where every query lacks the same
    thing, the file gets one finding. An empty file is an error. It is only `info` where the
    queries are in another runner's words, such as `"expected_skills": ["pdf"]`.
    """
    root, queries = file.root, file.document.queries
    advice = 'write `[{"query": "...", "should_trigger": true}]`'
    if file.is_broken:
        return
    if root is None:
        yield Hit(Span(0, 0), f"This file is empty; {advice}", severity=Severity.ERROR)
        return
    misspelt = {typo.owner for typo in _typos(root)}
    lists = [root.get(key) for key in (*LISTS, "should_trigger", "should_not_trigger")]
    is_typed = root.kind in ("array", "object") and all(n.kind == "array" for n in lists if n)
    if not queries and is_typed and root not in misspelt:
        is_own = any(e.node.items or e.node.entries for e in root.entries)
        message = f"skilldesk finds no query here; {advice}"
        yield Hit(_start(root), message, severity=Severity.INFO if is_own else None)
    lacking = [(q, what) for q in queries if q.node not in misspelt and (what := _lack(q))]
    if len(lacking) == len(queries) > 1 and len({what for _, what in lacking}) == 1:
        is_own = share_an_own_key([query.node for query in queries], _QUERY_KEYS)
        message = f"No query has {lacking[0][1]}; {advice}"
        yield Hit(_start(queries[0].node), message, severity=Severity.INFO if is_own else None)
    else:
        yield from (Hit(_start(q.node), f"This query needs {what}") for q, what in lacking)


def _lack(query: Query) -> str | None:
    """What the query is missing, in words. `schema` reports an empty or ill-typed value."""
    node = query.node
    if node.kind != "object" and not query.text:
        return None
    if query.text.isspace() or not (query.text or node.get("query") or node.get("prompt")):
        return "its text in `query`"
    said = query.should_trigger is not None or node.get("should_trigger") or node.get("expect")
    return None if said else "`should_trigger`"


@rule("duplicate-query", Severity.WARNING)
def duplicate_query(file: LintFile[Triggers]) -> Iterator[Hit]:
    """A query appears twice, so it counts double, or must fail once if the two disagree."""
    first: dict[str, Query] = {}
    for query in file.document.queries:
        earlier = first.setdefault(query.text.strip(), query)
        if earlier is not query and query.text_node and query.text.strip():
            opposed = {earlier.should_trigger, query.should_trigger} == {True, False}
            how = ", and expects the opposite" if opposed else ""
            yield Hit(query.text_node.span, f"Query `{earlier.id}` is the same{how}; keep one")


@rule("one-sided-queries", Severity.INFO)
def one_sided_queries(file: LintFile[Triggers]) -> Iterator[Hit]:
    """Every query expects the same, so a skill that always loads, or never does, scores in full.

    Add near misses with `"should_trigger": false` beside the requests that should load the skill.
    """
    queries = file.document.queries
    sides = {query.should_trigger for query in queries}
    if len(queries) > 2 and sides in ({True}, {False}) and not file.is_broken:
        absent = "false" if True in sides else "true"
        message = f'Every query expects the same; add some with `"should_trigger": {absent}`'
        yield Hit(_start(queries[0].node), message)
