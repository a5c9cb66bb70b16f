"""A case's `turns`."""

from collections.abc import Iterator

from skilldesk_schemas.formats.conversation import conversation_mistakes
from skilldesk_schemas.formats.evals import Suite
from skilldesk_schemas.syntax.nodes import Span
from skilldesk_server.lint.finding import Severity
from skilldesk_server.lint.rule import Hit, LintFile, rule


@rule("bad-conversation", Severity.ERROR)
def bad_conversation(file: LintFile[Suite]) -> Iterator[Hit]:
    """A case's `turns` or `user` cannot be played, so a run refuses the case.

    A turn is blank, has no `prompt` or speaks for the agent, or a limit is passed: 50 turns, and
    20,000 characters in `user`. Write `"turns": ["Yes.", {"prompt": "Now push it."}]`.
    """
    for case in () if file.is_broken else file.document.cases:
        for node, message, in_schema in conversation_mistakes(case.node):
            start = node.span.start
            if not in_schema:
                span = Span(start, start + 1) if node.kind == "object" else node.span
                yield Hit(span, message[0].upper() + message[1:])
