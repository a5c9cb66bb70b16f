"""Reads a file and its results on request, whether or not it is open."""

import asyncio
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

from skilldesk_schemas.files import Files
from skilldesk_schemas.syntax.decode import load
from skilldesk_server.results.runnable import read_runnable, runnable_in
from skilldesk_server.results.staged import SkillResults, SkillStore
from skilldesk_server.results.store import Store
from skilldesk_server.results.view import FileResults, results_of

_THREAD = ThreadPoolExecutor(1)


class FileAndResults(NamedTuple):
    text: str = ""
    document: object = None
    known: FileResults = FileResults()


async def read_afresh(path: Path, files: Files) -> FileAndResults:
    return await asyncio.get_running_loop().run_in_executor(_THREAD, _read, path, files)


async def read_skill_afresh(path: Path, files: Files) -> SkillResults:
    """`path` is a SKILL.md, or its evals or trigger file."""
    return await asyncio.get_running_loop().run_in_executor(_THREAD, _read_skill, path, files)


def _read_skill(path: Path, files: Files) -> SkillResults:
    store = SkillStore(path)
    store.look_again(files)
    return store.read(files)


def _read(path: Path, files: Files) -> FileAndResults:
    text = load(path, files).text
    runnable = runnable_in(document := read_runnable(path, text), path)
    if runnable is None:
        return FileAndResults()
    store = Store(path, runnable.kind)
    store.look_again(runs_changed=True)
    stored = store.read(runnable, files)
    return FileAndResults(text, document, results_of(runnable, stored))
