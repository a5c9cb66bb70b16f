import random

import pytest
import regress

from skilldesk_schemas.syntax.jsregex import misreadings, pattern_error
from skilldesk_schemas.syntax.jsregex_analysis import exponential_part, matches_anything, parse

SLOW = [r"^(a+)+$", r"(a*)*b", r"(a|aa)+$", r"(.|\s)*x", r"(\w+\s?)+$", r"(.*,)*x", r"(\d{1,3})+$"]
SOUND = [
    *(r"(a+)+", r"(.|\n)*x", r"(.*\n)*x", r"^(\w+\s)+$", r"(\d{3})+$", r"(\d{1,3},)+x", r"^$"),
    *(r"([^,]*,)*x", r"(\b\w+\b\s*)+$", r'"(\\.|[^"\\])*"', r"(ab|ac)+$", r"^.*$", r"^(?!.*a)"),
    *(
        r"\\A",
        r"[\b]",
        r"[^]",
        r"[^]*[a]",
        r"ba{0,2}",
        r"(a{999999999})+$",
        "(" * 99 + "a" + ")" * 99,
    ),
]


@pytest.mark.parametrize("pattern", SLOW)
def test_an_ambiguous_loop_is_found(pattern):
    assert exponential_part(parse(pattern, ""))


def test_flags_change_what_overlaps():
    assert exponential_part(parse(r"(.|\n)*x", "s"))
    assert exponential_part(parse("(a|A)*x", "i"))


@pytest.mark.parametrize("pattern", [".*", "a?", "^", "^a*", "a*$", "(a|)", r"^[\s\S]*$"])
def test_a_pattern_that_matches_anything(pattern):
    assert matches_anything(parse(pattern, ""), "")


@pytest.mark.parametrize("pattern", SOUND)
def test_a_sound_pattern_is_left_alone(pattern):
    tree = parse(pattern, "")
    assert not (tree and (exponential_part(tree) or matches_anything(tree, "")))
    assert not list(misreadings(pattern, ""))


def test_the_engine_agrees_on_what_matches_anything():
    chance, vacuous = random.Random(1), 0
    pieces = [*"ab.^$|()*+?[]-{", "(?:", "(?!", "(?<=", r"\b", r"\1", r"\x", r"\s", "{0,2}", "[^"]
    for _ in range(5000):
        pattern = "".join(chance.choices(pieces, k=chance.randrange(1, 7)))
        if pattern_error(pattern, "") is None:
            tree = parse(pattern, "")
            exponential_part(tree)
            if matches_anything(tree, ""):
                vacuous += 1
                texts = ("", "z", "ab", "\n", "a\nz ")
                assert all(regress.Regex(pattern).find(t) is not None for t in texts), pattern
    assert vacuous > 50
