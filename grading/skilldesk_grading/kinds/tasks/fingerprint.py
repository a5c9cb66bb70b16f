"""Digests of what a task's result depends on. The editor calls this, so it stays light."""

from pathlib import Path

from skilldesk_grading.kinds.tasks.folder import TaskFolder
from skilldesk_schemas.files import Files
from skilldesk_schemas.formats.fingerprint import Fingerprint, bundle_digest, value_digest
from skilldesk_schemas.formats.fixtures import FixtureError
from skilldesk_schemas.formats.task import read_task
from skilldesk_schemas.formats.task_tgt import read_tgt
from skilldesk_schemas.syntax.decode import load

_NOTES = ("metadata", "task", "source")
_SKILLS = "environment/skills/"


def task_fingerprint(task_toml: Path, files: Files) -> Fingerprint:
    """Of task.toml's settings, the other files, and the skills. Never raises."""
    root = read_task(load(task_toml, files).text).root
    settings = root.plain() if root else {}
    settings = {key: value for key, value in settings.items() if key not in _NOTES}
    if tgt := read_tgt(root):
        settings["metadata"] = [node and node.scalar for node in tgt]
    case = value_digest(settings)
    try:
        rest = TaskFolder(task_toml.parent, files).whole()
        for name in (task_toml.name, "README.md"):
            rest.pop(name, None)
        skills = {name: rest.pop(name) for name in list(rest) if name.startswith(_SKILLS)}
        return Fingerprint(case, bundle_digest(rest, files), bundle_digest(skills, files))
    except (FixtureError, OSError):
        return Fingerprint(case, "", "")
