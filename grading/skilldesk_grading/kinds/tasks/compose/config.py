"""Has Docker Compose resolve a task's compose file, with nothing of this machine's in its reach.

It works on copies of the files that it will read, and gets a token in place of each secret.
"""

import json
import os
import posixpath
import re
import shutil
import subprocess
import tempfile
from collections.abc import Mapping
from functools import cache
from pathlib import Path
from typing import Any

from skilldesk_grading.core.errors import InvalidInput
from skilldesk_grading.core.service import marked
from skilldesk_grading.core.text import listed, one_line
from skilldesk_grading.kinds.tasks.folder import TaskFolder
from skilldesk_schemas.formats.tasks.compose import COMPOSE_FILE, MAIN
from skilldesk_schemas.formats.tasks.compose_files import FOLDER, ComposeFileError, references_in

# In the resolved project, the task's folder has this name, which no path of the host's has.
TASK = "<task>"
_NAME = posixpath.basename(COMPOSE_FILE)
_TIMEOUT_S = 60
_TOKEN = re.compile(r"skilldesk-secret-([0-9a-f]+)-end")
_BLANK = re.compile(r"(\w+)\W+ variable is not set")
_FOR_WINDOWS = ("SYSTEMROOT", "PROGRAMFILES", "PROGRAMDATA")


class ComposeFiles:
    """The compose file and those that it makes Compose read, by their paths in `environment/`."""

    def __init__(self, folder: TaskFolder, bundle: Mapping[str, Path | bytes]) -> None:
        self._folder, self._bundle = folder, bundle
        self._contents: dict[str, bytes] = {}
        self._followed: set[str] = set()
        self.blank: set[str] = set()  # Once resolved: variables with no value and no fallback.
        self._take(".env")
        self._follow(_NAME)
        if _NAME not in self._contents:
            raise InvalidInput(f"{COMPOSE_FILE} leads to the task's answers; copy it")

    def variables(self) -> set[str]:
        """Those that the files may read. A bare name under `environment` reads one too."""
        texts = (content.decode(errors="replace") for content in self._contents.values())
        return {word for text in texts for word in re.findall(r"[A-Za-z_]\w*", text)}

    def resolve(self, main: dict[str, Any], variables: Mapping[str, str]) -> dict[str, Any]:
        """Lay the file over `main`. A variable's value may be `marked`, and comes back so."""
        program = _program(os.environ.get("PATH", ""))
        with tempfile.TemporaryDirectory(prefix="skilldesk-compose-") as temporary:
            task = Path(temporary).resolve() / "task"
            home = task / "environment"
            for name, content in self._contents.items():
                (home / name).parent.mkdir(parents=True, exist_ok=True)
                (home / name).write_bytes(content)
            (base := task.parent / "base.json").write_text(json.dumps({"services": {MAIN: main}}))
            # In a file, since in its environment a task's `LD_PRELOAD` or `DOCKER_HOST` would act.
            given = {**variables, "CONTEXT_DIR": str(home)}
            (ours := task.parent / "env").write_bytes(_env_file(given))
            # Ours come first so that `.env` can read them, and last so that they win.
            env_files = [ours, home / ".env", ours] if ".env" in self._contents else [ours]
            flags = ["-p", "task", f"--project-directory={home}", f"--file={base}"]
            flags += [f"--file={home / _NAME}", *(f"--env-file={each}" for each in env_files)]
            done = _run([*program, *flags, "config", "--format", "json"], home)
        self.blank = set(_BLANK.findall(done.stderr))
        if done.returncode:
            said = "\n".join(x for x in done.stderr.splitlines() if "level=warning" not in x)
            said = said.replace(f"{task}{os.sep}", "")
            said = _TOKEN.sub(lambda found: f"${{{bytes.fromhex(found[1]).decode()}}}", said)
            blank = f", in which {listed(sorted(self.blank))} came out empty" if self.blank else ""
            raise InvalidInput(
                f"Compose cannot read {COMPOSE_FILE}: {one_line(said, 400)}; mend the file{blank}"
            )
        return dict(_restored(json.loads(done.stdout), str(task)))

    def _take(self, name: str) -> bytes | None:
        source = self._bundle.get(name)
        if isinstance(source, Path):
            if not source.resolve().is_relative_to(self._folder.path.resolve()):
                raise InvalidInput(f"environment/{name} links out of the task; copy the file in")
            source = None if source.is_dir() else self._folder.files.read_bytes(source)
        if source is not None:
            self._contents[name] = source
        return source

    def _follow(self, name: str) -> None:
        if name in self._followed or (content := self._take(name)) is None:
            return
        self._followed.add(name)
        self._take(posixpath.join(posixpath.dirname(name), ".env"))
        try:
            references = references_in(name, content)
        except ComposeFileError as error:
            raise InvalidInput(error.reason) from None
        for key, path in references:
            # The folder that a path starts at depends on who included its file, so take each fit.
            end = posixpath.normpath(posixpath.join(path, ".env") if key == FOLDER else path)
            end = f"/{end}".casefold()  # As a disk may.
            for found in (each for each in self._bundle if f"/{each}".casefold().endswith(end)):
                (self._follow if key in ("include", "extends") else self._take)(found)


