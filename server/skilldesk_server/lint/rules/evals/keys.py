"""Keys that a run does not read."""

from collections import Counter
from collections.abc import Iterator
from functools import lru_cache, partial

from skilldesk_schemas.formats.aliases import entries_for, node_for
from skilldesk_schemas.formats.assertions import TYPES, read_assertion
from skilldesk_schemas.formats.evals import Case, Suite, case_nodes
from skilldesk_schemas.formats.home_made import is_blank
from skilldesk_schemas.formats.mcp_mocks import read_mcp_mocks
from skilldesk_schemas.syntax.nodes import Entry, Node, find
from skilldesk_schemas.validation.schemas import Schema, Shape, load_schema, shapes
from skilldesk_server.lint.finding import Severity
from skilldesk_server.lint.rule import Hit, LintFile, rule
from skilldesk_server.lint.rules.dialect import is_for_another_runner
from skilldesk_server.lint.rules.evals.case_cache import CleanCaseCache
from skilldesk_server.lint.rules.evals.misplaced import misplaced
from skilldesk_server.lint.rules.typos import Typo, typos_in
from skilldesk_server.lint.suggest import closest

_ROUTING = "is not graded by a run; test when the skill loads with a trigger file"
_TURNS = "is not sent; list the user's next messages in `turns`"
_UNREAD = {
    **dict.fromkeys(
        ("should_trigger", "expected_skill", "expected_activation", "routing"), _ROUTING
    ),
    **dict.fromkeys(("messages", "follow_up", "follow_ups"), _TURNS),
    "expected_script": "is not graded by a run; say it in an assertion",
}
_TOLD = ("context", "system", "system_prompt", "systemPrompt", "instructions", "preconditions")
# Without these, the agent works on another task than the author meant.
_STARVING = {
    **dict.fromkeys(_TOLD, "is not sent to the agent; make it part of the prompt"),
    **dict.fromkeys(("history", "conversation"), _TURNS),
    **dict.fromkeys(("mocks", "mock_tools"), "is not served; use `sandboxMocks` or `mcpMocks`"),
    **dict.fromkeys(("env", "teardown", "git"), "is read only within `setup`, in its `fixture`"),
    **dict.fromkeys(("workspace", "cwd", "repo"), "is not opened; use `setup`, or --workspace"),
}
_UNREAD |= _STARVING | {
    **dict.fromkeys(("timeout", "timeout_seconds"), "is not applied; use --case-timeout"),
    "max_turns": "is not applied; use --max-turns",
    "allowed_tools": "is not applied; assert `tool-call-forbidden` for the others",
}
_NOT_INHERITED = (
    "is not read here; cases inherit only `setup`, `files`, `sandboxMocks` and `mcpMocks`"
)
_OF_A_CASE = ("defaults", "assertions", "expectations", "turns", "user")
_INPUTS = ("fixture", "fixtures", "input_files", "context_files", "attachments")
_without_typos, _without_unread = CleanCaseCache(), CleanCaseCache()


@lru_cache(maxsize=1)  # Several rules ask, so that a typo is not reported again by its effects.
def typos(root: Node | None) -> tuple[Typo, ...]:
    if root is None:
        return ()
    in_case = partial(_typos_under, load_schema("evals", part="case"))
    in_cases = _without_typos.search(((node, node) for node in case_nodes(root)), in_case)
    return (*_typos_under(load_schema("evals", without="case"), root), *in_cases)


def _typos_under(schema: Schema, node: Node) -> Iterator[Typo]:
    for shape in shapes(schema, node):
        if (found := list(typos_in([shape]))) and not _is_home_made(shape):
            yield from (typo for typo in found if not _is_own_expectation(typo))


def _is_own_expectation(typo: Typo) -> bool:
    """Beside assertions, `expected_route` is the author's note: only its first word is ours."""
    first, _, rest = typo.entry.key.partition("_")
    if (first, typo.meant) != ("expected", "expected_output") or closest(rest, ["output"], 0.7):
        return False
    return any(entry.node.items for entry in entries_for(typo.owner, "assertions"))


def _is_home_made(shape: Shape) -> bool:
    """Whether this is an assertion in its author's own words, whose keys we cannot know."""
    if "mustPass" not in shape.properties:
        return False
    is_unknown = shape.node.get("type") is not None and shape.node.string("type") not in TYPES
    return is_unknown or read_assertion(shape.node).standard is not None


