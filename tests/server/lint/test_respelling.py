"""A fix for a misspelt key or choice keeps what the author meant."""

import pytest

from skilldesk_schemas.files import Files
from skilldesk_server.lint.config import Config
from skilldesk_server.lint.engine import check_file
from skilldesk_server.lint.fixing import fix_text
from tests.support.lint import check

TASK, CONFIG, SKILL, EVALS = "t/task.toml", "skilldesk.toml", "pdf/SKILL.md", "evals/evals.json"
FRONT = "---\nname: pdf\ndescription: Fills PDF forms. Use when given one.\n%s\n---\nFill it.\n"
HOOK = FRONT % "hooks:\n  Stop:\n    - hooks:\n        - {type: command, command: ls, %s}"
CASE = '{"evals": [{"id": 1, "prompt": "Go", "expected_output": "Gone", %s}]}'
ENV, AGENT = "[environment]\n%s\n", "[agent]\n%s\n"


def offered(folder, name, around, written):
    """What each choice would leave in place of `written`, and the finding."""
    path, text = folder / name, around % written
    start = around.index("%s")
    end = start + len(written)
    findings = check_file(path, Files({path: text})).findings
    findings = [f for f in findings if f.rule != "cannot-run"]
    [finding] = [f for f in findings if start <= f.span.start < end and "layout" not in f.rule]
    results = []
    for fix in (finding.fix, *finding.fix.others) if finding.fix else ():
        fixed = text
        for (a, b), new in reversed(fix.edits):
            fixed = fixed[:a] + new + fixed[b:]
        results.append(fixed[start : len(fixed) - len(text) + end])
    return results, finding


@pytest.mark.parametrize(
    ("name", "around", "written", "choices"),
    [
        (TASK, ENV, "memory_gb = 4", ["memory_mb = 4096"]),
        (TASK, ENV, "memoryGB = 0.5", ["memory_mb = 512"]),
        (TASK, ENV, "memroy_gib = 2", ["memory_mb = 2048"]),
        (TASK, ENV, "disk_gb = 10", ["storage_mb = 10240"]),
        (TASK, ENV, "memory_bm = 2048", ["memory_mb = 2048"]),
        (TASK, ENV, "memroy_mb = 64", ["memory_mb = 64"]),
        (TASK, ENV, "memory_kb = 1000", []),
        (TASK, ENV, "memory_pb = 1", []),
        (TASK, ENV, 'memory_gb = "4"', []),
        (TASK, ENV, "memory = 4", ["memory_mb = 4096", "memory_mb = 4"]),
        (TASK, ENV, "memory = 2048", ["memory_mb = 2048"]),
        (TASK, ENV, "build_timeout_hours = 1.5", ["build_timeout_sec = 5400"]),
        (TASK, ENV, "disallow_internet = true", []),
        (TASK, ENV, 'disallowed_hosts = ["a.test"]', []),
        (TASK, ENV, "pus = 2", ["gpus = 2", "cpus = 2"]),
        (TASK, ENV, 'network_mode = "no-netwrok"', ['network_mode = "no-network"']),
        (TASK, ENV, 'network_mode = "network"', []),
        (TASK, AGENT, "timeout_ms = 300000", ["timeout_sec = 300"]),
        (TASK, AGENT, "timeout_ms = 1_500", ["timeout_sec = 1.5"]),
        (TASK, AGENT, "timeout_min = 5", ["timeout_sec = 300"]),
        (TASK, AGENT, "timeout_seconds = 60", ["timeout_sec = 60"]),
        (TASK, AGENT, "timeoutsec = 60", ["timeout_sec = 60"]),
        (TASK, AGENT, "timeout = 300000", ["timeout_sec = 300", "timeout_sec = 300000"]),
        (TASK, "[task]\n%s\n", 'nmae = "a/b"', ['name = "a/b"']),
        (TASK, '[%s]\ninstruction = "b.md"\n', "metadata.tgtt", ["metadata.tgt"]),
        (CONFIG, "[limits]\n%s\n", "max-memory-gb = 1", ["max-memory = 1024"]),
        (CONFIG, "[limits]\n%s\n", "case_timeout_minutes = 2", ["case-timeout = 120"]),
        (CONFIG, "[limits]\n%s\n", "min-processes = 2", []),
        (CONFIG, "%s\n", "target = 'codxe'", ["target = 'codex'"]),
        (SKILL, FRONT, "enable-model-invocation: true", []),
        (SKILL, FRONT, "dsiable-model-invocation: true", ["disable-model-invocation: true"]),
        (SKILL, FRONT, "allowed_tools: Bash", ["allowed-tools: Bash"]),
        (SKILL, FRONT, "argument: A job's URL", ["argument-hint: A job's URL"]),
        (SKILL, FRONT, "effort: hihg", ["effort: high"]),
        (SKILL, HOOK, "timeoutMs: 5000", ["timeout: 5"]),
        (SKILL, HOOK, "sync: true", []),
        (EVALS, CASE, '"assertions2": ["Goes"]', ['"assertions": ["Goes"]']),
        (EVALS, CASE % '"assertions": [{"text": "Goes", %s}]', '"mustNotPass": true', []),
    ],
)
def test_a_guess_keeps_the_unit_and_the_sense(tmp_path, name, around, written, choices):
    assert offered(tmp_path, name, around, written)[0] == choices
    path, text = tmp_path / name, around % written
    assert fix_text(path, Files({path: text}), Config()) == text
    if len(choices) > 1:
        assert fix_text(path, Files({path: text}), Config(), unsafe=True) == text


def test_the_message_says_how_the_key_differs(tmp_path):
    assert (
        "`timeout_sec`, in seconds?" in offered(tmp_path, TASK, AGENT, "timeout_h = 1")[1].message
    )
    assert "the opposite" in offered(tmp_path, TASK, ENV, "disallow_internet = true")[1].message


@pytest.mark.parametrize(
    ("name", "around", "written"),
    [
        (EVALS, CASE % '"assertions": [{"type": "regex-match", %s}]', r""""pattern": '\b\d+'"""),
        (SKILL, FRONT, "metadata:\n  a: b\n\tc: d"),
        (SKILL, FRONT, "allowed-tools: - Read"),
        (SKILL, FRONT, r'license: "One\nor "two" lines"'),
        (SKILL, FRONT, "metadata:\n  weight: 0.50"),
    ],
)
def test_a_repair_with_two_readings_is_unsafe(tmp_path, name, around, written):
    assert not offered(tmp_path, name, around, written)[1].fix.safe


def test_blanks_left_as_they_were_inserted():
    check(
        """
        #- pdf/SKILL.md
        ---
        name: pdf
        description: Fills in PDF forms. Use when the user asks for it.
        #                                ^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^ unfilled-blank warning
        ---
        Fill it.
        #- pdf/evals/evals.json
        {"evals": [{"id": 1, "prompt": "prompt", "assertions": ["claim",
        #                              ^^^^^^^^ unfilled-blank warning
        #                                                       ^^^^^^^ unfilled-blank warning
          {"type": "file-exists", "path": "path"}, "Makes no claim"]}]}
        #                                 ^^^^^^ unfilled-blank warning
        """
    )
