"""Reads per_task.jsonl, and refuses what cannot be aggregated, with the line at fault."""

import hashlib
import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from skilldesk_grading.core.errors import InvalidInput
from skilldesk_grading.summary.robustness import TaskRecord
from skilldesk_schemas.formats.conditions import CONDITIONS
from skilldesk_schemas.formats.skillshift import SITES
from skilldesk_schemas.limits import MAX_FILE_BYTES
from skilldesk_schemas.syntax.nodes import shown

FILE_NAME = "per_task.jsonl"
CANONICAL_FORM = "skillshift/per-task-v1"

_ALIASES = {"admin": "magento", "shopping_admin": "magento", "wp": "wordpress"}
_TEXTS = ("uid", "site", "condition")
_COUNTS = ("steps", "skill_calls", "skill_failures")
_MAX_COUNT = 10**12


@dataclass(frozen=True, slots=True)
class Records:
    items: Sequence[TaskRecord]
    official: bool  # From SkillShift's own sites, and complete.
    calls_seen: bool = True


def read_records(path: Path, *, ours: bool = False) -> Records:
    """`ours` is for a file from one of our runs, whose skill may be named after a site."""
    lines = dict(_numbered(path))
    if not lines:
        raise InvalidInput(f"{path} has no record; name a run in which a trial has a result")
    official = not ours and _looks_official(list(lines.values()))
    if official:
        lines = {number: each._replace(site=_site(each)) for number, each in lines.items()}
    first: dict[tuple[str, str], int] = {}
    for number, record in lines.items():
        if (earlier := first.setdefault((record.uid, record.condition), number)) != number:
            raise InvalidInput(
                f"{path}:{number}: `{shown(record.uid)}` under {record.condition} is on line "
                f"{earlier} too; keep one"
            )
    if official:
        _require_all_cells(path, lines)
    return Records(list(lines.values()), official)


def commitment(records: Sequence[TaskRecord]) -> str:
    lines = [CANONICAL_FORM]
    for each in sorted(records, key=lambda record: (record.uid, record.condition)):
        counts = (int(each.success), each.steps, each.skill_calls, each.skill_failures)
        lines.append("\t".join([each.uid, each.condition, *map(str, counts)]))
    return hashlib.sha256("".join(f"{line}\n" for line in lines).encode()).hexdigest()


def _numbered(path: Path) -> Iterator[tuple[int, TaskRecord]]:
    try:
        with path.open("rb") as file:
            for number, line in enumerate(iter(lambda: file.readline(MAX_FILE_BYTES), b""), 1):
                try:
                    if line.strip():
                        yield number, _record(_decoded(line))
                except InvalidInput as error:
                    raise InvalidInput(f"{path}:{number}: {error}") from None
    except OSError as error:
        raise InvalidInput(f"cannot read {path} ({error.strerror}); make it readable") from None


def _decoded(line: bytes) -> dict[str, Any]:
    try:
        value = json.loads(line.decode("utf-8-sig"))
    except UnicodeDecodeError:
        raise InvalidInput("this line is not UTF-8; save the file as UTF-8") from None
    except (ValueError, RecursionError):
        value = None
    if not isinstance(value, dict):
        raise InvalidInput(f"this is not a JSON object; {FILE_NAME} has one whole record a line")
    return value


def _record(value: dict[str, Any]) -> TaskRecord:
    if absent := [f"`{key}`" for key in (*_TEXTS, "success", *_COUNTS) if key not in value]:
        raise InvalidInput(f"this record needs {', '.join(absent)}")
    for key in _TEXTS:
        # A tab or a line end would let two different sets of records share a hash.
        text = value[key]
        if not isinstance(text, str) or not text.strip() or any(map(_is_unhashable, text)):
            raise InvalidInput(f"`{key}` must be text on one line, with no tab")
    if not isinstance(value["success"], bool):
        raise InvalidInput("`success` must be true or false")
    for key in _COUNTS:
        if type(value[key]) is not int or not 0 <= value[key] <= _MAX_COUNT:
            raise InvalidInput(f"`{key}` must be a whole number, from 0 to {_MAX_COUNT:,}")
    steps, calls, failures = (value[key] for key in _COUNTS)
    if failures > calls:
        raise InvalidInput(f"`skill_failures` ({failures}) cannot exceed `skill_calls` ({calls})")
    if not isinstance(error := value.get("error"), str | None):
        raise InvalidInput("`error` must be text or null")
    condition = value["condition"].strip().lower().replace("_", "-")
    if condition not in CONDITIONS:
        raise InvalidInput(f"`{shown(condition)}` is no condition; use {', '.join(CONDITIONS)}")
    uid, site, success = value["uid"], value["site"], value["success"]
    return TaskRecord(uid, site, condition, success, steps, calls, failures, error)


def _is_unhashable(char: str) -> bool:
    return char in "\t\r\n" or "\ud800" <= char <= "\udfff"


def _site(record: TaskRecord) -> str:
    name = record.site.strip().lower()
    return _ALIASES.get(name, name)


def _looks_official(records: Sequence[TaskRecord]) -> bool:
    """A user's skill may be called `gitlab`, so one site's name alone is not enough."""
    named = [record for record in records if _site(record) in SITES]
    has_ids = any(record.uid.startswith("skillshift.") for record in named)
    return has_ids or set(map(_site, named)) == set(SITES)


def _require_all_cells(path: Path, lines: dict[int, TaskRecord]) -> None:
    sizes = {(site, condition): 0 for site in SITES for condition in CONDITIONS}
    for number, (_, site, condition, *_rest) in lines.items():
        if site not in SITES:
            raise InvalidInput(
                f"{path}:{number}: `{shown(site)}` is not one of SkillShift's sites "
                f"({', '.join(SITES)}); report your own groups from a separate file"
            )
        sizes[site, condition] += 1
        if sizes[site, condition] > SITES[site]:
            raise InvalidInput(
                f"{path}:{number}: {site}/{condition} has more than the site's {SITES[site]} "
                "tasks; remove the records that do not belong"
            )
    short = [f"{s}/{c} has {n} of {SITES[s]}" for (s, c), n in sizes.items() if n < SITES[s]]
    if short:
        raise InvalidInput(
            f"{path}: a partial SkillShift run cannot be reported; run every task of all 18 "
            f"cells ({', '.join(short)})"
        )
