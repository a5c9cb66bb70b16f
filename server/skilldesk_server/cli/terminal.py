"""A run in the terminal: live progress, one line a case, and a summary."""

import math
import time
from collections import Counter, deque
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from rich.cells import cell_len, set_cell_size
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
    RoundEnded,
    StageBegan,
    Started,
    TrialEnded,
)
from skilldesk_grading.core.plan import Note
from skilldesk_grading.core.text import counted, one_line
from skilldesk_grading.reports.history import since_last
from skilldesk_grading.reports.printed import printed_by
from skilldesk_grading.summary.case import CaseProblem, CaseSummary
from skilldesk_grading.summary.kinds import summarize
from skilldesk_grading.summary.looks import in_rounds, most_trials
from skilldesk_grading.summary.phrases import MAX_LINE, joined, spending
from skilldesk_grading.summary.robustness import (
    LOW_CONFIDENCE_CALLS,
    Cell,
    across,
    figures,
    is_shifted,
)
from skilldesk_grading.summary.run import Fact, Summary
from skilldesk_grading.summary.staged import StagedSummary
from skilldesk_grading.summary.versus import ArmTable
from skilldesk_schemas.results.run import WITH_SKILL, Run, TrialKey
from skilldesk_schemas.syntax.nodes import harmless
from skilldesk_server.commands import wording
from skilldesk_server.commands.targets import short_path

_STYLES = {"PASS": "green", "FAIL": "red", "failed": "red"}
_TITLE_WIDTH = 60
_TESTS_SHOWN = 10
_MATRIX_HEADS = ("success %", "steps", "skill calls", "failed calls %", "trials")

# By label and subject, each with the conditions under which it happened.
_Problems = dict[tuple[str, str], tuple[CaseProblem, list[str]]]


def _text(*parts: str | tuple[str, str]) -> Text:
    """Never markup, and no control characters: much of this was written by a model."""
    styled = [(part, "") if isinstance(part, str) else part for part in parts]
    return Text.assemble(*((harmless(text), style) for text, style in styled))


