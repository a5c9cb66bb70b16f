"""A build context: what `.dockerignore` leaves of it, and what a `COPY` or an `ADD` takes."""

import io
import lzma
import posixpath
import tarfile
import zlib
from collections.abc import Iterable
from fnmatch import fnmatchcase

from skilldesk_grading.core.sandbox import MAX_OUTPUT_BYTES, File
from skilldesk_grading.sandbox.paths import Parts, parts_of

DOCKERFILE = "Dockerfile"
IGNORE_FILE = ".dockerignore"

Tree = dict[Parts, File]


def text_of(context: Iterable[File], name: str) -> str | None:
    content = next((file.content for file in context if file.path == name), None)
    return None if content is None else content.decode("utf-8-sig", errors="replace")


def visible(context: tuple[File, ...]) -> Tree:
    """What is not ignored, in order, with an entry for every folder and for the top."""
    lines = (text_of(context, IGNORE_FILE) or "").splitlines()
    rules = [line.strip() for line in lines if line.strip() and not line.startswith("#")]
    tree: Tree = {(): File(".", None)}
    for file in context:
        parts = parts_of(file.path, "/")
        if not _ignored(parts, rules):
            for length in range(1, len(parts)):
                tree.setdefault(parts[:length], File("/".join(parts[:length]), None))
            tree[parts] = file
    return dict(sorted(tree.items()))


def matching(tree: Tree, pattern: str) -> list[Parts]:
    wanted = parts_of(pattern, "/")
    if wanted in tree:
        return [wanted]
    return [parts for parts in tree if len(parts) == len(wanted) and all(map(_fits, parts, wanted))]


def _ignored(parts: Parts, rules: list[str]) -> bool:
    """Unlike git's, a rule starts at the top, and can bring back a file of an ignored folder."""
    for rule in reversed(rules):
        if _covers(parts_of(rule.removeprefix("!").strip(), "/"), parts):
            return not rule.startswith("!")
    return False


def _covers(pattern: Parts, parts: Parts) -> bool:
    reached = {0}  # How many of the path's names the pattern so far can stand for.
    for place, name in enumerate(pattern, 1):
        if name == "**" and place < len(pattern) and reached:
            reached = set(range(min(reached), len(parts)))
        else:
            reached = {n + 1 for n in reached if n < len(parts) and _fits(parts[n], name)}
    return bool(pattern and reached)


def _fits(name: str, pattern: str) -> bool:
    return fnmatchcase(name, pattern.replace("[^", "[!"))


def unpack(content: bytes, folder: str) -> tuple[list[File], bool] | None:
    """An archive's files and folders, and whether they are all of it. None if it is no archive."""
    files: list[File] = []
    whole, room = True, MAX_OUTPUT_BYTES
    try:
        with tarfile.open(fileobj=io.BytesIO(content)) as tar:
            for member in tar:
                if (room := room - member.size - tarfile.BLOCKSIZE) < 0:
                    return files, False
                path = posixpath.join(folder, *parts_of(member.name, "/"))
                if member.isdir():
                    files.append(File(path, None))
                elif member.isreg() and (file := tar.extractfile(member)):
                    files.append(File(path, file.read(), bool(member.mode & 0o100)))
                else:
                    whole = False
    except (tarfile.TarError, OSError, EOFError, zlib.error, lzma.LZMAError):
        return (files, False) if files else None
    return (files, whole) if files or not whole else None
