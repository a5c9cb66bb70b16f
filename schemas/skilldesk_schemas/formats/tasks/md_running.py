"""What a task.md asks of a run beyond task.toml's settings: what is honoured, and what is not."""

import posixpath
import shlex
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from skilldesk_schemas.files import Files
from skilldesk_schemas.formats.tasks.md import profiles, read_front_matter
from skilldesk_schemas.formats.tasks.task import TaskDocument, scripts_folder
from skilldesk_schemas.formats.tasks.values import number
from skilldesk_schemas.syntax.decode import load
from skilldesk_schemas.syntax.nodes import Span, find, shown, string_at

_SCRIPT_SUFFIXES = (".sh", ".py", ".js", ".mjs", ".ts", ".rb")
_REFUSED_KEYS = {
    "agents": "roles",
    "scenes": "scenes",
    "user": "a simulated user",
    "steps": "steps in a task.md",
    "verifier.sandbox": "a separate verifier",
    "sandbox.setup_commands": "setup commands",
    "verifier.memory.expected_skills": "a score for the agent's memory",
    "benchflow.nudges": "a simulated user",
    "benchflow.teams": "a team of agents",
    "benchflow.agent_policy": "a policy for the agent",
    "benchflow.runtime_policy": "a policy for the sandbox",
    "benchflow.environment": "the services of a manifest",
}
_REFUSED_SECTIONS = {"role": "roles", "scene": "scenes", "user-persona": "a simulated user"}
_REFUSED_PROFILES = {"multi-agent": "roles", "reward-kit": "a reward kit"}
_REFUSED_OF_SERVERS = ("cwd", "env", "tools", "include_tags", "exclude_tags")
_SCRIPTED = (None, "test-script", "script", "deterministic", "hybrid")


class Strategy(NamedTuple):
    """How the task is graded. Without a verifier.md, test.sh runs from the working directory."""

    kind: str = "script"
    command: str | None = None  # It runs in the verifier's folder,
    script: str = "test.sh"  # and this is the first of that folder's files that it names.
    mistake: str | None = None  # In verifier.md.


def strategy_of(folder: Path, root: TaskDocument, files: Files) -> Strategy:
    path = folder / scripts_folder("tests", folder, root, files) / "verifier.md"
    if not files.exists(path):
        is_judged = string_at(root, "verifier", "type") == "llm-judge"
        return Strategy("llm-judge" if is_judged else "script")
    source = load(path, files)
    front = read_front_matter(source.text)
    for problem in filter(None, (source.problem, *front.problems)):
        if problem.rule != "duplicate-key":
            return Strategy(mistake=problem.message.removesuffix("."))
    strategies = find(front.root, "verifier", "strategies")
    if not strategies or not strategies.entries:
        return Strategy(mistake="Add a strategy under `verifier.strategies`")
    name = string_at(front.root, "verifier", "default_strategy") or strategies.entries[0].key
    if not (kind := string_at(strategies, name, "type")):
        return Strategy(mistake=f"Add the strategy `{shown(name)}`, with its `type`")
    if kind != "script":
        return Strategy(kind)
    command = string_at(strategies, name, "command") or ""
    with suppress(ValueError):
        for word in shlex.split(command):
            is_file = ("/" in word or word.endswith(_SCRIPT_SUFFIXES)) and " " not in word
            if is_file and not word.startswith(("/", "-", "..")) and "://" not in word:
                return Strategy(kind, command, posixpath.normpath(word))
    return Strategy(mistake=f"Give `{shown(name)}` a `command` with a script, as in `./test.sh`")


def prompt_of(root: TaskDocument) -> str:
    prefix = (string_at(root, "agent", "prompt_prefix") or "").strip()
    return f"{prefix}\n\n{root.prompt}" if prefix else root.prompt


def reward_range(root: TaskDocument) -> tuple[float, float]:
    written = find(root, "verifier", "reward_range")
    match [number(item) for item in written.items] if written else []:
        case [float(low), float(high)]:
            return low, high
    return 0.0, 1.0


def needs(folder: Path, root: TaskDocument, files: Files) -> Iterator[tuple[str, Span]]:
    """What changes the task's meaning and is not honoured, each with the place that asks for it."""
    for route, need in _REFUSED_KEYS.items():
        *above, key = route.replace("sandbox", "environment").split(".")
        entry = table.entry(key) if (table := find(root, *above)) else None
        if entry and (entry.node.plain() or key == "expected_skills"):
            yield f"{need} (`{route}`)", entry.key_span
    if not root.get("scenes"):  # Otherwise they are the scenes' prompts.
        for name, span in root.sections.items():
            if need := _REFUSED_SECTIONS.get(name.partition(":")[0], ""):
                yield f"{need} (`## {shown(name)}`)", span
    if files.exists(folder / "prompts/user-persona.md") and not root.get("user"):
        yield "a simulated user (prompts/user-persona.md)", Span(0, 0)
    for profile in profiles(root):
        if need := _REFUSED_PROFILES.get(profile.scalar.strip(), ""):
            yield f"{need} (the profile `{profile.scalar.strip()}`)", profile.span
    servers = find(root, "environment", "mcp_servers")
    for server in servers.items if servers else ():
        for key, span, node in server.entries:
            if key in _REFUSED_OF_SERVERS and node.plain():
                yield f"an MCP server's `{key}`", span
    yield from _of_verifier(folder, root, files)


def _of_verifier(folder: Path, root: TaskDocument, files: Files) -> Iterator[tuple[str, Span]]:
    entry = root.written.entry("verifier")
    if (kind := strategy_of(folder, root, files).kind) != "script":
        yield f"a verifier of the type `{shown(kind)}`", entry.key_span if entry else Span(0, 0)
    if (service := find(root, "verifier", "service")) and service.scalar != "main":
        yield "a verifier in another service (`verifier.service`)", service.span
    if (mode := find(root, "verifier", "environment_mode")) and mode.scalar == "separate":
        yield "a separate verifier (`verifier.sandbox_mode`)", mode.span
    kind_node = find(root, "benchflow", "verifier", "implementation", "type")
    if kind_node and kind_node.scalar not in _SCRIPTED:
        yield f"a verifier of the type `{shown(str(kind_node.scalar))}`", kind_node.span
    for key, usual in (("verifier", "tests"), ("oracle", "solution")):
        node = root.written.get(key)
        path = posixpath.normpath(node.scalar) if node and node.kind == "string" else None
        if node and path not in (None, scripts_folder(usual, folder, root, files)):
            yield f"its {key} in `{shown(node.scalar)}`, not in `{key}/`", node.span
