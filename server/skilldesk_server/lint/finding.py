"""A finding: one problem that a rule reports in a file."""

from enum import StrEnum
from pathlib import Path
from typing import NamedTuple

from skilldesk_schemas.syntax.nodes import Fix, Span

INTERNAL_ERROR = "internal-error"  # The id of the finding for a rule or a reader that crashed.


class Severity(StrEnum):
    ERROR = "error"  # The target drops the file, or a run cannot start.
    WARNING = "warning"  # It loads, but probably not as meant.
    INFO = "info"
    HINT = "hint"


class Finding(NamedTuple):
    rule: str
    severity: Severity
    span: Span
    message: str
    fix: Fix | None = None
    missing: tuple[Path, ...] = ()  # Files of a task, any of which an editor may offer to create.
    effect: str = ""  # What one target will do about it. The engine moves this into the message.
    is_habit: bool = False  # Likely in many files of a repository, and so shown in only one.
    also_in: tuple[Path, ...] = ()  # The files whose copies this one stands for.
