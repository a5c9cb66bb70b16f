"""File access that prefers an editor's unsaved buffers to the disk, and some well-known names."""

import os
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import NamedTuple

HAS_MODES = os.name == "posix"  # Whether a file can be marked as executable.
RUNS_FOLDER = "evals-runs"
LABELS_FILE = "judge-labels.json"  # Not `labels.json`, which many skills have as data.
# Trigger files have no standard name. These are the usual ones; other JSON files are not read.
TRIGGER_FILES = (
    "trigger-evals.json",
    "trigger-eval.json",
    "trigger-queries.json",
    "trigger-cases.json",
    "trigger-eval-set.json",
    "description-evals.json",
    "eval_queries.json",
    "train_queries.json",
    "validation_queries.json",
)
SHARED_TRIGGER_FILE = "triggers.json"  # Other tools use this name too, so the content decides.
TRIGGER_NAMES = (*TRIGGER_FILES, SHARED_TRIGGER_FILE)
WEB_TASK_NAMES = ("v1.json", "v2.json", "tasks.json")  # In a folder that is named for a site.
# Of the scripts that an agent or a checker is likely to run in a sandbox.
SCRIPT_SUFFIXES = (".py", ".sh", ".bash", ".js", ".cjs", ".mjs", ".ts", ".rb", ".pl")
# Of any program, in lower case. Tests hold the pre-commit hook and the extension to this list.
CODE_SUFFIXES = (
    *SCRIPT_SUFFIXES,
    *(".zsh", ".ksh", ".fish", ".ps1", ".psm1", ".bat", ".cmd", ".mts", ".cts", ".php", ".lua"),
    *(".r", ".go", ".rs", ".swift", ".java", ".kts", ".cs"),
)


class Files(NamedTuple):
    buffers: Mapping[Path, str] = {}  # Keyed by absolute path.

    def exists(self, path: Path | str) -> bool:
        return os.path.exists(path) or (bool(self.buffers) and Path(path) in self.buffers)

    def read_bytes(self, path: Path) -> bytes:
        if path in self.buffers:
            return self.buffers[path].encode("utf-8", "replace")
        return path.read_bytes()


def is_labels_file(name: str) -> bool:
    """Or a draft of it, or a copy that an editor or a merge has left."""
    return "judge-labels" in (name := name.lower()) and ".json" in name


def is_env_file(name: str) -> bool:
    """Whether it is named as a file of variables, where keys are kept, and is no sample of one."""
    stem, _, kind = name.lower().partition(".env.")
    is_variant = not stem and kind not in ("", "example", "sample", "template", "dist")
    return is_variant or name.lower() in (".env", ".envrc")


def repository_root(path: Path) -> Path | None:
    """The nearest folder at or above `path` that holds `.git`."""
    folder = next(holders(path, ".git"), None)
    return None if folder is None else Path(folder)


def holders(path: Path, name: str) -> Iterator[str]:
    """The folders at or above `path` that hold `name`, the nearest first."""
    start = os.path.join(path, "")  # Strings are several times faster than `Path`.
    end, least = len(start), len(path.anchor)
    while end >= least and "\0" not in start:
        if os.access(start[:end] + name, os.F_OK):  # Unlike `exists`, it raises nothing inside.
            yield start[:end]
        end = start.rfind(os.sep, 0, end - 1) + 1 if end > least else -1


def leads_inside(folder: Path, path: Path) -> bool:
    try:
        return path.resolve().is_relative_to(folder.resolve())
    except (OSError, RuntimeError, ValueError):
        return False


def is_executable(path: Path) -> bool:
    return HAS_MODES and os.path.isfile(path) and bool(path.stat().st_mode & 0o111)


def ignores_case(path: Path | str) -> bool:
    """Whether the disk finds this entry in the other letter case too. Each folder may differ."""
    folder, name = os.path.split(path)
    return name != name.swapcase() and os.path.lexists(os.path.join(folder, name.swapcase()))


def as_on_disk(path: Path, start: Path = Path()) -> Path:
    """`start / path`, with each name of `path` in the letter case that it has on the disk."""
    spelt = start / path.anchor
    for name in path.parts[bool(path.anchor) :]:
        if ignores_case(spelt / name) and name not in (names := listing(spelt)):
            name = next((each for each in names if each.casefold() == name.casefold()), name)
        spelt /= name
    return spelt


def listing(folder: Path | str) -> list[str]:
    """The names in a folder, sorted. Empty if it cannot be read."""
    try:
        return sorted(os.listdir(folder))
    except (OSError, ValueError):
        return []
