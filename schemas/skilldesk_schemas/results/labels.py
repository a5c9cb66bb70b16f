"""The author's own verdicts on judged claims, as kept in the file beside evals.json."""

import hashlib
import json
import os
import re
from functools import lru_cache
from pathlib import Path
from typing import Any, Literal

import msgspec

from skilldesk_schemas.files import LABELS_FILE
from skilldesk_schemas.formats.assertions import Claim, read_assertion
from skilldesk_schemas.formats.fingerprint import value_digest
from skilldesk_schemas.results.run import TrialResult
from skilldesk_schemas.results.stored import DAMAGE
from skilldesk_schemas.results.trace import read_trace
from skilldesk_schemas.syntax.json_reader import read_json

VERSION = 1
MAX_BYTES = 20 * 1024 * 1024
Decided = Literal["passed", "failed"]


class DamagedLabels(Exception):
    """The message follows the file's name, and gives the remedy."""


class _Record(
    msgspec.Struct, frozen=True, kw_only=True, omit_defaults=True, forbid_unknown_fields=True
):
    """An unknown key is damage, since writing the file again would drop it."""


class Judged(_Record, frozen=True, kw_only=True):
    verdict: Decided
    reason: str
    provider: str = ""
    model: str = ""


class Label(_Record, frozen=True, kw_only=True):
    case: str
    assertion: Any  # As it was written when it was judged.
    turn: int | None = None
    verdict: Decided  # The author's.
    note: str = ""
    judge: Judged
    run: str  # This and the next are for people. Results are matched by `work`.
    trial: str
    # By these the case and the claim are found again after an edit.
    prompt: str  # A digest.
    among: tuple[str, ...]  # The texts of the case's assertions.
    position: int  # Its own place there, from 0.
    work: str  # The trial's `work_digest`.
    evidence: str  # A key of `Labels.evidence`.

    @property
    def claim(self) -> Claim | None:
        return claim_of(self.assertion)

    @property
    def text(self) -> str:
        return self.among[self.position]

    @property
    def id(self) -> str:
        return value_digest([self.work, self.turn, repr(self.claim)])[:8]


class Part(_Record, frozen=True):
    name: str
    lines: tuple[str, ...]


class Picture(_Record, frozen=True):
    name: str
    media_type: str
    data: bytes


class Document(_Record, frozen=True, kw_only=True):
    """How much of a file that is not plain text the parts and pictures show."""

    path: str
    kind: Literal["Word file", "workbook", "slide deck", "PDF", "picture", "file"]
    has_text: bool = False
    essential: tuple[bool, ...] = ()  # For each of its pictures.
    shown: int = 0
    blind: str = ""
    left_out: str = ""
    unseen_looks: str = ""
    uncalculated: bool = False


class Shown(_Record, frozen=True):
    """What the judge was shown of a trial."""

    parts: tuple[Part, ...]
    pictures: tuple[Picture, ...] = ()
    documents: tuple[Document, ...] = ()


class Labels(_Record, frozen=True):
    version: int
    labels: tuple[Label, ...]
    evidence: dict[str, Shown]


NO_LABELS = Labels(VERSION, (), {})


def labels_path(evals_path: Path) -> Path:
    return evals_path.with_name(LABELS_FILE)


def labels_stamp(path: Path) -> tuple[int, ...] | None:
    """It differs after any change to the file. None if there is none."""
    try:
        stat = path.lstat()
    except OSError:
        return None
    return stat.st_ino, stat.st_mtime_ns, stat.st_ctime_ns, stat.st_size


def read_labels(path: Path) -> Labels:
    """Raise `DamagedLabels`. Without the file there are none."""
    stamp = labels_stamp(path)
    found = _read(path, stamp) if stamp else NO_LABELS
    if isinstance(found, str):
        raise DamagedLabels(found)
    return found


@lru_cache(maxsize=16)
def _read(path: Path, stamp: tuple[int, ...]) -> Labels | str:
    # A link's target would not be hidden from the agent.
    if path.is_symlink() or not path.is_file():
        return "is not a regular file; put the file itself there"
    if stamp[-1] > MAX_BYTES:
        return f"is over {MAX_BYTES >> 20} MB, the limit; restore it from Git"
    try:
        content = path.read_bytes()
        if marker := re.search(rb"(?m)^(<{7}|={7}|>{7})", content):
            line = content.count(b"\n", 0, marker.start()) + 1
            return f"has a merge conflict at line {line}; resolve it"
        data = json.loads(content)
        version = data.get("version") if isinstance(data, dict) else None
        if isinstance(version, int) and version > VERSION:
            return "was written by a newer skilldesk; upgrade to use it"
        labels = msgspec.convert(data, Labels)
        for number, label in enumerate(labels.labels):
            has_claim = label.claim and 0 <= label.position < len(label.among)
            if not has_claim or label.evidence not in labels.evidence:
                raise ValueError(f"`$.labels[{number}]` lacks its claim or its evidence")
    except OSError as error:
        return f"cannot be read ({error.strerror}); allow reading it"
    except (*DAMAGE, msgspec.ValidationError) as error:
        return f"is damaged ({error}); mend it, or restore it from Git"
    return labels


def labels_text(labels: Labels) -> str:
    """In an order that does not depend on when each was given, and without unused evidence."""
    kept = sorted(labels.labels, key=lambda each: (each.case, each.position, each.id))
    evidence = {key: labels.evidence[key] for key in sorted({each.evidence for each in kept})}
    data = msgspec.to_builtins(Labels(VERSION, tuple(kept), evidence))
    return json.dumps(data, indent=2, ensure_ascii=False) + "\n"


def claim_of(written: Any) -> Claim | None:
    """None for an assertion that no judge grades."""
    return _claim_of(json.dumps(written))


@lru_cache(maxsize=4096)
def _claim_of(text: str) -> Claim | None:
    check = read_assertion(node).check if (node := read_json(text).root) else None
    return check if isinstance(check, Claim) else None


def work_digest(trial: TrialResult) -> str | None:
    """Of all that the agent was given, said, did and made. None if that cannot be read."""
    try:
        stamp = (trial.folder / "trace.json").stat().st_mtime_ns
        return _work_digest(trial.folder, trial.fingerprint and trial.fingerprint.inputs, stamp)
    except DAMAGE:
        return None


@lru_cache(maxsize=8192)
def _work_digest(folder: Path, fixtures: str | None, _stamp: int) -> str:
    trace, real = read_trace(folder), folder.resolve()
    made = [*(folder / "outputs" / name for name in trace.changes), *folder.glob("turn-*/**/*")]
    contents = {}
    for path in made:
        if os.path.isfile(path) and path.resolve().is_relative_to(real):
            with path.open("rb") as file:
                digest = hashlib.file_digest(file, "sha256").hexdigest()
            contents[path.relative_to(folder).as_posix()] = digest
    calls = [(call.tool, call.input, call.output, call.is_error) for call in trace.calls]
    said = trace.prompt, trace.said, trace.reply, trace.turns
    return value_digest([fixtures, said, calls, trace.changes, contents])[:16]
