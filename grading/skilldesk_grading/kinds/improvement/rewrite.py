"""From a model's reply to a whole SKILL.md, of which only the body or the description is new."""

import json
import re
from collections.abc import Iterator

from skilldesk_grading.agents.asking import Unusable
from skilldesk_schemas.formats.skill import read_skill
from skilldesk_schemas.syntax.lines import newline_of

_THINKING = re.compile(r"\A\s*<(think|thinking|reasoning)>.*?</\1>", re.DOTALL)
_FENCE = re.compile(r"^(`{3,}|~{3,})[ \t]*([^`\n]*)$", re.MULTILINE)
_OF_A_DOCUMENT = ("", "markdown", "md", "text", "txt", "plaintext", "yaml", "yml", "skill.md")
_FRONTMATTER = re.compile(r"^---\n(?=(?:.+\n)*?(?:name|description):)", re.MULTILINE)
_START = re.compile(f"{_FRONTMATTER.pattern}|^#{{1,6}} ", re.MULTILINE)
_OPENING = re.compile(
    r"(?:sure|certainly|of course|okay|here(?:'s|’s| is| are)|below is|based on|looking at"
    r"|sorry|unfortunately|as an ai|i(?:['’]\w+)?)(?![\w/])",
    re.IGNORECASE,
)
_NAMES_IT = re.compile(r"\b(?:body|description|skill|version|rewrite)\b", re.IGNORECASE)
_CLOSING = re.compile(
    r"\n\n(?:---\n+)?[*#\s]*(?:let me know|i hope|hope this|would you like|i(?:['’]ve| have)? "
    r"(?:added|changed|kept|made)|(?:key|main) changes|changes made|what (?:i )?changed"
    r"|th(?:is|e) (?:new|revised|updated|improved) (?:version|body|description)"
    r"|this (?:version|rewrite|revision))\b",
    re.IGNORECASE,
)
_NOT_TEXT = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
_ELIDED = re.compile(
    r"^\W*[\[(<.…].{0,40}\b(?:rest|remainder|remaining|same)\b.{0,40}"
    r"\b(?:unchanged|the same|as before|as above)\W*$",
    re.IGNORECASE | re.MULTILINE,
)


def part_of(text: str, part: str) -> str:
    skill = read_skill(text)
    return _with_lf(skill.body if part == "body" else skill.description or "").strip("\n")


def rewritten_by(reply: str, text: str, part: str) -> str:
    """`text` with the part that the reply proposes. Raises `Unusable`."""
    old = part_of(text, part)
    new = _proposed(_THINKING.sub("", _with_lf(reply)).strip(), old, part)
    if _FRONTMATTER.match(new) and read_skill(new).frontmatter:
        new = part_of(new, part)
    elif _FRONTMATTER.match(new):
        raise Unusable(f"its frontmatter cannot be read; give only the {part}")
    elif part == "description":
        new = _unquoted(new)
    if not any(map(str.isalnum, new)):
        raise Unusable(f"the {part} is empty")
    if set(_NOT_TEXT.findall(new)) - set(text):
        raise Unusable("it holds control characters")
    if any(match[0] not in old for match in _ELIDED.finditer(new)):
        raise Unusable(f"it leaves out what is unchanged; give the whole {part}")
    return _with_body(text, new) if part == "body" else _with_description(text, new)


def _proposed(reply: str, old: str, part: str) -> str:
    opening, closing = f"<new_{part}>", f"</new_{part}>"
    if closing in reply:  # The last pair, since talk before it may name the tags.
        inside = reply.rpartition(closing)[0].rpartition(opening)[2].strip()
        whole = (block for block, around in _blocks(inside) if not around.strip())
        return next(whole, inside)
    if re.search(f"^{opening}", reply, re.MULTILINE):
        raise Unusable(f"it has no {closing}, so it seems to be cut off")
    lead = _FENCE.split(reply, maxsplit=1)[0]
    if not (_kept(lead, old) or _FRONTMATTER.search(lead)):  # Or the text began before any fence.
        blocks = [block for block, around in _blocks(reply) if not _is_example(block, around, old)]
        if blocks:
            return max(blocks, key=len)
    if bare := _without_talk(reply, old, part):
        return bare
    raise Unusable(f"it holds no {part} between {opening} and {closing}")


