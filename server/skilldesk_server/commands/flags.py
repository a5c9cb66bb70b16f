"""Flags that the commands which run trials share, and the options that they give."""

import argparse
import contextlib
import math
import os
import re
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

from skilldesk_grading.core.errors import InvalidInput
from skilldesk_grading.core.options import Options
from skilldesk_schemas.formats.conditions import CONDITIONS
from skilldesk_schemas.results.stored import UnreadableRun, read_plan
from skilldesk_server.lint.config import Config

_DEFAULTS = Options()
_EFFORTS = {"off": None, "minimal": "low"} | {
    e: e for e in ("low", "medium", "high", "xhigh", "max")
}
_OPTION_NAMES = {"case_timeout": "timeout_s", "no_judge": "judge_model"}
Number = TypeVar("Number", int, float)


def positive(kind: Callable[[str], Number]) -> Callable[[str], Number]:
    def parse(text: str) -> Number:
        try:
            if 0 < (value := kind(text)) < math.inf:
                return value
        except ValueError:
            pass
        what = "a whole number" if kind is int else "a number"
        raise argparse.ArgumentTypeError(f"`{text}` is not {what} above 0")

    return parse


def absolute(text: str) -> Path:
    return Path(os.path.abspath(text))


def rate(text: str) -> float:
    with contextlib.suppress(ValueError):
        value = float(text[:-1]) / 100 if text.endswith("%") else float(text)
        if 0 <= value <= 1:
            return value
    raise argparse.ArgumentTypeError(f"`{text}` is not a rate; write it as 0.8 or 80%")


def _address(text: str) -> str:
    found = re.fullmatch(r"(?:[\w.-]+|\[[0-9a-fA-F:]+\]):([0-9]{1,5})", text)
    if found and 0 < int(found[1]) < 65536:
        return text
    raise argparse.ArgumentTypeError(f"`{text}` is not HOST:PORT; write it as `ray start` shows it")


