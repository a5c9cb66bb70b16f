"""Rewrites a check in its author's own vocabulary, such as `must_contain`, in the standard form.

The standard form is what gets graded, so the fix that writes it out cannot change a verdict.
"""

import re
from typing import Any

from skilldesk_schemas.formats.aliases import ALIASES
from skilldesk_schemas.formats.vocabulary import GREP_NAMES, Name, read_name, snake
from skilldesk_schemas.syntax.jsregex import flags_error, misreadings, pattern_error, translated
from skilldesk_schemas.syntax.nodes import shown
from skilldesk_schemas.syntax.patterns import lazy

Json = dict[str, Any]

_MAX_OPERANDS = 200
_NAME_KEYS = (
    *("type", "kind", "method", "check", "assert", "op"),
    *("check_type", "check_method", "assertion_type"),
)
_NOTES = frozenset(
    {"id", "name", "description", "desc", "label", "title", "comment", "note", "notes", "reason"}
    | {"rationale", "why", "trap", "category", "tags", "weight", "priority", "critical", "passed"}
    | {"evidence", "must_pass", "severity", "required", "message", *ALIASES["claim"]}
)
_PATHS = ("path", "paths", "file", "files", "filename", "file_name", "file_path", "filepath")
_GLOBS = ("glob", "file_glob", "path_glob", "file_pattern", "path_pattern")
_TEXTS = (
    *("value", "values", "expected", "substring", "substrings", "contains", "content", "string"),
    *("strings", "needle", "keyword", "keywords", "phrase", "phrases", "terms", "texts"),
    *("any_of", "all_of"),
)
_REGEXES = ("regex", "regexp", "content_regex")
_PATTERNS = ("pattern", "patterns", "content_pattern")
_NEGATIONS = ("negate", "negated", "not", "invert", "inverted", "inverse", "absent")
_POLARITIES = ("expect", "expected", "should_match", "should_exist", "present", "exists")
_STATES = {"present": True, "match": True, "absent": False, "no_match": False}
_CASES = {"case_sensitive": False, "ignore_case": True, "case_insensitive": True}
_REPLY = ("assistant_text", "output", "response", "reply", "answer", "final", "final_message")
_COMMANDS = ("command", "cmd", "run")
_EXIT_CODES = ("exit_code", "expected_exit_code", "expect_exit", "expected_exit")
# Types that only sort claims, or that ask for a judge.
_CLAIM_WORDS = frozenset(
    {"llm", "model", "ai", "judge", "judged", "graded", "rubric", "claim", "semantic", "check"}
    | {"qualitative", "quality", "behavior", "behaviour", "behavioral", "structure", "structural"}
    | {"content", "format", "correctness", "process", "functional", "style"}
)
_OPERANDS = frozenset(
    {*_PATHS, *_GLOBS, *_TEXTS, *_REGEXES, *_PATTERNS, *_NEGATIONS, *_POLARITIES, *_CASES}
    | {*_COMMANDS, *_EXIT_CODES, "script", "target", "flags", "match", "threshold", "count"}
    | {"min", "max", "schema", "timeout", "cwd", "args", "stdout", "stderr", "env"}
)
_IDENTIFIER = lazy(r"[A-Za-z]+(?:[-_.][A-Za-z]+)*")
_SYNTAX = lazy(r"[\\^$.*+?()\[\]{}|]")
# What nobody writes but in a regex.
_TELLS = lazy(r"\S\|\S|\.[*+?{]|\\[^a-zA-Z]|\\[bdswBDSW]|\(\?|^\^|[\])][*+?{]|\[\w-\w|\w\$$")
_SLASHED = lazy(r"/(\^.*/[gims]*|[^/]+/[gims]+)")
_LINE_END = lazy(r"\\.|\[(?:[^\]\\]|\\.)*\]|(\$)", re.DOTALL)


class Doubtful(Exception):
    """The check has no plain meaning. The message says why."""


