"""What is read of each kind of document, and the bounds on reading it."""

import io
import zipfile

import docx
import openpyxl
import pptx
import pytest
import xlsxwriter
from docx.oxml import parse_xml
from docx.oxml.ns import nsdecls
from openpyxl.chart import BarChart, Reference
from openpyxl.styles import Font
from PIL import Image
from pptx.chart.data import CategoryChartData
from pptx.enum.chart import XL_CHART_TYPE

from skilldesk_grading.documents import reader
from skilldesk_grading.documents.worker import read
from tests.support.documents import colour_of, letter, pdf, picture, workbook


def saved(thing):
    thing.save(packed := io.BytesIO())
    return packed.getvalue()


def test_a_word_file_keeps_what_claims_are_made_about():
    file = docx.Document()
    file.add_heading("Lease", 1)
    line = file.add_paragraph("Pay ")
    for piece in ("by Fri", "day"):
        line.add_run(piece).bold = True
    file.add_comment(line.runs[0], "Too soon?", author="Bo")
    changed = f'<w:del {nsdecls("w")} w:author="Al"><w:r><w:delText>now</w:delText></w:r></w:del>'
    file.add_paragraph()._p.append(parse_xml(changed))
    for cell, text in zip(file.add_table(1, 2).rows[0].cells, ("Rent", "900"), strict=True):
        cell.text = text
    file.sections[0].footer.paragraphs[0].text = "Confidential"
    file.add_picture(io.BytesIO(picture("blue")))
    document = read("Word file", saved(file))
    for part in (
        "[Heading1] Lease",
        "**by Friday**",
        "[comment 0 by Bo] [CommentText] Too soon?",
        "[tracked, deleted by Al: now]",
        "| Rent | 900 |",
        "Confidential",
        "[Style Heading1: 14 pt #365F91]",
    ):
        assert part in document.text
    assert [colour_of(each.image.data) for each in document.pictures] == ["blue"]


def test_a_workbook_has_its_formulas_formats_and_charts():
    book = openpyxl.load_workbook(io.BytesIO(workbook()))
    sheet, chart = book.active, BarChart()
    sheet["A1"].font, sheet["B2"].number_format, sheet.freeze_panes = Font(bold=True), "$0", "A2"
    sheet["XFD1048576"], chart.title = "far", "Costs"
    chart.add_data(Reference(sheet, 2, 2, 2, 3))
    sheet.add_chart(chart)
    text = read("workbook", saved(book)).text
    for part in (
        "A1: Item [bold]",
        "B2: 1000 [format $0]",
        "B4: =SUM(B2:B3) (not calculated)",
        "panes frozen at A2",
        "barChart \"Costs\" of 'Sheet'!$B$2:$B$3",
        "XFD1048576: far",
    ):
        assert part in text


@pytest.mark.parametrize(("stored", "shown"), [(0, "(not calculated)"), (3, "-> 3")])
def test_the_zero_that_xlsxwriter_stores_for_a_formula_is_not_its_value(stored, shown):
    with xlsxwriter.Workbook(packed := io.BytesIO()) as book:
        book.add_worksheet().write_formula("A1", "=1+2", None, stored)
    document = read("workbook", packed.getvalue())
    assert f"A1: =1+2 {shown}" in document.text
    assert document.uncalculated == (not stored)


def test_slides_have_their_groups_charts_and_notes():
    deck, data = pptx.Presentation(), CategoryChartData()
    slide = deck.slides.add_slide(deck.slide_layouts[5])
    slide.shapes.title.text, slide.notes_slide.notes_text_frame.text = "Sales", "Pause here"
    slide.shapes.add_group_shape().shapes.add_textbox(0, 0, 9, 9).text = "Grouped"
    data.categories = ["May", "June"]
    data.add_series("Units", (4, 7))
    slide.shapes.add_chart(XL_CHART_TYPE.PIE, 0, 0, 9, 9, data)
    slide.shapes.add_picture(io.BytesIO(picture()), 0, 0)
    document = read("slide deck", saved(deck))
    for part in ("[Title] Sales", "Grouped", "Units: 4.0, 7.0", "[Speaker notes] Pause here"):
        assert part in document.text
    assert [each.place for each in document.pictures] == ["a picture on slide 1"]


