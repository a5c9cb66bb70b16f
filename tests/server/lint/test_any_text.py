"""Whatever is typed, no rule crashes, and every span lies in the text."""

from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from skilldesk_schemas.files import Files
from skilldesk_server.lint.config import TARGETS, Config
from skilldesk_server.lint.engine import check_file
from skilldesk_server.lint.fixing import fix_text

VALID = {
    "SKILL.md": "---\nname: s # skilldesk: ignore[syntax]\ndescription: >\n  Sums. Use to add.\n"
    "allowed-tools: Read Bash(git:*)\nmetadata: {a: b}\nhooks:\n  Stop:\n    - hooks: []\n---\n"
    "# A\n<!-- skilldesk: ignore[syntax] -->\n[a](#a) `scripts/a.py` $ARGUMENTS\n```sh\nls\n```\n",
    "evals.json": '{"skill_name": "s", "evals": [{"id": 1, "prompt": "Go", "files": ["a"], "setup":'
    ' {"kind": "empty"}, "assertions": ["Goes", {"type": "regex-match", "pattern": "(a)+", '
    '"flags": "i", "target": {"file": "a"}}, {"type": "file-exists", "path": "a"}]}]}',
    "trigger-evals.json": '[{"query": "Add", "should_trigger": true}, '
    '{"query": "Sing", "should_trigger": false}]',
    "task.toml": '[task]\nname = "a/b"\n[agent]\ntimeout_sec = 5 # skilldesk: ignore[schema]\n'
    '[environment]\nmemory = "2G"\nenv = {A = "${A}"}\n[[steps]]\nname = "a"\n',
    "skilldesk.toml": 'target = "spec"\nexclude = ["a/[b]"]\n[rules]\nsyntax = "off"\n'
    "[limits]\nmax-turns = 5\n",
}
PIECES = [
    *"\"'[](){}<>:,=.-#&*$`!|\\/\n\r\t 1aé😀\0\u2028\u202e\ufeff",
    "null",
    "[]",
    "{}",
    "---\n",
]
pytestmark = pytest.mark.parametrize("name", VALID)


def assert_sound(name, text, config):
    path = Path("/absent/s", name)
    checked = check_file(path, Files({path: text}), config)
    for finding in checked.findings:
        assert finding.rule != "internal-error", (text, finding.message)
        edits = finding.fix.edits if finding.fix else ()
        for start, end in (finding.span, *(edit.span for edit in edits)):
            assert 0 <= start <= end <= len(checked.text), (text, finding)


def test_every_prefix(name):
    for end in range(len(VALID[name]) + 1):
        assert_sound(name, VALID[name][:end], Config())


@given(data=st.data())
def test_random_edits_and_their_fixes(name, data):
    text = VALID[name]
    for _ in range(data.draw(st.integers(1, 3))):
        start = data.draw(st.sampled_from(range(1, len(text) + 1)))
        typed = "".join(data.draw(st.lists(st.sampled_from(PIECES), max_size=3)))
        text = text[:start] + typed + text[start + data.draw(st.integers(0, 12)) :]
    config = Config(tuple(data.draw(st.lists(st.sampled_from(TARGETS), max_size=3, unique=True))))
    assert_sound(name, text, config)
    path = Path("/absent/s", name)
    fixed = fix_text(path, Files({path: text}), config, unsafe=True)
    assert fix_text(path, Files({path: fixed}), config, unsafe=True) == fixed