def _blocks(text: str) -> Iterator[tuple[str, str]]:
    """Each outermost fenced block that could be a document, and the text around it."""
    fences = list(_FENCE.finditer(text))
    while fences:
        first = fences.pop(0)
        inner = ""
        while fences:
            fence = fences.pop(0)
            if inner and fence[1].startswith(inner) and not fence[2].strip():
                inner = ""
            elif not inner:
                # Models nest fences of one length. A bare one opens a block if two more follow.
                is_other = fence[1][0] != first[1][0] or len(fence[1]) != len(first[1])
                if not (is_other or fence[2].strip() or _pairs_up(fences, first[1])):
                    break
                inner = fence[1]
        else:
            if not _START.search(text, 0, first.start()):
                raise Unusable("its code fence is never closed, so it seems to be cut off")
            return
        if first[2].strip().lower() in _OF_A_DOCUMENT:
            around = text[: first.start()] + text[fence.end() :]
            yield text[first.end() : fence.start()].strip(), around


def _pairs_up(later: list[re.Match[str]], mark: str) -> bool:
    same = [fence for fence in later if fence[1] == mark]
    return len(same) > 1 and len(same) % 2 == 0 and not same[0][2].strip()


def _is_example(block: str, around: str, old: str) -> bool:
    """Whether the block is a part of the new text, and not all of it."""
    inside, outside = _kept(block, old), _kept(around, old)
    if inside != outside:
        return outside > inside
    return around.startswith("# ") or bool(_START.search(around) and not _START.search(block))


def _kept(text: str, old: str) -> int:
    shared = set(text.splitlines()) & set(old.splitlines())
    return sum(len(line) for line in shared if any(map(str.isalnum, line)))


def _without_talk(reply: str, old: str, part: str) -> str:
    """Of a reply that marks neither end of its text. Empty if it is all talk."""
    start = _START.search(reply)
    if start and start[0].startswith("---") and not _kept(reply[: start.start()], old):
        reply = reply[start.start() :]
    lead = re.split(r"\n\n|\n(?=#)|(?<=:)\n", reply, maxsplit=1)[0]
    is_talk = _OPENING.match(lead) or (lead.endswith(":") and _NAMES_IT.search(lead))
    if is_talk and not _kept(lead, old) and not _START.match(lead):
        reply = reply[len(lead) :].strip()
    ends = (end.start() for end in _CLOSING.finditer(reply) if end[0].strip() not in old)
    reply = reply[: next(ends, None)]
    if part == "body":
        return reply if start or _kept(reply, old) else ""
    is_prose = (len(reply.split()) >= 4 or not reply.isascii()) and reply[:1] not in "{[<"
    return reply if reply.startswith("---\n") or (is_prose and "\n\n" not in reply) else ""


def _unquoted(description: str) -> str:
    """It may come as a line of YAML, with or without its key."""
    key = re.search(r"^description:", description, re.MULTILINE)
    if not key and not description.startswith(('"', "'")):
        return description
    skill = read_skill(f"---\n{'' if key else 'description: '}{description}\n---\n")
    if skill.description and not skill.problems:
        return skill.description
    return description[key.end() if key else 0 :]


def _with_body(text: str, body: str) -> str:
    skill, newline = read_skill(text), newline_of(text)
    front = text[: skill.body_start].rstrip("\r\n") + newline
    gap = skill.body[: len(skill.body) - len(skill.body.lstrip("\r\n"))]
    return front + gap + f"{body.rstrip()}\n".replace("\n", newline)


def _with_description(text: str, description: str) -> str:
    skill, line = read_skill(text), " ".join(description.split())
    entry = skill.frontmatter.entry("description") if skill.frontmatter else None
    if entry is None:
        raise Unusable("the skill has no `description` to replace")
    start = entry.key_span.start
    end = start + len(text[start : max(entry.node.span.end, entry.key_span.end + 1)].rstrip())
    plain, quoted = (
        f"{text[:start]}description: {value}{text[end:]}"
        for value in (line, json.dumps(line, ensure_ascii=False))
    )
    read = read_skill(plain)
    return plain if read.description == line and not read.problems else quoted


def _with_lf(text: str) -> str:
    return text.replace("\r\n", "\n")
