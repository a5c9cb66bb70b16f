"""File tools cannot reach the host."""

from contextlib import suppress

import pytest

from skilldesk_grading.core.sandbox import File
from skilldesk_grading.sandbox.protocol import FileError

NEEDS = {"confined"}


@pytest.mark.parametrize("prefix", ["", "../../../../../../..", "/proc/1/root"])
async def test_host_paths_lead_nowhere(box, secret, prefix):
    path = f"{prefix}{secret}"
    with pytest.raises(FileError, match="No such file"):
        await box.read(path, max_bytes=99)
    with suppress(FileError):
        await box.write(path, b"changed")
    await box.put([File(path, b"changed")])
    assert secret.read_text() == "host secret"
