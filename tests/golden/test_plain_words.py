"""An everyday run uses no term that a newcomer has not met, on any surface."""

import html
import re

import pytest

from tests.golden.test_golden import EXPECTED
from tests.support.runs import SAYS_QUINCE, case, make_skill

JARGON = re.compile(
    r"\b(src|[Aa]rms?|arc|Harbor|SkillShift|[Oo]racle|[Ss]oft|catalogue|[Uu]ngraded"
    r"|rivals?|shifts?|with(out)?_skill)\b|\bn = |\([+-]?[\d.]+%? to [+-]?[\d.]+%?[,)]"
)
# What only a program reads: markup, addresses, JSON's keys, and the codes that it branches on.
UNSEEN = {
    "html": r'<[^>]*?(?:aria-label="([^"]*)"[^>]*)?>',
    "junit": r'<[^>]*?(?:message="([^"]*)"[^>]*)?>',
    "editor": r'file:\S+|Warning ungraded|"(?:status|state)": "\w+"|"\w+": ()',
}


@pytest.mark.parametrize("surface", ["terminal", "editor", "html", "markdown", "junit"])
def test_recorded_runs(surface):
    """`test_golden` holds these files to what the product prints."""
    found = {}
    for name in ("evals", "compare", "triggers", "regrade", "ablate", "improve", "task-compare"):
        text = (EXPECTED / name / f"{surface}.txt").read_text("utf-8")
        if surface in UNSEEN:
            text = html.unescape(re.sub(UNSEEN[surface], r" \1 ", text))
        lines = (line for line in text.splitlines() if "-> skilldesk.oracle" not in line)
        found |= {line.strip(): name for line in lines if JARGON.search(line)}
    assert found == {}


def test_a_dry_run_names_conditions_only_if_it_has_them(skilldesk, tmp_path):
    words = "run", make_skill(tmp_path, case(SAYS_QUINCE)), "--sandbox=files", "--dry-run"
    out = skilldesk(*words, "--compare").out
    assert "fruit  a  without the skill  trial 1" in out and not JARGON.search(out)
    assert "fruit  a  src-exec  trial 1" in skilldesk(*words, "--condition=src-exec").out