def is_operand(key: str) -> bool:
    """Whether a key of an assertion, by its name, bears on what is checked."""
    spelt = snake(key)
    return spelt in _OPERANDS or spelt.startswith(("min_", "max_")) or bool(read_name(key))


def is_blank(value: Any) -> bool:
    return value in (None, "", [], {})


def is_identifier(value: Any) -> bool:
    return isinstance(value, str) and bool(_IDENTIFIER.fullmatch(value))


def standard_form(written: Json) -> Json:
    """With the author's notes kept. Raise `Doubtful`."""
    given = {snake(key): value for key, value in written.items() if not is_blank(value)}
    if len(given) < sum(not is_blank(value) for value in written.values()):
        raise Doubtful("it has one key in two spellings")
    check = _read(given)  # It takes what it reads out of `given`.
    if unread := [key for key in given if key not in _NOTES]:
        raise Doubtful(f"skilldesk cannot tell what `{shown(unread[0])}` means here")
    if not isinstance(given.get("check", ""), str) or is_identifier(given.get("check")):
        raise Doubtful("it names two checks")
    if given.get("required") is False:
        check["mustPass"] = False
    return check | {key: value for key, value in written.items() if snake(key) in given}


def _read(given: Json) -> Json:
    if isinstance(inner := given.get("check"), dict) and "type" not in given:
        del given["check"]
        return standard_form(inner)
    key = next((key for key in _NAME_KEYS if is_identifier(given.get(key))), None)
    if key is None and isinstance(given.get("type"), str):
        key = "type"  # In several words.
    if key is None:
        return _keyed(given)
    spelt = snake(written := given.pop(key))
    if spelt in GREP_NAMES and not given.keys().isdisjoint((*_TEXTS, *_PATTERNS)):
        return _named(Name("regex", frozenset({"not"} if GREP_NAMES[spelt] else ()), spelt), given)
    if spelt == "command":
        return _named(Name("command", frozenset(), spelt), given)
    if name := read_name(written):
        return _named(name, given)
    if _CLAIM_WORDS.issuperset(spelt.split("_")):
        return _claim(given, judged=bool({"llm", "judge", "rubric"} & set(spelt.split("_"))))
    raise Doubtful(f"`{shown(written)}` is not a type of check that skilldesk knows")


def _claim(given: Json, *, judged: bool) -> Json:
    keys = ("prompt", "rubric", "criteria", "value") if judged else ()
    key = next((k for k in (*keys, *ALIASES["claim"]) if isinstance(given.get(k), str)), None)
    if key is None:
        raise Doubtful("the assertion holds no claim and no check")
    text = given.pop(key)
    if "text" in given:
        text = f"{given.pop('text')}: {text}"
    return {"text": text} | ({"negate": True} if _negated(given) else {})


def _keyed(given: Json) -> Json:
    """A check such as `{"contains_any": [...]}`, in which each key names one, and all must hold."""
    named = {key: name for key in given if key not in _POLARITIES and (name := read_name(key))}
    named = {key: name for key, name in named.items() if key not in _GLOBS}
    if not named:
        raise Doubtful("this is a home-made check that skilldesk cannot run")
    values = {key: given.pop(key) for key in named}
    negated = _negated(given)
    shared = {key: given.pop(key) for key in list(given) if key not in _NOTES}
    checks = []
    for key, name in named.items():
        for own in _operands_under(name, values[key]):
            if own.keys() & shared.keys():
                raise Doubtful(f"`{key}` and the keys beside it overlap")
            rest = shared | own
            checks.append(_named(name, rest))
            given |= {k: value for k, value in rest.items() if k not in _NOTES}
    return _with_negation(_group(checks, every=True), negated)


