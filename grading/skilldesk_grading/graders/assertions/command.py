"""The verdict on a `command` assertion, from how the command ended.

A checker that could not start says nothing about the agent. One that stumbled over a file which
the agent should have made does. Exit codes do not tell these apart, so the complaint is read.
"""

import posixpath
import re
from collections.abc import Awaitable, Callable

from skilldesk_grading.core.step import Checker
from skilldesk_grading.core.text import clip, one_line
from skilldesk_grading.graders.assertions.evidence import Evidence, Grade, decided, not_graded
from skilldesk_grading.sandbox.protocol import Completed
from skilldesk_schemas.formats.assertions import Command

RunCommand = Callable[[Command, Evidence], Awaitable[Grade]]

_SHOWN_BYTES = 4000
_GLANCE_CHARS = 200
_CANNOT_RUN = (126, 127)
_INSTALL = "lend it with --mount, or set --image to an image that has it"
# How bash and dash begin a complaint: the script that is speaking, and perhaps its line.
_SPEAKER = r"^(?P<by>[^:\n]+): (?:(?:eval|-c): )?(?:(?:line )?\d+: )?"
_NO_PROGRAM = re.compile(_SPEAKER + r"(?P<name>[^:/\n]+): (?:command )?not found$", re.M)
_NO_FILE = re.compile(
    _SPEAKER + r"(?P<name>[^:\n]+): "
    r"(?:No such file or directory|not found|Permission denied|Is a directory)$",
    re.M,
)
_BAD_SHELL = re.compile(_SPEAKER + r"(?:[Ss]yntax error|unexpected EOF)", re.M)
# With no traceback before it, Python is speaking of the script that it was given.
_BAD_PYTHON = re.compile(r'\A\s*File "(?P<by>[^"]+)", line \d+\n(?:.*\n){0,3}\w*Error: ')
_NO_MODULE = re.compile(
    r"(?:No module named '?|Cannot find (?:module|package) '(?![./]))(?P<name>@?[\w-]+)"
)
_PYTEST_IMPORT = re.compile(r"^E +ModuleNotFoundError: .*", re.M)  # It reports on stdout.
_NO_SUBPROCESS = re.compile(
    r"in _execute_child\n(?:.*\n){1,3}FileNotFoundError: .*: '([^/']+)'$", re.M
)
# The last frame of a traceback, where a name was never defined.
_NO_NAME = re.compile(r'^  File "(?P<by>[^"]+)", line \d+.*\n(?:    .*\n)*NameError: ', re.M)
_BORROWS_NAMES = re.compile(r"import\s+\*|\b(?:exec|eval|globals)\(")
# A script that was to be run, or a file that was to be searched.
_NOT_OPENED = re.compile(
    r"^(?:\S*python[\d.]*: can't open file '|Error: Cannot find module '(?=/)|(?:[ef]?grep|rg): )"
    r"(?P<name>[^:'\n]+)(?:'$|'?: (?:\[Errno 2\] )?No such file)",
    re.M,
)
# A prompt may name these, and still no agent is expected to write them.
_LIBRARIES = re.compile(
    r"pytest|docx|pptx|openpyxl|xlsxwriter|pypdf|PyPDF2|pdfplumber|fitz|reportlab|PIL|yaml|toml"
    r"|pandas|numpy|scipy|sklearn|matplotlib|requests|bs4|lxml|jsonschema|pydantic|flask|django"
    r"|fastapi|playwright|mypy|ruff|black|typescript|jest|vitest|eslint|react|express"
)


def grade_ending(checker: Checker, done: Completed, evidence: Evidence, root: str) -> Grade:
    """`root` is the path of the workspace in the checker's sandbox."""
    command = checker.command
    output = _output(done)
    if done.limit:
        return not_graded(f"the command {done.ending}{output}")
    ending = _Ending(checker, done, evidence, root)
    if problem := ending.problem():
        return not_graded(f"{problem}{output}")
    passed = (done.exit_code == command.exit_code) != command.negate
    # Or else an agent that wrote nothing would pass each command that is meant to fail.
    if passed and (path := ending.missing_work()):
        return decided(False, f"Could not use `{one_line(path, 80)}`{output}")
    wanted = ", as it must not" if command.negate else f", not {command.exit_code}"
    return decided(passed, f"Exited with {done.exit_code}{'' if passed else wanted}{output}")


