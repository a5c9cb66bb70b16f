"""The tables of a task.toml that Harbor reads, and the keys in them that it does not know."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache

from skilldesk_schemas.formats.tasks.task import Task, TaskDocument, read_task
from skilldesk_schemas.syntax.nodes import Entry, Fix, Node, descendants, one_of, shown
from skilldesk_schemas.validation.schemas import Schema, load_schema
from skilldesk_schemas.validation.validate import Violation, validate
from skilldesk_server.lint.finding import Severity
from skilldesk_server.lint.respelling import rename, suggestion, without_unit
from skilldesk_server.lint.rule import Hit, LintFile, rule, rules_for
from skilldesk_server.lint.skilleval import is_skilleval
from skilldesk_server.lint.suggest import closest, is_slip

# Names that other tools use, too far from Harbor's for a spelling match.
_OTHER_NAMES = {
    "image": "docker_image",
    "network": "network_mode",
    "hosts": "allowed_hosts",
    "working_dir": "workdir",
    "working_directory": "workdir",
    "disk": "storage_mb",
    "ram": "memory_mb",
    "mem": "memory_mb",
    "sandbox": "environment",
    "src": "source",
    "dest": "destination",
    "cmd": "command",
}
_MAX_GUESSES = 200  # Each costs a pass of difflib, and a file may hold any number of keys.

_BENCHFLOW_VERIFIER_KEYS = ("pytest_plugins", "hardening", "judge")
# A rename is offered only after checking the renamed text, so few are tried.
_MAX_TRIALS = 6
_MAX_TRIAL_CHARS = 20_000


@dataclass(frozen=True, slots=True)
class Table:
    path: tuple[str, ...]  # Keys only, as in a header.
    node: Node
    schema: Schema

    @property
    def role(self) -> str:
        return self.path[-1] if self.path else ""


@dataclass(frozen=True, slots=True)
class UnknownKey:
    """A key that the schema does not know, with the known key that it may stand for."""

    table: Table
    entry: Entry
    meant: str | None

    @property
    def is_required(self) -> bool:
        required = self.table.schema.get("required", ())
        return self.meant in required and not self.table.node.entry(self.meant or "")


def schema_of(root: Node | None) -> Schema:
    if not isinstance(root, TaskDocument):
        return load_schema("task")
    from skilldesk_schemas.formats.tasks.md_schema import settings_schema

    return settings_schema()


def violations(root: Node) -> list[Violation]:
    if not isinstance(root, TaskDocument):
        return validate("task", root)
    from skilldesk_schemas.formats.tasks.md_schema import written_schema

    unset = {node.span for node in descendants(root.written) if node.kind == "null"}
    found = validate("benchflow", root.written, written_schema())
    return [each for each in found if each.value not in unset]


def _as_written(root: Node | None, table: Table, key: str) -> str:
    """The name that this file has for one of a table's keys."""
    if not isinstance(root, TaskDocument):
        return key
    from skilldesk_schemas.formats.tasks.md import RENAMED

    names = {harbors: own for own, harbors in RENAMED.get(table.role, {}).items() if own != "image"}
    return names.get(key, key)


def tables(root: Node | None, *roles: str) -> list[Table]:
    """Every table, or those under one of the keys `roles`, at any depth."""
    return [table for table in _all_tables(root) if not roles or table.role in roles]


def strings(table: Node, key: str) -> list[Node]:
    array = table.get(key)
    return [item for item in array.items if item.kind == "string"] if array else []


@lru_cache(maxsize=1)
def unknown_keys(root: Node | None) -> tuple[UnknownKey, ...]:
    found: list[UnknownKey] = []
    for table in tables(root):
        known = table.schema["properties"]
        if table.path == ("metadata",):  # Its keys are the author's own, but for our one table.
            slips = (e for e in table.node.entries if e.key != "tgt" and is_slip(e.key, "tgt"))
            found += (UnknownKey(table, e, "tgt") for e in slips if _is_context(e.node, known))
            continue
        for entry in table.node.entries:
            if entry.key not in known and entry.node.kind != "missing":
                names = {_as_written(root, table, key): key for key in known}
                guess = _meant(entry.key, names) if len(found) < _MAX_GUESSES else None
                meant = names.get(guess or "")
                if meant or table.path != ("metadata", "tgt"):
                    found.append(UnknownKey(table, entry, meant))
    return tuple(found)


def is_misspelt(root: Node | None, *keys: str) -> bool:
    """Whether one of `keys` is there but misspelt, and so should not be reported as absent."""
    return any(unknown.meant in keys for unknown in unknown_keys(root))


def _meant(key: str, known: Schema) -> str | None:
    stem = without_unit(key)
    if (other := _OTHER_NAMES.get(stem)) in known:
        return other
    measures = {without_unit(name): name for name in known if without_unit(name) != name}
    if stem != key and (measure := closest(stem, measures)):
        return measures[measure]
    return closest(key, known)


def _is_context(node: Node, known: Schema) -> bool:
    keys = (*known["tgt"]["properties"], *load_schema("task")["properties"])
    return node.kind == "object" and all(closest(entry.key, keys) for entry in node.entries)


