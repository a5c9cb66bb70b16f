"""Links, anchors and paths, in SKILL.md and in the pages that it leads to."""

import pytest

from skilldesk_schemas.files import Files
from skilldesk_schemas.syntax.markdown import Markdown
from skilldesk_server.lint.engine import check_file
from tests.server.lint.test_skill_authoring import TOKEN, marked, skill
from tests.support.lint import check

FILES = ("references/guide.md", "scripts/fill.py", "assets/site/scripts/app.py", "notes/a/deep.md")


def in_skill(body):
    return skill(body=body, files=FILES)


def in_page(body, name="references/r.md"):
    return f"{in_skill(f'See [more]({name}).')}\n#- pdf/{name}\n{body}"


def findings(tmp_path, body, *files):
    for name in ("SKILL.md", "references/r.md", *files):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(body if name == "references/r.md" else "# Hi")
    return check_file(tmp_path / "references/r.md", Files()).findings


@pytest.mark.parametrize("where", [in_skill, in_page])
@pytest.mark.parametrize(
    ("line", "part", "finding"),
    [
        ("[a](references/bar-charts.md)", "references/bar-charts.md", "dead-link warning"),
        ("[a](example.md)", "example.md", "dead-link warning"),
        ("[a](my-notes.md)", "my-notes.md", "dead-link warning"),
        ("[a](filename-rules.md)", "filename-rules.md", "dead-link warning"),
        ("[a](c.md)", "c.md", "dead-link warning"),
        ("[TODO](TODO.md)", "TODO.md", "dead-link warning"),
        ("[a](gone.md) has the TODO convention.", "gone.md", "dead-link warning"),
        ("> Note: read [a](gone.md) first.", "gone.md", "dead-link warning"),
        ("For example, see [a](references/gone.md).", "references/gone.md", "dead-link warning"),
        ("For examples, see `references/gone.md`.", "references/gone.md", "dead-path info"),
        ("Run `node scripts/gone.js`.", "scripts/gone.js", "dead-path info"),
        ("- `scripts/gone.py`: fills it in", "scripts/gone.py", "dead-path info"),
        ("**Template**: `assets/gone.tex`", "assets/gone.tex", "dead-path info"),
        ("The codes are in `references/gone.md`.", "references/gone.md", "dead-path info"),
        ("Run `scripts/fil.py`.", "scripts/fil.py", "dead-path warning: `scripts/fill.py`?"),
        ("Read /home/mkato/a.txt", "/home/mkato", "home-path warning"),
        (f"Use {TOKEN}", TOKEN, "secret warning"),
        ("Run git\u200b push", "\u200b", "invisible-character warning"),
    ],
)
def test_a_fault_is_found_in_either_file(where, line, part, finding):
    check(where(marked(line, part, finding)))


@pytest.mark.parametrize("where", [in_skill, in_page])
@pytest.mark.parametrize(
    "body",
    [
        "Give a path, e.g. `/home/data/file.txt` or `/Users/mkato/a.txt`.",
        "Never write /Users/mkato/a.\n\nIt prints:\n\n```\nSaved /home/mkato/a.txt\n```",
        "Sample output:\n\n> Done.\n> See [the report](references/report.md).",
        '> **Example:** see [it](a.md).\n\nSay "read [the report](report.md) now".',
        "## Example reply\n\nThe bug is in [main](src/main.py).",
        "| [a](references/a1.md) | TODO |\n\n- TODO: [b](b.md)\n- `scripts/go.py` (coming soon)",
        "[a](/docs/intro) [b](../api/overview) [c](foo.md) [d](your-file.md)",
        "See lint's `references/one.md` and `references/two.md`.",
        "A `scripts/rotate.py` script would help. Try `scripts/script_name.py`.",
        "The checkout must contain `scripts/train.py` and\n`scripts/infer.py`.",
        "Each model must have\n`references/spec.yaml`.\n\n- `scripts/site.js` starts the page",
        "```sh\ncd upstream\nbash scripts/clean.sh\n```\n\n```sh\nflash scripts/board.yaml\n```",
        "```js\nconst logo = require('./assets/logo.png')\n```",
        "The URL becomes /home/acme/billing\n\nat main (/Users/mkato/a.ts:10:10)",
        "Strip it with `text.replace(/^\ufeff/, '')`.",
        "The site loads `scripts/main.js` and `scripts/app.py`.",
        "````\n\u200e```sh\n\u200e```\n````",
        "## ⚙\ufe0f Set up\n\nTwice\n---\n\n## Twice\n\n[a](#-set-up) [b](#twice-1)",
    ],
)
def test_what_is_only_shown_is_quiet(where, body):
    check(where(body))


