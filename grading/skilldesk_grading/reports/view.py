"""The one view of a run that HTML, Markdown and JUnit are all made from."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from skilldesk_grading.core.text import NOUNS, counted, one_line
from skilldesk_grading.reports.case_view import CaseView, Tone, case_view
from skilldesk_grading.reports.opening import open_run
from skilldesk_grading.reports.trigger_view import trigger_case, trigger_facts
from skilldesk_grading.summary.rewards import describe_mean, describe_reward
from skilldesk_grading.summary.robustness import Cell, is_shifted, matrix, with_mean
from skilldesk_grading.summary.scores import describe_tally, points, skill_loading, spending, spent
from skilldesk_grading.summary.statistics import (
    Estimate,
    delta_estimate,
    describe_interval,
    rate_estimate,
    verdict,
)
from skilldesk_schemas.formats.bundle import RUN_ID
from skilldesk_schemas.results.run import ARMS, CaseResult, Run, TrialResult, tally_trials


class ArmView(NamedTuple):
    label: str
    rate: Estimate | None
    counts: str


class Headline(NamedTuple):
    title: str
    text: str
    tone: Tone


@dataclass(frozen=True, slots=True)
class Report:
    run: Run
    name: str
    about: tuple[str, ...]  # When, and with what.
    headline: Headline
    notices: tuple[str, ...]  # What a reader must know before trusting the numbers.
    arms: tuple[ArmView, ...]
    delta: Estimate | None
    facts: tuple[tuple[str, str], ...]
    cases: tuple[CaseView, ...]

    @property
    def measure(self) -> str:
        return measure(self.run)

    @property
    def noun(self) -> str:
        return NOUNS[self.run.kind][1].title()

    @property
    def matrix(self) -> list[Cell]:
        return with_mean(matrix(self.run)) if is_shifted(self.run) else []

    def worst_first(self) -> list[CaseView]:
        order = ("bad", "unknown", "plain", "good")
        return sorted(self.cases, key=lambda case: order.index(case.tone))


def report_of(folder: Path) -> Report:
    run = open_run(folder)
    results, replayed = list(run.cases().values()), run.agent == "replay"
    planned = Counter(key.case_id for key in run.planned)
    view = trigger_case if run.kind == "triggers" else case_view
    cases = tuple(view(run, case, planned[case.case_id]) for case in results)
    delta = delta_estimate(results, replayed=replayed) if run.compared else None
    other = f"Skill at {one_line(run.baseline, 40)}" if run.baseline else "Without the skill"
    first = "Without the skill" if run.options.get("skills_mode") == "without" else "With the skill"
    labels = ({"triggers": "Right decisions", "audit": "Checks"}.get(run.kind, first), other)
    arms = tuple(
        ArmView(
            label + f" (under {results[0].condition})" if is_shifted(run) else label,
            rate_estimate(results, arm, replayed=replayed),
            _counts(run, [trial for case in results for trial in getattr(case, arm)]),
        )
        for label, arm in zip(labels, ARMS[: 1 + run.compared], strict=False)
    )
    facts = trigger_facts(run) if run.kind == "triggers" else _facts(results, cases)
    about = (started(run), run.model or run.agent, run.sandbox and f"{run.sandbox} sandbox")
    return Report(
        run,
        one_line(run.skill_name, 100),
        tuple(one_line(part, 100) for part in about if part),
        _compared(run, delta) if run.compared else _alone(run, cases),
        tuple(_notices(run)),
        arms,
        delta,
        (*facts, *_costs(run)),
        cases,
    )


def _counts(run: Run, trials: list[TrialResult]) -> str:
    if run.kind == "task":
        return describe_mean(trials) if len(run.case_ids) > 1 else describe_reward(trials)
    return describe_tally(tally_trials(trials))


def started(run: Run) -> str:
    name = run.id
    return f"{name[:10]} {name[11:19].replace('-', ':')} UTC" if RUN_ID.fullmatch(name) else name


def measure(run: Run) -> str:
    return "mean reward" if run.kind == "task" else "pass rate"


def percent(rate: float) -> str:
    return f"{round(rate * 100)}%"


def _compared(run: Run, delta: Estimate | None) -> Headline:
    if delta is None:
        text = "No assertion was graded in both arms, so there is nothing to compare."
        return Headline("Could not find out", text, "unknown")
    other = one_line(run.baseline, 40) if run.baseline else "having no skill"
    text = (
        f"Compared with {other}, the {measure(run)} changed by {points(delta.value)} "
        f"(95% interval {describe_interval(delta)}; "
        f"n = {counted(delta.cases, *NOUNS[run.kind])}, "
        f"{counted(delta.trials, 'trial')} in each arm)."
    )
    subject = "this version" if run.baseline else "the skill"
    match verdict(delta):
        case "better":
            return Headline(f"Better with {subject}", text, "good")
        case "worse":
            return Headline(f"Worse with {subject}", text, "bad")
    advice = " That could be chance. Add cases or trials to narrow the interval."
    return Headline("Inconclusive", text + advice, "plain")


def _alone(run: Run, cases: Sequence[CaseView]) -> Headline:
    total, tones = counted(len(cases), *NOUNS[run.kind]), Counter(case.tone for case in cases)
    text = f"n = {total}, {counted(len(run.results), 'trial')}."
    if run.kind == "evals":
        text += " There was no baseline, so this run does not show what the skill adds."
    if tones["unknown"] == len(cases):
        return Headline("Could not find out", text, "unknown")
    title = f"{tones['good']:,} of {total} passed"
    if tones["unknown"]:
        return Headline(f"{title}, {tones['unknown']:,} unknown", text, "unknown")
    return Headline(title, text, "bad" if tones["bad"] else "good")


def _notices(run: Run) -> Iterator[str]:
    trials = list(run.results.values())
    if len(trials) < len(run.planned):
        yield (
            f"This run is unfinished: {len(trials):,} of {counted(len(run.planned), 'trial')} "
            "ended, and the figures cover only those."
        )
    if run.agent == "replay":
        yield (
            "This is a replay: stored tool calls ran again and no model was asked. "
            "It tests the skill's scripts, and says nothing about its instructions."
        )
    if broken := sum(bool(trial.error) for trial in trials):
        rule = (
            "The mean counts each as 0."
            if run.kind == "task" and len(run.case_ids) > 1
            else "No rate counts that as a failure."
        )
        if is_shifted(run) and run.kind == "evals":
            rule = "The pass rate leaves that out; the conditions count an agent's crash as failed."
        yield f"{counted(broken, 'trial')} could not finish. {rule}"
    counts = tally_trials(trial for trial in trials if not trial.error)
    if counts.ungraded:
        yield f"{counted(counts.ungraded, 'verdict')} could not be reached: ungraded, not failed."
    if counts.skipped:
        yield f"The judge was off, so {counted(counts.skipped, 'verdict')} went unchecked."
    if run.sandbox == "files":
        yield "The agent had file tools and no shell."
    if run.agent == "arc":
        yield (
            "arc-skill-eval wrote this run. It scores a judge's fault as a failure, "
            "and this report does not, so their rates can differ."
        )


def _facts(results: Sequence[CaseResult], cases: Sequence[CaseView]) -> Iterator[tuple[str, str]]:
    outcomes = Counter(case.outcome for case in cases)
    yield "Cases", ", ".join(f"{n:,} {word}" for word, n in outcomes.most_common()) or "none"
    loaded, offered = skill_loading(results)
    if offered:
        yield "Skill", f"loaded in {loaded:,} of {counted(offered, 'run')}"


def _costs(run: Run) -> Iterator[tuple[str, str]]:
    agent, judge = spent(run)
    if run.agent == "arc":
        yield "Agent's cost", spending(agent)
        yield "Judge's cost", "unknown: arc does not record it"
    else:
        yield "Cost", spending(agent + judge)
        if judge.total_tokens:
            yield "The judge's share", spending(judge)
    if reused := sum(bool(trial.reused_from) for trial in run.results.values()):
        yield "Reused", f"{counted(reused, 'baseline trial')} from earlier runs"
