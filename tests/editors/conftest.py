import fcntl
import shutil
import subprocess

import pytest

from tests.support.components import need_bubblewrap, need_program
from tests.support.runs import ROOT, copy_example

SUITE = """\
{
  "skill_name": "hello-world",
  "evals": [
    {
      "id": "ada",
      "prompt": "Create a greeting for Ada.",
      "assertions": [
        { "type": "file-exists", "path": "greeting.txt" },
        { "type": "file-exists", "path": "farewell.txt" },
        "The reply names the file that was written"
      ]
    }
  ]
}
"""


def pytest_collection_modifyitems(items):
    """VS Code may drop a key or a click while it redraws. The summary names each second try."""
    for item in items:
        if "vsix" in item.fixturenames:
            item.add_marker(pytest.mark.flaky(reruns=1))


@pytest.fixture
def skill(tmp_path):
    """With the `greeter` model, only the second assertion fails."""
    need_bubblewrap()
    folder = copy_example("hello-world", tmp_path / "mes compétences 技能")
    (folder / "evals" / "evals.json").write_text(SUITE)
    return folder


@pytest.fixture(scope="session")
def vsix(tmp_path_factory, worker_id):
    """Built once from the sources as they are now, so that an old package cannot pass."""
    for program in ("code-server", "chromium", "npm"):
        need_program(program)
    own = tmp_path_factory.getbasetemp()
    package = (own if worker_id == "master" else own.parent) / "skilldesk.vsix"
    with (ROOT / "Makefile").open() as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)  # Workers share the build's folders.
        if not package.exists():
            subprocess.run(["make", "-C", ROOT, "vsix"], check=True)
            shutil.copy(ROOT / "dist" / "skilldesk.vsix", package)
    return package
