"""Which keys of a compose file skilldesk honours, and why it refuses the others.

The same check reads a file as it is written, for lint, and as Compose resolved it, for a run.
"""

import posixpath
import re
from collections.abc import Iterator
from typing import Any, NamedTuple, TypeGuard

from skilldesk_schemas.syntax.nodes import shown

COMPOSE_FILE = "environment/docker-compose.yaml"  # Harbor reads no other name.
UNREAD_NAMES = {"docker-compose.yml", "compose.yaml", "compose.yml"}  # Harbor passes them over.
MAIN = "main"  # The service in which the agent works.

Keys = tuple[str | int, ...]


class Refusal(NamedTuple):
    keys: Keys  # From the top of the file to the value at fault.
    need: str  # It completes "the task needs".
    remedy: str = "remove that"


def _names(text: str) -> frozenset[str]:
    return frozenset(text.split())


_TOP = _names("name version include services networks volumes configs")
_SERVICE = _names(
    "image build entrypoint command working_dir user group_add environment env_file extends "
    "healthcheck depends_on links networks network_mode hostname container_name extra_hosts "
    "volumes tmpfs configs cpus mem_limit shm_size ulimits deploy security_opt platform profiles "
    "restart init tty stdin_open pids_limit scale "
    # These change nothing that a trial can see. No port is published.
    "ports expose labels label_file annotations logging attach develop pull_policy stop_signal "
    "stop_grace_period mem_reservation memswap_limit cpu_shares"
)
_SIDECAR = _SERVICE | {"read_only", "cap_drop"}  # Files are staged in `main`, by its own programs.
_BUILD = _names(
    "context dockerfile dockerfile_inline args target labels tags pull no_cache cache_from cache_to"
)
_DEPLOY = {
    (): _names("resources replicas restart_policy labels mode placement"),
    ("resources",): _names("limits reservations"),
    ("resources", "limits"): _names("cpus memory pids"),
    ("resources", "reservations"): _names("cpus memory"),
}
_DEFINITIONS = {
    "networks": _names("name driver internal labels attachable"),
    "volumes": _names("name driver labels"),
    "configs": _names("name file content labels"),
}
_KINDS = {
    "privileges": "privileged security_opt entitlements",
    "added capabilities": "cap_add",
    "devices": "devices device_cgroup_rules gpus",
    "a namespace from outside": "network_mode pid ipc uts userns_mode cgroup",
    "the engine's socket": "use_api_socket",
    "a secret mount": "secrets",
    "an SSH mount": "ssh",
    "something of the host's": "external driver driver_opts",
}
_KIND_OF = {key: kind for kind, keys in _KINDS.items() for key in keys.split()}
_NO_NEW_PRIVILEGES = re.compile(r"no-new-privileges([:=]true)?")
_NETWORK_MODE = re.compile(r"bridge|default|none|service:.+")
_SOCKET = re.compile(r"(docker|podman|containerd)\.sock$|docker_engine$")


def refusals(project: Any) -> Iterator[Refusal]:
    """A value that holds a variable passes, since only its resolved form can be judged."""
    yield from _unknown(project, (), _TOP)
    for name, service in table_at(project, "services").items():
        if isinstance(service, dict) and not service.get("profiles"):
            yield from service_refusals(name, service)
    for section, allowed in _DEFINITIONS.items():
        for name, definition in table_at(project, section).items():
            yield from _unknown(definition, (section, name), allowed)
            if _is_fixed(driver := table_at(definition).get("driver")):
                yield from _unless(driver in ("bridge", "local"), (section, name, "driver"))


def service_refusals(name: str, service: dict[str, Any]) -> Iterator[Refusal]:
    at = ("services", name)
    private = {key for key in ("ipc", "cgroup") if service.get(key) in ("private", "shareable")}
    yield from _unknown(service, at, (_SERVICE if name == MAIN else _SIDECAR) | private)
    yield from _unknown(service.get("build"), (*at, "build"), _BUILD)
    for keys, allowed in _DEPLOY.items():
        yield from _unknown(table_at(service, "deploy", *keys), (*at, "deploy", *keys), allowed)
    for network, place in table_at(service, "networks").items():
        yield from _unknown(place, (*at, "networks", network), _names("aliases priority"))
    if _is_fixed(mode := service.get("network_mode")):
        yield from _unless(_NETWORK_MODE.fullmatch(mode), (*at, "network_mode"))
    for option in filter(_is_fixed, list_at(service, "security_opt")):
        yield from _unless(_NO_NEW_PRIVILEGES.fullmatch(option), (*at, "security_opt"))
    for owner, path in (
        (service, ("scale",)),
        (table_at(service, "deploy"), ("deploy", "replicas")),
    ):
        if isinstance(count := owner.get(path[-1]), int) and count != 1:
            yield _refused((*at, *path), f"{count} copies of a service")
    if "host-gateway" in str(service.get("extra_hosts")):
        yield _refused((*at, "extra_hosts"), "the host's address")
    for index, mount in enumerate(list_at(service, "volumes")):
        yield from _mount(mount, (*at, "volumes", index))


def _mount(mount: Any, at: Keys) -> Iterator[Refusal]:
    source: Any
    if isinstance(mount, str):
        source = mount.partition(":")[0] if ":" in mount else ""
    else:
        kind, source = table_at(mount).get("type"), table_at(mount).get("source")
        if _is_fixed(kind) and kind not in ("bind", "volume", "tmpfs"):
            yield _refused(at, f"a mount of the type `{shown(kind)}`")
        yield from _unknown(table_at(mount, "volume"), (*at, "volume"), _names("nocopy labels"))
    if _is_fixed(source) and leaves_task(source):
        yield outside(at, source)


def leaves_task(path: str) -> bool:
    """Of a path that starts at `environment/`."""
    within = posixpath.normpath(f"environment/{path}")
    return path.startswith(("/", "~", "\\")) or f"{within}/".startswith("../")


def outside(at: Keys, path: str) -> Refusal:
    if _SOCKET.search(path):
        return _refused(at, "the engine's socket")
    refusal = _refused(at, f"`{shown(path)}`, from outside the task")
    return refusal._replace(remedy="copy it into environment/")


def named(keys: Keys) -> str:
    return ".".join(shown(key) for key in keys if isinstance(key, str))


def _unknown(table: Any, at: Keys, allowed: frozenset[str]) -> Iterator[Refusal]:
    for key, value in table_at(table).items():
        asks = value not in (None, False, "", [], {}) and (
            _is_fixed(value) or type(value) is not str
        )
        if asks and key not in allowed and not key.startswith("x-"):
            yield from _unless(False, (*at, key))


def _unless(fine: object, keys: Keys) -> Iterator[Refusal]:
    if not fine:
        yield _refused(keys, _KIND_OF.get(str(keys[-1]), "a Compose setting"))


def _refused(keys: Keys, what: str) -> Refusal:
    return Refusal(keys, f"{what} for `{named(keys)}`")


def _is_fixed(value: Any) -> TypeGuard[str]:
    return isinstance(value, str) and "$" not in value


def table_at(owner: Any, *keys: str) -> dict[str, Any]:
    for key in keys:
        owner = owner.get(key) if isinstance(owner, dict) else None
    return owner if isinstance(owner, dict) else {}


def list_at(owner: Any, key: str) -> list[Any]:
    value = table_at(owner).get(key)
    return value if isinstance(value, list) else []
