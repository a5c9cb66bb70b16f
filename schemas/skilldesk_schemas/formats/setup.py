"""What a case asks for beyond copied files: Git state, commands, variables and mocks."""

from dataclasses import asdict, dataclass
from typing import Any, NamedTuple, TypeVar

from skilldesk_schemas.formats.fingerprint import value_digest
from skilldesk_schemas.formats.fixtures import (
    FixtureError,
    Inline,
    destination,
    read_fixtures,
    workspace_path,
)
from skilldesk_schemas.formats.mcp_mocks import MockTool
from skilldesk_schemas.syntax.nodes import Node, Pairs

_Object = dict[str, Any]
T = TypeVar("T")
_SHAPES = {str: "a string", dict: "an object", list: "an array", int: "a whole number"}


class Commit(NamedTuple):
    message: str
    files: Pairs  # Each path with its text.
    tags: tuple[str, ...]


class GitState(NamedTuple):
    default_branch: str
    commits: tuple[Commit, ...]
    current_branch: str
    remotes: Pairs  # Each name with its address.
    dirty: Pairs
    staged: tuple[str, ...]


class Mock(NamedTuple):
    command: str
    stdout: str
    stderr: str
    exit_code: int
    files: Pairs
    args: tuple[str, ...] = ()  # It answers the calls whose arguments begin with these.


@dataclass(frozen=True, slots=True)
class Setup:
    git: GitState | None = None
    command: str = ""
    teardown: str = ""
    env: Pairs = ()
    mocks: tuple[Mock, ...] = ()
    overlay: tuple[str, ...] = ()  # Where the case's `files` land: they win over the setup's.
    mistake: str | None = None  # Why it cannot be applied. It is never applied in part.


class _Mistake(Exception):
    """The setup is malformed. The message is for its author."""


def read_setup(case: Node) -> Setup | None:
    """The case's setup, or None if it has none and so needs no shell."""
    holder, listed = case.get("setup"), case.get("sandboxMocks")
    mocks = {"sandboxMocks": listed and listed.plain()}
    node = holder.get("fixture") if holder and holder.string("kind") == "fixture" else None
    fixture = node.plain() if node and node.kind == "object" else {}
    try:
        git, command = _git(fixture), _field(fixture, "setup", "")
        setup = Setup(
            git,
            command,
            _field(fixture, "teardown", ""),
            _variables(fixture),
            tuple(map(_mock, _items(mocks, "sandboxMocks", {}))),
            _overlay(case) if git or command else (),
        )
    except (_Mistake, FixtureError) as error:
        return Setup(mistake=str(error))
    return None if setup == Setup() else setup


def setup_digest(setup: Setup | None, tools: tuple[MockTool, ...] = ()) -> str | None:
    """A digest of a case's setup and MCP mocks."""
    if tools:
        return value_digest([setup_digest(setup), tools])
    if setup is None:
        return None
    # Stored runs hold digests of mocks that have no place for `args`.
    mocks = [mock if mock.args else mock[:-1] for mock in setup.mocks]
    return value_digest(asdict(setup) | {"mocks": mocks})


def _like(value: Any, sample: T, name: str) -> T:
    if not isinstance(value, type(sample)) or isinstance(value, bool):
        raise _Mistake(f"{name} must be {_SHAPES[type(sample)]}")
    if isinstance(sample, str) and "\0" in str(value):
        raise _Mistake(f"{name} cannot hold a NUL character")
    return value


def _field(holder: _Object, key: str, default: T) -> T:
    return default if holder.get(key) is None else _like(holder[key], default, f"`{key}`")


def _required(holder: _Object, key: str, owner: str) -> str:
    if not (value := _field(holder, key, "")):
        raise _Mistake(f"{owner} needs a `{key}`")
    return value


def _items(holder: _Object, key: str, sample: T) -> list[T]:
    listed: list[Any] = _field(holder, key, [])
    return [_like(item, sample, f"each entry of `{key}`") for item in listed]


def _texts(holder: _Object, key: str) -> Pairs:
    found: _Object = _field(holder, key, {})
    return tuple((name, _like(text, "", f"`{name}` in `{key}`")) for name, text in found.items())


def _inside(path: str) -> str:
    if (inside := workspace_path(path)) is None:
        raise _Mistake(f"`{path}` leaves the workspace; use a relative path")
    return inside


def _files(holder: _Object, key: str) -> Pairs:
    return tuple((_inside(path), text) for path, text in _texts(holder, key))


def _variables(fixture: _Object) -> Pairs:
    variables = _texts(fixture, "env")
    for name, _ in variables:
        if not name or "=" in name or "\0" in name:
            raise _Mistake(f"`{name}` in `env` cannot name a variable")
    return tuple(sorted(variables))


def _git(fixture: _Object) -> GitState | None:
    git: _Object = _field(fixture, "git", {})
    if fixture.get("initGit") is not True and git.get("enabled") is not True:
        return None
    return GitState(
        _field(git, "defaultBranch", "") or "main",
        tuple(map(_commit, _items(git, "commits", {}))),
        _field(git, "currentBranch", ""),
        tuple(map(_remote, _items(git, "remotes", {}))),
        _files(git, "dirtyFiles"),
        tuple(map(_inside, _items(git, "stagedFiles", ""))),
    )


def _commit(commit: _Object) -> Commit:
    tags = tuple(_items(commit, "tags", ""))
    return Commit(_required(commit, "message", "a commit"), _files(commit, "files"), tags)


def _remote(remote: _Object) -> tuple[str, str]:
    return _required(remote, "name", "a remote"), _required(remote, "url", "a remote")


def _mock(mock: _Object) -> Mock:
    name, code = _required(mock, "command", "a mock"), _field(mock, "exitCode", 0)
    if "/" in name or name.split() != [name] or not name.strip("."):
        raise _Mistake(f"the mock `{name}` must be a program's name, with no folder or arguments")
    if not 0 <= code <= 255:
        raise _Mistake(f"the `exitCode` of the mock `{name}` must be from 0 to 255")
    files = tuple(map(_mock_file, _items(mock, "files", {})))
    args = tuple(_items(mock, "args", ""))
    return Mock(name, _field(mock, "stdout", ""), _field(mock, "stderr", ""), code, files, args)


def _mock_file(file: _Object) -> tuple[str, str]:
    return _inside(_required(file, "path", "a mock's file")), _field(file, "content", "")


def _overlay(case: Node) -> tuple[str, ...]:
    listed = (f for f in read_fixtures(case) if isinstance(f, Inline) or f.form == "files")
    return tuple(map(destination, listed))
