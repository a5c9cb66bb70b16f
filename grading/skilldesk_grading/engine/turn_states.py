"""The workspace after each scripted turn, stored as what differs from the final one."""

from pathlib import Path, PurePosixPath
from typing import Any

from skilldesk_grading.core.outcome import Outcome, TurnState
from skilldesk_grading.core.sandbox import Item, Snapshot
from skilldesk_grading.engine.outputs import read_outputs, write_outputs
from skilldesk_schemas.results.stored import load_json
from skilldesk_schemas.results.trace import Trace
from skilldesk_schemas.results.writing import Json

STATES = "turns.json"


def write_turn_states(trial_folder: Path, outcome: Outcome) -> Json:
    """Writes the files to `turn-N/`, and returns the contents of `STATES`."""
    final, states = outcome.workspace.items, {}
    for number, (workspace, changes) in outcome.turn_states.items():
        own = {path: item for path, item in workspace.items.items() if final.get(path) != item}
        above = {str(up): Item("folder") for p in own for up in PurePosixPath(p).parents[:-1]}
        stored = write_outputs(trial_folder / f"turn-{number}", Snapshot(above | own)).items
        states[str(number)] = {
            "changes": changes,
            "complete": workspace.complete,
            "absent": sorted(final.keys() - workspace.items.keys()),
            "different": {path: _item_json(stored[path]) for path in own},
        }
    return states


def read_turn_states(trial_folder: Path, final: Snapshot, trace: Trace) -> dict[int, TurnState]:
    """Raises one of `DAMAGE`."""
    if not trace.asked.goes_on:
        return {}
    stored, count = load_json(trial_folder / STATES), trace.asked.states
    if len(trace.turns) <= len(trace.asked.turns) or len(stored) != count:
        raise ValueError("a turn of its conversation is missing")
    return {
        int(number): _state(trial_folder / f"turn-{int(number)}", data, final)
        for number, data in stored.items()
    }


def _item_json(item: Item) -> Json:
    return {
        "kind": item.kind,
        "size": item.size,
        "mode": f"{item.permissions:o}",
        "target": item.target,
        "stored": item.content is not None,
    }


def _state(folder: Path, data: Any, final: Snapshot) -> TurnState:
    # An archive of the run may have dropped an empty folder, or hidden files.
    found = read_outputs(folder, {}) if folder.is_dir() and not folder.is_symlink() else {}
    absent, inexact = set(data["absent"]), final.inexact
    items = {path: item for path, item in final.items.items() if path not in absent}
    for path, about in data["different"].items():
        content = found[path].content if about["stored"] and path in found else None
        item = Item(about["kind"], content, int(about["size"]), target=str(about["target"]))
        items[path] = item.with_mode(int(about["mode"], 8))
        if about["stored"] and content is None:
            inexact = f"files have gone from the stored {folder.name}/; run the case again"
    workspace = Snapshot(items, data["complete"] and final.complete, inexact)
    return TurnState(workspace, dict(data["changes"]))
