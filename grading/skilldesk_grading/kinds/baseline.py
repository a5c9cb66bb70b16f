"""An older version of a skill, taken from Git without touching the working tree."""

import os
import posixpath
import tempfile
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from skilldesk_grading.core.errors import InvalidInput
from skilldesk_grading.core.options import Options
from skilldesk_grading.engine.kept import NotKept, kept_skills
from skilldesk_grading.kinds.committed import EXECUTABLE, LINK, Commit, Entry
from skilldesk_grading.kinds.git import SUBMODULE, Git
from skilldesk_grading.kinds.staging import StagedSkill, Stager, restaged
from skilldesk_schemas.files import Files, listing
from skilldesk_schemas.formats.bundle import PLUGIN_MANIFEST, skill_bundle
from skilldesk_schemas.formats.fixtures import FixtureError
from skilldesk_schemas.formats.layout import skill_file_in
from skilldesk_schemas.formats.shared import shared_files
from skilldesk_schemas.results.run import Run


class NewSkill(InvalidInput):
    """The ref has no version of the skill."""


class _Checkout:
    """A commit's files in a scratch folder. Each is empty until it is found to be needed."""

    def __init__(self, ref: str, folder: Path, scratch: Path) -> None:
        self._git = git = Git(folder, "baseline", ref).at_top()
        self.root = scratch / (git.folder.name or "repository")
        self.skill = self._inside(folder.resolve())
        (self.root / ".git").mkdir(parents=True)
        commit = Commit(git, git.commit(), self.root / ".git" / "index")
        self.index = commit.index  # So that no pattern hides a file which the commit holds.
        self._blobs = {
            self._inside(entry.path): entry
            for entry in commit.entries()
            if entry.path.is_relative_to(git.folder) and ".git" not in Path(entry.name).parts
        }
        self._empty: set[Path] = set()
        self._left = dict(self._blobs)

    def _inside(self, path: Path) -> Path:
        return self.root / path.relative_to(self._git.folder)

    def make(self, under: Path) -> None:
        made = {path: blob for path, blob in self._left.items() if path.is_relative_to(under)}
        self._left = {path: blob for path, blob in self._left.items() if path not in made}
        links = [path for path, entry in made.items() if entry.mode == LINK]
        for path, entry in made.items():
            with suppress(OSError):  # This disk cannot hold its name.
                if path.resolve() == path:  # Nothing is written through a link.
                    path.parent.mkdir(parents=True, exist_ok=True)
                    if entry.mode == SUBMODULE:
                        path.mkdir()
                    elif entry.mode != LINK:
                        path.touch(0o755 if entry.mode == EXECUTABLE else 0o644)
                        self._empty.add(path)
        for path, target in zip(links, self._contents(links), strict=True):
            with suppress(OSError, ValueError, RuntimeError):
                if path.resolve() == path:
                    to = Path(os.fsdecode(target))
                    path.symlink_to(self._inside(to) if to.is_relative_to(self._git.folder) else to)
        self.fill(path for path in made if path.match(PLUGIN_MANIFEST))

    def has_link_in(self, folder: Path) -> bool:
        """Or the folder was itself a link then, or behind one."""
        links = (path for path, entry in self._blobs.items() if entry.mode == LINK)
        return any(link.is_relative_to(folder) or folder.is_relative_to(link) for link in links)

    def fill(self, sources: Iterable[Path | bytes]) -> bool:
        """Whether any was still empty."""
        wanted = list({s.resolve() for s in sources if isinstance(s, Path)} & self._empty)
        for path, content in zip(wanted, self._contents(wanted), strict=True):
            path.write_bytes(content)
        self._empty -= set(wanted)
        return bool(wanted)

    def require_submodules(self, used: Iterable[Path | bytes]) -> None:
        """One that is empty today is empty in both arms. Any other must not be missed."""
        lacking = [
            (path, entry)
            for path, entry in self._blobs.items()
            if entry.mode == SUBMODULE and (listing(entry.path) or not entry.path.is_dir())
        ]
        sources = (s for s in used if lacking and isinstance(s, Path) and s.is_file())
        texts = [source.read_bytes() for source in sources]
        for path, entry in lacking:
            name = os.fsencode(f"/{path.name}/")
            if path.is_relative_to(self.skill) or any(name in text for text in texts):
                raise self._git.refusal(
                    f"this clone lacks commit {entry.object_id[:12]} of the submodule "
                    f"{entry.path}; fetch it there, or choose another ref"
                )

    def _contents(self, paths: list[Path]) -> list[bytes]:
        entries, found = [self._blobs[path] for path in paths], dict[Entry, bytes]()
        for commit in {entry.commit for entry in entries}:
            own = [entry for entry in entries if entry.commit is commit]
            found.update(zip(own, commit.contents(own), strict=True))
        return [found[entry] for entry in entries]


