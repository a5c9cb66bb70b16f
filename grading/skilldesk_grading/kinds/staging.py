"""Reads skills and fixtures into memory, so that a run is untouched by later edits."""

import posixpath
import re
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path, PurePosixPath
from types import MappingProxyType
from typing import NamedTuple

from skilldesk_grading.core.errors import InvalidInput
from skilldesk_grading.core.options import Options
from skilldesk_grading.core.sandbox import MAX_OUTPUT_BYTES, File
from skilldesk_grading.core.tested import SkillVersion
from skilldesk_grading.core.text import one_line
from skilldesk_grading.core.trial import Plugin, SharedFiles, SkillCopy
from skilldesk_schemas.files import HAS_MODES, SCRIPT_SUFFIXES, Files, is_executable
from skilldesk_schemas.formats.bundle import (
    Bundle,
    plugin_bundle,
    plugin_manifest,
    plugin_root,
    skill_bundle,
)
from skilldesk_schemas.formats.claude_code import (
    INJECTED,
    argument_names,
    listed_description,
    when_to_use,
)
from skilldesk_schemas.formats.fingerprint import skill_digest
from skilldesk_schemas.formats.fixtures import FixtureError
from skilldesk_schemas.formats.shared import Shared, shared_files
from skilldesk_schemas.formats.skill import Skill, read_skill
from skilldesk_schemas.syntax.decode import load

_SCRIPT = re.compile(f"(scripts|bin)/.+({'|'.join(map(re.escape, SCRIPT_SUFFIXES))})")
_SHELL_BLOCK = re.compile(r"^\s*(```|~~~)(bash|sh|shell|zsh|!)\s*$", re.MULTILINE)
_TREE = ".repo"  # Within the skills folder. No skill's name begins with a dot.
_TELLING = 40  # Characters of a body that no other file holds by chance.


class StagedSkill(NamedTuple):
    copy: SkillCopy
    digest: str
    shell_reason: str | None  # Why it cannot be tried without a shell.
    user_invocable: bool = True
    shared: SharedFiles | None = None
    left_out: Mapping[str, str] = MappingProxyType({})  # As in `Shared`.
    root: Path | None = None  # On the disk, of the shared files.


class Stager:
    """Reads each file once, however many trials hold it."""

    def __init__(self, files: Files, options: Options | None = None) -> None:
        self.files = files
        self._plugins = options is not None and options.loads_plugins
        self._plugin_bundles: dict[Path, Bundle] = {}
        self._contents: dict[Path, bytes] = {}
        self._trees: dict[Path, str] = {}

    def stage(self, bundle: Bundle, *, keep_modes: bool = False) -> tuple[File, ...]:
        on_disk = [s for s in bundle.values() if isinstance(s, Path) and s.is_file()]
        if sum(path.stat().st_size for path in on_disk) > MAX_OUTPUT_BYTES:
            largest = max(on_disk, key=lambda path: path.stat().st_size)
            raise InvalidInput(
                f"a trial's files come to over {MAX_OUTPUT_BYTES >> 20} MB, the limit; "
                f"the largest is {largest}"
            )
        return tuple(self._file(name, source, keep_modes) for name, source in bundle.items())

    def _file(self, name: str, source: Path | bytes, keep_mode: bool) -> File:
        if isinstance(source, bytes):
            return File(name, source)
        if source.is_dir():
            return File(name, None)
        if source not in self._contents:
            self._contents[source] = self.files.read_bytes(source)
        content = self._contents[source]
        # Windows has no executable bit. A case's files may have lost theirs, but a skill's
        # reach its users as they are.
        is_script = content.startswith(b"#!") and not (keep_mode and HAS_MODES)
        return File(name, content, is_script or is_executable(source))

    def skill(
        self, path: Path, boundary: Path, attach: str, under_test: Path | None = None
    ) -> StagedSkill:
        """Given the folder of the skill `under_test`, it comes with what it uses around it."""
        source = load(path, self.files)
        if source.problem:
            raise InvalidInput(f"{path}: {source.problem.message}")
        skill, folder = read_skill(source.text), path.parent
        try:
            bundle = skill_bundle(folder, boundary, self.files)
            staged = self.stage(bundle, keep_modes=True)
            plugin, in_plugin = self._plugin(folder, boundary)
            found = None
            if under_test:
                found = shared_files(folder, bundle, boundary, self.files, under_test)
            digest = skill_digest(bundle, found, in_plugin, self.files)
            around = self.stage(found.files, keep_modes=True) if found else ()
        except (FixtureError, OSError) as error:
            raise InvalidInput(f"cannot copy the skill at {folder}: {error}") from None
        # A disk that ignores case finds `SKILL.md`, whatever the file is called.
        own = path.name if path.name in bundle else next(filter(_is_skill_file, bundle), None)
        named = tuple(f._replace(path="SKILL.md") if f.path == own else f for f in staged)
        alone = _alone(skill, folder.name, named, digest, attach, plugin)
        return self._in_tree(alone, found, around) if found else alone

    def _in_tree(self, skill: StagedSkill, found: Shared, around: tuple[File, ...]) -> StagedSkill:
        """The sandbox repeats the repository's layout, so that every relative path holds."""
        copy = skill.copy
        tree = self._trees.setdefault(found.root, f"{_TREE}{len(self._trees) or ''}")
        skill = skill._replace(left_out=found.left_out, root=found.root)
        # A plugin's command may repeat the skill, and would teach the baseline.
        body = _evened(copy.body.strip().encode(errors="replace"))
        around = tuple(
            f for f in around if len(body) < _TELLING or body not in _evened(f.content or b"")
        )
        if not around:
            is_root = found.plugin == found.place
            return skill._replace(copy=replace(copy, plugin_root=copy.folder if is_root else ""))
        place = posixpath.normpath(f"{tree}/{found.place}/../{copy.folder}")
        root = posixpath.normpath(f"{tree}/{found.plugin}") if found.plugin else ""
        files = tuple(file._replace(path=f"{tree}/{file.path}") for file in around)
        return skill._replace(
            copy=replace(
                copy, place=place, plugin_root=place if found.plugin == found.place else root
            ),
            shared=SharedFiles(files, place, 0 if copy.plugin else _levels(files, place)),
            shell_reason=skill.shell_reason or _runs_shared(copy.body, around),
        )

    def _plugin(self, folder: Path, boundary: Path) -> tuple[Plugin | None, Bundle | None]:
        if not self._plugins or (root := plugin_root(folder, boundary, self.files)) is None:
            return None, None
        if root not in self._plugin_bundles:
            self._plugin_bundles[root] = plugin_bundle(root, boundary)
        bundle = self._plugin_bundles[root]
        name = str(plugin_manifest(root, self.files).get("name") or root.name)
        files = self.stage(bundle, keep_modes=True)
        return Plugin(name, files, folder.relative_to(root).as_posix()), bundle


