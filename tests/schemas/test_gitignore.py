"""Passing over the unlikely lines of a `.gitignore` must never change the answer."""

from itertools import permutations

import pytest

from skilldesk_schemas.gitignore import Patterns, compile_patterns

LINES = (
    *("[Bb]in/", "*.py[cod]", "[Aa][Rr][Mm]/", "[]a]bc", "[!long]x", r"[a\]long]y", r"\[long]z"),
    *("*", "!*/", "!keep.pyc", "!bin/", "/docs/**/*.md", "a b", "[", "# bin"),
)


@pytest.mark.parametrize(
    "path",
    [
        *("bin/", "Bin/keep.pyc", "a/x.pyc", "x.py", "ARM/", "]bc", "ax", "]y", "[long]z"),
        *("docs/a/b.md", "a b", "other"),
    ],
)
def test_the_answer_is_that_of_all_the_lines(path):
    for lines in permutations(LINES, 2):
        assert Patterns(lines).ignores(path) == compile_patterns(lines).check_file(path).include
