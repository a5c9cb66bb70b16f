"""The other skills in a skills folder, by name."""

import os
import time
from collections import defaultdict
from functools import lru_cache
from pathlib import Path

from skilldesk_schemas.files import Files
from skilldesk_schemas.formats.skill import read_skill
from skilldesk_schemas.syntax.decode import load
from skilldesk_schemas.syntax.patterns import lazy
from skilldesk_server.lint.rules.skill.disk import names_in

# Reading a large folder anew for each of its skills would be quadratic, so its index is kept a
# while. A hit is always read again: an old index may be late with a finding, but is never wrong.
_LARGE = 24
_KEPT_SECONDS = 10
_NAME = lazy(r"""(?m)^["']?name["']?[ \t]*:\s+(?:[>|]-?\s+)?["']?([^\s"']+)""")


def is_in_category(skill: Path) -> bool:
    """Whether the skill is in a category folder, as `skills/documents/pdf/SKILL.md` is."""
    return skill.parts[-4:-3] == ("skills",) and skill.parts[-3] != "skills"


def other_skill_named(skill: Path, name: str, files: Files) -> Path | None:
    """The SKILL.md of another skill called `name`."""
    root = skill.parent.parent.parent if is_in_category(skill) else skill.parent.parent
    likely = [skill.parent.parent / name / "SKILL.md"]
    likely += [path for path in files.buffers if path.name == "SKILL.md" and _is_in(root, path)]
    if root.name == "skills":
        likely += _index(root).get(name, [])[:3]
    for path in likely:
        if _name_at(path, files) == name and os.path.realpath(path) != os.path.realpath(skill):
            return path
    return None


def _is_in(root: Path, skill: Path) -> bool:
    return root.name == "skills" and root in skill.parents[1:3]


def _index(root: Path) -> dict[str, list[Path]]:
    if _is_large(root):
        return _kept_index(root, int(time.monotonic() // _KEPT_SECONDS))
    return _read_index(root)


def _is_large(root: Path) -> bool:
    names = names_in(root)
    if len(names) > _LARGE:
        return True
    below = (names_in(os.path.join(root, name)) for name in names)
    return sum(1 if "SKILL.md" in each else len(each) for each in below) > _LARGE


@lru_cache(maxsize=8)
def _kept_index(root: Path, period: int) -> dict[str, list[Path]]:
    return _read_index(root)


def _read_index(root: Path) -> dict[str, list[Path]]:
    index, disk = defaultdict(list), Files()
    for top in (root / name for name in sorted(names_in(root))):
        is_skill = disk.exists(top / "SKILL.md")
        for folder in [top] if is_skill else [top / name for name in sorted(names_in(top))]:
            if name := _NAME.search(load(folder / "SKILL.md", disk).text):
                index[name[1]].append(folder / "SKILL.md")
    return index


def _name_at(path: Path, files: Files) -> str | None:
    return read_skill(load(path, files).text).name if files.exists(path) else None
