import random
import subprocess
import sys

import pytest
from hypothesis import given

from skilldesk_schemas.syntax.markdown import Markdown
from skilldesk_schemas.syntax.nodes import span_at
from tests.support.reading import assert_inside, cut, edits_of

TEXT = """[skipped](front)
# Use `x` & **y**! #
> - 😀 [a](a.md "title") and
>   [![b](<b c.png>)](d%20e.md#f) `` `g` ``

| `h` | i \\| [j](j.md) | `h` |
| - | - | - |

Same
====
## Same
\\[no](no) `[no](no)` [k][ref] <file:///k>

[ref]: ref.md

```sh run
[no](no) `no`
```

    indented
"""


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_everything_has_its_exact_span(newline):
    text = TEXT.replace("\n", newline)
    markdown = Markdown(text, text.index("# Use"))
    assert [cut(text, link.span) for link in markdown.links] == [
        "a.md",
        "b c.png",
        "d%20e.md#f",
        "j.md",
        "file:///k",
        "ref.md",
    ]
    code = [cut(text, span) for span in markdown.code_spans]
    assert code == ["x", "`g`", "h", "h", "[no](no)"]
    assert markdown.code_spans[3].start == text.rindex("h`")
    assert [(found.level, found.title, found.anchor) for found in markdown.headings] == [
        (1, "Use x & y!", "use-x--y"),
        (1, "Same", "same"),
        (2, "Same", "same-1"),
    ]
    assert cut(text, markdown.headings[2].span) == "## Same"
    blocks = [cut(text, span).replace(newline, "\n") for span in markdown.code_blocks]
    assert blocks == ["```sh run\n[no](no) `no`\n```", "    indented"]


def test_the_parser_is_not_loaded_for_a_text_without_links():
    script = (
        "import sys; from skilldesk_schemas.formats.skill import read_skill;"
        "assert read_skill('---\\nname: a\\n---\\n# Hi').markdown.links == ();"
        "assert 'markdown_it' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", script], check=True)


def check_any(text):
    markdown = Markdown(text, 0)
    parts = (*markdown.links, *markdown.headings)
    assert_inside(text, [part.span for part in parts])
    assert_inside(text, [*markdown.code_spans, *markdown.code_blocks])


def test_every_prefix():
    for end in range(len(TEXT)):
        check_any(TEXT[:end])


@given(edits_of(TEXT))
def test_random_edits(text):
    check_any(text)


def test_may_link_misses_no_link_that_the_parser_finds():
    pieces = ["[a](", "[a]:", "\n[b]: ", "\n> ", "\n- ", "\n\n", "x.md", "#y", ")", ")", ' "t"']
    pieces += [*"[]()<>\\ \t\r\n`|!\xa0", "1. ", "https://e", "\n|-|\n"]
    generator, seen = random.Random(0), 0
    for _ in range(3000):
        text = "".join(generator.choices(pieces, k=9))
        markdown = Markdown(text, 0)
        for link in markdown.links:
            if link.target and not link.target.startswith("https:"):
                seen += 1
                assert markdown.may_link(lambda each, link=link: each.span == link.span), text
    assert seen > 100


def test_may_link_passes_over_addresses_code_and_what_does_not_matter():
    markdown = Markdown("[a](https://e/(x)) [b](b.md)\ndef f() -> list[str]:\n", 0)
    assert not markdown.may_link(lambda link: link.target != "b.md")
    assert markdown.may_link(lambda link: link.target == "b.md")


def test_parsing_only_some_blocks_finds_the_links_of_a_whole_parse():
    lines = ["", "", "", "", "[a](b.md)", "[a](c.md) `", "[a](", "b.md)", "# [a](b.md)", "text"]
    lines += ["```", "```", "````", "~~~", "``` a`", "```a|b", "-|-", "===", "-", "[d]: b.md"]
    lines += ["<!--", "-->", "<div>", "<pre>", "</pre>", "[a [d] c](b.md)"]
    leads = [""] * 12 + [" ", "  ", "    ", "\t", "- ", "> ", "1. "]
    chance = random.Random(0)
    for _ in range(2000):
        text = "\n".join(chance.choice(leads) + line for line in chance.choices(lines, k=12))
        markdown = Markdown(f"---\n{text}", 4)
        found = markdown.links_that(lambda link: link.target == "b.md")
        assert found == [link for link in markdown.links if link.target == "b.md"], text
        at, fresh = 4 + chance.randrange(len(text)), Markdown(f"---\n{text}", 4)
        if text[at - 4].strip():
            for spans in ("code_blocks", "code_spans"):
                found = span_at(getattr(fresh.around(at), spans), at)
                assert found == span_at(getattr(markdown, spans), at), (text, at)
