"""Lays stored results over a file as it is now. It reads no file."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from skilldesk_schemas.results.run import CaseResult, Run, TrialResult, Verdict
from skilldesk_schemas.syntax.nodes import Node
from skilldesk_server.lsp.results.align import align
from skilldesk_server.lsp.results.store import Latest, Newest, Stored
from skilldesk_server.lsp.results.subjects import TASK, Entry, Subject


class Graded(NamedTuple):
    trial: TrialResult
    verdict: Verdict


@dataclass(frozen=True, slots=True)
class AssertionView:
    node: Node
    index: int  # Its place when it ran.
    with_skill: tuple[Graded, ...]  # One a trial.
    without_skill: tuple[Graded, ...]


@dataclass(frozen=True, slots=True)
class CaseView:
    case: Entry
    run: Run
    result: CaseResult
    changed: tuple[str, ...]  # Which of its inputs differ from what ran.
    assertions: tuple[AssertionView, ...]  # Those that have a verdict.
    shifted: tuple["CaseView", ...] = ()  # The same case under the run's other conditions.


class Known(NamedTuple):
    """What is stored for a file, or for some of its cases."""

    views: Sequence[CaseView] = ()
    newest: Newest = Newest()

    def of(self, cases: Sequence[str]) -> "Known":
        """No cases means all."""
        return self._replace(views=[v for v in self.views if not cases or v.case.id in cases])


def view_of(subject: Subject, stored: Stored) -> list[CaseView]:
    """The cases that have a result, in the order of the text."""
    if not stored.latest:
        return []
    if subject.kind is TASK:
        return [_task_view(subject.entries[0], *each, stored) for each in stored.latest.values()]
    digests = [case.digest for case in subject.entries]
    views = []
    for index, case_id in sorted(_match(subject.entries, digests, stored.latest).items()):
        case, (run, result) = subject.entries[index], stored.latest[case_id]
        changed = tuple(dict.fromkeys(_changes(result, digests[index], stored, subject.kind.one)))
        views.append(_case_view(case, run, result, changed))
    return views


def _case_view(case: Entry, run: Run, result: CaseResult, changed: tuple[str, ...]) -> CaseView:
    shifted = (_case_view(case, run, each, changed) for each in result.shifted if each.with_skill)
    return CaseView(case, run, result, changed, tuple(_assertions(case, result)), tuple(shifted))


def _task_view(task: Entry, run: Run, result: CaseResult, stored: Stored) -> CaseView:
    """Of its reward, which is its one assertion, or of one check of its audit."""
    ran = {trial.fingerprint for trial in result.with_skill if trial.fingerprint}
    now = stored.task
    differs = {
        "task": any(not now or (f.case, f.fixtures) != (now.case, now.fixtures) for f in ran),
        "skill": any(now and f.skill != now.skill for f in ran),
    }
    changed = tuple(name for name, differ in differs.items() if differ)
    arms = _column(result.with_skill, 0), _column(result.without_skill, 0)
    reward = (AssertionView(task.assertions[0], 0, *arms),) if run.kind == "task" else ()
    shifted = (_task_view(task, run, each, stored) for each in result.shifted if each.with_skill)
    return CaseView(task, run, result, changed, reward, tuple(shifted))


def _match(cases: Sequence[Entry], digests: Sequence[str], latest: Latest) -> dict[int, str]:
    """Content goes before id: a case without one is known by its position, which edits shift."""
    ran = {
        case_id: fingerprint.case
        for case_id, (_, result) in latest.items()
        if (fingerprint := result.with_skill[0].fingerprint)
    }
    by_content = {digest: case_id for case_id, digest in reversed(ran.items())}  # Newest wins.
    unmoved = [(i, case.id) for i, case in enumerate(cases) if ran.get(case.id) == digests[i]]
    moved = [(i, by_content[digest]) for i, digest in enumerate(digests) if digest in by_content]
    edited = [(i, case.id) for i, case in enumerate(cases) if case.id in latest]
    matched: dict[int, str] = {}
    taken = set()
    for index, case_id in (*unmoved, *moved, *edited):
        if index not in matched and case_id not in taken:
            matched[index] = case_id
            taken.add(case_id)
    return matched


def _changes(result: CaseResult, digest: str, stored: Stored, noun: str) -> Iterator[str]:
    for trial in (trial for each in (result, *result.shifted) for trial in each.with_skill):
        context = trial.key.condition.partition("-")[0]
        if ran := trial.fingerprint:
            if ran.case != digest:
                yield noun
            elif ran.fixtures != stored.fixtures.get((digest, context), ran.fixtures):
                yield "fixtures"
            if ran.skill != stored.skill:
                yield "skill"


def _assertions(case: Entry, result: CaseResult) -> Iterator[AssertionView]:
    # Trials of one run share their assertions, but a damaged one has lost them.
    verdicts = max((trial.verdicts for trial in result.with_skill), key=len)
    written = [assertion.plain() for assertion in case.assertions]
    indexes = align([verdict.assertion for verdict in verdicts], written)
    for assertion, index in zip(case.assertions, indexes, strict=True):
        if index is not None:
            arms = _column(result.with_skill, index), _column(result.without_skill, index)
            yield AssertionView(assertion, index, *arms)


def _column(trials: Sequence[TrialResult], index: int) -> tuple[Graded, ...]:
    return tuple(Graded(t, t.verdicts[index]) for t in trials if index < len(t.verdicts))