def _operands_under(name: Name, value: Any) -> list[Json]:
    listed = value if isinstance(value, list) else [value]
    if all(isinstance(each, dict) for each in listed) and "any" not in name.meanings:
        if "file" in name.meanings and all("." in key for each in listed for key in each):
            return [{"path": path, "value": v} for each in listed for path, v in each.items()]
        return [{snake(key): v for key, v in each.items()} for each in listed]
    # Under such a key, authors also list topics in words, for a person or a model to look for.
    if name.verb in ("mentions", "matches") and any(map(_is_sentence, listed)):
        raise Doubtful(f"`{name.spelt}` may hold text to find, or claims in words")
    return [{"value": value}]


def _is_sentence(value: Any) -> bool:
    return isinstance(value, str) and len(value.split()) > 3 and not _TELLS.search(value)


def _named(name: Name, given: Json) -> Json:
    negated = name.negated != _negated(given)
    if name.verb == "command":
        return _command(name, given, negated)
    if name.verb == "tool":
        return _tool(name, given, negated)
    if name.verb not in ("exists", "json"):
        return _search(name, given, _places(name, given), negated)
    places = _places(name, given) or _as_places(_take(given, ("value", "pattern"), "path")[1])
    if name.verb == "exists" and not given.keys().isdisjoint((*_TEXTS, *_REGEXES, *_PATTERNS)):
        if negated:
            raise Doubtful("it may forbid the file, or only that content")
        return _search(name._replace(verb="contains"), given, places, negated)
    if not all(isinstance(place, dict) for place in places):
        raise Doubtful("it names no file")
    checks = [_on_file(name.verb, place, negated) for place in places]
    return _group(checks, every=_every(name, given, negated))


def _on_file(verb: str, place: Json, negated: bool) -> Json:
    where = {"path": place["file"]} if "file" in place else place
    if verb == "json":
        return _with_negation({"type": "json-valid", **where}, negated)
    if not negated and re.fullmatch(r"(.*/)?[a-z_-]+/?", path := place.get("file", "")):
        path = path.removesuffix("/")  # Other runners take a folder too.
        where = {"glob": f"{{{path},{path}/**}}"}
    return {"type": "file-absent" if negated else "file-exists", **where}


def _tool(name: Name, given: Json, negated: bool) -> Json:
    tool, *more = _listed(_take(given, ("tool", "tool_name", "value"), "tool")[1])
    if more:
        raise Doubtful("it names several tools; write one check for each")
    method = f"tool-call-{'forbidden' if negated else 'required'}"
    check = {"id": name.spelt, "kind": "behavior", "method": method, "value": tool}
    if isinstance(given.get("pattern"), str):
        pattern, flags = _javascript(given.pop("pattern"), "", on_file=False)
        if flags:
            raise Doubtful("a pattern on a tool call takes no flags")
        check |= {"match": pattern, "matchKind": "regex"}
    return check


def _command(name: Name, given: Json, negated: bool) -> Json:
    _, run = _take(given, (*_COMMANDS, "script", "value"), "command")
    if not isinstance(run, str):
        raise Doubtful("its command is not one string")
    if re.search(r"(?<!\$)\{[a-z_]+\}|\{\{|\$\{?(SKILL|WORKSPACE|OUTPUT|RESPONSE|EVAL)", run):
        raise Doubtful("its command has a placeholder that only its own runner fills in")
    check: Json = {"type": "command", "run": run}
    if "files" in given:
        check["files"] = given.pop("files")
    if key := next((key for key in _EXIT_CODES if key in given), None):
        check["exitCode"] = given.pop(key)
        if check["exitCode"] and name.negated:  # `command_fails`, with this very code.
            negated = not negated
    return _with_negation(check, negated)


