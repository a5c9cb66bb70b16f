"""`mcpMocks`, and the assertions that name their tools."""

import json
from collections.abc import Iterator

from skilldesk_schemas.formats.assertions import TraceCheck
from skilldesk_schemas.formats.evals import Suite, case_nodes
from skilldesk_schemas.formats.mcp_mocks import PREFIX, Mocks, read_mcp_mocks, tools_meant
from skilldesk_schemas.syntax.nodes import Node, replace, shown
from skilldesk_schemas.validation.validate import validate_evals
from skilldesk_server.lint.finding import Severity
from skilldesk_server.lint.rule import Hit, LintFile, rule
from skilldesk_server.lint.rules.evals.keys import typos
from skilldesk_server.lint.suggest import closest

_OF_A_PLUGIN = f"{PREFIX}plugin_"  # Claude Code starts a plugin's own servers.


def _all_mocks(file: LintFile[Suite]) -> list[Mocks]:
    if file.is_broken or "mcpMocks" not in file.text:
        return []
    return [read_mcp_mocks(case.effective) for case in file.document.cases]


@rule("invalid-mcp-mock", Severity.ERROR)
def invalid_mcp_mock(file: LintFile[Suite]) -> Iterator[Hit]:
    """A run refuses these `mcpMocks`, since they could not be served as they are written.

    Two tools have one name, a name would not reach the model unchanged, an `inputSchema` is no
    JSON Schema, a key is not read, or a limit is passed.
    """
    problems = dict.fromkeys(problem for mocks in _all_mocks(file) for problem in mocks.problems)
    if not problems or file.root is None:
        return
    faults = validate_evals(file.root, case_nodes(file.root), file.text)
    reported = {span.start for fault in faults for span in (fault.span, fault.value)}
    reported |= {typo.entry.key_span.start for typo in typos(file.root)}
    reported |= {typo.owner.span.start for typo in typos(file.root) if typo.is_required}
    yield from (Hit(p.span, p.message) for p in problems if p.span.start not in reported)


@rule("unreachable-mock-result", Severity.WARNING)
def unreachable_mock_result(file: LintFile[Suite]) -> Iterator[Hit]:
    """A mocked MCP tool never gives this result, since an earlier one fits all of its calls.

    The first result that fits is the answer, so put the one without `when` last.
    """
    for span in dict.fromkeys(span for mocks in _all_mocks(file) for span in mocks.unreachable):
        yield Hit(span, "An earlier result answers every call that this one fits; move this one up")


@rule("unmocked-tool", Severity.WARNING)
def unmocked_tool(file: LintFile[Suite]) -> Iterator[Hit]:
    """An assertion names an MCP tool that none of the case's `mcpMocks` has, so it is `ungraded`.

    Add the tool to the mocks even if it is forbidden: an agent cannot call one that it lacks.
    """
    if file.is_broken or "tool-call-" not in file.text:
        return
    for case in file.document.cases:
        for assertion in case.assertions:
            check, value = assertion.check, assertion.node.get("value")
            if isinstance(check, TraceCheck) and check.method.startswith("tool-call-") and value:
                yield from _unmocked(check.value or "", value, read_mcp_mocks(case.effective))


def _unmocked(written: str, value: Node, mocks: Mocks) -> Iterator[Hit]:
    names = [tool.full_name for tool in mocks.tools]
    if mocks.problems or written.startswith(_OF_A_PLUGIN) or tools_meant(written, names):
        return
    spellings = {
        spelling: tool.full_name
        for tool in mocks.tools
        for spelling in (tool.name, f"{tool.server}:{tool.name}", tool.full_name)
    }
    # Any other name may be that of a client's own tool, such as `WebSearch` beside `search`.
    is_qualified = written.startswith(PREFIX) or any(
        written.startswith(tuple(tool.server + sign for sign in ":./")) for tool in mocks.tools
    )
    near = closest(written, spellings, 0.9)
    if near and (is_qualified or written.islower()) and not _is_common(written):
        meant = spellings[near]
        fix = replace(f"Change to `{meant}`", *value.span, json.dumps(meant), safe=False)
        yield Hit(value.span, f"No mock has `{shown(written)}`; did you mean `{meant}`?", fix)
    elif is_qualified:
        yield Hit(value.span, f"No mock has `{shown(written)}`; add the tool to `mcpMocks`")


def _is_common(written: str) -> bool:
    """A bare word such as `write`, or a pair such as `read_file`, is some agent's own tool."""
    return written.isalpha() or written in ("read_file", "write_file", "web_search", "web_fetch")
