"""Which stored trials `skilldesk regrade` takes, and why it leaves the others."""

import argparse
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path

from skilldesk_grading.core.errors import InvalidInput
from skilldesk_grading.core.model import ModelChoice
from skilldesk_grading.kinds.evals import selected_cases
from skilldesk_grading.kinds.regrade import CannotRegrade, RegradeItem, require_same_task
from skilldesk_schemas.files import Files
from skilldesk_schemas.formats.bundle import RUN_ID
from skilldesk_schemas.formats.evals import Case
from skilldesk_schemas.formats.layout import Layout
from skilldesk_schemas.results.run import Run
from skilldesk_schemas.results.stored import UnreadableRun, latest_results, newest_run, read_run
from skilldesk_server.commands.flags import options_from
from skilldesk_server.commands.targets import find_targets, short_path
from skilldesk_server.lint.config import Config
from skilldesk_server.lint.config_loader import config_for


@dataclass(slots=True)
class Selection:
    runs: dict[Path, tuple[Run, list[RegradeItem]]] = field(default_factory=dict)
    absent: list[str] = field(default_factory=list)  # Cases with nothing to grade.
    refused: list[str] = field(default_factory=list)  # Cases whose result is out of date.


def select(args: argparse.Namespace, files: Files) -> Selection:
    selection, path = Selection(), args.run
    is_run = RUN_ID.match(path.name) or (path / "run.json").exists()
    for run, case, layout in (_in_run if is_run else _newest)(args, files, selection):
        stored = [trial for key, trial in run.results.items() if key.case_id == case.id]
        try:
            require_same_task(case, stored, layout, files)
        except CannotRegrade as reason:
            selection.refused.append(not_regraded(case.id, reason))
            continue
        judge = _judge_model(args, config_for(layout.evals_path, files), run)
        jobs = selection.runs.setdefault(run.folder, (run, []))[1]
        jobs += [RegradeItem(case, trial, judge, args.fresh) for trial in stored]
    if not selection.runs:
        reasons = dict.fromkeys([*selection.refused, *selection.absent])
        raise InvalidInput("\n".join(["there is nothing to regrade.", *reasons]))
    return selection


def not_regraded(case_id: str, reason: CannotRegrade) -> str:
    return f"Case `{case_id}` was not regraded: {reason}; run it again."


def _judge_model(args: argparse.Namespace, config: Config, run: Run) -> ModelChoice | None:
    """The run's own judge, unless another is named: a case is best judged by one."""
    chosen = options_from(args, config).judge
    if chosen is None or args.judge_model or config.judge_model:
        return chosen
    return replace(chosen, name=str(run.options.get("judge_model") or run.model or chosen.name))


def _cases(path: Path, args: argparse.Namespace, files: Files) -> list[tuple[list[Case], Layout]]:
    options = options_from(args, Config())
    targets = find_targets([path], [], options, files)
    return [(selected_cases(suite, options), layout) for suite, layout in targets]


def _newest(
    args: argparse.Namespace, files: Files, selection: Selection
) -> Iterator[tuple[Run, Case, Layout]]:
    for cases, layout in _cases(args.run, args, files):
        try:
            newest_run(layout.runs_folder)
        except UnreadableRun as error:
            raise InvalidInput(str(error)) from None
        latest = latest_results(layout.runs_folder, [case.id for case in cases])
        for case in cases:
            if case.id in latest:
                yield latest[case.id][0], case, layout
            else:
                selection.absent.append(f"Case `{case.id}` has no stored result; run it first.")


def _in_run(
    args: argparse.Namespace, files: Files, selection: Selection
) -> Iterator[tuple[Run, Case, Layout]]:
    try:
        run = read_run(args.run)
    except UnreadableRun as error:
        raise InvalidInput(str(error)) from None
    if run.kind != "evals":
        raise InvalidInput("a trigger run has no assertions to regrade; use `skilldesk triggers`")
    if run.source is None or not files.exists(run.source):
        raise InvalidInput(
            f"cannot find {run.source or 'the evals.json'} that this run came from; "
            "put the run in its skill's evals-runs/ and name the skill"
        )
    targets = _cases(run.source, args, files)
    current = {case.id: (case, layout) for cases, layout in targets for case in cases}
    ended = {key.case_id for key in run.results}
    for case_id in dict.fromkeys(args.case or run.case_ids):
        if case_id not in current:
            selection.absent.append(f"Case `{case_id}` is no longer in {short_path(run.source)}.")
        elif case_id in ended:
            yield run, *current[case_id]
        else:
            selection.refused.append(f"Case `{case_id}` has no result in this run; run it first.")
