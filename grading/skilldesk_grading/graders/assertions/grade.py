"""One verdict for each assertion, in file order."""

from collections.abc import Mapping, Sequence
from itertools import groupby

from skilldesk_grading.core.events import Report
from skilldesk_grading.core.model import ModelChoice
from skilldesk_grading.core.outcome import Graded, Outcome
from skilldesk_grading.core.trial import Trial
from skilldesk_grading.graders.assertions.command import RunCommand
from skilldesk_grading.graders.assertions.content import as_asked, check_content, check_equals
from skilldesk_grading.graders.assertions.evidence import Evidence, Grade, not_graded
from skilldesk_grading.graders.assertions.judge import Judgement, judge
from skilldesk_grading.graders.assertions.regexes import NoAnswer, Regexes
from skilldesk_grading.graders.assertions.trace import check_loads, check_trace
from skilldesk_grading.graders.protocol import Grader, Services
from skilldesk_schemas.formats.assertions import (
    Assertion,
    Check,
    Claim,
    Command,
    Equals,
    FileCheck,
    Group,
    Loads,
    Matches,
    TraceCheck,
    Ungradable,
)
from skilldesk_schemas.results.verdicts import Verdict


class AssertionGrader(Grader):
    """Grades what was captured, once the sandbox is closed: a judge can take minutes."""

    def __init__(self, trial: Trial, report: Report, run_command: RunCommand) -> None:
        super().__init__(trial, report)
        self._run_command = run_command

    async def after_sandbox(self, outcome: Outcome, services: Services) -> None:
        self._report("grading")
        trial, record = self._trial, outcome.record
        evidence = Evidence(
            trial.prompt,
            record.reply,
            tuple(record.calls),
            outcome.workspace,
            outcome.changes,
            outcome.root,
            record.tools,
            (*(skill.folder for skill in trial.skills if skill.inline), *record.skills_in_prompt),
            tuple(mock.command for mock in trial.setup.mocks) if trial.setup else (),
            record.calls_seen,
            said=record.all_said,
            turns=tuple(record.conversation),
            turn_states=outcome.turn_states,
        )
        graded = await grade(
            trial.assertions, evidence, services, self._run_command, trial.judge, trial.timeout_s
        )
        outcome.set_graded(graded)

    def leave_ungraded(self, outcome: Outcome) -> None:
        ungraded = not_graded(outcome.error)
        outcome.graded = Graded(tuple(verdict_of(a, ungraded) for a in self._trial.assertions))


async def grade(
    assertions: Sequence[Assertion],
    evidence: Evidence,
    services: Services,
    run_command: RunCommand,
    judge_model: ModelChoice | None,
    timeout_s: float,
    settled: Mapping[tuple[int | None, Check], Grade] | None = None,
) -> Graded:
    """The judge is not asked about a claim that is `settled`. It is asked once for each turn."""
    all_graded = Graded(())
    for turn, own in groupby(assertions, lambda assertion: assertion.turn):
        known = {check: result for (at, check), result in (settled or {}).items() if at == turn}
        seen = evidence.after(turn)
        graded = await _grade_turn(
            list(own), seen, services, run_command, judge_model, timeout_s, known
        )
        all_graded = all_graded.followed_by(graded)
    return all_graded


async def _grade_turn(
    assertions: Sequence[Assertion],
    evidence: Evidence,
    services: Services,
    run_command: RunCommand,
    judge_model: ModelChoice | None,
    timeout_s: float,
    settled: Mapping[Check, Grade],
) -> Graded:
    claims = [a.check for a in assertions if isinstance(a.check, Claim) and a.check not in settled]
    judgement = Judgement(dict.fromkeys(claims, Grade("skipped", "Not judged: --no-judge")))
    if claims and judge_model:
        judgement = await judge(claims, evidence, services.models, judge_model, timeout_s)
    verdicts = []
    for assertion in assertions:
        check = assertion.check
        if isinstance(check, Claim):
            result = settled.get(check) or as_asked(check, judgement.grades[check])
        elif isinstance(check, Command):
            result = await run_command(check, evidence)
        else:
            result = await _check(check, evidence, services.regexes)
        verdicts.append(verdict_of(assertion, result))
    return judgement.graded(verdicts)


async def _check(
    check: FileCheck | Matches | Group | Equals | TraceCheck | Loads | Ungradable,
    evidence: Evidence,
    regexes: Regexes,
) -> Grade:
    try:
        match check:
            case FileCheck() | Matches() | Group():
                return await check_content(check, evidence, regexes)
            case Equals():
                return check_equals(check, evidence)
            case TraceCheck("skill-read-required", value, negate=True) if any(
                value in (None, folder) for folder in evidence.inline_skills
            ):
                return not_graded("the skill was put in the prompt, unasked")
            case TraceCheck():
                return as_asked(check, await check_trace(check, evidence, regexes))
            case Loads():
                return check_loads(check, evidence)
            case Ungradable(reason):
                return not_graded(reason)
    except NoAnswer as reason:
        return not_graded(reason)


def verdict_of(assertion: Assertion, grade: Grade) -> Verdict:
    check = assertion.check
    scale = check.scale if isinstance(check, Claim) and grade.score is not None else None
    written = assertion.node.plain()
    about = written, assertion.soft, grade.score, scale, assertion.turn
    return Verdict(
        assertion.text, grade.status, grade.evidence, *about, unanswered=grade.unanswered
    )
