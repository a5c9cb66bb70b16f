"""The folder that `run --out` fills: the records of all the sites, and where their runs are."""

import json
import os
import shutil
from collections.abc import Sequence
from pathlib import Path

from skilldesk_grading.core.errors import InvalidInput, Unavailable
from skilldesk_grading.reports.saving import save
from skilldesk_grading.reports.skillshift.records import FILE_NAME
from skilldesk_grading.summary.kinds import files_of
from skilldesk_schemas.results.run import Run

INDEX = "skilldesk-runs.json"  # It also marks the records as ours, and so as no official ones.


def require_room(out: Path) -> None:
    """Before anything is spent."""
    nearest = next(path for path in (out, *out.parents) if os.path.lexists(path))
    if not (nearest.is_dir() and os.access(nearest, os.W_OK)):
        raise InvalidInput(f"{nearest} is not a folder that you can write to; name another --out")
    if os.path.lexists(out / FILE_NAME) and not is_collected(out):
        raise InvalidInput(f"{out / FILE_NAME} was not written by --out; name another folder")


def collect(runs: Sequence[Run], out: Path, trajectories: bool) -> Path:
    folders = [_path_from(out.resolve(), run.folder.resolve()) for run in runs]
    save(out / INDEX, json.dumps({"runs": folders}, indent=2) + "\n", replace_link=True)
    save(out / FILE_NAME, "".join(files_of(run)[FILE_NAME] for run in runs), replace_link=True)
    for run in runs if trajectories else ():
        copy = out / "trajectories" / f"{run.skill_name}-{run.id}"
        try:
            shutil.copytree(run.folder, copy, dirs_exist_ok=True)
        except OSError as error:
            raise Unavailable(f"cannot copy {run.folder} to {copy} ({error}); make room") from None
    return out / FILE_NAME


def _path_from(start: Path, folder: Path) -> str:
    try:
        return os.path.relpath(folder, start)
    except ValueError:  # They are on two drives.
        return str(folder)


def is_collected(folder: Path) -> bool:
    return os.path.isfile(folder / INDEX)


def collected_runs(folder: Path) -> list[Path]:
    try:
        names = json.loads((folder / INDEX).read_bytes())["runs"]
        return [(folder / name).resolve() for name in names]
    except (OSError, ValueError, LookupError, TypeError):
        raise InvalidInput(f"{folder / INDEX} is damaged; name a run's own folder") from None
