"""What keeps a script from starting: its line ends, and its `#!` line."""

import posixpath
import re
from collections.abc import Iterator
from pathlib import Path

from skilldesk_schemas.syntax.lines import line_at, newline_of
from skilldesk_schemas.syntax.nodes import Edit, Fix, Span, replace, shown
from skilldesk_schemas.syntax.patterns import lazy
from skilldesk_server.lint.finding import Severity
from skilldesk_server.lint.rule import Hit, LintFile, rule
from skilldesk_server.lint.suggest import closest

_SHELLS = ("bash", "sh", "dash", "zsh", "ksh")
_PROGRAMS = (*_SHELLS, "python3", "python", "node", "ruby", "perl", "deno")
_BY_SUFFIX = {".py": "python", ".sh": "bash", ".bash": "bash", ".zsh": "zsh", ".ksh": "ksh"}
_FOLDERS = ("/bin", "/usr/bin", "/usr/local/bin", "/sbin", "/usr/sbin", "/usr/local/sbin")
_ENV = "/usr/bin/env"
_LINE = lazy(r"#![ \t]*+(?P<path>\S*+)[ \t]*+(?P<arguments>[^\r\n]*+)")
# One that only blank lines and comments come before, or whose first characters are wrong.
_MEANT = lazy(r"(?:[ \t]*+(?:#.*+|\r)?\n)*?[ \t]*+(?P<mark>#!|# !|!#|[#!](?=/)) ?/(?:usr/)?bin/\w")
_PERSONAL = lazy(
    r"~|[A-Za-z]:[\\/]|/(?:Users|home|root|opt/homebrew|usr/local/Cellar)/"
    r"|.*/(?:\.venv|\.pyenv|\.nvm|(?:ana|mini)conda\d?|miniforge\d?)/"
)
_PLACEHOLDER = lazy(r"[{<@%]")


def has_crlf(text: str) -> bool:
    return text.partition("\n")[0].endswith("\r")


def has_only_cr(text: str) -> bool:
    """Whether CR alone ends its lines. Among other line ends it is data, as in a progress bar."""
    body = text.removesuffix("\n").removesuffix("\r") if text.endswith("\n") else text
    return "\r" in body and "\n" not in body


def interpreter(path: Path, text: str) -> str:
    """The name of the program that runs the script, by its `#!` line or else by its extension."""
    if not (line := _LINE.match(text)):
        return _BY_SUFFIX.get(path.suffix, "")
    words = (line["path"], *line["arguments"].split())
    names = (posixpath.basename(word) for word in words if word[:1] != "-" and "=" not in word)
    name = next((name for name in names if name != "env"), "")
    return "python" if name in ("uv", "pipx") else name


@rule("script-line-ends", Severity.WARNING)
def script_line_ends(file: LintFile[object]) -> Iterator[Hit]:
    """A shell script, or a script with a `#!` line, has CRLF or CR line ends.

    A shell takes the carriage return for part of the line's last word, and `#!/bin/sh` followed by
    one names no program. Save the script with LF, and keep Git from changing that with
    `*.sh text eol=lf` in `.gitattributes`.
    """
    text = file.text
    is_cr = has_only_cr(text)
    ends = list(re.finditer(r"\r\n?" if is_cr else "\r\n", text))
    if not ends:
        return
    if interpreter(file.path, text) in _SHELLS:
        effect = "break a shell"
    elif text.startswith("#!") and (is_cr or has_crlf(text)):
        effect = "make its `#!` line name no program"
    else:
        return
    edits = tuple(Edit(Span(*found.span()), "\n") for found in ends)
    # Where only some lines have it, it may be data, as in a here-document.
    is_one_line = is_cr and text.endswith("\n")
    fix = Fix("Use LF line ends", edits, safe=len(edits) >= text.count("\n") and not is_one_line)
    message = f"This script has {'CR' if is_cr else 'CRLF'} line ends, which {effect}"
    yield Hit(line_at(text, ends[0].start()), f"{message}. Save it with LF", fix)


