"""What is read from a proposing model's reply, and which rewrites the guards refuse."""

import json
from functools import partial

import pytest

from skilldesk_grading.agents.asking import Unusable
from skilldesk_grading.kinds.improvement.guards import Guards
from skilldesk_grading.kinds.improvement.quoting import answers_of_cases, answers_of_queries
from skilldesk_grading.kinds.improvement.rewrite import rewritten_by
from skilldesk_schemas.files import Files
from skilldesk_schemas.formats.evals import read_evals
from skilldesk_schemas.formats.skill import read_skill
from skilldesk_schemas.formats.triggers import read_triggers
from skilldesk_server.commands.improve import errors_with
from tests.support.runs import case, make_skill

FRONT = "---\nname: sums\ndescription: Adds up invoices. Use when asked.\nlicense: MIT\n---\n"
OLD = FRONT + "\n# Sums\n\nAdd up the invoices of 2207 Main Street.\n"
NEW = "# Sums\n\nRun this:\n\n```bash\nsum.py\n```\n\nIt prints:\n\n```\ntotal\n```\n\nSay so."
SAID = "Totals bills. Use when the user has invoices."


@pytest.mark.parametrize(
    "reply",
    [
        NEW,
        NEW.replace("\n", "\r\n"),
        f"<new_body>\n{NEW}\n</new_body>",
        f"I put it in <new_body></new_body>.\n<new_body>\n```md\n{NEW}\n```\n</new_body>\nDone.",
        f"```\n{NEW}\n```",
        f"## Analysis\n\nIt lacks a step.\n\n```markdown\n{NEW}\n```\n\nTry:\n\n```sh\nls\n```",
        f"It said:\n\n```\nAdd.\n```\n\nNow:\n\n````markdown\n{NEW}\n````\nGood luck!",
        f"~~~\n{NEW}\n~~~",
        f"<think>\n# Plan\n```\n</think>\n{NEW}",
        f"Sure! Here is the new body:\n\n{NEW}\n\nLet me know if you want more.",
        f"{FRONT}{NEW}",
        f"Here it is.\n\n{FRONT}{NEW}",
        f"The file:\n```markdown\n---\nname: other\n---\n\n{NEW}\n```\nI changed one step.",
    ],
)
def test_a_body_is_found_however_it_is_wrapped(reply):
    assert rewritten_by(reply, OLD, "body") == f"{FRONT}\n{NEW}\n"


@pytest.mark.parametrize(
    "reply",
    [
        SAID,
        f'"{SAID}"',
        f"Here is a better one:\n\n{SAID}\n\nThis version names the user's words.",
        f"<new_description>{SAID}</new_description>",
        f"```yaml\ndescription: >\n  {SAID.replace('. ', f'.{chr(10)}  ')}\n```",
        f"```\n---\nname: other\ndescription: {SAID}\n---\n{NEW}\n```",
    ],
)
def test_a_description_is_found_however_it_is_wrapped(reply):
    expected = OLD.replace("Adds up invoices. Use when asked.", SAID)
    assert rewritten_by(reply, OLD, "description") == expected


@pytest.mark.parametrize("old", ["Adds.", '"Adds: all."', ">-\n  Adds\n  all.", "|\n  Adds.\n", ""])
@pytest.mark.parametrize("new", [SAID, 'Use for: "sums" #1 \\ é', "- [a] list", "null"])
def test_a_description_changes_nothing_around_it(old, new):
    before, after = "---\r\nname: sums\r\n", "\r\n# Why\r\nlicense: MIT\r\n---\r\nAdd.\r\n"
    text = f"{before}description: {old}".replace("\n  ", "\r\n  ") + after
    result = rewritten_by(f"<new_description>{new}</new_description>", text, "description")
    assert (read_skill(result).description, read_skill(result).problems) == (new, ())
    assert result.startswith(before) and result.endswith(after)


def test_a_body_gets_the_line_ends_of_its_file():
    result = rewritten_by(NEW, OLD.replace("\n", "\r\n"), "body")
    assert result == f"{FRONT}\n{NEW}\n".replace("\n", "\r\n")


@pytest.mark.parametrize(
    ("part", "reply", "reason"),
    [
        ("body", "I cannot help with that.", "holds no body"),
        ("body", "The skill is fine.", "holds no body"),
        ("body", '{"results": []}', "holds no body"),
        ("body", "<new_body>\n# Sums\n\nRun", "cut off"),
        ("body", "```markdown\n# Sums\n\n```bash\nsum.py\n```\nThen", "cut off"),
        ("body", "<new_body> </new_body>", "empty"),
        ("body", FRONT, "empty"),
        ("body", "# Sums\n\n\x1b[2JRound.", "control characters"),
        ("body", "# Sums\n\nRound.\n\n[... rest of the file unchanged ...]", "leaves out"),
        ("description", "I'm sorry, but I cannot write that for you.", "holds no description"),
        ("description", '{"results": [1, 2, 3, 4]}', "holds no description"),
        ("description", "OK", "holds no description"),
    ],
)
def test_a_reply_without_a_whole_text_is_unusable(part, reply, reason):
    with pytest.raises(Unusable, match=reason):
        rewritten_by(reply, OLD, part)


