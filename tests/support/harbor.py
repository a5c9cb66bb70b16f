"""Harbor itself: its parser, and its runs on the tests' container engine."""

import json
import os
import subprocess
import tempfile
from pathlib import Path

from tests.support.components import missing, need_program

_ACCEPTS = """
import json, sys
from harbor.models.task.config import TaskConfig

def accepts(text):
    try:
        TaskConfig.model_validate_toml(text)
    except Exception:
        return False
    return True

print(json.dumps([accepts(text) for text in json.load(sys.stdin)]))
"""


def harbor_accepts(texts, home):
    command = need_program("harbor")
    python = Path(command).resolve().with_name("python")
    done = subprocess.run(
        [python, "-W", "ignore", "-c", _ACCEPTS],
        input=json.dumps(texts),
        env={"HARBOR_TELEMETRY": "0", "HOME": str(home)},
        capture_output=True,
        text=True,
        check=True,
    )
    return json.loads(done.stdout)


def run_harbor(tasks, home, address, *flags):
    """Runs the oracle of one task or of a folder of them, and gives each trial's result by task.

    Harbor drives the engine with Docker's command line, which stays off the tests' PATH.
    """
    tools = Path(os.environ.get("SKILLDESK_TOOLS", "/opt/skilldesk-tools")) / "compose/bin"
    if not (tools / "docker").exists():
        missing(f"there is no Docker command line in {tools}")
    plugin = home / ".docker/cli-plugins/docker-compose"
    if not plugin.exists():
        plugin.parent.mkdir(parents=True)
        plugin.symlink_to(tools / "docker-compose")
    jobs = Path(tempfile.mkdtemp(dir=home))
    done = subprocess.run(
        [need_program("harbor"), "run", "--agent", "oracle", "-p", tasks, "-o", jobs, *flags],
        env={
            "PATH": f"{tools}:/usr/bin:/bin",
            "HOME": str(home),
            "HARBOR_TELEMETRY": "0",
            "DOCKER_HOST": address,
            "DOCKER_BUILDKIT": "0",  # Podman has none.
        },
        cwd=home,
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stdout + done.stderr
    results = [json.loads(path.read_text()) for path in jobs.glob("*/*/result.json")]
    return {Path(result["task_id"]["path"]).name: result for result in results}
