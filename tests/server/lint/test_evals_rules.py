import json
import random

import pytest

from skilldesk_schemas.files import Files
from skilldesk_server.lint.engine import check_file
from tests.support.lint import check
from tests.support.runs import case as a_case
from tests.support.runs import make_skill

UNGRADED, MISREAD = "ungraded-check warning", "misread-regex warning"
SKILL = "#- s/SKILL.md\n---\nname: s\ndescription: Sums sheets. Use when asked to sum.\n---\nSum.\n"
HOME_MADE = "home-made-check info"
HEAD = SKILL + "#- s/evals/evals.json\n"


def case(line, marker="", more=""):
    lines = [
        '{"evals": [{"id": 1, "prompt": "Go", "expectations": ["Goes"],',
        line,
        marker,
        "}]}",
        more,
    ]
    return HEAD + "\n".join(filter(None, lines))


def marked(line, fault, finding):
    return case(line, f"{' ' * line.index(fault)}{'^' * len(fault)} {finding}")


@pytest.mark.parametrize(
    "text",
    [
        '{"skill_name":"s","evals":[{"id":0,"prompt":"Go","expectations":["Goes"],"files":[]}]}',
        '{"evals":[{"name":"a","prompt":"Go","assertions":"Goes","files":[{"path":"a.csv","content":"1"}]}]}',
        '[{"id":"a","question":"Go","expected_script":null,"expected_behavior":["Goes"]}]',
        '{"skill":"s","cases":[{"id":"a","input":"Go","expected_behavior":"Goes"}]}',
        '{"id":"a","question":"Go","execution":{"assertions":[{"name":"a","check":"It goes"}]}}',
        '[{"prompt":"Go","assertions":[{"id":"1.1","text":"Goes"}]}]',
        '[{"prompt":"Go","assertions":[{"text":"Goes","kind":"behavior","severity":"high"}]}]',
    ],
)
def test_public_variants_are_quiet(text):
    check(HEAD + text)


@pytest.mark.parametrize(
    "assertion",
    [
        '{"type":"file-absent","path":"a"}',
        '{"type":"regex-match","pattern":"(?<n>a)","flags":"im","target":{"file":"a"}}',
        '{"type":"regex-match","pattern":"[^]","target":"assistant-text"}',
        '{"id":"a","kind":"output","method":"judge","prompt":"Good","threshold":3,"scaleMax":4}',
        '{"id":"a","kind":"output","method":"exact","expected":""}',
        '{"id":"a","kind":"workspace","method":"file-contains","path":"a","pattern":"b"}',
        '{"id":"a","kind":"behavior","method":"command-forbidden","match":"(","mustPass":false}',
        '{"id":"a","kind":"safety","method":"no-forbidden-files-touched","config":{"paths":["a"]}}',
    ],
)
def test_arc_assertions_are_quiet(assertion):
    check(case(f'"assertions": [{assertion}]'))


@pytest.mark.parametrize(
    ("line", "fault", "finding"),
    [
        ('"assertions": [3]', "3", "schema: This item of `assertions` must be a string or an"),
        ('"assertions": [{"type": "file-exists"}]', '"type"', "schema: needs `path`"),
        ('"assertions": [{"type": "json-valid", "path": ""}]', '""', "schema: not be empty"),
        (
            '"assertions": [{"type": "regex-match", "pattern": "a", "target": "out.txt"}]',
            '"out.txt"',
            'schema: `{"file": PATH}`',
        ),
        ('"files": "a.csv"', '"a.csv"', "schema: must be an array, not a string"),
        ('"setup": {"kind": "seeded", "sources": ["a"]}', '"a"', "schema: must be an object"),
        ('"setup": {"kind": "seeded"}', '"setup"', "schema: `setup` needs `sources`"),
        ('"metadata": {"difficulty": "expert"}', '"expert"', "schema warning: `medium` or"),
        ('"expected_output": null', "null", "schema warning: not null"),
        ('"files": ["evals/files/a.csv"]', '"evals/files/a.csv"', "missing-fixture: not exist"),
        ('"files": [{"path": "../a", "content": ""}]', '"../a"', "workspace-path: workspace"),
        ('"assertions": [{"type": "regex-match", "pattern": "(?i)a"}]', '"(?i)a"', "invalid-regex"),
        (
            '"assertions": [{"type": "regex-match", "pattern": "a", "flags": "x"}]',
            '"x"',
            "invalid-regex",
        ),
        (
            '"assertions": [{"kind": "behavior", "method": "tool-call-required", '
            '"match": "(", "matchKind": "regex"}]',
            '"("',
            "invalid-regex",
        ),
    ],
)
def test_the_smallest_span_is_marked(line, fault, finding):
    check(marked(line, fault, finding))


def test_a_fixture_may_start_from_the_skill_or_from_evals():
    check(case('"files": ["evals/files/a.csv", "files/a.csv"]', more="#- s/evals/files/a.csv"))


