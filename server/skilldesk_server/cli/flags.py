"""Turns options into flags, and parsed flags into a request."""

import argparse
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

from skilldesk_grading.core.options import DEFAULTS, OPTIONS
from skilldesk_grading.core.request import RunRequest
from skilldesk_grading.core.values import SWITCH, ValueType
from skilldesk_schemas.results.traits import CLIENT_NAMES

# The groups that several commands share: each one's title in --help, and its options.
MODEL = "model provider base_url max_output_tokens"
JUDGE = "judge_model judge_provider judge_base_url judge_agent no_judge"
LIMITS = "timeout_s max_turns memory_mb processes"
ISOLATION = "sandbox image network host_variables"
AGENT_GROUP = {"the agent and its model": f"agent login {MODEL}"}
JUDGE_GROUP = {"the judge (the model that grades assertions written as sentences)": JUDGE}
COST_GROUP = {"cost and limits": f"max_cost max_tokens concurrency {LIMITS}"}
SANDBOX_GROUP = {
    "the sandbox (where commands run, apart from your files)": ISOLATION,
    "limits for each trial (one attempt at the task)": LIMITS,
}
OUTPUT_GROUP = {"output": "json output_dir iteration"}
CLUSTER_GROUP = {"many machines, with the Ray library": "executor ray_address"}

# For the commands whose agent must ask a model.
MODEL_AGENTS = (
    "anthropic (the default) is the built-in agent, for any provider. The others are clients, "
    f"which are agent programs that you install: {', '.join(CLIENT_NAMES)}"
)


def add_flags(parser: argparse._ActionsContainer, *groups: Mapping[str, str], **helps: str) -> None:
    """A group without a title joins the general options. `helps` replace an option's own."""
    for title, names in (item for group in groups for item in group.items()):
        add = (parser.add_argument_group(title) if title else parser).add_argument
        for name in names.split():
            if name == "json":  # It is the terminal's alone, and so no option of a run.
                add("--json", action="store_true", help="print the result as JSON")
            else:
                text = helps.get(name, OPTIONS[name].help).format(getattr(DEFAULTS, name))
                add(OPTIONS[name].flag, dest=name, default=None, help=text, **_syntax(name))


def add_skill_argument(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("paths", nargs="*", type=Path, metavar="SKILL", help="a skill's folder")


def add_folder_flags(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--task-dir", required=True, type=Path, metavar="DIR", help="the task's folder")
    add("--workspace", required=True, type=Path, metavar="DIR", help="the agent's folder")


def request_from(args: argparse.Namespace, *paths: object) -> RunRequest:
    given = {name: value for name in OPTIONS if (value := vars(args).get(name)) is not None}
    # Blank text means the default. A blank path is this folder, so `--resume ""` starts no new run.
    given = {k: v for k, v in given.items() if v != "" or OPTIONS[k].type.load(v) != ""}
    return RunRequest(args.command, tuple(map(str, paths)), given)


def _syntax(name: str) -> dict[str, Any]:
    option = OPTIONS[name]
    if option.type is SWITCH:
        return {"action": "store_true"}
    syntax: dict[str, Any] = {"metavar": option.metavar, "choices": option.type.choices}
    if option.type.from_text:
        syntax["type"] = parser_of(option.type)
    if isinstance(getattr(DEFAULTS, name), tuple):
        syntax["action"] = "append"
    elif getattr(DEFAULTS, name) is False:  # A switch that may take a value.
        syntax |= {"nargs": "?", "const": True}
    return syntax


def parser_of(type: ValueType) -> Callable[[str], Any]:
    return partial(_parse, type)


def _parse(type: ValueType, text: str) -> Any:
    with suppress(ValueError):
        if type.from_text and type.accepts(value := type.from_text(text)):
            return value
    raise argparse.ArgumentTypeError(f"`{text}` is not {type.wanted}")
