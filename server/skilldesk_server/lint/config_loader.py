"""Finds the `skilldesk.toml` that applies to a file, checks it, and reads it into a `Config`."""

from __future__ import annotations

import os
from collections.abc import Iterable
from functools import lru_cache
from pathlib import Path

from skilldesk_schemas.files import Files
from skilldesk_schemas.syntax.decode import load, with_bom
from skilldesk_schemas.syntax.nodes import Node
from skilldesk_schemas.validation.schemas import load_schema
from skilldesk_server.lint.config import CONFIG_FILE, Config, read_targets
from skilldesk_server.lint.discovery import kind_of
from skilldesk_server.lint.engine import check_file
from skilldesk_server.lint.finding import INTERNAL_ERROR, Severity
from skilldesk_server.lint.targets.locations import location_of


def config_for(path: Path, files: Files, targets: tuple[str, ...] = ()) -> Config:
    """The settings of the nearest `skilldesk.toml`. `targets` given here win over the file's."""
    return configs_for([path], files, targets)[path]


def configs_for(
    paths: Iterable[Path], files: Files, targets: tuple[str, ...]
) -> dict[Path, Config]:
    """As `config_for`, but each folder and each settings file is looked at once."""
    unsaved = {str(each) for each in files.buffers if each.name == CONFIG_FILE}
    nearest: dict[str, str | None] = {}
    found = {path: _nearest(os.path.abspath(path), unsaved, nearest) for path in paths}
    configs = {each: _load(each, files, targets) for each in set(found.values())}
    return {path: configs[each] for path, each in found.items()}


def minds_link(link: Path, targets: tuple[str, ...]) -> bool:
    """Whether this symbolic link is a SKILL.md that one of its targets will not follow."""
    if kind_of(link) != "skill":
        return False
    if not (targets := config_for(link, Files(), targets).targets):
        location = location_of(Path(os.path.abspath(link)))
        targets = (owner,) if location and (owner := location.owner) else ()
    from skilldesk_server.lint.targets.clients import CLIENTS

    return any(loader and not loader.linked_file for loader in (CLIENTS[t].loader for t in targets))


def _load(name: str | None, files: Files, targets: tuple[str, ...]) -> Config:
    config = Config()
    if name:
        found = Path(name)
        source = load(found, files)
        if source.problem:
            config = Config(path=found, error=source.problem.message)
        else:
            config = _read(found, source.text, source.bom)
    return config._replace(targets=targets) if targets else config


def _nearest(path: str, unsaved: set[str], known: dict[str, str | None]) -> str | None:
    """The closest `skilldesk.toml` at or above `path` in its repository. `known` is a cache."""
    folder = path if os.path.isdir(path) else os.path.dirname(path)
    passed = []
    while folder not in known:
        candidate = os.path.join(folder, CONFIG_FILE)
        if candidate in unsaved or os.path.lexists(candidate):
            known[folder] = candidate
        elif os.path.lexists(os.path.join(folder, ".git")) or folder == os.path.dirname(folder):
            known[folder] = None
        else:
            passed.append(folder)
            folder = os.path.dirname(folder)
    known.update(dict.fromkeys(passed, known[folder]))
    return known[folder]


@lru_cache(maxsize=32)
def _read(path: Path, text: str, bom: bool) -> Config:
    checked = check_file(path, Files({path: with_bom(text, bom)}))
    errors = [
        each.message
        for each in checked.findings
        if each.severity is Severity.ERROR or each.rule == INTERNAL_ERROR
    ]
    root = checked.document.root if checked.document else None
    if errors or root is None:
        return Config(path=path, error=errors[0] if errors else "It could not be read.")
    return _from_valid(path, root)


def _from_valid(path: Path, root: Node) -> Config:
    values = root.plain()
    limits = load_schema("config")["properties"]["limits"]["properties"]
    return Config(
        targets=read_targets(values.get("target", ())),
        exclude=tuple(values.get("exclude", ())),
        own_keys=frozenset(values.get("own-keys", ())),
        rules={
            id: None if level == "off" else Severity(level)
            for id, level in values.get("rules", {}).items()
        },
        model=values.get("model"),
        judge_model=values.get("judge-model"),
        limits={key: value for key, value in values.get("limits", {}).items() if key in limits},
        path=path,
    )
