"""Picks up a run that was cut short."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from skilldesk_grading.core.errors import InvalidInput
from skilldesk_grading.core.options import Options
from skilldesk_schemas.results.run import Run
from skilldesk_schemas.results.stored import UnreadableRun, newest_run, read_plan, read_run

# A run folder may come with a repository, so it holds nothing that only the user may choose.
_STORED: dict[str, tuple[type, ...]] = {
    "compare": (bool,),
    "strict": (bool,),
    "conditions": (list, tuple),
    "seed": (int,),
    "fault_mode": (str,),
    "fresh": (bool,),
    "trials": (int,),
    "attach": (str,),
    "skills_mode": (str,),
    "baseline": (str, type(None)),
    "model": (str,),
    "effort": (str, type(None)),
    "judge_model": (str, type(None)),
    "timeout_s": (int, float),
    "max_turns": (int,),
}
_HARMLESS = {
    "agent": ("anthropic", "replay", "oracle", "nop"),
    "sandbox": ("bubblewrap", "docker", "files"),
}


def stored_options(options: Options, inputs: str) -> dict[str, Any]:
    return {name: getattr(options, name) for name in _STORED} | {"inputs": inputs}


def run_to_resume(options: Options, runs_folder: Path) -> Run:
    try:
        named = options.resume_from
        run = read_plan(named) if named else newest_run(runs_folder)
    except UnreadableRun as error:
        raise InvalidInput(str(error)) from None
    if run is None:
        raise InvalidInput(f"{runs_folder} has no run to resume; leave out --resume")
    return run


def resumed_options(options: Options, runs_folder: Path) -> Options:
    """With `--resume`, the options that the run began with."""
    if not options.resume:
        return options
    run = run_to_resume(options, runs_folder)
    stored: dict[str, Any] = {
        k: v for k, v in run.options.items() if isinstance(v, _STORED.get(k, ()))
    }
    stored["conditions"] = tuple(run.conditions)
    for name in options.given & stored.keys():
        if getattr(options, name) != stored[name]:
            raise InvalidInput(
                f"run {run.id} began with {name} = {stored[name]}, and --resume cannot change "
                "that; leave out the flag, or leave out --resume"
            )
    for name, choices in _HARMLESS.items():
        if getattr(run, name) in choices and getattr(options, name) == getattr(Options(), name):
            stored[name] = getattr(run, name)
    return replace(options, cases=tuple(run.case_ids), **stored)


def reopen(plan: Run, inputs: str) -> Run:
    if plan.options.get("inputs") != inputs:
        raise InvalidInput(
            f"run {plan.id} cannot go on: its skill, cases, server or flags have changed since. "
            "Give the flags that it began with, or leave out --resume to start anew"
        )
    return read_run(plan.folder)


@contextmanager
def held(folder: Path) -> Iterator[None]:
    """Keep others from resuming a run that is under way. The lock ends with its process."""
    if sys.platform == "win32":
        yield
        return
    import fcntl

    descriptor = os.open(folder, os.O_RDONLY)
    try:
        with suppress(OSError):  # Some network file systems have no locks.
            try:
                fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                raise InvalidInput(f"run {folder.name} is still under way; wait for it") from None
        yield
    finally:
        os.close(descriptor)
