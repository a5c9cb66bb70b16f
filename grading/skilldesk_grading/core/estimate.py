"""A guess at spending, which both a summary and an event carry."""

from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class Estimate:
    """What some trials will cost, going by earlier ones."""

    trials: int = 0
    tokens: float = 0
    cost_usd: float | None = 0  # None if a price is unknown.
    unknown: int = 0  # Further trials, like none that has run.

    def __add__(self, other: "Estimate") -> "Estimate":
        mine, theirs = self.cost_usd, other.cost_usd
        cost = None if mine is None or theirs is None else mine + theirs
        unknown = self.unknown + other.unknown
        return Estimate(self.trials + other.trials, self.tokens + other.tokens, cost, unknown)

    def __str__(self) -> str:
        """Such as `about $0.40`, with no more digits than a guess deserves."""
        if self.cost_usd is None:
            return f"about {float(f'{self.tokens:.2g}'):,.0f} tokens"
        return f"about ${self.cost_usd:,.2f}" if self.cost_usd >= 0.005 else "under $0.01"
