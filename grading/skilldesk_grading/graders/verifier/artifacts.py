"""The artifacts that a task wants kept."""

import posixpath
from collections.abc import Sequence
from fnmatch import fnmatchcase
from pathlib import PurePosixPath

from skilldesk_grading.core.sandbox import MAX_OUTPUT_BYTES, Item, Snapshot
from skilldesk_grading.sandbox.protocol import FileError, Sandbox
from skilldesk_grading.sandbox.task_folders import ARTIFACTS, ROOT, acting_as
from skilldesk_schemas.formats.task_settings import Artifact


async def gather(sandbox: Sandbox, artifacts: Sequence[Artifact]) -> Snapshot:
    """/logs/artifacts, then each entry. A missing one is passed over; of two, the first wins."""
    items = dict((await sandbox.snapshot(ARTIFACTS)).items)
    room = MAX_OUTPUT_BYTES - sum(len(item.content or b"") for item in items.values())
    for artifact in artifacts:
        source = posixpath.normpath(posixpath.join(sandbox.workspace, artifact.source))
        if source == ARTIFACTS and not artifact.destination:
            continue
        target = PurePosixPath(posixpath.normpath(f"/{artifact.destination or source}").lstrip("/"))
        for name, item in (await _items(sandbox, source)).items():
            path, size = target / name, len(item.content or b"")
            if path.parts and size <= room and not _is_excluded(name, artifact.exclude):
                room -= size
                for parent in path.parents[:-1]:
                    items.setdefault(str(parent), Item("folder"))
                items.setdefault(str(path), item)
    return Snapshot(items)


async def _items(sandbox: Sandbox, source: str) -> dict[str, Item]:
    try:
        with acting_as(sandbox, ROOT):
            content = await sandbox.read(source, max_bytes=MAX_OUTPUT_BYTES)
    except FileError:
        return dict((await sandbox.snapshot(source)).items)
    return {"": Item("file", content, len(content))}


def _is_excluded(name: str, patterns: Sequence[str]) -> bool:
    """As tar does it: a pattern may match any run of a path's names."""
    return bool(name) and any(
        fnmatchcase(f"/./{name}/", f"*/{pattern.strip('/')}/*") for pattern in patterns
    )
