"""Adds drafts to the files' texts, one at a time, and keeps those that pass `check`."""

import re
from contextlib import suppress
from itertools import count
from pathlib import Path
from typing import NamedTuple

from skilldesk_grading.agents.asking import Unusable
from skilldesk_grading.core.text import one_line
from skilldesk_schemas.files import Files
from skilldesk_schemas.formats.aliases import ALIASES, entries_for
from skilldesk_schemas.formats.drafts import MARK
from skilldesk_schemas.formats.evals import Case, read_evals
from skilldesk_schemas.formats.triggers import DRAFTED, LISTS, Query, read_triggers
from skilldesk_schemas.syntax.json_edits import append, dumps
from skilldesk_schemas.syntax.json_reader import read_json
from skilldesk_schemas.syntax.lines import newline_of
from skilldesk_schemas.syntax.nodes import Node
from skilldesk_server.commands.drafting.answer import Answer, Json, case_of, query_of
from skilldesk_server.commands.drafting.kept import Answers
from skilldesk_server.commands.drafting.prompt import CASES, QUERIES
from skilldesk_server.commands.drafting.subject import Subject
from skilldesk_server.lint.config import Config
from skilldesk_server.lint.config_loader import config_for
from skilldesk_server.lint.engine import check_file
from skilldesk_server.lint.finding import Finding, Severity
from skilldesk_server.lint.rules.drafts import unreviewed_draft
from skilldesk_server.scaffold import in_dialect, unused_id

_ID = re.compile(r"[A-Za-z][A-Za-z0-9_-]{0,59}")


class Part(NamedTuple):
    """One of the two things that are drafted."""

    one: str
    many: str
    most: int  # Taken from one answer.


CASE, QUERY = Part("case", "cases", 4 * CASES), Part("query", "queries", 4 * QUERIES)


class Drafts:
    def __init__(self, subject: Subject, wanted: list[Part], files: Files, earlier: Answers):
        self.missing = list(wanted)  # Those that the answers so far do not supply.
        self.texts = {path: saved.text for path, saved in subject.saved.items()}
        self.added: dict[Part, list[Json]] = {CASE: [], QUERY: []}
        self.left_out: list[str] = []
        self.repeats: set[str] = set()  # Those that the files had before.
        self.answers: Answers = []
        self._subject, self._files = subject, files
        self._had = {
            CASE: {_plain(case.prompt or "") for case in subject.suite.cases},
            QUERY: {_plain(query.text) for query in subject.queries},
        }
        for model, text in earlier:
            with suppress(Unusable):
                self.take(model, text)

    def take(self, model: str, text: str) -> None:
        """Keep what is usable of an answer. Raises `Unusable` while a part is still missing."""
        self.answers.append((model, text))
        answer, reasons = Answer(text), []
        for part in tuple(self.missing):
            has_repeats, left_out = False, list[str]()
            written = answer.cases if part is CASE else answer.queries
            for each in written[: part.most]:
                prompt = next(p for key in ALIASES["prompt"] if isinstance(p := each.get(key), str))
                try:
                    if prompt.strip() and _plain(prompt) in self._had[part]:
                        self.repeats.add(prompt)
                        has_repeats = True
                    elif _plain(prompt) not in map(_said, self.added[part]):
                        self._add(part, each, answer)
                except Unusable as reason:
                    left_out.append(f"the {part.one} “{one_line(prompt, 60)}”: {reason}")
            if not (self.added[part] or has_repeats):
                reasons += left_out[:5] or [f"it holds no {part.many} as valid JSON"]
                continue
            self.left_out += left_out
            if over := len(written[part.most :]):
                self.left_out.append(f"{over} more, past the limit of {part.most} {part.many}")
            if part is QUERY and (lacking := self._lacking_side()):
                reasons.append(f"it holds no {lacking}")
            else:
                self.missing.remove(part)
        if reasons:
            raise Unusable("; ".join(reason.rstrip(".") for reason in reasons))

    def _lacking_side(self) -> str:
        """With queries of one side alone, a description that always or never fits is perfect."""
        sides = {query.should_trigger for query in self._subject.queries}
        sides |= {query["should_trigger"] for query in self.added[QUERY]}
        if False not in sides:
            return "near miss, which is a query with `should_trigger` false"
        return "" if True in sides else "query with `should_trigger` true"

    def _add(self, part: Part, written: Json, answer: Answer) -> None:
        if part is CASE:
            left_out: list[str] = []
            value = self._add_case(case_of(written, answer, self._subject, left_out), left_out)
            self.left_out += (f"an assertion of case `{value['id']}`, {why}" for why in left_out)
        else:
            value = self._add_query(query_of(written))
        self.added[part].append(value)

    def _add_case(self, value: Json, left_out: list[str]) -> Json:
        path = self._subject.layout.evals_path
        text = self._begun(path, "evals")
        cases = read_evals(text).cases
        value["id"] = _id_for(value["id"], cases)
        value["metadata"] = {MARK: self.answers[-1][0], **value["metadata"]}
        value = {key: each for key, each in value.items() if each or key == "assertions"}
        before = _checkable(text)
        while value["assertions"]:
            after = _with_case(before, written := in_dialect(value, cases))
            case = read_evals(after).cases[-1]
            if not (faults := self._brought(path, before, after, case.node)):
                self.texts[path] = _with_case(text, written)
                return value | {"id": case.id}
            spans = (each.node.span for each in case.assertions)
            at = next((n for n, span in enumerate(spans) if span.contains(faults[0].span)), None)
            if at is None or len(case.assertions) != len(value["assertions"]):
                raise Unusable(faults[0].message)
            left_out.append(f"“{one_line(case.assertions[at].text, 60)}”: {faults[0].message}")
            del value["assertions"][at]
        raise Unusable(f"no assertion is usable ({left_out[0]})" if left_out else "it has no check")

    def _add_query(self, value: Json) -> Json:
        path = self._subject.triggers_path
        assert path
        text, value = self._begun(path, LISTS[0]), value | {MARK: self.answers[-1][0]}
        after = _with_query(before := _checkable(text), value)
        if faults := self._brought(path, before, after, read_triggers(after).queries[-1].node):
            raise Unusable(faults[0].message)
        self.texts[path] = _with_query(text, value)
        return value

    def _begun(self, path: Path, key: str) -> str:
        if read_json(text := self.texts[path]).root:
            return text
        first = dumps({"skill_name": self._subject.name, key: []}, "  ") + "\n"
        if text.rstrip(" \t")[-1:] not in "\r\n":  # It would become part of a comment.
            first = f"\n{first}"
        return text + first.replace("\n", newline_of(text or self._subject.skill.text))

    def _brought(self, path: Path, before: str, after: str, draft: Node) -> list[Finding]:
        """The errors and warnings that come with a draft."""
        had = {each.rule for each in self._faults(path, before)}
        found = self._faults(path, after)
        return [each for each in found if each.rule not in had or draft.span.contains(each.span)]

    def _faults(self, path: Path, text: str) -> list[Finding]:
        """As a run sees them, and with the repository's own settings."""
        files, own = Files({**self._files.buffers, path: text}), config_for(path, self._files)
        return [
            finding
            for config in ([Config(), own] if own.rules else [Config()])
            for finding in check_file(path, files, config).findings
            if finding.severity in (Severity.ERROR, Severity.WARNING)
            and finding.rule != unreviewed_draft.id
        ]