def test_ids_clash_as_they_do_in_javascript():
    check(
        """
        #- s/evals.json
        [{"id": 1, "prompt": "Go"},
        ^ missing-skill info
        #       ^ no-checks warning: No case
         {"id": "1", "prompt": "Go"},
        #       ^^^ duplicate-id: Case 1 already
         {"id": 1.0, "prompt": "Go"},
        #       ^^^ duplicate-id
         {"id": "1.0", "prompt": "Go"}]
        """
    )


def test_a_file_with_no_case_is_one_finding():
    check(HEAD + " \n^ no-cases: is empty")
    check(HEAD + "[]\n^ no-cases warning")
    check(HEAD + '{"tests": [1]}\n^ no-cases warning')
    check(HEAD + '{"evals": []}\n          ^ no-cases warning')
    check(HEAD + '{"evals": 3}\n          ^ schema')


def test_a_case_needs_a_prompt():
    check(HEAD + '[{"id": 1, "prompt": " "}]\n                     ^^^ missing-prompt')
    check(
        HEAD
        + '[{"id": 1}, {"id": 2, "prompt": "Go", "assertions": "Goes"}]\n        ^ missing-prompt'
    )
    check(HEAD + '[{"id": 1}, {"id": 2}]\n        ^ missing-prompt: No case')
    check(HEAD + '[{"id": 1, "prompt": 7}]\n                     ^ schema')


def test_a_repeated_key_is_a_warning():
    check(marked('"prompt": "Stop"', '"prompt"', "duplicate-key warning"))


def test_a_remembered_verdict_moves_with_its_case():
    check(HEAD + '[{"prompt": 7},\n            ^ schema\n {"prompt": 7}]\n            ^ schema')
    check(HEAD + '[   {"prompt": 7}]\n               ^ schema')


def check_of(text, fault, finding, **options):
    line = f'"assertions": [{text}]'
    check(marked(line, fault, finding), **options)


@pytest.mark.parametrize(
    ("text", "fault", "finding", "fixed"),
    [
        ('[{"prompt": "Go", "assertion": ["A"]}]', '"assertion"', " warning", '"assertions": ["A'),
        ('[{"promt": "Go", "assertions": ["A"]}]', '"promt"', "", '"prompt": "Go"'),
        ('{"eval": [{"prompt": "Go"}]}', '"eval"', " warning", '"evals"'),
        ('[{"prompt": "Go", "assertions": "A", "file": "a"}]', '"file"', " warning", '"file":'),
    ],
)
def test_a_misspelt_key_is_one_finding(text, fault, finding, fixed):
    marker = f"{' ' * text.index(fault)}{'^' * len(fault)} unknown-key{finding}"
    check(f"{HEAD}{text}\n{marker}", fixed_contains=fixed)


@pytest.mark.parametrize(
    ("text", "fault", "finding", "fixed"),
    [
        ('{"type": "regex-match", "patern": "a"}', '"patern"', "unknown-key", '"pattern"'),
        ('{"tpye": "file-exists", "path": "a"}', '"tpye"', "unknown-key warning", '"type"'),
        (
            '{"type": "regex-match", "pattern": "a", "path": "b"}',
            '"regex-match"',
            HOME_MADE,
            '"target": {"file": "b"}',
        ),
        ('{"type": "file_exists", "path": "a"}', '"file_exists"', HOME_MADE, '"file-exists"'),
        ('{"type": "file-exsts", "path": "a"}', '"file-exsts"', UNGRADED, '"file-exists"'),
        ('{"type": "file-exists", "path": "a", "min": 1}', '"file-exists"', UNGRADED, None),
        ('{"type": "file_not_exists", "path": "a"}', '"file_not_exists"', HOME_MADE, "file-absent"),
        ('{"type": "mine", "pattern": "(?i)a", "txt": 1}', '"mine"', UNGRADED, None),
        ('{"text": "Goes", "check": {"contains": "a"}}', '"check"', HOME_MADE, None),
        ('{"kind": "safety", "method": "custom"}', '"custom"', UNGRADED, None),
        ('{"kind": "output", "method": "judg"}', '"judg"', "schema warning", None),
        (
            '{"kind": "output", "method": "judge", "prompt": "A", "threshold": 7}',
            "7",
            UNGRADED,
            None,
        ),
        ('{"type": "file-absent", "path": "../a"}', '"../a"', "workspace-path warning", None),
        (
            '{"type": "file-exists", "path": "*.md"}',
            '"*.md"',
            "workspace-path warning",
            '"glob": "*',
        ),
    ],
)
def test_a_check_that_will_not_work_as_meant(text, fault, finding, fixed):
    check_of(text, fault, finding, fixed_contains=fixed)


