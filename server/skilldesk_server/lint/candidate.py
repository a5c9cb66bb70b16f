"""What `check` would say of a file if it held another text."""

import os
from pathlib import Path

from skilldesk_schemas.files import Files
from skilldesk_server.lint.config_loader import config_for
from skilldesk_server.lint.engine import check_file
from skilldesk_server.lint.finding import Severity


def errors_with(path: Path, files: Files, text: str) -> list[str]:
    """Their messages, under the repository's own settings."""
    files = Files({**files.buffers, Path(os.path.abspath(path)): text})
    findings = check_file(path, files, config_for(path, files)).findings
    return [finding.message for finding in findings if finding.severity is Severity.ERROR]