@rule("unknown-key", Severity.WARNING)
def unknown_key(file: LintFile[Suite]) -> Iterator[Hit]:
    """A key looks like a typo for one that a run reads, and is ignored.

    With `"assertion": [...]` nothing is graded; write `"assertions"`. Keys of your own are left
    alone. It is an error where the case cannot run without the key that was meant, and only `info`
    where a file that is written for another runner uses the key again and again.
    """
    promptless = {case.node for case in file.document.cases if case.prompt is None}
    mocks = (read_mcp_mocks(case.effective) for case in file.document.cases if typos(file.root))
    refused = {problem.span for each in mocks for problem in each.problems}
    uses = Counter(typo.entry.key for typo in typos(file.root))
    for typo in typos(file.root):
        stops = typo.is_required and typo.schema["x-severity"] == "error"
        stops = stops or typo.entry.key_span in refused
        stops = stops or (typo.meant == "prompt" and typo.owner in promptless)
        if not stops and uses[typo.entry.key] > 1 and is_for_another_runner(file.document):
            yield typo.report(Severity.INFO)._replace(is_habit=True)
        else:
            yield typo.report(Severity.ERROR if stops else None)


@rule("ignored-key", Severity.INFO)
def ignored_key(file: LintFile[Suite]) -> Iterator[Hit]:
    """A key means something to another runner, and nothing to `skilldesk run`.

    Examples are `expected_skill`, `follow_up`, and `input` beside `prompt`. It is a warning where
    the agent would lack what the case gives it, as with `context`. Each key is reported once a
    file, and a run repeats the finding.
    """
    seen = set()
    cases = ((case.node, case) for case in file.document.cases)
    for entry, reason in (*_unread_at_top(file.document), *_without_unread.search(cases, _unread)):
        if entry.key not in seen:
            seen.add(entry.key)
            severity = Severity.WARNING if entry.key in _STARVING else None
            yield Hit(
                entry.key_span, f"`{entry.key}` {reason}", severity=severity, is_habit=not severity
            )


def _unread_at_top(suite: Suite) -> Iterator[tuple[Entry, str]]:
    if suite.root is None or not any(case.prompt for case in suite.cases):
        return
    if suite.cases[0].node is suite.root:
        return
    for entry in suite.root.entries:
        if entry.key in _STARVING and entry.node.plain():
            yield entry, _STARVING[entry.key]
        elif (entry.key in _OF_A_CASE and entry.node.plain()) or _names_inputs(entry):
            yield entry, _NOT_INHERITED
    yield from _unread_in_setup(suite.root)
    yield from misplaced(suite.root)


def _unread_in_setup(holder: Node) -> Iterator[tuple[Entry, str]]:
    setup, fixture = holder.get("setup"), find(holder, "setup", "fixture")
    if setup is None or (kind := setup.string("kind")) is None:
        return  # `schema` reports it.
    for key, owner in (("fixture", "fixture"), ("sources", "seeded")):
        if kind != owner and (entry := setup.entry(key)):
            yield entry, f'is read only with `"kind": "{owner}"`'
    if fixture and kind == "fixture":
        switches = fixture.get("initGit"), find(fixture, "git", "enabled")
        if not any(switches) and (entry := fixture.entry("git")) and entry.node.entries:
            yield entry, 'is not applied without `"enabled": true`; add that'
        if (entry := fixture.entry("external")) and entry.node.entries:
            yield entry, "is not served; use `sandboxMocks` or `mcpMocks`"


def _unread(case: Case) -> Iterator[tuple[Entry, str]]:
    if case.prompt is None:
        return
    sent = node_for(case.node, "prompt", "string")
    for entry in entries_for(case.node, "prompt"):
        if entry.node is not sent and entry.node.plain() not in (None, "", case.prompt):
            yield entry, "is not sent to the agent; make it part of the prompt"
    is_routed = any(each.node.string("id") == "routing" for each in case.assertions)
    for entry in case.node.entries:
        if is_routed and entry.key in ("routing", "expected_skill"):
            continue
        if entry.key in _UNREAD and not is_blank(entry.node.plain()):
            yield entry, _UNREAD[entry.key]
        elif not case.all_fixtures and _names_inputs(entry):
            yield entry, "is not copied into the workspace; list each path in `files`"
    yield from _unread_in_setup(case.node)
    yield from misplaced(case.node)


def _names_inputs(entry: Entry) -> bool:
    key, _, node = entry
    return key in _INPUTS and bool(node.items or node.get("path") or "/" in str(node.scalar))
