"""Fits a request's images to what a server takes."""

from collections.abc import Callable, Iterator
from dataclasses import replace

from skilldesk_grading.core.messages import Image, Part, Request, Text, ToolResult
from skilldesk_grading.models.errors import ServerError

# Bedrock takes 20 in a request. At the size that we send, they also fit every limit on bytes.
MAX_IMAGES = 20
_ABOUT_IMAGES = r"image|vision|multi.?modal|mmproj"
_NO_SUCH_INPUT = r"support|not a multi.?modal|mmproj|unknown variant"


def images_in(request: Request) -> list[Image]:
    parts = (part for message in request.messages for part in message.parts)
    return [image for part in parts for image in _images(part)]


def _images(part: Part) -> tuple[Image, ...]:
    if isinstance(part, ToolResult):
        return part.images
    return (part,) if isinstance(part, Image) else ()


def blames_images(error: ServerError) -> bool:
    """llama.cpp says so with status 500, and OpenRouter with 404."""
    about_them = error.status in (400, 404, 415, 422, 500, 501) and error.mentions(_ABOUT_IMAGES)
    return about_them or error.status == 413


def refuses_all_images(error: ServerError) -> bool:
    return blames_images(error) and error.mentions(_NO_SUCH_INPUT)


def with_newest_images(request: Request, count: int, reason: str) -> Request:
    """The model is told of each other one, so that it does not guess at it."""
    excess = len(images_in(request)) - count
    if excess <= 0:
        return request
    fates = iter([False] * excess + [True] * count)
    note = f"[You are not shown this picture: {reason}; content cut]"
    messages = (
        message._replace(parts=tuple(_filtered(message.parts, fates.__next__, note)))
        for message in request.messages
    )
    return request._replace(messages=tuple(messages))


def _filtered(parts: tuple[Part, ...], keep: Callable[[], bool], note: str) -> Iterator[Part]:
    for part in parts:
        kept = tuple(image for image in _images(part) if keep())
        if kept == _images(part):
            yield part
        elif isinstance(part, ToolResult):
            yield replace(part, output=f"{part.output}\n{note}", images=kept)
        else:
            yield Text(note)
