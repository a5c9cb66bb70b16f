"""Shell lines that copy a skill's shared files to where `..` leads from its installed folder."""

import posixpath
from collections.abc import Iterator
from shlex import quote

from skilldesk_grading.core.trial import Trial


def deeper_home(trial: Trial, installed: str) -> str:
    """To append to a home, so that no link climbs out of it from the folder `installed`."""
    levels = max((shared.levels for shared in trial.shared), default=0)
    return "/home" * (levels - len(installed.split("/")) - 1)


def copy_shared(trial: Trial, skills_folder: str, installed: str) -> str:
    """The same in every arm. `installed` is the folder of skills within `$HOME`."""

    def lines() -> Iterator[str]:
        for shared in trial.shared:
            source, target = f"{skills_folder}/{shared.place}", f'"$HOME"/{quote(installed)}'
            # Level by level, since a shared file's own links may come back down by any name.
            for level in range(shared.levels):
                source = posixpath.dirname(source)
                yield f"mkdir -p {target} {quote(source)}"
                yield f"cp -R {quote(source)}/. {target}{'/..' * level}"

    return "\n".join(lines())
