"""One verdict for each assertion, in file order."""

from collections.abc import Mapping, Sequence

from skilldesk_grading.core.model import ModelChoice
from skilldesk_grading.core.outcome import Graded
from skilldesk_grading.graders.assertions.content import check_equals, check_file, check_match
from skilldesk_grading.graders.assertions.evidence import Evidence, Grade
from skilldesk_grading.graders.assertions.judge import Judgement, judge
from skilldesk_grading.graders.assertions.regexes import NoAnswer, Regexes
from skilldesk_grading.graders.assertions.trace import check_loads, check_trace
from skilldesk_grading.graders.services import Services
from skilldesk_schemas.formats.assertions import (
    Assertion,
    Check,
    Claim,
    Equals,
    FileCheck,
    Loads,
    Matches,
    TraceCheck,
    Ungradable,
)
from skilldesk_schemas.results.run import Verdict


async def grade(
    assertions: Sequence[Assertion],
    evidence: Evidence,
    services: Services,
    judge_model: ModelChoice | None,
    timeout_s: float,
    settled: Mapping[Check, Grade] | None = None,
) -> Graded:
    """The judge is not asked about a claim that is `settled`."""
    settled = settled or {}
    claims = [a.check for a in assertions if isinstance(a.check, Claim) and a.check not in settled]
    judgement = Judgement(dict.fromkeys(claims, Grade("skipped", "Not judged: --no-judge")))
    if claims and judge_model:
        judgement = await judge(claims, evidence, services.models, judge_model, timeout_s)
    verdicts = []
    for assertion in assertions:
        check = assertion.check
        if isinstance(check, Claim):
            result = settled.get(check) or judgement.grades[check]
        else:
            result = await _check(check, evidence, services.regexes)
        verdicts.append(verdict_of(assertion, result))
    return Graded(tuple(verdicts), judgement.usage, judgement.fatal)


def not_graded(assertions: Sequence[Assertion], reason: str) -> Graded:
    return Graded(tuple(verdict_of(a, Grade("ungraded", reason)) for a in assertions))


async def _check(
    check: FileCheck | Matches | Equals | TraceCheck | Loads | Ungradable,
    evidence: Evidence,
    regexes: Regexes,
) -> Grade:
    try:
        match check:
            case FileCheck():
                return check_file(check, evidence)
            case Matches():
                return await check_match(check, evidence, regexes)
            case Equals():
                return check_equals(check, evidence)
            case TraceCheck():
                return await check_trace(check, evidence, regexes)
            case Loads():
                return check_loads(check, evidence)
            case Ungradable(reason):
                return Grade("ungraded", f"Not graded: {reason}")
    except NoAnswer as reason:
        return Grade("ungraded", f"Not graded: {reason}")


def verdict_of(assertion: Assertion, grade: Grade) -> Verdict:
    check = assertion.check
    scale = check.scale if isinstance(check, Claim) and grade.score is not None else None
    written = assertion.node.plain()
    return Verdict(
        assertion.text, grade.status, grade.evidence, written, assertion.soft, grade.score, scale
    )
