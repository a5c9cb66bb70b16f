import re
from pathlib import Path

import pytest

from skilldesk_schemas.files import Files
from skilldesk_schemas.syntax.nodes import Edit, Fix, Span
from skilldesk_server.lint import engine
from skilldesk_server.lint.config import Config
from skilldesk_server.lint.finding import Severity
from skilldesk_server.lint.fixing import fix_text
from skilldesk_server.lint.rule import Hit, rule


def replacing(pattern, text):
    def check(file):
        for match in re.finditer(pattern, file.text):
            span = Span(*match.span())
            yield Hit(span, "Bad", None if text is None else Fix("Mend", (Edit(span, text),)))

    return rule(pattern, Severity.WARNING)(check)


@pytest.mark.parametrize(
    ("rules", "before", "after"),
    [
        pytest.param({"a": "x"}, "a a a", "x x x", id="all at once"),
        pytest.param({"a": "x"}, "aaa", "xxx", id="touching"),
        pytest.param({"ab": "x", "bc": "y"}, "abc", "xc", id="overlapping"),
        pytest.param({"a": "b", "b": "c", "c": "x"}, "a", "x", id="a chain"),
        pytest.param({"a": "b", "b": "a"}, "a", "a", id="a cycle"),
        pytest.param({"a": "aa"}, "a", "a", id="keeps its own finding"),
        pytest.param({"a": "b", "b": None, "c": "x"}, "c a c", "x a x", id="brings another"),
    ],
)
def test_only_improvements_are_kept(monkeypatch, rules, before, after):
    made = [replacing(*each) for each in rules.items()]
    monkeypatch.setattr(engine, "rules_for", lambda kind: made)
    path = Path("/absent/task.toml")
    assert fix_text(path, Files({path: f"# {before}"}), Config()) == f"# {after}"
