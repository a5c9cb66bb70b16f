"""A `command` assertion with all that it brings."""

from dataclasses import dataclass

from skilldesk_grading.core.sandbox import File
from skilldesk_schemas.formats.assertions import Command


@dataclass(frozen=True, slots=True)
class Checker:
    command: Command
    files: tuple[File, ...] = ()
    places: tuple[str, ...] = ()  # Where its files and folders land. Nothing else stays there.
    unlisted: tuple[str, ...] = ()  # The author's files that it names, but lacks in `files`.