def skill_at(ref: str, folder: Path, options: Options, today: StagedSkill) -> StagedSkill:
    """The skill as the ref has it, with the files that it used then."""
    with tempfile.TemporaryDirectory(prefix="skilldesk-baseline-") as scratch:
        checkout = _Checkout(ref, folder, Path(scratch).resolve())
        try:
            path = _filled(checkout, whole=today.copy.plugin is not None)
        except (FixtureError, OSError) as error:
            reason = str(error).replace(f"{checkout.root}{os.sep}", "")
            raise Git(folder, "baseline", ref).refusal(f"{reason}, or choose another ref") from None
        if path is None:
            raise NewSkill(
                f"--baseline {ref}: {folder} had no SKILL.md then; use --compare to test "
                "against no skill",
                ("baseline",),
                brief=f"the skill did not exist at `{ref}`; clear --baseline to compare with none",
            )
        old = Stager(Files()).skill(path, checkout.root, options.attach, path.parent)
    return _in_todays_place(old, today)


def skill_of_run(run: Run, options: Options, today: StagedSkill) -> StagedSkill:
    """The skill as a stored run tested it, with the files that it used. Raises `NotKept`."""
    kept = kept_skills(run)
    if run.kind != "evals" or len(kept) != 1:
        raise NotKept(f"{run.folder} is not a run of one skill's evals; choose another run")
    return _in_todays_place(restaged(kept[0], options.attach), today)


def _in_todays_place(old: StagedSkill, today: StagedSkill) -> StagedSkill:
    """Today's folder may have been renamed, or be a link with another name."""
    name = today.copy.folder
    place = old.copy.place and f"{posixpath.dirname(old.copy.place)}/{name}"
    old = old._replace(copy=replace(old.copy, folder=name, place=place))
    return _in_todays_plugin(old, today)


def _filled(checkout: _Checkout, whole: bool) -> Path | None:
    """The SKILL.md. Most skills need only their own folder."""
    files, folder, root = Files(), checkout.skill, checkout.root
    whole = whole or checkout.has_link_in(folder)
    while True:
        checkout.make(root if whole else folder)
        if (path := skill_file_in(folder, files)) is None:
            return None
        own = skill_bundle(folder, root, files)
        checkout.fill(own.values())
        shared = shared_files(folder, own, root, files)
        if shared.reaches_out and not whole:
            whole = True
        elif not checkout.fill(shared.files.values()):  # What was filled may name more.
            checkout.require_submodules([*own.values(), *shared.files.values()])
            return path


def _in_todays_plugin(old: StagedSkill, today: StagedSkill) -> StagedSkill:
    """Its hooks and other skills are then the same in both arms, but for what the skill uses."""
    if (plugin := today.copy.plugin) is None:
        return old
    files = {file.path: file for file in plugin.files}
    if old.shared and (root := old.copy.plugin_root):
        used = (f for f in old.shared.files if f.path.startswith(f"{root}/"))
        files |= {f.path[len(root) + 1 :]: f._replace(path=f.path[len(root) + 1 :]) for f in used}
    return old._replace(
        copy=replace(old.copy, plugin=replace(plugin, files=tuple(files.values()))),
        shared=old.shared and old.shared._replace(levels=0),
    )
