"""A Word file as text, with its styles, tables, tracked changes, comments and notes."""

import io
import itertools
import re
from collections.abc import Iterable, Iterator
from typing import Any

from docx.opc.package import OpcPackage
from docx.oxml.ns import qn
from docx.oxml.parser import parse_xml

from skilldesk_grading.documents.document import Damaged, Document
from skilldesk_grading.documents.pictures import add_embedded

_OTHER_PARTS = ("header", "footer", "footnotes", "endnotes", "comments")
_SIGNS = {"tab": "\t", "br": "\n", "cr": "\n", "noBreakHyphen": "-"}
_CHANGES = {"ins": "inserted", "moveTo": "inserted", "del": "deleted", "moveFrom": "deleted"}
_REFERENCES = ("commentReference", "footnoteReference", "endnoteReference")
_MAX_FONTS = 30
_TWIPS = 1440  # In an inch.


def read(content: bytes, document: Document) -> None:
    # `docx.Document` refuses templates, and its text leaves out tracked changes and text boxes.
    main = OpcPackage.open(io.BytesIO(content)).main_document_part
    root = parse_xml(main.blob)
    if _name(root) != "document":
        raise Damaged("it is another kind of Office file")
    lines = list(_blocks(root, main))
    related = [each for each in main.rels.values() if not each.is_external]
    for kind in _OTHER_PARTS:
        for part in (each.target_part for each in related if each.reltype.endswith(f"/{kind}")):
            if own := list(_blocks(parse_xml(part.blob), part)):
                lines += [f"\n[{kind.capitalize()}]", *own]
    images = (part for part in main.package.iter_parts() if part.content_type.startswith("image/"))
    for number, part in enumerate((p for p in images if "thumbnail" not in p.partname), 1):
        add_embedded(part.blob, f"picture {number}", document)
    styles = [each.target_part.blob for each in related if each.reltype.endswith("/styles")]
    document.text = "\n".join([*lines, "", *_typography(root, map(parse_xml, styles))])
    document.unseen_looks = "Its pages were not drawn, so how they look is not shown"


def _typography(root: Any, style_sheets: Iterable[Any]) -> Iterator[str]:
    """Once for the whole file, since a note on every run would bury the text."""
    used = {each.get(qn("w:val")) for each in root.iter(qn("w:pStyle"), qn("w:rStyle"))}
    for sheet in style_sheets:
        for style in sheet.iter(qn("w:rPrDefault"), qn("w:style")):
            name = style.get(qn("w:styleId"), "defaults")
            if name in (*used, "Normal", "defaults") and (font := _font(style)):
                yield f"[Style {name}: {font}]"
    if direct := dict.fromkeys(filter(None, map(_font, root.iter(qn("w:r"))))):
        yield f"[Set on parts of the text: {'; '.join(list(direct)[:_MAX_FONTS])}]"


def _font(holder: Any) -> str:
    size, colour = _get(holder, "rPr/sz") or "", _get(holder, "rPr/color")
    face = _get(holder, "rPr/rFonts", "w:ascii")
    facts = face, f"{int(size) / 2:g} pt" if size.isdecimal() else size, colour and f"#{colour}"
    return " ".join(filter(None, facts))


def _name(element: Any) -> str:
    return element.tag.rpartition("}")[2] if isinstance(element.tag, str) else ""


def _get(element: Any, path: str, attribute: str = "w:val") -> str | None:
    """None if there is no such element, and empty if it lacks the attribute."""
    found = element.find("/".join(qn(f"w:{step}") for step in path.split("/")))
    return None if found is None else str(found.get(qn(attribute), ""))


def _blocks(parent: Any, part: Any) -> Iterator[str]:
    for element in parent:
        name = _name(element)
        if name == "p":
            if (text := _inline(element, part)).strip():
                yield _paragraph_label(element) + text
            for section in element.iterfind(f"{qn('w:pPr')}/{qn('w:sectPr')}"):
                yield _section(section)
        elif name == "tr":
            cells = (" / ".join(_blocks(cell, part)) for cell in element if _is_cell(cell))
            yield f"| {' | '.join(cells)} |"
        elif name == "sectPr":
            yield _section(element)
        elif name in ("comment", "footnote", "endnote"):
            author = f" by {by}" if (by := element.get(qn("w:author"))) else ""
            if text := " / ".join(_blocks(element, part)):
                yield f"[{name} {element.get(qn('w:id'))}{author}] {text}"
        else:
            yield from ["[Table]"] if name == "tbl" else []
            yield from _blocks(element, part)


def _is_cell(element: Any) -> bool:
    return _name(element) in ("tc", "sdt")


def _section(section: Any) -> str:
    def inches(path: str, *names: str) -> list[str]:
        values = (_get(section, path, f"w:{name}") or "" for name in names)
        return [f"{int(v) / _TWIPS:.2f}" if v.isdecimal() else v or "?" for v in values]

    size = " by ".join(inches("pgSz", "w", "h"))
    margins = ", ".join(inches("pgMar", "top", "right", "bottom", "left"))
    return f"[End of a section: pages of {size} inches, margins {margins}]"


def _paragraph_label(paragraph: Any) -> str:
    alignment = _get(paragraph, "pPr/jc")
    facts = (
        _get(paragraph, "pPr/pStyle"),
        None if _get(paragraph, "pPr/numPr") is None else "list item",
        alignment and f"aligned {alignment}",
    )
    return f"[{', '.join(filter(None, facts))}] " if any(facts) else ""


def _inline(parent: Any, part: Any) -> str:
    """Word splits a phrase into runs at will, so neighbours with one emphasis are joined."""
    pieces = ((_emphasis(child), _piece(child, part)) for child in parent)
    text = ""
    for mark, group in itertools.groupby((p for p in pieces if p[1]), key=lambda p: p[0]):
        joined = "".join(piece for _, piece in group)
        text += f"{mark}{joined}{mark}" if joined.strip() else joined
    return text


def _emphasis(run: Any) -> str:
    if _name(run) != "r":
        return ""
    marks = {"rPr/b": "**", "rPr/i": "*"}
    return "".join(m for p, m in marks.items() if _get(run, p) not in (None, "0", "false", "off"))


def _piece(element: Any, part: Any) -> str:
    name = _name(element)
    if name in ("t", "delText"):
        return str(element.text or "")
    if name in _SIGNS:
        return "[page break]" if element.get(qn("w:type")) == "page" else _SIGNS[name]
    if name in ("pPr", "rPr", "Fallback"):  # The last repeats its sibling, for older programs.
        return ""
    if name in _REFERENCES:
        return f"[{name.removesuffix('Reference')} {element.get(qn('w:id'))}]"
    if name == "txbxContent":
        return f"[text box: {' / '.join(_blocks(element, part))}]"
    if name == "docPr":
        return f"[drawing: {element.get('descr') or element.get('name')}]"
    return _wrapped(element, _inline(element, part), part)


def _wrapped(element: Any, text: str, part: Any) -> str:
    name = _name(element)
    if name in _CHANGES and text:
        return f"[tracked, {_CHANGES[name]} by {element.get(qn('w:author'))}: {text}]"
    if name in ("instrText", "fldSimple"):
        field = re.sub(r"\s+", " ", element.get(qn("w:instr")) or element.text or "").strip()
        return f"[field {field}]{text}" if field else text
    if name == "hyperlink" and (link := part.rels.get(element.get(qn("r:id")))):
        return f"{text} <{link.target_ref}>"
    return text
