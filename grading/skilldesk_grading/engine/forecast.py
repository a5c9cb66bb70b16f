"""What can be told of a plan's cases before anything is spent on them."""

import posixpath
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

from skilldesk_grading.core.errors import Place
from skilldesk_grading.core.outcome import Graded, Outcome
from skilldesk_grading.core.plan import Note, Plan
from skilldesk_grading.core.sandbox import File
from skilldesk_grading.core.text import listed, one_line
from skilldesk_grading.core.trial import Trial
from skilldesk_grading.engine.resume import run_to_resume
from skilldesk_grading.graders.assertions.evidence import not_graded
from skilldesk_grading.graders.assertions.grade import verdict_of
from skilldesk_schemas.formats.assertions import Claim, Ungradable
from skilldesk_schemas.formats.claude_code import INJECTED
from skilldesk_schemas.formats.prompts import git_phrase, input_files, material_phrase
from skilldesk_schemas.results.run import NOT_RUN, WITH_SKILL

_GIVE_FILES = "add `files` to the case, or run it in a project with --workspace"
_GIVE_GIT = 'give the case a `setup` with `"initGit": true`, or run it in one with --workspace'
_LACKS_SHOWN = 5
_PLAIN_GIT = re.compile(r"git (?:status|diff|log|branch|show|rev-parse)\b[^|;]*")  # No fallback.


def with_forecast(plan: Plan) -> Plan:
    """With notes on its doubtful cases. Those that nothing could grade are set aside."""
    if plan.kind != "evals":
        return plan
    cases: dict[str, list[Trial]] = {}
    for trial in plan.trials:
        if trial.key.arm == WITH_SKILL and trial.key.number == 1:
            cases.setdefault(trial.key.case_id, []).append(trial)
    hopeless = [case for case, trials in cases.items() if not any(map(can_be_graded, trials))]
    not_run = tuple(case for case in hopeless if not _is_wanted(case, plan))
    found = {case: next(filter(None, map(lack_of, trials)), "") for case, trials in cases.items()}
    lacking = {case: lack for case, lack in found.items() if lack and case not in not_run}
    notes = (*_grading_notes(plan, cases, hopeless, not_run), *_lack_notes(plan, lacking))
    notes += tuple(_line_end_notes(plan, [trials[0] for trials in cases.values()]))
    return replace(plan, not_run=not_run, lacking=lacking, notes=(*plan.notes, *notes))


def set_aside(trial: Trial) -> Outcome:
    """The outcome of a trial that is not run: each assertion says why it cannot be graded."""
    verdicts = tuple(
        verdict_of(each, not_graded(each.check.reason))
        for each in trial.assertions
        if isinstance(each.check, Ungradable)
    )
    outcome = Outcome(graded=Graded(verdicts))
    outcome.record.stop_reason, outcome.record.calls_seen = NOT_RUN, False
    return outcome


def can_be_graded(trial: Trial) -> bool:
    """A claim counts under --no-judge too, since `regrade` can judge it later."""
    return any(not isinstance(each.check, Ungradable) for each in trial.assertions)


def _is_wanted(case: str, plan: Plan) -> bool:
    options = plan.options
    if options.resume:  # That names every case of the run.
        return case not in run_to_resume(options, plan.runs_folder).not_run
    is_replayed = all(trial.script for trial in plan.trials if trial.key.case_id == case)
    return case in options.cases or is_replayed  # A replay is free.


def _grading_notes(
    plan: Plan, cases: dict[str, list[Trial]], hopeless: Sequence[str], not_run: Sequence[str]
) -> Iterator[Note]:
    why = "no assertion that can be graded"
    if not_run:
        yield Note(
            f"`{plan.name}`: not running {listed(not_run)}, with {why}. `skilldesk check` says "
            "why. A case that you choose with --case runs all the same.",
            brief=f"`{plan.name}`: not running {listed(not_run)}, with {why}, though a case that "
            "you run by itself runs all the same",
            place=Place(plan.source),
        )
    if anyway := [case for case in hopeless if case not in not_run]:
        yield Note(f"`{plan.name}`: running {listed(anyway)} with {why}.")
    partly, unjudged = [], []
    for case in (case for case in cases if case not in hopeless):
        checks = [each.check for trial in cases[case] for each in trial.assertions]
        if any(isinstance(check, Ungradable) for check in checks):
            partly.append(case)
        if not cases[case][0].judge and all(isinstance(c, Claim | Ungradable) for c in checks):
            unjudged.append(case)
    if partly:
        yield Note(
            f"`{plan.name}`: some assertions of {listed(partly)} cannot be graded. "
            "`skilldesk check` says why.",
            brief=f"`{plan.name}`: some assertions of {listed(partly)} cannot be graded, and the "
            "file's warnings say why",
            place=Place(plan.source),
        )
    if unjudged:
        yield Note(
            f"`{plan.name}`: with no judge, nothing grades {listed(unjudged)}. "
            "`skilldesk regrade` can judge the work later."
        )