class Terminal:
    def __init__(self, *, strict: bool) -> None:
        self._strict = strict
        self._preparing, self._logged_at = "", -math.inf
        self._console = Console(highlight=False, soft_wrap=True)
        self._runs: dict[Path, Run] = {}
        self._queue: deque[tuple[Path, str]] = deque()  # Cases print in file order.
        self._growing: set[Path] = set()  # The runs that may get another round.
        self._left: Counter[tuple[Path, str]] = Counter()
        self._done = self._total = 0
        self._stage: tuple[str, str] | None = None  # Its name and message.
        self._current: Path | None = None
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
                first, *rest = message.split("\n")
                self._console.print(_text(("note: ", "yellow"), first), *map(_text, rest), sep="\n")
            case Planned():
                for line in wording.dry_run(event):
                    self._console.print(_text(line))
            case Preparing(message):
                self._preparing = one_line(message, 200)
                # A log has no line to redraw, so it gets one now and then.
                if (
                    not (self._console.is_terminal or self._stage)
                    and time.monotonic() - self._logged_at > 5
                ):
                    self._logged_at = time.monotonic()
                    self._console.print(_text(self._preparing))
            case Started():
                self._start(event)
            case Progress(run, key, message):
                line = f"  {wording.trial_label(run, key)}: {one_line(message, 200)}"
                self._busy[run.folder, key] = line
            case TrialEnded(run, result):
                self._busy.pop((run.folder, result.key), None)
                self._done += 1
                self._left[run.folder, result.key.case_id] -= 1
                self._print_ready()
            case StageBegan():
                self._begin_stage(event)
            case RoundEnded(run, message, goes_on):
                self._runs[run.folder] = run
                whose = len(self._runs) > 1 and summarize(run).name
                self._console.print(_text(("  " + joined(": ", whose, message), "dim")))
                if not goes_on:
                    self._growing.remove(run.folder)
                    self._total -= most_trials(run) - len(run.planned)
                    self._print_ready()

    def _start(self, event: Started) -> None:
        runs, estimate = event.runs, event.estimate
        if estimate:
            self._console.print(_text(wording.estimated(estimate)))
        self._runs = {run.folder: run for run in runs}
        self._growing = {run.folder for run in runs if in_rounds(run) or run.is_staged}
        by_case = (run for run in runs if not run.is_staged)
        self._queue.extend((run.folder, case) for run in by_case for case in run.case_ids)
        self._left.update((run.folder, key.case_id) for run in runs for key in run.planned)
        self._total = sum(map(most_trials, runs))
        self._open(runs[0].folder)

    def _begin_stage(self, event: StageBegan) -> None:
        """A search has many stages, so those with the same name or message share a line."""
        run, self._preparing = event.run, one_line(event.message, 200)
        self._done = sum(len(stage.keys) for stage in run.stages[:-1])
        before, self._stage = self._stage, (run.stages[-1].name, event.message)
        if not before or set(before).isdisjoint(self._stage):
            self._console.print(_text(("  " + self._preparing, "dim")))

    def _print_ready(self) -> None:
        # Not while any run grows, or its rounds would be listed among another's cases.
        while self._queue and not self._growing and self._left[self._queue[0]] <= 0:
            self._print_case(*self._queue.popleft())

    def finish(self, ended: Ended) -> None:
        self._runs |= {run.folder: run for run in ended.runs if run.is_staged}
        for folder, case_id in self._queue:
            if self._runs[folder].case(case_id).main:
                self._print_case(folder, case_id)
        self._open(None)
        if cells := across(ended.runs):
            title = f"All {summarize(ended.runs[0]).subjects}, each with the same weight"
            self._console.print(_text((title, "bold")), new_line_start=True)
            self._print_rows(_matrix(cells))
        for gate in ended.gates:
            style = "red" if not gate.held else "yellow" if gate.in_doubt else "green"
            self._console.print(_text((gate.text, style)))
            for line in gate.lines:
                self._console.print(_text("  ", line))
        if message := wording.ending(ended):
            self._console.print(_text((message, "yellow")))

    def _progress(self) -> Group:
        total = f"at most {self._total}" if self._growing else self._total
        status = f"{self._done} of {total} trials done" if self._total else self._preparing
        status = joined(": ", status, self._stage and self._preparing)
        self._spinner.update(text=_text(status))
        # Copied in one step, since rich calls this from a thread of its own.
        rows = [_text((line, "dim")) for line in list(self._busy.values())[:12]]
        for row in rows:
            row.truncate(self._console.width - 1, overflow="ellipsis")
        return Group(self._spinner, *rows) if status else Group()

    def _open(self, folder: Path | None) -> None:
        """Print the totals of the run that was printing, and the heading of the next."""
        if folder == self._current:
            return
        if self._current:
            self._console.print()
            summary = summarize(self._runs[self._current], self._strict)
            for line in summary.closing_lines() if isinstance(summary, StagedSummary) else ():
                self._console.print(_text(line))
            self._print_rows(_closing_rows(summary))
        if folder:
            if self._current:
                self._console.print()
            self._console.print(_text((summarize(self._runs[folder]).heading, "bold")))
        self._current = folder

    def _print_rows(self, rows: Iterable[Fact]) -> None:
        for label, text in rows:
            self._console.print(_text((f"{label:<12}", "bold"), text))

    def _print_case(self, folder: Path, case_id: str) -> None:
        self._open(folder)
        run = self._runs[folder]
        summary = summarize(run, self._strict)
        case = summary.case(case_id)
        name = one_line(case.title, _TITLE_WIDTH)
        if run.folder not in self._widths:
            widest = max(map(cell_len, run.case_ids)) if summary.titled_by_id else _TITLE_WIDTH
            self._widths[run.folder] = min(widest, _TITLE_WIDTH)
        gap = " " * (max(0, self._widths[run.folder] - cell_len(name)) + 2)
        label = (f"  {case.outcome:<9}", "bold " + _STYLES.get(case.outcome, "yellow"))
        self._console.print(_text(label, name, gap, case.line()))
        for line in _problem_lines(case):
            self._console.print(line)


def _problem_lines(case: CaseSummary) -> Iterator[Text]:
    """Each problem once, with the conditions under which it happened."""
    found: _Problems = {}
    for each in case.conditions:
        for label, problem in _shown(each):
            arm = problem.trial.key.arm
            subject = joined(
                " ", problem.lines[0], arm != WITH_SKILL and f"({case.names[arm].aside})"
            )
            found.setdefault((label, subject), (problem, []))[1].append(each.result.condition)
    for (label, subject), (problem, conditions) in _outages_once(found).items():
        style = _STYLES.get(label, "yellow")
        label = joined(" under ", label, is_shifted(case.run) and ", ".join(conditions))
        yield _text(" " * 11, (f"{label}: ", style), one_line(subject, MAX_LINE))
        for evidence in filter(None, problem.lines[1:]):
            yield _text(" " * 13, (one_line(evidence, MAX_LINE), "dim"))
    if trial := next(
        (p.trial for p in case.problems if p.trial.reward and p.level != "info"), None
    ):
        for title, path in printed_by(trial):
            yield _text(" " * 11, (f"{title}: {short_path(path)}", "dim"))


