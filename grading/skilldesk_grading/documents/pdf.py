"""A PDF: the text of each page, and some of its pages as pictures."""

from collections.abc import Iterator
from typing import Any

import pypdfium2
from pypdfium2 import raw

from skilldesk_grading.core.text import counted, one_line
from skilldesk_grading.documents.document import (
    MAX_PICTURES,
    Damaged,
    Document,
    Picture,
    Unreadable,
)
from skilldesk_grading.documents.pictures import LONGEST_SIDE, THUMBNAIL, fitted

_MAX_PAGES = 500
_PAGES_FOR_LOOKS = 4
_PREVIEW_PAGES = 5
_FEW_CHARS = 100  # A scan may carry a stamp or a page number as text.


def read(content: bytes, document: Document) -> None:
    try:
        pdf = pypdfium2.PdfDocument(content)
    except pypdfium2.PdfiumError as error:
        if b"%PDF-" not in content or b"%%EOF" not in content:
            raise Damaged("it lacks the beginning or the end of one") from None
        # Other programs mend some faults that PDFium does not.
        is_locked = error.err_code == raw.FPDF_ERR_PASSWORD
        raise Unreadable("it has a password" if is_locked else "it may be damaged") from None
    pdf.init_forms()  # Or a filled form is drawn empty.
    facts = [f"{key}: {value}" for key, value in pdf.get_metadata_dict(skip_empty=True).items()]
    facts = [fact for fact in facts if fact.startswith(("Title", "Author", "Subject"))]
    lines, scans = [f"[{'; '.join([counted(len(pdf), 'page'), *facts])}]"], []
    most = _PREVIEW_PAGES if document.preview else _MAX_PAGES
    for index in range(min(len(pdf), most)):
        page = pdf[index]
        text = page.get_textpage().get_text_bounded().replace("\r\n", "\n").strip()
        width, height = page.get_size()
        lines += [f"\n[Page {index + 1}, {width:.0f} by {height:.0f} points]", text]
        lines += _annotations(pdf, page)
        if len(text) < _FEW_CHARS and _is_drawn(page, has_text=bool(text)):
            scans.append(index)
            lines.append("[What this page holds is a picture, and not text.]")
        page.close()
    document.text = "\n".join(lines)
    shown = list(dict.fromkeys((*scans, *range(min(len(pdf), _PAGES_FOR_LOOKS)))))[:MAX_PICTURES]
    shown, side = ([0], max(THUMBNAIL)) if document.preview else (shown, LONGEST_SIDE)
    for index in shown:
        page = pdf[index]
        drawn = page.render(scale=min(2, side / max(page.get_size()))).to_pil()
        image = fitted(drawn, document)
        document.pictures.append(Picture(f"page {index + 1}", image, index in scans))
    if len(pdf) > len(shown):
        document.unseen_looks = f"Only {len(shown)} of its {len(pdf)} pages were drawn"
    if len(pdf) > most:
        document.left_out = f"Only its first {most} pages were read"
    elif len(scans) > MAX_PICTURES:
        document.left_out = f"Only {MAX_PICTURES} of its {len(scans)} scanned pages were drawn"


def _is_drawn(page: Any, *, has_text: bool) -> bool:
    """Text may also have been turned into outlines."""
    kinds = [raw.FPDF_PAGEOBJ_IMAGE, *([] if has_text else [raw.FPDF_PAGEOBJ_PATH])]
    return next(page.get_objects(kinds), None) is not None


def _annotations(pdf: Any, page: Any) -> Iterator[str]:
    """A form's values and comments are no part of a page's text."""
    for index in range(raw.FPDFPage_GetAnnotCount(page)):
        note = raw.FPDFPage_GetAnnot(page, index)
        if pdf.formenv and raw.FPDFAnnot_GetSubtype(note) == raw.FPDF_ANNOT_WIDGET:
            name = _string(raw.FPDFAnnot_GetFormFieldName, pdf.formenv, note)
            value = _string(raw.FPDFAnnot_GetFormFieldValue, pdf.formenv, note)
            yield f"[Form field {name}: {value or '(empty)'}]"
        elif text := _string(raw.FPDFAnnot_GetStringValue, note, b"Contents"):
            yield f"[Annotation: {one_line(text, 2000)}]"
        raw.FPDFPage_CloseAnnot(note)


def _string(getter: Any, *subject: Any) -> str:
    """PDFium is asked for the length first, and then writes UTF-16."""
    size = getter(*subject, None, 0)
    buffer = (raw.FPDF_WCHAR * (size // 2))()
    getter(*subject, buffer, size)
    return bytes(buffer).decode("utf-16-le", "replace").rstrip("\0")
