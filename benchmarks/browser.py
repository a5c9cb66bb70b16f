"""A step in the browser against bare BrowserGym's, on the example's WordPress."""

import json
import subprocess
import tempfile
from collections.abc import Iterator
from pathlib import Path

from benchmarks.common import Row, environment
from tests.support.web import LIBRARIES, ROOT, serving_wordpress

_TARGET = 1.25


def measure(corpus: Path, peers: Path) -> Iterator[Row]:
    with serving_wordpress() as (_, variables), tempfile.TemporaryDirectory() as home:
        env = environment(Path(home)) | {"PYTHONPATH": f"{ROOT / 'schemas'}:{ROOT / 'grading'}"}
        script = Path(__file__).with_name("browser_steps.py")
        command = [LIBRARIES / "bin/python", "-P", script, variables["WORDPRESS_V1"]]
        printed = subprocess.check_output(command, env=env)
    for work, (ours, bare) in json.loads(printed).items():
        about = f"A browser step that {work}, against bare BrowserGym"
        yield Row(about, ours, bare, "ms", ours / bare, _TARGET)