def restaged(version: SkillVersion, attach: str) -> StagedSkill:
    """A skill that is held in memory, as `Stager.skill` would give it, but with no plugin."""
    content = next(file.content for file in version.files if file.path == "SKILL.md") or b""
    skill = read_skill(content.decode("utf-8-sig", "replace"))
    alone = _alone(skill, version.folder, version.files, version.digest, attach, None)
    around, place = version.shared, version.place
    return alone._replace(
        copy=replace(alone.copy, place=place, plugin_root=version.plugin_root),
        shared=SharedFiles(around, place, _levels(around, place)) if around else None,
        shell_reason=alone.shell_reason or _runs_shared(skill.body, around),
    )


def _alone(
    skill: Skill,
    folder: str,
    files: tuple[File, ...],
    digest: str,
    attach: str,
    plugin: Plugin | None,
) -> StagedSkill:
    copy = SkillCopy(
        name=(skill.name or "").strip() or folder,
        folder=folder,
        description=listed_description(skill),
        body=skill.body,
        files=files,
        inline=attach == "inline" or (attach == "auto" and not skill.model_invocable),
        plugin=plugin,
        has_paths=bool(skill.frontmatter and skill.frontmatter.get("paths")),
        when_to_use=when_to_use(skill),
        argument_names=argument_names(skill),
    )
    hidden = skill.frontmatter.get("user-invocable") if skill.frontmatter else None
    invocable = not (hidden and str(hidden.scalar).lower() == "false")
    return StagedSkill(copy, digest, _shell_reason(skill, files), invocable)


def _levels(files: tuple[File, ...], place: str) -> int:
    return max(posixpath.relpath(f"/{f.path}", f"/{place}").split("/").count("..") for f in files)


def _is_skill_file(name: str) -> bool:
    return name.lower() == "skill.md"


def _evened(content: bytes) -> bytes:
    return content.replace(b"\r\n", b"\n")


def _runs_shared(body: str, files: tuple[File, ...]) -> str | None:
    scripts = (f.path for f in files if f.executable or _SCRIPT.search(f.path))
    return next((f"it runs {path}" for path in scripts if posixpath.basename(path) in body), None)


def without_in_plugin(skill: SkillCopy, plugin: Plugin | None, path: str) -> SkillCopy:
    """If the skill is part of `plugin`, it no longer brings `path` of that plugin's own skill."""
    if not (plugin and skill.plugin and skill.plugin.name == plugin.name):
        return skill
    place = PurePosixPath(plugin.skill_path, path)
    kept = (f for f in skill.plugin.files if not PurePosixPath(f.path).is_relative_to(place))
    return replace(skill, plugin=replace(skill.plugin, files=tuple(kept)))


def _shell_reason(skill: Skill, files: tuple[File, ...]) -> str | None:
    if injected := INJECTED.search(skill.body):
        return f"it injects the command `{one_line(injected[injected.lastindex or 0], 60)}`"
    if script := next((file.path for file in files if _SCRIPT.fullmatch(file.path)), None):
        return f"it bundles {script}"
    tools = skill.frontmatter.get("allowed-tools") if skill.frontmatter else None
    if tools and re.search(r"\bBash\b", str(tools.plain())):
        return "its `allowed-tools` names Bash"
    return "it gives shell commands to run" if _SHELL_BLOCK.search(skill.body) else None
