"""SkillShift's task files, read into web tasks, for lint and for runs alike."""

import ast
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Literal, NamedTuple

from skilldesk_schemas.formats.fingerprint import value_digest
from skilldesk_schemas.formats.web_sites import (
    PLACEHOLDER,
    WEB_SITES,
    site_named,
    with_addresses,
)
from skilldesk_schemas.syntax.json_reader import read_json
from skilldesk_schemas.syntax.nodes import Node, Problem, Span, find, shown
from skilldesk_schemas.validation.validate import Violation, validate

AND, OR = " |AND| ", " |OR| "
LAST = "last"  # As a page's `url`: the page that the agent is on.
IMPOSSIBLE = "N/A"
MEMBER_ROLE = "gitlab_get_project_memeber_role"  # The benchmark's own spelling.
# WebArena's other helpers ask its shop and its forum, which SkillShift does not have.
HELPERS = {MEMBER_ROLE: ("USER",)}  # Each with the strings that it takes after `__page__`.

Match = Literal["exact_match", "must_include", "fuzzy_match"]
MATCHES: tuple[Match, ...] = ("exact_match", "must_include", "fuzzy_match")


@dataclass(frozen=True, slots=True)
class AnswerCheck:
    """One key of `reference_answers`, for `string_match`."""

    match: Match
    expected: tuple[str, ...]
    impossible: bool = False  # `"fuzzy_match": "N/A"`.
    note: str = ""  # `string_note`: why the task is impossible.

    @property
    def text(self) -> str:
        return f"string_match: {self.match} {', '.join(self.expected)}"


@dataclass(frozen=True, slots=True)
class UrlCheck:
    """`url_match`."""

    urls: tuple[str, ...]  # Alternatives.

    @property
    def text(self) -> str:
        return f"url_match: {OR.join(self.urls)}"


@dataclass(frozen=True, slots=True)
class Helper:
    """A `func:` locator: one of `HELPERS`, with its arguments after the page."""

    name: str
    args: tuple[str, ...]


@dataclass(frozen=True, slots=True)
class PageCheck:
    """One entry of `program_html`."""

    url: str  # Or `LAST`.
    locator: str | Helper  # A JavaScript expression, or empty for the whole page.
    match: Match
    expected: tuple[tuple[str, ...], ...]  # All are required, and each lists its alternatives.
    prep_actions: tuple[str, ...] = ()

    @property
    def text(self) -> str:
        return f"program_html: {self.match} {', '.join(map(OR.join, self.expected))}"


WebCheck = AnswerCheck | UrlCheck | PageCheck


@dataclass(frozen=True, slots=True)
class WebTask:
    task_id: int
    intent: str
    sites: tuple[str, ...]  # By their own names, never an alias.
    start_urls: tuple[str, ...]  # One for each tab.
    checks: tuple[WebCheck, ...]  # In the order of `eval_types`. All must pass.
    require_login: bool = False
    require_reset: bool = False
    intent_template_id: int | None = None

    def uid(self, site: str, version: str) -> str:
        return f"skillshift.{site}.{version}.{self.task_id}"

    def family_id(self, site: str) -> str:
        return f"skillshift.{site}.{self.task_id}"

    @property
    def legacy_id(self) -> str:
        return f"myBenchmark.{self.task_id}"

    def is_named(self, name: str, site: str) -> bool:
        """By its number or an id of any form. A uid names the task in both versions."""
        uids = (self.uid(site, "v1"), self.uid(site, "v2"))
        return name in (str(self.task_id), self.legacy_id, self.family_id(site), *uids)

    @property
    def digest(self) -> str:
        """Of all that a result depends on. Take it before `at`, since an address may change."""
        return value_digest(repr(self))

    def at(self, addresses: Mapping[str, str]) -> "WebTask":
        """The task with these sites' addresses for their placeholders, wherever they stand."""

        def one(text: str) -> str:
            return with_addresses(text, addresses)

        def each(texts: tuple[str, ...]) -> tuple[str, ...]:
            return tuple(map(one, texts))

        def placed(check: WebCheck) -> WebCheck:
            if isinstance(check, UrlCheck):
                return UrlCheck(each(check.urls))
            if isinstance(check, AnswerCheck):
                return replace(check, expected=each(check.expected), note=one(check.note))
            locator = one(check.locator) if isinstance(check.locator, str) else check.locator
            expected = tuple(map(each, check.expected))
            return PageCheck(
                one(check.url), locator, check.match, expected, each(check.prep_actions)
            )

        checks = tuple(map(placed, self.checks))
        return replace(
            self, intent=one(self.intent), start_urls=each(self.start_urls), checks=checks
        )


