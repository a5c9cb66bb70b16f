"""Matches stored results with the cases of a file as it is now. It reads no file."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from skilldesk_grading.core.version import own_version
from skilldesk_grading.reports.history import runs_folder_of, settings_of
from skilldesk_grading.summary.case import CaseSummary
from skilldesk_grading.summary.changes import Change, Changes
from skilldesk_grading.summary.measured import Completeness, Setback, completeness_of, measured_in
from skilldesk_grading.summary.rows import Row
from skilldesk_schemas.formats.conditions import context_of
from skilldesk_schemas.formats.fingerprint import Fingerprint, is_current, only_shared_changed
from skilldesk_schemas.results.planned import Fingerprints, fingerprints_of
from skilldesk_schemas.results.run import Run
from skilldesk_schemas.syntax.nodes import Node
from skilldesk_server.results.align import align
from skilldesk_server.results.latest import Unfinished
from skilldesk_server.results.runnable import (
    CHECKERS,
    EVALS,
    TASK,
    WEB,
    RunnableCase,
    RunnableFile,
    RunnableKind,
)
from skilldesk_server.results.setups import Setup, differences, setups_of
from skilldesk_server.results.store import Stored


@dataclass(frozen=True, slots=True)
class CaseView:
    """A case in the text, with the last thing that was really measured of it."""

    case: RunnableCase
    summary: CaseSummary
    changed: tuple[str, ...]  # Which of its inputs differ from what ran.
    rows: Mapping[Node, Row]  # For each assertion in the text that has a verdict.
    shifted: tuple["CaseView", ...] = ()  # The same case under the run's other conditions.
    since: Changes = field(default_factory=Changes)  # Of its whole run.
    is_older: bool = False  # A newer run took the case on, and has no such result of it.
    setback: Setback | None = None  # Why a newer run, or this one, left older verdicts standing.
    older: tuple["CaseView", ...] = ()  # The results with what this one lost to that setback.
    newer: "CaseView | None" = None  # The result that the setback is in, unless that is this one.
    cut_short: Completeness | None = None  # Of its whole run, while trials of that are awaited.
    setup: Setup = ()  # Only results with the same one may be added up.
    set_apart: str = ""  # How that differs from the file's others, but for agent and model.

    @property
    def completeness(self) -> Completeness:
        """Of this case alone."""
        return completeness_of(self.summary)

    def showing(self, node: Node) -> "CaseView":
        """The view whose verdict stands beside an assertion: an older one, if this has none."""
        rows = ((view, view.rows.get(node)) for view in (self, *self.older))
        return next((view for view, row in rows if row and row.counts.graded), self)

    @property
    def run(self) -> Run:
        return self.summary.run

    @property
    def condition(self) -> str:
        return self.summary.result.condition

    @property
    def is_as_written(self) -> bool:
        return self.condition == self.case.condition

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


class Newest(NamedTuple):
    """What is left to do about the newest runs, if anything."""

    unfinished: Run | None = None  # The newest that lacks a trial, and can go on as the files are.
    unreadable: str | None = None  # Why the results shown are those of older runs.
    undecided: Run | None = None  # A comparison of the files as they are that lacks rounds.

    def about(self, case_id: str) -> "Newest":
        """Only the runs of this case alone."""

        def own(run: Run | None) -> Run | None:
            return run if run and run.keys_by_case.keys() == {case_id} else None

        return Newest(own(self.unfinished), undecided=own(self.undecided))


class FileResults(NamedTuple):
    """What is stored for a file, or for some of its cases."""

    views: Sequence[CaseView] = ()
    newest: Newest = Newest()

    def of(self, cases: Sequence[str]) -> "FileResults":
        """No cases means all."""
        return self._replace(views=[v for v in self.views if not cases or v.case.id in cases])


def results_of(runnable: RunnableFile, stored: Stored) -> FileResults:
    cases = {case.id: case for case in runnable.cases} if any(stored.latest) else {}

    def can_go_on(run: Run, began: Fingerprints) -> bool:
        if stored.unreadable or run.options.get("skilldesk_version") != own_version():
            return False
        if runnable.kind is TASK:  # A suite's run holds other tasks too.
            is_own = runs_folder_of(run.folder) == stored.runs_folder
            return is_own and not any(_task_changes(began.values(), stored))
        return all(case_id in cases for case_id in run.case_ids) and not any(
            any(changed_inputs([(condition, ran)], cases[case_id].digest, stored, "case"))
            for (case_id, condition), ran in began.items()
        )

    unfinished = (u.run for u in stored.latest.unfinished if can_go_on(u.run, u.fingerprints))
    undecided = stored.undecided
    if undecided and not can_go_on(undecided, fingerprints_of(undecided)):
        undecided = None
    newest = Newest(next(unfinished, None), stored.unreadable, undecided)
    return FileResults(view_of(runnable, stored), newest)


def view_of(runnable: RunnableFile, stored: Stored) -> list[CaseView]:
    """The cases that have a result, in the order of the text."""
    results, earlier, unfinished = stored.latest
    found: dict[tuple[Node, str], list[CaseView]] = {}
    for layer in (results, *earlier):
        for view in _views(runnable, layer, stored):
            audited = view.summary.title if view.run.kind == "audit" else ""
            found.setdefault((view.case.node, audited), []).append(view)
    views = (_last_measured(*each) for each in found.values())
    in_order = sorted(views, key=lambda view: view.case.node.span.start)
    setups = setups_of([view.summary for view in in_order], stored.judges)
    apart = differences(setups)
    return [
        replace(_among(unfinished, view), setup=setup, set_apart=apart[setup])
        for view, setup in zip(in_order, setups, strict=True)
    ]


def _views(file: RunnableFile, layer: Sequence[CaseSummary], stored: Stored) -> Iterator[CaseView]:
    pairs = [(file.cases[0], s) for s in layer] if file.kind is TASK else _match(file.cases, layer)
    for case, summary in pairs if layer else ():
        trials = (trial for each in summary.conditions for trial in each.result.main)
        ran = [(trial.key.condition, trial.fingerprint) for trial in trials if trial.fingerprint]
        if file.kind is TASK:
            changes = _task_changes((fingerprint for _, fingerprint in ran), stored)
        else:
            changes = changed_inputs(ran, case.digest, stored, file.kind.one)
        view = _view(file.kind, case, summary, tuple(dict.fromkeys(changes)))
        # A query is its own assertion, so nothing is left of the result if that was replaced.
        if view.rows or not summary.rows or file.kind in (EVALS, WEB):
            since = stored.since.get(view.run.folder)
            yield replace(view, since=since) if since and since.pairs else view


def _last_measured(view: CaseView, *earlier: CaseView) -> CaseView:
    if not earlier:
        return view
    found = measured_in(view.summary)
    if not (setback := next(iter(found.lost.values()), None)):
        return view
    # Cases that are known by their position may have come to share a result.
    rest = [each for each in earlier if each.run.id < view.run.id]
    if not rest:
        return view
    if found.is_nothing or _says_the_same(view, rest[0]):
        return replace(_last_measured(*rest), is_older=True, setback=setback, newer=view)
    return replace(view, setback=setback, older=tuple(replace(v, is_older=True) for v in rest))


def _says_the_same(new: CaseView, old: CaseView) -> bool:
    """Whether an older result has all that a newer one found, so that it can stand as a whole."""
    same_inputs = {t.fingerprint for t in new.summary.result.main} == {
        t.fingerprint for t in old.summary.result.main
    }
    ours, theirs = (measured_in(view.summary).answers for view in (new, old))
    is_alike = same_inputs and settings_of(new.run) == settings_of(old.run)
    has_arms = set(new.run.arms) <= set(old.run.arms)
    return is_alike and has_arms and ours.items() <= theirs.items()


def _among(unfinished: Sequence[Unfinished], view: CaseView) -> CaseView:
    if not unfinished:
        return view
    case_id, run = view.summary.result.case_id, view.run
    newer = (each.run for each in unfinished if each.run.id > run.id and each.run.kind == run.kind)
    is_older = view.is_older or any(run.kind == "task" or case_id in r.keys_by_case for r in newer)
    own = (each.completeness for each in unfinished if each.run.folder == run.folder)
    return replace(view, is_older=is_older, cut_short=next(own, None))


def _view(
    kind: RunnableKind, case: RunnableCase, summary: CaseSummary, changed: tuple[str, ...]
) -> CaseView:
    written = [_web_check(n.scalar) if kind is WEB else n.plain() for n in case.assertions]
    by_position = kind is TASK or (kind is not EVALS and kind.one not in changed)

    def under(each: CaseSummary, shifted: tuple[CaseView, ...] = ()) -> CaseView:
        if by_position:
            rows = dict(zip(case.assertions, each.rows, strict=False))
        else:
            ran = [_web_check(row.text) if kind is WEB else row.assertion for row in each.rows]
            indexes = align(ran, written)
            pairs = zip(case.assertions, indexes, strict=True)
            rows = {node: each.rows[index] for node, index in pairs if index is not None}
        return CaseView(case, each, changed, rows, shifted)

    return under(summary, tuple(under(each) for each in summary.shifted if each.result.main))


def _web_check(text: str) -> str:
    """A task has one `url_match`, whose text in a run has the site's address filled in."""
    return "url_match" if text.startswith("url_match") else text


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


def changed_inputs(
    fingerprints: Iterable[tuple[str, Fingerprint]], digest: str, stored: Stored, noun: str
) -> Iterator[str]:
    """Each fingerprint comes with its condition."""
    for condition, ran in fingerprints:
        if ran.case != digest:
            yield noun
        elif ran.inputs != stored.fixtures.get((digest, context_of(condition)), ran.inputs):
            yield "fixtures"
        elif ran.checkers != stored.fixtures.get((digest, CHECKERS), ran.checkers):
            yield "checker"
        if not is_current(ran.skill, stored.skill):
            yield "shared files" if only_shared_changed(ran.skill, stored.skill) else "skill"


def _task_changes(fingerprints: Iterable[Fingerprint], stored: Stored) -> Iterator[str]:
    now = stored.task
    for ran in fingerprints:
        if not now or (ran.case, ran.fixtures) != (now.case, now.fixtures):
            yield "task"
        if now and ran.skill != now.skill:
            yield "skill"