@rule("shebang", Severity.WARNING)
def shebang(file: LintFile[object]) -> Iterator[Hit]:
    """The `#!` line, which names a script's interpreter, will not work on another machine.

    It is not the very first thing in the file, is misspelt, or names a relative path or one of
    your own machine. On Linux, `env` takes several words only after `-S`. Write
    `#!/usr/bin/env python3`, or `#!/usr/bin/env -S uv run --script`.
    """
    text = file.text
    if file.bom and (text.startswith("#!") or interpreter(file.path, text) in _SHELLS):
        yield Hit(Span(0, 0), "A byte order mark spoils the first line. Save the file without BOM")
    if line := _LINE.match(text):
        if not _PLACEHOLDER.search(line[0]) and (hit := _wrong_program(line)):
            yield hit
    elif meant := _MEANT.match(text, 0, 2000):
        start, end = meant.start("mark"), line_at(text, meant.end()).end
        written, comments = f"#!{text[meant.end('mark') : end]}", text[:start].strip()
        if meant["mark"] == "#!":
            message = "A `#!` line counts only at the very start of the file"
        elif comments:
            return  # It is one more comment, such as an example of use.
        else:
            message = "This line must begin with `#!` to name the interpreter"
        # Unsafe below comments, since it may have been put out of use.
        whole = f"{written}{newline_of(text)}{comments}".rstrip()
        fix = replace(f"Begin with `{shown(written)}`", 0, end, whole, safe=not comments)
        yield Hit(Span(start, end), message, fix)


def _wrong_program(line: re.Match[str]) -> Hit | None:
    path, arguments, span = line["path"], line["arguments"].rstrip(), Span(*line.span("path"))
    folder, name = posixpath.split(path.replace("\\", "/"))
    if not name or (name == "env" and not arguments):
        return Hit(Span(*line.span()), f"This names no interpreter, as `#!{_ENV} bash` does")
    if path == _ENV:
        return _wrong_arguments(arguments, line.start("arguments"))
    program = _misspelt(name)
    meant = f"{_ENV} {'-S ' * bool(arguments)}{program or name.removesuffix('.exe')}"
    if name == "env" or (arguments and sorted(name) == sorted("env")):
        why, meant = "is not where every system has `env`", _ENV
    elif _PERSONAL.match(path):
        why = "is on your machine only"
    elif not path.startswith("/"):
        why = "is not an absolute path"
    elif program or (folder not in _FOLDERS and closest(folder, _FOLDERS, 0.85)):
        why = "looks misspelt"
    else:
        return None
    # Unsafe: the program that `PATH` gives may be another version, with other packages.
    fix = replace(f"Change to `{shown(meant)}`", *span, meant, safe=False)
    return Hit(span, f"`{shown(path)}` {why}; write `{shown(meant)}`", fix)


def _wrong_arguments(arguments: str, start: int) -> Hit | None:
    program, *more = arguments.split()
    span = Span(start, start + len(program))
    if more and not re.match(r"-\w*S|--split-string", program):
        message = f"Linux looks for one program named `{shown(arguments)}`; put `-S` before it"
        fix = replace("Add `-S`", start, start, "-S ")
        return Hit(Span(start, start + len(arguments)), message, fix)
    if meant := _misspelt(program):
        fix = replace(f"Change to `{meant}`", *span, meant, safe=False)
        return Hit(span, f"`{shown(program)}` looks misspelt; did you mean `{meant}`?", fix)
    return None


def _misspelt(name: str) -> str | None:
    """The interpreter that has these letters in another order, or Python but for a slip."""
    # Many real names are one letter from another, such as `ash`, `rbash`, `ipython` and `pythonw`.
    if name in _PROGRAMS or re.fullmatch(r"[a-z]*[pjc]ython(?:[w\d-].*)?", name):
        return None
    swapped = (each for each in _PROGRAMS if sorted(each) == sorted(name.lower()))
    return next(swapped, None) or closest(name, ("python3", "python"))
