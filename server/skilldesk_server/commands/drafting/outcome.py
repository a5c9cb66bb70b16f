"""How `draft` ended, in words and as JSON."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from skilldesk_grading.core.estimate import Estimate
from skilldesk_grading.core.events import Ended
from skilldesk_grading.core.text import counted, one_line
from skilldesk_grading.summary.phrases import joined, spending
from skilldesk_schemas.formats.drafts import MARK
from skilldesk_server.commands.drafting.answer import Json
from skilldesk_server.commands.targets import short_path


@dataclass(frozen=True, slots=True, kw_only=True)
class Drafted(Ended):
    skill: Path
    evals_path: Path
    triggers_path: Path | None
    sections: tuple[str, ...] = ()  # Those that the model was told to start from.
    estimate: Estimate | None = None  # Of one call. None if there was nothing to ask.
    dry_run: bool = False
    cases: list[Json] = field(default_factory=list)  # As they were added, in the standard form.
    queries: list[Json] = field(default_factory=list)
    left_out: tuple[str, ...] = ()
    repeats: int = 0
    is_kept: bool = False  # There are drafts that were paid for and not added.

    @property
    def brief(self) -> str:
        added = joined(
            " and ",
            self.cases and f"{counted(len(self.cases), 'case')} to {short_path(self.evals_path)}",
            self.queries
            and self.triggers_path
            and f"{counted(len(self.queries), 'query', 'queries')} to "
            + short_path(self.triggers_path),
        )
        are = "was" if self.repeats == 1 else "were"
        return joined(
            " ",
            self.cancelled and "Cancelled.",
            self.stopped and f"Stopped: {self.stopped.removesuffix('.')}.",
            f"Added {added}." if added else "Nothing was added.",
            self.repeats and f"{counted(self.repeats, 'draft')} {are} there already.",
            added and f"Review each, then remove its `{MARK}`.",
            self.is_kept and "The drafts so far are kept: draft again to add them at no cost.",
            added and self.stopped and "--resume asks for the rest.",
        )

    def lines(self) -> Iterator[str]:
        for case in self.cases:
            checks = counted(len(case["assertions"]), "assertion")
            yield f"  case {case['id']}: {one_line(case['prompt'], 70)} ({checks})"
        for query in self.queries:
            side = "should trigger" if query["should_trigger"] else "near miss"
            yield f"  {side}: {one_line(query['query'], 70)}"
        yield from (f"Left out {one_line(reason, 300)}" for reason in self.left_out)
        if self.spent.has_calls:
            yield f"Spent: {spending(self.spent)}."
        if not self.dry_run:
            yield self.brief

    def as_json(self) -> Json:
        estimate, spent = self.estimate, self.spent
        written = [self.evals_path] * bool(self.cases) + [self.triggers_path] * bool(self.queries)
        reason = self.stopped or (self.cancelled and "Interrupted")
        error = {"kind": "cancelled" if self.cancelled else "command", "message": reason}
        return {
            **({"dryRun": True} if self.dry_run else {}),
            "sections": self.sections,
            "estimate": estimate
            and {"totalTokens": round(estimate.tokens), "estimatedCostUsd": estimate.cost_usd},
            "cases": self.cases,
            "queries": self.queries,
            "files": list(dict.fromkeys(map(str, written))),
            "leftOut": self.left_out,
            "duplicates": self.repeats,
            "spent": {"totalTokens": spent.total_tokens, "estimatedCostUsd": spent.cost_usd},
            "exitCode": self.code,
            **({"error": error} if reason else {}),
        }
