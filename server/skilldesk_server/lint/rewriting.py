"""What `--fix` would change in each file, and writing it."""

import os
import stat
import tempfile
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from skilldesk_schemas.files import Files
from skilldesk_schemas.syntax.decode import with_bom
from skilldesk_server.lint.config import Config
from skilldesk_server.lint.engine import Checked
from skilldesk_server.lint.fixing import drops_bom, fix_text, is_fixable, new_name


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
    return [each for each in changes if (each.path, each.old) != (each.new_path, each.new)]


def _change(result: Checked, text: str) -> FixedFile:
    renamed = next(filter(None, (new_name(result, each) for each in result.findings)), None)
    drop = any(drops_bom(result, each) for each in result.findings)
    new = text.lstrip("\ufeff") if drop else with_bom(text, result.bom)
    return FixedFile(result.path, renamed or result.path, with_bom(result.text, result.bom), new)


def write(change: FixedFile) -> Path:
    """Make the change, and give the file's path afterwards."""
    if change.new != change.old:
        _replace(Path(os.path.realpath(change.path)), change.old.encode(), change.new.encode())
    if change.new_path != change.path:
        change.path.rename(change.new_path)
    return change.new_path


def _replace(path: Path, old: bytes, new: bytes) -> None:
    """Replace the file atomically, keeping its owner and mode, unless it has changed meanwhile."""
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
