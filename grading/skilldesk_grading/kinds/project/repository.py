"""The `.git` of a project's copy. It is written anew, so it holds only what is put there."""

import os
import re
from collections.abc import Iterator, Set
from typing import NamedTuple

from skilldesk_grading.core.errors import InvalidInput
from skilldesk_grading.core.project import IDENTITY
from skilldesk_grading.core.sandbox import File
from skilldesk_grading.kinds.project.git import Objects, Original, Scratch, format_config
from skilldesk_grading.kinds.project.history import History
from skilldesk_grading.kinds.project.withheld import is_under

MAX_COMMITS = 50_000
MAX_HISTORY_BYTES = 300 * 1024 * 1024
SUBMODULE = "160000"

_UNDER_WAY = ("MERGE_HEAD", "CHERRY_PICK_HEAD", "REVERT_HEAD")
_SHALLOWER = "name a shallower copy, such as one from `git clone --depth 100`"
_CARRIED = re.compile(r"core\.(autocrlf|eol|filemode)")  # Without them, clean files look changed.
_LOGIN = re.compile(r"(?<=://).*@")  # A password may hold a slash.


class Staged(NamedTuple):
    """An entry of the index."""

    tag: str  # `S` for one that a sparse checkout leaves out.
    mode: str
    blob: str
    stage: str
    path: str


class GitFolder(NamedTuple):
    files: tuple[File, ...]
    state: object  # All that the files mean, for a digest.


def read_index(scratch: Scratch) -> list[Staged]:
    lines = (line.partition("\t") for line in scratch.names("ls-files", "-z", "-t", "--stage"))
    return [Staged._make((*head.split(), path)) for head, _, path in lines]


class Repository:
    def __init__(self, original: Original, scratch: Scratch, objects: Objects) -> None:
        self._original, self._scratch = original, scratch
        _require_plain(original)
        form = "--format=%(refname) %(objectname) %(symref)"
        listed = original.ask("for-each-ref", form, "refs/heads", "refs/tags", "refs/remotes")
        self._refs = [line.split(" ") for line in listed.split("\n") if line]
        self._branch = original.ask("symbolic-ref", "-q", "HEAD", may_fail=True).strip()
        self._heads = {
            name: (original.own / name).read_text().split()
            for name in _UNDER_WAY
            if (original.own / name).is_file()
        }
        if not self._branch:
            self._heads["HEAD"] = original.ask("rev-parse", "HEAD").split()
        tips = [name for _, name, _ in self._refs] + [n for v in self._heads.values() for n in v]
        self._tips = "".join(f"{name}\n" for name in tips).encode()
        self.history = History(objects, self._commits() if tips else "")

    def _commits(self) -> str:
        def count(*words: str) -> int:
            return int(self._scratch.run("rev-list", "--stdin", *words, stdin=self._tips))

        where = f"--workspace: the history of {self._original.top}"
        if count("--count", f"--max-count={MAX_COMMITS + 1}") > MAX_COMMITS:
            message = f"{where} has over {MAX_COMMITS:,} commits, the limit; {_SHALLOWER}"
            raise InvalidInput(message, ("workspace",))
        if count("--objects", "--disk-usage") > MAX_HISTORY_BYTES:
            message = f"{where} is over {MAX_HISTORY_BYTES >> 20} MB, the limit; {_SHALLOWER}"
            raise InvalidInput(message, ("workspace",))
        words = "--stdin", "--topo-order", "--reverse", "--format=%H %T %P"
        return self._scratch.run("log", *words, stdin=self._tips).decode()

    def renamed_skills(self) -> list[tuple[str, str]]:
        """Each move of a SKILL.md, from and to."""
        if not self._tips:
            return []
        words = "--stdin", "--format=", "-z", "-M", "--diff-filter=R", "--name-status"
        only = "--full-history", "--", ":(glob,icase)**/SKILL.md"
        names = self._scratch.names("log", *words, *only, stdin=self._tips)
        return list(zip(names[1::3], names[2::3], strict=True))

    def without(self, withheld: Set[str], index: list[Staged]) -> GitFolder:
        history, scratch = self.history, self._scratch
        history.remove(withheld)
        refs = {ref: history.renamed(name) for ref, name, link in self._refs if not link}
        heads = {name: list(history.among(commits)) for name, commits in self._heads.items()}
        texts = {
            "HEAD": f"ref: {self._branch}\n",
            "config": _config(self._original),
            "packed-refs": "".join(f"{name} {ref}\n" for ref, name in refs.items() if name),
            **{ref: f"ref: {link}\n" for ref, _, link in self._refs if link},
            **{name: "".join(f"{c}\n" for c in commits) for name, commits in heads.items()},
        }
        if (shallow := scratch.folder / "shallow").exists():
            edge = history.among(shallow.read_text().split())
            shallow.write_text(text := "".join(f"{name}\n" for name in edge))
            texts["shallow"] = text
        index = [entry for entry in index if not is_under(entry.path, withheld)]
        intended = self._write_index(index)
        wanted = [*filter(None, refs.values()), *(name for v in heads.values() for name in v)]
        wanted += [entry.blob for entry in index if entry.mode != SUBMODULE]
        (packs := scratch.folder / "new").mkdir()
        stdin = "".join(f"{name}\n" for name in wanted).encode()
        scratch.run("pack-objects", "-q", "--revs", str(packs / "pack"), stdin=stdin)
        files = (
            *(File(f".git/{name}", None) for name in ("refs/heads", "refs/tags")),
            *(File(f".git/{name}", os.fsencode(text)) for name, text in texts.items()),
            *(File(f".git/{p.name}", p.read_bytes()) for p in scratch.folder.glob("index")),
            *(File(f".git/objects/pack/{p.name}", p.read_bytes()) for p in packs.iterdir()),
        )
        return GitFolder(files, [texts, index, intended])

    def _write_index(self, index: list[Staged]) -> list[str]:
        """From nothing, since an index also caches names. Return the paths of `git add -N`."""
        scratch = self._scratch
        words = "-z", "--name-only", "--diff-filter=A", "--ignore-submodules"
        intended = set(scratch.names("diff-files", *words)) & {entry.path for entry in index}
        (scratch.folder / "index").unlink(missing_ok=True)
        lines = (f"{e.mode} {e.blob} {e.stage}\t{e.path}" for e in index if e.path not in intended)
        scratch.run("update-index", "-z", "--index-info", stdin=_joined(lines))
        if sparse := _joined(entry.path for entry in index if entry.tag == "S"):
            scratch.run("update-index", "--skip-worktree", "-z", "--stdin", stdin=sparse)
        if intended:
            add = "add", "-fN", "--pathspec-from-file=-", "--pathspec-file-nul"
            scratch.run("--literal-pathspecs", *add, stdin=_joined(iter(intended)))
        return sorted(intended)


