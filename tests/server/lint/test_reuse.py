"""What is kept from the last keystroke must never show."""

import json

from hypothesis import given, settings
from hypothesis import strategies as st

from skilldesk_schemas.files import Files
from skilldesk_schemas.formats.evals import read_evals
from skilldesk_schemas.syntax.json_moved import origin_of
from skilldesk_server.lint.engine import check_file
from tests.support.runs import make_skill

CASES = [
    {"id": 1, "prompt": "a", "assertions": [{"type": "regex-match", "pattern": "a+"}]},
    {"prompt": "b", "files": ["gone.txt", {"path": "/x", "content": ""}], "assertion": ["b"]},
    {"prompt": "c", "tgt": {"prompt": "d"}, "assertions": [{"type": "regex", "pattern": "("}]},
    {"id": 4, "prompt": "e", "turns": [], "checks": ["e"], "tags": 1},
    {
        "prompt": "f",
        "setup": {"kind": "seeded", "sources": [{"from": "evals.json", "to": "../f"}]},
        "assertions": [{"type": "regex-match", "pattern": "(?i)f*", "path": "f"}, {"tpye": "x"}],
    },
]
PIECES = st.sampled_from(["", "x", " ", "\n", *'"{}[],:', '{"prompt": "new"},', '"id": 1,'])
EDITS = st.lists(st.tuples(st.integers(0, 1400), st.integers(0, 2), PIECES), min_size=1, max_size=4)


def tree(node):
    entries = [(key, span, tree(value)) for key, span, value in node.entries]
    return node.kind, node.span, node.scalar, entries, [tree(item) for item in node.items]


def within(node):
    children = [*node.items, *(entry.node for entry in node.entries)]
    return [node, *(each for child in children for each in within(child))]


def outline(case):
    parts = [*filter(None, [case.id_node]), *(each.node for each in case.assertions)]
    assert set(parts) <= set(within(case.node))
    checks = [(each.check, each.text, each.soft) for each in case.assertions]
    tgt = case.tgt and outline(case.tgt)
    return case.id, case.prompt, list(map(tree, parts)), checks, case.fixtures, tgt


def test_checking_edit_by_edit_equals_checking_afresh(tmp_path):
    path = make_skill(tmp_path, *CASES) / "evals" / "evals.json"

    def seen(text):
        checked = check_file(path, Files({path: text}))
        root, cases = checked.document.root, checked.document.cases
        assert "internal-error" not in [finding.rule for finding in checked.findings]
        return checked.findings, root and tree(root), list(map(outline, cases))

    def afresh(text):
        seen("[]")
        return seen(text)

    @settings(max_examples=60)
    @given(EDITS)
    def check(edits):
        texts = [path.read_text()]
        for at, length, piece in edits:
            texts.append(texts[-1][:at] + piece + texts[-1][at + length :])
        texts.append(texts[0].replace("[", '[{"prompt": "first"},', 1))
        assert list(map(seen, texts)) == list(map(afresh, texts))

    check()


def test_an_edit_to_a_default_reaches_the_cases_that_it_left_alone(tmp_path):
    path = make_skill(tmp_path) / "evals" / "evals.json"
    suites = ({"files": files, "evals": CASES} for files in (["a"], ["evals.json", "bb"], []))
    texts = list(map(json.dumps, suites))

    def seen(text):
        checked = check_file(path, Files({path: text}))
        return checked.findings, list(map(outline, checked.document.cases))

    assert list(map(seen, texts)) == [seen("[]") and seen(text) for text in texts]
    assert [len(read_evals(text).cases[0].fixtures) for text in texts] == [1, 2, 0]


def test_only_the_edited_case_is_read_again():
    text = json.dumps({"evals": CASES})
    before, after = read_evals(text), read_evals(text.replace('"b"', '"longer"', 1))
    pairs = zip(before.cases, after.cases, strict=True)
    kept = [origin_of(old.node) is origin_of(new.node) for old, new in pairs]
    assert kept == [True, False, True, True, True]
