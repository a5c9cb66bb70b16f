"""SkillShift's sites, and where a folder keeps their task files."""

import os
import re
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple
from urllib.parse import urlsplit

from skilldesk_schemas.files import WEB_TASK_NAMES, Files, listing
from skilldesk_schemas.syntax.decode import load

VERSIONS = ("v1", "v2")
PLACEHOLDER = re.compile(r"__[A-Z][A-Z0-9]*(?:_[A-Z0-9]+)*__")
# The official `magento/v1.json` has this, its authors' own host, where others have a placeholder.
MAGENTO_ORIGIN = "http://dockerized-magento.local"

_SIGNS = ('"task_id"', '"intent"', '"start_url"', '"intent_template"', '"family_id"')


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
    if "magento" in addresses:
        own = urlsplit(addresses["magento"])
        text = text.replace(MAGENTO_ORIGIN, f"{own.scheme}://{own.netloc}")
    return PLACEHOLDER.sub(lambda found: known.get(found[0], found[0]), text)


class TaskFile(NamedTuple):
    path: Path
    site: str
    versions: tuple[str, ...]  # Those that it holds the tasks of.

    @property
    def folder(self) -> Path:
        """The folder that is laid out as SkillShift's `data/tasks`."""
        return Path(os.path.abspath(self.path)).parent.parent


def site_of(path: Path) -> Site | None:
    """The site whose tasks a file would hold, by its name and its folder's."""
    folder = os.path.basename(os.path.dirname(os.path.abspath(path)))
    return site_named(folder) if path.name in WEB_TASK_NAMES else None


def task_file(path: Path, files: Files) -> TaskFile | None:
    """By its place alone. A version's own file comes before `tasks.json`."""
    if (site := site_of(path)) is None:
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
    if site_of(path) is None:
        return False
    path = Path(os.path.abspath(path))
    text = load(path, files).text.strip()
    if '"eval_types"' in text or (text[:1] == "[" and sum(sign in text for sign in _SIGNS) > 1):
        return True
    # One that is being begun in an editor has no key of another tool.
    is_begun = path in files.buffers and re.match(r"$|\[\s*(\{|\]?$)", text)
    return bool(is_begun) and set(re.findall(r'("\w+")\s*:', text)) <= set(_SIGNS)
