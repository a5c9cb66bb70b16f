"""Cases and trigger queries that a model wrote."""

from collections.abc import Iterator

from skilldesk_schemas.formats.drafts import MARK, mark_of
from skilldesk_schemas.syntax.nodes import descendants
from skilldesk_server.lint.finding import Severity
from skilldesk_server.lint.rule import Hit, LintFile, rule


@rule("unreviewed-draft", Severity.INFO)
def unreviewed_draft(file: LintFile[object]) -> Iterator[Hit]:
    """A case or a query still has the mark `drafted_by`, which `skilldesk draft` gave it.

    A model wrote it, so it may expect the wrong thing. Read it, mend it, and remove the mark. The
    finding stands on the first draft that is left. Make it an `error` to keep drafts out of CI.
    """
    if MARK not in file.text:
        return
    marks = sorted({mark.key_span for node in descendants(file.root) if (mark := mark_of(node))})
    if marks:
        more = f" ({len(marks) - 1} more below)" if marks[1:] else ""
        yield Hit(marks[0], f"A model wrote this{more}; review it, then remove `{MARK}`")
