"""`.harborignore`: Git's patterns, for the files that Harbor leaves out of a task's folders."""

import os
import re
from contextlib import suppress
from pathlib import Path

from skilldesk_schemas.files import Files
from skilldesk_schemas.syntax.decode import load

IGNORE_FILE = ".harborignore"


def is_ignored(path: Path, top: Path, files: Files) -> bool:
    """The nearest ignore file with a match decides, and none above `top` counts."""
    for folder in path.parents[: len(path.relative_to(top).parts)]:
        if files.exists(folder / IGNORE_FILE):
            from pathspec import GitIgnoreSpec

            patterns = load(folder / IGNORE_FILE, files).text.splitlines()
            relative = path.relative_to(folder).as_posix() + ("/" if os.path.isdir(path) else "")
            with suppress(ValueError, re.error):
                verdict = GitIgnoreSpec.from_lines(patterns).check_file(relative).include
                if verdict is not None:
                    return verdict
    return False
