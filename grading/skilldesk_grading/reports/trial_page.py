"""One trial, beside the same trial of the other arms, as a page of its own."""

from pathlib import Path

from skilldesk_grading.reports.html import write_report
from skilldesk_grading.summary.showing import Showing
from skilldesk_schemas.results.run import Run


def write_trial(run: Run, showing: Showing) -> Path:
    """Raise `UnreadableRun` or `Unavailable`, whose messages name the remedy."""
    return write_report(run.folder)
