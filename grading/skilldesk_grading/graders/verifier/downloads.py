"""What a verifier downloads as it grades, read from test.sh and the scripts that it names."""

import posixpath
import re
from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, NamedTuple

from skilldesk_grading.core.step import Program

if TYPE_CHECKING:
    from skilldesk_schemas.syntax.shell import CommandSite, ShellCommand

_MAX_SCRIPTS = 50
_MAX_SCRIPT_BYTES = 200_000  # A longer one holds data.
_SCRIPTS = (".sh", ".bash", ".py", "")
_INSTALLERS = re.compile(
    r"apt(-get)?|apk|dnf|yum|pip[\d.]*|pipx|uv|conda|(micro)?mamba|npm|yarn|pnpm|gem|cargo|go"
)
_VERBS = ("install", "add", "update", "sync", "ci", "i", "get")
_REMOTE = re.compile(r"https?://(?!localhost\b|127\.)[\w-]+\.[\w.-]+")
_HOST = re.compile(r"^https?://[^/]*")
_INSTALLER = re.compile(r"install|setup|download|release|\b(?:get|sh|bash|tar|t?gz|xz|zip|deb)\b")
_LOCAL = re.compile(r"--no-index|--offline|--no-install|.*://(localhost\b|127\.).*")
_PACKAGE = re.compile(r"([A-Za-z][\w.-]*)(?:[=<>~!\[@;].*)?")
_PIP_IN_PYTHON = re.compile(r"""["']pip3?["'],\s*["']install["'],([^\]]*)\]""")
_ERREXIT = re.compile(r"^(?:#!\S+|[ \t]*set) +(?:-[a-z]*e|-o errexit)", re.MULTILINE)


class Download(NamedTuple):
    script: str  # From the verifier's folder.
    line: int
    program: str  # As in `pip3` or `uvx`.
    names: tuple[str, ...]  # Of packages, or the words of an address, as far as they are written.
    runs: bool = False  # It runs what it gets, as `uvx` does.
    vital: bool = False  # The script ends if it fails.


class Scripts(NamedTuple):
    downloads: tuple[Download, ...]
    commands: frozenset[str]  # What else they run, and the modules after `python -m`.


def read_scripts(program: Program) -> Scripts:
    texts = {
        file.path: file.content.decode(errors="replace")
        for file in program.files
        if file.content and len(file.content) <= _MAX_SCRIPT_BYTES
    }
    downloads, commands = list[Download](), set[str]()
    reached = [program.entry] if program.entry in texts else []
    for path in reached:
        text = texts[path]
        if path.endswith(".py") or re.match(r"#!.*python", text):
            downloads += _in_python(path, text)
        else:
            text = _read_shell(path, texts, downloads, commands)
        words = set(re.findall(r"[\w.-]+", text))
        named = (each for each in texts if posixpath.basename(each) in words)
        scripts = [e for e in named if posixpath.splitext(e)[1] in _SCRIPTS and e not in reached]
        reached += scripts[: _MAX_SCRIPTS - len(reached)]
    return Scripts(tuple(downloads), frozenset(commands))


def _read_shell(
    path: str, texts: Mapping[str, str], downloads: list[Download], commands: set[str]
) -> str:
    """Add what the script downloads and runs, and return it without comments."""
    from skilldesk_schemas.syntax.shell import ShellScript  # It loads a grammar.

    script = ShellScript(texts[path])
    stops = bool(_ERREXIT.search(texts[path])) and "set +e" not in script.code()
    for site in script.sites():
        inner = ShellScript(site.script).commands() if site.script else ()
        for command in (site.command, *inner):
            name, words = _without_python(command)
            names = _fetched(name, words, texts)
            runs = name in ("uvx", "npx") or (name in ("uv", "pipx") and "run" in words[:2])
            if names is not None or (runs and not any(map(_LOCAL.fullmatch, words))):
                line = site.node.start_point.row + 1
                downloads.append(
                    Download(path, line, name, names or (), runs, _is_vital(site, stops))
                )
            if names is None:
                commands.add(name)
    return script.code()


def _without_python(command: "ShellCommand") -> tuple[str, Sequence[str]]:
    words = command.arguments
    if command.name.startswith("python") and "-m" in words[:-1]:
        name, *rest = words[words.index("-m") + 1 :]
        return name, rest
    return command.name, words


def _fetched(name: str, words: Sequence[str], texts: Mapping[str, str]) -> tuple[str, ...] | None:
    """The names of what an installer or a downloader gets. None for any other command."""
    if any(map(_LOCAL.fullmatch, words)):
        return None
    if name in ("curl", "wget") or (name == "git" and "clone" in words):
        urls = list(filter(_REMOTE.match, words))
        # A host is named for a tool only if it serves an installer, as in `bun.sh/install`.
        naming = (url if _INSTALLER.search(url) else _HOST.sub("", url) for url in urls)
        return tuple(re.findall(r"[a-z]\w+", " ".join(naming))) if urls else None
    verb = next((at for at, word in enumerate(words) if word in _VERBS), None)
    if verb is None or not _INSTALLERS.fullmatch(name) or "run" in words[:verb]:
        return None
    operands = [word for word in words[verb + 1 :] if not word.startswith("-")]
    lists = [word for word in operands if word.endswith(".txt")]
    names = _packages([word for word in operands if word not in lists])
    for path, text in texts.items():
        if any(f"/{each}".endswith(f"/{path}") for each in lists):
            names += _packages(text.split())
    is_local = operands and all(word.startswith((".", "/")) for word in operands) and not lists
    return None if is_local else names  # As in `pip install /app`, which is the agent's work.


def _in_python(path: str, text: str) -> Iterator[Download]:
    for found in _PIP_IN_PYTHON.finditer(text):
        words = re.findall(r"""["']([^"']*)["']""", found[1])
        has_own_index = {"-i", "--index-url", "--no-index"} & set(words)
        if not has_own_index and (names := _packages(words)):
            yield Download(path, text.count("\n", 0, found.start()) + 1, "pip", names)


def _packages(words: Sequence[str]) -> tuple[str, ...]:
    return tuple(found[1].lower() for word in words if (found := _PACKAGE.fullmatch(word)))


def _is_vital(site: "CommandSite", stops_on_failure: bool) -> bool:
    node = site.node
    while parent := node.parent:
        if parent.type == "list" and parent.children[0] == node:
            if parent.children[1].type == "||":
                return bool(re.search(rb"\bexit\b", parent.children[-1].text or b""))
            stops_on_failure = False
        if node in parent.children_by_field_name("condition"):
            then = re.split(rb"\b(?:else|elif)\b", parent.text or b"")[0]
            return node.type == "negated_command" and bool(re.search(rb"\bexit\b", then))
        node = parent
    return stops_on_failure
