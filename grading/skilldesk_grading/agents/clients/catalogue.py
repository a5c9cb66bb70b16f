"""What a client showed its model of a skill, as its request gives it away."""

import html
import re
from collections.abc import Iterator
from itertools import takewhile
from typing import Any, NamedTuple

from skilldesk_grading.core.trial import SkillCopy

_ENOUGH = 20  # Characters of a description that cannot be there by chance.
# What a client replaces as it loads a skill: arguments, variables and injected commands.
_FILLED_IN = re.compile(r"\\?\$(\w+(\[\d+\])?|\{\w+\})|!`[^`]*`|```!.*?```", re.DOTALL)


class Listing(NamedTuple):
    offered: bool  # Its name is in the client's list of skills.
    shown: int  # How many characters of its description are there.
    length: int  # Of the whole description.
    in_prompt: bool  # Its instructions are there already.


def listing_of(skill: SkillCopy, request: Any, prompt: str) -> Listing:
    # Only once, and as whole lines: a short prompt may be a part of the list.
    own = rf"^[ \t]*{re.escape(prompt.strip())}[ \t\r]*$"
    text = re.sub(own, "", "\n".join(_strings(request)), count=1, flags=re.MULTILINE)
    names = "|".join(map(re.escape, {skill.name, skill.folder}))
    name = rf"(?:[\w.-]+:)?(?:{names})"  # A plugin's name may stand before it.
    entry = re.search(rf"^- {name}(?=:(?!\S)|$| \()|<name>{name}</name>", text, re.MULTILINE)
    description, shown = _plain(skill.description), 0
    if entry:
        rest = text[entry.end() : entry.end() + 6 * len(skill.description) + 200]
        rest = _plain(html.unescape(rest) if entry[0].startswith("<") else rest)
        start = rest.find(description[:_ENOUGH], 0, 200)
        pairs = zip(rest[start:] if start >= 0 else "", description, strict=False)
        shown = sum(1 for _ in takewhile(lambda pair: pair[0] == pair[1], pairs))
    is_named = skill.inline or re.search(rf"(?<!\S)[/$]{name}(?![\w-])", prompt) is not None
    return Listing(bool(entry), shown, len(description), _has_body(text, skill, is_named))


def _has_body(text: str, skill: SkillCopy, is_named: bool) -> bool:
    """Whether most of its first lines are there. A single one may be there for another reason."""
    lines = [line.strip() for line in _FILLED_IN.sub("\n", skill.body).splitlines()]
    lines = [line for line in lines if line][:20]
    description = _plain(skill.description)
    telling = [line for line in lines if _plain(line) not in description]
    size = sum(map(len, telling))
    if size < _ENOUGH:
        return is_named and all(line in text for line in lines)
    return sum(len(line) for line in telling if line in text) > size / 2


def _strings(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _strings(item)


def _plain(text: str) -> str:
    return " ".join(text.split())
