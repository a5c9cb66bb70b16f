"""`skilldesk validate`, and the same checks as lint rules."""

import json
import os
import shlex
from statistics import fmean

import pytest

from skilldesk_schemas.files import Files
from skilldesk_schemas.formats.conditions import CONDITIONS
from skilldesk_server.lint.engine import check_file
from tests.support.cli import skill, write
from tests.support.runs import case, make_skill
from tests.support.skillshift import SITES, official, report, written

# The paper's Table 1: three sites, six conditions, overall.
TABLE = """
SR AWM 17.71 25.49 62.66 50.07 43.35 22.45 41.28 37.65 16.90 35.29
SR ASI 20.81 27.78 60.27 53.65 48.80 24.43 41.84 33.19 15.79 36.29
SR SkillWeaver 13.78 14.37 32.29 35.13 28.75 15.63 17.80 13.85 9.71 20.15
SR WALT 21.07 27.95 55.38 46.82 43.53 25.46 41.17 32.74 19.09 34.80
AS AWM 8.03 8.22 4.76 6.04 6.32 8.31 6.34 6.59 8.44 7.01
AS ASI 7.87 8.06 4.73 5.90 5.95 8.23 6.29 6.70 8.24 6.89
AS SkillWeaver 14.79 17.96 12.63 11.34 13.48 19.82 12.59 14.74 18.80 15.13
AS WALT 12.39 11.46 8.53 8.77 9.92 12.09 10.66 11.36 11.96 10.79
ASC ASI 0.12 0.19 0.17 0.18 0.26 0.29 0.10 0.10 0.05 0.16
ASC SkillWeaver 0.78 0.63 2.64 1.13 1.16 1.14 1.45 1.50 1.73 1.35
ASC WALT 0.07 0.19 0.00 0.05 0.05 0.21 0.08 0.03 0.11 0.09
SFR ASI 19.55 48.27 16.26 9.83 24.85 55.20 13.53 28.77 35.98 28.03
SFR SkillWeaver 4.61 1.11 0.21 0.00 0.41 0.00 2.03 4.24 5.17 1.97
SFR WALT 48.52 23.88 0.00 10.30 23.29 31.50 23.28 18.64 37.76 24.13
"""
ROWS = {(m, who): list(map(float, row)) for m, who, *row in map(str.split, TABLE[1:].splitlines())}
GONE = object()


def paper(method):
    def table(metric):
        row = ROWS.get((metric, method), [None] * 10)
        sites, conditions = zip(SITES, row[:3], strict=True), zip(CONDITIONS, row[3:9], strict=True)
        return {"websites": dict(sites), "conditions": dict(conditions), "overall": row[9]}

    provenance = {"label": "reported-only", "source": "Table 1"}
    names = {"name": method, "method": {"name": method}, "model": {"id": "m"}}
    return {
        "schema_version": "1.0",
        "submission": {**names, "date": "2026-08-23", "provenance": provenance},
        "harness_version": "n/a",
        "metrics": {metric: table(metric) for metric in ("SR", "AS", "ASC", "SFR")},
        "n": {"websites": dict(SITES), "conditions": dict.fromkeys(CONDITIONS, 355)},
        "reasons": {"ASC": "No calls.", "SFR": "No calls."} if method == "AWM" else {},
    }


def save(path, document, changes=()):
    for route, value in dict(changes).items():
        *parents, key = route.split("/")
        node = document
        for parent in parents:
            node = node[parent]
        node[key] = value
        if value is GONE:
            del node[key]
    path.write_text(json.dumps(document, indent=2))
    return path


def findings(path, text=None):
    checked = check_file(path, Files({} if text is None else {path: text}))
    return [(f.rule, str(f.severity), checked.text[slice(*f.span)]) for f in checked.findings]


@pytest.mark.parametrize("method", ["AWM", "ASI", "SkillWeaver", "WALT"])
def test_table_1_passes(skilldesk, tmp_path, method):
    ran = skilldesk("validate", save(tmp_path / "entry.json", paper(method)))
    assert ran.code == 0
    assert ran.out.endswith("0 warnings\n" if method == "AWM" else "1 warning\n")
    for row in (row for (_, who), row in ROWS.items() if who == method):
        assert [fmean(row[:3]), fmean(row[3:9])] == pytest.approx([row[9]] * 2, abs=0.007)


