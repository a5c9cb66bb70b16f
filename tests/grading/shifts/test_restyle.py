import csv
import io
import json
from random import Random

import pytest

from skilldesk_grading.kinds.conditions.restyle import restyle

NUMBERS = ["0", "-0", "1.10", "1E+400", "0.1000000000000000055", "9" * 5000]
STRINGS = ['"a"', '"\\u0061"', '"b"', '""', '"é\u2028"', '"\\"{[,:\\\\"', '"\\ud800\\n"']
FIELDS = ["", "a", "007", " x", "two words", "1,5", "a;b", 'say "hi"', "up\ndown", "c\r\nd", "é|"]


def some_json(random, depth=0):
    kind = random.randrange(4 if depth < 4 else 2) if depth else 3
    if kind < 2:
        return random.choice([[*NUMBERS, "true", "null"], STRINGS][kind])
    items = [some_json(random, depth + 1) for _ in range(random.randrange(5))]
    if kind == 2:
        return f"[{','.join(items)}]"
    return "{" + " , ".join(f"{random.choice(STRINGS)}:{item}" for item in items) + "}"


def parsed(content):
    """With numbers as spelt, and the values of a repeated key in their order."""

    def number(text):
        return "number", text

    def pairs(found):
        return "object", sorted(found, key=lambda pair: pair[0])

    return json.loads(content, parse_int=number, parse_float=number, object_pairs_hook=pairs)


def test_json_parses_to_the_same_data():
    changed = 0
    for random in map(Random, range(300)):
        before = some_json(random).encode()
        after, changes = restyle("a.json", before, random)
        assert parsed(after) == parsed(before)
        assert bool(changes) == (after != before)
        changed += after != before
        lines = restyle("a.jsonl", before + b"\n" + before, random)[0].split(b"\r\n")
        assert list(map(parsed, lines)) == [parsed(before)] * 2
    assert changed > 200


def test_csv_parses_to_the_same_rows():
    requoted = 0
    for random in map(Random, range(500)):
        delimiter, out = random.choice(",;\t|"), io.StringIO()
        rows = [random.choices(FIELDS, k=random.randrange(5)) for _ in range(random.randrange(6))]
        rows.insert(0, ["id", "name"][: random.choice([1, 2, 2, 2])])
        quoting, end = (
            random.choice([csv.QUOTE_ALL, csv.QUOTE_MINIMAL]),
            random.choice(["\n", "\r\n"]),
        )
        csv.writer(out, delimiter=delimiter, quoting=quoting, lineterminator=end).writerows(rows)
        after, changes = restyle("a.csv", out.getvalue().encode(), random)
        assert list(csv.reader(io.StringIO(after.decode(), ""), delimiter=delimiter)) == rows
        requoted += any("quoted" in change for change in changes)
    assert requoted > 200


@pytest.mark.parametrize(
    ("name", "before", "after"),
    [
        ("a.csv", b"a;b\n1,5;\n", b'"a";"b"\r\n"1,5";\r\n'),
        ("a.csv", b'"a","b"\r\n"1,5",""', b'a,b\n"1,5",""'),
        ("a.csv", b"May, 2026\na;b\n1;2\n", b"May, 2026\r\na;b\r\n1;2\r\n"),
        ("a.txt", b"\xef\xbb\xbfa\r\nb", b"\xef\xbb\xbfa\nb"),
    ],
)
def test_what_changes(name, before, after):
    assert restyle(name, before, Random(0))[0] == after


def test_keys_move():
    after, _ = restyle("a.json", b'{"a": 1, "b": 2}', Random(0))
    assert list(json.loads(after)) == ["b", "a"]


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("run.sh", b"ls\n"),
        ("Dockerfile", b"FROM a\n"),
        ("a.txt", b"\xff\n"),
        ("a.txt", b"a\0\n"),
        ("a.txt", b"a\r\nb\n"),
        ("a.json", b'{"a": 1,}\n'),
        ("a.json", b"[" * 5000 + b"]" * 5000),
        ("a.csv", b'a,b\n5" nail,2\n'),
        ("a.tsv", b'a\t"b\nc"\n'),
    ],
    ids=range(9),
)
def test_what_is_in_doubt_is_left_alone(name, content):
    assert restyle(name, content, Random(0)) == (content, [])