def _lack_notes(plan: Plan, lacking: dict[str, str]) -> Iterator[Note]:
    names = list(lacking)
    for case in names[:_LACKS_SHOWN]:
        yield Note(f"`{plan.name}`, case `{one_line(case, 60)}`: {lacking[case]}.")
    if rest := names[_LACKS_SHOWN:]:
        yield Note(
            f"`{plan.name}`: the workspace also falls short of the prompt in {listed(rest)}."
        )


def _line_end_notes(plan: Plan, trials: Sequence[Trial]) -> Iterator[Note]:
    """The scripts go in as they are, and a shell's complaint would not name the cause."""
    files = [file for trial in trials for file in trial.files]
    files += (file for trial in trials for skill in trial.skills for file in skill.files)
    files += (file for trial in trials for shared in trial.shared for file in shared.files)
    broken = {file.path: None for file in files if _is_broken_script(file)}
    if broken:
        yield Note(
            f"`{plan.name}`: CRLF line ends may keep the agent from running {listed([*broken])}. "
            "Save scripts with LF. If Git converts them, put `* text=auto eol=lf` in "
            ".gitattributes."
        )


def _is_broken_script(file: File) -> bool:
    text = file.content or b""
    is_script = text.startswith(b"#!") or file.path.endswith((".sh", ".bash"))
    return is_script and text.partition(b"\n")[0].endswith(b"\r")


def lack_of(trial: Trial) -> str | None:
    """What the prompt refers to and the workspace will not hold, with the remedy."""
    setup, project, prompt = trial.setup, trial.project, trial.prompt
    if setup and setup.command:  # It may make anything.
        return None
    paths = [file.path for file in (*trial.files, *(project.files if project else ()))]
    paths += [path for path, _ in project.links] if project else []
    if git := setup and setup.git:
        paths += [
            path for files in (git.dirty, *(c.files for c in git.commits)) for path, _ in files
        ]
    # What a mock answers may stand for the files.
    is_mocked = bool(trial.mcp_mocks or (setup and setup.mocks))
    is_empty = not (paths or git)
    state = "the workspace is empty" if is_empty else "the workspace has no such file"
    skills = [file.path for skill in trial.skills for file in skill.files]
    skills += [file.path for shared in trial.shared for file in shared.files]
    skills += [path for mock in (setup.mocks if setup else ()) for path, _ in mock.files]
    names = {posixpath.basename(path).lower() for path in (*paths, *skills)}
    absent = (path for path in input_files(prompt) if posixpath.basename(path).lower() not in names)
    if not trial.mcp_mocks and (path := next(absent, None)):
        return f"the prompt names `{one_line(path, 80)}`, but {state}; {_GIVE_FILES}"
    has_diff = any(path.endswith((".diff", ".patch")) for path in paths)
    has_git = git or (project and project.has_git) or has_diff
    if not (has_git or is_mocked) and (need := _need_for_git(trial)):
        state = "the workspace is empty and has" if is_empty else "the workspace has"
        return f"{need}, but {state} no Git repository; {_GIVE_GIT}"
    if is_empty and not is_mocked and (phrase := material_phrase(prompt)):
        return f'the prompt says "{phrase}", but {state}; {_GIVE_FILES}'
    return None


def _need_for_git(trial: Trial) -> str | None:
    if phrase := git_phrase(trial.prompt):
        return f'the prompt says "{phrase}"'
    bodies = (skill.body for skill in trial.skills if skill.role == "target")
    commands = (found[found.lastindex or 0] for body in bodies for found in INJECTED.finditer(body))
    command = next(filter(_PLAIN_GIT.fullmatch, commands), None)
    return command and f"the skill injects `{one_line(command, 60)}`"
