"""The commands that start a runner: where each is offered, and what it asks for."""

import os
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from skilldesk_grading.core.request import RunRequest
from skilldesk_schemas.files import repository_root
from skilldesk_schemas.results import staged
from skilldesk_schemas.results.labels import labels_path
from skilldesk_schemas.results.run import Run
from skilldesk_schemas.results.traits import traits_of
from skilldesk_server.lint.discovery import FileKind, kind_of
from skilldesk_server.lsp.settings import Settings
from skilldesk_server.results.runnable import home_of
from skilldesk_server.results.view import FileResults

AUDIT, RESUME = "skilldesk.audit", "skilldesk.resume"
ABLATE, IMPROVE = "skilldesk.ablate", "skilldesk.improve"
DRAFT = "skilldesk.draft"

_SANDBOX = ("sandbox", "image", "network", "host_variables")
_MODEL = ("model", "provider", "base_url", "max_output_tokens")
_JUDGE = ("judge_model", "judge_provider", "judge_base_url", "judge_agent")
_SERVERS = ("provider", "base_url", "judge_provider", "judge_base_url")
_FOLDERS = ("workspace", "mounts")
_LIMITS = ("max_cost", "timeout_s", "max_turns")
_BROWSER = ("browser", "site_command")
_TRIALS = (*_MODEL, *_SANDBOX, "trials", *_LIMITS)
_CASES: tuple[FileKind, ...] = ("evals", "task", "web")


@dataclass(frozen=True, slots=True)
class Click:
    path: Path  # The file that the author chose.
    cases: tuple[str, ...]  # Empty for all.
    settings: Settings
    known: FileResults  # Of those cases. Read only for a command with `needs`.
    section: str = ""  # The heading, for a command on one section of a skill.
    part: str = ""  # Of the skill, for Improve.
    resumed: Run | None = None  # The ablation or improvement to go on with.


@dataclass(frozen=True, slots=True)
class Precondition:
    met: Callable[[FileResults], bool]
    refusal: str


@dataclass(frozen=True, slots=True)
class Command:
    name: str
    verb: str
    kinds: tuple[FileKind, ...]
    request: Callable[[Click], RunRequest]
    needs: Precondition | None = None
    whole_file: bool = False
    is_noun: bool = False
    joint: str = ""  # Between a verb and its subject.
    is_for: Callable[[Path], bool] = lambda _: True  # Whether to offer it in this file.
    is_staged: bool = False  # It tries variants of the skill, and gives no case a result.

    def applied_to(self, subject: str) -> str:
        return f"{self.verb}{' of' if self.is_noun else self.joint} {subject}"


def _request(command: str, click: Click, *settings: str, **given: Any) -> RunRequest:
    cases = {"cases": click.cases} if click.cases else {}
    given = click.settings.given(*settings) | cases | given
    return RunRequest(command, (str(click.path),), given, click.settings.from_workspace)


def _folders(click: Click, *names: str) -> dict[str, Any]:
    """A relative path starts at the file's repository, so that `.` serves in every project."""
    if kind_of(click.path) not in ("evals", "skill") or click.part == "description":
        return {}
    top = repository_root(click.path) or home_of(click.path)

    def placed(written: str) -> str:
        return str(top / os.path.expanduser(written))

    return {
        name: placed(value) if isinstance(value, str) else list(map(placed, value))
        for name, value in click.settings.given(*names).items()
    }


def _run(click: Click) -> RunRequest:
    if kind_of(click.path) == "web":  # It has a browser in place of a sandbox.
        return _request("run", click, *_MODEL, "trials", *_LIMITS, *_JUDGE, "agent", *_BROWSER)
    folders = _folders(click, *_FOLDERS)
    return _request("run", click, *_TRIALS, *_JUDGE, "agent", "login", **folders)


def _compare(click: Click) -> RunRequest:
    arms = click.settings.given("baseline", "versus")
    if kind_of(click.path) in ("task", "web"):  # It has no earlier versions.
        further = [each for each in arms.get("versus", ()) if not each.strip().startswith("run")]
        arms = {"versus": further} if further else {}
    return _run(click).adding(compare=True, **arms, **click.settings.given("until_decided"))


def _robustness(click: Click) -> RunRequest:
    return _run(click).adding(all_conditions=True)


def _oracle(click: Click) -> RunRequest:
    return _request("run", click, *_SANDBOX, agent="oracle")


def _audit(click: Click) -> RunRequest:
    return _request("audit", click, *_SANDBOX)


def _client_settings(click: Click) -> tuple[str, ...]:
    """For a command that has no use for replay or a custom agent."""
    is_client = traits_of(click.settings.given("agent").get("agent", "")).client
    return ("agent", "login") if is_client else ()


def _triggers(click: Click) -> RunRequest:
    return _request("triggers", click, *_TRIALS, *_client_settings(click))


def _draft(click: Click) -> RunRequest:
    settings = (*_MODEL, "sandbox", "image", "max_cost", "timeout_s", *_client_settings(click))
    sections = {"sections": [click.section]} if click.section else {}
    return _request("draft", click, *settings, **sections)


