"""Whether an inconclusive comparison is worth more rounds, and how to ask for them."""

from skilldesk_grading.core.options import MAX_ROUNDS, ROUNDS
from skilldesk_grading.core.version import own_version
from skilldesk_grading.summary.advice import rounds_to_decide
from skilldesk_grading.summary.comparison import Comparison
from skilldesk_grading.summary.looks import ALPHA, schedule_of
from skilldesk_grading.summary.measures import Measure
from skilldesk_grading.summary.phrases import joined
from skilldesk_schemas.results.run import Run
from skilldesk_schemas.results.traits import traits_of


def rounds_needed(run: Run, found: Comparison) -> int | None:
    schedule = schedule_of(run)
    return rounds_to_decide(found.shown, lambda n: schedule.threshold(n, ALPHA / found.rivals))


def can_keep_going(measure: Measure) -> bool:
    """For a whole run. One that lacks verdicts needs those first."""
    run, found = measure.run, measure.comparison
    if not found or found.decision != "inconclusive" or found.worst != found.best:
        return False
    # A tie in trials that were too few to decide anything does not speak against more.
    return _takes_rounds(run) and (not found.can_decide or rounds_needed(run, found) is not None)


def how_to_add(run: Run, more: int) -> str:
    if not _takes_rounds(run) or run.trials + more > MAX_ROUNDS:
        return f"start anew with --trials set to {run.trials + more}"
    most = more > ROUNDS and f"--trials {run.trials + more}"
    return joined(" ", "go on with --resume --until-decided", most)


def _takes_rounds(run: Run) -> bool:
    is_own = run.options.get("skilldesk_version") == own_version()
    return is_own and run.trials < MAX_ROUNDS and not traits_of(run.agent).replays
