"""The folders in which clients look for skills, and what a path says about who is to read it."""

from pathlib import Path
from typing import NamedTuple

# Each holds `skills`, in a project or in the home. It is meant for its first reader.
HOMES = {
    ".agents": ("codex", "copilot", "cursor", "gemini", "opencode", "pi"),
    ".claude": ("claude-code", "copilot", "cursor", "opencode"),
    ".codex": ("codex", "cursor"),
    ".config/opencode": ("opencode",),
    ".copilot": ("copilot",),
    ".cursor": ("cursor",),
    ".gemini": ("gemini",),
    ".github": ("copilot",),
    ".opencode": ("opencode",),
    ".pi": ("pi",),
    ".pi/agent": ("pi",),
}


class Location(NamedTuple):
    """A `skills` folder, and the path of a file below it."""

    skills: Path
    below: tuple[str, ...]
    home: str | None  # The key of `HOMES`, if clients read this folder where it is.

    @property
    def is_plugins(self) -> bool:
        return (self.skills.parent / ".claude-plugin/plugin.json").is_file()

    @property
    def owner(self) -> str | None:
        """The target that the place itself names."""
        return HOMES[self.home][0] if self.home else "claude-code" if self.is_plugins else None


def home_at(folder: Path) -> str | None:
    return next(
        (each for each in (folder.name, "/".join(folder.parts[-2:])) if each in HOMES), None
    )


def location_of(path: Path) -> Location | None:
    """The nearest `skills` folder above an absolute path."""
    parts = path.parts
    for at in range(len(parts) - 2, 0, -1):
        # Unless a client reads it, the file's own folder is a skill that is called `skills`.
        if parts[at] == "skills":
            skills = Path(*parts[: at + 1])
            home = home_at(skills.parent)
            if home or at < len(parts) - 2 or path.name.lower() != "skill.md":
                return Location(skills, parts[at + 1 :], home)
    return None


def pi_reads(path: Path) -> bool:
    """Whether pi, alone among the clients, takes this file for a skill whatever its name."""
    location = location_of(path)
    is_own = bool(location and location.home and HOMES[location.home] == ("pi",))
    return path.suffix == ".md" and is_own == (path.parent.name == "skills")
