"""What `--fix` would change in each file, and writing that or showing it as a patch."""

import os
import re
import signal
import stat
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from difflib import unified_diff
from functools import partial
from pathlib import Path

from skilldesk_schemas.files import Files, repository_root
from skilldesk_schemas.syntax.decode import with_bom
from skilldesk_server.lint.config import Config
from skilldesk_server.lint.engine import Checked
from skilldesk_server.lint.fixing import drops_bom, fix_text, is_fixable, new_name

_LINE = re.compile(r"[^\n]*\n|[^\n]+")  # Git ends a line at a line feed and nowhere else.


@dataclass(frozen=True, slots=True)
class FixedFile:
    path: Path
    new_path: Path
    old: str  # With the BOM, if there is one: these encode to the file's very bytes.
    new: str


def plan(
    results: Sequence[Checked], configs: Mapping[Path, Config], unsafe: bool
) -> list[FixedFile]:
    # Broken settings may have been meant to exclude a file, or to turn a fix off.
    mendable = {
        Path(os.path.abspath(result.path)): result
        for result in results
        if not configs[result.path].error and any(is_fixable(result, f) for f in result.findings)
    }
    texts = {path: result.text for path, result in mendable.items()}
    settled = False
    while not settled:  # A fix in one file can clear the way for one in another.
        settled = True
        for path, result in mendable.items():
            files = Files({**texts, path: with_bom(texts[path], result.bom)})
            text = fix_text(path, files, configs[result.path], unsafe)
            settled &= text == texts[path]
            texts[path] = text
    changes = (_change(result, texts[path]) for path, result in mendable.items())
    made = [each for each in changes if (each.path, each.old) != (each.new_path, each.new)]
    # A file that is checked through a link as well is written once, where it really lives.
    by_file: dict[str, FixedFile] = {}
    for each in made:
        by_file.setdefault(os.path.realpath(each.path), each)
    return list(by_file.values())


def _change(result: Checked, text: str) -> FixedFile:
    renamed = next(filter(None, (new_name(result, each) for each in result.findings)), None)
    drop = any(drops_bom(result, each) for each in result.findings)
    new = text.lstrip("\ufeff") if drop else with_bom(text, result.bom)
    return FixedFile(result.path, renamed or result.path, with_bom(result.text, result.bom), new)


@contextmanager
def _uninterrupted() -> Iterator[None]:
    """Hold back the signals that end the process, which would leave a temporary file behind."""
    if not hasattr(signal, "pthread_sigmask"):  # Windows has only Ctrl-C, which unwinds.
        yield
        return
    ending = {signal.SIGTERM, signal.SIGHUP, signal.SIGINT, signal.SIGQUIT}
    before = signal.pthread_sigmask(signal.SIG_BLOCK, ending)
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)


@_uninterrupted()
def write(change: FixedFile) -> Path:
    """Make the change, and give the file's path afterwards."""
    if change.new != change.old:
        _replace(Path(os.path.realpath(change.path)), change.old.encode(), change.new.encode())
    if change.new_path != change.path:
        change.path.rename(change.new_path)
    return change.new_path


def _replace(path: Path, old: bytes, new: bytes) -> None:
    """Replace the file atomically, keeping its owner and mode, unless it has changed meanwhile.

    A hard link to it keeps the old text.
    """
    status = path.stat()
    handle, temporary = tempfile.mkstemp(dir=path.parent, prefix=".skilldesk-")
    try:
        with open(handle, "wb") as file:
            file.write(new)
            file.flush()
            os.fsync(handle)
        if hasattr(os, "chown"):
            with suppress(OSError):  # Only root may give a file away.
                os.chown(temporary, status.st_uid, status.st_gid)
        os.chmod(temporary, stat.S_IMODE(status.st_mode))
        if path.read_bytes() != old:
            raise OSError("it changed while it was being checked; run the command again")
        os.replace(temporary, path)
    finally:
        with suppress(FileNotFoundError):
            os.unlink(temporary)


def as_patch(change: FixedFile, *, shared: bool = False) -> str:
    """The change as `git apply` takes it.

    A file outside this folder and every repository is named from the root of the disk or, if the
    patch is to be `shared`, by its own folder.
    """
    # Git refuses a path that leads through a link.
    real = Path(os.path.realpath(change.path))
    entry = Path(os.path.realpath(change.path.parent), change.path.name)
    renamed = entry.with_name(change.new_path.name)
    if real == entry:
        return _section(entry, renamed, change.old, change.new, shared)
    edit = _section(real, real, change.old, change.new, shared)
    return edit + _section(entry, renamed, "", "", shared)


def _section(source: Path, target: Path, old: str, new: str, shared: bool) -> str:
    if (source, old) == (target, new):
        return ""
    name = partial(_name, shared=shared)
    a, b = name("a/", source), name("b/", target)
    lines = [f"diff --git {a} {b}\n"]
    if source != target:
        lines += [f"rename from {name('', source)}\n", f"rename to {name('', target)}\n"]
    for line in unified_diff(_LINE.findall(old), _LINE.findall(new), a, b):
        lines.append(line if line.endswith("\n") else f"{line}\n\\ No newline at end of file\n")
    return "".join(lines)


def _name(prefix: str, path: Path, shared: bool) -> str:
    """From the repository's root, as `git diff` gives it, and quoted as Git would read it."""
    here = Path(os.path.realpath(Path.cwd()))
    root = repository_root(here) or here
    if not path.is_relative_to(root):
        root = repository_root(path.parent) or (path.parent.parent if shared else Path(path.anchor))
    name = os.fsencode(prefix + path.relative_to(root).as_posix())
    if re.fullmatch(rb"[\w./@+-]+", name):
        return name.decode()
    return '"' + re.sub(rb'[^ -~]|["\\]', lambda byte: b"\\%03o" % byte[0][0], name).decode() + '"'
