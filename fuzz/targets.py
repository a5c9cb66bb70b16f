"""Each target takes any text and raises only when a reader breaks its promise."""

import ast
import contextlib
import json
import tomllib
import warnings
from collections.abc import Callable
from typing import Any, NamedTuple

from skilldesk_grading.agents.custom.actions import parse_actions
from skilldesk_grading.core.calls import BadAction
from skilldesk_grading.core.sandbox import File, TaskImage
from skilldesk_grading.sandbox.bubblewrap import not_applied
from skilldesk_schemas.formats.skill import read_skill
from skilldesk_schemas.syntax.json_reader import read_json
from skilldesk_schemas.syntax.markdown import Markdown
from skilldesk_schemas.syntax.nodes import Node, Parsed, Span
from skilldesk_schemas.syntax.toml_reader import read_toml
from skilldesk_schemas.syntax.yaml_reader import read_yaml


class Target(NamedTuple):
    check: Callable[[str], None]
    seeds: tuple[str, ...]


def _inside(span: Span, text: str) -> None:
    assert 0 <= span.start <= span.end <= len(text), f"{span} is not in the text"


def _sound(parsed: Parsed, text: str) -> None:
    """Every place that an editor would underline or edit exists."""
    waiting: list[Node] = [parsed.root] if parsed.root else []
    while waiting:
        node = waiting.pop()
        for span in (node.span, *(entry.key_span for entry in node.entries)):
            _inside(span, text)
        waiting += [*node.items, *(entry.node for entry in node.entries)]
    for problem in parsed.problems:
        _inside(problem.span, text)
        for edit in problem.fix.edits if problem.fix else ():
            _inside(edit.span, text)


def _agrees(parsed: Parsed, text: str, reference: Callable[[str], Any]) -> None:
    _sound(parsed, text)
    if text.strip() and not parsed.problems:
        assert parsed.root is not None
        ours, theirs = parsed.root.plain(), reference(text)
        assert ours == theirs or repr(ours) == repr(theirs), (ours, theirs)  # NaN is not itself.


def _json(text: str) -> None:
    _agrees(read_json(text), text, json.loads)


def _toml(text: str) -> None:
    _agrees(read_toml(text), text, tomllib.loads)


def _yaml(text: str) -> None:
    _sound(read_yaml(text, Span(0, len(text))), text)
    read_skill(f"---\n{text}\n---\n")


def _markdown(text: str) -> None:
    document = Markdown(text, 0)
    for name in dir(document):  # Its parts are parsed on first use.
        part = None if name.startswith("_") else getattr(document, name)
        for item in part if isinstance(part, list | tuple) else ():
            if isinstance(span := getattr(item, "span", item), Span):
                _inside(span, text)


def _dockerfile(text: str) -> None:
    context = File("Dockerfile", text.encode()), File("data", None), File("data/a.txt", b"a")
    not_applied(TaskImage(context=context))


def _actions(text: str) -> None:
    """Where Python reads the same calls, it reads the same strings."""
    with contextlib.suppress(BadAction):
        ours = [value for action in parse_actions(text) for value in action.arguments.values()]
        with contextlib.suppress(SyntaxError, ValueError), warnings.catch_warnings(action="ignore"):
            found = [node for node in ast.walk(ast.parse(text)) if isinstance(node, ast.Constant)]
            found.sort(key=lambda node: (node.lineno, node.col_offset))
            theirs = [str(node.value).encode().decode() for node in found]
            # Python turns a carriage return into a line feed; ours keeps what the agent wrote.
            assert "\r" in text or ours == theirs, (ours, theirs)


TARGETS = {
    "json": Target(
        _json,
        (
            '{"a": [1, -2.5e3, true, null], "b": {"c": "\\u00e9\\n\\ud83d\\ude00"}}',
            '{a: \'b\', // c\n "d": [1 2,], /* e */ “f”: True, "g": "\\d',
        ),
    ),
    "yaml": Target(
        _yaml,
        (
            "name: a\ndescription: >-\n  b\nm: &x {k: [1, 'é', \"\\n\"]}\nn:\n  <<: *x\n  ? c\n",
            "a: b: c\n\td: @e\nf: !!int 0x1\ng: 2020-01-02\nh:\n- |\n  i\n- 'j\n%TAG\n...\n",
        ),
    ),
    "toml": Target(
        _toml,
        (
            "a.b = \"é\\n\"\n[c]\nd = [1, 2.0, {e = true}]\n[[f.\"g\"]]\nh = '''\ni''' # j\n",
            'a = b c\n[d\ne: 1\nf = True\ng = 2020-01-02T03:04:05Z\nh = "\\d\ni = [1 2\n',
        ),
    ),
    "markdown": Target(
        _markdown,
        (
            "# A\n\n[b](c.md#d) `e` ![f](<g h> 'i')\r\n> - [j][k]\n\n[k]: l\n```sh\nm\n```\n",
            "a\n===\n<!-- b -->\n<a href='c'>\n\n|d|e|\n|-|-|\n|[f](g)|`h`|\n\n1.\ti\n\n\t\tj\n",
        ),
    ),
    "dockerfile": Target(
        _dockerfile,
        (
            'ARG A=b\nFROM c:${A:-d} AS e\nENV F="$A" \\\n G=${A:+h}\nWORKDIR /i\nUSER j\n',
            'FROM a\nCOPY --chmod=755 ["data/", "."]\nADD d[a-z]*/?.txt /b\nRUN <<E\nc\nE\n',
        ),
    ),
    "actions": Target(
        _actions,
        (
            "read('a')  # b\nwrite(path=r\"c\\d\", content='''e\n\\x41\\u00e9\\101''',)\n",
            'bash("\\N{BULLET}\\U0001F600\\\n")\nsend_msg_to_user("a")',
        ),
    ),
}
