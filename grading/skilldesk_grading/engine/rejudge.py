"""Asks the judge again about a stored trial, where it gave no answer. The agent does not run."""

from dataclasses import replace
from functools import partial

from skilldesk_grading.core.outcome import Graded
from skilldesk_grading.core.trial import Trial
from skilldesk_grading.engine.artifacts import model_json
from skilldesk_grading.engine.checking import run_command
from skilldesk_grading.engine.store import replace_grading
from skilldesk_grading.engine.stored_evidence import stored_evidence
from skilldesk_grading.graders.assertions.grade import grade
from skilldesk_grading.graders.protocol import Services
from skilldesk_schemas.results.run import TrialResult
from skilldesk_schemas.results.stored import DAMAGE


async def rejudge(
    trial: Trial, stored: TrialResult, services: Services
) -> tuple[TrialResult, Graded] | None:
    """None if what is stored cannot answer the trial's claims, so that it has to run again.

    Every other verdict stays, even "could not tell": asking until one suits would bias the score.
    """
    # A regrade may have left the verdicts of another version of the case.
    if [v.assertion for v in stored.verdicts] != [a.node.plain() for a in trial.assertions]:
        return None
    try:
        evidence = stored_evidence(stored.folder)
    except DAMAGE:
        return None
    claims = [a for a, v in zip(trial.assertions, stored.verdicts, strict=True) if v.unanswered]
    run = partial(run_command, trial)
    graded = await grade(claims, evidence, services, run, trial.judge, trial.timeout_s)
    answers = iter(graded.verdicts)
    result = replace(
        stored,
        verdicts=tuple(next(answers) if v.unanswered else v for v in stored.verdicts),
        judge_usage=stored.judge_usage + graded.judge_usage,
    )
    if result != stored:
        replace_grading(result, model_json(trial.judge))
    return result, graded
