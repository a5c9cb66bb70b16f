"""Reads a Bash script without running it: which commands it holds, and where `set -e` ends it.

tree-sitter-bash does the parsing. Nothing is expanded, so `$URL` stays `$URL`.
"""

import posixpath
import re
import shlex
from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple

import tree_sitter_bash
from tree_sitter import Language, Node, Parser

_LANGUAGE = Language(tree_sitter_bash.language())
_MAX_NESTING = 8  # Of scripts within scripts, as in `bash -c`. Each level is parsed anew.
_MAX_HEREDOC_PARSES = 200

_SHELLS = ("bash", "sh", "dash", "zsh", "ksh", "su")
# Programs that run their arguments as a command, each with its options that take a value.
_WRAPPERS = {
    "sudo": ("-u", "-g", "-h", "-p", "-C", "-D", "-T", "--user", "--group", "--chdir"),
    "env": ("-u", "-C", "--unset", "--chdir"),
    "xargs": ("-a", "-d", "-E", "-I", "-L", "-n", "-P", "-s"),
    "timeout": ("-k", "-s", "--kill-after", "--signal"),
    "time": ("-f", "-o"),
    "nice": ("-n",),
    "stdbuf": ("-i", "-o", "-e"),
    "exec": ("-a",),
    **dict.fromkeys(("command", "builtin", "nohup", "setsid", "{", "!"), ()),
}
_HEREDOC = re.compile(
    rb"""(?<!<)<<(-?)[ \t]*((?:'[^'\n]*'|"[^"\n]*"|\\.|[^\s;&|<>()'"`\\])++)"""
    rb"((?:\\.|[^\\\n])*+\n)",  # The rest of the line.
    re.DOTALL,
)
# Stands for `<<<`, which the grammar rejects after another redirection. No script uses this number.
_TEXT_INPUT = b" 250<"
_STATUS = re.compile(r"\$\?|\$\{\?\}|\$\{?PIPESTATUS")
_SET_OPTIONS = {"errexit": r" ([-+])(?:[a-z]*e|o errexit)", "pipefail": r" ([-+])\w*o pipefail"}
# Node types of the grammar: those that hold statements, and statements that run one command.
_BLOCKS = (
    *("if_statement", "elif_clause", "else_clause", "case_statement", "case_item"),
    *("for_statement", "c_style_for_statement", "while_statement", "do_group"),
)
_SIMPLE = ("command", "variable_assignment", "test_command")


class ShellCommand(NamedTuple):
    """A simple command, with quotes removed and without wrappers such as `sudo` or `env`."""

    program: str  # As written, with its folder. Empty for an assignment or a loop's list.
    arguments: tuple[str, ...] = ()
    other_words: tuple[str, ...] = ()  # Assignments, redirected files, and the wrappers.
    stdin: str = ""  # From a here-document or a here-string, or piped from `echo` or `cat`.

    @property
    def name(self) -> str:
        return posixpath.basename(self.program)


class CommandSite(NamedTuple):
    command: ShellCommand
    node: Node
    words: list[tuple[str, Node]]  # Those after the first, without and with their quotes.
    stdin: list[Node]  # Here-documents and here-strings.
    script: str | None  # What it gives a shell to run.


class EarlyExit(NamedTuple):
    line: int  # Of the command whose failure ends the script, counted from 1.
    code_so_far: str  # The script to the end of that command, without comments.


class ShellScript:
    def __init__(self, text: str) -> None:
        source = text.replace("\r\n", "\n").encode(errors="replace") + b"\n"
        self._source = _without_heredocs(source.replace(b"<<<", _TEXT_INPUT))
        self._root = _parse(self._source)

    def commands(self, depth: int = 0) -> Iterator[ShellCommand]:
        """Every command, in any branch, function or substitution, or in text given to a shell."""
        written: dict[str, str] = {}  # Files that this script fills with text, and may then run.
        for _, command, _ in _commands(self._root):
            yield command
            if command.name in ("cat", "tee") and command.stdin:
                paths = (*command.arguments, *command.other_words)
                written |= dict.fromkeys(map(posixpath.normpath, paths), command.stdin)
            elif depth < _MAX_NESTING and (inner := _script_run_by(command, written)):
                yield from ShellScript(inner).commands(depth + 1)

    def code(self, end: int | None = None) -> str:
        """The text without comments, and with continued lines joined."""
        source = bytearray(self._source)
        for node in _walk(self._root):
            if node.type == "comment":
                source[node.start_byte : node.end_byte] = b" " * (node.end_byte - node.start_byte)
        return source[:end].decode(errors="replace").replace("\\\n", " ")

    def sites(self) -> Iterator[CommandSite]:
        """Its own commands, outermost first, each with its place in `rewritten`."""
        for node, command, redirects in _commands(self._root):
            every = (*node.named_children, *redirects)
            inputs = (n for n in every if (n.text or b"").startswith(_TEXT_INPUT.strip()))
            stdin = [n for part in inputs for n in part.children_by_field_name("destination")[:1]]
            words = [(_unquoted(n), n) for n in node.children_by_field_name("argument")]
            yield CommandSite(command, node, words, stdin, _script_run_by(command, {}))

    @property
    def rewritten(self) -> bytes:
        """The text that was parsed, in which here-documents are strings."""
        return self._source

    @property
    def root(self) -> Node:
        return self._root

    def comments(self) -> list[Node]:
        return [node for node in _walk(self._root) if node.type == "comment"]

    def early_exit(self) -> EarlyExit | None:
        """The first command whose `$?` is read next, although `set -e` exits when it fails."""
        options = {"errexit"} if re.match(rb"#!\S+ +-[a-z]*e", self._source) else set()
        following = _successors(self._root)
        for node in _walk(self._root):
            if node.type == "command" and (words := _words(node))[:1] == ["set"]:
                _set_options(options, words[1:], can_enable=node in following)
            elif (
                "errexit" in options
                and (after := following.get(node))
                and _reads_status(after)
                and _exits_on_failure(node, "pipefail" in options)
            ):
                line = self._source.count(b"\n", 0, node.start_byte) + 1
                return EarlyExit(line, self.code(node.end_byte))
        return None


