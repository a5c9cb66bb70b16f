"""A build context: the files that `.dockerignore` keeps, and those that `COPY` or `ADD` takes."""

import io
import lzma
import posixpath
import re
import tarfile
import zlib
from collections.abc import Iterable, Sequence
from contextlib import suppress
from fnmatch import fnmatchcase
from itertools import accumulate
from typing import TYPE_CHECKING

from skilldesk_grading.core.sandbox import MAX_OUTPUT_BYTES, File, TaskImage
from skilldesk_grading.sandbox.protocol import Parts, parts_of

if TYPE_CHECKING:
    from docker.utils.build import Pattern

DOCKERFILE = "Dockerfile"
IGNORE_FILE = ".dockerignore"

ContextFiles = dict[Parts, File]


def text_of(context: Iterable[File], name: str) -> str | None:
    content = next((file.content for file in context if file.path == name), None)
    return None if content is None else content.decode("utf-8-sig", errors="replace")


def dockerfile_of(task_image: TaskImage) -> str:
    return text_of(task_image.context, task_image.dockerfile) or ""


def ignore_file(context: Iterable[File], dockerfile: str) -> str:
    """A Dockerfile's own takes the place of the context's."""
    own = f"{dockerfile}{IGNORE_FILE}"
    return own if any(file.path == own for file in context) else IGNORE_FILE


def visible(context: tuple[File, ...], dockerfile: str = DOCKERFILE) -> ContextFiles:
    """The files that `.dockerignore` keeps, sorted, with an entry for each folder and the root."""
    rules = _ignore_rules(text_of(context, ignore_file(context, dockerfile)))
    tree: ContextFiles = {(): File(".", None)}
    for file in context:
        parts = parts_of(file.path, "/")
        if not (rules and _is_ignored(parts, rules)):
            for length in range(1, len(parts)):
                tree.setdefault(parts[:length], File("/".join(parts[:length]), None))
            tree[parts] = file
    return dict(sorted(tree.items()))


def matching(tree: ContextFiles, pattern: str) -> list[Parts]:
    """The paths that one source pattern of a `COPY` names."""
    wanted = parts_of(pattern, "/")
    if wanted in tree:
        return [wanted]
    return [parts for parts in tree if len(parts) == len(wanted) and all(map(_fits, parts, wanted))]


def below(tree: ContextFiles, top: Parts, excludes: Sequence[str] = ()) -> ContextFiles:
    """One source of a `COPY`, by paths that start at it. The patterns of `--exclude` do too."""
    files = {parts[len(top) :]: file for parts, file in tree.items() if parts[: len(top)] == top}
    if rules := _ignore_rules("\n".join(excludes) or None):
        return _with_folders(files, (parts for parts in files if not _is_ignored(parts, rules)))
    return files


def with_parents(tree: ContextFiles, pattern: str, excludes: Sequence[str]) -> list[ContextFiles]:
    """The sources of `COPY --parents`: the root, or what precedes `/./`, cut to what matches."""
    top, _, rest = pattern.partition("/./") if "/./" in pattern else (".", "", pattern)
    rules, sources = _ignore_rules("/".join(parts_of(rest, "/")) or "*"), []
    for files in (below(tree, found, excludes) for found in matching(tree, top)):
        if kept := [parts for parts in files if _is_ignored(parts, rules)]:
            sources.append(_with_folders(files, kept))
    return sources


def _with_folders(files: ContextFiles, kept: Iterable[Parts]) -> ContextFiles:
    wanted = {parts[:length] for parts in kept for length in range(len(parts) + 1)}
    return {parts: file for parts, file in files.items() if parts in wanted}


def mode_of(file: File, chmod: str) -> int:
    """The permissions that `--chmod` gives it. The symbolic form has no `s` or `t` here."""
    if re.fullmatch(r"[0-7]{1,5}", chmod):
        return int(chmod, 8)
    mode = 0o755 if file.executable or file.content is None else 0o644
    for who, changes in re.findall(r"(?:^|,)([ugoa]*)([-+=rwxX]+)", chmod):
        mask = sum(7 << 3 * n for n, one in enumerate("ogu") if {one, "a"} & set(who or "a"))
        for sign, rights in re.findall(r"([-+=])([rwxX]*)", changes):
            rights = rights.replace("X", "x" if file.content is None or mode & 0o111 else "")
            bits = mask & sum(0o111 << n for n, right in enumerate("xwr") if right in rights)
            mode = mode & ~bits if sign == "-" else mode & ~(mask if sign == "=" else 0) | bits
    return mode


def _ignore_rules(text: str | None) -> list["Pattern"]:
    if text is None:
        return []
    from docker.utils.build import PatternMatcher  # Slow to import, and few tasks have the file.

    # Docker negates a set with `[^`, and its SDK with `[!`.
    lines = (line.strip().replace("[^", "[!") for line in text.splitlines() if line[:1] != "#")
    return PatternMatcher(list(lines)).patterns[:-1]  # It appends `!.dockerignore`.


def _is_ignored(parts: Parts, rules: list["Pattern"]) -> bool:
    """The last rule that matches the path, or a folder above it, decides.

    `PatternMatcher.matches` differs from Docker: it ignores letter case, and misses the files in a
    deep folder that `**/name` matches.
    """
    from docker.utils import fnmatch

    paths = list(accumulate(parts, posixpath.join))
    for rule in reversed(rules):
        with suppress(re.error):  # A range such as `[z-a]` matches nothing.
            if any(fnmatch.fnmatchcase(path, rule.cleaned_pattern) for path in paths):
                return not rule.exclusion
    return False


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
