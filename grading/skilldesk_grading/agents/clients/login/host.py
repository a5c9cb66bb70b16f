"""What a signed-in client gets of this machine: a few variables, and folders to keep closed."""

import os
import re
import tempfile
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from skilldesk_grading.core.errors import FatalError

# To find the user's keychain, and a way out. No key is among them, so only the login can be used.
_PASSED_ON = (
    *("USER", "LOGNAME", "DBUS_SESSION_BUS_ADDRESS", "XDG_RUNTIME_DIR"),
    *("HTTP_PROXY", "HTTPS_PROXY", "NO_PROXY", "http_proxy", "https_proxy", "no_proxy"),
    *("SSL_CERT_FILE", "SSL_CERT_DIR", "NODE_EXTRA_CA_CERTS"),
)
# The client runs Git outside its sandbox, and a repository's config can name programs to start.
NO_GIT = {"GIT_DIR": os.devnull, "GIT_CONFIG_GLOBAL": os.devnull}
_PERSONAL = ("/home", "/Users", "/root", "/tmp", "/var/tmp", "/mnt", "/media", "/run/user")


class Confinement(NamedTuple):
    """The agent writes only in its workspace, its own home and `temp`."""

    temp: str
    hidden: list[str]  # It can read nothing in these, but for its own folders and `program`.
    program: list[str]  # The client's own files, which its sandbox starts too.
    max_turns: int


def client_variables(*names: str) -> dict[str, str]:
    given = {name: os.environ[name] for name in (*_PASSED_ON, *names) if os.environ.get(name)}
    return given | NO_GIT


def hidden_folders(config: Path, of_the_run: Iterable[str]) -> list[str]:
    """The outermost ones. A user's skill may be a link to a folder elsewhere."""
    home = Path.home()
    configs = config, *(home / name for name in (".agents", ".claude", ".codex"))
    holders = *configs, *(folder / "skills" for folder in configs)
    entries = (entry for holder in holders for entry in holder.glob("*"))
    named = *map(str, (home, *configs, *entries)), tempfile.gettempdir(), *_PERSONAL, *of_the_run
    paths = {Path(path).resolve() for path in named if os.path.exists(path)}
    hidden = sorted(str(path) for path in paths if paths.isdisjoint(path.parents))
    if pattern := next((path for path in hidden if re.search(r"[*?\[\]]", path)), None):
        raise FatalError(
            f"its sandbox would read {pattern} as a pattern, and not hide it; rename that folder"
        )
    return hidden
