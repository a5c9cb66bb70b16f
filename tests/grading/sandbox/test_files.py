import pytest

from skilldesk_grading.core.sandbox import MAX_OUTPUT_BYTES
from skilldesk_grading.sandbox.files import FilesSandbox
from skilldesk_grading.sandbox.protocol import FileError, SandboxError


@pytest.mark.parametrize("path", ["/skills/a/SKILL.md", "../skills/a", "/workspace2/a"])
async def test_only_the_workspace_is_writable(path):
    with pytest.raises(FileError, match="Only files in /workspace"):
        await FilesSandbox().write(path, b"")


async def test_the_total_size_is_bounded():
    box, half = FilesSandbox(), bytes(MAX_OUTPUT_BYTES // 2)
    for path in ("a", "b", "a"):
        await box.write(path, half)
    with pytest.raises(FileError, match="200 MB"):
        await box.write("c", b"1")
    await box.write("a", b"")
    await box.write("c", b"1")


async def test_there_is_no_shell():
    with pytest.raises(SandboxError, match="no shell"):
        await FilesSandbox().run("true", timeout_s=1)
