"""The tests in a verifier's CTRF or JUnit results, each traced to its line in the task."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any, Literal, NamedTuple
from xml.etree import ElementTree

from skilldesk_grading.core.sandbox import Snapshot
from skilldesk_grading.core.step import Program
from skilldesk_grading.core.text import clip
from skilldesk_schemas.results.run import VerifierTest

_MAX_REPORT_BYTES = 16 * 1024 * 1024
_MAX_TESTS = 1000
_MAX_MESSAGE_BYTES = 2000
_MAX_TRACE_BYTES = 20_000
_FRAME = re.compile(r'(?<![^\s"(])([^\s"(:]+)(?::|", line )(\d{1,9})')
_Status = Literal["passed", "failed", "skipped"]
_STATUSES: dict[str, _Status] = {"passed": "passed", "failed": "failed"}


class _Found(NamedTuple):
    name: str
    status: _Status
    message: str
    trace: str
    places: list[str]  # What may name its file.
    line: str


def tests_in(logs: Snapshot, verifier: Program) -> tuple[VerifierTest, ...]:
    """A damaged report is passed over, since the reward does not depend on it."""
    found: list[_Found] = []
    for suffix, read in ((".json", _ctrf), (".xml", _junit)):
        for name, item in sorted(logs.items.items()):
            if name.endswith(suffix) and item.content and item.size <= _MAX_REPORT_BYTES:
                with suppress(ValueError, LookupError, TypeError, RecursionError, SyntaxError):
                    found += list(read(item.content))
        if found:  # A verifier that writes both formats would list each test twice.
            break
    if len(found) > _MAX_TESTS:
        found = sorted(found, key=lambda test: test.status != "failed")[:_MAX_TESTS]
    sources = _Sources(verifier)
    return tuple(
        VerifierTest(test.name, test.status, _message(test), *sources.place_of(test))
        for test in found
    )


def _ctrf(content: bytes) -> Iterator[_Found]:
    for test in json.loads(content)["results"]["tests"]:
        name, status = str(test["name"]), _STATUSES.get(test["status"], "skipped")
        places = [_text(test, "filePath"), _text(test, "file_path"), name.partition("::")[0]]
        message, trace = _text(test, "message"), _text(test, "trace")
        yield _Found(name, status, message, trace, places, _text(test, "line"))


def _text(test: Any, key: str) -> str:
    return str(test.get(key) or "")


def _junit(content: bytes) -> Iterator[_Found]:
    if b"<!ENTITY" in content:  # No test runner writes these, and they can expand without end.
        return
    for case in ElementTree.fromstring(content).iter("testcase"):
        faults = [child for child in case if child.tag in ("failure", "error")]
        notes = faults or case.findall("skipped")
        status: _Status = "failed" if faults else "skipped" if notes else "passed"
        message, trace = (notes[0].get("message", ""), notes[0].text or "") if notes else ("", "")
        parts = case.get("classname", "").split(".")
        modules = ["/".join(parts[:end]) + ".py" for end in range(len(parts), 0, -1)]
        places = [case.get("file", ""), *modules]
        yield _Found(case.get("name", ""), status, message, trace, places, case.get("line", ""))


def _message(test: _Found) -> str:
    """pytest marks the cause with `E` in the trace; its CTRF message names only the phase."""
    cause = "\n".join(re.findall(r"^E {2,}(.*)", test.trace, re.MULTILINE))
    return clip((cause or test.message or test.trace).strip(), _MAX_MESSAGE_BYTES)


class _Sources:
    def __init__(self, verifier: Program) -> None:
        self._origins = dict(verifier.origins)
        self._contents = {f.path: f.content for f in verifier.files if f.content is not None}

    def place_of(self, test: _Found) -> tuple[str | None, int | None]:
        """The line that failed, else the test's own."""
        frames = _FRAME.findall(clip(test.trace, _MAX_TRACE_BYTES))
        ours = [(file, int(line)) for path, line in frames if (file := self._file(path))]
        file = next(filter(None, map(self._file, test.places)), ours[-1][0] if ours else None)
        if file is None:
            return None, None
        lines = [line for each, line in ours if each == file and line]
        lines = lines[-1:] or self._definitions(file, test.name)
        # Last, as runners disagree on whether it counts from 0 or 1.
        stated = int(test.line) if re.fullmatch(r"[1-9][0-9]{0,8}", test.line) else None
        return self._origins[file], lines[0] if lines else stated

    def _file(self, path: str) -> str | None:
        """Runners give paths from wherever they ran, so the longest known ending decides."""
        parts = path.split("/")
        if not path or "site-packages" in parts or "node_modules" in parts:
            return None
        endings = ("/".join(parts[start:]) for start in range(len(parts)))
        if known := next((ending for ending in endings if ending in self._contents), None):
            return known
        longer = [name for name in self._contents if name.endswith(f"/{path}")]
        return longer[0] if len(longer) == 1 else None

    def _definitions(self, file: str, name: str) -> list[int]:
        *owners, function = name.partition("[")[0].split("::")
        text, start = self._contents[file].decode(errors="replace"), 0
        if owners and (owner := re.search(rf"\bclass {re.escape(owners[-1])}\b", text)):
            start = owner.start()
        found = re.compile(rf"\bdef {re.escape(function)}\(").search(text, start)
        return [text.count("\n", 0, found.start()) + 1] if found else []