def _search(name: Name, given: Json, places: list[Any], negated: bool) -> Json:
    if "file" in name.meanings and not places:
        raise Doubtful("it names no file")
    key, value = _needles(given)
    needles, every = _listed(value), _every(name, given, negated, key)
    on_file = any(isinstance(place, dict) for place in places)
    flags = _flags(name, given, on_file)
    if name.verb == "equals":
        if key not in ("value", "expected", "text") or len(needles) > 1 or on_file:
            raise Doubtful("only the reply can be compared, and with one text")
        patterns = [(rf"^\s*{_escaped(needles[0].strip())}\s*$", flags)]
    elif True in {_is_regex(name, key, needle) for needle in needles}:  # Each may be doubtful.
        patterns = [_javascript(needle, flags, on_file) for needle in needles]
    elif every == negated:  # Any of them, or none of them, is one search.
        patterns = [("|".join(map(_escaped, needles)), flags)]
    else:
        patterns = [(_escaped(needle), flags) for needle in needles]
    if len(places) > 1:
        raise Doubtful("it may need a match in any of its files, or in all")
    target = {"target": places[0]} if places and places[0] != "assistant-text" else {}
    checks = [
        {"type": "regex-match", "pattern": pattern, **({"flags": own} if own else {}), **target}
        for pattern, own in patterns
    ]
    return _group([_with_negation(check, negated) for check in checks], every=every)


def _needles(given: Json) -> tuple[str, Any]:
    keys, text = (*_REGEXES, *_PATTERNS, *_TEXTS), given.get("text")
    if not (given.keys().isdisjoint(keys) and text):
        return _take(given, keys, "pattern")
    is_prose = isinstance(text, str) and (re.match(r"[A-Z][a-z]+ \w", text) or _is_sentence(text))
    if is_prose and "description" not in given:
        raise Doubtful("its `text` may be a claim, or the text to find")
    return "text", given.pop("text")


def _is_regex(name: Name, key: str, needle: str) -> bool:
    if "grep" in name.spelt and r"\|" in needle:
        raise Doubtful('`\\|` may be a bar, or grep\'s "or"')
    if name.verb == "regex" or key in _REGEXES:
        return True
    if name.verb == "matches" or key in _PATTERNS:
        # Runners disagree, which matters only for a text such as `total()` or `$5`.
        is_plain = not _SYNTAX.search(needle.replace(".", ""))
        if not (is_plain or _TELLS.search(needle) or name.spelt.count("match")):
            raise Doubtful(f"`{shown(needle)}` may be plain text, or a regex")
        return True
    if name.spelt == "content_contains" and _TELLS.search(needle):
        raise Doubtful(f"`{shown(needle)}` may be plain text, or a regex")
    return False


def _flags(name: Name, given: Json, on_file: bool) -> str:
    """Runners mostly ignore letter case when they look for text in a reply, and nowhere else."""
    flags = given.pop("flags", "")
    if not isinstance(flags, str) or flags_error(flags):
        raise Doubtful("its `flags` are not JavaScript's")
    by_grep = name.spelt in GREP_NAMES and not on_file
    ignores = by_grep or "icontains" in name.spelt
    ignores |= name.verb in ("contains", "mentions") and not on_file
    for key, meaning in _CASES.items():
        if isinstance(given.get(key), bool):
            ignores = given.pop(key) == meaning
    by_line = by_grep or "grep" in name.spelt
    return "".join(dict.fromkeys(flags + "i" * ignores + "m" * by_line))


def _javascript(written: str, flags: str, on_file: bool) -> tuple[str, str]:
    """A pattern for Python, Go or grep, as JavaScript writes it."""
    pattern, inline = translated(written)
    flags = "".join(dict.fromkeys(flags + inline))
    reason = None if pattern else "it is empty"
    if not (reason := reason or pattern_error(pattern, flags)):
        for (start, end), message, instead, _ in reversed(list(misreadings(pattern, flags))):
            pattern = pattern[:start] + (instead or "") + pattern[end:]
            reason = reason if instead else message
    if _SLASHED.fullmatch(written):
        reason = "its slashes may be text, or mark its ends"
    if not pattern.isascii() and re.search(r"\\[bBwW]", pattern):
        reason = "`\\b` and `\\w` know only ASCII letters in JavaScript"
    if reason:
        raise Doubtful(f"its pattern cannot be carried over: {reason}")
    if on_file and "m" not in flags:  # Python's `$` also matches before a file's last line end.
        pattern = _LINE_END.sub(lambda found: r"\n?$" if found[1] else found[0], pattern)
    return pattern, flags