class WebCase(NamedTuple):
    """A task, and where it is written."""

    task: WebTask
    node: Node
    anchor: Span  # Of its `task_id`.
    check_spans: tuple[Span, ...]  # One for each of the task's checks.


class WebTasks(NamedTuple):
    root: Node | None
    cases: tuple[WebCase, ...]  # Those with a `task_id`.
    problems: tuple[Problem, ...]  # Of the JSON.
    faults: tuple[Problem, ...] = ()  # Of the tasks, beyond the schema.
    violations: tuple[Violation, ...] = ()

    @property
    def tasks(self) -> tuple[WebTask, ...]:
        return tuple(case.task for case in self.cases)

    @property
    def errors(self) -> list[Problem]:
        """All that stops a run, in the order of the text."""
        unread = [each for each in self.problems if each.rule != "duplicate-key"]
        misfits = (Problem("schema", v.span, v.message) for v in self.violations if v.refused)
        return unread or sorted((*misfits, *self.faults), key=lambda problem: problem.span)


def read_web_tasks(text: str) -> WebTasks:
    parsed = read_json(text)
    root = parsed.root
    if root is None:
        return WebTasks(None, (), parsed.problems)
    reader = _Reader()
    cases = tuple(case for node in root.items if (case := reader.case(node)))
    violations = tuple(validate("web", root))
    taken = {each.span for each in violations}  # One value gets one complaint.
    faults = tuple(fault for fault in reader.faults if fault.span not in taken)
    return WebTasks(root, cases, parsed.problems, faults, violations)


def parse_helper(locator: str) -> Helper:
    """Read a `func:` locator without running it. Raises `ValueError`, with a message for users."""
    source = locator.removeprefix("func:").strip()
    name = source.partition("(")[0].strip()
    if name not in HELPERS:
        raise ValueError(
            f"`{shown(name)}` is not a known helper, and a task file's Python is never run; "
            f"use `{'`, `'.join(HELPERS)}` or a `document.` expression"
        )
    try:
        call = ast.parse(source, mode="eval").body
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        call = None
    match call:
        case ast.Call(func=ast.Name(), args=[ast.Name(id="__page__" | "page"), *rest], keywords=[]):
            values = [each.value if isinstance(each, ast.Constant) else None for each in rest]
            args = tuple(value for value in values if isinstance(value, str))
            if len(args) == len(rest) == len(HELPERS[name]):
                return Helper(name, args)
    wanted = ", ".join(f"'{each}'" for each in HELPERS[name])
    raise ValueError(f"Write this helper as `func:{name}(__page__, {wanted})`")


def _strings(node: Node | None) -> tuple[str, ...]:
    """A string, or those of an array."""
    nodes = (node, *node.items) if node else ()
    return tuple(each.scalar for each in nodes if each.kind == "string")


def _whole(node: Node | None) -> int | None:
    return int(node.scalar) if node and node.kind == "number" and node.scalar % 1 == 0 else None


def _is_true(node: Node | None) -> bool:
    return node is not None and node.scalar is True


