"""Pictures, brought to a size and a format that every provider takes."""

import io

from PIL import Image as Pillow
from PIL import ImageOps, UnidentifiedImageError

from skilldesk_grading.core.messages import Image
from skilldesk_grading.documents.document import (
    MAX_PICTURES,
    PREVIEW_PICTURES,
    Damaged,
    Document,
    Picture,
    Unreadable,
)

LONGEST_SIDE = 1568  # The Messages API scales a larger one down anyway.
_MAX_BYTES = 700_000
THUMBNAIL = (720, 1080)
_THUMBNAIL_BYTES = 30_000
# Pillow reads some other formats by starting a program.
_FORMATS = ("PNG", "JPEG", "GIF", "WEBP", "BMP", "TIFF")


def read(content: bytes, document: Document) -> None:
    try:
        picture = Pillow.open(io.BytesIO(content), formats=_FORMATS)
    except UnidentifiedImageError:
        raise Damaged(f"it is none of {', '.join(_FORMATS)}") from None
    except Pillow.DecompressionBombError:
        raise Unreadable("it has too many pixels") from None
    document.text = f"[A {picture.format} picture of {picture.width} by {picture.height} pixels.]"
    if (frames := getattr(picture, "n_frames", 1)) > 1:
        document.left_out = f"Only the first of its {frames} frames is shown"
    document.pictures.append(Picture("", fitted(picture, document), essential=True))


def add_embedded(content: bytes, place: str, document: Document) -> None:
    """One that is damaged, or a drawing such as EMF, costs only itself."""
    if len(document.pictures) >= (PREVIEW_PICTURES if document.preview else MAX_PICTURES):
        return
    try:
        image = fitted(Pillow.open(io.BytesIO(content), formats=_FORMATS), document)
    except (OSError, ValueError, Pillow.DecompressionBombError):
        return
    if all(image != known.image for known in document.pictures):  # A logo is on every slide.
        document.pictures.append(Picture(place, image))


def fitted(picture: Pillow.Image, document: Document) -> Image:
    if document.preview:
        return _packed(_flat(picture, THUMBNAIL), "WEBP", _THUMBNAIL_BYTES, quality=70, method=2)
    flat = _flat(picture, (LONGEST_SIDE, LONGEST_SIDE))
    flat.save(packed := io.BytesIO(), "PNG")
    if packed.tell() <= _MAX_BYTES:
        return Image("image/png", packed.getvalue())
    return _packed(flat, "JPEG", _MAX_BYTES, quality=80)


def _flat(picture: Pillow.Image, box: tuple[int, int]) -> Pillow.Image:
    picture.draft("RGB", box)  # A large JPEG is decoded small.
    picture = ImageOps.exif_transpose(picture)
    if picture.mode.startswith("I;16"):  # Converting would clip it to white.
        picture = picture.convert("I").point(lambda value: value * (1 / 256))
    picture = picture.convert("RGBA")
    picture.thumbnail(box)
    # Servers drop transparency, and a chart's black labels would then stand on black.
    flat = Pillow.new("RGB", picture.size, "white")
    flat.paste(picture, mask=picture)
    return flat


def _packed(flat: Pillow.Image, encoding: str, max_bytes: int, **options: int) -> Image:
    while True:
        flat.save(packed := io.BytesIO(), encoding, **options)
        if packed.tell() <= max_bytes:
            return Image(f"image/{encoding.lower()}", packed.getvalue())
        flat.thumbnail((max(flat.size) * 3 // 4,) * 2)
