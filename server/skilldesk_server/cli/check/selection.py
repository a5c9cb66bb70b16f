"""Checks what some paths stand for: each file once, a skill with its folder, and no test input."""

import json
import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple, cast

from skilldesk_schemas.files import Files
from skilldesk_schemas.syntax.decode import load
from skilldesk_schemas.syntax.patterns import lazy
from skilldesk_server.cli.check.parallel import parallel_map
from skilldesk_server.lint.config import Config
from skilldesk_server.lint.config_loader import configs_for, minds_link
from skilldesk_server.lint.discovery import BUNDLED, discover, kind_of, manifests_in, skill_in
from skilldesk_server.lint.engine import Checked, check_file
from skilldesk_server.lint.folder import (
    Place,
    bundled_files,
    home_of,
    is_bundled,
    is_material,
    place_of,
)
from skilldesk_server.lint.inputs import Inputs, inputs_above, inputs_of, is_specimen

if TYPE_CHECKING:
    from skilldesk_schemas.formats.evals import Suite

# Spares most files a `Path`.
_MAY_BE_SPECIMEN = lazy(r"(?i)fixture|test.?data|template|assets|-workspace|evals.*SKILL")

# A plugin's pages, by path and settings file. Each of its skills may lead to all of them.
_Shared = dict[tuple[Path, Path | None], Checked]


class Selection:
    def __init__(self) -> None:
        self.results: list[Checked] = []
        self.configs: dict[Path, Config] = {}  # For each of the results.
        self.excluded = 0  # Files that the setting `exclude` left out.
        self.left_alone = 0  # Test input, and templates that were named.


class _Group(NamedTuple):
    """One file, and after a SKILL.md the rest of its folder."""

    results: list[Checked]
    excluded: int = 0
    inputs: Inputs | None = None


def check_paths(
    paths: Sequence[Path],
    targets: tuple[str, ...],
    on_error: Callable[[OSError], None],
    by_program: bool,
) -> Selection:
    """`by_program`: no person chose the paths, so one counts only if a search would find it."""
    selection = Selection()
    found = list(discover(paths, on_error, lambda link: minds_link(link, targets), plugins=True))
    for path in paths:
        named = _in_a_skill(path, by_program)
        found += named or ()
        selection.left_alone += named is None
    if by_program:  # A page of documentation may be called `skill.md`.
        found = [p for p in found if p.name != "skill.md" or skill_in(p.parent, Files())]
    found = list(dict.fromkeys([*found, *_broken_manifests(paths)]))
    nearest = configs_for(found, Files(), targets)
    configs = {path: config for path, config in nearest.items() if not config.excludes(path)}
    selection.excluded = len(found) - len(configs)
    # A settings file is checked whenever it applies, even from above the paths given.
    seen = {os.path.realpath(path) for path in found if kind_of(path) == "config"}
    for path, config in {each.path: each for each in nearest.values() if each.path}.items():
        if os.path.realpath(path) not in seen:
            configs = {_shown(path): config, **configs}
    by_kind = sorted(configs, key=lambda path: path.name)  # A process then loads fewer rules.
    shared: _Shared = {}
    checked = parallel_map(lambda path: _check_group(path, configs[path], shared), by_kind)
    by_path = dict(zip(by_kind, checked, strict=True))
    groups = [by_path[path] for path in configs]
    is_input = _input_test(groups, () if by_program else paths)
    for group, config in zip(groups, configs.values(), strict=True):
        first = group.results[0].path
        kept = [] if is_input(first) else [r for r in group.results if not is_input(r.path)]
        selection.results += kept
        selection.configs.update((result.path, config) for result in kept)
        selection.excluded += group.excluded
        selection.left_alone += len(group.results) - len(kept)
    selection.results = _once(selection.results)
    selection.configs = {each.path: selection.configs[each.path] for each in selection.results}
    return selection


def check_one(path: Path, config: Config) -> Checked:
    return _slim(_check(path, config))


def _check(path: Path, config: Config, place: Place | None = None) -> Checked:
    # The settings file shows its own error, once.
    return check_file(path, Files(), config._replace(error=None) if config.error else config, place)


def _slim(checked: Checked) -> Checked:
    """Only what the output needs is kept, or memory would grow with every file."""
    return checked._replace(document=None, text=checked.text if checked.findings else "")