def _regrade(click: Click) -> RunRequest:
    # The agent's model or client may name the provider that the judge inherits, or be the judge.
    request = _request("regrade", click, *_MODEL, *_JUDGE, *_SANDBOX, *_client_settings(click))
    return request.adding(**_folders(click, "mounts"))


def _check_labels(click: Click) -> RunRequest:
    return _regrade(click).adding(labels=True)


def _ablate(click: Click) -> RunRequest:
    settings = (*_MODEL, *_JUDGE, *_SANDBOX, *_LIMITS, "max_trials", "agent", "login")
    attach = () if click.part == "description" else ("attach",)  # That tests the loading itself.
    request = _request("ablate", click, *settings, *attach, **_folders(click, *_FOLDERS))
    return request.adding(without=[click.section]) if click.section else request


def _improve(click: Click) -> RunRequest:
    written = click.settings.given("candidates").get("candidates", ())
    home = click.path.parent if kind_of(click.path) == "skill" else home_of(click.path)
    own = [str(home / os.path.expanduser(each)) for each in written]
    request = replace(_ablate(replace(click, section="")), command="improve").adding(
        part=click.part
    )
    return request.adding(candidates=own) if own else request


def _resume_stages(click: Click) -> RunRequest:
    return _go_on(click, click.resumed)


def _resume(click: Click) -> RunRequest:
    return _go_on(click, click.known.newest.unfinished)


def _keep_going(click: Click) -> RunRequest:
    return _go_on(click, click.known.newest.undecided).adding(until_decided=True)


def _go_on(click: Click, run: Run | None) -> RunRequest:
    """The run itself says what it is; settings give only what a run does not keep."""
    name = "triggers" if kind_of(click.path) == "triggers" else "run"
    name = staged.COMMANDS.get(run.kind, name) if run else name
    place = _BROWSER if kind_of(click.path) == "web" else _SANDBOX
    request = _request(name, click, *place, "max_cost", resume=str(run and run.folder))
    request = request.adding(**_folders(click, *_FOLDERS))
    # A stored run cannot start the user's own agent: only their setting does.
    if run and click.settings.given("agent") == {"agent": run.agent}:
        request = request.adding(agent=run.agent)
    if run:  # Nor can it choose a login, a client to judge or a further arm.
        began = [name for name in ("login", "judge_agent", "versus") if run.options.get(name)]
        request = request.adding(**click.settings.given(*began))
    # A model or a client may name its provider.
    agent = request.given.keys() & {"agent", "login"}
    new = _request(name, click, *_MODEL, *_JUDGE, *agent).options()
    if new.judge_agent:  # Naming its provider would choose that provider's API in its place.
        new = replace(new, judge_provider="", judge_base_url=None)
        request = request.adding(**click.settings.given("judge_provider", "judge_base_url"))
    return request.adding(**{key: value for key in _SERVERS if (value := getattr(new, key))})


A_RESULT = Precondition(lambda known: bool(known.views), "there is no stored result; run it first")
_AN_UNFINISHED_RUN = Precondition(
    lambda known: known.newest.unfinished is not None,
    "no run is unfinished, or its skill or cases have changed since",
)
_AN_UNDECIDED_RUN = Precondition(
    lambda known: known.newest.undecided is not None,
    "the newest run is not a current comparison that more rounds could decide",
)

COMMANDS = {
    command.name: command
    for command in (
        Command("skilldesk.run", "Run", _CASES, _run),
        Command("skilldesk.compare", "Compare", _CASES, _compare),
        Command("skilldesk.robustness", "Robustness", _CASES, _robustness, is_noun=True),
        Command("skilldesk.oracle", "Run oracle", ("task",), _oracle, whole_file=True),
        Command(AUDIT, "Audit", ("task",), _audit, whole_file=True),
        Command("skilldesk.triggers", "Test", ("triggers",), _triggers),
        Command(DRAFT, "Draft", (), _draft, whole_file=True, joint=" for"),  # Offered apart.
        Command(ABLATE, "Ablate", ("evals",), _ablate, whole_file=True, is_staged=True),
        Command(IMPROVE, "Improve", ("evals",), _improve, whole_file=True, is_staged=True),
        Command("skilldesk.regrade", "Regrade", ("evals",), _regrade, A_RESULT),
        Command(
            "skilldesk.checkLabels",
            "Check labels",
            ("evals",),
            _check_labels,
            joint=" of",
            is_for=lambda suite: os.path.exists(labels_path(suite)),
        ),
        Command(
            RESUME,
            "Resume",
            (*_CASES, "triggers"),
            _resume,
            _AN_UNFINISHED_RUN,
            whole_file=True,
        ),
        Command(
            "skilldesk.keepGoing",
            "Keep going",
            _CASES,
            _keep_going,
            _AN_UNDECIDED_RUN,
            whole_file=True,
            joint=" with",
        ),
    )
}
# What `RESUME` stands for when the run to go on with is an ablation or an improvement.
RESUME_STAGES = Command(RESUME, "Resume", (), _resume_stages, whole_file=True, is_staged=True)
