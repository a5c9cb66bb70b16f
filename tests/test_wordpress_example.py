"""examples/wordpress, with a real WordPress and a real Chromium."""

import os
import signal
import socket
import subprocess
from pathlib import Path
from urllib.parse import urlencode, urlsplit
from urllib.request import urlopen

import pytest

from tests.support.web import SERVE, serving_wordpress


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
