"""The evidence of a stored trial, as grading saw it when the trial ran."""

from pathlib import Path

from skilldesk_grading.engine.outputs import read_workspace
from skilldesk_grading.engine.turn_states import read_turn_states
from skilldesk_grading.graders.assertions.evidence import Evidence
from skilldesk_schemas.results.stored import load_json
from skilldesk_schemas.results.trace import read_trace


def stored_evidence(folder: Path, mocked: tuple[str, ...] = ()) -> Evidence:
    """Raises one of `DAMAGE`."""
    trace, manifest = read_trace(folder), load_json(folder / "context-manifest.json")
    inline = (skill for skill in manifest["attached_skills"] if skill["attach"] == "inline")
    workspace = read_workspace(folder / "outputs", trace)
    return Evidence(
        trace.prompt,
        trace.reply,
        trace.calls,
        workspace,
        trace.changes,
        trace.root,
        tuple(map(str, manifest["active_tools"])),
        tuple(Path(skill["path"]).parent.name for skill in inline),
        mocked,
        trace.calls_seen,
        said=trace.said,
        turns=trace.turns,
        turn_states=read_turn_states(folder, workspace, trace),
    )
