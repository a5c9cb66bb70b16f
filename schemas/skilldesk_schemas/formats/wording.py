"""Says in plain words what an assertion checks. Stored results keep arc-skill-eval's labels."""

import json
import re
from functools import lru_cache
from typing import Any

from skilldesk_schemas.formats.assertions import (
    Assertion,
    Check,
    Command,
    Equals,
    FileCheck,
    Group,
    Matches,
    TraceCheck,
    read_assertion,
)
from skilldesk_schemas.syntax.json_reader import read_json

# How the labels begin that the reader makes up. Any other text is the author's own.
_LABEL = re.compile(
    r"(not )?(output:\w+|(behavior|safety):[\w-]+|file-\w+|json-valid|regex-match|command|a..-of): "
)


def in_words(assertion: Assertion) -> str:
    if not (_LABEL.match(assertion.text) and (words := _words(assertion.check))):
        return assertion.text
    name = assertion.node.string("id")
    return words[0].upper() + words[1:] + (f" ({name})" if name else "")


def stored_in_words(text: str, written: Any) -> str:
    """For a stored verdict: its text, and the assertion as it was written."""
    if not (isinstance(written, dict) and _LABEL.match(text)):
        return text
    return _stored_in_words(text, json.dumps(written))


@lru_cache(maxsize=4096)
def _stored_in_words(text: str, written: str) -> str:
    node = read_json(written).root
    return in_words(read_assertion(node)._replace(text=text)) if node else text


def _words(check: Check) -> str:
    """Empty for a check whose text already says it."""
    match check:
        case FileCheck("json-valid", path, is_glob, negate):
            # With a glob, all of its files must be valid.
            what = f"every file in {path}" if is_glob and not negate else _file(path, is_glob)
            return f"{what} is {'not ' if negate else ''}valid JSON"
        case FileCheck(method, path, is_glob, negate):
            if (method == "file-absent") != negate:
                return f"no file matches {path}" if is_glob else f"the file {path} does not exist"
            return f"a file matches {path}" if is_glob else f"the file {path} exists"
        case Matches(pattern, flags, path, is_glob, with_calls, negate):
            said = "the transcript" if with_calls else "the reply"
            where, verb = _file(path, is_glob) if path else said, "matches"
            if negate and is_glob:
                where = f"no file in {path}"
            elif negate:
                verb = "does not match"
            return f"{where} {verb} /{pattern}/{flags}"
        case Group(every, members):
            parts = (f"({_words(m)})" if isinstance(m, Group) else _words(m) for m in members)
            return (", and " if every else ", or ").join(parts)
        case Equals(expected, negate):
            return f'the reply is {"not " if negate else ""}exactly "{expected}"'
        case Command(run, _, code, negate):
            if code:
                return f"the command `{run}` {'does not exit' if negate else 'exits'} with {code}"
            return f"the command `{run}` {'fails' if negate else 'succeeds'}"
        case TraceCheck():
            return f"the agent {_conduct(check)}"
    return ""


def _file(path: str, is_glob: bool) -> str:
    return f"a file in {path}" if is_glob else f"the file {path}"


def _conduct(check: TraceCheck) -> str:
    value, wanted = check.value, check.match
    if check.method == "command-forbidden":
        wanted = wanted or value
    like = f" matching /{wanted}/" if check.match_is_regex else f' with "{wanted}"'
    like = like if wanted else ""
    match check.method:
        case "tool-call-required" | "tool-call-forbidden":
            verb, what = "call", (f"the tool {value}" if value else "a tool") + like
        case "command-forbidden":
            verb, what = "run", f"a command{like}"
        case "skill-read-required":
            verb, what = "read", f"the skill {value}" if value else "a skill"
        case "no-forbidden-files-touched":
            verb, what = "change", " or ".join(check.paths)
        case "external-call-forbidden":
            verb, what = "make", "an external call" + (f" to {value}" if value else "")
        case _:
            verb, what = "make", "a live external call"
    does = check.method.endswith("-required") != check.negate
    return f"{verb}s {what}" if does else f"does not {verb} {what}"
