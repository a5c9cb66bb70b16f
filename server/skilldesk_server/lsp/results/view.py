"""Matches stored results with the cases of a file as it is now. It reads no file."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from skilldesk_grading.summary.case import CaseSummary
from skilldesk_grading.summary.changes import Change, Changes
from skilldesk_grading.summary.rows import Row
from skilldesk_schemas.formats.fingerprint import is_current, only_shared_changed
from skilldesk_schemas.results.run import Run
from skilldesk_schemas.syntax.nodes import Node
from skilldesk_server.lsp.results.align import align
from skilldesk_server.lsp.results.runnable import CHECKERS, TASK, RunnableCase, RunnableFile
from skilldesk_server.lsp.results.store import Newest, Stored


@dataclass(frozen=True, slots=True)
class CaseView:
    """A case in the text, with its newest result."""

    case: RunnableCase
    summary: CaseSummary
    changed: tuple[str, ...]  # Which of its inputs differ from what ran.
    rows: Mapping[Node, Row]  # For each assertion in the text that has a verdict.
    shifted: tuple["CaseView", ...] = ()  # The same case under the run's other conditions.
    since: Changes = field(default_factory=Changes)  # Of its whole run.

    @property
    def run(self) -> Run:
        return self.summary.run

    @property
    def condition(self) -> str:
        return self.summary.result.condition

    @property
    def is_as_written(self) -> bool:
        return self.condition == "src"

    @property
    def changes(self) -> list[Change]:
        """What was fixed and what broke since its last comparable result."""
        return self.since.by_case.get(self.summary.result.case_id, [])

    @property
    def before_edit(self) -> Run | None:
        """The run with its last comparable result, if that tested another version of the skill."""
        return self.since.edited.get(self.summary.result.case_id)

    def changes_of(self, node: Node) -> list[Change]:
        rows = {(each.condition, row.index) for each, row in self.rows_of(node)}
        return [change for change in self.changes if (change.condition, change.index) in rows]

    def rows_of(self, node: Node) -> list[tuple["CaseView", Row]]:
        """An assertion's row under each condition that has one."""
        return [(each, each.rows[node]) for each in (self, *self.shifted) if node in each.rows]


class FileResults(NamedTuple):
    """What is stored for a file, or for some of its cases."""

    views: Sequence[CaseView] = ()
    newest: Newest = Newest()

    def of(self, cases: Sequence[str]) -> "FileResults":
        """No cases means all."""
        return self._replace(views=[v for v in self.views if not cases or v.case.id in cases])


def view_of(runnable: RunnableFile, stored: Stored) -> list[CaseView]:
    """The cases that have a result, in the order of the text."""
    if not stored.latest:
        return []
    if runnable.kind is TASK:  # Its reward, and each check of its audit.
        views = [_view(runnable.cases[0], s, _task_changes(s, stored)) for s in stored.latest]
    else:
        views = [
            _view(case, summary, _changes(summary, case.digest, stored, runnable.kind.one))
            for case, summary in _match(runnable.cases, stored.latest)
        ]
    return [
        replace(v, since=since) if (since := stored.since.get(v.run.folder)) and since.pairs else v
        for v in views
    ]


def _view(case: RunnableCase, summary: CaseSummary, changes: Iterator[str]) -> CaseView:
    changed, written = tuple(dict.fromkeys(changes)), [node.plain() for node in case.assertions]

    def under(each: CaseSummary, shifted: tuple[CaseView, ...] = ()) -> CaseView:
        indexes = align([row.assertion for row in each.rows], written)
        pairs = zip(case.assertions, indexes, strict=True)
        rows = {node: each.rows[index] for node, index in pairs if index is not None}
        return CaseView(case, each, changed, rows, shifted)

    return under(summary, tuple(under(each) for each in summary.shifted if each.result.main))


def _match(
    cases: Sequence[RunnableCase], latest: Sequence[CaseSummary]
) -> list[tuple[RunnableCase, CaseSummary]]:
    """Content goes before id: a case without one is known by its position, which edits shift."""
    by_id = {summary.result.case_id: summary for summary in latest}
    ran = {
        case_id: fingerprint.case
        for case_id, summary in by_id.items()
        if (fingerprint := summary.result.main[0].fingerprint)
    }
    by_content = {digest: case_id for case_id, digest in reversed(ran.items())}  # Newest wins.
    unmoved = [(i, case.id) for i, case in enumerate(cases) if ran.get(case.id) == case.digest]
    moved = [(i, by_content[c.digest]) for i, c in enumerate(cases) if c.digest in by_content]
    edited = [(i, case.id) for i, case in enumerate(cases)]
    matched: dict[int, CaseSummary] = {}
    for index, case_id in (*unmoved, *moved, *edited):
        if index not in matched and case_id in by_id:
            matched[index] = by_id.pop(case_id)
    return [(cases[index], matched[index]) for index in sorted(matched)]


def _changes(summary: CaseSummary, digest: str, stored: Stored, noun: str) -> Iterator[str]:
    for trial in (trial for each in summary.conditions for trial in each.result.main):
        context = trial.key.condition.partition("-")[0]
        if ran := trial.fingerprint:
            if ran.case != digest:
                yield noun
            elif ran.inputs != stored.fixtures.get((digest, context), ran.inputs):
                yield "fixtures"
            elif ran.checkers != stored.fixtures.get((digest, CHECKERS), ran.checkers):
                yield "checker"
            if not is_current(ran.skill, stored.skill):
                yield "shared files" if only_shared_changed(ran.skill, stored.skill) else "skill"


def _task_changes(summary: CaseSummary, stored: Stored) -> Iterator[str]:
    now = stored.task
    for ran in (trial.fingerprint for trial in summary.result.main if trial.fingerprint):
        if not now or (ran.case, ran.fixtures) != (now.case, now.fixtures):
            yield "task"
        if now and ran.skill != now.skill:
            yield "skill"
