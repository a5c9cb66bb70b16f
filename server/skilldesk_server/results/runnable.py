"""Evals, trigger files, tasks and web tasks in one shape: a file, and the cases that can be run."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cached_property, partial
from pathlib import Path
from typing import Literal

from skilldesk_grading.summary import triggers
from skilldesk_grading.summary.kinds import RUN_KINDS
from skilldesk_schemas.files import RUNS_FOLDER, Files
from skilldesk_schemas.formats.bundle import Bundle, checkers_bundle, fixture_bundle
from skilldesk_schemas.formats.checkers import commands_of
from skilldesk_schemas.formats.evals import Case, Suite, read_evals
from skilldesk_schemas.formats.fingerprint import case_digest
from skilldesk_schemas.formats.layout import Layout
from skilldesk_schemas.formats.tasks.task import Task, read_task
from skilldesk_schemas.formats.triggers import Triggers, read_triggers
from skilldesk_schemas.formats.web_task import WebCase, WebTasks, read_web_tasks
from skilldesk_schemas.syntax.nodes import Node, Span
from skilldesk_server.lint.discovery import kind_of

TASK_ID = "task"

CHECKERS = "checkers"


@dataclass(frozen=True)
class RunnableCase:
    """A case, a query, or the whole of a task."""

    id: str
    node: Node
    anchor: Span  # Where a remark about the whole of it goes.
    assertions: tuple[Node, ...]  # One for each verdict.
    take_digest: Callable[[], str]
    # By context: `src`, `tgt`. Under `CHECKERS` are the files of its `command` assertions.
    fixtures: Mapping[str, Callable[[Layout, Files], Bundle]] = field(default_factory=dict)
    condition: str = "src"  # The one under which it runs as it is written.

    @cached_property
    def digest(self) -> str:
        return self.take_digest()


@dataclass(frozen=True, slots=True)
class RunnableKind:
    name: Literal["evals", "triggers", "task", "web"]  # Of both the file and its runs.
    read: Callable[[str], object]
    runs_folders: Callable[[Path], tuple[Path, ...]]  # Of the file at a path. Its own is first.

    @property
    def one(self) -> str:
        return RUN_KINDS[self.name].nouns[0]

    @property
    def many(self) -> str:
        return RUN_KINDS[self.name].nouns[1]


@dataclass(frozen=True, slots=True)
class RunnableFile:
    kind: RunnableKind
    skill_name: str | None
    cases: tuple[RunnableCase, ...]


def _task_folders(path: Path) -> tuple[Path, ...]:
    """A suite's runs are kept in the folder that was named, which may be any above the task."""
    return (*(folder / RUNS_FOLDER for folder in path.parents), path.parent / RUNS_FOLDER / "audit")


EVALS = RunnableKind("evals", read_evals, lambda path: (Layout(path, None).runs_folder,))
TRIGGERS = RunnableKind(
    "triggers", read_triggers, lambda path: (triggers.runs_folder(path, Layout(path, None)),)
)
TASK = RunnableKind("task", read_task, _task_folders)
WEB = RunnableKind("web", read_web_tasks, lambda path: (path.parent / RUNS_FOLDER,))


def kind_for(path: Path) -> RunnableKind | None:
    return next((kind for kind in (EVALS, TRIGGERS, TASK, WEB) if kind.name == kind_of(path)), None)


def read_runnable(path: Path, text: str) -> object:
    kind = kind_for(path)
    return read_task(text, path.name) if kind is TASK else kind and kind.read(text)


def home_of(path: Path) -> Path:
    """The folder of the skill, the task or the site that a file runs."""
    return path.parent if kind_for(path) in (TASK, WEB) else Layout(path, None).home


def runnable_in(document: object, path: Path | None = None) -> RunnableFile | None:
    match document:
        case Suite():
            cases = (
                RunnableCase(
                    case.id,
                    case.node,
                    case.anchor,
                    tuple(assertion.node for assertion in case.assertions),
                    partial(case_digest, case),
                    {
                        context: partial(fixture_bundle, each)
                        for context, each in (("src", case), ("tgt", case.tgt))
                        if each and each.fixtures
                    }
                    | _checkers(case),
                )
                for case in document.cases
            )
            return RunnableFile(EVALS, document.skill_name, tuple(cases))
        case Triggers():
            queries = (
                RunnableCase(
                    q.id,
                    q.node,
                    (q.text_node or q.node).span,
                    (q.node,),
                    partial(triggers.query_digest, q),
                )
                for q in document.queries
            )
            return RunnableFile(TRIGGERS, document.skill_name, tuple(queries))
        case Task():
            return RunnableFile(TASK, None, (_whole_task(document),))
        case WebTasks():
            condition = "tgt" if path and path.stem == "v2" else "src"
            return RunnableFile(WEB, None, tuple(_web_task(c, condition) for c in document.cases))
    return None


def _web_task(case: WebCase, condition: str) -> RunnableCase:
    task = case.task
    places = zip(task.checks, case.check_spans, strict=True)
    checks = tuple(Node("string", span, check.text) for check, span in places)
    return RunnableCase(
        str(task.task_id), case.node, case.anchor, checks, lambda: task.digest, condition=condition
    )


def _checkers(case: Case) -> dict[str, Callable[[Layout, Files], Bundle]]:
    brings_files = any(command.files for command in commands_of(case))
    return {CHECKERS: partial(checkers_bundle, case)} if brings_files else {}


def _whole_task(task: Task) -> RunnableCase:
    """Results stand at `[verifier]`, or else at the first key."""
    root = task.root or Node("object", Span(0, 0))
    key = root.entry("verifier") or next(iter(root.entries), None)
    anchor = key.key_span if key else Span(0, 0)
    # The store takes its digest, since a task is more than this text.
    return RunnableCase(TASK_ID, root, anchor, (Node("null", anchor),), str)
