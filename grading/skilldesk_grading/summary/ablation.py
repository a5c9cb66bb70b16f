"""What an ablation found: each section's worth, or under --without, what one cut costs."""

from collections.abc import Iterator
from functools import cached_property
from typing import Any, ClassVar

from skilldesk_grading.core.text import counted, one_line
from skilldesk_grading.summary.ablation_record import Record, is_evidence, is_hopeless, outcomes_of
from skilldesk_grading.summary.effects import effects
from skilldesk_grading.summary.effects_plan import Design, least_budget
from skilldesk_grading.summary.measures import Loading
from skilldesk_grading.summary.phrases import joined, sentence
from skilldesk_grading.summary.run import Fact, Headline
from skilldesk_grading.summary.staged import StagedSummary
from skilldesk_grading.summary.worth import LEAST_FOR_CUT, Cut, Dependent, SectionWorth

_ASSERTIONS_SHOWN = 3
_ATTACH = "set --attach to inline to put it in every prompt"


class AblationSummary(StagedSummary):
    genre: ClassVar[str] = "Ablation"
    scale: ClassVar[str] = (
        "Points are percentage points of the pass rate on these cases. "
        "Each likely interval allows for testing every section."
    )

    @cached_property
    def record(self) -> Record:
        return Record.of(self.run)

    @cached_property
    def cut(self) -> Cut | None:
        record = self.record
        return Cut.of(self.run, record.sections, record.tokens) if record.is_cut else None

    @cached_property
    def sections(self) -> tuple[SectionWorth, ...]:
        """In the file's order. Those of a `cut` were left out together, and share its effect."""
        run, tested = self.run, self.record.sections
        if self.cut:
            return tuple(SectionWorth(each, self.cut.effect) for each in tested)
        design = Design(len(tested), len(run.staged_cases), run.most_trials)
        found = effects(design, outcomes_of(run), finished=run.is_complete)
        return tuple(
            SectionWorth(each, effect, tuple(self._dependent(*at) for at in effect.assertions))
            for each, effect in zip(tested, found, strict=True)
        )

    def _dependent(self, case: int, place: int) -> Dependent:
        case_id = self.run.staged_cases[case]
        trials = (self.run.results.get(key) for key in self.run.keys_by_case[case_id])
        verdicts = max((trial.verdicts for trial in trials if trial), key=len)
        return Dependent(case_id, place, one_line(verdicts[place].title, 200))

    def _those(self, verdict: str) -> list[SectionWorth]:
        found = (each for each in self.sections if each.effect.verdict == verdict)
        return sorted(found, key=lambda each: -abs(each.effect.value))

    @cached_property
    def _loads(self) -> Loading:
        return Loading.of(self.run.results.values())

    @cached_property
    def _lacks_evidence(self) -> bool:
        if any(each.effect.verdict != "unclear" for each in self.sections):
            return False
        trials = list(self.run.results.values())
        needed = LEAST_FOR_CUT if self.cut else least_budget(len(self.sections))
        return is_hopeless(trials, 0, needed) or not any(s.effect.trials for s in self.sections)

    @property
    def found_out(self) -> bool:
        return self.run.is_complete and not self._lacks_evidence

    @cached_property
    def evidence(self) -> str:
        """How many trials counted, and why the others did not."""
        trials = list(self.run.results.values())
        good, broken = sum(map(is_evidence, trials)), sum(bool(trial.error) for trial in trials)
        unread = self._loads.offered - self._loads.loaded
        ungraded = len(trials) - good - broken - unread
        lost = joined(
            ", ",
            unread and f"{unread:,} never loaded the skill",
            broken and f"{broken:,} could not finish",
            ungraded and f"{ungraded:,} could not be graded",
        )
        total = counted(len(trials), "trial")
        return f"{good:,} of {total} counted: {lost}" if lost else total

    @cached_property
    def obstacle(self) -> str:
        """What kept many trials from counting, with its remedy. Empty if nothing did."""
        trials, loads = list(self.run.results.values()), self._loads
        if loads.loaded * 3 < loads.offered * 2:
            return (
                f"The skill was {loads}, and the others say nothing about its sections. "
                f"Sharpen its description, or {_ATTACH}."
            )
        if sum(map(is_evidence, trials)) * 2 >= len(trials):
            return ""
        ungraded = (v.evidence for t in trials for v in t.verdicts if v.passed is None)
        reason = next((trial.error for trial in trials if trial.error), None) or next(ungraded, "")
        return joined(": ", "Most trials have no grade", one_line(reason, 300).rstrip(".")) + "."

    @cached_property
    def headline(self) -> Headline:
        if self._lacks_evidence:
            text = self.obstacle or "Too few trials were graded to compare the variants."
            return Headline("Could not find out", text, "unknown")
        found = self._of_cut(self.cut) if self.cut else self._of_sections()
        if self.run.is_complete:
            return found
        return Headline(
            f"Unfinished, so far: {found.title[0].lower()}{found.title[1:]}", found.text, "unknown"
        )

    def _of_cut(self, cut: Cut) -> Headline:
        return Headline(cut.title, f"{cut.finding} {cut.saving}", cut.tone)

    def _of_sections(self) -> Headline:
        helps, hurts = self._those("helps"), self._those("hurts")
        idle = sum(each.is_idle for each in self.sections)
        unsure = len(self.sections) - len(helps) - len(hurts) - idle
        total = counted(len(self.sections), "section")
        counts = [
            f"{len(those)} {verb}{'s' if len(those) == 1 else ''}"
            for verb, those in (("help", helps), ("hurt", hurts))
            if those
        ]
        text = joined(
            " ",
            *(f"“{each.name}”: {each.worth}." for each in (*helps[:3], *hurts[:3])),
            idle and f"No effect was seen of {counted(idle, 'section')}.",
            unsure and f"For {counted(unsure, 'section')}, these trials cannot tell.",
        )
        if not counts:
            return Headline(f"No clear effect among {total}", text, "plain" if idle else "unknown")
        return Headline(f"Of {total}, {' and '.join(counts)}", text, "bad" if hurts else "good")

    @property
    def brief(self) -> str:
        return f"{self.name}: {self._message}"

    @property
    def _message(self) -> str:
        return joined(" ", self.verdict, not self._lacks_evidence and self.obstacle)

    @cached_property
    def advice(self) -> str:
        """What to do next. Empty if nothing suggests itself."""
        if not self.found_out or self.obstacle:
            return ""
        if cut := self.cut:
            return "Raise --max-trials for a narrower interval." if cut.tone == "unknown" else ""
        if any(each.effect.lost_unevenly for each in self.sections):
            return "Mend what loses trials, which the report shows, and ablate again."
        idle = sorted((s for s in self.sections if s.is_idle), key=lambda s: -s.section.tokens)
        if to_cut := [*self._those("hurts"), *idle]:
            return f"Before you cut “{to_cut[0].name}”, confirm it on fresh trials with --without."
        unsure = any(s.tone == "unknown" and not s.section.repeated_in for s in self.sections)
        return "Raise --max-trials for narrower intervals." if unsure else ""

    def closing_lines(self) -> Iterator[str]:
        if self.cut or self._lacks_evidence:
            return
        width = max(len("Section"), *(len(each.name) for each in self.sections))
        yield f"  Line  Tokens  {'Section':<{width}}  Worth"
        for each in self.sections:
            numbers = f"{each.section.line:>6}  {each.section.tokens:>6,}"
            yield f"{numbers}  {each.name:<{width}}  {each.worth}"
            yield from (f"{'':18}{line}" for line in _assertion_lines(each))
        yield ""

    def totals(self) -> Iterator[Fact]:
        if not self.run.results:
            return
        yield "Result", self.headline.title
        if self._lacks_evidence:
            yield "", self.headline.text
        elif self.cut:
            yield from (
                ("", line) for line in (self.cut.change, self.cut.risk, self.cut.saving) if line
            )
        else:
            yield "", self.scale
        yield "Trials", joined("; ", self.evidence, self._stopped_early)
        if self.obstacle and not self._lacks_evidence:
            yield "", self.obstacle
        if self.advice:
            yield "Next", self.advice

    @property
    def _stopped_early(self) -> str:
        is_early = len(self.run.results) + 4 <= self.run.most_trials and self.run.is_complete
        return "stopped early" if is_early and self._lacks_evidence else ""

    def notices(self) -> Iterator[str]:
        if not self.run.is_complete:
            yield "This run is unfinished, and the figures cover only the trials that ended."
        yield from self.run.caveats
        if not all(map(is_evidence, self.run.results.values())):
            yield f"{sentence(self.evidence)}."
        if self.obstacle and not self._lacks_evidence:
            yield self.obstacle
        if self.run.sandbox == "files":
            yield "The agent had file tools and no shell."

    def _findings(self) -> Iterator[Fact]:
        yield "Trials", self.evidence
        if self._loads.offered:
            yield "Skill", str(self._loads)

    def as_json(self) -> dict[str, Any]:
        """The keys of `ablate --json`, which are public.

        Of the `trials`, only the `counted` ones were graded and loaded the skill. `largestLoss` is
        the largest fall in the pass rate that the interval of a cut allows.
        """
        found = {
            "trials": len(self.run.results),
            "counted": sum(map(is_evidence, self.run.results.values())),
            "complete": self.run.is_complete,
            "message": self._message,
            "sections": list(map(_section_json, self.sections)),
        }
        if not (cut := self.cut):
            return found
        # One entry, since the effect is of all the sections together, and not of each.
        heading = " + ".join(each.heading for each in cut.sections)
        whole = SectionWorth(
            cut.sections[0]._replace(heading=heading, tokens=cut.saved), cut.effect
        )
        loss = round(max(0.0, cut.effect.high), 4)
        return found | {
            "sections": [_section_json(whole)],
            "tokensSaved": cut.saved,
            "largestLoss": loss,
        }


def _assertion_lines(worth: SectionWorth) -> Iterator[str]:
    """One that several cases share is named once."""
    cases: dict[str, list[str]] = {}
    for each in worth.assertions:
        cases.setdefault(each.text, []).append(each.case_id)
    for text, ids in list(cases.items())[:_ASSERTIONS_SHOWN]:
        where = counted(len(ids), "case") if len(ids) > 2 else ", ".join(ids)
        yield f"{one_line(text, 70)} ({one_line(where, 40)})"
    if len(cases) > _ASSERTIONS_SHOWN:
        yield f"and {counted(len(cases) - _ASSERTIONS_SHOWN, 'more assertion')}"


def _section_json(each: SectionWorth) -> dict[str, Any]:
    section, effect = each.section, each.effect
    return {
        "heading": section.heading,
        "line": section.line,
        "tokens": section.tokens,
        "effect": {name: round(getattr(effect, name), 4) for name in ("value", "low", "high")},
        "verdict": effect.verdict,
        "trials": effect.trials,
        "assertions": [{"case": a.case_id, "assertion": a.text} for a in each.assertions],
    }