class _Reader:
    """Reads what it can, and notes the faults that the schema cannot express."""

    def __init__(self) -> None:
        self.faults: list[Problem] = []
        self._ids: set[int] = set()

    def _fault(self, rule: str, node: Node, message: str) -> None:
        if node.kind != "missing":
            self.faults.append(Problem(rule, node.span, message))

    def case(self, node: Node) -> WebCase | None:
        checks = list(self._checks(node.get("eval")))
        start_urls = self._urls(node.get("start_url"), AND)
        sites = tuple(dict.fromkeys(self._sites(node.get("sites"))))
        id_node = node.get("task_id")
        if id_node is None or (task_id := _whole(id_node)) is None:
            return None
        if task_id in self._ids:
            message = f"An earlier task has the id {task_id} too; give each its own"
            self._fault("web-duplicate-id", id_node, message)
        self._ids.add(task_id)
        task = WebTask(
            task_id,
            node.string("intent") or "",
            sites,
            start_urls,
            tuple(check for check, _ in checks),
            _is_true(node.get("require_login")),
            _is_true(node.get("require_reset")),
            _whole(node.get("intent_template_id")),
        )
        return WebCase(task, node, id_node.span, tuple(span for _, span in checks))

    def _sites(self, listed: Node | None) -> Iterator[str]:
        for node in listed.items if listed else ():
            if site := site_named(str(node.scalar)):
                yield site.name
            else:
                names = ", ".join(f"`{name}`" for name in WEB_SITES)
                message = f"`{shown(str(node.scalar))}` is not a site; use one of {names}"
                self._fault("web-site", node, message)

    def _urls(self, node: Node | None, separator: str, *, opened: bool = True) -> tuple[str, ...]:
        if node is None or node.kind != "string":
            return ()
        urls = tuple(url.strip() for url in node.scalar.split(separator))
        known = tuple(site.placeholder for site in WEB_SITES.values())
        for url in urls:
            # An address that is only compared may be a part of one, such as a path.
            is_whole = url.startswith((*known, "http://", "https://"))
            if not is_whole and (opened or PLACEHOLDER.match(url)):
                names = ", ".join(f"`{name}`" for name in known)
                message = f"`{shown(url)}` is on no site; start it with one of {names}"
                self._fault("web-site", node, message)
                break
        return urls

    def _checks(self, section: Node | None) -> Iterator[tuple[WebCheck, Span]]:
        listed = find(section, "eval_types")
        if section is None or listed is None:
            return
        if listed.kind == "array" and not listed.items:
            message = "With no evaluator, any attempt would pass; list one, such as `url_match`"
            self._fault("web-evaluator", listed, message)
        readers = {
            "string_match": (self._answers, "`reference_answers`, such as `must_include`"),
            "url_match": (self._url, "an address in `reference_url`"),
            "program_html": (self._pages, "an entry in `program_html`"),
        }
        for name, node in {node.scalar: node for node in listed.items}.items():
            if name in readers:
                read, needs = readers[name]
                found = list(read(section))
                if not found:
                    message = f"`{name}` has nothing to check; it needs {needs}"
                    self._fault("web-evaluator", node, message)
                yield from found

    def _answers(self, section: Node) -> Iterator[tuple[WebCheck, Span]]:
        answers = section.get("reference_answers")
        for match in MATCHES:
            if answers and (entry := answers.entry(match)):
                self._expect_some(entry.node)
                impossible = match == "fuzzy_match" and entry.node.scalar == IMPOSSIBLE
                note = (section.string("string_note") or "") if impossible else ""
                yield AnswerCheck(match, _strings(entry.node), impossible, note), entry.key_span

    def _expect_some(self, node: Node) -> None:
        if node.kind == "array" and not node.items:
            self._fault("web-evaluator", node, "This list is empty, so it checks nothing; fill it")

    def _url(self, section: Node) -> Iterator[tuple[WebCheck, Span]]:
        entry = section.entry("reference_url")
        if entry and (section.string("reference_url") or "").strip():
            urls = self._urls(entry.node, OR, opened=False)
            if not all(urls):
                message = "An empty alternative matches any address; remove it"
                self._fault("web-evaluator", entry.node, message)
            yield UrlCheck(urls), entry.key_span

    def _pages(self, section: Node) -> Iterator[tuple[WebCheck, Span]]:
        pages = section.get("program_html")
        for page in pages.items if pages else ():
            url, url_node = page.string("url") or LAST, page.get("url")
            if url_node and url.startswith("func:"):
                name = shown(url.removeprefix("func:").partition("(")[0].strip())
                message = f"`{name}` is not a known helper for `url`; write an address or `last`"
                self._fault("web-locator", url_node, message)
            elif url != LAST:
                self._urls(url_node, AND)
            required = page.get("required_contents")
            match: Match = "exact_match" if find(required, "exact_match") else "must_include"
            entry = required.entry(match) if required else None
            if entry:
                self._expect_some(entry.node)
            expected = tuple(
                (text,) if match == "exact_match" else tuple(text.split(OR))
                for text in _strings(entry and entry.node)
            )
            locator = self._locator(page.get("locator"))
            check = PageCheck(url, locator, match, expected, _strings(page.get("prep_actions")))
            yield check, entry.key_span if entry else page.span

    def _locator(self, node: Node | None) -> str | Helper:
        if node is None or node.kind != "string" or not node.scalar.strip():
            return ""
        text: str = node.scalar
        if text.startswith(("document.", "[...document.")):
            return text
        try:
            if text.startswith("func:"):
                return parse_helper(text)
            message = "A locator is empty, or starts with `document.`, `[...document.` or `func:`"
        except ValueError as error:
            message = str(error)
        self._fault("web-locator", node, message)
        return ""
