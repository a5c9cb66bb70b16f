"""Finds known contents in a sandbox's archives and Git repositories."""

import bz2
import gzip
import hashlib
import io
import lzma
import posixpath
import tarfile
import zipfile
import zlib
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass, field
from functools import partial
from shlex import quote
from typing import IO, Any, NamedTuple

from skilldesk_grading.core.threads import finish_in_thread
from skilldesk_grading.sandbox.protocol import FileError, Sandbox

_TIMEOUT_S = 300
_MAX_PLACES = 100  # Of each kind.
_MAX_ARCHIVE_BYTES = 100 << 20
_MAX_UNPACKED_BYTES = 1 << 30
_STREAMS: dict[str, Callable[[IO[bytes]], Any]] = {
    "gz": gzip.open,
    "tgz": gzip.open,
    "bz2": bz2.open,
    "xz": lzma.open,
}
_SUFFIXES = ("zip", "tar", *_STREAMS, "7z", "rar", "zst", "bundle")
_DAMAGE = (
    *(OSError, EOFError, ValueError, RuntimeError, zlib.error, lzma.LZMAError),
    *(tarfile.TarError, zipfile.BadZipFile),
)
_FIND = r"""
find / \( {skipped} \) -prune -o -readable \( -type f \( {names} \) -printf 'a%p\0' \
  -o -type d -name objects -exec test -f {{}}/../HEAD \; -printf 'g%h\0' -prune \) 2>/dev/null |
  grep -zvP {installed}
"""
# An object that nothing leads to has no name, but the agent can read it all the same.
_IN_GIT = """
set -o pipefail; export GIT_DIR={folder}
held=$(git cat-file --batch-check='%(objectname) %(objecttype)' | sed -n 's/ blob$//p') || exit
[[ $held ]] || exit 0
echo "$held"; git rev-list --objects --all --reflog | grep -F "$held"; exit 0
"""


class Packed(NamedTuple):
    holder: str  # The archive, or the repository's Git folder.
    name: str  # Within it.
    content: bytes
    in_git: bool = False


@dataclass(slots=True)
class Search:
    found: list[Packed] = field(default_factory=list)
    missed: list[str] = field(default_factory=list)  # What was not searched, each with the reason.


async def search_packed(
    sandbox: Sandbox, contents: Collection[bytes], skipped: str, installed: str
) -> Search:
    """`skipped` is an expression for `find`, and `installed` a pattern of paths to pass over."""
    names = " -o ".join(f"-iname '*.{suffix}'" for suffix in _SUFFIXES)
    pattern = quote(installed.replace("^/", "^./"))  # Each path follows a letter for its kind.
    script = _FIND.format(skipped=skipped, names=names, installed=pattern)
    done = await sandbox.run(script, timeout_s=_TIMEOUT_S, keep_stderr_apart=True)
    search = Search()
    if done.exit_code not in (0, 1) or done.truncated:
        search.missed.append("archives and Git repositories (they could not be listed)")
        return search
    entries = sorted(done.stdout.split("\0"))
    for kind, what, look in (("a", "archives", _in_archive), ("g", "repositories", _in_git)):
        paths = [entry[1:] for entry in entries if entry.startswith(kind)]
        for path in paths[:_MAX_PLACES]:
            await look(sandbox, path, contents, search)
        if len(paths) > _MAX_PLACES:
            search.missed.append(f"the {what} after the first {_MAX_PLACES}")
    return search


async def _in_git(sandbox: Sandbox, path: str, contents: Collection[bytes], search: Search) -> None:
    ids = {
        hashlib.new(kind, b"blob %d\0%b" % (len(content), content)).hexdigest(): content
        for content in contents
        for kind in ("sha1", "sha256")
    }
    done = await sandbox.run(
        _IN_GIT.format(folder=quote(path)),
        timeout_s=_TIMEOUT_S,
        stdin="".join(f"{each}\n" for each in ids).encode(),
        keep_stderr_apart=True,
    )
    if done.exit_code != 0 or done.truncated:
        why = "the sandbox has no git" if done.exit_code == 127 else "git could not read it"
        search.missed.append(f"{path} ({why})")
        return
    names = dict(line.partition(" ")[::2] for line in done.stdout.splitlines())
    search.found += [Packed(path, name or n, ids[n], True) for n, name in names.items() if n in ids]


async def _in_archive(
    sandbox: Sandbox, path: str, contents: Collection[bytes], search: Search
) -> None:
    try:
        data = await sandbox.read(path, max_bytes=_MAX_ARCHIVE_BYTES)
        await finish_in_thread(partial(_compare, path, data, contents, search))
    except FileError:
        search.missed.append(f"{path} (unreadable, or over {_MAX_ARCHIVE_BYTES >> 20} MB)")
    except _DAMAGE:
        search.missed.append(f"{path} (of another format, damaged or encrypted)")


def _compare(path: str, data: bytes, contents: Collection[bytes], search: Search) -> None:
    """Nothing is written to disk, and no more of a member is kept than could match."""
    longest, room = max(map(len, contents), default=0), _MAX_UNPACKED_BYTES
    for name, size, member in _members(path, data):
        if (room := room - size) < 0:
            search.missed.append(f"{path} (past its first {_MAX_UNPACKED_BYTES >> 30} GB)")
            return
        if size <= longest and (content := member.read(longest + 1)) in contents:
            search.found.append(Packed(path, posixpath.normpath(name), content))
        elif name.rpartition(".")[2].lower() in _SUFFIXES or name.endswith(".git/HEAD"):
            search.missed.append(f"{name.removesuffix('/HEAD')} within {path}")


def _members(path: str, data: bytes) -> Iterator[tuple[str, int, IO[bytes]]]:
    stem, _, suffix = posixpath.basename(path).rpartition(".")
    if suffix.lower() == "zip":
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            for info in archive.infolist():
                with archive.open(info) as file:
                    yield info.filename, info.file_size, file
    elif tarfile.is_tarfile(io.BytesIO(data)):
        with tarfile.open(fileobj=io.BytesIO(data)) as tar:
            for entry in tar:
                if entry.isreg() and (member := tar.extractfile(entry)):
                    yield entry.name, entry.size, member
    elif suffix.lower() in _STREAMS:
        with _STREAMS[suffix.lower()](io.BytesIO(data)) as stream:
            yield stem, 0, stream
    else:
        raise ValueError(suffix)
