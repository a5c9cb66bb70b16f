"""Answers that were paid for and could not be added. The next `draft` takes them up."""

import json
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from skilldesk_grading.engine.store import write_json
from skilldesk_schemas.files import Files
from skilldesk_schemas.formats.fingerprint import value_digest
from skilldesk_schemas.syntax.decode import load
from skilldesk_server.commands.drafting.subject import Subject

Answers = list[tuple[str, str]]  # Each model's name, and its text.


class Kept(NamedTuple):
    path: Path

    @classmethod
    def of(cls, subject: Subject, sections: tuple[str, ...]) -> "Kept":
        """Not by the skill's text, which its author may edit while the model writes."""
        question = value_digest([subject.skill_path.parent.name, sorted(sections)])[:8]
        return cls(subject.layout.runs_folder / f"unwritten-drafts-{question}.json")

    def read(self) -> Answers:
        try:
            answers = json.loads(load(self.path, Files()).text)["answers"]
            return [(str(model), str(text)) for model, text in answers]
        except (ValueError, TypeError, LookupError, RecursionError):
            return []

    def save(self, answers: Answers) -> bool:
        try:
            self.path.parent.mkdir(parents=True, exist_ok=True)
            write_json(self.path, {"answers": answers})
        except OSError:
            return False
        return True

    def drop(self) -> None:
        with suppress(OSError):
            self.path.unlink()
