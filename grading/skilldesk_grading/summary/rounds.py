"""The look after each round of `--until-decided`: whether another is worth running, in words."""

from typing import NamedTuple

from skilldesk_grading.summary.comparison import samples
from skilldesk_grading.summary.kinds import summarize
from skilldesk_grading.summary.looks import ALPHA, most_rounds, schedule_of
from skilldesk_grading.summary.measures import Measure, describe_scores
from skilldesk_grading.summary.pairing import checks_of
from skilldesk_grading.summary.regression import FLAG, Regression
from skilldesk_grading.summary.run import Summary
from skilldesk_schemas.results.run import Run


class Look(NamedTuple):
    goes_on: bool
    message: str


def look_at(run: Run) -> Look:
    """Every trial that the run has planned so far has ended."""
    summary = summarize(run)
    goes_on, why = _finding(summary)
    scores = describe_scores(summary.measures)
    return Look(goes_on, f"Round {run.trials} of at most {most_rounds(run)}: {scores}; {why}")


def _finding(summary: Summary) -> tuple[bool, str]:
    run = summary.run
    if summary.traits.replays:
        return False, "more rounds of a replay would add nothing"
    if not any(_graded_in_last_round(each) for each in summary.compared):
        return False, "stopping, as this round graded nothing on both sides"
    gate = Regression.of(run)
    undecided = [each for each in summary.compared if each.decision == "inconclusive"]
    if gate and gate.state == "failed":
        return False, f"decided for {FLAG}"
    if run.trials >= most_rounds(run):
        return False, "still undecided" if undecided else "decided"
    if gate:  # One assertion may yet be seen to have broken, whatever the others gained.
        return True, f"{FLAG} has found nothing yet"
    if not undecided:
        return False, "decided"
    if any(map(_within_reach, undecided)):
        return True, "undecided so far"
    return False, "stopping, as the rest could not decide it"


def _graded_in_last_round(measure: Measure) -> bool:
    run = measure.run
    arms = [arm.id for arm in (measure.arm, run.against(measure.arm)) if arm]
    last = ([case.arms[arm][-1:] for arm in arms] for case in measure.cases)
    pairs = (pair for ours, theirs in last for pair in checks_of((ours, theirs)))
    return any(None not in check for pair in pairs for check in pair)


def _within_reach(measure: Measure) -> bool:
    """Missing results count against a verdict, so it is sought with them as they stand."""
    if not (found := measure.comparison):
        return False
    run, schedule = measure.run, schedule_of(measure.run)
    spans = [
        (min(0.0, *ours, *theirs), max(*(each.possible for each in case), *ours, *theirs))
        for case, (ours, theirs) in zip(found.worst, samples(found.worst), strict=True)
    ]
    alpha = ALPHA / found.rivals
    return any(
        schedule.within_reach(samples(suite), spans, run.trials, most_rounds(run), alpha)
        for suite in (found.worst, found.best)
    )
