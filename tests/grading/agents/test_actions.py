import contextlib
import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from skilldesk_grading.agents.custom.actions import SIGNATURES, parse_actions
from skilldesk_grading.core.calls import MAX_CHARACTERS, BadAction

seeded = settings(derandomize=True, max_examples=200, deadline=None)


@pytest.mark.parametrize(
    ("text", "arguments"),
    [
        ("write('a', \"b\")", ("a", "b")),
        ("write(content='b', path='a',)  # why", ("a", "b")),
        ("# plan\r\n\r\n  write(\n 'a',\n content = 'b'\n)\r\n", ("a", "b")),
        ("write('a', '''x\n'y'\nread(\"z\")''')", ("a", "x\n'y'\nread(\"z\")")),
        (r"write(r'\n', '\d\n\x41\101\N{BULLET}')", (r"\n", "\\d\nAA•")),
        (r"write('', '\ud800')", ("", "\ufffd")),
    ],
)
def test_string_literals_by_place_and_by_name(text, arguments):
    assert parse_actions(text) == [
        ("write", dict(zip(("path", "content"), arguments, strict=True)))
    ]


@pytest.mark.parametrize(
    ("text", "fault"),
    [
        (" \n", "There is no action"),
        ("I will read it", "Line 1: invalid syntax. Use one of: read"),
        ("import os", "Line 1: expected a call"),
        ("read('a').strip()", "expected a call"),
        ("read(*'a')", "Nothing is evaluated"),
        ("read(b'a')", "Nothing is evaluated"),
        ("read(**{})", "is not an argument"),
        ("read(path='a', path='b')", "`path` is given twice"),
        ("read('\0')", "null bytes"),
        ("read('a')\nclick('4')", "Line 2: there is no action `click`"),
        ("read(open('a'))", "Nothing is evaluated"),
        ("read(f'{1}')", "Nothing is evaluated"),
        ("read(1)", "Nothing is evaluated"),
        ("read('a' + 'b')", "a quoted string"),
        ("read('a'); read('b')", "one call a line"),
        ("read('a', 'b')", r"too many arguments. Write read\(path\)"),
        ("read(file='a')", "`file` is not an argument"),
        ("write('a', path='b')", "`path` is given twice"),
        ("write(path='a', 'b')", "positional argument follows"),
        ("write('a')", "`content` is missing"),
        ("read('a\n')", "unterminated string.*write a line break as"),
        (r"read('C:\users')", "unicode error.*a backslash as"),
        (r"read('\Uffffffff')", "unicode error.*a backslash as"),
        pytest.param("read(" + "(" * 5000, "too many nested", id="deep"),
        pytest.param("read(" + "-" * 9000 + "1)", "nested too deeply", id="unary"),
        pytest.param("read(" + "1+" * 100_000 + "1)", "over 10,000 words", id="sum"),
        pytest.param(" read('a')\n" * 102, "over 100 actions", id="indented"),
        pytest.param("read('''" + "'a\\" * 500_000, "unterminated", id="unclosed"),
        pytest.param("read('a')\n" * 101, "over 100 actions", id="many"),
        pytest.param(" " * (MAX_CHARACTERS + 1), "characters, the limit", id="long"),
    ],
)
def test_a_bad_action_says_what_is_wrong(text, fault):
    with pytest.raises(BadAction, match=fault):
        parse_actions(text)


@pytest.mark.parametrize(
    "text",
    [
        pytest.param("a\n" * 1_000_000, id="lines"),
        pytest.param("    a\n  b\n" + "a\n" * 20_000, id="after an odd indent"),
        pytest.param("# it's '''\r" + "a," * 20_000, id="after a comment"),
        pytest.param("read(f'{" + "a," * 20_000 + "}')", id="in an f-string"),
    ],
)
def test_a_step_of_very_many_tokens_never_reaches_the_parser(text, monkeypatch):
    with monkeypatch.context() as patch, pytest.raises(BadAction, match="over 10,000 words"):
        patch.delattr("ast.parse")
        parse_actions(text)


@pytest.mark.parametrize("quoted", [repr, json.dumps, "'''{}'''".format])
def test_words_in_strings_and_comments_are_not_tokens(quoted):
    content = 'a f"b" # c\n' * 20_000
    step = "# a plan\n" * 20_000 + f"write('a', {quoted(content)})"
    assert parse_actions(step) == [("write", {"path": "a", "content": content})]


def test_calls_may_be_indented_and_their_strings_stay_as_written():
    actions = parse_actions("read('a')\n    bash('''b\n    c''')\n\tread('d')")
    assert [list(action.arguments.values()) for action in actions] == [["a"], ["b\n    c"], ["d"]]


@seeded
@given(st.lists(st.text(), min_size=1, max_size=3), st.sampled_from([repr, ascii, json.dumps]))
def test_any_text_survives_quoting(texts, quoted):
    actions = parse_actions("\n".join(f"bash({quoted(text)})" for text in texts))
    assert actions == [("bash", {"command": text}) for text in texts]


PIECES = ["read(", "write(", "path=", "'a'", "'''", "\\N{", "\\u", *"()'\",\\\n#r \0\ud800"]


@seeded
@given(st.lists(st.sampled_from(PIECES), max_size=12).map("".join))
def test_noise_is_refused_or_well_formed(text):
    with contextlib.suppress(BadAction):
        assert all(set(given) == set(SIGNATURES[name]) for name, given in parse_actions(text))
