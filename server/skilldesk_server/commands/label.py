"""Gives, changes and removes labels, for `skilldesk label` and for the editor."""

import os
import re
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path

from skilldesk_grading.core.errors import InvalidInput, Unavailable
from skilldesk_grading.core.model import PROVIDERS
from skilldesk_grading.core.redact import redacted
from skilldesk_grading.engine.stored_evidence import stored_evidence
from skilldesk_grading.graders.assertions.judge_input import judge_input_of
from skilldesk_grading.graders.assertions.judge_record import record_of
from skilldesk_grading.summary.labels import trial_name
from skilldesk_grading.summary.rows import TrialVerdict
from skilldesk_schemas.formats.evals import Case
from skilldesk_schemas.formats.fingerprint import value_digest
from skilldesk_schemas.formats.layout import Layout
from skilldesk_schemas.results.labels import (
    MAX_BYTES,
    VERSION,
    DamagedLabels,
    Decided,
    Judged,
    Label,
    Labels,
    claim_of,
    labels_path,
    labels_text,
    read_labels,
    work_digest,
)
from skilldesk_schemas.results.run import Run
from skilldesk_schemas.results.stored import DAMAGE, load_json
from skilldesk_server.commands.labelled import assertion_now, prompt_digest

_MAX_NOTE = 2000
_SHORTEST_KEY = 8  # A local server's placeholder, such as `none`, is also a word.


def labels_of(evals_path: Path) -> Labels:
    path = labels_path(evals_path)
    try:
        return read_labels(path)
    except DamagedLabels as error:
        raise InvalidInput(f"{path} {error}. It was left as it is.") from None


async def give(
    evals_path: Path, case: Case, run: Run, judged: TrialVerdict, is_right: bool, note: str | None
) -> Label:
    """It replaces a label on the same claim and work, and without a `note` keeps that one's."""
    trial, verdict = judged
    if note and len(note) > _MAX_NOTE:
        raise InvalidInput(f"the note has over {_MAX_NOTE:,} characters, the limit; shorten it")
    labels_of(evals_path)
    siblings = (claim_of(each.assertion) for each in trial.verdicts if each.turn == verdict.turn)
    try:
        evidence = stored_evidence(trial.folder).after(verdict.turn)
        model = dict(load_json(trial.folder / "grading.json").get("judge_model") or {})
        if (work := work_digest(trial)) is None:
            raise ValueError("an output cannot be read")
    except DAMAGE as error:
        raise InvalidInput(f"{trial.folder} is damaged ({error!r}); run the case again") from None
    clean = _cleaner(evidence.root, Layout(evals_path, None))
    shown = record_of(await judge_input_of(evidence, [c.text for c in siblings if c], ""), clean)
    key = value_digest([repr(shown)])[:16]
    theirs: Decided = "passed" if verdict.passed else "failed"
    label = partial(
        Label,
        case=case.id,
        assertion=verdict.assertion,
        turn=verdict.turn,
        verdict="passed" if verdict.passed == is_right else "failed",
        judge=Judged(
            verdict=theirs,
            reason=clean(verdict.evidence),
            provider=str(model.get("provider", "")),
            model=str(model.get("id", "")),
        ),
        run=run.id,
        trial=trial_name(run, trial.key),
        prompt=prompt_digest(evidence.prompt),
        among=tuple(each.text for each in trial.verdicts),
        position=next(at for at, each in enumerate(trial.verdicts) if each is verdict),
        work=work,
        evidence=key,
    )
    with _locked(evals_path.parent):
        old, new = labels_of(evals_path), label()
        replaced = [each for each in old.labels if _is_same(each, new, case)]
        notes = (each.note for each in replaced if each.verdict == new.verdict)
        new = label(note=next(notes, "") if note is None else clean(note.strip()))
        kept = (each for each in old.labels if each not in replaced)
        _write(evals_path, Labels(VERSION, (*kept, new), old.evidence | {key: shown}))
    return new


def remove(evals_path: Path, label_id: str) -> Label:
    with _locked(evals_path.parent):
        old = labels_of(evals_path)
        if not (gone := [each for each in old.labels if each.id == label_id]):
            raise InvalidInput(f"{labels_path(evals_path)} has no label `{label_id}`")
        kept = tuple(each for each in old.labels if each not in gone)
        _write(evals_path, Labels(VERSION, kept, old.evidence))
    return gone[0]


def _is_same(old: Label, new: Label, case: Case) -> bool:
    """One that was given on an earlier wording of the claim counts too."""
    if (old.work, old.turn) != (new.work, new.turn):
        return False
    now = assertion_now(new, case)
    return old.id == new.id or (now is not None and now == assertion_now(old, case))


def _cleaner(root: str, layout: Layout) -> Callable[[str], str]:
    """Without a sandbox of its own, an agent's commands print this machine's folders."""
    places = {
        os.path.expanduser("~"): "~",
        str(layout.home): "/project",
        str(layout.boundary): "/project",
    }
    if Path(root).parent not in (Path("/"), Path(".")):
        places = places | {root: "/workspace", os.path.dirname(root): ""}
    else:
        places[root] = root  # A repository may be at /workspace too.
    longest = sorted((p for p in places if len(p) > 1), key=len, reverse=True)
    pattern = re.compile(rf"(?<![\w.-])(?:{'|'.join(map(re.escape, longest))})(?![\w-]|\.\w)")
    values = ((each.key, os.environ.get(each.key, "")) for each in PROVIDERS.values())
    keys = tuple((name, value) for name, value in values if len(value) >= _SHORTEST_KEY)
    return lambda text: pattern.sub(lambda found: places[found[0]], redacted(text, keys))


@contextmanager
def _locked(folder: Path) -> Iterator[None]:
    """The folder is locked, since the file is replaced and a lock file would be committed."""
    if sys.platform == "win32":
        yield
        return
    import fcntl

    descriptor = os.open(folder, os.O_RDONLY)
    try:
        with suppress(OSError):  # Some network file systems have no locks.
            fcntl.flock(descriptor, fcntl.LOCK_EX)
        yield
    finally:
        os.close(descriptor)


def _write(evals_path: Path, labels: Labels) -> None:
    path = labels_path(evals_path)
    # Half a surrogate pair comes out as its JSON escape.
    content = labels_text(labels).encode("utf-8", "backslashreplace")
    if len(content) > MAX_BYTES:
        raise InvalidInput(f"{path} would pass {MAX_BYTES >> 20} MB, the limit; remove some labels")
    try:
        if not labels.labels:
            path.unlink()
            return
        # The draft's folder has a name that is hidden from agents too.
        with tempfile.TemporaryDirectory(prefix=f".{path.name}.", dir=path.parent) as scratch:
            with (draft := Path(scratch, path.name)).open("wb") as file:
                file.write(content)
                file.flush()
                os.fsync(file.fileno())
            draft.replace(path)
    except OSError as error:
        message = f"cannot write {path} ({error.strerror}); make room or allow writing there"
        raise Unavailable(message) from None
