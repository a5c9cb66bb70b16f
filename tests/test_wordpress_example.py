"""examples/wordpress, with a real WordPress and a real Chromium."""

import json
import os
import shlex
import shutil
import signal
import socket
import subprocess
from pathlib import Path
from urllib.parse import urlencode, urlsplit
from urllib.request import urlopen

import pytest

from skilldesk_schemas.formats.conditions import CONDITIONS
from tests.support.web import EXAMPLE, SERVE, serving_wordpress


def site_command(variables, *words):
    env = os.environ | variables
    return subprocess.run([*SERVE, *words], env=env, capture_output=True, text=True)


def test_the_site_switches_resets_and_leaves_nothing_behind():
    with serving_wordpress() as (process, variables):
        url = variables["WORDPRESS_V1"]

        def get(path, form=None):
            with urlopen(url + path, form and urlencode(form).encode()) as response:
                return response.read().decode(), response.url

        page, _ = get("/turning-the-heap/")
        assert "themes/twentytwentyone" in page
        post = page.split("name='comment_post_ID' value='")[1].split("'")[0]
        form = {"comment": "Warm again", "author": "A", "email": "a@example.invalid"}
        page, preview = get("/wp-comments-post.php", form | {"comment_post_ID": post})
        assert "Warm again" in page

        assert site_command(variables, "wordpress", "v2").returncode == 0
        page, _ = get(preview.removeprefix(url))
        assert "themes/twentytwentythree" in page and "Warm again" in page
        assert site_command(variables, "wordpress", "reset").returncode == 0
        page, _ = get(preview.removeprefix(url))
        assert "themes/twentytwentythree" in page and "Warm again" not in page
        assert site_command(variables, "gitlab", "v1").returncode == 2

        process.send_signal(signal.SIGTERM)
        assert process.wait() == 0
    assert not Path(variables["WORDPRESS_FOLDER"]).exists()
    with (
        pytest.raises(ConnectionError),
        socket.create_connection(("127.0.0.1", urlsplit(url).port)),
    ):
        pass
    assert "No site is running" in site_command(variables, "wordpress", "reset").stderr


@pytest.fixture
def run(browser_skilldesk, wordpress, tmp_path):
    """Runs an agent of the example, giving the exit code and (task, condition) -> record."""
    ignore = shutil.ignore_patterns("evals-runs")
    example = shutil.copytree(EXAMPLE, tmp_path / "example", ignore=ignore)

    def run(agent, *flags):
        done = browser_skilldesk(
            *("run", "tasks", "--agent", f"{agent}:Agent", "--no-judge", "--workers", 2),
            *("--site-command", shlex.join(SERVE), "--out", "out", *flags),
            cwd=example,
            env=wordpress,
        )
        print(done.stdout, done.stderr)
        records = [*map(json.loads, (example / "out/per_task.jsonl").read_text().splitlines())]
        assert [each["error"] for each in records] == [None] * len(records)
        return done.returncode, {
            (int(each["uid"].rpartition(".")[2]), each["condition"]): each for each in records
        }

    return run


def passed(records):
    return {key for key, record in records.items() if record["success"]}


def test_the_sturdy_agent_passes_every_task(run, wordpress):
    code, records = run("sturdy")
    assert (code, passed(records)) == (0, {(task, "src") for task in range(12)})
    # Only the search for the post that does not exist is a failed skill call.
    assert [task for (task, _), record in records.items() if record["skill_failures"]] == [6]
    with urlopen(wordpress["WORDPRESS_V1"] + "/lifting-the-garlic/") as response:
        page = response.read().decode()
    assert "Notes from a vegetable garden" in page and "Ours took" not in page


def test_the_sturdy_agent_passes_under_every_shift(run):
    shifted = [name for name in CONDITIONS if name != "src"]
    code, records = run("sturdy", "--tasks", 4, 11, *(f"--condition={name}" for name in shifted))
    assert (code, passed(records)) == (0, {(task, name) for task in (4, 11) for name in shifted})
    # Closing the overlay costs a step.
    assert [records[4, name]["steps"] for name in ("tgt", "tgt-perc", "tgt-exec")] == [3, 3, 4]


def test_each_kind_of_shift_breaks_the_brittle_agent(run):
    code, records = run("brittle", "--tasks", 0, 4, "--all-conditions")
    assert (code, len(records), passed(records)) == (1, 12, {(0, "src"), (4, "src")})
