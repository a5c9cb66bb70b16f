"""What every trial does, whatever grades it: stage, let the agent work, capture the result."""

import asyncio
import time
from dataclasses import replace
from pathlib import Path
from traceback import extract_tb

from skilldesk_grading.agents.protocol import Attempt
from skilldesk_grading.agents.registry import spec_of
from skilldesk_grading.agents.skill_calls import skill_calls_in
from skilldesk_grading.core.errors import FatalError, TrialError
from skilldesk_grading.core.outcome import Outcome
from skilldesk_grading.core.sandbox import Snapshot
from skilldesk_grading.core.text import one_line
from skilldesk_grading.core.trial import Trial
from skilldesk_grading.graders.assertions.evidence import changes_between
from skilldesk_grading.sandbox.protocol import Sandbox
from skilldesk_schemas.results.traits import traits_of


async def stage(trial: Trial, sandbox: Sandbox, outcome: Outcome) -> Trial:
    """Put the files and skills in. Return the trial with its skills as they lie there."""
    outcome.root, outcome.skills_folder = sandbox.workspace, sandbox.skills_folder
    placed = tuple(skill.placed(sandbox.skills_folder, sandbox.workspace) for skill in trial.skills)
    skill_files = [
        file._replace(path=f"{sandbox.skills_folder}/{skill.folder}/{file.path}")
        for skill in placed
        for file in skill.files
    ]
    await sandbox.put([*trial.files, *skill_files])
    return replace(trial, skills=placed)


async def capture(sandbox: Sandbox, before: Snapshot, outcome: Outcome) -> None:
    await sandbox.end_processes()
    after = await sandbox.snapshot(sandbox.workspace)
    outcome.workspace = replace(after, complete=before.complete and after.complete)
    outcome.changes = changes_between(before, after)


async def run_agent(attempt: Attempt, outcome: Outcome) -> None:
    trial, record = attempt.trial, attempt.record
    limit_s, start = trial.timeout_s, time.monotonic()
    agent = spec_of(trial.agent)
    try:
        async with asyncio.timeout(limit_s + agent.grace_s) as clock:

            def stop_clock(seconds: float) -> None:
                record.waited_s += seconds
                if not clock.expired():
                    clock.reschedule((clock.when() or 0) + seconds)

            await agent.run(replace(attempt, on_wait=stop_clock))
    except TimeoutError:
        record.stop_reason = "time_limit"
        outcome.error = f"the agent was not done after {limit_s:g} s; raise --case-timeout"
    except Exception as error:
        fail(outcome, error)
    outcome.duration_ms += round(max(0, time.monotonic() - start - record.waited_s) * 1000)
    if traits_of(trial.agent).uses_our_tools and not agent.records_skill_calls:
        record.skill_calls = skill_calls_in(
            record.calls, trial, outcome.skills_folder, outcome.root
        )


def fail(outcome: Outcome, error: Exception) -> None:
    """A fault that nobody foresaw costs this trial, and not the run."""
    said = str(error)
    if not isinstance(error, TrialError):
        places = [f"{Path(f.filename).name}:{f.lineno}" for f in extract_tb(error.__traceback__)]
        said = (
            f"skilldesk met an unexpected {type(error).__name__}: {one_line(said, 300)} "
            f"({', '.join(places[-3:])}); try again with --resume, and report it as a bug"
        )
    if not outcome.error:
        outcome.error = said
        outcome.remedy = error.remedy if isinstance(error, TrialError) else ("resume",)
    if isinstance(error, FatalError):
        outcome.fatal = str(error)
