"""What a run of one site's web tasks found out."""

from dataclasses import dataclass
from typing import ClassVar

from skilldesk_grading.summary.run import Summary


@dataclass(frozen=True)
class WebSummary(Summary):
    genre: ClassVar[str] = "Web tasks"
    wants_shell: ClassVar[bool] = False

    @property
    def setting(self) -> str:
        return "in a browser"

    @property
    def shows_matrix(self) -> bool:
        """Its four metrics are the benchmark's result, also under `src` alone."""
        return True
