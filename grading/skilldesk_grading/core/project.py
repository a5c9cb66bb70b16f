"""The copy of a real project that a trial starts in."""

from dataclasses import dataclass, field
from pathlib import PurePosixPath

from skilldesk_grading.core.sandbox import File, Room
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

    @property
    def room(self) -> Room:
        """What the copy takes up, so that the output limits are left whole for the agent."""
        paths = {file.path for file in self.files} | {path for path, _ in self.links}
        parents = {path.rpartition("/")[0] for path in paths} - {""}
        folders = {str(up) for path in parents for up in PurePosixPath(path).parents[:-1]}
        size = sum(len(file.content or b"") for file in self.files)
        return Room(len(paths | parents | folders), size)
