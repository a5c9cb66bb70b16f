"""Where runs in stages are stored, and what they keep beside their trials.

They have format 2, with an arm for each variant, whose SKILL.md is a string in variants/ARM.json.
--resume runs the missing, broken and unjudged trials of the stage that was cut short. A broken
trial of a stage that ended stays, and counts as no evidence.

An ablation names an arm for the sections that it lacks, counted from 1, as in `without-2-5`. Its
effects are worked out from the grades whenever it is read. It keeps:

    sections.json     Of each of `sections`: its `heading`, `name` (numbered if the heading
                      repeats), `line`, `tokens`, `digest`, and any file that it is `repeated_in`.
                      Also the body's `tokens`, and `is_cut`, which is true under --without, when
                      only the sections that were cut are listed.

An improvement has the stages `search`, `race` and `confirm`, and keeps:

    candidates.json   Each --candidate's text by its name, so that --resume needs no file.
    proposals/N.json  A rewrite's whole `text`, or why it was `unusable`.
    search.json       How many rewrites were `tried`, and the reason for each `unusable` one.
    choice.json       The race's winner: its `arm`, `name` and `diff`, how many it was `among`,
                      whether cases were `held_out`, and the `unwanted` queries.
    improvement.diff  A confirmed gain, for `git apply` in the folder where the command ran.
    applied.json      Whether the last --apply wrote the text.
"""

from pathlib import Path
from typing import Any

from skilldesk_schemas.files import leads_inside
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
