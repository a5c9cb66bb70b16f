"""A description that gives the model nothing to choose the skill by."""

import re
from collections.abc import Iterator
from unicodedata import east_asian_width

from skilldesk_schemas.formats.skill import Skill
from skilldesk_server.lint.finding import Severity
from skilldesk_server.lint.rule import Hit, LintFile, rule
from skilldesk_server.lint.rules.skill.clients import reads
from skilldesk_server.lint.rules.skill.values import lost_text

_MAX_CHARS = 120  # Nobody writes more without naming a subject.
_THAI = "\u0e00"  # Lao, Burmese and Khmer follow it.
_ADVICE = "say what the skill does and when to use it, in the words that a user would"
# Words that would suit any skill. A final `s` is dropped before a word is looked up.
_FILLER = """
    a about agent ai all an and any anything appropriate are as assist assistance
    assistant be brief by can claude common data describe description different do document doe
    everything file fixme for general generic go goe good handle help helper helpful here i in
    is it kind lot many me misc miscellaneous my need needed necessary new of on or out perform
    placeholder process processe provide purpose relevant replace request required short should
    simple skill some something stuff task tbd that the thi thing to todo tool use used useful user
    utilitie utility variou want what when whenever with work you your
    aide ajuda aiuta aufgaben avec ayuda bei coisa com con cosa de hilft tâche tarea tarefa
    помогает с задачами
"""
# The same, for languages that put no space between words.
_UNSPACED = "[帮幫]助|用户|[处處]理|各种|任[务務]|工具|技能|手伝い|ヘルプ|タスク|し?ます|[的を]"


@rule("vague-description", Severity.WARNING)
def vague_description(file: LintFile[Skill]) -> Iterator[Hit]:
    """`description` is too vague for the model to choose the skill by.

    Until it chooses, the model sees only the name and the description. `Helps with documents` has
    no word that sets the skill apart. Write `Fills in PDF forms. Use when the user supplies one`.
    A single word, or the name over again, is `info`. A skill with `disable-model-invocation` is
    exempt. `skilldesk triggers` measures how well a description works.
    """
    skill, root = file.document, file.root
    entry = root.entry("description") if root else None
    if not (root and entry and skill.description and skill.model_invocable):
        return
    more = root.string("when_to_use") if reads(file, "when_to_use") else None
    text = f"{skill.description} {more or ''}".strip().casefold()
    if not text or len(text) > _MAX_CHARS or lost_text(file, entry):
        return
    words = _words(text if text.isascii() else re.sub(_UNSPACED, " ", text))
    telling = set(words) - set(_words(_FILLER))
    if not telling:
        yield Hit(entry.node.span, f"This description would suit any skill; {_ADVICE}")
    elif _is_one_word(text) or _words(text) == _words((skill.name or "").casefold()):
        message = f"This description gives the model little to choose by; {_ADVICE}"
        yield Hit(entry.node.span, message, severity=Severity.INFO)


def _words(text: str) -> list[str]:
    return [word.removesuffix("s") for word in re.findall(r"[^\W_]+", text)]


def _is_one_word(text: str) -> bool:
    """Chinese, Japanese and Thai have no spaces, so length decides too."""
    word = text.strip(".!。！")
    letters = sum(4 if east_asian_width(c) == "W" else 2 if c >= _THAI else 1 for c in word)
    return word.isalpha() and letters <= 12