def _check_group(path: Path, config: Config, shared: _Shared) -> _Group:
    first, kind = _check(path, config), kind_of(path)
    results, excluded, inputs = [_slim(first)], 0, None
    if kind == "evals" and first.document:
        inputs = inputs_of(_absolute(path), cast("Suite", first.document), Files())
    elif kind == "skill":
        texts, home = {path: first.text}, _absolute(path).parent
        for each, its_kind in bundled_files(path, Files(), texts):
            if config.excludes(each):
                excluded += 1
            elif known := shared.get((each, config.path)):
                results.append(known)
            else:
                is_own = os.path.abspath(each).startswith(os.path.join(home, ""))
                checked = _check(each, config, Place(its_kind, home) if is_own else None)
                texts[each] = checked.text
                if checked.document or checked.findings:
                    results.append(_slim(checked))
                    if not is_own:
                        shared[each, config.path] = results[-1]
    return _Group(results, excluded, inputs)


def _in_a_skill(path: Path, by_program: bool) -> list[Path] | None:
    """The pages and scripts at or under a path inside a skill. None for a template."""
    absolute, files = _absolute(path), Files()
    if os.path.isdir(path):
        home = home_of(absolute, files)
        skill = skill_in(home, files) if home and home != absolute else None
        bundled = (each for each, _ in bundled_files(skill, files)) if skill else ()
        return [path / p.relative_to(absolute) for p in bundled if p.is_relative_to(absolute)]
    place = place_of(absolute, files)
    if place is None or place.kind not in BUNDLED:
        return []
    if by_program:
        return [path] if is_bundled(absolute, place, files) else []
    return None if is_material(absolute, place.home) else [path]


def _broken_manifests(paths: Sequence[Path]) -> Iterator[Path]:
    """Those above the paths that are not even JSON: no skill of such a plugin loads."""
    given = [_absolute(path) for path in paths]
    for root in {f.parent for path in given for f in (path, *path.parents) if f.name == "skills"}:
        for manifest in manifests_in(root, Files()):
            if not any(map(manifest.is_relative_to, given)):
                try:
                    json.loads(load(manifest, Files()).text)
                except (ValueError, RecursionError):
                    yield _shown(manifest)


def _input_test(groups: list[_Group], chosen: Sequence[Path]) -> Callable[[Path], bool]:
    """Tells test input from the rest. Whoever names such a file, or its folder, wants it."""
    named = {_absolute(path) for path in chosen}
    suites = {_absolute(group.results[0].path) for group in groups}
    faulty = {_absolute(r.path) for group in groups for r in group.results if r.findings}
    staged = [group.inputs for group in groups if group.inputs]
    by_source: dict[str, list[Inputs]] = {}
    for inputs in (*staged, *inputs_above(faulty - named, Files(), suites)):
        is_inside = any(inputs.hold(path / "SKILL.md") for path in named if path.is_dir())
        for source in () if is_inside and inputs.suite not in suites else inputs.sources:
            by_source.setdefault(str(source), []).append(inputs)
    starts = tuple(by_source)

    searched = named or {Path.cwd()}

    def is_input(path: Path) -> bool:
        written = os.path.abspath(path)
        if not (written.startswith(starts) or _MAY_BE_SPECIMEN.search(written)):
            return False
        if (path := Path(written)) in named:
            return False
        start = next((each for each in path.parents if each in searched), None)
        if start and is_specimen(path, start):
            return True
        near = (each for above in (path, *path.parents) for each in by_source.get(str(above), ()))
        return any(each.hold(path) for each in near)

    return is_input


def _once(results: list[Checked]) -> list[Checked]:
    """Skills share pages and scripts by links. Each is reported where it really lives."""
    kept: dict[object, Checked] = {}
    for result in results:
        key: object = result.path
        if kind_of(result.path) is None:
            with suppress(OSError):
                status = os.stat(result.path)
                key = status.st_dev, status.st_ino or os.path.realpath(result.path)
        if key not in kept or (_is_linked(kept[key].path) and not _is_linked(result.path)):
            kept[key] = result
    return list(kept.values())


def _is_linked(path: Path) -> bool:
    return os.path.realpath(path) != os.path.abspath(path)


def _absolute(path: Path) -> Path:
    return Path(os.path.abspath(path))


def _shown(path: Path) -> Path:
    return Path(os.path.relpath(path)) if path.anchor == Path.cwd().anchor else path
