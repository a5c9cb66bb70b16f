"""docs/tutorial.md in a terminal: each command is run, and must print what the page shows.

Its step with a sign-in is in tests/grading/clients/login_in_namespace.py, and its steps in
VS Code are in tests/editors/test_vscode_tutorial.py.
"""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.components import need_bubblewrap
from tests.support.model_server import ModelServer
from tests.support.tutorial import LOCAL_SERVER, Edit, list_maker, steps


@pytest.mark.parametrize("sandbox", ["bubblewrap", "files"])
def test_each_command_prints_what_the_page_shows(sandbox, tmp_path):
    """`files` is what a Mac without a container engine gets."""
    env = os.environ | {"PATH": str(Path(sys.executable).parent), "PYTHONUTF8": "1"}
    if sandbox == "bubblewrap":
        need_bubblewrap()
        env["PATH"] += os.pathsep + os.environ["PATH"]
    codes = []
    with ModelServer(list_maker) as server:
        env["ANTHROPIC_BASE_URL"] = server.url
        for step in steps():
            if isinstance(step, Edit):
                step.make(tmp_path / "checklist")
            elif step.words[0] == "export":
                assert step.needs_model
                env.update([step.words[1].split("=")])
            elif "--login" not in step.words:
                asked = len(server.requests)
                done = subprocess.run(
                    [word.replace(LOCAL_SERVER, server.url) for word in step.words],
                    cwd=tmp_path,
                    env=env,
                    stdout=subprocess.PIPE,
                    stderr=subprocess.STDOUT,
                    encoding="utf-8",
                )
                step.check(done.stdout.replace(f"{sandbox} sandbox", "bubblewrap sandbox"))
                assert (len(server.requests) > asked) == step.needs_model
                codes.append(done.returncode)
    assert codes == [0, 1, 0, 0, 1, 0, 0, 0]
    assert {request.provider for request in server.requests} == {"anthropic", "openai"}