def _joined(names: Iterator[str]) -> bytes:
    return b"".join(os.fsencode(name) + b"\0" for name in names)


def _require_plain(original: Original) -> None:
    where = f"--workspace: {original.top}"
    if any((original.own / name).exists() for name in ("rebase-merge", "rebase-apply")):
        message = f"{where} is in the middle of a rebase; finish it, or `git rebase --abort`"
        raise InvalidInput(message, ("workspace",))
    if any(
        key == "extensions.partialclone" or key.endswith(".promisor") for key in original.config
    ):
        message = f"{where} is a partial clone, which lacks old files; clone it without --filter"
        raise InvalidInput(message, ("workspace",))


def _config(original: Original) -> str:
    """Remotes and what each branch tracks. Nothing that names a program or holds a secret."""
    values, remotes = dict(IDENTITY), {"."}
    for key, value in original.config.items():
        if _CARRIED.fullmatch(key):
            values[key] = value or "true"
        elif (remote := re.fullmatch(r"remote\.(.+)\.url", key)) and "::" not in value:
            remotes.add(remote[1])
            values[key] = _public(value)
            values[f"remote.{remote[1]}.fetch"] = f"+refs/heads/*:refs/remotes/{remote[1]}/*"
    for key, value in original.config.items():
        if (branch := re.fullmatch(r"(branch\..+)\.remote", key)) and value in remotes:
            values[key] = value
            values[f"{branch[1]}.merge"] = original.config.get(f"{branch[1]}.merge", "")
    lines = [format_config(original.algorithm)]
    for key, value in values.items():
        section, _, rest = key.partition(".")
        name, _, setting = rest.rpartition(".")
        lines.append(f"[{section}{name and f' {_quoted(name)}'}]\n\t{setting} = {_quoted(value)}\n")
    return "".join(lines)


def _public(url: str) -> str:
    """A token may stand as the password, as the user or in the query."""
    if "://" in url:
        bare = _LOGIN.sub(lambda login: "git@" if login[0] == "git@" else "", url)
        return re.split(r"[?#]", bare)[0]
    return re.sub(r"^[^/]*@(?=[^/]*:)", "git@", url)


def _quoted(text: str) -> str:
    return '"' + text.replace("\\", "\\\\").replace('"', '\\"').replace("\n", "\\n") + '"'
