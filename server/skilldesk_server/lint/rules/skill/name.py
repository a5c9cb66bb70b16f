"""The rules for `name`: the open spec's, each client's, and that no skill nearby has it too."""

import os
import re
import time
from collections import defaultdict
from collections.abc import Iterator
from functools import lru_cache
from pathlib import Path
from unicodedata import normalize

from skilldesk_schemas.files import Files, as_on_disk
from skilldesk_schemas.formats.skill import Skill, read_skill
from skilldesk_schemas.syntax.decode import load
from skilldesk_schemas.syntax.nodes import Fix, Span, replace
from skilldesk_schemas.syntax.patterns import lazy
from skilldesk_schemas.syntax.yaml_text import scalar
from skilldesk_server.lint.finding import Severity
from skilldesk_server.lint.rule import Hit, LintFile, rule
from skilldesk_server.lint.rules.skill.clients import Field, client_of, text_of
from skilldesk_server.lint.rules.skill.disk import names_in
from skilldesk_server.lint.rules.skill.safety import quotable
from skilldesk_server.lint.targets.clients import DROP, DROP_ONE, Client

MAX_NAME_CHARS = 64

# Reading a large folder anew for each of its skills would be quadratic, so its index is kept a
# while. A hit is always read again: an old index may be late with a finding, but is never wrong.
_LARGE = 24
_KEPT_SECONDS = 10
_NAME = lazy(r"""(?m)^["']?name["']?[ \t]*:\s+(?:[>|]-?\s+)?["']?([^\s"']+)""")


@rule("name-format", Severity.ERROR)
def name_format(file: LintFile[Skill]) -> Iterator[Hit]:
    """`name` is not 1 to 64 lowercase letters, digits and single inner hyphens.

    Write `pdf-tools`, not `PDF_Tools`. For the open spec, letters of any script count, after NFKC
    normalisation; several clients want ASCII. For a target that loads the skill all the same,
    this is not an error.
    """
    name, client = _name(file), client_of(file)
    if name is None or not (faults := _faults(name.value, client)):
        return
    message = f"`name` {' and '.join(faults)}"
    severity = client.malformed_name
    folder = _folder(file)
    better = folder if folder and not _faults(folder, client) else _slug(name.value)
    if not better or _faults(better, client):
        yield Hit(name.node.span, message, severity=severity)
        return
    also = " and rename the folder to match" if folder not in (None, better) else ""
    message = f"{message}; write `{quotable(better, MAX_NAME_CHARS)}`{also}"
    yield Hit(name.node.span, message, _rename(name, better), severity)


@rule("name-mismatch", Severity.ERROR)
def name_mismatch(file: LintFile[Skill]) -> Iterator[Hit]:
    """`name` differs from the folder that holds the skill.

    Some clients refuse such a skill. In `pdf/SKILL.md`, write `name: pdf`. A skill at the root of
    a repository is exempt, since a clone can have any name. In a folder named `template`, which is
    there to be copied, this is only `info`.
    """
    name, folder, client = _name(file), _folder(file), client_of(file)
    if name is None or folder is None or folder == name.value:
        return
    if _faults(name.value, client) or _other_skill_named(file.path, name.value, file.files):
        return  # These have rules of their own: one mistake, one finding.
    message = f"`{quotable(name.value, MAX_NAME_CHARS)}` does not match the folder `{folder}`"
    fix = None if _faults(folder, client) else _rename(name, folder)
    remedy = "rename one of them" if fix else "rename the folder"
    is_template = not file.target and folder.strip("_.").lower() in ("template", "templates")
    severity = Severity.INFO if is_template else client.mismatched_name
    yield Hit(name.node.span, f"{message}; {remedy}", fix, severity)


