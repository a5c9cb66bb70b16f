"""What `--login` must know of a client, beyond its preset."""

from abc import ABC, abstractmethod
from pathlib import Path
from typing import Any, ClassVar

from skilldesk_grading.agents.clients.login.host import Confinement
from skilldesk_grading.agents.clients.preset import Invocation, Launch
from skilldesk_grading.core.errors import FatalError
from skilldesk_schemas.results.run import Usage


class Login(ABC):
    """An instance reads from one start's events what the proxy would otherwise have seen."""

    sign_in: ClassVar[str]  # The command for the user.
    gets_in: ClassVar[str]  # What of the user's set-up cannot be kept out.
    named: ClassVar[str]  # The pattern of a prompt that loads the skill `{}`.
    free_prompt: ClassVar[str | None] = None  # It names its model in answer, and asks none.
    # What to add so that one start takes message after message, and so needs no stored session.
    listening: ClassVar[Invocation | None] = None

    def __init__(self) -> None:
        self.usage = Usage(cost_usd=None)  # So far. A plan has no price for a call.
        self.turns: int | None = None  # None if the events do not tell them apart.
        self.model = ""
        self.offered: list[str] | None = None  # The skills' names, if the events list them.

    @property
    @abstractmethod
    def config(self) -> Path:
        """The folder with the login, which skilldesk never opens."""

    @abstractmethod
    def invocation(self, usual: Invocation, launch: Launch, limits: Confinement) -> Invocation:
        """Add the login and the client's own sandbox to what the preset gave."""

    @abstractmethod
    def status(self) -> list[str]:
        """Arguments with which it exits 0 only if it is signed in."""

    def probe(self, launch: Launch, limits: Confinement) -> list[str] | None:
        """Arguments with which it exits 0 only if its sandbox runs a command."""
        return None

    def prompt(self, text: str, skills: list[str]) -> str:
        """The prompt, such that the client takes it for none of its own commands."""
        return text

    def message(self, text: str) -> bytes:
        """One of the user's, as the client reads it when `listening`."""
        raise NotImplementedError

    @abstractmethod
    def read(self, event: Any) -> None:
        """Raises `FatalError` for what would end every other trial too."""

    def refused(self, said: str) -> FatalError:
        return FatalError(f"your login was refused ({said}); sign in again with `{self.sign_in}`")


def limit_reached(said: str) -> FatalError:
    return FatalError(f"your plan's limit is reached ({said}); go on with --resume once it resets")


def no_sandbox(said: str) -> FatalError:
    return FatalError(
        f"its own sandbox cannot start ({said}). On Linux it needs user namespaces and "
        "`sudo apt install bubblewrap socat`; or turn off --login, and use a key",
        ("login",),
    )