def test_a_weighted_mean_fails(skilldesk, tmp_path):
    weighted = round(fmean(ROWS["SR", "AWM"][:3], list(SITES.values())), 2)
    path = save(tmp_path / "results.json", paper("AWM"), {"metrics/SR/overall": weighted})
    ran = skilldesk("validate", path)
    assert ran.code == 1 and ran.out.startswith("[error] marginals: ") and "35.287" in ran.out
    assert findings(path) == [("skillshift-marginals", "error", "30.21")]


@pytest.mark.parametrize(
    ("changes", "check", "severity", "text"),
    [
        ({"extra": 1, "n/conditions/src": 1}, "schema", "error", '"extra"'),
        ({"submission/date": "today"}, "schema", "error", '"today"'),
        ({"submission/model": GONE}, "schema", "error", '"submission"'),
        ({"metrics/SR/overall": 101}, "schema", "error", "101"),
        ({"metrics/AS/overall": 0}, "schema", "error", "0"),
        ({"metrics/AS/overall": 10**400}, "schema", "error", str(10**400)),
        ({"metrics/SR/websites/reddit": 1}, "schema", "error", '"reddit"'),
        ({"n/websites/gitlab": GONE}, "schema", "error", '"websites"'),
        ({"reasons": None}, "schema", "error", "null"),
        ({"reasons/SR": "Why not."}, "coverage", "warning", '"SR"'),
        ({"n/websites/gitlab": 161}, "marginals", "error", "161"),
        ({"n/conditions/tgt": 354}, "marginals", "error", "354"),
        ({"metrics/SR/overall": 35.31}, "marginals", "error", "35.31"),
        ({"metrics/SR/overall": None, "reasons/SR.overall": "x"}, "marginals", "error", "null"),
        ({"metrics/ASC/overall": 5}, "marginals", "error", "5"),
        ({"harness_version": "9"}, "receipt", "error", '"9"'),
        ({"submission/provenance/label": "self-reported"}, "receipt", "error", '"self-reported"'),
    ],
    ids=range(17),
)
def test_each_fault_is_at_its_place(skilldesk, tmp_path, changes, check, severity, text):
    path = save(tmp_path / "results.json", paper("AWM"), changes)
    assert findings(path) == [(f"skillshift-{check}", severity, text)]
    ran = skilldesk("validate", path)
    assert ran.code == (severity == "error") and ran.out.startswith(f"[{severity}] {check}: ")


def test_a_null_needs_a_reason(tmp_path):
    path = save(
        tmp_path / "results.json", paper("AWM"), {"reasons": {"ASC": "x", "SFR.overall": "x"}}
    )
    assert findings(path) == [("skillshift-coverage", "error", "null")] * 9


@pytest.mark.parametrize(("overall", "reasons"), [(30, {}), (90, {"SFR": "Some cells are null."})])
def test_null_cells_excuse_only_what_they_can_cause(tmp_path, overall, reasons):
    changes = {"metrics/SFR/overall": overall, "reasons": reasons}
    path = save(tmp_path / "results.json", paper("ASI"), changes)
    assert ("skillshift-marginals", "error", str(overall)) in findings(path)


DIGEST = "sha256:" + "a" * 64


