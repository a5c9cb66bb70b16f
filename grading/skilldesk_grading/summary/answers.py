"""What follows a verdict: whether more rounds would decide it, and whether it carries over."""

from skilldesk_grading.core.options import MAX_ROUNDS, ROUNDS
from skilldesk_grading.core.text import counted
from skilldesk_grading.core.version import own_version
from skilldesk_grading.summary.advice import MOST_ROUNDS, cases_to_add, rounds_to_decide
from skilldesk_grading.summary.comparison import Comparison
from skilldesk_grading.summary.estimate import Costs
from skilldesk_grading.summary.looks import ALPHA, schedule_of
from skilldesk_grading.summary.measures import Measure
from skilldesk_grading.summary.pairing import is_whole
from skilldesk_grading.summary.phrases import joined
from skilldesk_schemas.results.run import Run
from skilldesk_schemas.results.traits import traits_of


def next_step(measure: Measure) -> str:
    """Why there is no verdict on these cases, and what would give one. Empty if there is one."""
    run, found = measure.run, measure.comparison
    if not found or not is_whole(run):
        wanted = found and found.decision == "inconclusive"
        return "the run is unfinished: resume it for a verdict" if wanted else ""
    if traits_of(run.agent).replays:
        return (
            "a replay shows that the scripts and the assertions work; "
            "only a run with a model can show that the skill helps"
        )
    if found.decision != "inconclusive":
        return ""
    if found.worst != found.best:
        return f"results are missing, and each counts against a verdict: {_how_to_fill(run)}"
    return _more_rounds(measure, found)


def _how_to_fill(run: Run) -> str:
    if run.has_work_left:
        return "resume the run"
    return "see why the rest was not graded, then " + (
        "regrade the run" if run.kind == "evals" else "start a new run"
    )


def _more_rounds(measure: Measure, found: Comparison) -> str:
    run, apart = measure.run, f"add {measure.nouns[1]} that tell the two apart"
    more = _rounds_needed(run, found)
    if more is None and measure.arm.agent:  # The author may well hope for no difference.
        return "more trials would narrow the interval"
    if more is None and abs(found.delta.value) < 1e-9:
        if measure.counts.ungraded:
            return f"both sides scored the same on what was graded; {_how_to_fill(run)}"
        return f"both sides scored the same, so more trials are unlikely to help; {apart}"
    if more is None:
        return f"that could be chance, and {MOST_ROUNDS} more rounds would hardly tell; {apart}"
    cost = Costs.of([run]).estimate([key for key in run.planned if key.number == 1] * more)
    rounds = joined(", ", counted(more, "more round"), cost and f"{cost},")
    why = "that could be chance" if found.can_decide else "too few trials to tell"
    return f"{why}; {rounds} would decide it if the gap holds; {_how_to_add(run, more)}"


def on_new_cases(measure: Measure) -> str:
    """Whether the verdict would carry over to cases like these. Empty if nothing can be said."""
    if not (found := measure.comparison) or traits_of(measure.run.agent).replays:
        return ""
    if (decision := found.new_cases_decision) != "inconclusive":
        return f"{decision} too, 95% interval {measure.describe_interval(found.new_cases_delta)}"
    nouns, few = measure.nouns, len(found.shown) < found.cases_needed
    too_few = f"too few {nouns[1]} to tell whether the result carries over"
    if found.decision == "inconclusive":
        needed = counted(found.cases_needed, *nouns)
        unknown = f"too early to tell how it does on {nouns[1]} other than these"
        return f"{too_few}; that takes {needed}" if few else unknown
    more = cases_to_add(found)
    add = f"add {counted(more, *nouns)}" if more else ""
    if few:
        return joined("; ", too_few, "more trials will not help", add)
    return joined("; ", f"cannot tell, as too few of the {nouns[1]} agree", add)


def _rounds_needed(run: Run, found: Comparison) -> int | None:
    schedule = schedule_of(run)
    return rounds_to_decide(found.shown, lambda n: schedule.threshold(n, ALPHA / found.rivals))


def can_keep_going(measure: Measure) -> bool:
    """For a whole run. One that lacks verdicts needs those first."""
    run, found = measure.run, measure.comparison
    if not found or found.decision != "inconclusive" or found.worst != found.best:
        return False
    # A tie in trials that were too few to decide anything does not speak against more.
    return _takes_rounds(run) and (not found.can_decide or _rounds_needed(run, found) is not None)


def _how_to_add(run: Run, more: int) -> str:
    if not _takes_rounds(run) or run.trials + more > MAX_ROUNDS:
        return f"start anew with --trials set to {run.trials + more}"
    most = more > ROUNDS and f"--trials {run.trials + more}"
    return joined(" ", "go on with --resume --until-decided", most)


def _takes_rounds(run: Run) -> bool:
    is_own = run.options.get("skilldesk_version") == own_version()
    return is_own and run.trials < MAX_ROUNDS and not traits_of(run.agent).replays
