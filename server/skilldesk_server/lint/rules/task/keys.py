"""Keys of task.toml that Harbor does not know."""

from collections import Counter
from collections.abc import Iterator

from skilldesk_schemas.formats.task import Task, read_task
from skilldesk_schemas.syntax.nodes import Fix
from skilldesk_schemas.syntax.problems import replace, shown
from skilldesk_schemas.validation.schemas import load_schema
from skilldesk_server.lint.finding import Severity
from skilldesk_server.lint.rule import Hit, LintFile, rule, rules_for
from skilldesk_server.lint.rules.task.tables import UnknownKey, unknown_keys
from skilldesk_server.lint.skilleval import is_skilleval

_BENCHFLOW_VERIFIER_KEYS = ("pytest_plugins", "hardening", "judge")
# A rename is offered only after checking the renamed text, so few are tried.
_MAX_TRIALS = 6
_MAX_TRIAL_CHARS = 20_000


@rule("unknown-key", Severity.WARNING)
def unknown_key(file: LintFile[Task]) -> Iterator[Hit]:
    """A key or table of task.toml is misspelt, misplaced or unknown.

    Harbor drops it without a word, so `[verifer]` or `memroy_mb` leaves the default in force.
    Data of your own goes under `[metadata]`.
    """
    tried: set[tuple[int, str]] = set()
    # SkillEval publishes no list of its keys, so a strange one may well be read there.
    own_key = Severity.INFO if unknown_keys(file.root) and is_skilleval(file) else None
    for unknown in unknown_keys(file.root):
        table, (key, span, _), meant = unknown.table, unknown.entry, unknown.meant
        ignored = f"{'skilldesk' if table.role == 'tgt' else 'Harbor'} ignores `{shown(key)}`"
        if table.role == "verifier" and key in _BENCHFLOW_VERIFIER_KEYS:
            yield Hit(span, f"{ignored}; BenchFlow reads it", severity=Severity.HINT)
        elif meant and not table.node.entry(meant):
            if meant in table.schema.get("required", ()):
                continue  # The error for the absent key covers it.
            attempt = (id(table), meant)
            is_due = attempt not in tried and len(tried) < _MAX_TRIALS
            tried.add(attempt)
            fix = _rename(file, unknown, meant) if is_due else None
            yield Hit(span, f"{ignored}. Did you mean `{meant}`?", fix)
        elif home := _home(unknown):
            yield Hit(span, f"{ignored} here. It belongs {home}")
        elif meant:
            yield Hit(span, f"{ignored}. Did you mean `{meant}`, which is already set?")
        else:
            message = f"{ignored}. Remove it, or keep it under `[metadata]`"
            yield Hit(span, message, severity=own_key)


def _home(unknown: UnknownKey) -> str | None:
    key, top = unknown.entry.key, load_schema("task")["properties"]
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
    start, end = unknown.entry.key_span
    text = file.text[:start] + meant + file.text[end:]
    task = read_task(text)
    renamed = file._replace(text=text, document=task, root=task.root, problems=task.problems)
    before = _faults(file) - Counter([f"key {unknown.entry.key}"])
    if _faults(renamed) - before:
        return None
    # Unsafe, because it is a guess, and puts a setting into force.
    return replace(f"Rename to `{meant}`", start, end, meant, safe=False)


def _faults(file: LintFile[Task]) -> Counter[str]:
    others = (each for each in rules_for("task") if each.id != unknown_key.id)
    faults = Counter(each.id for each in others for _ in each.check(file))
    return faults + Counter(f"key {unknown.entry.key}" for unknown in unknown_keys(file.root))
