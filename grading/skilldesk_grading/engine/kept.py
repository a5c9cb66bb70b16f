"""Keeps the skill that a run tested in the run's folder, and reads it back.

It is one JSON file, so nothing that looks for a SKILL.md finds it, and it can hold no link.
"""

import base64
import json
import os
from collections.abc import Sequence
from pathlib import Path, PurePath, PurePosixPath
from typing import Any

from skilldesk_grading.core.errors import InvalidInput
from skilldesk_grading.core.sandbox import MAX_OUTPUT_BYTES, File
from skilldesk_grading.core.tested import SkillVersion
from skilldesk_schemas.formats.bundle import MAX_FILES
from skilldesk_schemas.results.run import Run
from skilldesk_schemas.results.stored import DAMAGE, load_json

KEPT = "tested-skill.json"
_MAX_BYTES = 2 * MAX_OUTPUT_BYTES


class NotKept(InvalidInput):
    """The run has no version of its skill that can be used."""


def keep_skills(folder: Path, skills: Sequence[SkillVersion]) -> None:
    """Raises `OSError`. Past the limit, nothing is kept."""
    files = [file for skill in skills for file in (*skill.files, *skill.shared)]
    if not files or sum(len(file.content or b"") for file in files) > _MAX_BYTES:
        return
    entries = [
        skill._asdict() | {"files": _files_json(skill.files), "shared": _files_json(skill.shared)}
        for skill in skills
    ]
    text = json.dumps({"skills": entries}, indent=2, ensure_ascii=False) + "\n"
    if len(content := text.encode("utf-8", "backslashreplace")) <= _MAX_BYTES:
        (folder / KEPT).write_bytes(content)


def _files_json(files: Sequence[File]) -> dict[str, Any]:
    def entry(content: bytes, executable: bool) -> dict[str, Any]:
        try:
            return {"executable": executable, "text": content.decode()}
        except UnicodeDecodeError:
            return {"executable": executable, "base64": base64.b64encode(content).decode()}

    return {f.path: None if f.content is None else entry(f.content, f.executable) for f in files}


def has_kept_skills(run: Run) -> bool:
    return os.path.lexists(run.folder / KEPT)


def kept_skills(run: Run) -> tuple[SkillVersion, ...]:
    """Raises `NotKept`. The run may have come with a repository, so nothing in it is trusted."""
    path, limit = run.folder / KEPT, f"{_MAX_BYTES >> 20} MB"
    if not has_kept_skills(run):
        raise NotKept(
            f"run {run.id} did not keep its version of the skill: an older skilldesk made it, or "
            f"it had no skill, or one of over {limit}; choose a later run"
        )
    iteration = [p for p in path.parents[1:2] if p.name.startswith("iteration-")]
    try:
        if any(map(Path.is_symlink, (path, run.folder, *iteration))):
            raise ValueError("it lies behind a link")
        if path.stat().st_size > _MAX_BYTES:
            raise ValueError(f"over {limit}, the limit")
        return tuple(map(_version, load_json(path)["skills"]))
    except DAMAGE as error:
        raise NotKept(f"{path} is damaged ({error!r}); choose another run") from None


def _version(entry: Any) -> SkillVersion:
    own, shared = _files(entry["files"]), _files(entry["shared"])
    folder, place, root = _inside(entry["folder"]), entry["place"], entry["plugin_root"]
    if "/" in folder or not any(f.path == "SKILL.md" and f.content is not None for f in own):
        raise ValueError(f"{folder!r} is not a skill's folder")
    # Anywhere else, they could stand in for another skill's files.
    tree = place.partition("/")[0]
    if shared and not (tree[:1] == "." and all(f.path.startswith(f"{tree}/") for f in shared)):
        raise ValueError("a shared file lies outside its tree")
    where = place and _inside(place), _inside(root) if root else "", str(entry["task"])
    return SkillVersion(folder, own, str(entry["digest"]), shared, *where)


def _files(entries: Any) -> tuple[File, ...]:
    def file(name: str, entry: Any) -> File:
        if entry is None:
            return File(name, None)
        content = entry["text"].encode() if "text" in entry else base64.b64decode(entry["base64"])
        return File(name, content, bool(entry["executable"]))

    if len(entries) > 2 * MAX_FILES:
        raise ValueError(f"over {2 * MAX_FILES:,} files, the limit")
    files = tuple(file(_inside(name), entry) for name, entry in entries.items())
    folders = {str(folder) for name in entries for folder in PurePosixPath(name).parents}
    if clash := next((f for f in files if f.content is not None and f.path in folders), None):
        raise ValueError(f"{clash.path!r} is both a file and a folder")
    return files


def _inside(name: str) -> str:
    native = PurePath(name)  # On Windows, a backslash or a drive leads out too.
    parts = {*name.split("/"), *native.parts}
    if b"\0" in os.fsencode(name) or len(name) > 4096 or native.anchor or parts & {"", ".", ".."}:
        raise ValueError(f"{name[:200]!r} is outside the skill")
    return name
