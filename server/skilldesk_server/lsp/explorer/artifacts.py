"""The files of a case's trials that are worth opening."""

import os
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import Any

from skilldesk_schemas.results.run import CaseResult, TrialResult
from skilldesk_schemas.results.stored import DAMAGE, load_json

_MAX_FILES = 2000
_REPLY = "assistant.md"


def artifacts_of(result: CaseResult) -> dict[str, Any]:
    """Blocks. `diff` sets the first trial that ended in both arms side by side."""
    trials = (*result.with_skill, *result.without_skill)
    changes = {trial.key: _changes(trial) for trial in trials}
    outputs = {trial.key: dict(islice(_outputs(trial), _MAX_FILES)) for trial in trials}
    found: dict[str, list[dict[str, Any]]] = {"reply": [], "trace": [], "outputs": [], "diff": []}
    for trial in trials:
        arm = "with the skill" if trial.key.arm == "with_skill" else "without the skill"
        name = arm + f", trial {trial.key.number}" * (len(result.with_skill) > 1)
        for kind, file in {"reply": _REPLY, "trace": "trace.json"}.items():
            if uri := _uri(trial.folder / file):
                found[kind].append({"label": name.capitalize(), "uri": uri})
        changed, files = changes[trial.key], outputs[trial.key]
        found["outputs"] += [
            {"label": path, "description": f"{changed.get(path, 'unchanged')}, {name}", "uri": uri}
            for path, uri in sorted(files.items(), key=lambda f: (f[0] not in changed, f[0]))
        ]
    baselines = {trial.key.number: trial for trial in result.without_skill}
    if ours := next((t for t in result.with_skill if t.key.number in baselines), None):
        theirs = baselines[ours.key.number]
        sides = [("Reply", _uri(theirs.folder / _REPLY), _uri(ours.folder / _REPLY))]
        sides += [
            (f"outputs/{path}", outputs[theirs.key].get(path), outputs[ours.key].get(path))
            for path in sorted({*changes[ours.key], *changes[theirs.key]})
        ]
        found["diff"] = [
            {"label": label, "left": left, "right": right}
            for label, left, right in sides
            if left or right
        ]
    return found


def _uri(path: Path) -> str | None:
    # A run writes no links, so one could only lead out of it.
    return path.as_uri() if os.path.isfile(path) and not os.path.islink(path) else None


def _outputs(trial: TrialResult) -> Iterator[tuple[str, str]]:
    root = trial.folder / "outputs"
    for folder, _, names in () if os.path.islink(root) else os.walk(root):
        for path in (Path(folder, name) for name in names):
            if uri := _uri(path):
                yield path.relative_to(root).as_posix(), uri


def _changes(trial: TrialResult) -> dict[str, str]:
    try:
        return dict(load_json(trial.folder / "trace.json")["workspace"]["changes"])
    except DAMAGE:
        return {}
