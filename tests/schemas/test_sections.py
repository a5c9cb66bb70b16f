"""The split of a skill's body into sections."""

import pytest

from skilldesk_schemas.formats.sections import MAX_SECTIONS, every_section, split_sections, without

FRONT = "---\nname: demo\ndescription: Does a thing.\n---\n"
LONG = "Words that take up room. " * 30
TEN = "".join(f"## Step {n}\n\nDo {n}.\n\n### Detail\n\nMore.\n\n" for n in range(10))
STEPS = [f"Step {n}" for n in range(10)]

SPLITS = {
    "ten under a title": (f"# Title\n\n{TEN}", STEPS),
    "a short introduction stays": (f"# Title\n\nWhat this is for.\n\n{TEN}", STEPS),
    "ten after a paragraph": (f"# Title\n\n{LONG}\n\n{TEN}", STEPS),
    "no title": (TEN, STEPS),
    "ten with an introduction and no title": (f"What this is for.\n\n{TEN}", STEPS),
    "a second H1": (f"# Title\n\n{TEN}# Appendix\n\nEnd.\n", [*STEPS, "Appendix"]),
    "H1s as sections": ("# Title\n\n# A\n\na\n\n# B\n\nb\n", ["A", "B"]),
    "text before any heading": ("Be *brief*.\n\n## A\na\n## B\nb\n", ["Be brief.", "A", "B"]),
    "text before the title": ("Be brief.\n\n# T\n## A\na\n## B\nb\n", ["Be brief.", "A", "B"]),
    "a long introduction": (f"# T\n\nFirst.\n{LONG}\n\n## A\na\n## B\nb\n", ["First.", "A", "B"]),
    "one section and its introduction": ("# T\n\nFirst.\n\n## A\na\n", ["First.", "A"]),
    "a chain of lone headings": ("# T\n## Steps\n### A\na\n### B\nb\n", ["A", "B"]),
    "small subsections": ("## A\na\n### A1\nx\n### A2\ny\n## B\nb\n", ["A", "B"]),
    "a section that is most of it": (
        f"## Steps\n### A\n{LONG}\n### B\n{LONG}\n## End\nb\n",
        ["A", "B", "End"],
    ),
    "a deeper heading first": ("# T\n### A\na\n## B\nb\n### C\nc\n", ["A", "B"]),
    "setext": ("Title\n=====\n\nA\n---\n\na\n\nB\n---\n\nb\n", ["A", "B"]),
    "fences": ("## A\n```sh\n# not\n\n## this\n```\n## B\n~~~\n# nor\n~~~\n", ["A", "B"]),
    "quoted and listed": ("## A\n> ## no\n\n- ## no\n- x\n  ## no\n\n## B\nb\n", ["A", "B"]),
    "repeats": ("## Example\na\n## Example\nb\n", ["Example", "Example (2)"]),
    "markup": ("## Use `rg` **now** ##\na\n##\nb\n", ["Use rg now", "(untitled)"]),
    "paragraphs": (
        "One.\n\nTwo:\n\n- a\n\nThree.\n\n```\nx\n\ny\n```\n",
        ["One.", "Two:", "Three."],
    ),
    "a title and paragraphs": ("# T\n\nOne.\n\nTwo.\n", ["One.", "Two."]),
    "one list": ("1. One\n   more\n2. Two\n", ["1. One", "2. Two"]),
    "tags": ("<a>\nx\n\ny\n</a>\n\n<b>\nz\n</b>\n", ["<a>", "<b>"]),
    "one paragraph": ("# T\n\nOnly this.\n", ["T"]),
    "only a title": ("# T\n", []),
    "empty": ("\n", []),
}


@pytest.mark.parametrize(("body", "names"), SPLITS.values(), ids=SPLITS)
def test_a_body_is_split_alike_however_it_is_saved(body: str, names: list[str]) -> None:
    text = FRONT + body
    sections = split_sections(text)
    assert [section.name for section in sections] == names
    assert without(text, sections).startswith(FRONT)
    saved = split_sections("\ufeff" + text.replace("\n", "\r\n"))
    assert [s._replace(span=None, heads=None) for s in saved] == [  # type: ignore[arg-type]
        s._replace(span=None, heads=None)  # type: ignore[arg-type]
        for s in sections
    ]


def test_a_section_goes_with_its_subsections_and_nothing_else() -> None:
    text = f"{FRONT}# T\n\nIntro.\n\n## A\n\na\n\n### A1\n\nx\n\n## B\n\nb\n"
    first, second = split_sections(text)
    assert (first.line, first.tokens, second.line) == (9, 5, 17)
    assert without(text, [first]) == f"{FRONT}# T\n\nIntro.\n\n## B\n\nb\n"
    assert (
        split_sections(without(text, [first]).replace("\nb\n", "\nc\n"))[-1].digest != second.digest
    )
    _, whole, inner, _ = every_section(text)
    assert (whole.span, inner.name) == (first.span, "A1")
    assert without(text, [inner, whole]) == without(text, [first])


@pytest.mark.parametrize("count", [40, 2000])
def test_many_headings_are_joined_with_their_neighbours(count: int) -> None:
    text = FRONT + "# T\n" + "".join(f"## Rule {n}\nDo it.\n" for n in range(count))
    sections = split_sections(text)
    assert len(sections) == MAX_SECTIONS
    assert sum(len(section.heads) for section in sections) == count
    assert max(s.tokens for s in sections) <= 2.5 * min(s.tokens for s in sections)
    assert without(text, sections) == FRONT + "# T\n"
