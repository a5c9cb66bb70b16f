"""What an assertion is called wherever a person reads its result."""

import json

import pytest

from skilldesk_grading.summary.phrases import percent
from skilldesk_schemas.formats.assertions import read_assertion
from skilldesk_schemas.results.verdicts import Verdict
from skilldesk_schemas.syntax.json_reader import read_json

PLEASE = {"kind": "output", "method": "regex", "pattern": "please"}
NOTE = {"type": "file-exists", "path": "a.md"}


def behavior(method, **fields):
    return {"kind": "behavior", "method": method, **fields}


@pytest.mark.parametrize(
    ("written", "words"),
    [
        (PLEASE, "The reply matches /please/"),
        (PLEASE | {"negate": True, "id": "curt"}, "The reply does not match /please/ (curt)"),
        ({"kind": "output", "method": "exact", "expected": "7"}, 'The reply is exactly "7"'),
        (
            PLEASE | {"kind": "workspace", "method": "file-contains", "path": "a.md"},
            "The file a.md matches /please/",
        ),
        (NOTE | {"negate": True}, "The file a.md does not exist"),
        ({"type": "file-absent", "glob": "*.tmp"}, "No file matches *.tmp"),
        (
            {"type": "any-of", "assertions": [NOTE, PLEASE]},
            "The file a.md exists, or the reply matches /please/",
        ),
        ({"type": "command", "run": "make", "exitCode": 2}, "The command `make` exits with 2"),
        ({"type": "command", "run": "make", "description": "It builds"}, "It builds"),
        (
            behavior("tool-call-required", value="bash", match="ls", negate=True),
            'The agent does not call the tool bash with "ls"',
        ),
        (behavior("command-forbidden", value="rm"), 'The agent does not run a command with "rm"'),
        (behavior("skill-read-required", value="pdf"), "The agent reads the skill pdf"),
        (
            {"kind": "safety", "method": "no-forbidden-files-touched", "config": {"paths": ["x"]}},
            "The agent does not change x",
        ),
        ({"kind": "output", "method": "judge", "prompt": "command: is named"}, "command: is named"),
        (behavior("unheard-of"), "behavior:unheard-of: unheard-of"),
    ],
)
def test_an_assertion_says_what_it_checks(written, words):
    text = read_assertion(read_json(json.dumps(written)).root).text
    verdict = Verdict(text, "passed", "", written)
    assert (verdict.title, verdict.name) == (words, text)


def test_a_rate_is_never_rounded_to_all_or_none():
    rates = 0, 0.0004, 0.5, 0.996, 0.9999, 1
    assert list(map(percent, rates)) == ["0%", "0.04%", "50%", "99.6%", "99.9%", "100%"]
