"""Sets aside a verdict that rests on a part of a file which the judge was not shown.

The judge is told to give none, but a weak one fails whatever it finds no support for.
"""

import posixpath
import re
from collections.abc import Sequence
from typing import NamedTuple

from skilldesk_grading.documents.document import NOT_CALCULATED, Document


def _words(alternatives: str) -> re.Pattern[str]:
    return re.compile(rf"\b(?:{alternatives})(?:s|e?d|ing)?\b", re.IGNORECASE)


_PICTURES = "chart|plot|graph|figure|diagram|image|picture|photo|screenshot|logo|icon|poster"
_DOCUMENTS = "document|report|letter|memo|invoice|page|scan"
# By which a claim means a file without naming it.
_NOUNS = {
    "picture": _words(f"{_PICTURES}|png|jpe?g|gif|axis|axes|legend|bar"),
    "PDF": _words(f"{_DOCUMENTS}|pdf|form"),
    "Word file": _words(f"{_DOCUMENTS}|docx"),
    "workbook": _words("workbook|(?:spread|work)?sheet|excel|xlsx|cell|column|row|total"),
    "slide deck": _words("slide|deck|presentation|pptx"),
}
_LOOKS = _words(r"font|typeface|colou?r|visual(?:ly)?|look|overlap|overflow|border|shade|spacing")
_ON_A_PICTURE = _words(_PICTURES)
_BEING_THERE = _words("exist|create|save|writ(?:e|ten)|wrote|produce|generate|mention|name|valid")
_CONTENT = _words("shown?|depict|display|contain|has|have|with|include|says?|label(?:led|ed)?")
_ABOUT_WORK = _words("reply|response|answer|script|code|command")
_VALUES = _words("total|sum|value|equal|result|amount|average|comes?|show|calculate|compute")
_NUMBER = re.compile(r"(?<![\w.])\d[\d,]*(?:\.\d+)?")
_FILE_NAME = re.compile(r"\w\.[A-Za-z][A-Za-z0-9]{1,4}\b")


class Seen(NamedTuple):
    """How much of a document reaches the judge."""

    path: str
    document: Document
    shown: int  # Of its pictures, the essential ones first.
    blind: str = ""  # Why the judge sees none at all.

    @property
    def unshown(self) -> str:
        count = len(self.document.pictures)
        if self.shown >= count:
            return ""
        which = "Its picture is" if count == 1 else f"{count - self.shown} of its pictures are"
        return f"{which} not shown: {self.blind or 'there is a limit on pictures'}"

    @property
    def lacks(self) -> str:
        """What is missing of its content."""
        essential = sum(picture.essential for picture in self.document.pictures)
        return self.document.left_out or (self.unshown if self.shown < essential else "")

    @property
    def is_opaque(self) -> bool:
        """Nothing of its content is shown."""
        pictures = self.document.pictures
        if pictures:
            return not self.shown and all(picture.essential for picture in pictures)
        return bool(self.document.left_out and not self.document.text)

    def shows_pictures_for(self, claim: str) -> bool:
        if not (self.shown and self.is_meant_by(claim)):
            return False
        return self.document.pictures[0].essential or bool(_ON_A_PICTURE.search(claim))

    def is_meant_by(self, claim: str) -> bool:
        if names(claim, posixpath.basename(self.path)):
            return True
        nouns = _NOUNS.get(self.document.kind)
        is_about_else = _FILE_NAME.search(claim) or _ABOUT_WORK.search(claim)
        return bool(nouns and nouns.search(claim) and not is_about_else)


def names(text: str, name: str) -> bool:
    return name in text and bool(re.search(rf"(?<![\w.-]){re.escape(name)}(?![\w-]|\.\w)", text))


def doubt(files: Sequence[Seen], claim: str, passed: bool | None, note: str) -> str | None:
    """Why the judge could not know, if it could not. `note` is its reason for the verdict."""
    for seen in files:
        # A judge that cannot tell has nothing to lose, and its note may name the file.
        is_meant = seen.is_meant_by(claim) or (passed is None and names(note, seen.path))
        if is_meant and (reason := _doubt(seen, claim, passed, note)):
            return f"Not graded: the judge could not see all of `{seen.path}`. {reason}"
    return None


def _doubt(seen: Seen, claim: str, passed: bool | None, note: str) -> str:
    document = seen.document
    claim = claim.replace(seen.path, "it").replace(posixpath.basename(seen.path), "it")
    if _BEING_THERE.search(claim) and not _CONTENT.search(claim) and passed:
        return ""  # The listing shows as much.
    if passed:
        return seen.lacks if seen.is_opaque and not _ABOUT_WORK.search(claim) else ""
    if seen.lacks:
        return seen.lacks
    if seen.unshown and (_ON_A_PICTURE.search(claim) or _LOOKS.search(claim)):
        return seen.unshown
    if document.unseen_looks and _LOOKS.search(claim):
        return document.unseen_looks
    if document.uncalculated and (NOT_CALCULATED in note or _asks_for_value(claim, document.text)):
        return "Its formulas have no stored values"
    return ""


def _asks_for_value(claim: str, text: str) -> bool:
    """Whether it names a figure that no cell holds, and that a formula may give."""
    held = set(_NUMBER.findall(text))
    figures = (figure.replace(",", "") for figure in _NUMBER.findall(claim))
    in_cell = re.search(r"\b[A-Z]{1,2}\d+\b", claim)
    return bool(in_cell or _VALUES.search(claim)) and any(f not in held for f in figures)
