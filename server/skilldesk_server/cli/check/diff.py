"""A change as a patch for `git apply`."""

import os
import re
from difflib import unified_diff
from pathlib import Path

from skilldesk_schemas.files import repository_root
from skilldesk_server.lint.rewriting import FixedFile

_LINE = re.compile(r"[^\n]*\n|[^\n]+")  # Git ends a line at a line feed and nowhere else.


def as_patch(change: FixedFile) -> str:
    # Git refuses a path that leads through a link.
    real = Path(os.path.realpath(change.path))
    entry = Path(os.path.realpath(change.path.parent), change.path.name)
    renamed = entry.with_name(change.new_path.name)
    if real == entry:
        return _section(entry, renamed, change.old, change.new)
    return _section(real, real, change.old, change.new) + _section(entry, renamed, "", "")


def _section(source: Path, target: Path, old: str, new: str) -> str:
    if (source, old) == (target, new):
        return ""
    a, b = _name("a/", source), _name("b/", target)
    lines = [f"diff --git {a} {b}\n"]
    if source != target:
        lines += [f"rename from {_name('', source)}\n", f"rename to {_name('', target)}\n"]
    for line in unified_diff(_LINE.findall(old), _LINE.findall(new), a, b):
        lines.append(line if line.endswith("\n") else f"{line}\n\\ No newline at end of file\n")
    return "".join(lines)


def _name(prefix: str, path: Path) -> str:
    """From the repository's root, as `git diff` gives it, and quoted as Git would read it."""
    here = Path(os.path.realpath(Path.cwd()))
    root = repository_root(here) or here
    if not path.is_relative_to(root):
        root = repository_root(path.parent) or Path(path.anchor)
    name = os.fsencode(prefix + path.relative_to(root).as_posix())
    if re.fullmatch(rb"[\w./@+-]+", name):
        return name.decode()
    return '"' + re.sub(rb'[^ -~]|["\\]', lambda byte: b"\\%03o" % byte[0][0], name).decode() + '"'
