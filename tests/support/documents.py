"""Small documents, made with the libraries that agents use."""

import base64
import io

import docx
import openpyxl
import pptx
from PIL import Image

from tests.support.model_rules import blocks_of


def _saved(thing, *how):
    thing.save(packed := io.BytesIO(), *how)
    return packed.getvalue()


def picture(colour="red", size=(40, 30), format="PNG", mode="RGB"):
    return _saved(Image.new(mode, size, colour), format)


def letter(text="Dear Ada, the rent is due."):
    document = docx.Document()
    document.add_heading("Notice", 1)
    document.add_paragraph(text)
    return _saved(document)


def workbook():
    book = openpyxl.Workbook()
    for row in (["Item", "Cost"], ["Rent", 1000], ["Heat", 250], ["Total", "=SUM(B2:B3)"]):
        book.active.append(row)
    return _saved(book)


def deck(title="Third quarter"):
    slides = pptx.Presentation()
    slides.slides.add_slide(slides.slide_layouts[0]).shapes.title.text = title
    return _saved(slides)


def pdf(text="Invoice 17", more=b"", catalog=b""):
    """With no table of offsets, which readers rebuild."""
    drawn = b"BT /F 12 Tf 20 50 Td (%s) Tj ET" % text.encode()
    font = b"<</Font<</F<</Type/Font/Subtype/Type1/BaseFont/Helvetica>>>>>>"
    objects = (
        b"<</Type/Catalog/Pages 2 0 R%s>>" % catalog,
        b"<</Type/Pages/Kids[3 0 R]/Count 1>>",
        b"<</Type/Page/Parent 2 0 R/MediaBox[0 0 300 100]/Contents 4 0 R/Resources%s%s>>"
        % (font, more),
        b"<</Length %d>>\nstream\n%s\nendstream" % (len(drawn), drawn),
    )
    body = b"".join(b"%d 0 obj\n%s\nendobj\n" % each for each in enumerate(objects, 1))
    return b"%PDF-1.4\n" + body + b"trailer\n<</Root 1 0 R>>\n%%EOF\n"


def colours_in(request):
    """The colour at the centre of each image that a model was sent."""
    blocks = [b for message in request.body["messages"] for b in blocks_of(message["content"])]
    blocks += [b for block in blocks for b in blocks_of(block.get("content") or [])]
    sources = (block["source"] for block in blocks if block["type"] == "image")
    return [colour_of(base64.b64decode(source["data"])) for source in sources]


def colour_of(data):
    image = Image.open(io.BytesIO(data))
    pixel = tuple(
        round(part / 255) for part in image.getpixel((image.width // 2, image.height // 2))
    )
    return {(1, 0, 0): "red", (0, 0, 1): "blue", (1, 1, 1): "white"}.get(pixel, "other")
