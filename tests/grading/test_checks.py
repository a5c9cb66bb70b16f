import json
import subprocess

from skilldesk_grading.graders.assertions import regexes
from skilldesk_grading.graders.assertions.regex_worker import search
from tests.support.behaviours import scripted
from tests.support.components import need_program
from tests.support.model_server import call, say
from tests.support.runs import case, make_skill


def exists(path):
    return {"type": "file-exists", "path": path}


def valid(path):
    return {"type": "json-valid", "path": path}


def holds(path, pattern, flags=""):
    return {"type": "regex-match", "pattern": pattern, "flags": flags, "target": {"file": path}}


def test_checks_on_files(run, tmp_path):
    (tmp_path / "secret.txt").write_text("host secret")
    script = rf"""
        mkdir dir; : > empty; mkfifo pipe; printf 'a\r\n' > crlf; echo '{{"a": 1}}' > dir/ok.json
        echo NaN > nan.json; printf '\xef\xbb\xbf1' > bom.json; printf '1%05000d' 0 > big.json
        ln -s dir/ok.json near; ln -s /workspace/dir linked; ln -s loop loop
        printf '"caf\xe9"' > latin.json
        ln -s {tmp_path}/secret.txt far; ln -s .. up
    """
    expected = [
        (exists("empty"), "passed", "Found `empty` (0 bytes)"),
        (exists("./dir/../empty"), "passed", "Found"),
        (exists("dir"), "failed", "Not a file: `dir`"),
        (exists("pipe"), "failed", "Not a file"),
        (exists("Empty"), "failed", "No such file: `Empty`"),
        (exists("loop"), "failed", "No such file"),
        (exists("up/etc/passwd"), "failed", "Path escapes workspace"),
        (holds("far", "secret"), "failed", "Path escapes workspace"),
        (valid("near"), "passed", "object with 1 key"),
        (valid("linked/ok.json"), "passed", "Valid JSON"),
        (valid("big.json"), "passed", "Valid JSON"),
        (valid("nan.json"), "failed", "Parse error"),
        (valid("bom.json"), "failed", "Parse error"),
        (valid("latin.json"), "failed", "Parse error"),
        (valid("empty"), "failed", "Parse error"),
        (holds("crlf", "^A$", "im"), "passed", 'Match near: "a"'),
        (holds("crlf", "^a$"), "failed", r'No match in crlf: "a\r\n"'),
        (holds("absent", "a"), "failed", "No such file"),
    ]
    skill = make_skill(tmp_path, case(*(row[0] for row in expected)))
    ran = run(skill, model=scripted(call("bash", command=script), say("Done")))
    assert ran.code == 1
    for (assertion, status, evidence), verdict in zip(expected, ran.verdicts(), strict=True):
        assert (verdict["assertion"], verdict["status"]) == (assertion, status)
        assert evidence in verdict["evidence"]
    assert not [p for p in ran.folder.rglob("*") if p.is_symlink() or p.is_fifo()]


def test_a_runaway_match_is_ungraded_and_the_next_one_works(run, tmp_path, monkeypatch):
    monkeypatch.setattr(regexes, "TIME_LIMIT_S", 1.0)
    checks = [{"type": "regex-match", "pattern": pattern} for pattern in ("^(a+)+$", "a!")]
    ran = run(make_skill(tmp_path, case(*checks)), model=scripted(say("a" * 60 + "!")))
    assert (ran.code, ran.statuses()) == (3, ["ungraded", "passed"])
    assert ran.verdicts()[0]["passed"] is None


def test_an_unknown_check_is_ungraded_and_never_dropped(run, tmp_path):
    checks = {"type": "sounds_like", "pattern": "3"}, {"type": "regex-match", "pattern": "3"}
    ran = run(make_skill(tmp_path, case(*checks)), model=scripted(say("3")))
    assert (ran.code, ran.statuses()) == (3, ["ungraded", "passed"])


PATTERNS = [
    *(("a$", ""), ("a$", "m"), ("^.$", ""), ("^.$", "u"), ("^..$", ""), ("^.$", "s"), ("b", "y")),
    *((r"^\w$", ""), (r"\d", ""), (r"\s", ""), (r"\p{L}", ""), (r"\p{L}", "u"), (r"\Aa", "")),
    *(
        ("a{,2}", ""),
        ("(?<=a+)b", ""),
        ("[^]", ""),
        ("[]", ""),
        ("😀", ""),
        ("É", "i"),
        ("a", "gd"),
    ),
    *((r"\ud83d\ude00", ""), (r"[\u0080-\uffff]", ""), (r"\u{1F600}", "u"), (r"\bb", "")),
    *((r"[\uE000-\uF8FF]", ""), (r"^[\u0020-\uD7FF\uE000-\uFFFD]+$", ""), ("[😀]", "")),
]
TEXTS = ["a\n", "a\r\n", "\r", "é", "٣", "\xa0", "😀", "Aa", "a{,2}", "aab", "b", "p{L}", "éb", ""]


def test_patterns_mean_what_they_mean_in_node():
    rows = [[*pattern, text] for pattern in PATTERNS for text in TEXTS]
    script = (
        "const rows = JSON.parse(require('fs').readFileSync(0, 'utf8'));"
        "console.log(JSON.stringify(rows.map(([p, f, t]) => new RegExp(p, f).test(t))))"
    )
    node = [need_program("node"), "-e", script]
    answers = json.loads(subprocess.check_output(node, input=json.dumps(rows).encode()))
    assert [r for r, a in zip(rows, answers, strict=True) if (search(*r) is not None) != a] == []
