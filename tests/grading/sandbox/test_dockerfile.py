"""Reading a Dockerfile without an engine."""

import base64
import subprocess
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st

from skilldesk_grading.core.sandbox import File, TaskImage
from skilldesk_grading.sandbox.bubblewrap import not_applied
from skilldesk_grading.sandbox.build_context import visible
from skilldesk_grading.sandbox.docker.build_log import BuildLog
from skilldesk_grading.sandbox.docker.classic import NeedsBuildKit, is_modern, rewritten
from skilldesk_grading.sandbox.dockerfile import recipe_of
from skilldesk_schemas.syntax.dockerfile import instructions

FILES = (File("a.txt", b"a"), File("d/b.txt", b"b"), File("d/e/c.md", b"c"))


def read(files):
    return recipe_of(TaskImage(context=files))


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
        "import sys; from skilldesk_grading.sandbox.dockerfile import File, TaskImage, recipe_of;"
        "recipe_of(TaskImage(context=(File('Dockerfile', b'COPY . /'),)));"
        "print('docker' in sys.modules)"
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


def test_copy_follows_here_documents_and_flags():
    text = """FROM a
ARG A=a.b
COPY --chmod=+x <<ONE <<-"TWO" /o/\r
'${A%.*}' \\$A\r
ONE\r
\t$A

\t# TWO
\tTWO
COPY --parents --exclude=**/*.md d /p/
"""
    assert [file for file in read(context(text)).last.files if file.content] == [
        File("/o/ONE", b"'a' $A\r\n", True),
        File("/o/TWO", b"$A\n\n# TWO\n", True),
        File("/p/d/b.txt", b"b"),
    ]


@pytest.mark.parametrize(
    ("lines", "fault"),
    [
        ("RUN cat <<EOF\n EOF", "line 2 has no line that is just `EOF`"),
        ("COPY <<EOF /a\n${a[0]}\nEOF", "line 2 has `${a[0]}`"),
    ],
)
def test_a_broken_here_document_is_a_fault(lines, fault):
    assert fault in read(context(f"FROM a\n{lines}")).last.faults[0]


@pytest.mark.parametrize(
    ("line", "builder"),
    [
        ("COPY --from=b --parents /a /a", "podman"),
        ("RUN --network=none true", "podman"),
        ("ADD https://example.com/a.git /a", "podman"),
        ("RUN --mount=type=cache,target=/c true", "classic"),
    ],
)
def test_what_cannot_be_rewritten_is_refused(line, builder):
    wanted = TaskImage(context=context(f"FROM a\n{line}"))
    assert is_modern(wanted, recipe_of(wanted))
    with pytest.raises(NeedsBuildKit, match="on line 2"):
        rewritten(wanted, recipe_of(wanted), builder, network=True)


def test_buildkits_trace_gives_the_line_and_its_log():
    def field(number, data):
        return bytes([number << 3 | 2, len(data)]) + data

    steps = list(instructions("FROM a\nRUN echo\nRUN make $GOAL"))
    log = BuildLog([(step.written, step) for step in steps])
    for status in (
        field(3, field(1, b"id") + b"\x18\x02" + field(4, b"no rule\n")),
        field(3, field(1, b"other") + field(4, b"noise\n")),
        field(1, field(1, b"id") + field(3, b"[3/3] RUN make all") + field(7, b"exit code: 2")),
    ):
        log.add({"id": "moby.buildkit.trace", "aux": base64.b64encode(status).decode()})
    assert (log.step.line, log.lines()) == (3, ["no rule"])
