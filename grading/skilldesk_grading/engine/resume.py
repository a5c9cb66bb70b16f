"""Picks up a run that was cut short."""

import os
import sys
from collections.abc import Collection, Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from skilldesk_grading.core.errors import InvalidInput
from skilldesk_grading.core.options import DEFAULTS, MAX_ROUNDS, OPTIONS, ROUNDS, Options
from skilldesk_grading.core.plan import Plan
from skilldesk_grading.core.version import own_version
from skilldesk_grading.engine.store import planned_fingerprints
from skilldesk_grading.summary.looks import in_rounds, most_rounds
from skilldesk_schemas.results.planned import Fingerprints, fingerprints_of, read_fingerprints
from skilldesk_schemas.results.run import Run
from skilldesk_schemas.results.stored import UnreadableRun, newest_run, read_plan, read_run
from skilldesk_schemas.results.traits import traits_of

_ISOLATING = ("bubblewrap", "docker", "files")  # The sandboxes that a stored run may choose.
# Of these, run.json says only that they were given.
_UNSTORED = (
    *("base_url", "judge_base_url", "extra_skills", "image", "mounts"),
    *("network", "host_variables", "memory_mb", "processes"),
)
_REPEATED = tuple(name for name, option in OPTIONS.items() if option.stored == "to repeat")
_TO_REPEAT = (*_REPEATED, *_UNSTORED)


def stored_options(options: Options, inputs: str, hosts: str) -> dict[str, Any]:
    kept = {
        name: _as_stored(getattr(options, name))
        for name, option in OPTIONS.items()
        if option.stored == "always"
        or (option.stored and getattr(options, name) != getattr(DEFAULTS, name))
    }
    # These two serve only to tell the user what a refused --resume lacks.
    clues = {"given": [name for name in _TO_REPEAT if name in options.given], "hosts": hosts}
    kept |= {name: clue for name, clue in clues.items() if clue}
    return kept | {"inputs": inputs, "skilldesk_version": own_version()}


def _as_stored(value: Any) -> Any:
    if isinstance(value, tuple):
        return list(map(_as_stored, value))
    return str(value) if isinstance(value, Path) else value


def restored_options(run: Run) -> dict[str, Any]:
    """What run.json says of the options that may be taken from it. A damaged value is left out."""
    restored: dict[str, Any] = {}
    for name, option in OPTIONS.items():
        if option.stored in ("always", "if set"):
            default = getattr(DEFAULTS, name)
            value = run.options.get(name, default)
            may_be_none = default is None or name == "judge_model"
            if value is None and may_be_none:
                restored[name] = None
            elif option.type.accepts(value):
                restored[name] = option.type.load(value)
    return restored | {"conditions": tuple(run.conditions)}


def require_repeated(
    run: Run, options: Options, *names: str, among: Collection[str] = _TO_REPEAT
) -> None:
    """The refusal also names those `among` the run's other flags that are missing."""
    for name in names:
        began = _as_stored(run.options.get(name, getattr(DEFAULTS, name)))
        if began != _as_stored(getattr(options, name)):
            flag = OPTIONS[name].flag
            if not began:
                raise InvalidInput(f"run {run.id} began without {flag}; leave that out", (name,))
            missing = dict.fromkeys([name, *(n for n in _left_out(run, options) if n in among)])
            raise InvalidInput(
                f"run {run.id} began with flags that it may not restore, since a stored run could "
                f"come from anyone; add {_to_type(run, missing)}",
                (name,),
                brief=f"that run began with {_with_values(flag, began)}, so set that to go on",
            )


def _left_out(run: Run, options: Options) -> list[str]:
    given = run.options.get("given")
    names = _TO_REPEAT if isinstance(given, list) else ()
    return [name for name in names if name in (given or ()) and name not in options.given]


def _to_type(run: Run, names: Iterable[str]) -> str:
    """An address is never offered, since the user's key would go there."""
    flags = {name: OPTIONS[name].flag for name in names}
    known = [n for n in flags if run.options.get(n) and n not in _UNSTORED]
    typed = " ".join(_with_values(flags[name], run.options[name]) for name in known)
    others = ", ".join(flag for name, flag in flags.items() if name not in known)
    return " and ".join(filter(None, (typed, others and f"the same {others} as then")))


