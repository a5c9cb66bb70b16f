"""`--mount`: what a folder of tools needs in order to work in a sandbox, and what it must hide."""

import hashlib
import os
import tempfile
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from shlex import quote

from skilldesk_grading.core.errors import InvalidInput
from skilldesk_grading.core.sandbox import SKILLS, WORKSPACE, Mount
from skilldesk_grading.core.text import last_words
from skilldesk_grading.sandbox.protocol import CONTROL, Sandbox
from skilldesk_schemas.files import (
    RUNS_FOLDER,
    SHARED_TRIGGER_FILE,
    TRIGGER_FILES,
    Files,
    is_env_file,
    is_labels_file,
)
from skilldesk_schemas.formats.bundle import RUN_ID
from skilldesk_schemas.formats.triggers import is_trigger_file

MAX_ENTRIES = 500_000
MAX_COPIED_BYTES = 1024**3  # Into each container.
MAX_HIDDEN = 200  # Each is a mount of its own.
SYSTEM = ("/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/libx32")
SOURCES = "/usr/src"  # Never shown with the system: it is where people keep projects.

_OURS = (WORKSPACE, SKILLS, CONTROL, "/proc", "/dev", "/sys", "/etc")
_PRIVATE = frozenset({RUNS_FOLDER, "evals.json", *TRIGGER_FILES, ".git", ".npmrc"})
_MAX_LINKS = 40
_TRY_S = 60

_IsSkill = Callable[[Path], bool]  # Whether a SKILL.md is a copy of the skill under test.


def mount_of(written: Path, secret: Sequence[Path], is_the_skill: _IsSkill) -> Mount:
    """`secret` is where the skill, its evals and its runs are. Raise `InvalidInput` if unfit."""
    if not written.is_dir():
        raise _refusal(written, "is no folder")
    links = dict(_links_to(written))
    folder = written.resolve()
    folders, python = [folder], folder / "bin" / "python"
    if is_venv := (folder / "pyvenv.cfg").is_file():
        if not python.is_file():
            raise _refusal(written, f"has lost its interpreter, {python}", "make it anew")
        for start in (python, *_home_of(folder)):
            links |= _links_to(start)
            folders += [path for path in _interpreter(start.resolve()) if path not in folders]
    for path in folders:
        _require_apart(written, path, secret, is_venv)
    folders = [path for path in folders if not any(up in folders for up in path.parents)]
    unused: set[Path] = set()
    if is_venv and _settings(folder).get("include-system-site-packages", "").lower() != "true":
        # The interpreter's own packages can be far larger than all the rest.
        libraries = (path for path in folders if path != folder)
        unused = {found for path in libraries for found in path.glob("py*/site-packages")}
    hidden, size, digest = _survey(written, folders, unused, is_the_skill)
    outside = (
        (str(link), target)
        for link, target in links.items()
        if not (_is_system(link) or any(map(link.is_relative_to, folders)))
    )
    programs = next((p for p in (folder / "bin", folder / ".bin") if p.is_dir()), None)
    return Mount(
        str(folder),
        str(programs or ""),
        tuple(map(str, folders)),
        tuple(outside),
        hidden,
        _version_of(folder) if is_venv else "",
        size,
        digest,
    )


def search_path(mounts: Sequence[Mount], rest: str) -> str:
    return ":".join([*(mount.programs for mount in mounts if mount.programs), rest])


async def fault_of(mount: Mount, sandbox: Sandbox) -> str | None:
    """Why its Python or its Node does not work in the sandbox, where the system may differ."""
    tries = {"python": "-c 'import sys; print(*sys.version_info[:2], sep=\".\")'", "node": "-v"}
    for name, arguments in tries.items():
        if mount.programs and os.path.isfile(program := f"{mount.programs}/{name}"):
            done = await sandbox.run(f"{quote(program)} {arguments}", timeout_s=_TRY_S)
            if done.exit_code != 0:
                return f"its {name} {done.ending}{last_words(done.stdout)}"
            if name == "python" and mount.python and mount.python not in done.stdout.split():
                return f"it is for Python {mount.python}, and finds {done.stdout.strip()} there"
    return None


def _is_system(path: Path) -> bool:
    return any(map(path.is_relative_to, SYSTEM)) and not path.is_relative_to(SOURCES)


def _refusal(
    written: Path, fault: str, remedy: str = "name a virtual environment or a Node install"
) -> InvalidInput:
    return InvalidInput(f"--mount {written} {fault}; {remedy}", ("mounts",))


def _settings(venv: Path) -> dict[str, str]:
    lines = (venv / "pyvenv.cfg").read_text("utf-8-sig", "replace").splitlines()
    return {key.strip(): value.strip() for key, _, value in (x.partition("=") for x in lines)}


