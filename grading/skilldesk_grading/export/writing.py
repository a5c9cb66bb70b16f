"""Writes exported tasks to disk. Each appears complete or not at all, and overwrites nothing."""

import os
import tempfile
from collections.abc import Iterable, Sequence
from pathlib import Path

from skilldesk_grading.core.errors import InvalidInput
from skilldesk_grading.export.harbor import Exported
from skilldesk_grading.kinds.tasks.workspace import write_files


def named_apart(cases: Iterable[Exported]) -> list[Exported]:
    """Number the folders of cases whose ids differ only in letter case or punctuation."""
    named: dict[str, Exported] = {}
    for case in cases:
        name, number = case.name, 1
        while name in named:
            number += 1
            name = f"{case.name}-{number}"
        named[name] = case._replace(name=name)
    return list(named.values())


def write_tasks(tasks: Sequence[Exported], out: Path) -> None:
    for task in tasks:
        if os.path.lexists(out / task.name):
            raise InvalidInput(f"{out / task.name} exists; remove it, or name another --out")
    try:
        out.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=".export-", dir=out) as draft:
            for task in tasks:
                write_files(Path(draft, task.name), task.files)
            for task in tasks:
                Path(draft, task.name).rename(out / task.name)
    except (OSError, UnicodeError) as error:
        raise InvalidInput(f"cannot write to {out} ({error}); name another --out") from None