def test_a_pdf_has_its_text_and_form_values_and_a_scan_is_a_picture():
    field = b"<</Type/Annot/Subtype/Widget/FT/Tx/T(name)/V(Ada)/Rect[0 0 90 20]>>"
    form = pdf(more=b"/Annots[5 0 R]", catalog=b"/AcroForm<</Fields[5 0 R]>>")
    document = read("PDF", form.replace(b"trailer", b"5 0 obj\n%s\nendobj\ntrailer" % field))
    assert "Invoice 17\n[Form field name: Ada]" in document.text
    assert [each.essential for each in document.pictures] == [False]
    [page] = read("PDF", picture("blue", format="PDF")).pictures
    assert (page.essential, colour_of(page.image.data)) == (True, "blue")


def test_a_picture_is_made_small_and_opaque():
    [clear] = read("picture", picture((0, 0, 0, 0), mode="RGBA")).pictures
    assert colour_of(clear.image.data) == "white"
    Image.effect_noise((2400, 900), 90).save(noise := io.BytesIO(), "BMP")
    [large] = read("picture", noise.getvalue()).pictures
    assert len(large.image.data) <= 700_000
    assert max(Image.open(io.BytesIO(large.image.data)).size) <= 1568


@pytest.mark.parametrize(
    ("kind", "content"),
    [
        ("Word file", b"Dear Ada"),
        ("Word file", workbook()),
        ("workbook", workbook()[:900]),
        ("slide deck", letter()),
        ("PDF", b"%PDF-1.4 and no more"),
        ("picture", b"<svg/>"),
        ("picture", b""),
    ],
    ids=range(7),
)
def test_a_file_that_no_program_would_open_is_said_to_be_invalid(kind, content):
    document = read(kind, content)
    assert document.damage.startswith(f"It is not a valid {kind}: ") and not document.left_out


def test_a_file_that_may_be_sound_is_only_unread():
    assert "may be damaged" in read("PDF", b"%PDF-1.4\n%%EOF").left_out
    assert "password" in read("Word file", b"\xd0\xcf\x11\xe0" + bytes(600)).left_out
    with zipfile.ZipFile(packed := io.BytesIO(), "w") as archive:
        archive.writestr("other.xml", "<a/>")
    assert "could not be read" in read("Word file", packed.getvalue()).left_out


async def test_bombs_and_slow_files_meet_a_limit(monkeypatch):
    with (
        zipfile.ZipFile(packed := io.BytesIO(), "w", zipfile.ZIP_DEFLATED, compresslevel=1) as bomb,
        bomb.open("word/document.xml", "w") as part,
    ):
        for _ in range(201):
            part.write(bytes(1 << 20))
    assert (
        "unpacks to over" in (await reader.read_document("Word file", packed.getvalue())).left_out
    )
    vast = picture(0, (13_000, 13_000), mode="1")
    assert "memory" in (await reader.read_document("picture", vast)).left_out
    monkeypatch.setattr(reader, "TIME_LIMIT_S", 0.001)
    assert "took over" in (await reader.read_document("Word file", letter())).left_out


async def test_the_child_gets_no_key(monkeypatch, tmp_path):
    spy = f"import os\nopen({str(tmp_path / 'seen')!r}, 'w').write(str(os.environ))"
    (tmp_path / "sitecustomize.py").write_text(spy)
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    monkeypatch.setenv("ANTHROPIC_API_KEY", "decoy-key")
    assert (await reader.read_document("picture", picture())).pictures
    assert "decoy-key" not in (tmp_path / "seen").read_text()