@rule("duplicate-name", Severity.ERROR)
def duplicate_name(file: LintFile[Skill]) -> Iterator[Hit]:
    """Another skill in the same skills folder has this `name`, so a client offers only one.

    It often comes from copying a skill's folder. The finding is on the skill whose folder has
    another name, and is an error where the target drops either. Between category folders, such as
    `skills/a/pdf` and `skills/b/pdf`, it is `info`: they may never be installed together.
    """
    name, folder, client = _name(file), _folder(file), client_of(file)
    if name is None or folder is None or _faults(name.value, client):
        return
    is_at_home = folder == name.value
    if is_at_home and not _is_in_category(file.path):
        return  # The other skill is the misnamed one. Not searching keeps this quick.
    other = _other_skill_named(file.path, name.value, file.files)
    if other is None:
        return
    where = Path(os.path.relpath(other, file.path.parent)).as_posix()
    message = f"`{where}` has this name too, and a client offers only one; rename one of them"
    if is_at_home:
        if other.parent.parent != file.path.parent.parent:
            yield Hit(name.node.span, message, severity=Severity.INFO)
        return
    fix = None if _faults(folder, client) else _rename(name, folder)
    if client.loader and client.loader.unique_names:
        yield Hit(name.node.span, message, fix, effect=DROP_ONE)
        return
    refused = client.mismatched_name == Severity.ERROR
    yield Hit(name.node.span, message, fix, None if refused else Severity.WARNING)


@rule("reserved-name", Severity.ERROR)
def reserved_name(file: LintFile[Skill]) -> Iterator[Hit]:
    """The target keeps this name for itself.

    The Claude API refuses a `name` that contains `claude` or `anthropic`. Claude Code does not
    load a folder called `synced`, nor `anthropic-skills` outside a plugin.
    """
    name, folder = _name(file), file.path.parent.name
    span = name.node.span if name else Span(0, 0)
    if file.target == "claude-api":
        if name and (word := re.search("claude|anthropic", name.value.lower())):
            yield Hit(span, f"The word `{word[0]}` is reserved; rename the skill")
    elif file.target == "claude-code":
        is_installed = ".claude" in file.path.parts[-4:]
        if folder.lower() == "synced" or (
            is_installed and folder.partition(":")[0] == "anthropic-skills"
        ):
            yield Hit(span, f"The folder name `{folder}` is reserved; rename it", effect=DROP)


def _name(file: LintFile[Skill]) -> Field | None:
    field = text_of(file, "name")
    if field is None or not field.value.strip():
        return None
    name = field.value.strip()
    return Field(name if client_of(file).ascii_name else normalize("NFKC", name), field.node)


def _folder(file: LintFile[Skill]) -> str | None:
    folder = file.path.parent
    return None if file.files.exists(folder / ".git") else normalize("NFKC", folder.name)


def _faults(name: str, client: Client) -> list[str]:
    strays = dict.fromkeys(char for char in name if char != "-" and not char.isalnum())
    shown = ", ".join(map(_show, list(strays)[:5]))
    too_long = f"has {len(name):,} characters (the limit is {MAX_NAME_CHARS})"
    faults = {
        too_long: len(name) > MAX_NAME_CHARS,
        "must be lowercase": name != name.lower(),
        "must not begin or end with `-`": name != name.strip("-"),
        "must not contain `--`": "--" in name,
        f"may hold only letters, digits and `-` (not {shown})": bool(strays),
        "must be ASCII": client.ascii_name and not (strays or name.isascii()),
    }
    return [fault for fault, holds in faults.items() if holds]


def _show(char: str) -> str:
    if char == " ":
        return "spaces"
    # Beyond ASCII, the culprit is often invisible or looks just like a hyphen.
    return f"`{char}`" if char.isascii() and char.isprintable() else f"U+{ord(char):04X}"


def _slug(name: str) -> str:
    return re.sub(r"[\W_]+", "-", name.lower()).strip("-")


def _rename(name: Field, to: str) -> Fix:
    # Unsafe, because users call the skill by this name.
    return replace(f"Rename to `{to}`", *name.node.span, scalar(to), safe=False)


def _is_in_category(skill: Path) -> bool:
    """Whether the skill is in a category folder, as `skills/documents/pdf/SKILL.md` is."""
    return skill.parts[-4:-3] == ("skills",) and skill.parts[-3] != "skills"


def _other_skill_named(skill: Path, name: str, files: Files) -> Path | None:
    """The SKILL.md of another skill called `name`."""
    root = skill.parent.parent.parent if _is_in_category(skill) else skill.parent.parent
    likely = [skill.parent.parent / name / "SKILL.md"]
    likely += [path for path in files.buffers if path.name == "SKILL.md" and _is_in(root, path)]
    if root.name == "skills":
        likely += _index(root).get(name, [])[:3]
    for path in likely:
        if _name_at(path, files) == name and path != skill and _real(path) != _real(skill):
            return path
    return None


def _real(path: Path) -> Path:
    return as_on_disk(Path(os.path.realpath(path)))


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
