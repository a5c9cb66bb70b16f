"""What the judge was shown, in the form in which a label keeps it, and back."""

from collections import Counter
from collections.abc import Callable

from skilldesk_grading.core.messages import Image
from skilldesk_grading.documents.document import Document, Picture
from skilldesk_grading.graders.assertions.judge_input import JudgeInput
from skilldesk_grading.graders.assertions.unseen import Seen
from skilldesk_schemas.results import labels

# The judge's own limits bound the text. Pictures would soon make the file too large to commit.
_PICTURE_BYTES = 1024 * 1024
_TOO_LARGE = "a label keeps only 1 MB of pictures"
_NOT_KEPT = Image("", b"")


def record_of(material: JudgeInput, clean: Callable[[str], str]) -> labels.Shown:
    """`clean` takes out of a text what must not be committed."""
    pictures, room = [], _PICTURE_BYTES
    for name, image in material.pictures:
        if (room := room - len(image.data)) >= 0:
            pictures.append(labels.Picture(clean(name), image.media_type, image.data))
    # Pictures come in the order of their files' paths.
    owners = sorted(seen.path for seen in material.documents for _ in range(seen.shown))
    kept = Counter(owners[: len(pictures)])
    documents = (
        labels.Document(
            path=clean(path),
            kind=document.kind,
            has_text=bool(document.text),
            essential=tuple(picture.essential for picture in document.pictures),
            shown=kept[path],
            blind=_TOO_LARGE if kept[path] < shown else blind,
            left_out=clean(document.left_out),
            unseen_looks=document.unseen_looks,
            uncalculated=document.uncalculated,
        )
        for path, document, shown, blind in material.documents
    )
    # In lines, so that a diff of the file can be read.
    parts = (labels.Part(clean(n), tuple(clean(body).split("\n"))) for n, body in material.parts)
    return labels.Shown(tuple(parts), tuple(pictures), tuple(documents))


def material_of(record: labels.Shown, blind: str) -> JudgeInput:
    """`blind` says why the judge can be shown no picture, if that is known already."""
    parts = tuple((part.name, "\n".join(part.lines)) for part in record.parts)
    bodies = {name.partition(" ")[2]: body for name, body in parts}
    documents = tuple(
        Seen(each.path, _document(each, bodies.get(each.path, "")), each.shown, each.blind)
        for each in record.documents
    )
    if blind:
        return JudgeInput(parts, (), documents).unseen(blind)
    pictures = tuple((each.name, Image(each.media_type, each.data)) for each in record.pictures)
    return JudgeInput(parts, pictures, documents)


def _document(kept: labels.Document, body: str) -> Document:
    return Document(
        kept.kind,
        body if kept.has_text else "",
        [Picture("", _NOT_KEPT, essential) for essential in kept.essential],
        left_out=kept.left_out,
        unseen_looks=kept.unseen_looks,
        uncalculated=kept.uncalculated,
    )
