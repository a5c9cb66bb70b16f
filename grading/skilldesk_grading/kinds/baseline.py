"""An older version of a skill, taken from Git without touching the working tree."""

import io
import os
import posixpath
import subprocess
import tempfile
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from skilldesk_grading.core.errors import InvalidInput
from skilldesk_grading.core.options import Options
from skilldesk_grading.engine.kept import NotKept, kept_skills
from skilldesk_grading.kinds.staging import StagedSkill, Stager, restaged
from skilldesk_schemas.files import Files
from skilldesk_schemas.formats.bundle import PLUGIN_MANIFEST, skill_bundle
from skilldesk_schemas.formats.fixtures import FixtureError
from skilldesk_schemas.formats.layout import skill_file_in
from skilldesk_schemas.formats.shared import shared_files
from skilldesk_schemas.results.run import Run

_LINK, _EXECUTABLE = b"120000", b"100755"


class NewSkill(InvalidInput):
    """The ref has no version of the skill."""


class _Checkout:
    """A commit's files in a scratch folder. Each is empty until it is found to be needed."""

    def __init__(self, ref: str, folder: Path, scratch: Path) -> None:
        self._ref = ref
        self._top = Path(os.fsdecode(_git(folder, ref, "rev-parse", "--show-toplevel")).strip())
        self.root = scratch / (self._top.name or "repository")
        self.skill = self.root / folder.resolve().relative_to(self._top.resolve())
        named = _git(folder, ref, "rev-parse", "--verify", "--end-of-options", f"{ref}^{{commit}}")
        self._commit = named.decode().strip()
        self._blobs: dict[Path, tuple[bytes, bytes]] = {}  # Each mode and object.
        self._empty: set[Path] = set()
        for line in filter(None, self._git("ls-tree", "-r", "-z", self._commit).split(b"\0")):
            head, name = line.split(b"\t", 1)
            mode, kind, object_id = head.split()
            path = Path(os.path.normpath(self.root / os.fsdecode(name)))
            if kind == b"blob" and path.is_relative_to(self.root) and ".git" not in path.parts[-2:]:
                self._blobs[path] = mode, object_id
        self._left = dict(self._blobs)
        (self.root / ".git").mkdir(parents=True)

    def make(self, under: Path) -> None:
        made = {path: blob for path, blob in self._left.items() if path.is_relative_to(under)}
        self._left = {path: blob for path, blob in self._left.items() if path not in made}
        links = [path for path, (mode, _) in made.items() if mode == _LINK]
        for path, (mode, _) in made.items():
            with suppress(OSError):  # This disk cannot hold its name.
                if path.resolve() == path:  # Nothing is written through a link.
                    path.parent.mkdir(parents=True, exist_ok=True)
                    if mode != _LINK:
                        path.touch(0o755 if mode == _EXECUTABLE else 0o644)
                        self._empty.add(path)
        for path, target in zip(links, self._contents(links), strict=True):
            with suppress(OSError, ValueError, RuntimeError):
                if path.resolve() == path:
                    path.symlink_to(os.fsdecode(target))
        self.fill(path for path in made if path.match(PLUGIN_MANIFEST))

    def make_index(self) -> None:
        """So that no pattern hides a file which the commit holds."""
        plain = "-c", "index.version=2", "-c", "core.splitIndex=false", "-c", "index.sparse=false"
        self._git(*plain, "read-tree", self._commit, index=self.root / ".git" / "index")

    def has_link_in(self, folder: Path) -> bool:
        return any(m == _LINK and p.is_relative_to(folder) for p, (m, _) in self._blobs.items())

    def fill(self, sources: Iterable[Path | bytes]) -> bool:
        """Whether any was still empty."""
        wanted = list({s.resolve() for s in sources if isinstance(s, Path)} & self._empty)
        for path, content in zip(wanted, self._contents(wanted), strict=True):
            path.write_bytes(content)
        self._empty -= set(wanted)
        return bool(wanted)

    def _contents(self, paths: list[Path]) -> list[bytes]:
        wanted = b"".join(self._blobs[path][1] + b"\n" for path in paths)
        stream = io.BytesIO(self._git("cat-file", "--batch", stdin=wanted) if paths else b"")
        return [stream.read(int(stream.readline().split()[2]) + 1)[:-1] for _ in paths]

    def _git(self, *words: str, stdin: bytes = b"", index: Path | None = None) -> bytes:
        return _git(self._top, self._ref, *words, stdin=stdin, index=index)


def skill_at(ref: str, folder: Path, options: Options, today: StagedSkill) -> StagedSkill:
    """The skill as the ref has it, with the files that it used then."""
    with tempfile.TemporaryDirectory(prefix="skilldesk-baseline-") as scratch:
        checkout = _Checkout(ref, folder, Path(scratch).resolve())
        try:
            path = _filled(checkout, whole=today.copy.plugin is not None)
        except (FixtureError, OSError) as error:
            reason = str(error).replace(f"{checkout.root}{os.sep}", "")
            raise InvalidInput(
                f"--baseline {ref}: {reason}, or choose another ref", ("baseline",)
            ) from None
        if path is None:
            raise NewSkill(
                f"--baseline {ref}: {folder} had no SKILL.md then; use --compare to test "
                "against no skill",
                ("baseline",),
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
    checkout.make_index()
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


def _git(
    folder: Path, ref: str, *words: str, stdin: bytes = b"", index: Path | None = None
) -> bytes:
    env = {**os.environ, "GIT_INDEX_FILE": str(index)} if index else None
    try:
        done = subprocess.run(
            ["git", *words], cwd=folder, input=stdin, capture_output=True, env=env
        )
    except OSError:
        raise InvalidInput("--baseline needs `git`; install it", ("baseline",)) from None
    if done.returncode:
        said = done.stderr.decode(errors="replace").strip().removeprefix("fatal: ")
        raise InvalidInput(
            f"--baseline {ref}: Git says `{said}`; name a commit, branch or tag of the "
            f"repository that holds {folder}",
            ("baseline",),
        )
    return done.stdout
