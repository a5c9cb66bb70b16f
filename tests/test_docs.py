"""The manual: its links lead somewhere, its commands exist, and it stays short."""

import re
import shlex
from urllib.parse import unquote

import pytest
from markdown_it import MarkdownIt

from skilldesk_server.cli.main import main
from tests.support.runs import ROOT

GENERATED = {ROOT / "docs/cli.md", ROOT / "docs/rules.md"}
PAGES = [
    *ROOT.glob("*.md"),
    *ROOT.glob("docs/*.md"),
    *ROOT.glob("examples/*/README.md"),
    ROOT / "vscode-extension/README.md",
    *ROOT.glob("vscode-extension/media/walkthrough/*.md"),
]
each_page = pytest.mark.parametrize(
    "page", sorted(PAGES), ids=lambda page: page.relative_to(ROOT).as_posix()
)


def tokens(page):
    return MarkdownIt().enable("table").parse(page.read_text("utf-8"))


def links(page):
    inline = (child for token in tokens(page) for child in token.children or ())
    found = [token.attrs["href"] for token in inline if token.type == "link_open"]
    found += re.findall(r'src(?:set)?="(.+?)"', page.read_text("utf-8"))
    return [unquote(link) for link in found if ":" not in link]


def anchors(page):
    parsed = tokens(page)
    headings = (parsed[i + 1].content for i, t in enumerate(parsed) if t.type == "heading_open")
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@each_page
def test_links_lead_somewhere(page):
    def leads_somewhere(link):
        path, _, anchor = link.partition("#")
        target = page.parent / path if path else page
        return target.exists() and (not anchor or anchor in anchors(target))

    assert [link for link in links(page) if not leads_somewhere(link)] == []


@each_page
def test_commands_have_the_flags_that_a_page_gives_them(page, capsys):
    text = page.read_text("utf-8").replace("\\\n", " ")
    for command, rest in re.findall(
        r"(?:^\s*|\$ |`)skilldesk ([a-z]+)( [^`#|\n]*--[^`#|\n]*)", text, re.M
    ):
        with pytest.raises(SystemExit):
            main([command, "--help"])
        known = set(re.findall(r"--[\w-]+", capsys.readouterr().out))
        used = {word.partition("=")[0] for word in shlex.split(rest) if word.startswith("--")}
        assert used <= known, f"skilldesk {command}{rest}"


def test_the_readme_lists_every_page():
    listed = {link.partition("#")[0] for link in links(ROOT / "README.md")}
    assert {f"docs/{page.name}" for page in ROOT.glob("docs/*.md")} - listed == set()


def test_the_written_pages_stay_under_26000_words():
    words = sum(len(page.read_text("utf-8").split()) for page in PAGES if page not in GENERATED)
    assert words < 26_000


def test_the_architecture_names_only_files_that_exist():
    sources = [*ROOT.glob("*/skilldesk_*/**/*"), *ROOT.glob("vscode-extension/src/**/*")]
    named = re.findall(
        r"`([\w/]+(?:\.py|\.ts|/))`", (ROOT / "docs/architecture.md").read_text("utf-8")
    )
    gone = [
        name
        for name in named
        if not (ROOT / name).exists()
        and not any(path.as_posix().endswith(f"/{name.rstrip('/')}") for path in sources)
    ]
    assert named and gone == []
