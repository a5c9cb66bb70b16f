"""Lays out `--help` and usage errors. It is imported only to print one."""

import argparse
import textwrap
from collections.abc import Iterable, Mapping, Sequence
from functools import partial

from skilldesk_schemas.syntax.nodes import harmless
from skilldesk_server.cli.pages import ABOUT, EXAMPLES, GROUPS, PAGES
from skilldesk_server.lint.suggest import closest

USAGE = "skilldesk COMMAND [flags]"
_WIDTH = 79
_wrap = partial(textwrap.wrap, width=_WIDTH, break_on_hyphens=False, break_long_words=False)
# What other tools call the same job.
_OTHER_NAMES = {
    **dict.fromkeys(("test", "eval", "evals"), "run"),
    **dict.fromkeys(("new", "create"), "init"),
    "lint": "check",
    "fix": "check --fix",
    "compare": "run --compare",
}


class _Formatter(argparse.HelpFormatter):
    def _split_lines(self, text: str, width: int) -> list[str]:
        return _wrap(text, width=width)  # argparse would break a flag at its hyphen.


def overview() -> str:
    width = max(map(len, PAGES))
    groups = (
        "\n".join([f"{title}:", *(f"  {n:<{width}}  {page.summary}" for n, page in pages.items())])
        for title, pages in GROUPS.items()
    )
    return _joined(
        f"usage: {USAGE}\n       skilldesk --version",
        ABOUT,
        *groups,
        _examples(EXAMPLES),
        "`skilldesk COMMAND --help` explains a command. If you are new here, start with\n"
        "the tutorial: docs/tutorial.md in skilldesk's repository.",
    )


def help_of(parser: argparse.ArgumentParser) -> str:
    page = PAGES[parser.prog.split()[-1]]
    formatter = _Formatter(parser.prog, width=_WIDTH)
    for title, actions in sections(parser).items():
        formatter.start_section(title)
        formatter.add_arguments(actions)
        formatter.end_section()
    return _joined(
        "\n".join(_wrap(f"usage: {usage(parser)}", subsequent_indent=" " * 7)),
        "\n".join(_wrap(page.description)),
        formatter.format_help().strip("\n"),
        "\n".join(_wrap(page.exit_codes)),
        _examples(page.examples),
    )


def sections(parser: argparse.ArgumentParser) -> dict[str, list[argparse.Action]]:
    """The arguments under their titles, but for --help itself."""
    paths, flags, *groups = parser._action_groups
    found = {"arguments": paths._group_actions + flags._group_actions}
    found |= {str(group.title): group._group_actions for group in groups}
    shown = {title: [a for a in actions if a.dest != "help"] for title, actions in found.items()}
    return {title: actions for title, actions in shown.items() if actions}


def usage(parser: argparse.ArgumentParser) -> str:
    """Only what must be given, and the paths."""
    actions = [action for group in sections(parser).values() for action in group]
    named = [spelling(each) for each in actions if each.required or not each.option_strings]
    has_more = any(each.option_strings and not each.required for each in actions)
    return " ".join([parser.prog, *named, *["[flags]"] * has_more])


def spelling(action: argparse.Action) -> str:
    """As in `--trials N`, or `[PATH ...]`."""
    value = _Formatter("")._format_args(action, action.dest.upper()) if action.nargs != 0 else ""
    return " ".join([*action.option_strings, value]).strip()


def usage_error(prog: str, fault: str, usage: str) -> str:
    return f"{prog}: {harmless(fault)}\nusage: {usage}\nSee `{prog} --help`.\n"


def unknown_command(word: str) -> str:
    if word.startswith("-"):
        meant = _near(word, ("--help", "--version"))
        return _guess(f"there is no flag `{word}` before a command", meant and f"skilldesk {meant}")
    meant = _OTHER_NAMES.get(word) or _near(word, (*PAGES, "--help", "--version"))
    return _guess(f"there is no command `{word}`", meant and f"skilldesk {meant}")


def unknown_arguments(parser: argparse.ArgumentParser, words: Sequence[str]) -> str:
    flag = next((word.partition("=")[0] for word in words if word.startswith("-")), None)
    if flag is None:
        return f"`{words[0]}` was not expected here"
    flags = [action for action in parser._actions if action.option_strings]
    names = [action.option_strings[-1] for action in flags]
    values = {f"--{c}": f"{a.option_strings[-1]} {c}" for a in flags for c in a.choices or ()}
    return _guess(f"there is no flag `{flag}`", values.get(flag) or _near(flag, names))


def _near(word: str, names: Iterable[str]) -> str | None:
    """The name that it misspells, or else the only one of which it is a part."""
    names, part = list(names), word.lstrip("-")
    longer = [name for name in names if len(part) > 2 and part in name]
    return closest(word, names, 0.75) or (longer[0] if len(longer) == 1 else None)


def _guess(fault: str, meant: str | None) -> str:
    return f"{fault}; did you mean `{meant}`?" if meant else fault


def _examples(examples: Mapping[str, str]) -> str:
    lines = ["examples:" if len(examples) > 1 else "example:"]
    for purpose, command in examples.items():
        lines += [f"# {purpose}", *command.splitlines()]
    return "\n  ".join(lines)


def _joined(*paragraphs: str) -> str:
    return "\n\n".join(filter(None, paragraphs)) + "\n"
