"""How to get a shell, in words that are true of this platform."""

import sys

NO_SANDBOX_RISK = (
    "the agent's commands run on this machine as you, and can read, change or send your files"
)


def engines() -> str:
    """The container engines that its users have."""
    if sys.platform == "darwin":
        return "Docker Desktop, OrbStack, Colima or Podman"
    return "Docker Desktop or Podman" if sys.platform == "win32" else "Docker or Podman"


def shell_remedy() -> str:
    """It reads well after "For a shell, "."""
    if sys.platform == "linux":
        return f"install bubblewrap (`sudo apt install bubblewrap`), or start {engines()}"
    return f"start {engines()}" + (", or work in WSL 2" if sys.platform == "win32" else "")


def isolating() -> str:
    """The values of --sandbox that give a shell apart from the user's files."""
    return "bubblewrap or docker" if sys.platform == "linux" else "docker"


def or_bubblewrap() -> str:
    """The end of a remedy, where bubblewrap would lend this machine's own programs."""
    return ", or set --sandbox to bubblewrap" if sys.platform == "linux" else ""
