"""The conditions matrix as lines of text."""

from collections.abc import Iterator, Sequence

from skilldesk_grading.summary.robustness import (
    LOW_CONFIDENCE_CALLS,
    Cell,
    figures,
    is_shifted,
    matrix,
    mean_metrics,
    with_mean,
)
from skilldesk_schemas.formats.conditions import CONDITIONS
from skilldesk_schemas.results.run import Run

_HEADS = ("success %", "steps", "skill calls", "failed calls %", "n")


def table(cells: Sequence[Cell]) -> Iterator[tuple[str, str]]:
    """Rows of a label and its text."""
    widths = [max(len(head), 6) for head in _HEADS]

    def row(texts: Sequence[str]) -> str:
        return "  ".join(text.rjust(width) for text, width in zip(texts, widths, strict=True))

    yield "Condition", row(_HEADS)
    shown = with_mean(cells)
    for cell in shown:
        yield f"  {cell.condition}", f"{row(figures(cell.metrics))}  {cell.remark}".rstrip()
    if any(cell.metrics and cell.metrics.low_confidence for cell in shown):
        yield "", f"* low confidence: fewer than {LOW_CONFIDENCE_CALLS} calls"


def across(runs: Sequence[Run]) -> list[Cell]:
    """The unweighted means of several skills; nothing for one."""
    matrices = [matrix(run) for run in runs if is_shifted(run)]
    cells = [cell for each in matrices for cell in each] if len(matrices) > 1 else []
    return [
        Cell(name, mean_metrics(cell.metrics for cell in cells if cell.condition == name), "")
        for name in CONDITIONS
        if any(cell.condition == name for cell in cells)
    ]
