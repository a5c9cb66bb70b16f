"""What task.toml asks of a run, with Harbor's defaults. Wrong types are for lint to report."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from skilldesk_schemas.formats.tasks.task import TaskDocument
from skilldesk_schemas.formats.tasks.values import boolean, megabytes, number
from skilldesk_schemas.syntax.nodes import Node, Pairs, Span

_EMPTY = Node("object", Span(0, 0))


class Healthcheck(NamedTuple):
    command: str
    interval_s: float
    timeout_s: float
    start_period_s: float
    start_interval_s: float
    retries: float


class Artifact(NamedTuple):
    source: str
    destination: str | None = None
    exclude: tuple[str, ...] = ()
    service: str | None = None  # A sidecar's name. None is `main`.


class McpServerSettings(NamedTuple):
    name: str
    transport: str
    command: tuple[str, ...]  # With its arguments.
    url: str
    headers: Pairs


class Hook(NamedTuple):
    """An entry of `[[verifier.collect]]`."""

    command: str
    timeout_s: float
    user: str | None
    service: str | None = None  # As in `Artifact`.


class SeparateVerifier(NamedTuple):
    """The environment of a verifier that does not run in the agent's."""

    images: tuple[str | None, str | None]  # The step's `docker_image`, and the task's.
    cpus: float | None
    memory_mb: float | None
    workdir: str | None
    env: Pairs
    network: str | None


@dataclass(frozen=True, slots=True)
class StepSettings:
    """One step's settings, with those it inherits. A task without `[[steps]]` has one, unnamed."""

    name: str | None
    agent_timeout_s: float | None
    agent_user: str | None
    verifier_timeout_s: float
    verifier_user: str | None
    verifier_env: Pairs
    # In the agent's sandbox, for the agent and for the verifier; None if unstated.
    networks: tuple[str | None, str | None]
    separate: SeparateVerifier | None
    healthcheck: Healthcheck | None
    collect: tuple[Hook, ...]
    artifacts: tuple[Artifact, ...]
    min_reward: tuple[tuple[str, float], ...]


@dataclass(frozen=True, slots=True)
class TaskSettings:
    image: str | None
    build_timeout_s: float
    cpus: float | None
    memory_mb: float | None
    workdir: str | None
    skills_dir: str | None
    env: Pairs
    solution_env: Pairs
    healthcheck: Healthcheck | None
    steps: tuple[StepSettings, ...]
    final_step_counts: bool  # Otherwise the steps' mean does.
    mcp_servers: tuple[McpServerSettings, ...] = ()
    document: TaskDocument | None = None  # If they come from a task.md.


def read_settings(root: Node | None) -> TaskSettings:
    root = root or _EMPTY
    environment = _table(root, "environment")
    steps = tuple(_step(root, step) for step in _items(root, "steps")) or (_step(root, None),)
    return TaskSettings(
        image=environment.string("docker_image") or None,
        build_timeout_s=_number(environment, "build_timeout_sec", 600),
        cpus=number(environment.get("cpus")),
        memory_mb=_memory_mb(environment),
        workdir=environment.string("workdir") or None,
        skills_dir=environment.string("skills_dir") or None,
        env=_env(environment),
        solution_env=_env(_table(root, "solution")),
        healthcheck=_healthcheck(environment),
        steps=steps,
        final_step_counts=root.string("multi_step_reward_strategy") == "final",
        mcp_servers=_mcp_servers(environment),
        document=root if isinstance(root, TaskDocument) else None,
    )


def _step(root: Node, step: Node | None) -> StepSettings:
    layers = [step, root] if step else [root]  # The nearest first.
    agents, verifiers = ([_table(each, key) for each in layers] for key in ("agent", "verifier"))
    environment = _table(root, "environment")
    timeouts = (number(agent.get("timeout_sec")) for agent in agents)
    separate = _separate(verifiers, environment)
    sharing = agents if separate else verifiers
    return StepSettings(
        name=(step.string("name") or "") if step else None,
        agent_timeout_s=next((value for value in timeouts if value is not None), None),
        agent_user=_user(*agents),
        verifier_timeout_s=_number(verifiers[0], "timeout_sec", 600),  # Harbor inherits none.
        verifier_user=_user(*verifiers),
        verifier_env=tuple(dict(pair for each in verifiers[::-1] for pair in _env(each)).items()),
        networks=(_network(agents, environment), _network(sharing, environment)),
        separate=separate,
        healthcheck=_healthcheck(step) if step else None,
        collect=tuple(
            Hook(
                hook.string("command") or "",
                _number(hook, "timeout_sec", 60),
                _user(hook),
                _sidecar(hook),
            )
            for verifier in verifiers[::-1]
            for hook in _items(verifier, "collect")
        ),
        artifacts=tuple(_artifact(a) for each in layers[::-1] for a in _items(each, "artifacts")),
        min_reward=_min_reward(step or _EMPTY),
    )


