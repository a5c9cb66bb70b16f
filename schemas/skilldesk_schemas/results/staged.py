"""Where runs in stages are stored, and what they keep beside their trials."""

from pathlib import Path
from typing import Any

from skilldesk_schemas.results.arc import leads_inside
from skilldesk_schemas.results.run import Arm, Kind, Run
from skilldesk_schemas.results.stored import DAMAGE, UnreadableRun, load_json

# Folders of their own, so that nothing that looks for runs of the evals finds one.
FOLDERS: dict[Kind, str] = {"ablation": "ablations", "improvement": "improvements"}
COMMANDS: dict[Kind, str] = {"ablation": "ablate", "improvement": "improve"}


def command_of(run: Run) -> str:
    """The one that makes runs of its kind."""
    return (COMMANDS | {"evals": "run", "task": "run", "web": "run"}).get(run.kind, run.kind)


def staged_folder(runs_folder: Path, kind: Kind) -> Path:
    """Given the skill's `Layout.runs_folder`. `recent_runs` lists what it holds."""
    return runs_folder / FOLDERS[kind]


def record_path(run: Run, name: str) -> Path:
    return run.folder / f"{name}.json"


def read_record(run: Run, name: str) -> Any:
    """What `Stages.keep` or `Stages.once` stored, or None. Raises `UnreadableRun`."""
    path = record_path(run, name)
    try:
        if not leads_inside(run.folder, path):
            raise ValueError("it links out of the run")
        return load_json(path)
    except FileNotFoundError:
        return None
    except DAMAGE as error:
        raise UnreadableRun(f"{path} is damaged ({error!r}); start a new run") from None


def variant_text(run: Run, arm: Arm) -> str:
    """The SKILL.md of any arm, `with_skill` included. Raises `UnreadableRun`."""
    name = f"variants/{arm}"
    if not isinstance(text := read_record(run, name), str):
        raise UnreadableRun(f"{record_path(run, name)} is missing or damaged; start a new run")
    return text
