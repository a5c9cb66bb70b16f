"""What a whole run found out. The terminal, `--json` and the reports only draw it."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar, NamedTuple

from skilldesk_grading.core.text import counted, one_line
from skilldesk_grading.summary.answers import next_step, on_new_cases
from skilldesk_grading.summary.case import CaseSummary, Tone
from skilldesk_grading.summary.labels import RunLabels, describe_labels, reversals
from skilldesk_grading.summary.looks import in_rounds, most_rounds, most_trials
from skilldesk_grading.summary.measures import Loading, Measure, describe_scores
from skilldesk_grading.summary.pairing import is_whole
from skilldesk_grading.summary.phrases import joined, sentence, spending
from skilldesk_grading.summary.robustness import Cell, is_shifted, matrix, with_mean
from skilldesk_grading.summary.statistics import Estimate
from skilldesk_grading.summary.versus import (
    ArmTable,
    arm_table,
    describe_expenses,
    other_name,
    standing,
    worst_case,
)
from skilldesk_schemas.formats.bundle import RUN_ID
from skilldesk_schemas.results.run import Run, Usage, tally_trials
from skilldesk_schemas.results.traits import Traits, traits_of

Fact = tuple[str, str]  # A label and its text.

TONES: dict[str, Tone] = {"better": "good", "worse": "bad", "inconclusive": "plain"}


class Headline(NamedTuple):
    title: str
    text: str
    tone: Tone


class Spent(NamedTuple):
    agent: Usage
    judge: Usage
    user: Usage  # By the model that played the user.
    writer: Usage  # By the model that wrote variants of the skill.


@dataclass(frozen=True)
class Summary:
    """A run of evals. Other kinds of run override what differs.

    Each part is worked out when it is first asked for. Measures are of the first condition.
    """

    genre: ClassVar[str] = "Skill evaluation"
    main_title: ClassVar[str] = ""  # For the skill's column, if "With the skill" would not fit.
    agent_title: ClassVar[str] = ""  # For the agent's work, if the column's title would not fit.
    titled_by_id: ClassVar[bool] = True  # Whether a case's title is known before it has run.
    has_assertions: ClassVar[bool] = True  # Written by the author, and so worth comparing.
    has_rate: ClassVar[bool] = True  # Whether a share of passes would mean anything.
    wants_shell: ClassVar[bool] = True
    subjects: ClassVar[str] = "skills"  # What several runs of one command are of.
    legend: ClassVar[str] = (  # Below the table of conditions.
        "Key: src is as written, tgt a second version; -perc restyles inputs, -exec fails tools."
    )

    run: Run
    nouns: tuple[str, str]
    score: type[CaseSummary]
    strict: bool = False

    def case(self, case_id: str) -> CaseSummary:
        result = self._labels.laid_over(self.run.case(case_id))
        return self.score(self.run, result, self.strict, lambda: self.verdict)

    @cached_property
    def _labels(self) -> RunLabels:
        return RunLabels.of(self.run)

    @cached_property
    def label_notices(self) -> list[str]:
        """What the author's labels say about the judge's grades."""
        results = [case.result for case in self.cases]
        return [*filter(None, [self._labels.damage]), *describe_labels(results, self.measures)]

    @cached_property
    def cases(self) -> tuple[CaseSummary, ...]:
        return tuple(map(self.case, self.run.case_ids))

    @property
    def exit_codes(self) -> list[int]:
        return [case.exit_code for case in self.cases]

    def worst_first(self) -> list[CaseSummary]:
        return sorted(self.cases, key=lambda case: ("bad", "unknown", "good").index(case.tone))

    @cached_property
    def measures(self) -> tuple[Measure, ...]:
        """One for each arm. The first is of the skill as written."""
        return self.score.measure.of_arms(self.run, [case.result for case in self.cases])

    @property
    def main(self) -> Measure:
        return self.measures[0]

    @property
    def compared(self) -> list[Measure]:
        return [each for each in self.measures if each.is_compared]

    @cached_property
    def matrix(self) -> list[Cell]:
        return with_mean(matrix(self.run)) if self.shows_matrix else []

    @property
    def shows_matrix(self) -> bool:
        return is_shifted(self.run)

    @property
    def setting(self) -> str:
        """Where the agent worked."""
        return self.run.sandbox and f"{self.run.sandbox} sandbox"

    @property
    def spent(self) -> Spent:
        """A reused trial was paid for by an earlier run."""
        paid = [trial for trial in self.run.results.values() if not trial.reused_from]
        agent = sum((trial.usage + trial.wasted for trial in paid), Usage())
        judge = sum((trial.judge_usage for trial in paid), Usage())
        user = sum((trial.user_usage for trial in paid), Usage())
        return Spent(agent, judge, user, self.run.writer_usage)

    @property
    def reused_from(self) -> list[str]:
        """For each reused trial, the run that paid for it."""
        return [trial.reused_from for trial in self.run.results.values() if trial.reused_from]

    @property
    def traits(self) -> Traits:
        return traits_of(self.run.agent)

    @property
    def name(self) -> str:
        return one_line(self.run.skill_name, 100)

    @property
    def started(self) -> str:
        name = self.run.id
        return (
            f"{name[:10]} {name[11:19].replace('-', ':')} UTC" if RUN_ID.fullmatch(name) else name
        )

    @property
    def about(self) -> list[str]:
        """When it ran, and with what."""
        run = self.run
        parts = self.started, run.attempted_by, self.setting
        return [one_line(part, 100) for part in parts if part]

    @property
    def heading(self) -> str:
        """What is about to run."""
        run, count = self.run, len(self.run.case_ids)
        arms = f"against {run.baseline}" if run.baseline else "with and without the skill"
        size = joined(
            ", ",
            counted(count, *self.nouns),
            run.without_skills and "without skills",
            run.compared and (arms if run.has_usual_arms else counted(len(run.arms), "arm")),
            f"at most {counted(most_rounds(run), 'round')}"
            if in_rounds(run)
            else run.trials > 1 and f"{run.trials} times",
            is_shifted(run) and counted(len(run.conditions), "condition"),
        )
        trials = joined(" ", in_rounds(run) and "up to", counted(most_trials(run), "trial"))
        total = f": {trials}" if len(run.planned) > count else ""
        return f"{run.skill_name}: {size}{total} ({run.attempted_by}, {self.setting})"

    @property
    def _under(self) -> str:
        return f" (under {self.run.conditions[0]})" if is_shifted(self.run) else ""

    @cached_property
    def titles(self) -> list[str]:
        """Above each arm's measure, which is of the first condition."""
        return [title + self._under for title in self.arm_titles]

    @cached_property
    def arm_titles(self) -> list[str]:
        bare = self.run.without_skills
        main = self.main_title or ("Without the skill" if bare else self.main.names.title)
        return [main, *(each.names.title for each in self.measures[1:])]

    @cached_property
    def arm_table(self) -> ArmTable | None:
        return arm_table(self.titles, self.measures)

    @property
    def outcomes(self) -> str:
        """Such as `3 passed, 1 failed`."""
        counts = Counter(case.word for case in self.cases).most_common()
        return ", ".join(f"{count:,} {word}" for word, count in counts) or "none"

    def totals(self) -> Iterator[Fact]:
        """The scores that follow `outcomes` in the terminal."""
        yield "Assertions", describe_scores(self.measures) + self._under
        rows = [row for case in self.cases for row in case.rows] if self.run.compared else []
        for each in (measure for measure in self.measures[1:] if not measure.arm.agent):
            if idle := sum(row.also_passes_in(each.arm.id) for row in rows):
                share = f"{idle} of {counted(len(rows), 'assertion')}"
                yield "", f"{share} passed {one_line(each.arm.label, 100)} too"
        if (rate := self.main.rate) and not self.arm_table:
            others = (f"{m.names.score}: {m.describe_rate()}" for m in self.measures[1:] if m.rate)
            trials = rate.trials > rate.cases and counted(rate.trials, "trial")
            size = f"over {joined(', ', counted(rate.cases, 'case'), trials)}{self._under}"
            yield "Pass rate", " | ".join([self.main.describe_rate(), *others, size])
        yield from self._verdicts()
        yield from self._loading()
        yield from (("" if at else "Labels", text) for at, text in enumerate(self.label_notices))

    def _verdicts(self) -> Iterator[Fact]:
        for each in self.compared:
            if not (delta := each.delta):
                which = not self.run.has_usual_arms and f"({each.names.label})"
                yield (
                    "Verdict",
                    joined(" ", "inconclusive: nothing was graded on both sides", which),
                )
                continue
            text = f"{each.decision}: {each.describe_delta()} on {each.scope}"
            if words := standing(each):
                text = f"{words}, {each.bare_delta}"
            interval = each.interval and f"95% interval {each.interval}"
            yield "Verdict", joined(", ", text, interval, self._size(delta))
            yield from (("", line) for line in (worst_case(each), next_step(each)) if line)
            if carries := on_new_cases(each):
                yield f"New {each.nouns[1]}", carries

    def _size(self, delta: Estimate) -> str:
        """For a verdict that has no line of rates above it."""
        return ""

    def _loading(self) -> Iterator[Fact]:
        if (loading := Loading.of(self.main.trials)).offered:
            yield "Skill", str(loading)

    @property
    def brief(self) -> str:
        """The whole run in a sentence or two, for an editor's notification."""
        text = self._brief_scores()
        if is_shifted(self.run):
            cells = matrix(self.run)
            rates = ", ".join(f"{c.condition} {c.metrics.sr:.0f}%" for c in cells if c.metrics)
            text = f"success rate {rates or 'unknown'}"
        errors = [trial.error for trial in self.run.results.values() if trial.error]
        trouble = errors and f"{counted(len(errors), 'trial')} could not finish: {errors[0]}."
        expenses = describe_expenses(self.measures)
        labels = self._labels.damage, *reversals(self.measures)
        return joined(" ", f"{self.run.skill_name}: {text}.", expenses, trouble, *labels)

    def _brief_scores(self) -> str:
        usual = self.run.has_usual_arms
        decisions = (
            joined("; ", standing(m), worst_case(m))
            or joined(" ", m.decision, not usual and m.names.label, f"on {m.scope}")
            for m in self.compared
        )
        return ", ".join([describe_scores(self.measures), *decisions])

    @cached_property
    def headline(self) -> Headline:
        """The skill against the reference arm, or else how many cases passed."""
        if self.run.has_further_arms:
            return self._against_reference(self.compared[0])
        first = self._against_reference(self.main) if self.main.is_compared else self._alone()
        others = (self._against_reference(each) for each in self.compared if each is not self.main)
        texts = first.text, *(f"{h.title}. {h.text}" for h in others)
        text = joined(" ", *texts, self.main.is_compared and self._by_condition)
        return first._replace(text=text)

    @property
    def further_verdicts(self) -> list[Headline]:
        """For the arms of `--versus` that the headline does not cover."""
        others = self.compared[1:] if self.run.has_further_arms else []
        return list(map(self._against_reference, others))

    @cached_property
    def verdict(self) -> str:
        """The headline of a comparison in one paragraph. An editor may have read only a part."""
        if not (self.run.compared and is_whole(self.run)):
            return ""
        texts = (f"{each.title}. {each.text}" for each in (self.headline, *self.further_verdicts))
        return joined(" ", *texts, *reversals(self.measures), describe_expenses(self.measures))

    def _against_reference(self, measure: Measure) -> Headline:
        names, decision = measure.names, measure.decision
        which = "" if measure is self.main else f" {names.label}"
        if (delta := measure.delta) is None:
            text = "No assertion was graded on both sides, so there is nothing to compare."
            return Headline(f"Could not find out{which}", text, "unknown")
        details = joined(
            "; ",
            measure.in_both,
            measure.interval and f"95% interval {measure.interval}",
            f"{counted(delta.cases, *self.nouns)}, {counted(delta.trials, 'trial')} on each side",
        )
        advice, carries, risk = next_step(measure), on_new_cases(measure), worst_case(measure)
        text = joined(
            " ",
            f"Compared with {other_name(measure)}, the {measure.unit} on "
            f"{measure.scope}{self._under} "
            f"changed by {measure.difference(delta.value)} ({details}).",
            risk and f"{sentence(risk)}.",
            advice and f"{sentence(advice)}.",
            carries and f"On new {measure.nouns[1]}: {carries}.",
        )
        if words := standing(measure):
            return Headline(sentence(words), text, TONES[decision])
        if decision != "inconclusive":
            which = f"{which or f' with {names.subject}'} on {measure.scope}"
        return Headline(decision.title() + which, text, TONES[decision])

    def _alone(self) -> Headline:
        total, tones = counted(len(self.cases), *self.nouns), Counter(c.tone for c in self.cases)
        ran = counted(sum(bool(case.trials) for case in self.cases), *self.nouns)
        text = f"{ran}, {counted(len(self.run.results), 'trial')}."
        if self.has_assertions and not self.run.compared:
            text += " There was no baseline, so this run does not show what the skill adds."
        if tones["unknown"] == len(self.cases):
            return Headline("Could not find out", text, "unknown")
        title = f"{tones['good']:,} of {total} passed"
        if is_shifted(self.run):
            names = self.run.conditions
            title += f" under {'every condition' if len(names) > 1 else names[0]}"
            text = joined(" ", self._by_condition, text)
        if tones["unknown"]:
            failed = tones["bad"] and f"{tones['bad']:,} failed"
            title = joined(", ", title, failed, f"{tones['unknown']:,} unknown")
            return Headline(title, text, "unknown")
        return Headline(title, text, "bad" if tones["bad"] else "good")

    @property
    def _by_condition(self) -> str:
        """Such as `Passed: 2 of 2 as written, 0 of 2 under src-exec.` Empty for one condition."""
        if len(self.run.conditions) == 1:
            return ""
        ran = [each for case in self.cases for each in case.conditions]
        totals = Counter(each.result.condition for each in ran)
        passed = Counter(each.result.condition for each in ran if each.own_outcome == "PASS")
        parts = (
            f"{passed[name]:,} of {total:,} {'as written' if name == 'src' else f'under {name}'}"
            for name, total in totals.items()
        )
        return f"Passed: {', '.join(parts)}."

    def notices(self) -> Iterator[str]:
        """What a reader must know before trusting the figures."""
        run, trials = self.run, list(self.run.results.values())
        if len(trials) < len(run.planned):
            yield (
                f"This run is unfinished: {len(trials):,} of {counted(len(run.planned), 'trial')} "
                "ended, and the figures cover only those."
            )
        yield from run.caveats
        yield from self.label_notices
        if self.traits.replays:
            yield (
                "This is a replay: stored tool calls ran again and no model was asked. "
                "It tests the skill's scripts, and says nothing about its instructions."
            )
        if broken := sum(bool(trial.error) for trial in trials):
            yield f"{counted(broken, 'trial')} could not finish. {self._rule_for_errors()}"
        counts = tally_trials(trial for trial in trials if not trial.error)
        if counts.ungraded:
            verdicts = counted(counts.ungraded, "verdict")
            yield f"{verdicts} could not be reached. No rate counts that as a failure."
        if counts.skipped:
            yield f"The judge was off, so {counted(counts.skipped, 'verdict')} went unchecked."
        if run.sandbox == "files" and self.wants_shell:
            yield "The agent had file tools and no shell."
        if self.traits.imported:
            yield (
                "arc-skill-eval wrote this run. It scores a judge's fault as a failure, "
                "and this report does not, so their rates can differ."
            )

    def _rule_for_errors(self) -> str:
        if is_shifted(self.run) and self.has_assertions:
            return "The pass rate leaves that out; the conditions count an agent's crash as failed."
        return "No rate counts that as a failure."

    def facts(self) -> Iterator[Fact]:
        """The list below a report's chart."""
        yield from self._findings()
        agent, judge, user, writer = self.spent
        if self.traits.imported:
            yield "Agent's cost", spending(agent)
            yield "Judge's cost", "unknown: arc-skill-eval does not record it"
        else:
            yield "Cost", spending(agent + judge + user + writer)
            if judge.has_calls:
                yield "The judge's share", spending(judge)
            if user.has_calls:
                yield "The simulated user's share", spending(user)
        if reused := len(self.reused_from):
            yield "Reused", f"{counted(reused, 'baseline trial')} from earlier runs"

    def _findings(self) -> Iterator[Fact]:
        yield "Cases", self.outcomes
        yield from self._loading()
