import subprocess

import pytest

from skilldesk_schemas.files import Files
from skilldesk_schemas.syntax.python_check import python_problem
from skilldesk_schemas.syntax.shell_check import shell_problem
from skilldesk_server.lint.engine import check_file
from skilldesk_server.lint.fixing import drops_bom
from tests.support.runs import make_skill


def findings(tmp_path, name, text):
    path = make_skill(tmp_path, body=f"Use `{name}`.", files={name: ""}) / name
    path.write_bytes(text.encode())
    return check_file(path, Files()).findings


def fixed(text, finding):
    for span, replacement in sorted(finding.fix.edits, reverse=True):
        text = text[: span.start] + replacement + text[span.end :]
    return text


def bash_accepts(text):
    done = subprocess.run(["bash", "-O", "extglob", "-n"], input=text.encode(), capture_output=True)
    return done.returncode == 0 and not done.stderr


@pytest.mark.parametrize(
    "text",
    [
        "echo done fi then; echo a#b # it's\n",
        "cat <<END; cat <<-'B' | wc\nENDPOINT=it's\nEND\n\t)\n\tB\n",
        'x="$(cat <<EOF\nit\'s (\nEOF\n)"\n',
        "x=$(case $1 in a|b) echo;; (c) :;& *) ;; esac)\n",
        "case x in\n  done|fi) :;;\n  !(a|b)) :\nesac\n",
        "[[ $a =~ ^(a|b c)\\)[\\'\\\"]$ && (-f x || a < b) ]]\n",
        "((a = 1 << 2)); echo $(( (1 + 2) * 3 )) $[1]; ((cd a; ls) | wc); echo $((ls) | wc)\n",
        "for ((i = 0; i < 3; i++)) { :; }; for a do :; done; for b in; do :; done\n",
        'declare -A a=([b c]=1 # it\'s\n); a[i + 1]=2; a+=("$(ls)")\n',
        "function f { :; }; function g() (:); a::b-c ()\n{ :; } >&2\n",
        "diff <(ls) >(wc) 2>&1 &>/dev/null {fd}<&- <<<x >|a\n",
        "echo \"${a:-\"b}\"}\" ${#a} ${a//\\}/'}'} $'it\\'s' `echo \\`a\\`` $$ \"$'\"\n",
        "! time -p ls |& wc &&\n\n  # why\n  ls & coproc a { :; }\n",
        "if { :; } then :; elif (:) then :; else :; fi; while :; do if :; then :; fi done\n",
    ],
)
def test_valid_bash_is_quiet(text):
    assert bash_accepts(text)
    assert shell_problem(text) is None


@pytest.mark.parametrize(
    ("marked", "words"),
    [
        ("«if» a; then\n  b\n", "no `fi`"),
        ("for a in b; do\n  «if» a; then b\ndone\n", "no `fi` by line 3"),
        ("«while» a; do b\n", "no `done`"),
        ("«for» a in b\n  c\ndone\n", "no `do`"),
        ("«if» [ a ] then b; fi\n", "no `then`"),
        ("«case» a in b) c;;\nls\n", "no `esac`"),
        ("case a in\n  b) c\n  d«)» e;;\nesac\n", "`;;`"),
        ("f() «{» a }\n", "no `}`"),
        ("if a; then\n  # later\n«fi»\n", "No command"),
        ("a\n«fi»\n", "nothing is open"),
        ('echo «"»a\necho "b"\n', "quote"),
        ("echo it«'»s\n", "quote"),
        ("a=«$(»ls\n", "no `)`"),
        ("echo «${»a\n", "no `}`"),
        ("echo a «(»b)\n", "quote it"),
        ("ls «|»\n", "No command"),
        ("cat <name«>»\n", "No file"),
        ("if «[[» -f a]]; then b; fi\n", "no `]]`"),
        ("cat <<«EOF»\na\n  EOF\n", "never ends"),
    ],
)
@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_a_slip_in_bash_is_marked(tmp_path, marked, words, newline):
    assert not bash_accepts(marked.replace("«", "").replace("»", ""))
    marked = marked.replace("\n", newline)
    found = findings(tmp_path, "scripts/a.sh", marked.replace("«", "").replace("»", ""))
    [finding] = [each for each in found if each.rule == "script-syntax"]
    assert finding.span == (marked.index("«"), marked.index("»") - 1)
    assert words in finding.message


NEWER = """type Pair[T = int] = tuple[T, T]
class Box[T: (int, str), *Ts, **P]: ...
def first[
    T: list[int],
](a): return f"{a["b"]!r:>{a["c"]}} {"\\n".join(a)} {{" + t'{a:#x}' + rf"\\{a}"
b = f"{
    1  # it's
}"
try: pass
except KeyError, OSError: pass
"""


def test_newer_python_is_quiet_and_hides_no_error():
    assert python_problem(NEWER) is None
    problem = python_problem(f"{NEWER}def (\n")
    assert problem.span.start == len(NEWER) + 4


