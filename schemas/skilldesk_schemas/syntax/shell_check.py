"""Finds the first syntax error in a Bash script, as `bash -n` would, without starting a program.

Not with tree-sitter-bash: it refuses valid scripts, accepts a stray `fi`, and gives no message.
Where shells differ, or an option decides, this accepts the text.
"""

import re
from contextlib import suppress
from typing import NamedTuple, NoReturn

from skilldesk_schemas.syntax.nodes import Problem, Span, shown, syntax

_TOKEN = re.compile(
    r"(?:[ \t]|\\\n)*+(?:#.*)?(?:(?P<operator>\n|;;&?|;&?|&&|\|[|&]?|&(?!>)|[()]|\Z)"
    r"|(?P<redirect>&>>?|(?:\d+|\{\w+\})?(?:<<[<-]?|[<>]&|<>|>[>|]|[<>](?!\())))?"
)
# Each of these matches what opens a nested part of a word, or else what ends the word.
_NESTED = r"\\.|`|\$\$|\$[({\[]"
_IN_STRING = re.compile(rf'{_NESTED}|"', re.DOTALL)
_QUOTED = rf"""{_NESTED}|\$?'|\""""
_IN_WORD = re.compile(rf"{_QUOTED}|[<>?*+@!=]\(|[ \t\n;&|<>()]|\Z", re.DOTALL)
_IN_BRACKETS = {
    "}": re.compile(rf"{_QUOTED}|\}}", re.DOTALL),
    ")": re.compile(rf"{_QUOTED}|[()]", re.DOTALL),
    "]": re.compile(rf"{_QUOTED}|[\[\]]", re.DOTALL),
}
_REST_OF_QUOTE = {
    "'": re.compile(r"[^']*+'"),
    "$'": re.compile(r"(?:[^'\\]++|\\.)*+'", re.DOTALL),
    "`": re.compile(r"(?:[^`\\]++|\\.)*+`", re.DOTALL),
}
# `a[i + 1]=x` is one word.
_ELEMENT = re.compile(r"\w*+\[(?=(?:[^\[\]\n]|\[[^\[\]\n]{0,80}\]){0,200}+\]\+?=)")
_ARRAY = re.compile(r"\w+(?:\[.*\])?\+?=\(")
_CLOSERS = frozenset(
    ("", "then", "elif", "else", "fi", "do", "done", "esac", "}", ")", ";;", ";&", ";;&")
)
_COMPOUND = frozenset(("if", "while", "until", "for", "select", "case", "{", "(", "[["))


class _Token(NamedTuple):
    text: str  # Empty at the end of the script.
    start: int
    kind: str | None = None  # "operator" or "redirect". None for a word.


class _Stop(Exception):
    def __init__(self, problem: Problem | None = None) -> None:
        self.problem = problem


def shell_problem(text: str) -> Problem | None:
    """`text` has LF line ends."""
    if "expand_aliases" in text:  # An alias may stand for any syntax.
        return None
    try:
        with suppress(RecursionError):
            _Parser(text).script()
    except _Stop as stop:
        return stop.problem
    return None


