"""What a check gives back."""

from enum import StrEnum
from typing import NamedTuple

from skilldesk_schemas.syntax.nodes import Fix, Span

INTERNAL_ERROR = "internal-error"  # The id of the finding for a rule or a reader that crashed.


class Severity(StrEnum):
    ERROR = "error"  # A client refuses the file, or a run cannot start.
    WARNING = "warning"  # It loads, but probably not as meant.
    INFO = "info"
    HINT = "hint"


class Finding(NamedTuple):
    rule: str
    severity: Severity
    span: Span
    message: str
    fix: Fix | None = None
