"""The files of a case's trials that are worth opening."""

import os
from collections.abc import Iterator
from itertools import chain, islice
from pathlib import Path
from typing import Any

from skilldesk_grading.summary.case import CaseSummary
from skilldesk_grading.summary.conversation import CONVERSATION
from skilldesk_grading.summary.phrases import joined, sentence
from skilldesk_grading.summary.statistics import paired_trials
from skilldesk_schemas.results.run import TrialResult
from skilldesk_schemas.results.stored import DAMAGE, load_json

_MAX_FILES = 2000


def artifacts_of(case: CaseSummary) -> dict[str, Any]:
    """Blocks. `diff` sets the skill beside each other arm, in the first trial that both ended."""
    result, trials = case.result, case.result.trials
    changes = {trial.key: _changes(trial) for trial in trials}
    outputs = {trial.key: dict(islice(_outputs(trial), _MAX_FILES)) for trial in trials}
    found: dict[str, list[dict[str, Any]]] = {"reply": [], "trace": [], "outputs": [], "diff": []}
    for trial in trials:
        number = len(result.main) > 1 and f"trial {trial.key.number}"
        name = joined(", ", case.names[trial.key.arm].label, number)
        for kind, uri in {
            "reply": _reply(trial),
            "trace": _uri(trial.folder / "trace.json"),
        }.items():
            if uri:
                found[kind].append({"label": sentence(name), "uri": uri})
        changed, files = changes[trial.key], outputs[trial.key]
        found["outputs"] += [
            {"label": path, "description": f"{changed.get(path, 'unchanged')}, {name}", "uri": uri}
            for path, uri in sorted(files.items(), key=lambda f: (f[0] not in changed, f[0]))
        ]
    firsts = (paired_trials((result.main, result.arms[arm]))[:1] for arm, _ in case.other_arms)
    for ours, theirs in chain.from_iterable(firsts):
        own = case.names[ours.key.arm]
        between = f"{case.names[theirs.key.arm].label} ↔ "
        between += own.subject if case.run.baseline else own.label
        sides = [("Reply", _reply(theirs), _reply(ours))]
        sides += [
            (f"outputs/{path}", outputs[theirs.key].get(path), outputs[ours.key].get(path))
            for path in sorted({*changes[ours.key], *changes[theirs.key]})
        ]
        found["diff"] += [
            {"label": label, "between": between, "left": left, "right": right}
            for label, left, right in sides
            if left or right
        ]
    return found


def _reply(trial: TrialResult) -> str | None:
    """The whole conversation, where there was one."""
    return _uri(trial.folder / CONVERSATION) or _uri(trial.folder / "assistant.md")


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
