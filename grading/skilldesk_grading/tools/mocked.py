"""What a mocked MCP tool answers. The same in our own loop and for a client."""

import json
from typing import Any

from skilldesk_grading.core.text import one_line
from skilldesk_schemas.formats.mcp_mocks import MockResult, MockTool, fits


def answer(tool: MockTool, arguments: Any) -> MockResult:
    """An error never quotes a `when`, which would hand the agent the right arguments."""
    if not isinstance(arguments, dict):
        return _error("The arguments must be an object.")
    required = tool.input_schema.get("required", ())
    if missing := [name for name in required if name not in arguments]:
        return _error(f"These arguments are required: {', '.join(missing)}.")
    if not tool.results:
        return MockResult({}, "OK", False)
    found = next((result for result in tool.results if fits(result.when, arguments)), None)
    return found or _error(f"No result for {one_line(json.dumps(arguments), 200)}.")


def _error(text: str) -> MockResult:
    return MockResult({}, text, True)
