"""What a simulated Mac or Windows is told about shells, and where a Mac's engine is found."""

import hashlib
import json
import socketserver
import sys
import tempfile
import threading
from contextlib import ExitStack, closing
from http.server import BaseHTTPRequestHandler
from pathlib import Path
from types import SimpleNamespace

import pytest
from docker.transport.unixconn import UnixHTTPConnection

from skilldesk_grading.engine import login, no_shell
from skilldesk_grading.sandbox import advice, choose
from skilldesk_grading.sandbox.docker import engine
from skilldesk_grading.sandbox.protocol import SandboxError
from skilldesk_server.cli import doctor, ways
from tests.grading.tasks.helpers import make_task
from tests.support.model_server import say
from tests.support.runs import SAYS_QUINCE, case, make_skill, write_files

ENGINES = "Docker Desktop, OrbStack, Colima or Podman"
LOGIN, NONE = "--agent claude-code --login", "--sandbox to none, at your own risk"
SCRIPT = {"scripts/a.sh": "echo quince"}


@pytest.fixture
def pretend(monkeypatch):
    """Only our own modules are told, since the libraries would look for the platform's parts."""

    def to_be(platform):
        for module in (advice, choose, doctor, engine, login, no_shell, ways):
            monkeypatch.setattr(module, "sys", SimpleNamespace(platform=platform))

    return to_be


def choices(text):
    assert "bubblewrap" not in text and "apt " not in text
    return [each for each in (ENGINES, LOGIN, NONE, "--image", "WSL 2") if each in text]


def test_a_mac_goes_on_without_a_shell_and_says_how_to_get_one(skilldesk, tmp_path, pretend):
    pretend("darwin")
    ran = skilldesk("run", make_skill(tmp_path, case(SAYS_QUINCE)), model=lambda _: say("quince"))
    assert (ran.code, choices(ran.out)) == (0, [ENGINES, LOGIN, NONE])
    assert "goes on without one. Any one of these gives it a shell:\n  - " in ran.out


@pytest.mark.parametrize(
    ("platform", "fields", "flags", "expected"),
    [
        ("darwin", {}, (), [ENGINES, LOGIN, NONE]),
        ("darwin", {}, ("--agent", "claude-code"), [ENGINES, LOGIN, NONE, "--image"]),
        ("darwin", {}, ("--agent", "gemini"), [ENGINES, NONE, "--image"]),
        ("darwin", {}, ("--provider", "openai", "--model", "m"), [ENGINES, NONE]),
        ("darwin", {"sandboxMocks": [{"command": "gh"}]}, (), [ENGINES, NONE]),
        ("darwin", {}, ("--sandbox", "files"), []),
        ("win32", {}, (), ["WSL 2"]),
    ],
)
def test_a_refusal_has_only_real_choices(
    skilldesk, tmp_path, monkeypatch, pretend, platform, fields, flags, expected
):
    for client in ("claude", "gemini"):
        (tmp_path / client).touch(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    pretend(platform)
    skill = make_skill(tmp_path, case(SAYS_QUINCE, **fields), files=SCRIPT)
    ran = skilldesk("run", skill, *flags)
    assert (ran.code, "needs a shell" in ran.err, choices(ran.err)) == (3, True, expected)


def test_a_task_on_a_mac_needs_an_engine(skilldesk, tmp_path, pretend):
    pretend("darwin")
    ran = skilldesk("run", make_task(tmp_path))
    assert (ran.code, choices(ran.err)) == (3, [ENGINES])


@pytest.mark.parametrize(
    ("platform", "expected"), [("darwin", [ENGINES, LOGIN]), ("win32", ["WSL 2"])]
)
def test_doctor(skilldesk, pretend, platform, expected):
    pretend(platform)
    out = skilldesk("doctor", "--no-clients").out
    assert (choices(out), "at your own risk" in out) == (expected, platform == "darwin")


class Pong(BaseHTTPRequestHandler):
    def do_GET(self):
        self.send_response_only(200)
        self.send_header("API-Version", self.server.version)
        self.end_headers()


@pytest.fixture
def mac(monkeypatch, pretend):
    """A home, short enough for a socket's path, outside of which no socket is tried."""
    if sys.platform == "win32":
        pytest.skip("it has no Unix sockets")
    pretend("darwin")
    with ExitStack() as stack:
        home = Path(stack.enter_context(tempfile.TemporaryDirectory(dir="/tmp")))
        real = UnixHTTPConnection.connect

        def connect(connection):
            assert Path(connection.unix_socket).is_relative_to(home)
            real(connection)

        def listen(name, version):
            (home / name).parent.mkdir(parents=True)
            server = stack.enter_context(socketserver.UnixStreamServer(str(home / name), Pong))
            server.version = version
            threading.Thread(target=server.serve_forever, args=[0.01]).start()
            stack.callback(server.shutdown)

        def use_context(name):
            host = {"Host": f"unix://{home / name}", "SkipTLSVerify": False}
            meta = {"Name": "own", "Metadata": {}, "Endpoints": {"docker": host}}
            folder = f"contexts/meta/{hashlib.sha256(b'own').hexdigest()}"
            files = {"config.json": {"currentContext": "own"}, f"{folder}/meta.json": meta}
            write_files(home / ".docker", {path: json.dumps(it) for path, it in files.items()})

        monkeypatch.setattr(UnixHTTPConnection, "connect", connect)
        monkeypatch.setattr(tempfile, "tempdir", str(home / "T"))
        monkeypatch.setenv("HOME", str(home))
        for name in ("DOCKER_HOST", "DOCKER_CONTEXT", "DOCKER_CONFIG"):
            monkeypatch.delenv(name, raising=False)
        use_context("quit.sock")
        yield SimpleNamespace(home=home, listen=listen, use_context=use_context)


def version_found():
    with closing(engine.connect()) as api:
        return api.api_version


@pytest.mark.parametrize(
    "socket",
    [
        ".docker/run/docker.sock",
        ".orbstack/run/docker.sock",
        ".colima/default/docker.sock",
        "T/podman/podman-machine-default-api.sock",
    ],
)
def test_an_engine_is_found_where_it_listens_on_a_mac(mac, socket):
    with pytest.raises(SandboxError):
        version_found()
    mac.listen(socket, "1.44")
    assert version_found() == "1.44"


def test_the_users_own_choice_of_an_engine_wins(mac, monkeypatch):
    mac.listen(".docker/run/docker.sock", "1.44")
    mac.listen(".colima/work/docker.sock", "1.45")
    mac.use_context(".colima/work/docker.sock")
    assert version_found() == "1.45"
    monkeypatch.setenv("DOCKER_HOST", f"unix://{mac.home}/quit.sock")
    with pytest.raises(SandboxError, match=r"quit\.sock"):
        version_found()
