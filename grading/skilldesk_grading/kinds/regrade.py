"""Grades a stored trial against its case as it is now, without the agent."""

import json
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import NamedTuple

from skilldesk_grading.core.errors import InvalidInput
from skilldesk_grading.core.model import ModelChoice
from skilldesk_grading.core.options import Options
from skilldesk_grading.core.step import Assertions, Step
from skilldesk_grading.core.trial import Trial
from skilldesk_grading.engine.artifacts import model_json
from skilldesk_grading.engine.checking import run_command
from skilldesk_grading.engine.store import replace_grading
from skilldesk_grading.engine.stored_evidence import stored_evidence
from skilldesk_grading.graders.assertions.evidence import Evidence, Grade
from skilldesk_grading.graders.assertions.grade import grade, verdict_of
from skilldesk_grading.graders.protocol import Services
from skilldesk_grading.kinds.checkers import checkers_digest, checkers_of
from skilldesk_grading.kinds.expand import blank_trial
from skilldesk_grading.kinds.staging import Stager
from skilldesk_schemas.files import Files
from skilldesk_schemas.formats.assertions import Check, Claim, Command, read_assertion
from skilldesk_schemas.formats.bundle import fixture_bundle
from skilldesk_schemas.formats.conditions import context_of
from skilldesk_schemas.formats.conversation import read_conversation
from skilldesk_schemas.formats.evals import Case
from skilldesk_schemas.formats.fingerprint import bundle_digest, case_digest
from skilldesk_schemas.formats.fixtures import FixtureError
from skilldesk_schemas.formats.layout import Layout
from skilldesk_schemas.formats.mcp_mocks import read_mcp_mocks
from skilldesk_schemas.formats.setup import read_setup, setup_digest
from skilldesk_schemas.results.run import NOT_RUN, TrialResult, Usage
from skilldesk_schemas.results.stored import DAMAGE, load_json
from skilldesk_schemas.results.trace import read_trace
from skilldesk_schemas.syntax.json_reader import read_json


class CannotRegrade(Exception):
    """The stored work does not answer the case as it is now. The message says why."""


@dataclass(frozen=True, slots=True)
class RegradeItem:
    case: Case
    stored: TrialResult
    judge: ModelChoice | None  # None leaves the judge out.
    fresh: bool
    trial: Trial  # What grading needs of it: the checkers, their sandbox and the time limit.

    @property
    def settled(self) -> dict[tuple[int | None, Check], Grade]:
        """What the judge has decided already. Asking again would cost, and might flip it."""
        return {} if self.fresh and self.judge else _decided(self.stored)

    @property
    def asks_judge(self) -> bool:
        claims = {a.key for a in self.case.assertions if isinstance(a.check, Claim)}
        return bool(self.judge and not self.stored.error and claims - self.settled.keys())


class Regraded(NamedTuple):
    result: TrialResult
    spent: Usage = Usage()
    kept: tuple[str, ...] = ()  # Why a check that could not be made again has its old verdict.
    fatal: str | None = None
    remedy: tuple[str, ...] = ()


def require_same_task(case: Case, stored: list[TrialResult], layout: Layout, files: Files) -> None:
    if any(trial.stop_reason == NOT_RUN for trial in stored):
        raise CannotRegrade("it was not run, as nothing could grade it")
    for context in sorted({context_of(trial.key.condition) for trial in stored}):
        trials = [trial for trial in stored if context_of(trial.key.condition) == context]
        if (now := case.under(context)) is None:
            raise CannotRegrade("its `tgt` has been removed since the run")
        _require_same(now, trials, layout, files, "its `tgt`" if context == "tgt" else "its")


