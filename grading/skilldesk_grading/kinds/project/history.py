"""A repository's history, and the same history as if some paths had never been in it."""

import os
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from pathlib import PurePosixPath

from skilldesk_grading.kinds.project.git import Objects

_FOLDER = b"40000"
_LINKS = re.compile(rb"^(?:tree|parent) .*\n", re.MULTILINE)
# A signature no longer holds for a changed commit.
_SIGNATURES = re.compile(rb"^(?:gpgsig\S*|mergetag) .*\n(?: .*\n)*", re.MULTILINE)
_TAG_SIGNATURE = re.compile(rb"^-----BEGIN [A-Z ]+-----$.*", re.MULTILINE | re.DOTALL)


class History:
    def __init__(self, objects: Objects, listing: str) -> None:
        """`listing` has a line for each commit, parents first: itself, its tree, its parents."""
        self._objects = objects
        self._commits = {name: rest for name, *rest in map(str.split, listing.splitlines())}
        self._empty = objects.name_of("tree", b"")
        self._entry = re.compile(rb"(?s)([0-7]+) ([^\0]+)\0(.{%d})" % (len(self._empty) // 2))
        self._withheld: frozenset[str] = frozenset()
        self._above: set[str] = set()
        self._trees: dict[tuple[str, str], str] = {}
        self._new: dict[str, str] = {}
        self._new_trees: dict[str, str] = {}  # By the new commit.

    def versions(self) -> dict[str, set[str]]:
        """Each path that was ever a file, with the blobs that it has held."""
        found: dict[str, set[str]] = defaultdict(set)
        seen = {("", tree) for tree, *_ in self._commits.values()}
        waiting, known = list(seen), set()
        while waiting:
            prefix, tree = waiting.pop()
            for entry in self._entry.findall(self._objects.read(tree)[1]):
                if (prefix, entry) in known:
                    continue
                known.add((prefix, entry))
                mode, name, child = entry
                if mode.lstrip(b"0") == _FOLDER:
                    waiting.append((f"{prefix}{os.fsdecode(name)}/", child.hex()))
                elif mode != b"160000":  # A submodule's commit is in another repository.
                    found[prefix + os.fsdecode(name)].add(child.hex())
        return found

    def remove(self, withheld: Iterable[str]) -> None:
        """Write the new commits. Those before the first that held such a path keep their names."""
        self._withheld = frozenset(withheld)
        self._above = {str(up) for path in self._withheld for up in PurePosixPath(path).parents}
        for name, (tree, *parents) in self._commits.items():
            self._new[name] = self._commit(name, tree, parents)

    def renamed(self, name: str) -> str | None:
        """What a commit or a tag has become. None for a tag of a bare tree or file."""
        if name in self._new:
            return self._new[name]
        kind, content = self._objects.read(name)
        if kind != "tag":
            return None
        target = content.split()[1].decode()
        if (new := self.renamed(target)) in (None, target):
            return new and name
        content = content.replace(target.encode(), str(new).encode(), 1)
        return self._objects.write("tag", _TAG_SIGNATURE.sub(b"", content))

    def among(self, names: Iterable[str]) -> Iterator[str]:
        """The new names of those that are commits of this history."""
        return (self._new[name] for name in names if name in self._new)

    def _commit(self, name: str, old_tree: str, old_parents: list[str]) -> str:
        tree = self._tree(".", old_tree)
        parents = list(dict.fromkeys(self._new[parent] for parent in old_parents))
        new = name
        if (tree, parents) != (old_tree, old_parents):
            # A commit that changed only what is withheld goes, since its message tells of that.
            was_empty = [self._commits[parent][0] for parent in old_parents] == [old_tree]
            if len(parents) == 1 and self._new_trees[parents[0]] == tree and not was_empty:
                return parents[0]
            head, _, message = self._objects.read(name)[1].partition(b"\n\n")
            if not parents and tree == self._empty:
                message = b"Initial commit\n"
            links = f"tree {tree}\n" + "".join(f"parent {parent}\n" for parent in parents)
            head = _SIGNATURES.sub(b"", _LINKS.sub(b"", head + b"\n"))
            new = self._objects.write("commit", links.encode() + head + b"\n" + message)
        self._new_trees[new] = tree
        return new

    def _tree(self, folder: str, name: str) -> str:
        if folder not in self._above:
            return name
        if (folder, name) not in self._trees:
            old, kept = self._objects.read(name)[1], []
            for mode, child, target in self._entry.findall(old):
                path = f"{folder}/{os.fsdecode(child)}".removeprefix("./")
                if path in self._withheld:
                    continue
                if path in self._above and mode.lstrip(b"0") == _FOLDER:
                    target = bytes.fromhex(self._tree(path, target.hex()))
                    if target.hex() == self._empty:
                        continue
                kept.append(b"%s %s\0%s" % (mode, child, target))
            new = b"".join(kept)
            self._trees[folder, name] = name if new == old else self._objects.write("tree", new)
        return self._trees[folder, name]