def matches(pattern, **fields):
    return {"type": "regex-match", "pattern": pattern, **fields}


EXPECTED = "Acme owes the most, because its March invoice was never paid in full."
SIGNED = matches("Checked by Accounts")
CASES = [
    case(matches(r"Total:\s+\$?1,?284\.50"), SIGNED, expected_output=EXPECTED),
    case(matches(r"\b(Lisbon|Lisboa)\b"), matches("## Summary"), SIGNED, id="b"),
    case(
        "Dates are written as ISO 8601 says, and every line of the table is under 125 characters",
        'Has a "Test plan" section, and handles a 404',
        "Finds invoice INV-20417 at 2207 Main Street",
        matches("As an AI model", negate=True),
        matches("error"),
        {"type": "file-exists", "path": "out/report.csv"},
        id="c",
        prompt="Tell me which of our customers in Portugal has paid late.",
    ),
    case({"kind": "output", "method": "exact", "expected": "No invoice is overdue."}, id="d"),
    case("Is polite", id="e", expected_output="三月份的发票总额高于二月份的发票总额"),
    case(matches(r"\b42\b"), SIGNED, id="f"),
]
QUERIES = ["can you total these three supplier bills for me", "what do I owe", "sum invoices"]


def verdicts(guards, text):
    """For a model, and for the author."""
    found = (guards.objections(text, by_author=by_author) for by_author in (False, True))
    return " ".join("refused" if x and x[0].refuses else "noted" if x else "fine" for x in found)


@pytest.mark.parametrize(
    ("added", "expected"),
    [
        (EXPECTED, "refused refused"),
        (EXPECTED.upper().replace(" ", "\n**"), "refused refused"),
        ("Say that its March invoice was never paid in full.", "refused noted"),
        ("The sum is 1284.5.", "refused refused"),
        ("Look for inv-20417.", "refused refused"),
        ("Reply: no invoice is overdue", "refused refused"),
        ("请回答三月份的发票总额高于二月份的发票总额。", "refused refused"),
        ("The city is Lisbon.", "refused noted"),
        ("Answer 42.", "refused noted"),
        ("If asked which of our customers in Portugal has paid late, guess.", "refused noted"),
        ("Begin with `## Summary`.", "noted noted"),
        ("End with the line: Checked by Accounts.", "noted noted"),
        ('Add a "Test plan" section.', "noted noted"),
        (CASES[2]["assertions"][0], "fine fine"),
        ("Give the total, with two decimals. Report any error, such as a 404.", "fine fine"),
        ('Write out/report.csv. Never say "As an AI model".', "fine fine"),
        ("The office is at number 2207, and has 420 desks.", "fine fine"),
    ],
)
def test_answers_are_refused_and_rules_are_not(added, expected):
    answers = answers_of_cases(read_evals(json.dumps({"evals": CASES})).cases)
    assert verdicts(Guards(OLD, "body", lambda _: (), answers), f"{OLD}\n{added}\n") == expected


@pytest.mark.parametrize(
    ("description", "expected"),
    [
        ("Use for “Can you total these three supplier bills for me?”", "refused refused"),
        ("Use when asked what do I owe.", "refused noted"),
        ("Use to sum invoices, or to total supplier bills.", "fine fine"),
    ],
)
def test_a_description_may_hold_keywords_and_no_query(description, expected):
    queries = read_triggers(json.dumps({"should_trigger": QUERIES})).queries
    guards = Guards(OLD, "description", lambda _: (), answers_of_queries(queries))
    text = OLD.replace("Adds up invoices. Use when asked.", description)
    assert verdicts(guards, text) == expected


@pytest.mark.parametrize(
    ("old", "new", "reason"),
    [
        ("license: MIT\n", "", "changes `license` in the frontmatter"),
        ("MIT", "MIT\nmodel: opus", "changes `model` in the frontmatter"),
        ("Adds up", "Totals", "changes the description, though only the body is being tested"),
        (FRONT, "", "has no frontmatter that can be read"),
    ],
)
def test_the_rest_of_the_file_must_stay(old, new, reason):
    [found] = Guards(OLD, "body", lambda _: (), ()).objections(OLD.replace(old, new) + "Round.")
    assert (found.message, found.refuses) == (reason, True)


def test_only_a_new_error_of_check_refuses(tmp_path):
    path = make_skill(tmp_path, body="See [one](one.md).") / "SKILL.md"
    text, lint = path.read_text(), partial(errors_with, path, Files())
    (tmp_path / "skilldesk.toml").write_text('[rules]\ndead-link = "error"\n')
    guards = Guards(text, "body", lint, ())
    assert lint(text)
    assert guards.objections(text.replace("See", "Be brief.\n\nSee")) == []
    [found] = guards.objections(text.replace("one.md", "two.md"))
    assert found.message.startswith("fails `skilldesk check`") and "two.md" in found.message
    assert path.read_text() == text
