"""Tells the text that a Bash script only prints, saves or looks for from the code that it runs.

What may be run counts as code: `bash <<EOF`, `psql -c '...'`, or text piped into another program.
"""

import posixpath
import re
from collections.abc import Collection, Iterator
from functools import lru_cache
from typing import NamedTuple

from tree_sitter import Node

from skilldesk_schemas.syntax.shell import CommandSite, ShellScript, after_options

_MAX_NESTING = 8
_PRINTERS, _COPIERS = ("echo", "printf"), ("cat", "tee")
_SEARCHERS = ("grep", "egrep", "fgrep", "rg")
# These run nothing of a file that they are given, or of their input.
_PASSIVE = {
    *(*_PRINTERS, *_COPIERS, *_SEARCHERS),
    *("head", "tail", "wc", "sort", "ls", "stat", "diff", "chmod", "rm", "git", "gh", "shellcheck"),
}
_MESSAGE_OPTIONS = {"git": r"-a?m|--message|--grep", "gh": r"-[bt]|--body|--title|--notes"}
_DOCUMENT = re.compile(
    r".*\.(md|mdx|markdown|rst|adoc|html|log|csv)|null|stderr|\d+", re.IGNORECASE
)
_SUBSTITUTIONS = ("command_substitution", "process_substitution")
_EXPANSIONS = (*_SUBSTITUTIONS, "expansion", "simple_expansion")


class Split(NamedTuple):
    code: str  # The script without that text.
    text: str  # Its pieces, one to a line.


@lru_cache(maxsize=4)  # Each assertion asks about the same commands.
def names_used(scripts: tuple[str, ...]) -> frozenset[str]:
    """The last part of each word that may name a file which these scripts run."""
    return frozenset(
        posixpath.basename(word)
        for script in scripts
        for command in ShellScript(script).commands()
        if command.name not in _PASSIVE
        for word in (command.program, *command.arguments, *command.other_words)
    )


def split_text(text: str, used: Collection[str], depth: int = 0) -> Split:
    """`used` is from `names_used`: text that is saved under such a name is code."""
    script = ShellScript(text)
    sites, data, inner = list(script.sites()), set(script.comments()), dict[Node, Split]()
    saves_code = any(name in used for site in sites for name in _files_written(site))
    around, in_data = _surroundings(script.root), set[Node]()
    piped_on = {around[site.node][1] for site in sites if site.command.name not in _PASSIVE}
    for site in sites:
        words, (holder, pipeline) = _messages(site), around[site.node]
        # `eval "$(...)"` uses the output, and `git commit -m "$(...)"` does not.
        is_used = (holder and holder not in in_data) or (pipeline and pipeline in piped_on)
        words += [] if saves_code or is_used else _printed(site)
        data.update(words)
        if not is_used:
            in_data.update(part for word in words for part in (word, *word.named_children))
        if site.script and depth < _MAX_NESTING and not (holder or pipeline):
            given = [node for word, node in site.words if word == site.script] or site.stdin
            inner |= {node: split_text(site.script, used, depth + 1) for node in given[:1]}
    return _cut(script.rewritten, data, inner)


def _cut(source: bytes, data: set[Node], inner: dict[Node, Split]) -> Split:
    spans: list[tuple[int, int]] = []
    for start, end in sorted(span for node in data for span in _literal(node) if span[0] < span[1]):
        if spans and not source[spans[-1][1] : start].strip(b" \t"):  # As in `echo git push`.
            start = spans.pop()[0]
        spans.append((start, end))
    edits = [(start, end, "") for start, end in spans]
    edits += [(node.start_byte, node.end_byte, split.code) for node, split in inner.items()]
    code, pieces, at = [], [split.text for split in inner.values()], 0
    for start, end, kept in sorted(edits):
        if start >= at:
            code += [source[at:start].decode(errors="replace"), kept or "''"]
            pieces += [] if kept else [source[start:end].decode(errors="replace")]
            at = end
    return Split("".join([*code, source[at:].decode(errors="replace")]), "\n".join(pieces))


def _literal(word: Node) -> Iterator[tuple[int, int]]:
    """The stretches of a word between its expansions."""
    at, pending = word.start_byte, [word]
    while pending:
        if (node := pending.pop()).type in _EXPANSIONS:
            yield at, node.start_byte
            at = node.end_byte
        else:
            pending += reversed(node.named_children)
    yield at, word.end_byte


def _surroundings(root: Node) -> dict[Node, tuple[Node | None, Node | None]]:
    """Each node's nearest substitution and outermost pipeline. `parent` is slow in a deep tree."""
    found: dict[Node, tuple[Node | None, Node | None]] = {root: (None, None)}
    pending = [root]
    while pending:
        holder, pipeline = found[node := pending.pop()]
        holder = node if node.type in _SUBSTITUTIONS else holder
        pipeline = pipeline or (node if node.type == "pipeline" else None)
        found |= dict.fromkeys(node.named_children, (holder, pipeline))
        pending += node.named_children
    return found


def _files_written(site: CommandSite) -> list[str]:
    command = site.command
    paths = (*command.other_words, *(command.arguments if command.name == "tee" else ()))
    names = map(posixpath.basename, paths if command.name in (*_PASSIVE, "") else ())
    return [name for name in names if not _DOCUMENT.fullmatch(name)]


def _printed(site: CommandSite) -> list[Node]:
    if site.command.name in _PRINTERS:
        return [node for _, node in site.words[len(site.words) - len(site.command.arguments) :]]
    return site.stdin if site.command.name in _COPIERS else []


def _messages(site: CommandSite) -> list[Node]:
    """A commit's message, a pull request's text, or what a search looks for."""
    command = site.command
    if command.name in _SEARCHERS and "-f" not in command.arguments:
        pattern = after_options(command.arguments)[:1]
        return [node for word, node in site.words if word in pattern][:1]
    if not (options := _MESSAGE_OPTIONS.get(command.name)):
        return []
    pairs = zip(site.words, site.words[1:], strict=False)
    found = [node for (option, _), (_, node) in pairs if re.fullmatch(options, option)]
    reads_one = {"-F", "--file", "--body-file"} & {*command.arguments}
    return found + (site.stdin if reads_one else [])