def add_repeat_flags(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("repeats").add_argument
    add("--trials", type=positive(int), metavar="N", help="run each case this many times")
    text = f"trials at once (default: {_DEFAULTS.concurrency})"
    add("--concurrency", type=positive(int), metavar="N", help=text)
    text = "do the rest of a run (default: the newest)"
    add("--resume", nargs="?", const=True, type=absolute, metavar="RUN", help=text)
    add = parser.add_argument_group("other machines").add_argument
    add("--executor", choices=("local", "ray"), help="where trials run (default: local)")
    text = "the head of a Ray cluster (default: start Ray on this machine)"
    add("--ray-address", type=_address, metavar="HOST:PORT", help=text)


def add_agent_flags(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("model").add_argument
    add("--model", help=f"the agent's model (default: {_DEFAULTS.model})")
    _add_base_url(add)


def add_judge_flags(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("judge").add_argument
    add("--judge-model", metavar="MODEL", help="the judge's model (default: the agent's)")
    add("--no-judge", action="store_true", help="skip the assertions that need a judge")
    _add_base_url(add)


def _add_base_url(add: Callable[..., object]) -> None:
    with contextlib.suppress(argparse.ArgumentError):  # The agent and the judge share it.
        add("--base-url", metavar="URL", help="a server that speaks the Messages API")


def add_sandbox_flags(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("sandbox and limits").add_argument
    add("--sandbox", metavar="NAME", help="auto (the default), bubblewrap, docker, files or none")
    add("--image", help="the image for the docker sandbox")
    add("--allow-network", action="store_true", help="let the sandbox reach the network")
    text = "let a task or a cmd: agent read this variable of yours; repeatable"
    add("--allow-env", action="append", default=[], metavar="NAME", help=text)
    for flag, kind, default, metavar, text in (
        ("--case-timeout", float, _DEFAULTS.timeout_s, "SECONDS", "the agent's time in a trial"),
        ("--max-turns", int, _DEFAULTS.max_turns, "N", "the agent's turns in a trial"),
        ("--max-memory", int, _DEFAULTS.memory_mb, "MB", "a trial's memory"),
        ("--max-processes", int, _DEFAULTS.processes, "N", "a trial's processes"),
    ):
        add(flag, type=positive(kind), metavar=metavar, help=f"{text} (default: {default:g})")


def add_budget_flags(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("cost").add_argument
    add("--dry-run", action="store_true", help="list the trials, and run none")
    add("--max-cost", type=positive(float), metavar="USD", help="stop before spending more")
    add("--max-tokens", type=positive(int), metavar="N", help="stop before using more")


def add_output_flags(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("output").add_argument
    add("--json", action="store_true", help="print the result as JSON")
    add("--output-dir", type=absolute, metavar="DIR", help="keep runs here, not in evals-runs/")
    add("--iteration", metavar="NAME", help="keep the run in a folder iteration-NAME")


def split_model(text: str) -> tuple[str, str | None]:
    """arc writes a model as `provider/model:thinking`."""
    name = text.removeprefix("anthropic/")
    head, _, level = name.rpartition(":")
    return (head, _EFFORTS[level]) if head and level in _EFFORTS else (name, None)


def options_from(args: argparse.Namespace, config: Config) -> Options:
    """A flag wins over the repository's settings, which may lower a limit but never raise it."""
    if config.error:
        raise InvalidInput(f"{config.path}: {config.error}")
    given = vars(args).get
    if given("ray_address") and given("executor") != "ray":
        raise InvalidInput("--ray-address is for the Ray executor; add --executor ray")

    def limit(name: str, default: Number) -> Number:
        flag: Number | None = given(name.replace("-", "_"))
        return flag or type(default)(min(default, config.limits.get(name, default)))

    model, effort = split_model(given("model") or config.model or _DEFAULTS.model)
    judge_model = split_model(given("judge_model") or config.judge_model or model)[0]
    resume = given("resume")
    conditions = CONDITIONS if given("all_conditions") else given("condition") or ("src",)
    if given("fault_mode") and not (resume or any(c.endswith("-exec") for c in conditions)):
        raise InvalidInput("--fault-mode is for the -exec conditions; add --condition src-exec")
    return Options(
        cases=tuple(given("case") or ()),
        compare=bool(given("compare") or given("baseline") or given("fail_if_worse")),
        baseline=given("baseline"),
        extra_skills=tuple(given("extra_skill") or ()),
        trials=given("trials") or _DEFAULTS.trials,
        agent=_agent(args),
        attach=given("attach") or _DEFAULTS.attach,
        model=model,
        effort=effort,
        judge_model=None if given("no_judge") or given("offline") else judge_model,
        base_url=given("base_url"),
        judge_base_url=given("base_url"),
        sandbox=given("sandbox") or _DEFAULTS.sandbox,
        image=given("image"),
        network=bool(given("allow_network")),
        timeout_s=limit("case-timeout", _DEFAULTS.timeout_s),
        max_turns=limit("max-turns", _DEFAULTS.max_turns),
        memory_mb=limit("max-memory", _DEFAULTS.memory_mb),
        processes=limit("max-processes", _DEFAULTS.processes),
        concurrency=min(given("concurrency") or _DEFAULTS.concurrency, 1024),
        executor=given("executor") or _DEFAULTS.executor,
        ray_address=given("ray_address"),
        max_cost=given("max_cost"),
        max_tokens=given("max_tokens"),
        output_dir=given("output_dir"),
        iteration=given("iteration"),
        replay_from=given("replay_from"),
        skills_mode=given("skills_mode") or _DEFAULTS.skills_mode,
        host_variables=tuple(given("allow_env") or ()),
        given=frozenset(_OPTION_NAMES.get(k, k) for k, value in vars(args).items() if value),
        conditions=tuple(name for name in CONDITIONS if name in conditions),
        seed=_DEFAULTS.seed if given("seed") is None else args.seed,
        fault_mode=given("fault_mode") or _DEFAULTS.fault_mode,
        strict=bool(given("strict")),
        fresh=bool(given("fresh")),
        resume=bool(resume),
        resume_from=resume if isinstance(resume, Path) else None,
    )


def _agent(args: argparse.Namespace) -> str:
    given = vars(args).get
    replays = "--offline" if given("offline") else "--replay-from" if given("replay_from") else None
    agent: str = given("agent") or ("replay" if replays else _DEFAULTS.agent)
    if replays and agent != "replay":
        raise InvalidInput(f"{replays} replays stored calls, so leave out --agent {agent}")
    if agent not in ("anthropic", "replay", "oracle", "nop") and ":" not in agent:
        raise InvalidInput(
            f"there is no agent `{agent}`; use anthropic, replay, oracle, nop, "
            "module:attribute or cmd:COMMAND"
        )
    return agent


def settle_paths(args: argparse.Namespace, wanted: str) -> None:
    """`--resume` may stand before the skill, or with a run that knows its own skill."""
    if isinstance(args.resume, Path) and not args.paths:
        args.paths, args.resume = [args.resume], True
    if args.resume is True and len(args.paths) == 1 and (args.paths[0] / "run.json").exists():
        args.resume = absolute(args.paths[0])
        try:
            args.paths = list(filter(None, [read_plan(args.resume).source]))
        except UnreadableRun as error:
            raise InvalidInput(str(error)) from None
    if not args.paths:
        raise InvalidInput(f"name {wanted}")
