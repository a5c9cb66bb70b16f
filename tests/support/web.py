"""skilldesk with its `browser` extra.

That extra pins an old Playwright, so its libraries have an environment of their own, which
`.ci/run` makes and which holds no skilldesk.
"""

import os
import subprocess
import tomllib
from pathlib import Path

import pytest

from tests.support.components import missing, need_program

ROOT = Path(__file__).parents[2]
LIBRARIES = Path(os.environ.get("SKILLDESK_TOOLS", "/opt/skilldesk-tools")) / "browser"


@pytest.fixture(scope="session")
def chromium():
    return need_program("chromium")


@pytest.fixture(scope="session")
def browser_python(tmp_path_factory, chromium):
    """A Python with those libraries and this checkout, also under `-I` or with no variables."""
    libraries = next(LIBRARIES.glob("lib/python*/site-packages"), None)
    if not (libraries and (libraries / "browsergym").is_dir()):
        missing(f"{LIBRARIES} does not hold the `browser` extra")
    venv = tmp_path_factory.mktemp("browser-python")
    subprocess.run([LIBRARIES / "bin/python", "-m", "venv", "--without-pip", venv], check=True)
    packages = venv / libraries.relative_to(LIBRARIES)
    folders = [ROOT / "schemas", ROOT / "grading", ROOT / "server", libraries]
    (packages / "checkout.pth").write_text("".join(f"{folder}\n" for folder in folders))
    version = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["version"]
    record = packages / f"skilldesk-{version}.dist-info"
    record.mkdir()
    (record / "METADATA").write_text(
        f"Metadata-Version: 2.1\nName: skilldesk\nVersion: {version}\n"
    )
    return venv / "bin/python"


@pytest.fixture
def browser_skilldesk(browser_python, tmp_path):
    """Runs `skilldesk WORDS` there and gives the finished process. `env` adds variables."""

    def run(*words, cwd=tmp_path, env=None):
        return subprocess.run(
            [browser_python, "-P", "-m", "skilldesk_server", *map(str, words)],
            cwd=cwd,
            env=os.environ | (env or {}),
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            timeout=600,
        )

    return run