class _Parser:
    def __init__(self, text: str) -> None:
        self._text, self._at = text, 0
        self._token = _Token("\n", 0, "operator")
        self._heredocs: list[tuple[_Token, bool]] = []  # Delimiters, and whether tabs may lead.
        self._runaway: _Token | None = None  # A quote that seems closed by the next one's opening.
        self._subshells: set[int] = set()  # Each `((` that proved to be no arithmetic.

    def script(self) -> None:
        self._commands(is_top=True)
        if self._token.text:
            self._unexpected()

    def _commands(self, is_top: bool = False) -> bool:
        """Read up to a closing word, and say whether there was a command."""
        found = False
        while self._skip_lines() not in _CLOSERS:
            start, found = self._token.start, True
            self._command()
            while self._token.text in ("&&", "||", "|", "|&"):
                joint = self._take()
                if self._skip_lines() in _CLOSERS:
                    self._fail(joint, f"No command follows this `{joint.text}`. Add or remove one")
                self._command()
            # A shell never reads what follows, which may be an archive or another language.
            if is_top and re.match(r"exit\b|exec +[^\d\s<>&{]", self._text[start : start + 9]):
                raise _Stop
            if self._token.text in (";", "&"):
                self._take()
            elif self._token.text != "\n" and self._token.text not in _CLOSERS:
                self._unexpected()
        return found

    def _command(self) -> None:
        while self._token.text in ("!", "time", "coproc"):
            self._take()
            if self._token.text == "-p":
                self._take()
            if self._token.text in ("", "\n", ";"):
                return
        if self._token.text in _COMPOUND:
            self._compound()
            while self._token.kind == "redirect":
                self._redirect()
        elif self._token.text == "function":
            keyword = self._take()
            self._take()
            self._function(keyword)
        elif self._token.kind == "operator":
            self._unexpected()
        else:
            self._simple()

    def _simple(self) -> None:
        first, count = self._token, 0
        is_coprocess = self._text.endswith("coproc ", 0, first.start)
        while self._token.kind != "operator":
            if is_coprocess and self._token.text in _COMPOUND:
                self._command()
            elif self._token.kind:
                self._redirect()
            else:
                self._take()
            count += 1
        if count == 1 and self._token.text == "(" and self._are_parentheses_empty():
            self._function(first)

    def _are_parentheses_empty(self) -> bool:
        return self._text[self._at : self._at + 80].lstrip(" \t").startswith(")")

    def _function(self, name: _Token) -> None:
        if self._token.text == "(" and self._are_parentheses_empty():
            self._take()
            self._take()
        if self._skip_lines() not in _COMPOUND:
            self._fail(name, "This function has no body. Put `{`, a space and its commands next")
        self._command()

    def _redirect(self) -> None:
        operator = self._take()
        if self._token.kind and not self._token.text[:1].isdigit():
            self._fail(operator, f"No file follows this `{operator.text}`. Name one, or quote it")
        if operator.text.lstrip("0123456789") in ("<<", "<<-"):
            self._heredocs.append((self._token, operator.text.endswith("-")))
        if not self._token.kind:
            self._take()

    def _compound(self) -> None:
        opener = self._token
        if opener.text == "(" and self._arithmetic(opener.start):
            self._take()
        elif opener.text == "[[":
            self._test(opener)
        elif self._take().text == "if":
            self._block(opener, "then")
            while (last := self._block(opener, "fi", "elif", "else")).text == "elif":
                self._block(last, "then")
            if last.text == "else":
                self._block(opener, "fi")
        elif opener.text in ("while", "until"):
            self._block(opener, "do")
            self._block(opener, "done")
        elif opener.text in ("for", "select"):
            self._for(opener)
        elif opener.text == "case":
            self._case(opener)
        else:
            self._block(opener, "}" if opener.text == "{" else ")")

    def _block(self, opener: _Token, *closers: str) -> _Token:
        if not self._commands() and self._token.text in closers:
            message = f"No command comes before this `{self._token.text}`. Write `:` to do nothing"
            self._fail(self._token, message)
        return self._expect(opener, *closers)

    def _for(self, opener: _Token) -> None:
        if self._token.text == "(":
            self._brackets(self._token, ")")
        self._take()
        if self._skip_lines() == "in":
            while not self._token.kind:
                self._take()
        if self._token.text == ";":
            self._take()
        self._skip_lines()
        self._block(opener, "done" if self._expect(opener, "do", "{").text == "do" else "}")

    def _case(self, opener: _Token) -> None:
        self._take()
        self._skip_lines()
        self._expect(opener, "in")
        while self._skip_lines() not in _CLOSERS - {"then", "elif", "else", "fi", "do", "done"}:
            while not self._token.kind or self._token.text in ("(", "|"):
                self._take()
            if self._token.text != ")":
                self._unclosed(opener, "esac")
            self._take()
            self._commands()
            if not self._token.text.startswith(";"):
                break
            self._take()
        if self._token.text == ")":
            self._fail(self._token, "The branch before this pattern does not end. Add `;;` to it")
        self._expect(opener, "esac")

    def _test(self, opener: _Token) -> None:
        while self._token.text != "]]":
            if self._token.text in ("", ";"):
                self._fail(opener, "This `[[` has no `]]`. Add it, with a space before it")
            if self._token.text == "=~":
                self._at = self._word(self._at + 1, is_pattern=True)
            self._take()
        self._take()

    def _arithmetic(self, start: int) -> bool:
        """Read past `((...))`. Two subshells may open in the same way."""
        if not self._text.startswith("((", start) or start in self._subshells:
            return False
        before, self._at = self._at, start + 2
        self._brackets(_Token("((", start), ")")
        if self._text.startswith(")", self._at):
            self._at += 1
            return True
        self._at = before
        self._subshells.add(start)
        return False

    def _skip_lines(self) -> str:
        while self._token.text == "\n":
            self._take()
        return self._token.text

    def _take(self) -> _Token:
        """Return the current token, and read the next."""
        taken, found = self._token, _TOKEN.match(self._text, self._at)
        assert found  # Every part is optional.
        if kind := found.lastgroup:
            self._token, self._at = _Token(found[kind], found.start(kind), kind), found.end()
            while self._heredocs and found[kind] in ("\n", ""):
                self._heredoc(*self._heredocs.pop(0))
        else:
            self._at = self._word(found.end())
            self._token = _Token(self._text[found.end() : self._at], found.end())
        return taken

    def _heredoc(self, delimiter: _Token, has_tabs: bool) -> None:
        word = re.sub(r"""['"]|\\(.)""", r"\1", delimiter.text)
        closer = "^" + "\t*" * has_tabs + re.escape(word) + r"(?:$|(?=\)))"
        if not (end := re.compile(closer, re.MULTILINE).search(self._text, self._at)):
            message = f"This here-document never ends. Put `{shown(word)}` alone on a line"
            self._fail(delimiter, f"{message}, with no space around it")
        self._at = end.end()

    def _word(self, start: int, is_pattern: bool = False) -> int:
        """Where it ends. In the pattern after `=~`, `|` and parentheses belong to the word."""
        self._at = start
        if element := _ELEMENT.match(self._text, start):
            self._at = element.end()
            self._brackets(_Token("[", self._at - 1), "]")
        while True:
            found = _IN_WORD.search(self._text, self._at)
            assert found  # `\Z` always matches.
            part, self._at = _Token(found[0], found.start()), found.end()
            if is_pattern and part.text in ("(", "=(", "|"):
                if part.text != "|":
                    self._brackets(part, ")")
            elif part.text == "=(":
                if not _ARRAY.fullmatch(self._text, start, self._at):
                    return part.start + 1
                self._array(_Token("(", part.start + 1))
            elif len(part.text) < 2 and part.text not in ("'", '"', "`"):
                return part.start
            else:
                self._nested(part)

    def _nested(self, part: _Token) -> None:
        if part.text in _REST_OF_QUOTE or part.text == '"':
            self._quote(part)
        elif part.text in ("$(", "<(", ">("):
            if not self._arithmetic(part.start + 1):
                self._substitution(part)
        elif part.text[0] != "\\" and part.text != "$$":
            self._brackets(part, {"(": ")", "[": "]", "{": "}"}[part.text[-1]])

    def _quote(self, opener: _Token) -> None:
        if opener.text == '"':
            while (found := _IN_STRING.search(self._text, self._at)) and found[0] != '"':
                self._at = found.end()
                self._nested(_Token(found[0], found.start()))
        else:
            found = _REST_OF_QUOTE[opener.text].match(self._text, self._at)
        if not found:
            self._unclosed(opener, opener.text[-1])
        self._at = found.end()
        is_glued = self._text[self._at : self._at + 1] not in " \t\n;&|<>)'\"\\`"
        if is_glued and not self._runaway and "\n" in self._text[opener.start : self._at]:
            self._runaway = opener

    def _brackets(self, opener: _Token, closer: str) -> None:
        while found := _IN_BRACKETS[closer].search(self._text, self._at):
            self._at = found.end()
            if found[0] == closer:
                return
            self._nested(_Token(found[0], found.start()))
        self._unclosed(opener, closer)

    def _substitution(self, opener: _Token) -> None:
        outer, self._heredocs = (self._token, self._heredocs), []
        self._take()
        self._commands()
        if self._token.text != ")":
            self._unclosed(opener, ")")
        self._token, self._heredocs = outer[0], outer[1] + self._heredocs

    def _array(self, opener: _Token) -> None:
        outer = self._token
        self._take()
        while not self._token.kind or self._token.text == "\n":
            self._take()
        if self._token.text != ")":
            self._unclosed(opener, ")")
        self._token = outer

    def _expect(self, opener: _Token, *words: str) -> _Token:
        if self._token.text not in words:
            self._unclosed(opener, words[0])
        return self._take()

    def _unclosed(self, opener: _Token, closer: str) -> NoReturn:
        if opener.text[-1] in "'\"`":
            self._fail(opener, "This quote is never closed. Close it, or put `\\` before it")
        where = ""
        if self._token.text and self._token.start > opener.start:
            where = f" by line {self._line(self._token)}"
        self._fail(opener, f"This `{opener.text}` has no `{closer}`{where}. Add it")

    def _unexpected(self) -> NoReturn:
        text = shown(self._token.text)
        why = "nothing is open that it belongs to" if text in _CLOSERS else "quote it if it is text"
        self._fail(self._token, f"The shell does not expect `{text}` here; {why}")

    def _line(self, token: _Token) -> int:
        return self._text.count("\n", 0, token.start) + 1

    def _fail(self, token: _Token, message: str) -> NoReturn:
        if self._runaway and self._runaway.start < token.start:
            message = f"The shell cannot read line {self._line(token)}, probably since this quote"
            token, message = self._runaway, f"{message} is not closed where it should be"
        raise _Stop(syntax(Span(token.start, token.start + len(token.text)), message))