def after_options(words: Sequence[str], with_value: Collection[str] = ()) -> Sequence[str]:
    """The words from the first that is no option. The options in `with_value` take two words."""
    at = 0
    while at < len(words) and words[at].startswith("-"):
        at += 2 if words[at] in with_value else 1
    return words[at:]


def _parse(source: bytes) -> Node:
    return Parser(_LANGUAGE).parse(source).root_node


def _without_heredocs(source: bytes) -> bytes:
    """Rewrite each here-document as `_TEXT_INPUT` and a string, keeping the number of lines.

    The grammar misreads here-documents: it ends `<<END` at a line such as `ENDPOINT=1`, fails on
    `<<END; ls`, and misses an indented `$(...)`. So it is asked only whether a `<<` is code.
    """
    at = 0
    for _ in range(_MAX_HEREDOC_PARSES):
        if not (found := _HEREDOC.search(source, at)):
            break
        dash, written, rest_of_line = found.groups()
        delimiter = re.sub(rb"""['"\\]""", b"", written)
        closer = rb"^%s%s\n|\Z" % (rb"\t*" if dash else b"", re.escape(delimiter))
        end = re.compile(closer, re.MULTILINE).search(source, found.end())
        assert end  # `\Z` always matches.
        body = source[found.end() : end.start()]
        if delimiter == written:  # Without quotes around the delimiter, substitutions run.
            body = b'"%s"' % re.sub(rb'(?s)(\\.)|"', lambda each: each[1] or b'\\"', body)
        else:
            body = shlex.quote(body.decode()).encode()
        head = source[: found.start()] + _TEXT_INPUT + body
        rewritten = head + rest_of_line + b"\n" + source[end.end() :]
        operator = found.start() + len(_TEXT_INPUT) - 1
        node = _parse(rewritten).descendant_for_byte_range(operator, operator + 1)
        if node and node.parent and node.parent.type == "file_redirect":
            source, at = rewritten, len(head)
        else:  # It is inside a string, a comment or arithmetic.
            at = found.start() + 2
    return source


def _walk(root: Node) -> Iterator[Node]:
    """In the order of the text. Not recursive, since a script may nest deeper than Python can."""
    stack = [root]
    while stack:
        yield (node := stack.pop())
        stack += reversed(node.named_children)


def _text(node: Node) -> str:
    return (node.text or b"").decode(errors="replace")


def _unquoted(node: Node) -> str:
    text = _text(node)
    match node.type:
        case "command_name" | "concatenation":
            return "".join(map(_unquoted, node.children))
        case "variable_assignment" if value := node.child_by_field_name("value"):
            return f"{text.partition('=')[0]}={_unquoted(value)}"
        case "word":
            return re.sub(r"\\(.)", r"\1", text)
        case "raw_string":
            return text[1:-1]
        case "string":
            return re.sub(r'\\(?:\n|([$`"\\]))', r"\1", text[1:-1])
        case "ansi_c_string":
            escapes = {"n": "\n", "t": "\t"}
            return re.sub(r"\\(.)", lambda each: escapes.get(each[1], each[1]), text[2:-1])
    return text


def _words(command: Node) -> list[str]:
    nodes = command.children_by_field_name("name") + command.children_by_field_name("argument")
    return list(map(_unquoted, nodes))


def _last_command(node: Node) -> Node:
    """The grammar attaches the redirection in `a && b > file` to the list, and Bash to `b`."""
    while node.type in ("list", "pipeline", "negated_command") and node.named_children:
        node = node.named_children[-1]
    return node


