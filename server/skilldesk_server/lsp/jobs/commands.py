"""The commands that start a runner: where each is offered, and its command line."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from skilldesk_server.lint.discovery import FileKind, kind_of
from skilldesk_server.lsp.results.view import Known
from skilldesk_server.lsp.settings import Settings

AUDIT = "skilldesk.audit"

_SANDBOX = ("sandbox", "image", "allowNetwork", "allowEnv")
_TRIALS = ("model", "baseUrl", *_SANDBOX, "trials", "maxCost")


@dataclass(frozen=True, slots=True)
class Request:
    path: Path  # The file that the author chose.
    cases: tuple[str, ...]  # Empty for all.
    settings: Settings
    known: Known  # Of those cases. Read only for a command with `needs`.


@dataclass(frozen=True, slots=True)
class Needs:
    met: Callable[[Known], bool]
    refusal: str


@dataclass(frozen=True, slots=True)
class Command:
    name: str
    verb: str
    kinds: tuple[FileKind, ...]
    argv: Callable[[Request], list[str]]
    needs: Needs | None = None
    whole_file: bool = False
    is_noun: bool = False

    def applied_to(self, subject: str) -> str:
        return f"{self.verb}{' of' * self.is_noun} {subject}"


def _selection(request: Request) -> list[str]:
    return [str(request.path), *(f"--case={case}" for case in request.cases)]


def _run(request: Request) -> list[str]:
    return ["run", *_selection(request), *request.settings.flags(*_TRIALS, "agent", "judgeModel")]


def _compare(request: Request) -> list[str]:
    baseline = () if kind_of(request.path) == "task" else ("baseline",)
    return [*_run(request), "--compare", *request.settings.flags(*baseline)]


def _robustness(request: Request) -> list[str]:
    return [*_run(request), "--all-conditions"]


def _oracle(request: Request) -> list[str]:
    return ["run", str(request.path), "--agent=oracle", *request.settings.flags(*_SANDBOX)]


def _audit(request: Request) -> list[str]:
    return ["audit", str(request.path), *request.settings.flags(*_SANDBOX)]


def _triggers(request: Request) -> list[str]:
    return ["triggers", *_selection(request), *request.settings.flags(*_TRIALS)]


def _regrade(request: Request) -> list[str]:
    return ["regrade", *_selection(request), *request.settings.flags("judgeModel", "baseUrl")]


def _resume(request: Request) -> list[str]:
    """The run itself says what it is; settings give only what a run does not keep."""
    name = "triggers" if kind_of(request.path) == "triggers" else "run"
    flags = request.settings.flags("baseUrl", *_SANDBOX, "maxCost")
    run = request.known.newest.unfinished
    # A stored run cannot start a custom agent: only the user's own setting does.
    if run and request.settings.has_custom_agent and run.agent == request.settings.values["agent"]:
        flags += request.settings.flags("agent")
    return [name, str(request.path), f"--resume={run and run.folder}", *flags]


A_RESULT = Needs(lambda known: bool(known.views), "there is no stored result; run it first")
_AN_UNFINISHED_RUN = Needs(
    lambda known: known.newest.unfinished is not None, "the newest run is not unfinished"
)

COMMANDS = {
    command.name: command
    for command in (
        Command("skilldesk.run", "Run", ("evals", "task"), _run),
        Command("skilldesk.compare", "Compare", ("evals", "task"), _compare),
        Command("skilldesk.robustness", "Robustness", ("evals", "task"), _robustness, is_noun=True),
        Command("skilldesk.oracle", "Run oracle", ("task",), _oracle, whole_file=True),
        Command(AUDIT, "Audit", ("task",), _audit, whole_file=True),
        Command("skilldesk.triggers", "Test", ("triggers",), _triggers),
        Command("skilldesk.regrade", "Regrade", ("evals",), _regrade, A_RESULT),
        Command(
            "skilldesk.resume",
            "Resume",
            ("evals", "triggers", "task"),
            _resume,
            _AN_UNFINISHED_RUN,
            whole_file=True,
        ),
    )
}