@pytest.mark.parametrize(
    "text", ["def (\n", "if a:\nb\n", "print 'é'\n", "a = 'b\n", 'f"{a"\n', "def f(a, a): ...\n"]
)
def test_a_slip_in_python_is_a_warning(tmp_path, text):
    [finding] = findings(tmp_path, "scripts/x.py", text)
    assert (finding.rule, finding.severity) == ("script-syntax", "warning")


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("scripts/a.py", "# coding: latin-1\r\né = '\\d'\r\nawait é\r\n"),
        ("scripts/a.py", "\ufeffprint(1)\n"),
        ("scripts/a.py", "#!/usr/bin/env python2\nprint 'a'\n"),
        ("scripts/a.py", "# %%\n!pip list\n"),
        ("scripts/a.py", "class {{ name }}: ...\n"),
        ("scripts/a.py", "(" * 150 + "-" * 100_000 + "1" + ")" * 150),
        ("scripts/a.py", "#!/usr/bin/env -S uv run --script\n"),
        ("scripts/a.py", "#!/usr/bin/env ipython3\n"),
        ("scripts/a.py", "# Use it as:\n#/usr/bin/python3 a.py\n"),
        ("templates/a.sh", "deploy <your app>\n"),
        ("scripts/a.sh", "#!/bin/zsh\nfor a (b c) print $a\n"),
        ("scripts/a.sh", "#!/usr/bin/env fish\nif a\nend\n"),
        ("scripts/a.sh", "#! /bin/ash -e\n"),
        ("scripts/a.sh", '#!/bin/sh\ntail -n +4 "$0"\nexit\nit\'s (data\n'),
        ("scripts/a.sh", "$(" * 5_000),
    ],
    ids=lambda value: value[:30],
)
def test_what_is_no_mistake_is_quiet(tmp_path, name, text):
    assert findings(tmp_path, name, text) == ()


@pytest.mark.parametrize(
    ("text", "right", "safe"),
    [
        ("\n #!/bin/sh\n", "#!/bin/sh\n", True),
        ("# Mine\n#!/bin/sh\n", "#!/bin/sh\n# Mine\n", False),
        ("#/bin/sh\n", "#!/bin/sh\n", True),
        ("!#/bin/sh\n", "#!/bin/sh\n", True),
        ("#!/bin/bsah\n", "#!/usr/bin/env bash\n", False),
        ("#!/user/bin/bash\n", "#!/usr/bin/env bash\n", False),
        ("#!/usr/bin/evn bash\n", "#!/usr/bin/env bash\n", False),
        ("#!usr/bin/env bash\n", "#!/usr/bin/env bash\n", False),
        ("#!/usr/bin/env pyton3\n", "#!/usr/bin/env python3\n", False),
        ("#!bash -e\n", "#!/usr/bin/env -S bash -e\n", False),
        ("#!/Users/mk/.venv/bin/python\n", "#!/usr/bin/env python\n", False),
        ("#!/usr/bin/env bash -e\n", "#!/usr/bin/env -S bash -e\n", True),
        ("if :; then\rls\rfi\r", "if :; then\nls\nfi\n", True),
        ("#!/bin/sh\rls\r\n", "#!/bin/sh\nls\n", False),
        ("#!/usr/bin/env python3\rpass\r", "#!/usr/bin/env python3\npass\n", True),
        ("ls\r\nls\r\n", "ls\nls\n", True),
        ("#!/usr/bin/env node\r\n", "#!/usr/bin/env node\n", True),
    ],
)
def test_a_script_that_cannot_start_is_mended(tmp_path, text, right, safe):
    [finding] = findings(tmp_path / "before", "scripts/a.sh", text)
    assert finding.rule == ("script-line-ends" if "\r" in text else "shebang")
    assert (fixed(text, finding), finding.fix.safe) == (right, safe)
    assert findings(tmp_path / "after", "scripts/a.sh", right) == ()


@pytest.mark.parametrize("suffix", ["js", "mjs", "ts", "ps1", "rb", "R", "go", "bat"])
def test_a_script_in_another_language_is_searched_for_secrets_only(tmp_path, suffix):
    text = f"\ufeffkey = ('ghp_{'q7Rw2Zk9Lm4T' * 3}'\r\n"
    assert [each.rule for each in findings(tmp_path, f"scripts/a.{suffix}", text)] == ["secret"]


def test_a_carriage_return_among_lf_line_ends_is_data(tmp_path):
    assert findings(tmp_path, "a.sh", "#!/bin/sh\nprintf '50%%\r'\n") == ()


def test_a_byte_order_mark_and_a_secret_are_found(tmp_path):
    text = f"\ufeff#!/bin/sh\nKEY=ghp_{'q7Rw2Zk9Lm4T' * 3}\n"
    assert [each.rule for each in findings(tmp_path, "a.sh", text)] == ["shebang", "secret"]
    checked = check_file(next(tmp_path.rglob("a.sh")), Files())
    assert [drops_bom(checked, each) for each in checked.findings] == [True, False]