def _checkable(text: str) -> str:
    """Most rules pass over a file with a syntax error, such as a comment."""
    root, problems = read_json(text)
    return dumps(root.plain(), "  ") if root and problems else text


def _plain(prompt: str) -> str:
    return " ".join(prompt.casefold().split()).rstrip(".?!")


def _said(draft: Json) -> str:
    return _plain(draft.get("prompt") or draft["query"])


def _id_for(proposed: str, cases: tuple[Case, ...]) -> int | str:
    """The model's name for the case, unless the author numbers them."""
    is_numbered = cases and cases[-1].id[-1:].isdigit()
    is_taken = any(case.id.casefold() == proposed.casefold() for case in cases)
    return (
        proposed if _ID.fullmatch(proposed) and not (is_numbered or is_taken) else unused_id(cases)
    )


def _with_case(text: str, case: Json) -> str:
    """After the last case, since one without an id is known by its position."""
    suite = read_evals(text)
    root, last = suite.root, suite.cases[-1].node if suite.cases else None
    assert root
    if last and last.span == root.span:
        start, end = root.span
        return _with_case(f"{text[:start]}[{text[start:end]}]{text[end:]}", case)
    lists = [root, *(entry.node for entry in entries_for(root, "evals"))]
    holder = _holding(lists, last) or (root if root.kind == "array" else root.get("evals"))
    return _added(text, holder, case) if holder else _added(text, root, [case], "evals")


def _with_query(text: str, query: Json) -> str:
    triggers = read_triggers(text)
    root, last = triggers.root, triggers.queries[-1].node if triggers.queries else None
    assert root
    if last and last.kind == "object":
        key = next((entry.key for entry in entries_for(last, "prompt")), "query")
        query = {key if name == "query" else name: each for name, each in query.items()}
    if any(each.node.get("id") for each in triggers.queries):  # A position could be one of those.
        query = {"id": _query_id(triggers.queries), **query}
    lists = [root, *filter(None, map(root.get, (*LISTS, DRAFTED)))]
    holder = _holding(lists, last) or root.get(DRAFTED)
    return _added(text, holder, query) if holder else _added(text, root, [query], DRAFTED)


def _query_id(queries: tuple[Query, ...]) -> int | str:
    taken, own = {query.id for query in queries}, queries[-1].node.get("id")
    if own and own.kind == "number":
        return next(n for n in count(len(queries) + 1) if str(n) not in taken)
    return next(name for n in count(1) if (name := f"draft-{n}") not in taken)


def _holding(lists: list[Node], last: Node | None) -> Node | None:
    """The list that ends with the last item, or if there is none, an empty one."""
    arrays = [each for each in lists if each.kind == "array"]
    own = (a for a in arrays if (a.span.contains(last.span) if last else not a.items))
    return next(own, None)


def _added(text: str, holder: Node, value: object, key: str | None = None) -> str:
    (start, end), written = append(text, holder, value, key)
    return text[:start] + written + text[end:]
