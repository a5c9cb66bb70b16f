"""What the summaries of runs in stages share."""

from collections.abc import Iterator
from functools import cached_property
from typing import Any

from skilldesk_grading.core.text import counted
from skilldesk_grading.summary.run import Fact, Summary


class StagedSummary(Summary):
    """A kind overrides `found_out`, `headline`, `totals` and `as_json`.

    The run may have stopped anywhere, even before its first trial: see `Run.is_complete`.
    Its first arm is the skill as written, which may have no trial of some case.
    """

    @property
    def found_out(self) -> bool:
        """Whether the command exits with 0, and not 3."""
        return self.run.is_complete and bool(self.run.finished())

    @property
    def exit_codes(self) -> list[int]:
        """Its cases do not count, since variants are meant to fail."""
        return [0 if self.found_out else 3]

    @cached_property
    def verdict(self) -> str:
        return f"{self.headline.title}. {self.headline.text}"

    @property
    def heading(self) -> str:
        run = self.run
        cases = counted(len(run.staged_cases), *self.nouns)
        size = f"{cases}, up to {counted(run.most_trials, 'trial')}"
        return f"{run.skill_name}: {size} ({run.attempted_by}, {run.sandbox} sandbox)"

    def closing_lines(self) -> Iterator[str]:
        """What the terminal prints above `totals`, unlabelled, such as a table or a diff."""
        return iter(())

    def totals(self) -> Iterator[Fact]:
        """The terminal's labelled rows. It adds what was spent, and the run's folder."""
        return iter(())

    def as_json(self) -> dict[str, Any]:
        """For `--json`, which adds the run's id and folder, notes, the exit code and any error."""
        return {"trials": len(self.run.results)}
