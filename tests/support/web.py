"""skilldesk with its `browser` extra, and the example's WordPress.

That extra pins an old Playwright, so its libraries have an environment of their own, which
`.ci/run` makes and which holds no skilldesk.
"""

import contextlib
import os
import shlex
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest

from tests.support.components import missing, need_program

ROOT = Path(__file__).parents[2]
LIBRARIES = Path(os.environ.get("SKILLDESK_TOOLS", "/opt/skilldesk-tools")) / "browser"
EXAMPLE = ROOT / "examples/wordpress"
SERVE = [sys.executable, str(EXAMPLE / "serve.py")]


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


@contextlib.contextmanager
def serving_wordpress():
    """The example's site, as its process and the variables that it prints."""
    if not Path("/usr/share/wordpress").is_dir():
        missing("Debian's `wordpress` is not installed")
    with subprocess.Popen(SERVE, stdout=subprocess.PIPE, text=True) as process:
        try:
            variables = {}
            while "WORDPRESS_FOLDER" not in variables:
                line = process.stdout.readline()
                assert line, "serve.py ended before it was ready"
                variables.update([shlex.split(line)[1].split("=", 1)])
            yield process, variables
        finally:
            process.terminate()


@pytest.fixture
def wordpress():
    """The variables of a site of this test's own."""
    with serving_wordpress() as (_, variables):
        yield variables
