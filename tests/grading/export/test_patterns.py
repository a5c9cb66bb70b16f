import random

import pytest

from skilldesk_grading.export import verifier
from skilldesk_grading.export.patterns import Untranslatable, translate
from skilldesk_grading.graders.assertions import regex_worker

LETTERS = [*"aAbkKsS_1- \n\r\t{}]éÉßſ\u212a\u0130\u0131\u0663\xa0\x1c\x85\u2028\ufeff\uff41😀😁"]
SETS = r"""
\d \D \w \W \s \S \n \. \x41 \u00e9 \cJ \0 \ud83d \ud83d\ude00 \u{1F600} \p{Lu} \Z
[a-z] [^a-z] [] [^] [\w-] [^\W] [\s\S] [😀] [\b] [[] [^\n] [\d-a]
"""
ATOMS = [*"aAbks_1- é{}]ß😀\uff41.", *SETS.split()]
QUANTIFIERS = ["*", "+", "?", "*?", "+?", "{2}", "{0,2}", "{2,}", "{,2}", *[""] * 14]
OPENINGS = ["(", "(?:", "(?=", "(?!", "(?<=", "(?<!", "(?<n>"]


def pattern_from(rng, depth=0):
    def term():
        roll = rng.random()
        if roll < 0.15:
            return rng.choice(["^", "$", r"\b", r"\B", "|"])
        if roll < 0.35 and depth < 2:
            group = f"{rng.choice(OPENINGS)}{pattern_from(rng, depth + 1)})"
            return group + rng.choice(QUANTIFIERS) * (depth == 0)
        return rng.choice(ATOMS) + rng.choice(QUANTIFIERS)

    return "".join(term() for _ in range(rng.randint(1, 3)))


def differences(seed, patterns):
    rng, outcomes, wrong = random.Random(seed), [], []
    for _ in range(patterns):
        pattern, flags = (
            pattern_from(rng),
            rng.choice(["", "", "i", "m", "s", "y", "gim", "u", "iu"]),
        )
        try:
            translated = translate(pattern, flags)
        except Untranslatable:
            continue
        for _ in range(20):
            text = "".join(rng.choices(LETTERS, k=rng.randint(0, 5)))
            outcomes.append(regex_worker.search(pattern, flags, text) is not None)
            if verifier.search(*translated, text) != outcomes[-1]:
                wrong.append((pattern, flags, text))
    return outcomes, wrong


def test_a_translation_matches_the_same_texts_as_our_own_matcher():
    outcomes, wrong = differences(1, 150)
    assert wrong == []
    assert min(outcomes.count(True), outcomes.count(False)) > 300


@pytest.mark.parametrize(
    ("pattern", "flags", "text", "matches"),
    [
        ("a$", "", "a\n", False),
        ("a$", "m", "a\r\n", True),
        (r"\d", "", "\u0663", False),
        ("^..$", "", "😀", True),
        ("^.$", "u", "😀", True),
        ("k", "i", "\u212a", False),
        (r"\B", "", "", True),
        ("a{,2}", "", "aa", False),
    ],
)
def test_where_the_same_text_would_mean_something_else_in_python(pattern, flags, text, matches):
    assert verifier.search(*translate(pattern, flags), text) is matches


@pytest.mark.parametrize(
    ("pattern", "flags", "named"),
    [
        (r"(a)\1", "", "back reference"),
        (r"(?<=a+)b", "", "lookbehind"),
        (r"\01", "", "octal"),
        (r"a\ud83d?", "u", "surrogate"),
        ("a", "v", "flag `v`"),
        (r"\ba", "iu", "flags `iu`"),
        ("a{99999999999}", "", "this pattern"),
        ("(", "", "no partner"),
    ],
)
def test_what_has_no_exact_equal_is_named(pattern, flags, named):
    with pytest.raises(Untranslatable, match=named):
        translate(pattern, flags)