def _escaped(text: str) -> str:
    return _SYNTAX.sub(r"\\\g<0>", text).replace("\b", r"\x08")


def _places(name: Name, given: Json) -> list[Any]:
    """Each is a standard `target`. There is none if the check does not say where to look."""
    places: list[Any] = ["transcript"] if "transcript" in name.meanings else []
    for key in (*_PATHS, *_GLOBS):
        if key in given:
            places += _as_places(given.pop(key), is_glob=key in _GLOBS)
    if (target := given.pop("target", None)) is None or (places and target == "file"):
        return places
    if isinstance(target, dict) and len(target) == 1 and target.keys() < {"file", "glob"}:
        return [*places, target]
    if isinstance(target, str) and snake(target) in (*_REPLY, "transcript"):
        if "file" not in name.meanings:
            return [*places, "transcript" if snake(target) == "transcript" else "assistant-text"]
    elif isinstance(target, str) and re.fullmatch(r"\S*\.\w+", target):
        return places + _as_places(target)
    raise Doubtful("skilldesk cannot tell what its `target` is")


def _as_places(value: Any, *, is_glob: bool = False) -> list[Json]:
    paths = _listed(value)
    for path in paths:
        if re.search(r"^[/~]|^\.\./|[$<\\]|\{[^,]*\}", path):
            raise Doubtful(f"`{shown(path)}` is not a path from the workspace's root")
    return [{"glob" if is_glob or "*" in path else "file": path} for path in paths]


def _negated(given: Json) -> bool:
    """Whether a key such as `negate` or `expect` turns the check around."""
    votes = {given.pop(key) for key in _NEGATIONS if isinstance(given.get(key), bool)}
    has_operand = any(key in given for key in (*_REGEXES, *_PATTERNS, "value", *_PATHS))
    for key in _POLARITIES:
        value = given.get(key)
        # As `expected`, a word may be the very text to find.
        if isinstance(value, str) and (key != "expected" or has_operand):
            value = _STATES.get(snake(value))
        if isinstance(value, bool):
            del given[key]
            votes.add(not value)
    if len(votes) > 1:
        raise Doubtful("its keys disagree on whether it must hold")
    return True in votes


def _every(name: Name, given: Json, negated: bool, key: str = "") -> bool:
    """Whether every item's own check must hold. Negated, "contains any" forbids each item."""
    said = {"any", "all"} & {*name.meanings, key.removesuffix("_of")}
    for option in ("match", "mode"):
        if given.get(option) in ("any", "all"):
            said.add(given.pop(option))
    if len(said) > 1 or (negated and said == {"all"}):
        raise Doubtful("it may be about any of its items, or about all")
    return negated or said != {"any"}


def _take(given: Json, keys: tuple[str, ...], what: str) -> tuple[str, Any]:
    key = next((key for key in keys if key in given), None)
    if key is None:
        raise Doubtful(f"the assertion has no `{what}`")
    return key, given.pop(key)


def _listed(value: Any) -> list[str]:
    items = value if isinstance(value, list) else [value]
    if not items or not all(type(item) in (str, int) and item != "" for item in items):
        raise Doubtful("it holds something other than text, or a list of texts")
    if len(items) > _MAX_OPERANDS:
        raise Doubtful(f"it lists over {_MAX_OPERANDS} items, the limit")
    return list(map(str, items))


def _with_negation(check: Json, negated: bool) -> Json:
    if negated and not check.pop("negate", False):
        check["negate"] = True
    return check


def _group(checks: list[Json], *, every: bool) -> Json:
    form = "all-of" if every else "any-of"
    flat = [m for c in checks for m in (c["assertions"] if c.get("type") == form else [c])]
    return flat[0] if len(flat) == 1 else {"type": form, "assertions": flat}
