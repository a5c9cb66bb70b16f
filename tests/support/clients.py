"""The real agent clients, as `.ci/run` installs them. No other copy on the machine is used."""

import os
from pathlib import Path

import pytest

from skilldesk_grading.agents.clients.presets import PRESETS
from tests.support.components import missing, need_bubblewrap

BIN = Path(os.environ.get("SKILLDESK_TOOLS", "/opt/skilldesk-tools")) / "clients/bin"


@pytest.fixture
def install_client(monkeypatch, tmp_path_factory):
    """Puts a client first on PATH, with the Node that it needs."""
    links = tmp_path_factory.mktemp("clients")
    monkeypatch.setenv("PATH", f"{links}{os.pathsep}{os.environ['PATH']}")

    def install(agent):
        need_bubblewrap()
        for name in (PRESETS[agent].program, *PRESETS[agent].helpers, "node"):
            if not (BIN / name).exists():
                missing(f"{BIN / name} is not installed")
            if not (links / name).exists():
                (links / name).symlink_to(BIN / name)

    return install
