"""Reads a model's answer into drafts. Only what is listed here is taken over from it."""

import re
from collections.abc import Iterator
from typing import Any

from skilldesk_grading.agents.asking import Unusable, json_in
from skilldesk_grading.core.text import one_line
from skilldesk_schemas.formats.aliases import ALIASES, node_for
from skilldesk_schemas.formats.assertions import Assertion, Claim, Command, Ungradable, parts_of
from skilldesk_schemas.formats.evals import read_evals
from skilldesk_schemas.formats.fixtures import Copied, destination, workspace_path
from skilldesk_schemas.formats.triggers import LISTS, read_triggers
from skilldesk_schemas.syntax.json_edits import dumps
from skilldesk_schemas.syntax.nodes import find, shown
from skilldesk_server.commands.drafting.subject import Subject

Json = dict[str, Any]

_MOST_CASE_CHARS, _MOST_DEPTH, _MOST_NAME_BYTES = 200_000, 4, 255
_SIDES = {"should_trigger": True, "should_not_trigger": False, "near_misses": False}
_FLAGS = ("should_trigger", "shouldTrigger", "trigger", "expect")
_WORDS = {"true": True, "yes": True, "trigger": True, "false": False, "no": False}
_WORDS["no-trigger"] = False
_POWERS = ("setup", "sandboxMocks", "mcpMocks")
# Clients and Git start what their settings name, and nearly all of those are hidden files.
_SETTINGS = re.compile(r"(?i)\.(?!gitignore\Z|editorconfig\Z|env\.example\Z).*|opencode\.jsonc?")
_WORKFLOWS = ".github/workflows/"


class Answer:
    """The cases, queries and file contents in a reply, however they are wrapped."""

    def __init__(self, text: str) -> None:
        self.cases: list[Json] = []
        self.queries: list[Json] = []
        self.contents: dict[str, str] = {}
        for value in json_in(text):
            self._take(value, None, 0)

    def _take(self, value: Any, side: bool | None, depth: int) -> None:
        if depth > _MOST_DEPTH:
            return
        if isinstance(value, list):
            for item in value:
                self._take(item, side, depth + 1)
        elif isinstance(value, str) and side is not None:
            self.queries.append({"query": value, "should_trigger": side})
        elif isinstance(value, dict):
            self.contents |= dict(_contents(value))
            if not any(isinstance(value.get(key), str) for key in ALIASES["prompt"]):
                for key, part in value.items():
                    self._take(part, _SIDES.get(key), depth + 1)
                return
            said = (_WORDS.get(str(value.get(key)).lower()) for key in _FLAGS)
            side = next((each for each in said if each is not None), side)
            has_checks = any(value.get(key) for key in ALIASES["assertions"])
            if has_checks or (side is None and "query" not in value):
                self.cases.append(value)
            else:
                self.queries.append(value | {"should_trigger": side})


def _contents(holder: Json) -> Iterator[tuple[str, str]]:
    for listed in (holder.get("fixtures"), holder.get("files")):
        if isinstance(listed, dict):
            listed = [{"path": path, "content": text} for path, text in listed.items()]
        for item in listed if isinstance(listed, list) else ():
            if isinstance(item, dict):
                path = next((item[key] for key in ALIASES["path"] if key in item), None)
                content = item.get("content", item.get("contents"))
                if isinstance(path, str) and content is not None:
                    yield path, content if isinstance(content, str) else dumps(content, "  ")


def query_of(written: Json) -> Json:
    """Raises `Unusable`."""
    found = read_triggers(dumps({LISTS[0]: [written]})).queries
    if not found or not found[0].text.strip() or found[0].should_trigger is None:
        raise Unusable("it needs its text in `query`, and `should_trigger` as true or false")
    return {"query": found[0].text.strip(), "should_trigger": found[0].should_trigger}


def case_of(written: Json, answer: Answer, subject: Subject, left_out: list[str]) -> Json:
    """In the standard form. Raises `Unusable`, and lists why any assertion is `left_out`."""
    for key in _POWERS:
        if written.get(key) and written[key] != {"kind": "empty"}:
            raise Unusable(f"a draft may not have `{key}`")
    own = dict(_contents(written))
    named = written.get("files")
    text = dumps([written | {"files": [named] if isinstance(named, str) else named}])
    if len(text) > _MOST_CASE_CHARS:
        raise Unusable(f"it is over the limit of {_MOST_CASE_CHARS:,} characters")
    suite = read_evals(text)
    if suite.problems:
        raise Unusable(suite.problems[0].message)
    [case] = suite.cases
    turns = written.get("turns") or []
    if not (isinstance(turns, list) and all(isinstance(turn, str) for turn in turns)):
        raise Unusable("each of its `turns` must be text")
    if not (case.prompt or "").strip():
        raise Unusable("its `prompt` is empty")
    theirs = {each.source: each for each in subject.suite.copied if each.form == "files"}
    reused = []
    for source in (each.source for each in case.fixtures if isinstance(each, Copied)):
        if source in theirs and source not in own:
            reused.append(theirs[source])
        elif source in answer.contents:
            own.setdefault(source, answer.contents[source])
        else:
            raise Unusable(f"the file `{shown(source)}` comes without its `content`")
    checks = {each.key: each for each in case.assertions}.values()
    expected = node_for(case.node, "expected_output", "string")
    covers = case.node.get("covers") or find(case.node, "metadata", "covers")
    headings = {heading.title for heading in subject.skill.markdown.headings}
    titles = [str(each.scalar).lstrip("# ") for each in covers.items] if covers else []
    return {
        "id": case.id if case.id_node else "",
        "prompt": case.prompt,
        "turns": turns,
        "expected_output": expected and expected.scalar,
        "files": [*(each.source for each in reused), *_inline(own, reused)],
        "assertions": [value for each in checks if (value := _assertion(each, left_out))],
        "metadata": {"covers": kept} if (kept := [t for t in titles if t in headings]) else {},
    }


def _assertion(assertion: Assertion, left_out: list[str]) -> Any:
    for check in parts_of(assertion.check):
        if isinstance(check, Command | Ungradable):
            why = "a draft may not run a command" if isinstance(check, Command) else check.reason
            left_out.append(f"“{one_line(assertion.text, 60)}”: {why}")
            return None
    if isinstance(check := assertion.check, Claim) and check == Claim(check.text):
        return check.text
    return (assertion.standard or assertion.node).plain()


def _inline(contents: dict[str, str], reused: list[Copied]) -> list[Json]:
    """They stay in evals.json, so a model's path never names a file on this machine."""
    paths = {_path(written): content for written, content in contents.items()}
    for path in paths:
        if any(other.startswith(f"{path}/") for other in paths):
            raise Unusable(f"`{shown(path)}` is both a file and a folder")
        for taken in map(destination, reused):
            if f"{taken}/".startswith(f"{path}/"):
                raise Unusable(f"`{shown(path)}` would take the place of `{shown(taken)}`")
    return [{"path": path, "content": content} for path, content in paths.items()]


def _path(written: str) -> str:
    path = workspace_path(written.replace("\\", "/"))
    if not path or path == "." or not written.isprintable() or re.match(r"~|\w:", written):
        raise Unusable(f"the path `{shown(written)}` must be relative, and stay in the workspace")
    parts = path.removeprefix(_WORKFLOWS).split("/")
    if any(map(_SETTINGS.fullmatch, parts)):
        raise Unusable(f"a draft may not bring `{shown(path)}`, which a client or Git may act on")
    if any(len(part.encode()) > _MOST_NAME_BYTES for part in parts):
        raise Unusable(f"the name `{shown(path)}` is too long")
    return path