def _output(done: Completed) -> str:
    said = "\n".join(filter(None, (done.stdout.strip(), done.stderr.strip())))
    # The reason comes last, and a terminal shows only the start of the evidence.
    last = one_line(said.rpartition("\n")[2], _GLANCE_CHARS)
    ending = f"Last line: {last}\n" if len(said) > _GLANCE_CHARS and "\n" in said else ""
    return f". {ending}Output:\n{clip(said, _SHOWN_BYTES)}" if said else ""


class _Ending:
    def __init__(self, checker: Checker, done: Completed, evidence: Evidence, root: str) -> None:
        self._checker, self._evidence, self._root = checker, evidence, root
        self._code = done.exit_code
        self._said = "\n".join([done.stderr, *_PYTEST_IMPORT.findall(done.stdout)])

    def problem(self) -> str | None:
        """Why the checker did not get to check, if it did not."""
        if self._code in _CANNOT_RUN and self._code == self._checker.command.exit_code:
            return None
        if program := self._missing_program():
            return f"the sandbox has no `{one_line(program, 80)}`; {_INSTALL}"
        if self._code == 0:
            return None
        known = self._evidence.workspace.items.keys() | self._evidence.changes.keys()
        for path in self._checker.unlisted:
            if path in self._said and path not in known:
                return f"the command needs `{path}`; add it to the assertion's `files`"
        broken = _BAD_PYTHON.match(self._said) or _BAD_SHELL.search(self._said)
        if broken and self._is_own(broken["by"]):
            return "the checker has a syntax error"
        if (found := _NO_NAME.search(self._said)) and self._defines_all(found["by"]):
            return "the checker uses a name that it does not define"
        if (found := _NO_MODULE.search(self._said)) and not self._is_asked_for(found["name"]):
            return f"the sandbox has no module `{found['name']}`; {_INSTALL}"
        if self._code in _CANNOT_RUN and not self._unrunnable_output():
            return f"the command could not start (exit code {self._code})"
        return None

    def missing_work(self) -> str | None:
        """The file of the agent's for want of which the command failed."""
        if self._code in _CANNOT_RUN:
            is_expected = self._code == self._checker.command.exit_code
            return None if is_expected else self._unrunnable_output()
        paths = (self._path(found["name"]) for found in _NOT_OPENED.finditer(self._said))
        return next(filter(self._is_output, paths), None) if self._code else None

    def _defines_all(self, speaker: str) -> bool:
        """Whether this is a script of the checker's, and takes no names from the agent's code."""
        scripts = (f.content or b"" for f in self._checker.files if f.path == self._path(speaker))
        return any(not _BORROWS_NAMES.search(text.decode(errors="replace")) for text in scripts)

    def _missing_program(self) -> str | None:
        """Whatever the exit code, which a pipe, a `!` or an `if` hides."""
        for found in _NO_PROGRAM.finditer(self._said):
            if self._code in _CANNOT_RUN or self._is_own(found["by"]):
                return found["name"]
        started = _NO_SUBPROCESS.search(self._said)
        return started[1] if started and self._code else None

    def _is_own(self, speaker: str) -> bool:
        """Whether the command itself or one of its files is speaking, and no work of the agent."""
        return speaker in ("bash", "sh", "<string>") or self._is_brought(self._path(speaker))

    def _is_brought(self, path: str) -> bool:
        return any(file.path == path for file in self._checker.files)

    def _path(self, name: str) -> str:
        return posixpath.relpath(posixpath.join(self._root, name), self._root)

    def _is_output(self, path: str) -> bool:
        """Whether this is a file of the workspace, and so the agent's to make."""
        return not (path.startswith("..") or self._is_brought(path))

    def _unrunnable_output(self) -> str | None:
        for found in _NO_FILE.finditer(self._said):
            path, by = self._path(found["name"]), posixpath.basename(found["by"])
            # These two look a bare name up on PATH, so theirs is a missing program.
            is_program = by in ("env", "xargs", "timeout") and "/" not in found["name"]
            if not is_program and self._is_output(path):
                return path
        return None

    def _is_asked_for(self, module: str) -> bool:
        """Whether a missing module is one that the agent was to write."""
        if _LIBRARIES.fullmatch(module):
            return False
        evidence = self._evidence
        named = (evidence.prompt, self._checker.command.run, *evidence.workspace.items)
        word = re.escape(module)
        return bool(re.search(rf"\b{word}\b", evidence.prompt)) or any(
            re.search(rf"\b{word}(\.py\b|/)", text) for text in named
        )
