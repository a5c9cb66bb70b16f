"""Where a task's trial keeps what its scripts printed."""

from collections.abc import Iterator
from pathlib import Path

from skilldesk_grading.summary.phrases import joined
from skilldesk_schemas.results.run import TrialResult

_FILES = {"solve.sh": "agent/oracle.txt", "test.sh": "verifier/test-stdout.txt"}


def printed_by(trial: TrialResult) -> Iterator[tuple[str, Path]]:
    """Each file that holds something, with its title."""
    for folder in (trial.folder, *sorted(trial.folder.glob("steps/*"))):
        step = folder != trial.folder and f"in step {folder.name}"
        for script, name in _FILES.items():
            path = folder / name
            # A run writes no links, so one could only lead out of it.
            if path.is_file() and not path.is_symlink() and path.stat().st_size:
                yield joined(" ", f"Output of {script}", step), path
