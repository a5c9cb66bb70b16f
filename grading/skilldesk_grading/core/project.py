"""The copy of a real project that a trial starts in."""

from dataclasses import dataclass, field

from skilldesk_grading.core.sandbox import File
from skilldesk_schemas.syntax.nodes import Pairs

# Who commits in a workspace.
IDENTITY = {"user.name": "Developer", "user.email": "developer@example.com"}


@dataclass(frozen=True, slots=True)
class Project:
    # Of its files and Git state. It stands for the rest, since Git packs one history in many ways.
    digest: str
    files: tuple[File, ...] = field(compare=False, repr=False)  # With `.git`, if it has one.
    links: Pairs = field(compare=False)  # Each path with its target.
    has_git: bool
