"""The names that authors invent for checks, such as `output_not_contains`, read word by word.

A name with one unknown word has no meaning here: a wrong reading is worse than none.
"""

import re
from functools import lru_cache
from typing import NamedTuple

from skilldesk_schemas.syntax.patterns import lazy

_BOUNDARY = lazy(r"(?<=[a-z])(?=[A-Z])|[-_.:\s]+")
# Each meaning, with the words for it. A word may have several meanings.
_WORDS = {
    "filler": "assert check is be does do to has have the of in are was with text string strings "
    "content contents code status exact",
    "demand": "must should shall expect expects expected required require forbidden banned "
    "prohibited disallowed",
    "not": "not no non never doesnt without none absent missing forbidden banned prohibited "
    "disallowed exclude excludes fails fail nonzero",
    "any": "any one",
    "all": "all every",
    "reply": "output response reply answer final message assistant result",
    "transcript": "transcript",
    "file": "file files path paths artifact glob",
    "glob": "glob",
    "contains": "contain contains icontains substring substrings",
    "mentions": "include includes exclude excludes mention mentions keyword keywords phrase "
    "phrases terms",
    "regex": "regex regexes regexp grep",
    "matches": "match matches matching pattern patterns",
    "equals": "equal equals",
    "exists": "exist exists created",
    "present": "present absent missing",
    "json": "json",
    "valid": "valid",
    "command": "command cmd shell script bash",
    "succeeds": "succeed succeeds success successful passes pass fails fail exit exits zero "
    "nonzero",
    "tool": "tool tools",
    "called": "called call calls use used invoked",
}
_MEANINGS: dict[str, set[str]] = {}
for _meaning, _words in _WORDS.items():
    for _word in _words.split():
        _MEANINGS.setdefault(_word, set()).add(_meaning)
# What a name checks, by the meanings that are left once its modifiers are taken away.
_VERBS = {
    "contains": ("contains", "file contains"),
    "mentions": ("mentions", "file mentions", "contains mentions"),
    "regex": ("regex", "regex matches", "regex contains", "file regex", "file regex matches"),
    "matches": ("matches", "contains matches", "present matches", "file matches"),
    "equals": ("equals",),
    "exists": ("exists", "file exists", "file present", "file glob", "file glob exists"),
    "json": ("json valid", "file json valid"),
    "command": ("command succeeds",),
    "tool": ("tool called",),
}
_VERB_OF = {frozenset(each.split()): verb for verb, forms in _VERBS.items() for each in forms}
_VERB_OF[frozenset({"file", "glob", "matches"})] = "exists"
_VERB_OF[frozenset({"file", "regex", "contains"})] = "regex"
_MODIFIERS = {"filler", "demand", "not", "any", "all", "reply", "transcript"}
# One family of suites is graded by `grep -iE`, and these are its names.
GREP_NAMES = {"content": False, "content_regex": False, "must_not": True, "not_content": True}


class Name(NamedTuple):
    verb: str  # A key of `_VERBS`.
    meanings: frozenset[str]  # Keys of `_WORDS`.
    spelt: str  # In snake case.

    @property
    def negated(self) -> bool:
        return "not" in self.meanings


@lru_cache(maxsize=4096)
def snake(name: str) -> str:
    return "_".join(filter(None, _BOUNDARY.split(re.sub("['’]", "", name)))).lower()


@lru_cache(maxsize=4096)
def read_name(name: str) -> Name | None:
    spelt = snake(name)
    words = spelt.split("_")
    if not all(word in _MEANINGS for word in words):
        return None
    found = [meaning for word in words for meaning in _MEANINGS[word]]
    meanings = frozenset(found)
    verb = _VERB_OF.get(meanings - _MODIFIERS)
    if verb is None or found.count("not") > 1 or {"any", "all"} <= meanings:
        return None
    # `exact_match` is no search, and the text in `code_contains` may be the reply's or a file's.
    if {"exact", "code", "status"} & set(words) and verb not in ("command", "equals"):
        return None
    if spelt == "grep":  # It may hold a command line.
        return None
    if verb == "command" and meanings & {"reply", "transcript"}:
        return None
    return Name(verb, meanings, spelt)
