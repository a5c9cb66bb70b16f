"""The kinds of file that run, in one shape: tracking and buttons know nothing else of them."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cached_property, partial
from pathlib import Path

from skilldesk_grading.summary import triggers
from skilldesk_schemas.files import Files
from skilldesk_schemas.formats.bundle import Bundle, fixture_bundle
from skilldesk_schemas.formats.evals import Suite, read_evals
from skilldesk_schemas.formats.fingerprint import case_digest
from skilldesk_schemas.formats.layout import Layout
from skilldesk_schemas.formats.task import Task, read_task
from skilldesk_schemas.formats.triggers import Triggers, read_triggers
from skilldesk_schemas.syntax.nodes import Node, Span
from skilldesk_server.lint.discovery import FileKind, kind_of

TASK_ID = "task"


@dataclass(frozen=True)
class Entry:
    """What runs by itself: a case, a query, or the whole of a task."""

    id: str
    node: Node
    anchor: Span  # Where a remark about the whole of it goes.
    assertions: tuple[Node, ...]  # One for each verdict.
    take_digest: Callable[[], str]
    # By context: `src`, `tgt`.
    fixtures: Mapping[str, Callable[[Layout, Files], Bundle]] = field(default_factory=dict)

    @cached_property
    def digest(self) -> str:
        return self.take_digest()


@dataclass(frozen=True, slots=True)
class Kind:
    name: FileKind
    one: str
    many: str
    read: Callable[[str], object]


@dataclass(frozen=True, slots=True)
class Subject:
    kind: Kind
    skill_name: str | None
    entries: tuple[Entry, ...]


EVALS = Kind("evals", "case", "cases", read_evals)
TRIGGERS = Kind("triggers", "query", "queries", read_triggers)
TASK = Kind("task", "task", "tasks", read_task)


def kind_for(path: Path) -> Kind | None:
    return next((kind for kind in (EVALS, TRIGGERS, TASK) if kind.name == kind_of(path)), None)


def home_of(path: Path) -> Path:
    """The folder of the skill or the task that a file runs."""
    return path.parent if kind_for(path) is TASK else Layout(path, None).home


def subject_of(document: object) -> Subject | None:
    match document:
        case Suite():
            cases = (
                Entry(
                    case.id,
                    case.node,
                    case.anchor,
                    tuple(assertion.node for assertion in case.assertions),
                    partial(case_digest, case),
                    {
                        context: partial(fixture_bundle, each)
                        for context, each in (("src", case), ("tgt", case.tgt))
                        if each and each.fixtures
                    },
                )
                for case in document.cases
            )
            return Subject(EVALS, document.skill_name, tuple(cases))
        case Triggers():
            queries = (
                Entry(
                    q.id,
                    q.node,
                    (q.text_node or q.node).span,
                    (q.node,),
                    partial(triggers.query_digest, q),
                )
                for q in document.queries
            )
            return Subject(TRIGGERS, document.skill_name, tuple(queries))
        case Task():
            return Subject(TASK, None, (_whole_task(document),))
    return None


def _whole_task(task: Task) -> Entry:
    """Results stand at `[verifier]`, or else at the first key."""
    root = task.root or Node("object", Span(0, 0))
    key = root.entry("verifier") or next(iter(root.entries), None)
    anchor = key.key_span if key else Span(0, 0)
    # Its digest is the store's to take, since a task is more than this text.
    return Entry(TASK_ID, root, anchor, (Node("null", anchor),), str)