def _outages_once(found: _Problems) -> _Problems:
    """Where the judge gave no answer, the reason is not about any one assertion."""
    alike: dict[tuple[str, str], list[tuple[str, str]]] = {}
    for key, (problem, _) in found.items():
        reason = problem.lines[-1]
        is_outage = any(v.unanswered and v.evidence == reason for v in problem.trial.verdicts)
        alike.setdefault((key[0], reason) if is_outage else key, []).append(key)
    merged = {}
    for first, *rest in alike.values():
        subject = counted(1 + len(rest), "assertion") if rest else first[1]
        conditions = (name for key in (first, *rest) for name in found[key][1])
        merged[first[0], subject] = found[first][0], list(dict.fromkeys(conditions))
    return merged


def _shown(case: CaseSummary) -> list[tuple[str, CaseProblem]]:
    """Each with its label, and once for all arms. Those with a line of evidence come first."""
    tests = [problem for problem in case.problems if problem.row and problem.row.test]
    shown = [p for p in case.problems if p.lines and not (p.row and p.row.test)]
    shown += tests[:_TESTS_SHOWN]
    if rest := tests[_TESTS_SHOWN:]:
        shown.append(
            rest[0]._replace(lines=(f"{len(rest)} more tests, listed in grading.json", ""))
        )
    first: dict[tuple[str, str], CaseProblem] = {}
    for problem in sorted(shown, key=lambda problem: -len(problem.lines)):
        first.setdefault((problem.label or problem.status, problem.lines[0]), problem)
    return [(label, problem) for (label, _), problem in first.items()]


def _closing_rows(summary: Summary) -> Iterator[Fact]:
    if not summary.run.is_staged:
        yield summary.nouns[1].title(), summary.outcomes
    if summary.run.is_staged:
        yield from summary.totals()
    elif summary.run.results:
        yield from _arms(summary.arm_table) if summary.arm_table else ()
        yield from summary.totals()
        yield from (*_matrix(summary.matrix), ("", summary.legend)) if summary.matrix else ()
        yield from since_last(summary.run).facts()
    if reused := summary.reused_from:
        source = f"run {reused[0]}" if len(set(reused)) == 1 else "earlier runs"
        count = counted(len(reused), "trial")
        label, which = ("Reused", "them") if summary.arm_table else ("Baseline", "the baseline")
        yield label, f"{count} reused from {source}; --fresh runs {which} again"
    agent, judge, user, writer = summary.spent
    if (total := agent + judge + user + writer).has_calls:
        parts = {"the judge": judge, "the simulated user": user, "writing variants": writer}
        shares = "; ".join(f"{who}: {spending(own)}" for who, own in parts.items() if own.has_calls)
        yield "Spent", spending(total) + (shares and f" ({shares})")
    yield "Artifacts", short_path(summary.run.folder)


def _arms(table: ArmTable) -> Iterator[Fact]:
    rows = [("", *table.heads[1:]), *table.rows]
    first, *widths = (max(map(cell_len, column)) for column in zip(*rows, strict=True))
    for number, (name, *texts) in enumerate(rows):
        cells = set_cell_size(name, first), *map(str.rjust, texts, widths)
        yield "" if number else "Arms", "  ".join(cells)
    yield "", table.caption


def _matrix(cells: Sequence[Cell]) -> Iterator[Fact]:
    def row(texts: Sequence[str]) -> str:
        columns = zip(texts, _MATRIX_HEADS, strict=True)
        return "  ".join(text.rjust(max(len(head), 6)) for text, head in columns)

    yield "Condition", row(_MATRIX_HEADS)
    for cell in cells:
        yield f"  {cell.condition}", f"{row(figures(cell.metrics))}  {cell.remark}".rstrip()
    if any(cell.metrics and cell.metrics.low_confidence for cell in cells):
        yield "", f"* low confidence: fewer than {LOW_CONFIDENCE_CALLS} calls"