@pytest.mark.parametrize(
    ("line", "part", "finding", "fixed"),
    [
        ("[a](guide.md#setup)", "setup", "dead-link warning", "guide.md#set-up"),
        ("[a](guide)", "guide", "dead-link warning", "(guide.md)"),
        ("[a](fill.py)", "fill.py", "dead-link warning", "(../scripts/fill.py)"),
        ("[a](old/deep.md)", "old/deep.md", "dead-link warning", "(../notes/a/deep.md)"),
        ("[a](scripts/fill.py)", "scripts/fill.py", "dead-link info", "(../scripts/fill.py)"),
    ],
)
def test_a_link_starts_from_its_page(line, part, finding, fixed):
    check(in_page(marked(line, part, finding)), fixed_contains=fixed)


def test_a_command_names_a_script_of_the_skill_unless_the_page_is_an_example():
    line = "python3 scripts/gone.py --all"
    check(in_page(f"```sh\n{marked(line, 'scripts/gone.py', 'dead-path info')}\n```"))
    check(in_page(f"```sh\n{line}\n```", "references/review-examples.md"))


def test_a_variable_whose_absence_the_page_allows_for_is_quiet():
    check(in_page("It writes `$CLAUDE_PLUGIN_DATA/scan.json`, and falls back to the skill."))


def test_a_path_may_start_from_the_page_or_the_skill():
    body = "`scripts/fill.py` `../scripts/fill.py` [a]({baseDir}/scripts/fill.py)"
    check(in_page(body + " `scripts/own.py`") + "\n#- pdf/references/scripts/own.py\npass")


def test_the_file_of_another_skill_is_quiet_where_that_skill_is_named():
    other = "\n#- tables/references/fields.md\n# Fields"
    check(in_skill("With the tables skill, read `references/fields.md`.") + other)
    line = marked("Read `references/fields.md`.", "references/fields.md", "dead-path info")
    check(in_skill(line) + other)


def test_a_skill_that_is_not_installed_beside_this_one_is_only_advice():
    line = marked("[a](../tables/SKILL.md)", "../tables/SKILL.md", "dead-link info")
    check(in_skill(line) + "\n#- table/notes.md\n# Notes")


def test_a_heading_in_a_fence_is_no_anchor():
    check(in_page("```sh\n# build\n```\n" + marked("[a](#build)", "build", "dead-link warning")))


def test_plain_anchors_are_among_the_parsed_ones():
    text = "# A & b\r\n````\n```\n# no\n```\n````\n## `c_d`: É\n## [e](f)\n```g``` h\n### i\n"
    markdown = Markdown(text, 0)
    assert markdown.plain_anchors == {"a--b", "c_d-é", "i"}
    assert markdown.plain_anchors < {heading.anchor for heading in markdown.headings}


@pytest.mark.parametrize(
    ("link", "files", "offered"),
    [
        ("api-v4.md", [f"references/api-v{n}.md" for n in "123"], [f"api-v{n}.md" for n in "123"]),
        ("api.md", [f"{n}/api.md" for n in "abc"], [f"../{n}/api.md" for n in "abc"]),
    ],
)
def test_each_near_match_is_offered(tmp_path, link, files, offered):
    [finding] = findings(tmp_path, f"[a]({link})", *files)
    fixes = [finding.fix, *finding.fix.others]
    assert [fix.edits[0].text for fix in fixes] == offered
    assert all(f"`{each}`" in finding.message for each in offered)
    assert not any(fix.safe for fix in fixes)


@pytest.mark.parametrize(
    ("form", "said"),
    [
        ("[a](old/{}.md)", "8 links to `old/`"),
        ("[a](./{})", "8 dead links in the style of a web site"),
        ("[a](references/{}.md)", "8 such links"),
        ("/Users/mkato/{}", "8 paths into `/Users/mkato`"),
        ("[\u200b](https://a.test/{})", "8 places with U+200B"),
    ],
)
def test_a_repeated_fault_is_said_once_and_mended_at_once(tmp_path, form, said):
    body = "\n".join(form.format(name) for name in "abcdefgh")
    [finding] = findings(tmp_path, body, *(f"references/{name}.md" for name in "abcdefgh"))
    assert said in finding.message
    assert len(finding.fix.edits) == 8


@pytest.mark.parametrize(
    ("line", "is_fixed"),
    [
        ("Read `/home/mkato/.config/a`", True),
        ("Here's /Users/mkato/a", True),
        ("Read /home/invoices/a.txt", False),
        ('cat "/Users/mkato/a b"', False),
        ("open('/Users/mkato/a')", False),
        ("go --in=/Users/mkato/a", False),
        ("C:\\Users\\mkato\\a", False),
    ],
)
def test_a_tilde_is_offered_only_where_it_means_the_same(tmp_path, line, is_fixed):
    [finding] = findings(tmp_path, line)
    assert (finding.rule, bool(finding.fix)) == ("home-path", is_fixed)