def _version_of(venv: Path) -> str:
    settings = _settings(venv)
    return ".".join(settings.get("version", settings.get("version_info", "")).split(".")[:2])


def _home_of(venv: Path) -> list[Path]:
    """The interpreter that it was made from, whose library even a copy of that program needs."""
    home = Path(_settings(venv).get("home", ""))
    names = (f"python{_version_of(venv)}", "python3", "python") if home.is_absolute() else ()
    return [home / name for name in names if (home / name).is_file()][:1]


def _interpreter(program: Path) -> list[Path]:
    """Not the whole folder above `bin`, which may be the user's home."""
    if program.parent in map(Path, ("/usr/bin", "/bin", "/usr/local/bin")):
        return []
    libraries = (program.parent.parent / name for name in ("lib", "lib64"))
    return [program, *(p for p in libraries if not p.is_symlink() and any(p.glob("py*/os.py")))]


def _links_to(path: Path) -> Iterator[tuple[Path, str]]:
    """Each link that the system follows on the way to `path`, with its target."""
    reached, pending = Path("/"), list(reversed(path.parts))
    for _ in range(_MAX_LINKS):
        while pending and not (step := Path(os.path.normpath(reached / pending[-1]))).is_symlink():
            reached = step
            pending.pop()
        if not pending:
            return
        target = os.readlink(step)
        if str(step) in ("/home", "/tmp") and pending[1:]:  # A sandbox has real ones of its own.
            yield step / pending[-2], str(step.resolve() / pending[-2])
        else:
            yield step, target
        pending[-1:] = reversed(Path(target).parts)


def _require_apart(written: Path, lent: Path, secret: Sequence[Path], is_venv: bool) -> None:
    if ":" in str(lent):
        raise _refusal(written, "has a `:` in its path, which PATH cannot hold", "move it")
    for place in (*(path.resolve() for path in secret), Path.home().resolve()):
        if place.is_relative_to(lent):
            raise _refusal(written, f"would show the agent {place}")
        is_part = place in lent.parents and place != Path.home().resolve()
        if is_part and not (is_venv or "node_modules" in lent.parts):  # No skill ships either.
            raise _refusal(written, f"is part of {place}, which the agent may not see")
    # Other trials' sandboxes are in the temporary folder.
    taken = (*map(Path, (*_OURS, *SYSTEM, "/home/agent", "/tmp")), Path(tempfile.gettempdir()))
    if any(map(lent.is_relative_to, _OURS)) or any(p.resolve().is_relative_to(lent) for p in taken):
        fault = f"would lend {lent}, where the sandbox has a folder of its own"
        raise _refusal(written, fault, "keep the tools in another folder")


def _survey(
    written: Path, folders: list[Path], unused: set[Path], is_the_skill: _IsSkill
) -> tuple[tuple[str, ...], int, str]:
    """What to hide in the folders, the size of the rest, and a digest that follows its packages."""
    hidden, digest, count, size = [], hashlib.sha256(), 0, 0
    for parent, names, files in (step for folder in folders for step in os.walk(folder)):
        if (count := count + len(names) + len(files)) > MAX_ENTRIES:
            raise _refusal(written, f"holds over {MAX_ENTRIES:,} files, the limit")
        skill = next((name for name in files if name.lower() == "skill.md"), None)
        is_suite = "evals.json" in files and "evals" in Path(parent).parts[-2:]
        if is_suite or Path(parent) in unused or (skill and is_the_skill(Path(parent, skill))):
            if Path(parent) in folders:
                raise _refusal(written, "is a copy of the skill, or a folder of evals")
            hidden.append(parent)
            names.clear()
            continue
        private = {n for n in (*names, *files) if n in _PRIVATE or RUN_ID.fullmatch(n)}
        private.update(filter(is_labels_file, files), filter(is_env_file, (*names, *files)))
        if SHARED_TRIGGER_FILE in files and is_trigger_file(
            Path(parent, SHARED_TRIGGER_FILE), Files()
        ):
            private.add(SHARED_TRIGGER_FILE)
        private |= {"evals"}.intersection(names if skill else ())
        paths = (os.path.join(parent, name) for name in sorted(private))
        hidden += [path for path in paths if not os.path.islink(path)]
        names[:] = sorted(set(names) - private - {"__pycache__"})
        for name in sorted(files):
            state = os.lstat(path := os.path.join(parent, name))
            size += state.st_size
            digest.update(os.fsencode(f"{path}\0{state.st_size} {state.st_mtime_ns}\0"))
    if len(hidden) > MAX_HIDDEN:
        fault = f"holds over {MAX_HIDDEN} evals, repositories and `.env` files to hide, the limit"
        raise _refusal(written, fault)
    return tuple(hidden), size, digest.hexdigest()
