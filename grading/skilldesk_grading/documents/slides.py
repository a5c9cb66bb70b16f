"""A slide deck as text: each slide's shapes, tables, charts and notes."""

import io
from collections.abc import Iterator
from typing import Any

from pptx.package import Package
from pptx.shapes.group import GroupShape
from pptx.shapes.picture import Picture

from skilldesk_grading.core.text import counted
from skilldesk_grading.documents.document import Damaged, Document
from skilldesk_grading.documents.pictures import add_embedded

_EMU = 914_400  # In an inch.


def read(content: bytes, document: Document) -> None:
    # `pptx.Presentation` refuses templates.
    deck: Any = getattr(Package.open(io.BytesIO(content)).main_document_part, "presentation", None)
    if deck is None:
        raise Damaged("it is another kind of Office file")
    width, height = ((side or 0) / _EMU for side in (deck.slide_width, deck.slide_height))
    lines = [f"[{counted(len(deck.slides), 'slide')} of {width:.2f} by {height:.2f} inches]"]
    for number, slide in enumerate(deck.slides, 1):
        hidden = ", hidden" if slide.element.get("show") == "0" else ""
        lines += [f"\n[Slide {number}, layout {slide.slide_layout.name}{hidden}]"]
        lines += _shapes(slide.shapes, f"slide {number}", document)
        lines += _typography(slide.element)
        notes = slide.has_notes_slide and slide.notes_slide.notes_text_frame
        if notes and notes.text.strip():
            lines.append(f"[Speaker notes] {notes.text}")
    document.text = "\n".join(lines).replace("\v", "\n")
    document.unseen_looks = "Its slides were not drawn, so how they look is not shown"


def _typography(slide: Any) -> Iterator[str]:
    """What the slide sets for itself. The rest comes from its layout and theme."""
    sizes = (f"{int(size) / 100:g} pt" for size in slide.xpath(".//@sz") if size.isdecimal())
    colours = (f"#{colour}" for colour in slide.xpath(".//a:srgbClr/@val"))
    if used := dict.fromkeys((*slide.xpath(".//a:latin/@typeface"), *sizes, *colours)):
        yield f"[Fonts and colours: {', '.join(used)}]"


def _shapes(shapes: Any, place: str, document: Document) -> Iterator[str]:
    for shape in shapes:
        if isinstance(shape, GroupShape):
            yield from _shapes(shape.shapes, place, document)
        elif isinstance(shape, Picture):
            yield f"[Picture: {''.join(shape.element.xpath('.//p:cNvPr/@descr')) or shape.name}]"
            if shape.element.blip_rId:  # Else it is only linked.
                add_embedded(shape.image.blob, f"a picture on {place}", document)
        elif shape.has_text_frame:
            yield from _text(shape)
        elif getattr(shape, "has_table", False):
            yield "[Table]"
            yield from (f"| {' | '.join(c.text for c in row.cells)} |" for row in shape.table.rows)
        elif getattr(shape, "has_chart", False):
            yield from _chart(shape.chart)
        elif shape.element.tag.endswith("graphicFrame"):
            yield f"[{shape.name}: a diagram or an embedded object; content cut]"


def _text(shape: Any) -> Iterator[str]:
    lines = ["  " * line.level + line.text for line in shape.text_frame.paragraphs if line.text]
    if lines:
        role = shape.placeholder_format.type.name if shape.is_placeholder else "text"
        yield f"[{role.replace('_', ' ').capitalize()}] " + "\n".join(lines)


def _chart(chart: Any) -> Iterator[str]:
    title = chart.chart_title.text_frame.text if chart.has_title else ""
    try:
        yield f'[Chart "{title}", {chart.chart_type.name.lower()}]'
        for plot in chart.plots:
            yield f"Categories: {', '.join(plot.categories)}"
            yield from (f"{each.name}: {', '.join(map(str, each.values))}" for each in plot.series)
    except (NotImplementedError, ValueError):  # A kind that the library does not know.
        yield f'[Chart "{title}"; content cut]'
