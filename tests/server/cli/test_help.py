import re
import shlex

import pytest

from docs.generate import GENERATED, ROOT
from skilldesk_server.cli.help import sections
from skilldesk_server.cli.main import COMMANDS, command_parser, main
from skilldesk_server.cli.pages import EXAMPLES, PAGES
from skilldesk_server.lsp.settings import TYPES

# A term of ours, and the words that must come with it in any help that uses it.
EXPLAINED = {
    r"\barms?\b": "side of a comparison",
    r"\barc\b|\brivals?\b": "(never needed)",
    r"\bsrc\b": "as written|`run --condition`",
    r"Harbor": "another test runner|a program that runs agents",
    r"\boracle\b": "own solution",
    r"SkillShift": "benchmark",
    r"\bverifier\b": "a script that scores",
    r"\btrials?\b": "[Aa]ttempt",
    r"\bjudge\b": "model that grades",
    r"\bclients?\b": "agent program",
}


@pytest.fixture
def say(capsys):
    def say(*words):
        try:
            code = main(words)
        except SystemExit as ending:
            code = ending.code
        return code, *capsys.readouterr()

    return say


def test_the_overview_lists_every_command_with_the_everyday_ones_first(say):
    code, out, _ = say("--help")
    listed = re.findall(r"(?m)^  ([a-z]+)  ", out)
    assert (code, listed[:3]) == (0, ["init", "check", "run"])
    assert sorted(listed) == sorted(COMMANDS)
    assert "docs/tutorial.md" in out
    assert say() == (2, "", out)


@pytest.mark.parametrize("command", ["", *COMMANDS])
def test_a_help_fits_a_terminal_and_explains_its_terms(command, say):
    code, out, _ = say(*command.split(), "--help")
    assert code == 0 and len(out.split("\n\n")[0].splitlines()) <= 2
    prose, _ = re.split(r"\nexamples?:\n", out)
    assert max(map(len, prose.splitlines())) < 80
    text = " ".join(out.split())
    bare = [
        t for t, words in EXPLAINED.items() if re.search(t, text) and not re.search(words, text)
    ]
    assert not bare


@pytest.mark.parametrize("command", COMMANDS)
def test_every_argument_has_help_and_no_group_is_of_one_flag(command):
    for title, actions in sections(command_parser(command)).items():
        assert all(action.help for action in actions)
        assert len(actions) > 1 or title == "arguments"


@pytest.mark.parametrize("examples", [EXAMPLES, *(page.examples for page in PAGES.values())])
def test_every_example_parses(examples):
    for example in examples.values():
        [line] = (line for line in example.splitlines() if line.startswith("skilldesk "))
        _, command, *words = shlex.split(line.partition(" > ")[0])
        assert command_parser(command).parse_args(words).command == command


@pytest.mark.parametrize(
    ("words", "said"),
    [
        ("chekc .", "there is no command `chekc`; did you mean `skilldesk check`?"),
        ("test", "there is no command `test`; did you mean `skilldesk run`?"),
        ("help", "there is no command `help`; did you mean `skilldesk --help`?"),
        ("zebra", "there is no command `zebra`"),
        ("--verison", "did you mean `skilldesk --version`?"),
        ("--json run", "there is no flag `--json` before a command"),
        ("run --trails 3", "there is no flag `--trails`; did you mean `--trials`?"),
        ("run x --modle=m", "there is no flag `--modle`; did you mean `--model`?"),
        ("run --until", "did you mean `--until-decided`?"),
        ("check --json", "did you mean `--format json`?"),
        ("check --zebra", "there is no flag `--zebra`"),
        ("check --\x1b[2J", "[2J`"),
        ("doctor now", "`now` was not expected here"),
        ("run --trials 0", "`0` is not a whole number above 0"),
        ("report", "required: RUN"),
    ],
)
def test_a_usage_error_is_short_and_suggests_the_near_name(words, said, say):
    code, out, err = say(*words.split())
    first, usage, last = err.splitlines()
    prog = first.partition(":")[0]
    assert (code, out, last) == (2, "", f"See `{prog} --help`.")
    assert usage.startswith(f"usage: {prog} ")
    assert first.endswith(said) and first.isprintable()


@pytest.mark.parametrize("file", GENERATED)
def test_the_generated_pages_are_current(file):
    assert (ROOT / "docs" / file).read_text("utf-8") == GENERATED[file](), "run `make docs`"


def test_the_reference_has_every_flag_and_setting():
    text = GENERATED["cli.md"]()
    for command in COMMANDS:
        section = text.split(f"\n## skilldesk {command}\n")[1].split("\n## ")[0]
        flags = set(re.findall(r"--[a-z-]+", command_parser(command).format_help()))
        assert flags <= set(re.findall(r"--[a-z-]+", section)), command
    assert all(f"\n| `{name}` |" in text for name in TYPES)


def test_the_reference_has_every_variable_that_the_code_reads_by_name():
    reads = re.compile(r"""os\.(?:environ\.get|getenv)\(\s*"(\w+)\"""")
    sources = (
        path for top in ("schemas", "grading", "server") for path in ROOT.glob(f"{top}/**/*.py")
    )
    names = {name for path in sources for name in reads.findall(path.read_text("utf-8"))}
    text = GENERATED["cli.md"]().partition("## Environment variables")[2]
    assert {name for name in names if f"`{name}" not in text} == {"PATH", "GIT_CONFIG_COUNT"}
