"""Reads skills and fixtures into memory, so that a run is untouched by later edits."""

import os
import re
from dataclasses import replace
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from skilldesk_grading.core.errors import InvalidInput
from skilldesk_grading.core.options import Options
from skilldesk_grading.core.sandbox import MAX_OUTPUT_BYTES, File
from skilldesk_grading.core.trial import Plugin, SkillCopy
from skilldesk_schemas.files import Files
from skilldesk_schemas.formats.bundle import (
    Bundle,
    plugin_bundle,
    plugin_manifest,
    plugin_root,
    skill_bundle,
)
from skilldesk_schemas.formats.fingerprint import bundle_digest
from skilldesk_schemas.formats.fixtures import FixtureError
from skilldesk_schemas.formats.skill import Skill, read_skill
from skilldesk_schemas.results.traits import traits_of
from skilldesk_schemas.syntax.decode import load

_SCRIPT = re.compile(r"(scripts|bin)/.+\.(py|sh|bash|[cm]?js|ts|rb|pl)")
_SHELL_BLOCK = re.compile(r"^\s*(```|~~~)(bash|sh|shell|zsh|!)\s*$", re.MULTILINE)


class StagedSkill(NamedTuple):
    copy: SkillCopy
    digest: str
    shell_reason: str | None  # Why it cannot be tried without a shell.


class Stager:
    """Reads each file once, however many trials hold it."""

    def __init__(self, files: Files, options: Options | None = None) -> None:
        self.files = files
        self._plugins = (
            options is not None and traits_of(options.agent).loads_plugins and not options.login
        )
        self._plugin_files: dict[Path, tuple[File, ...]] = {}
        self._contents: dict[Path, bytes] = {}

    def stage(self, bundle: Bundle) -> tuple[File, ...]:
        on_disk = [s for s in bundle.values() if isinstance(s, Path) and s.is_file()]
        if sum(path.stat().st_size for path in on_disk) > MAX_OUTPUT_BYTES:
            largest = max(on_disk, key=lambda path: path.stat().st_size)
            raise InvalidInput(
                f"a trial's files come to over {MAX_OUTPUT_BYTES >> 20} MB, the limit; "
                f"the largest is {largest}"
            )
        return tuple(self._file(name, source) for name, source in bundle.items())

    def _file(self, name: str, source: Path | bytes) -> File:
        if isinstance(source, bytes):
            return File(name, source)
        if source.is_dir():
            return File(name, None)
        if source not in self._contents:
            self._contents[source] = self.files.read_bytes(source)
        content = self._contents[source]
        # Windows has no executable bit, and Git and archives often lose it.
        runnable = content.startswith(b"#!") or (os.name == "posix" and os.access(source, os.X_OK))
        return File(name, content, runnable)

    def skill(self, path: Path, boundary: Path, attach: str) -> StagedSkill:
        source = load(path, self.files)
        if source.problem:
            raise InvalidInput(f"{path}: {source.problem.message}")
        skill, folder = read_skill(source.text), path.parent
        try:
            bundle = skill_bundle(folder, boundary, self.files)
            staged, digest = self.stage(bundle), bundle_digest(bundle, self.files)
            plugin = self._plugin(folder, boundary) if self._plugins else None
        except (FixtureError, OSError) as error:
            raise InvalidInput(f"cannot copy the skill at {folder}: {error}") from None
        # Without a description, Claude Code lists the body's first line.
        first_line = next(filter(str.strip, skill.body.splitlines()), "")
        copy = SkillCopy(
            name=(skill.name or "").strip() or folder.name,
            folder=folder.name,
            description=(skill.description or "").strip() or first_line,
            body=skill.body,
            files=tuple(f._replace(path="SKILL.md") if f.path == path.name else f for f in staged),
            inline=attach == "inline" or (attach == "auto" and not skill.model_invocable),
            plugin=plugin,
            has_paths=bool(skill.frontmatter and skill.frontmatter.get("paths")),
        )
        return StagedSkill(copy, digest, _shell_reason(skill, staged))

    def _plugin(self, folder: Path, boundary: Path) -> Plugin | None:
        if (root := plugin_root(folder, boundary, self.files)) is None:
            return None
        if root not in self._plugin_files:
            self._plugin_files[root] = self.stage(plugin_bundle(root, boundary))
        name = str(plugin_manifest(root, self.files).get("name") or root.name)
        return Plugin(name, self._plugin_files[root], folder.relative_to(root).as_posix())


def without_in_plugin(skill: SkillCopy, plugin: Plugin | None, path: str) -> SkillCopy:
    """If the skill is part of `plugin`, it no longer brings `path` of that plugin's own skill."""
    if not (plugin and skill.plugin and skill.plugin.name == plugin.name):
        return skill
    place = PurePosixPath(plugin.skill_path, path)
    kept = (f for f in skill.plugin.files if not PurePosixPath(f.path).is_relative_to(place))
    return replace(skill, plugin=replace(skill.plugin, files=tuple(kept)))


def _shell_reason(skill: Skill, files: tuple[File, ...]) -> str | None:
    if script := next((file.path for file in files if _SCRIPT.fullmatch(file.path)), None):
        return f"it bundles {script}"
    tools = skill.frontmatter.get("allowed-tools") if skill.frontmatter else None
    if tools and re.search(r"\bBash\b", str(tools.plain())):
        return "its `allowed-tools` names Bash"
    return "it gives shell commands to run" if _SHELL_BLOCK.search(skill.body) else None