def _require_same(
    case: Case, stored: list[TrialResult], layout: Layout, files: Files, its: str
) -> None:
    try:
        fixtures = bundle_digest(fixture_bundle(case, layout, files), files)
    except (FixtureError, OSError) as error:
        raise CannotRegrade(f"{its} fixtures cannot be read ({error})") from None
    for trial in (trial for trial in stored if not trial.error):
        try:
            trace = read_trace(trial.folder)
        except DAMAGE as error:
            raise _damaged(trial.folder, error) from None
        if trace.prompt != case.prompt:
            raise CannotRegrade(f"{its} prompt has changed since the run")
        if trace.asked != read_conversation(case.node):
            raise CannotRegrade(f"{its} `turns` or `user` have changed since the run")
        if not trial.fingerprint or trial.fingerprint.inputs != fixtures:
            raise CannotRegrade(f"{its} fixtures have changed since the run")
        setup, mocks = read_setup(case.effective), read_mcp_mocks(case.effective).tools
        if trace.setup != setup_digest(setup, mocks):
            raise CannotRegrade(f"{its} setup or mocks have changed since the run")


def trial_for(
    whole: Case, stored: TrialResult, layout: Layout, options: Options, stager: Stager
) -> Trial:
    """Its sandbox is that of the user's options. A run folder may have come with a repository."""
    case = whole.under(stored.key.condition) or whole
    try:
        checkers = checkers_of(case, layout, stager)
        digest = checkers_digest(case, layout, stager.files)
    except (FixtureError, OSError) as error:
        raise InvalidInput(f"{layout.evals_path}: case `{case.id}`: {error}") from None
    blank = blank_trial(stored.key, "", options, layout.boundary)
    ran = stored.fingerprint or blank.fingerprint
    return replace(
        blank,
        fingerprint=ran._replace(case=case_digest(whole)).with_checkers(digest),
        setup=read_setup(case.effective),
        steps=(Step(case.prompt or "", options.timeout_s, Assertions(case.assertions)),),
        checkers=checkers,
    )


async def regrade(job: RegradeItem, services: Services) -> Regraded:
    """Raise `CannotRegrade` for damaged artifacts, and `Unavailable` if the disk refuses."""
    stored, assertions = job.stored, job.case.assertions
    if stored.error or stored.fingerprint is None:
        return Regraded(stored)
    try:
        evidence = _evidence(stored.folder, job.case.under(stored.key.condition) or job.case)
        earlier_judge = load_json(stored.folder / "grading.json").get("judge_model")
    except DAMAGE as error:
        raise _damaged(stored.folder, error) from None
    trial, run = job.trial, partial(run_command, job.trial)
    graded = await grade(
        assertions, evidence, services, run, job.judge, trial.timeout_s, job.settled
    )
    decided, verdicts, kept = _decided(stored), [], []
    if trial.fingerprint.checkers != stored.fingerprint.checkers:  # Those were another script's.
        decided = {
            k: v for k, v in decided.items() if not (isinstance(k[1], Command) and k[1].files)
        }
    for assertion, verdict in zip(assertions, graded.verdicts, strict=True):
        if verdict.passed is None and assertion.key in decided:
            kept.append(verdict.evidence)
            verdicts.append(verdict_of(assertion, decided[assertion.key]))
        else:
            verdicts.append(verdict)
    result = replace(
        stored,
        verdicts=tuple(verdicts),
        fingerprint=trial.fingerprint,
        judge_usage=stored.judge_usage + graded.judge_usage,
    )
    if result != stored:
        # No run would give this mix of old and new, so it cannot stand in for a baseline.
        result = replace(result, inputs=None)
        judge = model_json(job.judge) if graded.judge_usage.has_calls else earlier_judge
        replace_grading(result, judge)
    return Regraded(result, graded.judge_usage, tuple(kept), graded.fatal, graded.remedy)


def _damaged(folder: Path, error: Exception) -> CannotRegrade:
    return CannotRegrade(f"{folder} is damaged ({error!r})")


def _decided(stored: TrialResult) -> dict[tuple[int | None, Check], Grade]:
    """By what is checked, so that moving an assertion or making it soft changes nothing."""
    return {
        (verdict.turn, read_assertion(node).check): Grade(
            verdict.status, verdict.evidence, verdict.score
        )
        for verdict in stored.verdicts
        if verdict.passed is not None and (node := read_json(json.dumps(verdict.assertion)).root)
    }


def _evidence(folder: Path, case: Case) -> Evidence:
    setup = read_setup(case.effective)
    return stored_evidence(folder, tuple(mock.command for mock in setup.mocks) if setup else ())
