import shutil
import subprocess

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from skilldesk_schemas.syntax.shell import ShellCommand, ShellScript

RUNS = [
    "git push",
    "\\git 'pu'\"sh\"",
    "git \\\n  push",
    "git >log push",
    "true && git push 2>&1 | cat",
    "echo a | git push",
    "false || { git push; }",
    "(git push) & wait",
    "if ! git push; then :; fi",
    "for a in 1; do git push; done",
    "case a in a) git push;; esac",
    "f() { git push; }; f",
    'echo "$(git push)"',
    "echo `git push`",
    "export A=$(git push)",
    "cat <(git push)",
    "echo a#b; git push",
    "echo $((1<<2))\ngit push",
    "echo 'a <<E'\ngit push",
    "# cat <<E\ngit push",
    "A='b c' git push",
    "env -u A B=1 git push",
    "timeout -s KILL 9 nice -n 1 nohup git push",
    "time command git push",
    "time { git push; }",
    "echo a | xargs -I {} git push",
    "bash -c 'git push'",
    'env sh -ec "cd . && git push"',
    "bash -o pipefail -c $'true\\ngit push'",
    """bash -c "sh -c 'git push'" """,
    "eval 'git push'",
    "trap 'git push' EXIT",
    "echo 'git push' | sh",
    "bash <<< 'git push'",
    "bash <<'E'\ngit push\nE",
    'bash -s a <<E\ngit "push"\nE',
    "cat <<'E' | bash\ngit push\nE",
    "cat > a.sh <<'E'\ngit push\nE\nbash ./a.sh",
    "cat <<E\n  $(git push)\nE",
    'cat <<E\nsay "`git push`"\nE',
    "cat <<E > f; git push\nx\nE",
    "cat <<E && git push\nit's\nE",
    "cat <<A; cat <<B\na\nA\nb\nB\ngit push",
    "cat <<-E\n\tx\n\tE\ngit push",
    "cat <<E\nE\ngit push",
]
ONLY_MENTIONS = [
    "echo git push",
    "echo 'a; git push'",
    'echo "a\ngit push"',
    "echo '$(git push)' \"\\$(git push)\"",
    "echo a\\; git push",
    "true # ; git push",
    "A='git push'",
    "command -v git push",
    "grep -c 'git push' /dev/null",
    "bash -c 'echo git push'",
    "echo 'git push' | cat",
    "echo 'git push'; sh",
    "cat <<< 'git push'",
    "cat > notes <<E\ngit push\nE",
    "cat <<'E' > notes\n$(git push)\n`git push`\nE",
    "cat <<\\E\n$(git push)\nE",
    'cat <<E\n"; git push; "\nE',
    "cat <<-E | cat\n\tgit push\n\tE",
    "cat <<END\nENDPOINT=1\ngit push\nEND",
    "cat <<E\n  E\ngit push\nE",
    "cat <<A; cat <<B\na\nA\ngit push\nB",
    "cat <<A\ncat <<B\nB\ngit push\nA",
    "cat <<E\ngit push",
    "echo \"$(cat <<'E'\nIt's done (really).\ngit push\nE\n)\"",
    "cat > a.sh <<'E'\ngit push\nE\nbash -c true",
]
SCRIPTS = [(script, script in RUNS) for script in RUNS + ONLY_MENTIONS]


def commands(script):
    return list(ShellScript(script).commands())


@pytest.mark.parametrize(
    ("script", "pushes"), [*SCRIPTS, ("sudo -E -u ann /usr/bin/git push", True)]
)
def test_a_command_is_told_from_text(script, pushes):
    assert (("git", ("push",)) in [(c.name, c.arguments) for c in commands(script)]) == pushes


@pytest.mark.skipif(not shutil.which("bash"), reason="needs bash")
@pytest.mark.parametrize(("script", "pushes"), SCRIPTS)
def test_bash_agrees(tmp_path, script, pushes):
    (tmp_path / "git").write_text('#!/bin/sh\necho "$@" > called\n')
    (tmp_path / "git").chmod(0o755)
    env = {"PATH": f"{tmp_path}:/usr/bin:/bin"}
    subprocess.run(["bash", "-c", script], cwd=tmp_path, env=env, input=b"", capture_output=True)
    called = tmp_path / "called"
    assert (called.read_text() if called.exists() else "") == ("push\n" if pushes else "")


def test_the_parts_of_a_command():
    assert commands("cd a && B=1 env tool 'c d' > out <<E\ntext\nE\nC=\"e\"") == [
        ShellCommand("cd", ("a",)),
        ShellCommand("tool", ("c d",), ("B=1", "out", "env"), "text\n"),
        ShellCommand("", other_words=("C=e",)),
    ]


def test_lines_are_counted_past_a_here_document():
    script = ShellScript("set -e\ncat <<E\na\nE\n# note\npytest\ncode=$?")
    assert script.early_exit().line == 6
    assert "note" not in script.code()


@pytest.mark.parametrize(
    "text",
    ["$(" * 5000, "eval " * 5000, "env " * 5000, "cat <<E " * 300, "cat <<" + "E" * 5000],
    ids=lambda text: text[:8],
)
def test_extreme_scripts_are_read(text):
    assert commands(f"git push\n{text}")[0] == ShellCommand("git", ("push",))


PIECES = [*"\n\\\"'`(){};|&<># é\0\ud800", "<<E", "\nE\n", "$(", "bash -c ", "set -e\n", "$?", "a"]


@settings(derandomize=True, max_examples=300, deadline=None)
@given(st.lists(st.sampled_from(PIECES), max_size=20).map("".join))
def test_noise_after_a_command_does_not_hide_it(noise):
    script = ShellScript(f"git push;\n{noise}")
    assert next(script.commands()) == ShellCommand("git", ("push",))
    assert script.code().startswith("git push")
    stop = script.early_exit()
    assert stop is None or stop.line > 2
