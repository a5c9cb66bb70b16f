import json
import os
import re
import subprocess
import sys
from pathlib import Path

from tests.support.behaviours import greeter
from tests.support.components import need_program
from tests.support.model_server import ModelServer
from tests.support.runs import KEY, ROOT


def test_the_documented_set_up_gets_diagnostics_and_runs_a_lens(skill, tmp_path):
    nvim = need_program("nvim")
    [snippet] = re.findall(r"```lua\n(.*?)```", (ROOT / "docs/editors.md").read_text(), re.S)
    (tmp_path / "init.lua").write_text(snippet)
    script = Path(__file__).with_name("neovim.lua")

    with ModelServer(greeter) as model:
        environment = os.environ | {
            "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
            "ANTHROPIC_API_KEY": KEY,
            "ANTHROPIC_BASE_URL": model.url,
        }
        command = [nvim, "--headless", "-u", tmp_path / "init.lua", "-l", script]
        done = subprocess.run(command, cwd=skill, env=environment, capture_output=True, timeout=600)

    assert done.returncode == 0, done.stderr.decode()
    seen = json.loads(done.stdout)
    assert [(d["lnum"], d["col"], d["code"]) for d in seen["lint"]] == [(1, 6, "name-mismatch")]
    [failure] = seen["failures"]
    assert (failure["lnum"], failure["code"]) == (8, "failed")
    assert "farewell.txt" in failure["message"]
    assert any("2/3 passed · delta +67% (inconclusive) · by " in each for each in seen["lenses"])
    assert any("✓ passed" in str(hint) for hint in seen["hints"])
