"""SkillShift's sites, and where a folder keeps their task files."""

import os
import re
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

from skilldesk_schemas.files import WEB_TASK_NAMES, Files, listing
from skilldesk_schemas.syntax.decode import load

VERSIONS = ("v1", "v2")
PLACEHOLDER = re.compile(r"__[A-Z][A-Z0-9]*(?:_[A-Z0-9]+)*__")


class Site(NamedTuple):
    name: str
    stem: str  # Of its placeholder and its variables.
    aliases: tuple[str, ...] = ()

    @property
    def placeholder(self) -> str:
        return f"__{self.stem}__"

    def variable(self, version: str) -> str:
        """The environment variable that holds the address of this version."""
        return f"{self.stem}_{version.upper()}"


WEB_SITES = {
    site.name: site
    for site in (
        Site("gitlab", "GITLAB"),
        Site("magento", "SHOPPING_ADMIN", ("admin", "shopping_admin")),
        Site("wordpress", "WORDPRESS", ("wp",)),
    )
}


def site_named(name: str) -> Site | None:
    """By its name or an alias, in any letter case, and with `-` for `_`."""
    name = name.strip().lower().replace("-", "_")
    return next((site for site in WEB_SITES.values() if name in (site.name, *site.aliases)), None)


def with_addresses(text: str, addresses: Mapping[str, str]) -> str:
    """The text with each site's placeholder replaced. `addresses` is keyed by the site's name."""
    known = {WEB_SITES[name].placeholder: url.rstrip("/") for name, url in addresses.items()}
    return PLACEHOLDER.sub(lambda found: known.get(found[0], found[0]), text)


class TaskFile(NamedTuple):
    path: Path
    site: str
    versions: tuple[str, ...]  # Those that it holds the tasks of.

    @property
    def folder(self) -> Path:
        """The folder that is laid out as SkillShift's `data/tasks`."""
        return Path(os.path.abspath(self.path)).parent.parent


def task_file(path: Path, files: Files) -> TaskFile | None:
    """By its place alone. A version's own file comes before `tasks.json`."""
    site = path.name in WEB_TASK_NAMES and site_named(Path(os.path.abspath(path)).parent.name)
    if not site:
        return None
    if path.stem in VERSIONS:
        return TaskFile(path, site.name, (path.stem,))
    rest = (version for version in VERSIONS if not files.exists(path.with_name(f"{version}.json")))
    return TaskFile(path, site.name, tuple(rest))


def task_files(path: Path, files: Files) -> list[TaskFile]:
    """The task files of a folder of sites, of one site's folder, or the one file that is named."""
    folders = [path, *(path / name for name in listing(path) if site_named(name))]
    paths = [path, *(folder / name for folder in folders for name in WEB_TASK_NAMES)]
    found = (task_file(each, files) for each in paths if is_web_task_file(each, files))
    return [each for each in found if each]


def is_web_task_file(path: Path, files: Files) -> bool:
    """By place and content, since many tools use these names. It may be half typed."""
    if task_file(path, files) is None:
        return False
    text = load(Path(os.path.abspath(path)), files).text
    signs = ('"eval_types"', '"start_url"', '"intent_template"', '"family_id"')
    has_both = '"task_id"' in text and '"intent"' in text
    return has_both or any(sign in text for sign in signs)