@pytest.mark.parametrize(
    ("results", "receipt", "expected"),
    [
        ({}, {}, "PASS: 0 errors, 0 warnings"),
        ({}, {"timestamp": "now"}, "[error] schema: In run_receipt.json:"),
        ({}, {"harness_version": "n/a"}, "[error] receipt: `harness_version` differs"),
        ({}, {"n_per_cell/gitlab/tgt": 3}, "[error] receipt: gitlab/tgt has 3"),
        ({}, {"aggregate/metrics/AS/overall": 3.001}, "[error] receipt: `metrics.AS.overall`"),
        ({}, {"env_digests/wordpress": DIGEST[:-1] + "b"}, "[error] receipt: The digest"),
        ({}, {"env_digests/other": None}, "[warning] receipt: `other`"),
        ({"submission/provenance/label": "reported-only"}, {}, "[error] receipt: Only a self"),
        ({"n/skill_calls": GONE}, {}, "[error] metric-ranges: "),
        ({"n/skill_calls/src": GONE}, {}, "[warning] metric-ranges: `n.skill_calls` has no"),
        ({"n/skill_calls/src": 29}, {}, "[warning] metric-ranges: `SFR.conditions.src` is low"),
        ({"n/skill_calls/src": 30}, {"aggregate/n/skill_calls/src": 30}, "PASS: 0 errors, 0 w"),
    ],
)
def test_a_self_reported_entry(skilldesk, tmp_path, results, receipt, expected):
    report(skilldesk, tmp_path, official())
    digests = save(tmp_path / "digests.json", {"wordpress": DIGEST})
    given = written(tmp_path, "run_receipt.json") | {"env_digests": {"wordpress": DIGEST}}
    flags = ("--receipt", save(tmp_path / "run_receipt.json", given, receipt), "--digests", digests)
    path = save(tmp_path / "out/results.json", written(tmp_path), results)
    ran = skilldesk("validate", path, *flags)
    assert ran.out.startswith(expected)
    assert ran.code == ("[error]" in ran.out)


def test_bad_input_exits_2(skilldesk, tmp_path):
    assert skilldesk("validate", tmp_path / "none.json").code == 2
    path, digests = save(tmp_path / "r.json", paper("AWM")), save(tmp_path / "d.json", {"a": 1})
    ran = skilldesk("validate", path, "--digests", digests)
    assert ran.code == 2 and "d.json:2:8" in ran.err


def test_half_typed_results_stay_recognised_and_get_no_false_finding(tmp_path):
    text, path = json.dumps(paper("AWM"), indent=2), tmp_path / "results.json"
    for end in range(text.index('"source"'), len(text), 23):
        assert {rule for rule, *_ in findings(path, text[:end])} == {"syntax"}, text[:end]
    broken = text.replace("35.29", "").replace("2026-08-23", "soon")
    assert [rule for rule, *_ in findings(path, broken)] == ["skillshift-schema", "syntax"]


def test_other_results_are_left_alone(skilldesk, tmp_path):
    make_skill(tmp_path, case("It names a fruit."))
    before = skilldesk("check", tmp_path)
    others = [b"", b"{broken", b"\xff\xfe", b"[" * 6_000_000, json.dumps([paper("AWM")]).encode()]
    others.append(b'{"schema_version": "1.0", "submission": "a", "metrics": {"SR": 1}, "n": 3,}')
    for number, content in enumerate(others):
        (path := tmp_path / str(number) / "results.json").parent.mkdir()
        path.write_bytes(content)
        assert findings(path) == []
    os.symlink("nowhere", tmp_path / "results.json")
    assert skilldesk("check", tmp_path).out == before.out
    save(tmp_path / "0/results.json", paper("AWM"))
    assert "Checked 3 files" in skilldesk("check", tmp_path).out


@pytest.mark.parametrize(
    "path",
    [None, "my skills", "my skills/pdf", "my skills/pdf/SKILL.md", "suite/evals.json", "task"],
)
def test_what_is_for_check_gets_the_command(path, skilldesk, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write("my skills/pdf/SKILL.md", skill())
    write("my skills/pdf/results.json", "{}")  # Another tool's.
    write("suite/evals.json", "[]")
    write("task/task.toml", "")
    ran = skilldesk("validate", *filter(None, [path]))
    command = shlex.split(ran.err.partition("run: ")[2])
    assert (ran.code, command) == (2, ["skilldesk", "check", path or "."])
    assert "Checked" in skilldesk(*command[1:]).out


def test_a_submission_beside_a_skill_is_still_validated(skilldesk, tmp_path):
    write(tmp_path / "pdf/SKILL.md", skill())
    save(tmp_path / "results.json", paper("AWM"))
    assert "PASS" in skilldesk("validate", tmp_path).out
