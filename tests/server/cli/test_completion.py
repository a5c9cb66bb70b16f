"""Tab in real shells, set up with the very lines that `completion --help` gives."""

import os
import select
import subprocess
import sys

import pytest

from skilldesk_server.cli.pages import PAGES
from tests.support.cli import write
from tests.support.components import need_program

pty = pytest.importorskip("pty")

COMPLETED = {
    "ch\t": "check",
    "run --compa\t": "run --compare",
    "run --provider op\t": "run --provider openai",
    "run --agent cla\t--sandbox bu\t": "run --agent claude-code --sandbox bubblewrap",
    "run my-s\tSK\t--dry\t": "run my-skill/SKILL.md --dry-run",
    "run --compare my-s\tSK\t": "run --compare my-skill/SKILL.md",
    "run --workspace my-s\tev\tfi\t": "run --workspace my-skill/evals/files",
    "check --format sa\tmy-s\tSK\t": "check --format sarif my-skill/SKILL.md",
    "check --target gem\ttw\t": "check --target gemini two words.md",
    "explain name-mism\t": "explain name-mismatch",
    "export ha\tmy-s\tSK\t": "export harbor my-skill/SKILL.md",
    "init my-s\tev\t": "init my-skill/evals",
    "improve --part de\t": "improve --part description",
}


def read_until(terminal, end):
    seen = b""
    while end not in seen:
        assert select.select([terminal], [], [], 60)[0], seen
        seen += os.read(terminal, 65536)


@pytest.mark.parametrize("shell", ["bash", "zsh", "fish"])
def test_tab_completes_commands_flags_choices_and_paths(shell, tmp_path):
    need_program(shell)
    need_program("setsid")
    for file in ("my-skill/SKILL.md", "my-skill/evals/files/a", "two words.md"):
        write(tmp_path / file, "")
    write(tmp_path / "my-skill/evals/first.txt", "")  # No folder, so --workspace passes it over.
    stub = tmp_path / "bin/skilldesk"
    real = "import sys; from skilldesk_server.cli.main import main; sys.exit(main())"
    write(stub, f"#!{sys.executable}\n{real}").chmod(0o755)
    env = os.environ | {"HOME": str(tmp_path), "PATH": f"{stub.parent}:{os.environ['PATH']}"}
    env = {k: v for k, v in env.items() if not k.startswith(("XDG_", "ZDOTDIR", "INPUTRC"))}
    [setup] = (each for each in PAGES["completion"].examples.values() if f" {shell} " in each)
    subprocess.run(["sh", "-ec", setup], env=env, check=True)

    stub.write_text('#!/bin/sh\necho "$*" >> ~/typed\necho RECORDED\n')
    (tmp_path / ".local/share/fish/generated_completions").mkdir(parents=True)  # Or it makes them.
    terminal, inner = pty.openpty()
    streams = dict.fromkeys(("stdin", "stdout", "stderr"), inner)
    start = ["setsid", "--ctty", shell, "-i"]
    with subprocess.Popen(start, env=env | {"TERM": "vt100"}, cwd=tmp_path, **streams) as process:
        try:
            for keys in COMPLETED:
                os.write(terminal, f"skilldesk {keys}\n".encode())
                read_until(terminal, b"RECORDED")
        finally:
            process.kill()
            os.close(terminal)
            os.close(inner)
    typed = (tmp_path / "typed").read_text().splitlines()
    assert [line.rstrip("/") for line in typed] == list(COMPLETED.values())