def _commands(root: Node) -> Iterator[tuple[Node, ShellCommand, list[Node]]]:
    """Each with its node and its redirections."""
    redirects: dict[Node, list[Node]] = {}
    piped: set[Node] = set()
    assignments: set[Node] = set()  # Those that belong to a command.
    printed = ""  # By the command before this one.
    for node in _walk(root):
        if node.type == "redirected_statement":
            body = node.child_by_field_name("body")
            target = _last_command(body) if body else node
            redirects.setdefault(target, []).extend(node.children_by_field_name("redirect"))
        if node.type == "pipeline":
            piped.update(node.named_children[1:])
        if node.type == "command":
            assignments.update(node.named_children)
            command = _command(node, redirects.get(node, []), printed if node in piped else "")
            passed_on = command.stdin if command.name in ("cat", "tee") else ""
            is_echo = command.name in ("echo", "printf")
            printed = " ".join(after_options(command.arguments)) if is_echo else passed_on
            yield node, command, redirects.get(node, [])
        elif node in redirects:
            yield node, _command(None, redirects[node], ""), redirects[node]
        if node.type == "variable_assignment" and node not in assignments:
            yield node, ShellCommand("", other_words=(_unquoted(node),)), []
        elif node.type == "for_statement":
            listed = node.children_by_field_name("value")
            yield node, ShellCommand("", other_words=tuple(map(_unquoted, listed))), []


def _command(node: Node | None, redirects: list[Node], stdin: str) -> ShellCommand:
    words, other = _words(node) if node else [], []
    for part in (*(node.named_children if node else ()), *redirects):
        if part.type == "variable_assignment":
            other.append(_unquoted(part))
        elif part.type == "file_redirect":  # The grammar takes later arguments for more files.
            given = list(map(_unquoted, part.children_by_field_name("destination")))
            words += given[1:]
            if (part.text or b"").startswith(_TEXT_INPUT.strip()):
                stdin = "".join(given[:1])
            else:
                other += given[:1]
    inner = _unwrapped(words)
    other += words[: len(words) - len(inner)]
    return ShellCommand(inner[0] if inner else "", tuple(inner[1:]), tuple(other), stdin)


def _unwrapped(words: Sequence[str]) -> Sequence[str]:
    for _ in range(_MAX_NESTING):
        name = posixpath.basename(words[0]) if words else ""
        if name not in _WRAPPERS or (name == "command" and {"-v", "-V"} & set(words[1:2])):
            break
        rest = after_options(words[1:], _WRAPPERS[name])
        start = next((at for at, word in enumerate(rest) if not re.match(r"\w+=", word)), len(rest))
        words = rest[start + 1 if name == "timeout" else start :]  # Past its duration.
    return words


def _script_run_by(command: ShellCommand, written: dict[str, str]) -> str | None:
    arguments = command.arguments
    if command.name == "eval":
        return " ".join(arguments)
    if command.name == "trap":
        return "".join(after_options(arguments)[:1])
    path = command.program if "/" in command.program else ""
    if command.name in (*_SHELLS, "source", "."):
        for at, word in enumerate(arguments):
            if re.fullmatch(r"-[a-z]*c[a-z]*", word):
                return "".join(after_options(arguments[at + 1 :])[:1])
        operands = after_options(arguments, ("-o", "-eo", "-euo", "-euxo", "-O"))
        if not operands or "-s" in arguments:
            return command.stdin
        path = operands[0]
    return written.pop(posixpath.normpath(path), None) if path else None


def _successors(root: Node) -> dict[Node, Node | None]:
    """Each statement to which `set -e` surely applies, with the statement that runs next.

    That leaves out conditions, and functions, groups and subshells, which may serve as conditions.
    """
    found: dict[Node, Node | None] = {}
    blocks = [root]
    while blocks:
        block = blocks.pop()
        body = block.children
        kinds = [child.type for child in body]
        if opener := next((kind for kind in ("then", "do_group", ")") if kind in kinds), None):
            body = body[kinds.index(opener) :]
        body = [each for each in body if each.type not in (";", "comment")]
        for node, after in zip(body, [*body[1:], None], strict=False):
            if node.type in _BLOCKS:
                blocks.append(node)
            else:
                found[node] = None if after is None or after.type.endswith("_clause") else after
    return found


def _set_options(options: set[str], arguments: Sequence[str], can_enable: bool) -> None:
    text = " " + " ".join(arguments)
    for option, pattern in _SET_OPTIONS.items():
        for sign in re.findall(pattern, text):
            if sign == "+":
                options.discard(option)
            elif can_enable:
                options.add(option)


def _reads_status(statement: Node) -> bool:
    """Whether it reads `$?` before it runs a command of its own."""
    first_command = re.split(r"\|\||&&|[;\n]", _text(statement).replace("\\\n", " "), maxsplit=1)[0]
    return statement.type != "function_definition" and bool(_STATUS.search(first_command))


def _exits_on_failure(node: Node, pipefail: bool) -> bool:
    while node.type in ("redirected_statement", "list") and node.named_children:
        if node.type == "redirected_statement":
            node = node.named_children[0]
        elif node.children[1].type == "&&" and _only_changes_folder(node.children[0]):
            node = node.named_children[-1]
        else:  # `set -e` ignores a failure before `&&` or `||`.
            return False
    if _STATUS.search(_text(node).partition(_TEXT_INPUT.decode())[0]):
        return False
    return node.type in _SIMPLE or (node.type == "pipeline" and pipefail)


def _only_changes_folder(node: Node) -> bool:
    return all(part.strip().startswith("cd ") for part in re.split(r"&&|\|\|", _text(node)))