def _env_file(variables: Mapping[str, str]) -> bytes:
    lines = []
    for name, value in variables.items():
        value = re.sub("\0(.+?)\0", lambda m: f"skilldesk-secret-{m[1].encode().hex()}-end", value)
        value = re.sub(r'["\\$]', r"\\\g<0>", value).replace("\n", r"\n").replace("\r", r"\r")
        if re.fullmatch(r"[A-Za-z_]\w*", name, re.ASCII):
            lines.append(f'{name}="{value}"\n')
    return "".join(lines).encode(errors="replace")


def _restored(value: Any, task: str) -> Any:
    """Compose writes `$` twice, so that its output could be read again."""
    if isinstance(value, dict):
        return {key.replace("$$", "$"): _restored(each, task) for key, each in value.items()}
    if isinstance(value, list):
        return [_restored(each, task) for each in value]
    if not isinstance(value, str):
        return value
    if "\0" in value:
        raise InvalidInput(f"{COMPOSE_FILE} holds a NUL character; remove it")
    text = value.replace("$$", "$")
    if text.startswith(task):
        text = text.replace(task, TASK).replace(os.sep, "/")
    text = text.replace(os.path.dirname(task), f"{TASK}/..")
    return _TOKEN.sub(lambda found: marked(bytes.fromhex(found[1]).decode()), text)


def _own_variables() -> dict[str, str]:
    """Compose's own settings. With no PATH it can start no program, such as git."""
    env = {name: os.environ[name] for name in _FOR_WINDOWS if name in os.environ}
    return env | {
        "DOCKER_CONFIG": os.environ.get("DOCKER_CONFIG") or os.path.expanduser("~/.docker"),
        "COMPOSE_ENV_FILES": "",
        "COMPOSE_EXPERIMENTAL_GIT_REMOTE": "false",
        "COMPOSE_EXPERIMENTAL_OCI_REMOTE": "false",
    }


@cache
def _program(path: str) -> list[str]:
    for name, *words in (("docker-compose",), ("docker", "compose")):
        if found := shutil.which(name, path=path):
            done = _run([found, *words, "version", "--short"], None)
            if not done.returncode and not done.stdout.startswith("1."):  # Some builds say `dev`.
                return [found, *words]
    raise InvalidInput(
        f"reading {COMPOSE_FILE} takes Docker Compose 2 or newer; install it, so that "
        "`docker compose` or `docker-compose` runs (it needs no engine)"
    )


def _run(command: list[str], folder: Path | None) -> subprocess.CompletedProcess[str]:
    try:
        return subprocess.run(
            command,
            env=_own_variables(),
            cwd=folder,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            encoding="utf-8",
            errors="replace",
            timeout=_TIMEOUT_S,
            check=False,
        )
    except subprocess.TimeoutExpired:
        raise InvalidInput(f"Compose took over {_TIMEOUT_S} s on {COMPOSE_FILE}") from None
