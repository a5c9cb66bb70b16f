"""Any two runs side by side: their results, their skills' text, and what else differs."""

import difflib
import posixpath
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from skilldesk_grading.core.sandbox import File
from skilldesk_grading.core.text import listed
from skilldesk_grading.engine.kept import NotKept, kept_skills
from skilldesk_grading.reports.history import (
    case_difference,
    is_judged_alike,
    paired,
    run_differences,
)
from skilldesk_grading.reports.opening import open_run
from skilldesk_grading.reports.plain import printable
from skilldesk_grading.reports.saving import save
from skilldesk_grading.summary.changes import Changes, listed_changes
from skilldesk_grading.summary.kinds import summarize
from skilldesk_grading.summary.phrases import joined
from skilldesk_grading.summary.run import Fact
from skilldesk_schemas.results.run import Run

_MAX_LINES = 10_000  # difflib's time grows with the square.


@dataclass(frozen=True)
class RunDiff:
    old: Run
    new: Run

    @cached_property
    def changes(self) -> Changes:
        if self.old.kind != self.new.kind:
            return Changes()
        return Changes(tuple(paired(summarize(self.old).cases, summarize(self.new).cases)))

    @cached_property
    def differences(self) -> list[str]:
        """Besides the skill. If there are any, the runs are not comparable."""
        found = run_differences(self.old, self.new)
        if self.old.skill_name != self.new.skill_name:
            found.insert(0, f"name: {self.old.skill_name} → {self.new.skill_name}")
        if not found and not all(is_judged_alike(*pair) for pair in self.changes.pairs):
            found.append("judge: `skilldesk regrade` used another")
        return found

    @cached_property
    def left_out(self) -> dict[str, list[str]]:
        """The cases that could not be compared, by the reason."""
        old, new = summarize(self.old), summarize(self.new)
        used = [{pair[side].result.case_id for pair in self.changes.pairs} for side in (0, 1)]
        before = [name for name in self.old.case_ids if name not in used[0]]
        now = [name for name in self.new.case_ids if name not in used[1]]
        found: dict[str, list[str]] = {}
        for name in dict.fromkeys((*now, *before)) if self.old.kind == self.new.kind else ():
            reason = f"only in the {'second' if name in now else 'first'} run"
            if name in now and name in before:
                changed = case_difference(old.case(name), new.case(name))
                reason = changed or "not graded in both runs"
            found.setdefault(reason, []).append(name)
        if partly := self.changes.partly_compared:
            found["the assertions that changed, or were not graded in both runs"] = partly
        return found

    def facts(self) -> Iterator[Fact]:
        for label, run in (("From", self.old), ("To", self.new)):
            yield label, f"{run.id} ({run.attempted_by})"
        for index, difference in enumerate(self.differences):
            if index == 0:
                yield "Caution", "not comparable: more than the skill differs, and may be the cause"
            yield "", difference
        yield "Changes", joined("; ", self.changes.outcome(self.changes.all), self.changes.caveat)
        yield from listed_changes(self.changes.all)
        for reason, names in self.left_out.items():
            yield "Left out", f"{listed(names)}: {reason}"
        if self.text is None:
            yield "Skill", str(self._text)
        elif not self.text:
            yield "Skill", "its files are the same in both runs"

    @cached_property
    def _text(self) -> str | NotKept:
        try:
            return skill_diff(self.old, self.new)
        except NotKept as error:
            return error

    @property
    def text(self) -> str | None:
        """The change to the skill as a unified diff. None if a run did not keep its version."""
        return self._text if isinstance(self._text, str) else None

    def lines(self) -> list[str]:
        """With no control characters: a run may be someone else's."""
        rows = [f"{label:<12}{' '.join(value.splitlines())}" for label, value in self.facts()]
        return [*map(printable, (*rows, *(["", *self.text.splitlines()] if self.text else ())))]

    def as_json(self) -> dict[str, Any]:
        """The output of `diff --json`, whose keys are public.

        A `change` is `fixed`, `broke`, `rose` or `fell`. `differences` says why the runs are not
        `comparable`, and `diff` is null if a run did not keep its skill.
        """

        def named(word: str) -> list[dict[str, str]]:
            found = {(c.case_id, c.assertion): None for c in self.changes.all if c.word == word}
            return [{"case": case, "assertion": assertion} for case, assertion in found]

        return {
            "fixed": named("fixed"),
            "broken": named("broke"),
            "changes": [
                {
                    "case": change.case_id,
                    "assertion": change.assertion,
                    "condition": change.condition,
                    "change": change.word,
                    "before": change.before,
                    "after": change.after,
                    "may_be_chance": change.may_be_chance,
                }
                for change in self.changes.all
            ],
            "runs": [str(self.old.folder), str(self.new.folder)],
            "comparable": not self.differences,
            "differences": self.differences,
            "left_out": [
                {"case": name, "reason": reason}
                for reason, names in self.left_out.items()
                for name in names
            ],
            "diff": self.text,
        }


def write_diff(old: Path, new: Path) -> Path:
    """Raises `UnreadableRun` or `Unavailable`."""
    path, lines = new / "changes.diff", RunDiff(open_run(old), open_run(new)).lines()
    save(path, "".join(f"{line}\n" for line in lines), replace_link=True)
    return path


def skill_diff(old: Run, new: Run) -> str:
    """Raises `NotKept`. Of tasks, it covers those that both runs had."""
    tasks = {"", *old.case_ids} & {"", *new.case_ids}
    before, now = _files(old, tasks), _files(new, tasks)
    names = sorted({*before, *now}, key=lambda name: (name != "SKILL.md", name))
    return "".join(
        f"{line}\n" for name in names for line in _file_diff(name, before.get(name), now.get(name))
    )


def _files(run: Run, tasks: set[str]) -> dict[str, File]:
    """By their paths from the skill's folder."""
    found: dict[str, File] = {}
    for skill in (skill for skill in kept_skills(run) if skill.task in tasks):
        home = f"{skill.task}/{skill.folder}/" if skill.task else ""
        found |= {home + file.path: file for file in skill.files}
        found |= {posixpath.relpath(f"/{f.path}", f"/{skill.place}"): f for f in skill.shared}
    return {name: file for name, file in found.items() if file.content is not None}


def _file_diff(name: str, old: File | None, new: File | None) -> Iterator[str]:
    if old and new and old.executable != new.executable:
        yield f"{name} is {'now' if new.executable else 'no longer'} executable"
    if old and new and old.content == new.content:
        return
    before, now = _lines(old), _lines(new)
    how = "changed" if old and new else "was added" if new else "was removed"
    if before is None or now is None or not (before or now):
        yield f"{name} {how}"
    elif before == now:
        yield f"{name} changed only in its line ends or byte order mark"
    else:
        names = f"a/{name}" if old else "/dev/null", f"b/{name}" if new else "/dev/null"
        yield from difflib.unified_diff(before, now, *names, lineterm="")


def _lines(file: File | None) -> list[str] | None:
    """None for a file that is binary or too long."""
    content = (file and file.content) or b""
    try:
        lines = content.decode("utf-8-sig").splitlines()
    except UnicodeDecodeError:
        return None
    return None if b"\0" in content or len(lines) > _MAX_LINES else lines