@lru_cache(maxsize=1)
def _all_tables(root: Node | None) -> tuple[Table, ...]:
    return tuple(_walk((), root, schema_of(root))) if root else ()


def _walk(path: tuple[str, ...], node: Node, schema: Schema) -> Iterator[Table]:
    if items := schema.get("items"):
        for item in node.items:
            yield from _walk(path, item, items.get("else", items))
    elif node.kind == "object" and (known := schema.get("properties")):
        yield Table(path, node, schema)
        for key, _, value in node.entries:
            if key in known:
                yield from _walk((*path, key), value, known[key])


@rule("unknown-key", Severity.WARNING)
def unknown_key(file: LintFile[Task]) -> Iterator[Hit]:
    """A key or table of task.toml is misspelt, misplaced or unknown.

    Harbor drops it without a word, so `[verifer]` or `memroy_mb` leaves the default in force.
    BenchFlow refuses a task.md that has one, so there it is an error. Data of your own goes
    under `[metadata]`.
    """
    is_refused = isinstance(file.root, TaskDocument)
    for unknown, hit in zip(unknown_keys(file.root), _unknown(file), strict=True):
        is_ours = unknown.table.path[:1] == ("metadata",)
        yield hit._replace(severity=Severity.ERROR) if is_refused and not is_ours else hit


def _unknown(file: LintFile[Task]) -> Iterator[Hit]:
    tried: set[tuple[int, str]] = set()
    # SkillEval publishes no list of its keys, so a strange one may well be read there.
    own_key = Severity.INFO if unknown_keys(file.root) and is_skilleval(file) else None
    for unknown in unknown_keys(file.root):
        table, (key, span, _), meant = unknown.table, unknown.entry, unknown.meant
        reader = "skilldesk" if table.path[:1] == ("metadata",) else "Harbor"
        ignored = f"{reader} ignores `{shown(key)}`"
        if reader == "Harbor" and isinstance(file.root, TaskDocument):
            ignored = f"BenchFlow does not know `{shown(key)}`"
        written = _as_written(file.root, table, meant or "")
        if table.role == "verifier" and key in _BENCHFLOW_VERIFIER_KEYS:
            yield Hit(span, f"{ignored}; BenchFlow reads it", severity=Severity.HINT, is_habit=True)
        elif meant and not table.node.entry(meant):
            attempt = (id(table), meant)
            is_due = attempt not in tried and len(tried) < _MAX_TRIALS
            tried.add(attempt)
            fix = _rename(file, unknown, written) if is_due else None
            severity = Severity.ERROR if unknown.is_required else None
            yield Hit(span, f"{ignored}. Did you mean {suggestion(key, written)}?", fix, severity)
        elif home := _home(unknown, schema_of(file.root)):
            yield Hit(span, f"{ignored} here. It belongs {home}")
        elif meant:
            yield Hit(span, f"{ignored}. Did you mean `{written}`, which is already set?")
        else:
            message = f"{ignored}. Remove it, or keep it under `[metadata]`"
            yield Hit(span, message, severity=own_key, is_habit=True)


def _home(unknown: UnknownKey, schema: Schema) -> str | None:
    key, top = unknown.entry.key, schema["properties"]
    if key in top:
        is_table = unknown.entry.node.kind == "object" or key == "steps"
        return "at the top level" if is_table else "above the first table header"
    homes = [f"`[{name}]`" for name, table in top.items() if key in table.get("properties", ())]
    if key in top["steps"]["items"]["properties"] and not homes:
        homes = ["`[[steps]]`"]
    return f"under {' or '.join(homes)}" if homes else None


def _rename(file: LintFile[Task], unknown: UnknownKey, meant: str) -> Fix | None:
    """A fix that renames the key, unless its value would then cause a new finding."""
    if len(file.text) > _MAX_TRIAL_CHARS:
        return None
    table = unknown.table
    free = [key for key in table.schema["properties"] if not table.node.entry(key)]
    # Unsafe, because it is a guess, and puts a setting into force.
    fix = rename(unknown.entry, meant, free)
    choices = (fix._replace(others=()), *fix.others) if fix else ()
    return one_of([each for each in choices if _brings_no_fault(file, unknown, each)])


def _brings_no_fault(file: LintFile[Task], unknown: UnknownKey, fix: Fix) -> bool:
    text = file.text
    for (start, end), written in reversed(fix.edits):
        text = text[:start] + written + text[end:]
    task = read_task(text, file.path.name)
    renamed = file._replace(text=text, document=task, root=task.root, problems=task.problems)
    before = _faults(file) - Counter([f"key {unknown.entry.key}"])
    # The files of a new `tgt` are checked only once it is spelt so.
    return unknown.meant == "tgt" or not _faults(renamed) - before


def _faults(file: LintFile[Task]) -> Counter[str]:
    no_faults = (unknown_key.id, "cannot-run", "run-requirement")
    others = (each for each in rules_for("task") if each.id not in no_faults)
    faults = Counter(each.id for each in others for _ in each.check(file))
    return faults + Counter(f"key {unknown.entry.key}" for unknown in unknown_keys(file.root))
