"""A new sandbox joins the whole conformance suite through one row of `ABILITIES`."""

import tempfile

import pytest

from skilldesk_grading.core.sandbox import SandboxSpec
from skilldesk_grading.sandbox.choose import open_sandbox
from tests.support.components import need_bubblewrap, need_program
from tests.support.engine import IMAGE
from tests.support.runs import wait_until

ABILITIES = {
    "files": ({"confined"}, lambda request: None),
    "bubblewrap": ({"confined", "shell"}, lambda request: need_bubblewrap()),
    "docker": ({"confined", "shell"}, lambda request: request.getfixturevalue("image")),
    "none": ({"shell"}, lambda request: need_program("bash")),
}


def pytest_generate_tests(metafunc):
    """Runs a test on each sandbox that has what the test's module `NEEDS`."""
    if "name" in metafunc.fixturenames:
        needs = metafunc.module.NEEDS
        metafunc.parametrize("name", [name for name, (has, _) in ABILITIES.items() if needs <= has])


@pytest.fixture(autouse=True)
def temp(tmp_path_factory, monkeypatch):
    """Every test also shows that no temporary folder is left."""
    folder = tmp_path_factory.mktemp("temp")
    monkeypatch.setattr(tempfile, "tempdir", str(folder))
    yield folder
    assert list(folder.iterdir()) == []


@pytest.fixture
def image(engine, engine_service):
    """Every test also shows that no container is left."""
    yield engine
    wait_until(lambda: not engine_service.containers(), "the containers to go")


@pytest.fixture
def opened(name, request):
    ABILITIES[name][1](request)
    return lambda **settings: open_sandbox(SandboxSpec(name, image=IMAGE, **settings))


@pytest.fixture
async def box(opened):
    async with opened() as sandbox:
        yield sandbox


@pytest.fixture
def secret(tmp_path):
    path = tmp_path / "secret.txt"
    path.write_text("host secret")
    yield path
    assert list(tmp_path.iterdir()) == [path]
    assert path.read_text() == "host secret"
