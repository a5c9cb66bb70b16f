"""Which stored trials `skilldesk regrade` takes, and why it leaves the others."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path

from skilldesk_grading.core.errors import InvalidInput
from skilldesk_grading.core.options import DEFAULTS, Options
from skilldesk_grading.core.request import RunRequest
from skilldesk_grading.core.values import absolute
from skilldesk_grading.engine.resume import require_repeated, restored_options
from skilldesk_grading.kinds.evals import selected_cases
from skilldesk_grading.kinds.project.plan import mounts_for
from skilldesk_grading.kinds.regrade import CannotRegrade, RegradeItem, require_same_task, trial_for
from skilldesk_grading.kinds.staging import Stager
from skilldesk_schemas.files import Files
from skilldesk_schemas.formats.bundle import RUN_ID
from skilldesk_schemas.formats.evals import Case
from skilldesk_schemas.formats.layout import Layout
from skilldesk_schemas.results.run import Run, TrialResult
from skilldesk_schemas.results.staged import command_of
from skilldesk_schemas.results.stored import UnreadableRun, latest_results, newest_run, read_run
from skilldesk_server.commands.regrade_judge import require_own_server
from skilldesk_server.commands.request import repository_settings
from skilldesk_server.commands.targets import SuiteTarget, find_targets, short_path


@dataclass(slots=True)
class Selection:
    runs: dict[Path, tuple[Run, list[RegradeItem]]] = field(default_factory=dict)
    absent: list[str] = field(default_factory=list)  # Cases with nothing to grade.
    refused: list[str] = field(default_factory=list)  # Cases whose result is out of date.


def select(request: RunRequest, files: Files) -> Selection:
    selection, stager = Selection(), Stager(files)
    for run, case, layout in stored_cases(request, files, selection):
        stored = [trial for key, trial in run.results.items() if key.case_id == case.id]
        try:
            require_same_task(case, stored, layout, files)
        except CannotRegrade as reason:
            selection.refused.append(not_regraded(case.id, reason))
            continue
        items = _items(case, stored, run, request, layout, stager)
        selection.runs.setdefault(run.folder, (run, []))[1].extend(items)
    if not selection.runs:
        reasons = dict.fromkeys([*selection.refused, *selection.absent])
        raise InvalidInput("\n".join(["there is nothing to regrade.", *reasons]))
    return selection


def stored_cases(
    request: RunRequest, files: Files, selection: Selection
) -> Iterator[tuple[Run, Case, Layout]]:
    """Those of the named run, or each one's newest. `selection` hears of any that are missing."""
    path = absolute(request.paths[0])
    return (_in_run if _is_run(path) else _newest)(path, request.options(), files, selection)


def suites_at(request: RunRequest, files: Files) -> list[SuiteTarget]:
    path = absolute(request.paths[0])
    source = _run_at(path, files)[1] if _is_run(path) else path
    return find_targets([source], request.options(), files)


def _is_run(path: Path) -> bool:
    return bool(RUN_ID.match(path.name)) or (path / "run.json").exists()


def not_regraded(case_id: str, reason: CannotRegrade) -> str:
    return f"Case `{case_id}` was not regraded: {reason}; run it again."


def _items(
    case: Case,
    stored: list[TrialResult],
    run: Run,
    request: RunRequest,
    layout: Layout,
    stager: Stager,
) -> list[RegradeItem]:
    """With the run's own judge, unless another is named: a case is best judged by one."""
    settings = repository_settings(layout.evals_path, stager.files)
    options = request.options(settings)
    is_own = options.judge and "judge_model" not in options.given and not settings["judge-model"]
    # Only the user chooses a client to judge, and another one has other models.
    is_own = is_own and options.judge_agent in (None, run.options.get("judge_agent"))
    if is_own:
        began = restored_options(run)
        has_agents_model = options.judge_agent in (None, run.agent)
        name = run.options.get("judge_model") or (has_agents_model and run.model)
        name = name or options.judge_model
        size = options.max_output_tokens or began.get("max_output_tokens")
        options = replace(
            options,
            judge_model=str(name),
            judge_effort=began.get("judge_effort"),
            max_output_tokens=size,
        )
    trials = [trial_for(case, trial, layout, options, stager) for trial in stored]
    if any(trial.checkers for trial in trials):
        mounts = mounts_for(options, [case], layout, stager.files)
        trials = [replace(t, sandbox=replace(t.sandbox, mounts=mounts)) for t in trials]
    items = [
        RegradeItem(case, result, options.judge, options.fresh, trial)
        for result, trial in zip(stored, trials, strict=True)
    ]
    if any(item.asks_judge for item in items):
        if is_own:
            _require_same_judge(run, options)
        require_own_server(options)
    return items


def _require_same_judge(run: Run, options: Options) -> None:
    """It asks for the flags that the user typed, and a judge's provider is mostly the agent's."""
    require_repeated(run, options, "judge_agent", among=("login",))
    began = run.options.get("judge_provider", DEFAULTS.judge_provider)
    is_agents = began == run.options.get("provider") and "judge_provider" not in options.given
    if is_agents and began != options.judge_provider:
        require_repeated(run, options, "provider", among=("base_url", "judge_base_url"))
    require_repeated(run, options, "judge_provider", among=("judge_base_url",))


def _cases(path: Path, options: Options, files: Files) -> list[tuple[list[Case], Layout]]:
    targets = find_targets([path], options, files)
    return [(selected_cases(suite, options), layout) for suite, layout, _ in targets]


def _newest(
    path: Path, options: Options, files: Files, selection: Selection
) -> Iterator[tuple[Run, Case, Layout]]:
    for cases, layout in _cases(path, options, files):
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
    path: Path, options: Options, files: Files, selection: Selection
) -> Iterator[tuple[Run, Case, Layout]]:
    run, source = _run_at(path, files)
    targets = _cases(source, options, files)
    current = {case.id: (case, layout) for cases, layout in targets for case in cases}
    ended = {key.case_id for key in run.results}
    for case_id in dict.fromkeys(options.cases or run.case_ids):
        if case_id not in current:
            selection.absent.append(f"Case `{case_id}` is no longer in {short_path(source)}.")
        elif case_id in ended:
            yield run, *current[case_id]
        else:
            selection.refused.append(f"Case `{case_id}` has no result in this run; run it first.")


def _run_at(path: Path, files: Files) -> tuple[Run, Path]:
    """With the evals.json that it came from."""
    try:
        run = read_run(path)
    except UnreadableRun as error:
        raise InvalidInput(str(error)) from None
    if run.kind != "evals":
        again, why = command_of(run), "this run has no assertions to regrade"
        if run.kind == "web":
            why = "a web task is graded on its live page, which a run does not keep"
        elif run.is_staged:
            why = "this run chose its trials by their grades, so it cannot be graded again"
        raise InvalidInput(f"{why}; use `skilldesk {again}`", brief=f"{why}; run it again")
    if run.source is None or not files.exists(run.source):
        raise InvalidInput(
            f"cannot find {run.source or 'the evals.json'} that this run came from; "
            "put the run in its skill's evals-runs/ and name the skill"
        )
    return run, run.source
