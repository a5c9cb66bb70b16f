"""What a section is worth, and what a cut costs, in words that claim no more than is known."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from skilldesk_grading.core.text import counted, one_line
from skilldesk_grading.summary.ablation_record import Tested, is_evidence
from skilldesk_grading.summary.case import Tone
from skilldesk_grading.summary.effects import UNMEASURED, Effect
from skilldesk_grading.summary.looks import ALPHA, BETWEEN_LOOKS
from skilldesk_grading.summary.pairing import checks_of, compare_checks
from skilldesk_grading.summary.phrases import joined
from skilldesk_schemas.results.run import WITH_SKILL, Run, TrialResult

LEAST_FOR_CUT = 12  # Six pairs that all differ are the fewest that can give a verdict.
_NARROW = 25  # In points. An interval that reaches further says too little for "no effect seen".
_SMALL_LOSS = 15  # The same for a cut, which the author is about to act on.
_TONES: dict[str, Tone] = {"helps": "good", "hurts": "bad"}


class Dependent(NamedTuple):
    """An assertion that passes more often with a section, or less often with one that hurts."""

    case_id: str
    place: int  # Among the case's assertions that ran, as `Row.index` is.
    text: str


@dataclass(frozen=True)
class SectionWorth:
    section: Tested
    effect: Effect  # Of having the section, so a gain is good.
    assertions: tuple[Dependent, ...] = ()

    @property
    def name(self) -> str:
        return one_line(self.section.name, 60)

    @property
    def size(self) -> str:
        return counted(self.section.tokens, "token")

    @property
    def is_idle(self) -> bool:
        """No effect was seen, and a large one would have been. That is not yet a reason to cut."""
        is_narrow = self.effect.verdict == "unclear" and _reach(self.effect) <= _NARROW
        return is_narrow and not (self.section.repeated_in or self.effect.lost_unevenly)

    @property
    def tone(self) -> Tone:
        return _TONES.get(self.effect.verdict, "plain" if self.is_idle else "unknown")

    @property
    def worth(self) -> str:
        """Such as `+31 points (likely 19 to 43)` or `no effect seen (±12)`."""
        effect = self.effect
        if not effect.trials:
            return "not measured"
        if effect.verdict != "unclear":
            return joined(" ", effect.verdict == "hurts" and "hurts:", _figure(effect))
        if self.section.repeated_in:
            return f"unclear: the agent can also read it in {self.section.repeated_in}"
        if effect.lost_unevenly:
            return "unclear: it changes how many trials are lost"
        if self.is_idle:
            return f"no effect seen (±{_reach(effect)})"
        return f"too uncertain to tell (likely {_interval(effect)})"

    @property
    def hint(self) -> str:
        """Beside its heading in an editor."""
        return f"{self.size} · {self.worth}"

    @property
    def explained(self) -> str:
        """The same in whole sentences."""
        effect = self.effect
        if not effect.trials:
            return "No trials with and without this section could be compared."
        found = (
            f"Having this section changed the pass rate by {_figure(effect)}, "
            f"in {counted(effect.trials, 'trial')} on these cases."
        )
        if effect.lost_unevenly:
            found += " It also changed how many trials were lost, so the interval is wider."
        if effect.verdict != "unclear":
            return found
        where = self.section.repeated_in
        return joined(
            " ",
            found,
            "That may be chance.",
            where and f"Its text is also in {where}, which every variant had.",
            "It may still matter a little, or on other cases."
            if self.is_idle
            else "A large effect cannot be excluded.",
        )


@dataclass(frozen=True)
class Cut:
    """The skill against itself without some sections, on fresh trials."""

    sections: tuple[Tested, ...]
    tokens: int  # Of the whole body.
    effect: Effect  # Of having the sections, as in `SectionWorth`.

    @classmethod
    def of(cls, run: Run, sections: tuple[Tested, ...], tokens: int) -> "Cut":
        """A trial that broke counts against a verdict. One that never read the skill is dropped."""
        ended = [run.results[key] for key in run.planned if key in run.results]
        read = [t for t in ended if t.error or t.skill_loaded is not False]

        def side(case_id: str, is_whole: bool) -> tuple[TrialResult, ...]:
            own = (
                t for t in read if (t.key.case_id, t.key.arm == WITH_SKILL) == (case_id, is_whole)
            )
            return tuple(replace(t, key=t.key._replace(number=n)) for n, t in enumerate(own))

        cases = [checks_of((side(case, True), side(case, False))) for case in run.staged_cases]
        level = ALPHA if run.is_complete else ALPHA * BETWEEN_LOOKS
        if not (compared := compare_checks([case for case in cases if case], level)):
            return cls(sections, tokens, UNMEASURED)
        value, low, high, *_ = compared.delta
        effect = Effect(value, low, high, "unclear", sum(map(is_evidence, read)))
        if compared.decision != "inconclusive":
            effect = effect._replace(verdict="helps" if value > 0 else "hurts")
        return cls(sections, tokens, effect)

    @property
    def saved(self) -> int:
        return sum(section.tokens for section in self.sections)

    @property
    def tone(self) -> Tone:
        """Of making the cut."""
        if self.effect.verdict == "unclear":
            return "plain" if self._is_narrow else "unknown"
        return "bad" if self.effect.verdict == "helps" else "good"

    @property
    def _is_narrow(self) -> bool:
        return _up(self.effect.high) <= _SMALL_LOSS

    @property
    def title(self) -> str:
        subject = f"without {named([section.name for section in self.sections])}"
        if not self.effect.trials:
            return f"Could not find out how the skill does {subject}"
        unclear = "No clear loss" if self._is_narrow else "Inconclusive"
        return (
            f"{ {'helps': 'Worse', 'hurts': 'Better'}.get(self.effect.verdict, unclear) } {subject}"
        )

    @property
    def finding(self) -> str:
        return joined(" ", self.change, self.risk)

    @property
    def change(self) -> str:
        effect = self.effect
        if not effect.trials:
            return "No trials with and without the cut could be compared."
        change = effect._replace(value=-effect.value, low=-effect.high, high=-effect.low)
        trials = counted(effect.trials, "fresh trial")
        return f"The cut changed the pass rate on these cases by {_figure(change)}, in {trials}."

    @property
    def risk(self) -> str:
        """Empty if there is a verdict, or no evidence at all."""
        if self.effect.verdict != "unclear" or not self.effect.trials:
            return ""
        return f"A loss of up to {counted(_up(self.effect.high), 'point')} cannot be excluded."

    @property
    def saving(self) -> str:
        share = min(100, round(100 * self.saved / max(1, self.tokens)))
        return (
            f"The cut saves about {counted(self.saved, 'token')} each time the skill is loaded, "
            f"{share or 'under 1'}% of its body."
        )

    @property
    def hint(self) -> str:
        """Beside each of its headings in an editor."""
        effect = self.effect
        lead = joined(
            " ", "without it", len(self.sections) > 1 and f"and {len(self.sections) - 1} more"
        )
        if not effect.trials:
            return f"{lead}: not measured"
        if effect.verdict == "unclear":
            word = "no clear loss" if self._is_narrow else "inconclusive"
            return f"{lead}: {word} (up to {counted(_up(effect.high), 'point')} possible)"
        word = "worse" if effect.verdict == "helps" else "better"
        return f"{lead}: {word} by {_points(abs(effect.value))} points"


def named(names: Sequence[str]) -> str:
    """Such as `“Setup”, “Usage” and “Notes”`."""
    shown = [f"“{one_line(name, 60)}”" for name in names[:5]]
    shown += [f"{len(names) - 5} more"] if len(names) > 5 else []
    return joined(" and ", ", ".join(shown[:-1]), shown[-1])


def _figure(effect: Effect) -> str:
    sign = "+" if round(effect.value * 100) > 0 else ""
    return f"{sign}{_points(effect.value)} points (likely {_interval(effect)})"


def _interval(effect: Effect) -> str:
    """The interval of a verdict is never rounded to 0."""
    if effect.verdict == "unclear":
        return f"{-_up(-effect.low)} to {_up(effect.high)}"
    ends = (effect.low, effect.high)
    return " to ".join(f"{end * 100:.1g}" if abs(end) < 0.0051 else _points(end) for end in ends)


def _points(share: float) -> str:
    return str(round(share * 100))


def _up(share: float) -> int:
    """A bound is rounded outwards."""
    return math.ceil(round(share * 100, 6))


def _reach(effect: Effect) -> int:
    """The largest effect, either way, that the interval holds."""
    return _up(max(effect.high, -effect.low))