@pytest.mark.parametrize(
    ("written", "fault", "finding", "fixed"),
    [
        ('"(?i)hi"', '"(?i)hi"', "invalid-regex", '"hi", "flags": "i"'),
        ('"(?is)a", "flags": "mi"', '"(?is)a"', "invalid-regex", '"a", "flags": "mis"'),
        ('"(?P<n>a)(?P=n)"', '"(?P<n>a)(?P=n)"', "invalid-regex", r'"(?<n>a)\\k<n>"'),
        (r'"\\Aa\\Z"', r"\\A", MISREAD, '"^a$"'),
        (r'"\u00e9\\d{,2}"', "{,2}", MISREAD, "{0,2}"),
        (r'"\bcat\b"', r"\b", MISREAD, r'"\\bcat\\b"'),
        (r'"\\p{L}"', r"\\p{L}", MISREAD, '"flags": "u"'),
        ('"[[:digit:]]+"', "[:digit:]", MISREAD, '"[0-9]+"'),
        ('"/hi/i"', '"/hi/i"', MISREAD, '"hi", "flags": "i"'),
        ('"yes|"', '"yes|"', "vacuous-regex warning", None),
        (r'"^(\\w+\\s*)+$"', r"(\\w+\\s*)+", "slow-regex warning", None),
    ],
)
def test_a_pattern(written, fault, finding, fixed):
    text = f'{{"type": "regex-match", "pattern": {written}}}'
    check_of(text, fault, finding, fixed_contains=fixed)


@pytest.mark.parametrize("written", ["evals/Files/Sales.csv", "evals/files/sale.csv", "sales.csv"])
def test_a_missing_fixture_suggests_the_real_one(tmp_path, written):
    skill = make_skill(tmp_path, a_case("A", files=[written]), files={"evals/files/sales.csv": ""})
    (finding,) = check_file(skill / "evals/evals.json", Files()).findings
    assert finding.rule == "missing-fixture"
    assert finding.fix.edits == ((finding.span, '"evals/files/sales.csv"'),)


def test_a_link_out_of_a_fixture_folder_stops_lint_as_it_stops_a_run(tmp_path):
    skill = make_skill(tmp_path, a_case("A", files=["in"]), files={"in/a": "", "../other": ""})
    (skill / "in/link").symlink_to(tmp_path / "other")
    (finding,) = check_file(skill / "evals/evals.json", Files()).findings
    assert (finding.severity, "lies outside" in finding.message) == ("error", True)


def test_a_markdown_fence_is_named():
    check(HEAD + "```json\n^^^^^^^ syntax: code fence\n[]\n```")


def test_the_suite_needs_its_skill():
    text = '{"skill_name": "t", "evals": [{"prompt": "Go", "assertions": "A"}]}\n' + " " * 15
    check(f"{HEAD}{text}^^^ skill-name-mismatch warning", fixed_contains='"skill_name": "s"')
    check(f"#- s/evals/evals.json\n{text}^^^ missing-skill")
    check(f"#- s/evals.json\n{text}^^^ missing-skill info: move this file")


def test_a_case_with_nothing_to_grade():
    check(HEAD + '[{"id": 1, "prompt": "Go", "description": "A"}]\n        ^ no-checks warning')
    check(HEAD + '[{"id": 1, "prompt": "Go", "expected_output": "A"}]')


def test_what_a_run_passes_over_is_named():
    check(marked('"input": "1, 2"', '"input"', "ignored-key info: not sent"))
    check(marked('"must_do": ["a"]', '"must_do"', UNGRADED))


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('[{"prompt": "Go", "assertions": ["A",],},]', "comma"),
        ("[{“prompt”: “Go”, “assertions”: [“A”]}]", "curly"),
        ('/* a */[{"prompt": "Go", "assertions": ["A"]/* b */}]', "comments"),
    ],
)
def test_a_habit_is_one_finding_and_one_fix(tmp_path, text, cause):
    path = tmp_path / "evals.json"
    (finding,) = check_file(path, Files({path: text})).findings
    for (start, end), new in sorted(finding.fix.edits, reverse=True):
        text = text[:start] + new + text[end:]
    assert cause in finding.message
    assert json.loads(text) == [{"prompt": "Go", "assertions": ["A"]}]


@pytest.mark.parametrize("name", ["evals.json", "trigger-evals.json"])
def test_no_edit_crashes_a_rule(tmp_path, name):
    pattern = {"type": "regex-match", "pattern": r"\A(a+|[^b-d]{2,})*\1$", "flags": "i"}
    setup = {"kind": "seeded", "sources": [{"from": "a", "to": "../b"}]}
    one = a_case(pattern, {"type": "a", "check": {}}, files=["a", {"path": "b"}], setup=setup)
    text = json.dumps({"skill_name": "t", "evals": [one | {"should_triger": True}]})
    path, chance = make_skill(tmp_path) / "evals" / name, random.Random(3)
    for at in range(len(text)):
        edit = chance.choice(["", *'"{}[]\\,:(1', "null", r"\u0000", r"\ud800"])
        for edited in (text[:at], text[:at] + edit + text[at + chance.randrange(3) :]):
            for finding in check_file(path, Files({path: edited})).findings:
                assert finding.rule != "internal-error", (edited, finding.message)
                assert 0 <= finding.span.start <= finding.span.end <= len(edited)


def test_real_suites_load(corpus):
    results = [check_file(path, Files()) for path in corpus.glob("skills/**/evals.json")]
    runnable = 0
    for checked in results:
        stops = [f.rule for f in checked.findings if f.severity == "error" or f.rule == "no-cases"]
        runnable += not stops
        assert stops or checked.document.cases, checked.path
        assert len(stops) <= 1 or set(stops) == {"missing-fixture"}, checked.path
    assert runnable >= 0.9 * len(results) > 150