def resumed_options(options: Options, runs_folder: Path) -> Options:
    """With `--resume`, the options that the run began with."""
    if not options.resume:
        return options
    run = run_to_resume(options, runs_folder)
    if traits_of(run.agent).client:
        require_repeated(
            replace(run, options={**run.options, "agent": run.agent}), options, "agent"
        )
    elif ":" in run.agent and options.agent == DEFAULTS.agent:
        # The stored name is not offered, since it is code and the run may be a stranger's.
        raise InvalidInput(
            f"run {run.id} began with a custom agent, which only you can choose; "
            "give the same --agent again",
            ("agent",),
            brief="that run began with a custom agent, so set that to go on",
        )
    # Each release may prompt and grade differently, so their trials do not make one run.
    if (began := run.options.get("skilldesk_version")) != own_version():
        raise InvalidInput(
            f"run {run.id} cannot go on: skilldesk's version has changed since, from "
            f"{began or '0.1.0'} to {own_version()}. Start anew, without --resume",
            brief="another version of skilldesk began that run, so start a new one",
        )
    stored = restored_options(run)
    if options.until_decided:
        stored |= _going_on(run, options)
    for name in options.given & stored.keys():
        if getattr(options, name) != stored[name]:
            raise InvalidInput(
                f"run {run.id} began {_as_typed(name, stored[name])}, and --resume cannot change "
                "that; leave it as it was, or start anew"
            )
    require_repeated(run, options, "login")  # First, since it also chooses the judge.
    require_repeated(run, options, *_REPEATED)
    if traits_of(run.agent).safe_from_disk and options.agent == DEFAULTS.agent:
        stored["agent"] = run.agent
    if run.sandbox in _ISOLATING and options.sandbox == DEFAULTS.sandbox:
        stored["sandbox"] = run.sandbox
    # A run in stages may not have come to some of its cases.
    cases = run.staged_cases if run.is_staged else run.case_ids
    return replace(options, cases=tuple(cases), **stored)


def _as_typed(name: str, value: Any) -> str:
    flag = OPTIONS[name].flag if OPTIONS[name].help else name  # Without help it has no flag.
    if value is None or value is False or value == ():
        return f"with no {flag}"
    return f"with {_with_values(flag, value)}"


def _with_values(flag: str, value: Any) -> str:
    values = value if isinstance(value, list | tuple) else (value,)
    return flag if value is True else " ".join(f"{flag} {each}" for each in values)


def _going_on(run: Run, options: Options) -> dict[str, Any]:
    """What --until-decided changes in a run that it resumes."""
    if not run.compared:
        raise InvalidInput(
            f"run {run.id} is no comparison, so it has nothing to decide; "
            "start one, without --resume"
        )
    if traits_of(run.agent).replays:
        most = run.trials
    elif "trials" in options.given:
        most = options.trials
    elif in_rounds(run) and read_run(run.folder).has_work_left:
        most = most_rounds(run)  # It was cut short, and this is the command that began it.
    else:
        most = max(run.trials, min(run.trials + ROUNDS, MAX_ROUNDS))
    if most < run.trials:
        raise InvalidInput(
            f"run {run.id} already has {run.trials} rounds, and --trials is the most in all; "
            "raise it, or leave it out",
            ("trials",),
        )
    return {"until_decided": True, "fresh": True, "trials": most}


def run_to_resume(options: Options, runs_folder: Path) -> Run:
    try:
        named = options.resume
        run = read_plan(named) if isinstance(named, Path) else newest_run(runs_folder)
    except UnreadableRun as error:
        raise InvalidInput(str(error)) from None
    if run is None:
        raise InvalidInput(f"{runs_folder} has no run to resume; start one, without --resume")
    return run


def reopen(run: Run, plan: Plan, inputs: str, hosts: str) -> Run:
    run = read_run(run.folder)
    if run.options.get("inputs") == inputs:
        return run
    project = "project, " if run.options.get("workspace") else ""
    changes = list(_changes(run, plan, hosts))
    what = " and ".join(changes) or f"its {project}skill, cases, server or flags"
    changed = f"{what} {'has' if len(changes) == 1 else 'have'} changed"
    left_out = _left_out(run, plan.options)
    remedy = "Undo that" if changes else "Give the flags that it began with"
    raise InvalidInput(
        f"run {run.id} cannot go on: {changed} since. "
        f"{f'Add {_to_type(run, left_out)}' if left_out else remedy}, "
        "or start anew, without --resume",
        brief=f"that run's {project}skill, cases or settings have changed, so start a new one",
    )


def _changes(run: Run, plan: Plan, hosts: str) -> Iterator[str]:
    """Those that the run's files can tell apart."""
    began: Fingerprints = read_fingerprints(run.folder)
    now = planned_fingerprints(plan if began else replace(plan, skill_digest=""))
    began = began or fingerprints_of(run)
    pairs = [(key[0], then, now[key]) for key, then in began.items() if key in now]
    if any(then.skill != current.skill for _, then, current in pairs):
        yield "the skill"
    edited = (case for case, then, at in pairs if then._replace(skill=at.skill) != at)
    yield from (f"case `{case}`" for case in list(dict.fromkeys(edited))[:3])
    if run.options.get("hosts", hosts) != hosts:
        yield "the model's server"


@contextmanager
def held(folders: Iterable[Path]) -> Iterator[None]:
    """Keep others from resuming runs that are under way. The locks end with their process."""
    if sys.platform == "win32":
        yield
        return
    import fcntl

    with ExitStack() as locks:
        for folder in folders:
            descriptor = os.open(folder, os.O_RDONLY)
            locks.callback(os.close, descriptor)
            with suppress(OSError):  # Some network file systems have no locks.
                try:
                    fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
                except BlockingIOError:
                    message = f"run {folder.name} is still under way; wait for it"
                    raise InvalidInput(message) from None
        yield
