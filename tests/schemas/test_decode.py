import os

import pytest

from skilldesk_schemas.files import Files
from skilldesk_schemas.limits import MAX_FILE_BYTES
from skilldesk_schemas.syntax.decode import FileText, load


@pytest.fixture
def path(tmp_path):
    return tmp_path / "SKILL.md"


def test_the_mark_is_stripped_and_found_on_disk_even_behind_a_buffer(path):
    assert load(path, Files({path: "new"})) == FileText("new", bom=False)
    path.write_bytes(b"\xef\xbb\xbfa\r\n")
    assert load(path, Files()) == FileText("a\r\n", bom=True)
    assert load(path, Files({path: "new"})) == FileText("new", bom=True)


@pytest.mark.parametrize("encoding", ["UTF-16", "UTF-32", "Windows-1252"])
def test_another_encoding_is_refused(path, encoding):
    path.write_bytes("café\n".encode(encoding))
    source = load(path, Files())
    assert (source.text, source.problem.rule) == ("", "encoding")
    assert source.problem.message.endswith("Save it as UTF-8.")


def test_a_stray_byte_is_placed(path):
    path.write_bytes(b"a\ncaf\xe9")
    assert "0xE9 at line 2, column 4" in load(path, Files()).problem.message


def test_the_size_limit_holds_for_disk_and_buffer(path):
    path.write_bytes(b"a" * MAX_FILE_BYTES)
    assert load(path, Files()).problem is None
    os.truncate(path, MAX_FILE_BYTES + 1)
    assert load(path, Files()).problem.rule == "limit"
    assert load(path, Files({path: "é" * (MAX_FILE_BYTES // 2 + 1)})).problem.rule == "limit"


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (os.mkdir, "folder"),
        (os.mkfifo, "pipe"),
        (lambda path: path.symlink_to(path), "loop"),
        (lambda path: None, "does not exist"),
    ],
)
def test_what_is_not_a_file_is_unreadable(path, make, cause):
    make(path)
    problem = load(path, Files()).problem
    assert problem.rule == "unreadable"
    assert cause in problem.message
