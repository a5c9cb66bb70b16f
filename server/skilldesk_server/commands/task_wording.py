"""A run of tasks in words."""

from collections.abc import Iterator, Sequence

from skilldesk_grading.summary.rewards import describe_mean, describe_reward, reward_of
from skilldesk_grading.summary.statistics import delta_estimate
from skilldesk_schemas.results.run import CaseResult

_TESTS_SHOWN = 10


def scores(cases: Sequence[CaseResult]) -> str:
    ours = [trial for case in cases for trial in case.with_skill]
    theirs = [trial for case in cases for trial in case.without_skill]
    describe = describe_reward if len(cases) == 1 else describe_mean
    text = describe(ours)
    if theirs:
        text += f" | without: {describe(theirs)}" + " (reused)" * all(t.reused_from for t in theirs)
        known = all(any(reward_of(t) is not None for t in arm) for arm in (ours, theirs))
        if known and (delta := delta_estimate(cases)):
            text += f" | delta {delta.value:+.3g}"
    return text


def failures(case: CaseResult) -> Iterator[tuple[str, str, str]]:
    """Why a reward fell short, as far as that is known, and then each failed test."""
    verdicts = (verdict for trial in case.with_skill for verdict in trial.verdicts)
    if short := next((v for v in verdicts if v.text == "reward" and v.status == "failed"), None):
        reward, _, remarks = short.evidence.partition("; ")
        if remarks:
            yield "failed", reward, remarks
    tests = [test for trial in case.with_skill if trial.reward for test in trial.reward.tests]
    failed = list({test.name: test for test in tests if test.status == "failed"}.values())
    for test in failed[:_TESTS_SHOWN]:
        place = f" ({test.file}:{test.line})" if test.file and test.line else ""
        yield "failed", test.name + place, test.message
    if len(failed) > _TESTS_SHOWN:
        yield "failed", f"{len(failed) - _TESTS_SHOWN} more tests, listed in grading.json", ""
