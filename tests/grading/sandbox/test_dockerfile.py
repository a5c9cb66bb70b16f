"""Reading a Dockerfile without an engine."""

import subprocess
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st

from skilldesk_grading.core.sandbox import File, TaskImage
from skilldesk_grading.sandbox.bubblewrap import not_applied
from skilldesk_grading.sandbox.build_context import visible
from skilldesk_grading.sandbox.dockerfile import read

FILES = (File("a.txt", b"a"), File("d/b.txt", b"b"), File("d/e/c.md", b"c"))


def context(text):
    return (File("Dockerfile", text.encode()), *FILES)


@pytest.mark.parametrize(
    ("lines", "targets"),
    [
        ("COPY a.txt /x", ["/x"]),
        ("COPY a.txt /tmp", ["/tmp/a.txt"]),
        ("copy\t./a.txt .", ["/app/a.txt"]),
        ("WORKDIR w\nWORKDIR v\nCOPY a.txt ../", ["/w/a.txt"]),
        ("COPY d /x\nCOPY a.txt /x/e", ["/x", "/x/b.txt", "/x/e", "/x/e/c.md", "/x/e/a.txt"]),
        ("COPY --chown=a:b *.txt \\\r\n\r\n d/*.txt none* /x/", ["/x/a.txt", "/x/b.txt"]),
        ('ARG A=1\nENV B ${A} 2\nCOPY ["a.txt", "/$B/${C:-c}${A:+d}"]', ["/1 2/cd"]),
        ("ENV A=1\nARG A=2\nENV A=3 B=$A C='$A'\nCOPY a.txt /$A$B$C", ["/31$A"]),
        ("RUN cat <<'EOF'\nCOPY a.txt /no\nEOF\nRUN echo 'a <<b'\nCOPY a.txt /x", ["/x"]),
        ("RUN echo $((1<<2)); cat <<<a\nWORKDIR /a b\nCOPY a.txt .", ["/a b/a.txt"]),
        ("ENV A b\\\\\nCOPY a.txt /x", ["/x"]),
        ("COPY a.txt /no\nFROM other\nCOPY a.txt /x", ["/x"]),
        ("COPY a.txt /x\nFROM First\nCOPY a.txt /y", ["/x", "/y"]),
    ],
)
def test_where_files_go(lines, targets):
    assert [
        target for _, target in read(context(f"FROM base AS first\n{lines}")).last.copies
    ] == targets


def test_copies_name_their_sources():
    assert read(context("FROM a\nCOPY d/e /x")).last.copies == [
        ("d/e", "/x"),
        ("d/e/c.md", "/x/c.md"),
    ]


@pytest.mark.parametrize(
    ("rules", "kept"),
    [
        ("*.txt", ["d/b.txt", "d/e/c.md"]),
        ("**/*.txt", ["d/e/c.md"]),
        ("# a.txt\n/d/", ["a.txt"]),
        ("*\n!d/e", ["d/e/c.md"]),
        ("**/d", ["a.txt"]),
        ("*.TXT\nD\n[z-a]", ["a.txt", "d/b.txt", "d/e/c.md"]),
        ("[^a]*", ["a.txt"]),
        ("d/**\n!**/*.md", ["a.txt", "d/e/c.md"]),
    ],
)
def test_dockerignore(rules, kept):
    tree = visible((*FILES, File(".dockerignore", rules.encode())))
    assert [file.path for file in FILES if file in tree.values()] == kept


def test_the_docker_sdk_is_not_loaded_without_a_dockerignore():
    code = (
        "import sys; from skilldesk_grading.sandbox.dockerfile import File, read;"
        "read((File('Dockerfile', b'COPY . /'),)); print('docker' in sys.modules)"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "False\n"


def test_what_is_left_out_is_named():
    text = """ARG V=3
    FROM python:$V
    RUN true
    USER ann
    COPY --from=tools /a /a
    ADD http://127.0.0.1/a /a
    COPY d /etc/fonts/
    WORKDIR /usr/share
    """
    assert list(read(context(text)).images) == ["python:3", "tools"]
    assert not_applied(TaskImage(context=context(text), cpus=2.0)) == [
        "the image `python:3`",
        "1 `RUN` line",
        "`USER ann`",
        "`COPY --from` on line 5",
        "the download on line 6",
        "what is copied into the system folder `/etc/fonts`",
        "write access to the system folder `/usr/share`",
        "`cpus = 2`",
    ]
    assert not_applied(TaskImage()) == []


PIECES = [*"\n\\\"'[]${}:-=*/.` \0", "\nFROM ", "\nCOPY ", "\nADD ", "\nENV ", "\nARG ", "<<A", "d"]


@given(st.lists(st.sampled_from([*PIECES, "\nWORKDIR ", "--chmod=", "/usr/"])).map("".join))
def test_any_text_gives_absolute_targets(text):
    assert all(not_applied(TaskImage(context=context(text))))
    assert all(target.startswith("/") for _, target in read(context(text)).last.copies)
