"""What a client showed its model of a skill, as its request gives it away."""

import html
import re
from collections.abc import Iterator
from itertools import takewhile
from typing import Any, NamedTuple

from skilldesk_grading.core.trial import SkillCopy

_ENOUGH = 20  # Characters of a description that cannot be there by chance.


class Listing(NamedTuple):
    offered: bool  # Its name is in the client's list of skills.
    shown: int  # How many characters of its description are there.
    length: int  # Of the whole description.
    in_prompt: bool  # Its instructions are there already.


def listing_of(skill: SkillCopy, request: Any, prompt: str) -> Listing:
    text = html.unescape("\n".join(_strings(request)).replace(prompt, ""))
    names = "|".join(map(re.escape, {skill.name, skill.folder}))
    name = rf"(?:[\w.-]+:)?(?:{names})"  # A plugin's name may stand before it.
    entry = re.search(rf"^- {name}(?=:(?!\S)|$| \()|<name>{name}</name>", text, re.MULTILINE)
    description, shown = _plain(skill.description), 0
    if entry:
        rest = _plain(text[entry.end() : entry.end() + 2 * len(skill.description) + 200])
        start = rest.find(description[:_ENOUGH], 0, 200)
        pairs = zip(rest[start:] if start >= 0 else "", description, strict=False)
        shown = sum(1 for _ in takewhile(lambda pair: pair[0] == pair[1], pairs))
    in_prompt = (
        bool(skill.telltale) and skill.telltale in text and skill.telltale not in description
    )
    return Listing(bool(entry), shown, len(description), in_prompt)


def _strings(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _strings(item)


def _plain(text: str) -> str:
    return " ".join(text.split())
