"""Takes out of the scores what cases and other sections explain, so that one section stands out.

The fit need not be right. It never sees the section that is tested, so a poor fit can hide an
effect and cannot make one up.
"""

import math
from collections.abc import Iterable, Mapping, Sequence
from operator import mul
from typing import NamedTuple

Trials = frozenset[int]  # By their places among the ablation's trials.

_MOST_TERMS = 8


class Term(NamedTuple):
    """The trials that have, or lack, each of some sections."""

    sections: tuple[int, ...]
    trials: Trials


class Fit(NamedTuple):
    residuals: dict[int, float]  # By trial.
    terms: list[Term]


class Scores:
    """One figure of some trials, as a sum of a mean for each block and a few terms."""

    def __init__(
        self,
        scores: Mapping[int, float],
        blocks: Iterable[Trials],
        kept: Sequence[Trials],
        caution: float,
    ) -> None:
        """`kept` has each section's trials. More `caution` lets fewer terms in."""
        self._trials = frozenset(scores)
        self.blocks = [known for block in blocks if (known := block & self._trials)]
        self._kept = [trials & self._trials for trials in kept]
        self._centred = self._centre(scores)
        self._penalty = 2 * math.log(len(kept) or 1) + caution
        self._spreads: dict[Trials, float] = {}
        self._whole = self._fit(range(len(kept)))

    def without(self, section: int) -> Fit:
        """The fit that knows nothing of this section."""
        if all(section not in term.sections for term in self._whole.terms):
            return self._whole  # It was never chosen, so leaving it out changes no step.
        return self._fit([other for other in range(len(self._kept)) if other != section])

    def _fit(self, sections: Sequence[int]) -> Fit:
        """Forward selection, by least squares."""
        residuals, terms = self._centred, list[Term]()
        axes: list[dict[int, float]] = []
        freedom = len(residuals) - len(self.blocks)
        while sections and len(terms) < _MOST_TERMS and freedom - len(terms) > self._penalty:
            noise = _dot(residuals, residuals) / (freedom - len(terms))
            term = self._best(residuals, sections, noise * self._penalty) if noise > 1e-12 else None
            if term is None:
                break
            axis = self._centre({trial: trial in term.trials for trial in self._trials})
            for earlier in axes:
                axis = _apart_from(axis, earlier)
            residuals = _apart_from(residuals, axis)
            axes.append(axis)
            terms.append(term)
        return Fit(residuals, terms)

    def _best(
        self, residuals: Mapping[int, float], sections: Sequence[int], price: float
    ) -> Term | None:
        """The section that explains most, joined by others while each explains `price` more."""

        def gain(term: Term) -> float:
            spread = self._spread(term.trials)
            return sum(map(residuals.__getitem__, term.trials)) ** 2 / spread if spread else 0.0

        term = max((Term((section,), self._kept[section]) for section in sections), key=gain)
        if gain(term) < price:
            return None
        sides = [term.trials, self._trials - term.trials]
        while True:
            narrower = (
                Term((*term.sections, section), trials)
                for section in sections
                for side in sides
                for trials in (side & self._kept[section], side - self._kept[section])
            )
            best = max(narrower, key=gain)
            if gain(best) < gain(term) + price:
                return term
            term, sides = best, [best.trials]

    def _spread(self, trials: Trials) -> float:
        if trials not in self._spreads:
            shares = ((len(trials & block), len(block)) for block in self.blocks)
            self._spreads[trials] = sum(some * (size - some) / size for some, size in shares)
        return self._spreads[trials]

    def _centre(self, values: Mapping[int, float]) -> dict[int, float]:
        centred = {}
        for block in self.blocks:
            mean = sum(map(values.__getitem__, block)) / len(block)
            centred.update({trial: values[trial] - mean for trial in block})
        return centred


def _dot(a: Mapping[int, float], b: Mapping[int, float]) -> float:
    """`_centre` gives every mapping the same order."""
    return float(sum(map(mul, a.values(), b.values())))


def _apart_from(values: dict[int, float], axis: Mapping[int, float]) -> dict[int, float]:
    slope = _dot(values, axis) / (_dot(axis, axis) or 1)
    return {trial: value - slope * axis[trial] for trial, value in values.items()}
