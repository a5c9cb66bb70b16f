"""Which file defines a task: Harbor's task.toml, or BenchFlow's task.md.

Discovery asks this of every folder, so it loads no parser.
"""

import os
from pathlib import Path

from skilldesk_schemas.files import RUNS_FOLDER, Files
from skilldesk_schemas.syntax.decode import load
from skilldesk_schemas.syntax.patterns import lazy

TASK_TOML, TASK_MD = "task.toml", "task.md"
TASK_FILES = (TASK_MD, TASK_TOML)
BENCHFLOW_FOLDERS = {"tests": "verifier", "solution": "oracle"}  # By Harbor's name.
BENCHFLOW_SCRIPTS = ("verifier/test.sh", "verifier/verifier.md", "oracle/solve.sh")
GOLD = ("tests", "solution", "task.json", "meta.json", "reference", "oracle.py")
PRIVATE = (*GOLD, "task.toml", "steps", "evals", RUNS_FOLDER)  # The agent sees none of them.

_FRONT_MATTER = lazy(r"(?ms)\s*---[ \t]*$(.*?)(?:^---|\Z)")
_KEY = lazy(r"""(?m)^["']?(\w+)["']?[ \t]*:""")
_PACKAGE = lazy(r"(?m)^task:\s+name: *[\w.-]+/[\w.-]+\s")
_OWN_KEYS = {"schema_version", "sandbox", "verifier", "oracle", "benchflow", "scenes"}


def task_file_in(folder: Path, files: Files) -> Path | None:
    """Where a folder has both, task.md counts, as in BenchFlow."""
    if is_task_md(folder / TASK_MD, files):
        return folder / TASK_MD
    return folder / TASK_TOML if files.exists(folder / TASK_TOML) else None


def is_task_md(path: Path, files: Files) -> bool:
    """Notes and pages have this name too, so its keys or its neighbours must vouch for it."""
    if not files.exists(path) or os.path.isdir(path):
        return False

    def has(*names: str) -> bool:
        return any(files.exists(path.parent / name) for name in names)

    if has("environment") and has(*BENCHFLOW_SCRIPTS) and not has(TASK_TOML):
        return True  # However broken it is.
    if not (front := _FRONT_MATTER.match(load(path, files).text.replace("\r", "\n"))):
        return False
    own = len(_OWN_KEYS.intersection(_KEY.findall(front[1]))) + bool(_PACKAGE.search(front[1]))
    if own and has("environment", TASK_TOML, "tests/test.sh", *BENCHFLOW_SCRIPTS):
        return True
    is_laid_out = has(*BENCHFLOW_SCRIPTS) or (has("environment") and has("tests/test.sh"))
    if is_laid_out and not has(TASK_TOML):
        return True
    above = Path(os.path.abspath(path)).parents[:3]
    return own > 1 and not any(files.exists(folder / "SKILL.md") for folder in above)