def _separate(verifiers: Sequence[Node], environment: Node) -> SeparateVerifier | None:
    """The nearest table is taken whole. With none, the verifier gets a copy of the agent's."""
    tables = [each.get("environment") for each in verifiers]
    modes = (
        each.string("environment_mode") or (table and "separate")
        for each, table in zip(verifiers, tables, strict=True)
    )
    if next(filter(None, modes), None) != "separate":
        return None
    own = next(filter(None, tables), environment)
    images = [(table and table.string("docker_image")) or None for table in (None, *tables)]
    return SeparateVerifier(
        images=(images[-2], images[-1]),
        cpus=number(own.get("cpus")),
        memory_mb=_memory_mb(own),
        workdir=own.string("workdir") or None,
        env=_env(own),
        network=_network(verifiers, own),
    )


def _memory_mb(environment: Node) -> float | None:
    return number(environment.get("memory_mb")) or megabytes(_table(environment, "memory"))


def _network(phases: Sequence[Node], environment: Node) -> str | None:
    if mode := next(filter(None, (t.string("network_mode") for t in (*phases, environment))), None):
        return mode
    legacy = None if environment.get("allowed_hosts") else environment.get("allow_internet")
    if legacy is None:
        return None
    return "public" if boolean(legacy) else "no-network"


def _healthcheck(owner: Node) -> Healthcheck | None:
    table = _table(owner, "healthcheck")
    if (command := table.string("command")) is None:
        return None
    return Healthcheck(
        command,
        _number(table, "interval_sec", 5),
        _number(table, "timeout_sec", 30),
        _number(table, "start_period_sec", 0),
        _number(table, "start_interval_sec", 5),
        _number(table, "retries", 3),
    )


def _artifact(node: Node) -> Artifact:
    if node.kind == "string":
        return Artifact(node.scalar)
    exclude = tuple(str(item.scalar) for item in _items(node, "exclude"))
    return Artifact(
        node.string("source") or "", node.string("destination"), exclude, _sidecar(node)
    )


def _mcp_servers(environment: Node) -> tuple[McpServerSettings, ...]:
    """A later one takes the place of an earlier one of its name."""
    servers = (
        McpServerSettings(
            node.string("name") or "",
            node.string("transport") or "sse",
            (node.string("command") or "", *(str(arg.scalar) for arg in _items(node, "args"))),
            node.string("url") or "",
            tuple((each.key, str(each.node.scalar)) for each in _table(node, "headers").entries),
        )
        for node in _items(environment, "mcp_servers")
    )
    return tuple({server.name: server for server in servers}.values())


def _sidecar(node: Node) -> str | None:
    return None if (name := node.string("service")) == "main" else name


def _min_reward(step: Node) -> tuple[tuple[str, float], ...]:
    node = _table(step, "min_reward")
    floors = {entry.key: number(entry.node) for entry in node.entries} or {"reward": number(node)}
    return tuple((key, floor) for key, floor in floors.items() if floor is not None)


def _user(*tables: Node) -> str | None:
    return next((str(node.scalar) for table in tables if (node := table.get("user"))), None)


def _env(owner: Node) -> Pairs:
    return tuple((entry.key, str(entry.node.scalar)) for entry in _table(owner, "env").entries)


def _number(table: Node, key: str, default: float) -> float:
    value = number(table.get(key))
    return default if value is None else value


def _table(owner: Node, key: str) -> Node:
    return owner.get(key) or _EMPTY


def _items(owner: Node, key: str) -> Sequence[Node]:
    return _table(owner, key).items
