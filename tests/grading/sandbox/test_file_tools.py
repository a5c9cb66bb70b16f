"""What every sandbox does with files."""

import pytest

from skilldesk_grading.core.sandbox import MAX_OUTPUT_FILES, File, Item, Snapshot
from skilldesk_grading.sandbox.protocol import FileError

NEEDS = set()
BYTES = bytes(range(256)) * 1000


@pytest.mark.parametrize("path", ["a.bin", "new/deep/a", "-n", "it's $(x) `y`\n*é: z"])
async def test_what_is_written_is_read_and_captured(box, path):
    await box.write(path, b"an older text")
    await box.write(path, BYTES)
    assert await box.read(f"{box.workspace}/{path}", max_bytes=len(BYTES)) == BYTES
    assert (await box.snapshot(box.workspace)).items[path] == Item("file", BYTES, len(BYTES))
    with pytest.raises(FileError, match="limit of 255,999 bytes"):
        await box.read(path, max_bytes=len(BYTES) - 1)


async def test_staged_files_overwrite_earlier_ones(box):
    await box.put([File("a/old", b"1"), File("b", b"2"), File("empty", None)])
    await box.put([File("a", b"3", executable=True), File("b/new", b"")])
    assert await box.snapshot(".") == Snapshot(
        {
            "a": Item("file", b"3", 1, executable=True),
            "b": Item("folder"),
            "b/new": Item("file", b""),
            "empty": Item("folder"),
        }
    )


async def test_an_edit_keeps_a_script_executable(box):
    await box.put([File("run.sh", b"1", executable=True)])
    await box.write("run.sh", b"2")
    assert (await box.snapshot(".")).items == {"run.sh": Item("file", b"2", 1, executable=True)}


async def test_skills_are_readable_and_no_output(box):
    path = f"{box.skills_folder}/pdf/SKILL.md"
    await box.put([File(path, b"body")])
    assert await box.read(path, max_bytes=9) == b"body"
    assert await box.snapshot(box.workspace) == await box.snapshot("absent") == Snapshot()


@pytest.mark.parametrize(
    ("path", "reason"),
    [
        ("folder", "Is a directory"),
        ("file/below", "Not a directory|No such file"),
        ("", "not a valid path"),
        ("a\0b", "not a valid path"),
        ("\ud800", "not a valid path"),
        ("n" * 256, "too long"),
    ],
    ids=["folder", "below-a-file", "empty", "nul", "surrogate", "long"],
)
async def test_bad_paths_are_the_agents_error(box, path, reason):
    await box.put([File("folder", None), File("file", b"")])
    with pytest.raises(FileError, match=reason):
        await box.read(path, max_bytes=9)
    with pytest.raises(FileError, match=reason):
        await box.write(path, b"")


async def test_trials_share_nothing(box, opened):
    await box.write("mine", b"1")
    async with opened() as other:
        with pytest.raises(FileError, match=r"^mine: No such file or directory$"):
            await other.read("mine", max_bytes=9)


async def test_a_cut_listing_says_so_and_keeps_shallow_files(box):
    await box.put([*(File(f"a/{n}", b"") for n in range(MAX_OUTPUT_FILES)), File("z", b"report")])
    snapshot = await box.snapshot(".")
    assert (len(snapshot.items), snapshot.complete) == (MAX_OUTPUT_FILES, False)
    assert snapshot.items["z"].content == b"report"
