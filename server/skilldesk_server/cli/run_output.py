"""A run in the terminal: live progress, one line a case, and a summary."""

import math
import time
from collections import Counter, deque
from collections.abc import Iterable
from pathlib import Path

from rich.cells import cell_len
from rich.console import Console, Group
from rich.live import Live
from rich.spinner import Spinner
from rich.text import Text

from skilldesk_grading.core.events import (
    Ended,
    Event,
    Planned,
    Preparing,
    Progress,
    Started,
    TrialEnded,
)
from skilldesk_grading.core.plan import Note
from skilldesk_grading.core.text import one_line
from skilldesk_grading.summary.gates import is_strict
from skilldesk_schemas.results.run import Run, TrialKey
from skilldesk_server.cli.check.output import harmless
from skilldesk_server.commands import matrix_wording, wording
from skilldesk_server.commands.targets import short_path

_STYLES = {"PASS": "green", "FAIL": "red", "failed": "red"}


def _text(*parts: str | tuple[str, str]) -> Text:
    """Never markup, and no control characters: much of this was written by a model."""
    styled = [(part, "") if isinstance(part, str) else part for part in parts]
    return Text.assemble(*((harmless(text), style) for text, style in styled))


class Terminal:
    def __init__(self, *, strict: bool) -> None:
        self._strict = strict
        self._preparing, self._logged_at = "", -math.inf
        self._console = Console(highlight=False, soft_wrap=True)
        self._queue: deque[tuple[Run, str]] = deque()  # Cases print in file order.
        self._left: Counter[tuple[Path, str]] = Counter()
        self._done = self._total = 0
        self._current: Run | None = None
        self._busy: dict[tuple[Path, TrialKey], str] = {}
        self._widths: dict[Path, int] = {}
        self._spinner = Spinner("dots")
        self._live = Live(console=self._console, transient=True, get_renderable=self._progress)

    def __enter__(self) -> "Terminal":
        if self._console.is_terminal:
            self._live.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._live.stop()

    def show(self, event: Event) -> None:
        match event:
            case Note(message):
                self._console.print(_text(("note: ", "yellow"), message))
            case Planned():
                for line in wording.dry_run(event):
                    self._console.print(_text(line))
            case Preparing(message):
                self._preparing = one_line(message, 200)
                # A log has no line to redraw, so it gets one now and then.
                if not self._console.is_terminal and time.monotonic() - self._logged_at > 5:
                    self._logged_at = time.monotonic()
                    self._console.print(_text(self._preparing))
            case Started(runs):
                self._queue.extend((run, case_id) for run in runs for case_id in run.case_ids)
                self._left.update((run.folder, key.case_id) for run in runs for key in run.planned)
                self._total = self._left.total()
                self._strict |= is_strict(runs)
                self._open(runs[0])
            case Progress(run, key, message):
                line = f"  {wording.trial_label(run, key)}: {one_line(message, 200)}"
                self._busy[run.folder, key] = line
            case TrialEnded(run, result):
                self._busy.pop((run.folder, result.key), None)
                self._done += 1
                self._left[run.folder, result.key.case_id] -= 1
                while self._queue and not self._left[self._queue[0][0].folder, self._queue[0][1]]:
                    self._print_case(*self._queue.popleft())

    def finish(self, ended: Ended) -> None:
        for run, case_id in self._queue:
            if run.case(case_id).with_skill:
                self._print_case(run, case_id)
        self._open(None)
        if cells := matrix_wording.across(ended.runs):
            self._console.print(_text(("All skills, unweighted", "bold")), new_line_start=True)
            self._print_rows(matrix_wording.table(cells))
        for gate in ended.gates:
            self._console.print(_text((gate.text, "green" if gate.held else "red")))
        if message := wording.ending(ended):
            self._console.print(_text((message, "yellow")))

    def _progress(self) -> Group:
        status = f"{self._done} of {self._total} trials done" if self._total else self._preparing
        self._spinner.update(text=_text(status))
        # Copied in one step, since rich calls this from a thread of its own.
        rows = [_text((line, "dim")) for line in list(self._busy.values())[:12]]
        for row in rows:
            row.truncate(self._console.width - 1, overflow="ellipsis")
        return Group(self._spinner, *rows) if status else Group()

    def _open(self, run: Run | None) -> None:
        """Close the run that was printing with its summary, and head the next."""
        if run is self._current:
            return
        if self._current:
            self._console.print()
            rows = [
                *wording.summary(self._current, self._strict),
                ("Artifacts", short_path(self._current.folder)),
            ]
            self._print_rows(rows)
        if run:
            if self._current:
                self._console.print()
            self._console.print(_text((wording.heading(run), "bold")))
        self._current = run

    def _print_rows(self, rows: Iterable[tuple[str, str]]) -> None:
        for label, text in rows:
            self._console.print(_text((f"{label:<12}", "bold"), text))

    def _print_case(self, run: Run, case_id: str) -> None:
        self._open(run)
        case = run.case(case_id)
        result, name, text = wording.case_line(run, case, self._strict)
        name = one_line(name, 60)
        if run.folder not in self._widths:
            widest = 60 if run.kind == "triggers" else max(map(cell_len, run.case_ids))
            self._widths[run.folder] = min(widest, 60)
        gap = " " * (max(0, self._widths[run.folder] - cell_len(name)) + 2)
        label = (f"  {result:<9}", "bold " + _STYLES.get(result, "yellow"))
        self._console.print(_text(label, name, gap, text))
        for kind, subject, evidence in wording.case_details(run, case):
            style = _STYLES.get(kind.split()[0], "yellow")
            self._console.print(_text(" " * 11, (f"{kind}: ", style), one_line(subject, 400)))
            if evidence:
                self._console.print(_text(" " * 13, (one_line(evidence, 400), "dim")))
