import os

import pytest
from hypothesis import settings

from tests.support.search_path import without_clients

pytest_plugins = [
    "tests.support.corpus",
    "tests.support.runs",
    "tests.support.engine",
    "tests.support.clients",
    "tests.support.web",
    "tests.support.pages",
]

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")

# At import, so that module-scoped fixtures and their child processes never see these either.
PROVIDERS = "ANTHROPIC_ OPENAI_ AWS_ BOTO_ GOOGLE_ GCLOUD_ GCE_ CLOUDSDK_ CLOUD_ML_ GEMINI_"
for name in list(os.environ):
    if name.startswith((*PROVIDERS.split(), "DOCKER_", "XDG_")) or name.lower().endswith("_proxy"):
        del os.environ[name]
for name in ("my_api_key", "my_base_url", "my_model"):  # SkillShift's judge.
    os.environ.pop(name, None)
# Without credentials, the clouds' SDKs would ask a metadata address, or read /etc/boto.cfg.
os.environ.update(AWS_EC2_METADATA_DISABLED="true", BOTO_CONFIG=os.devnull, NO_GCE_CHECK="true")
# Without an address, the SDK would look for the engine of whoever runs the tests.
os.environ["DOCKER_HOST"] = "unix:///nonexistent/docker.sock"
# `install_client` adds the pinned ones.
os.environ["PATH"] = without_clients(os.environ["PATH"])


@pytest.fixture(autouse=True)
def empty_home(tmp_path_factory, monkeypatch):
    """The SDK also finds credentials in profiles under the home folder."""
    home = tmp_path_factory.mktemp("home")
    for name in ("HOME", "USERPROFILE", "APPDATA"):  # Windows reads the last two.
        monkeypatch.setenv(name, str(home))
    return home
