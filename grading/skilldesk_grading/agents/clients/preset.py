"""What skilldesk must know of an agent client: how to start it, and how to read its events."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from contextlib import AbstractAsyncContextManager, nullcontext
from types import MappingProxyType
from typing import Any, ClassVar, NamedTuple

from skilldesk_grading.agents.clients.recorder import Recorder
from skilldesk_grading.core.model import ModelChoice
from skilldesk_grading.core.trial import SkillCopy
from skilldesk_grading.sandbox.protocol import Sandbox
from skilldesk_schemas.formats.mcp_mocks import full_name


class McpServer(NamedTuple):
    """A server that the client is to connect to, over streamable HTTP."""

    name: str
    url: str
    tools: tuple[str, ...]  # Their names, as the server has them.


class Launch(NamedTuple):
    """What one start of a client is told."""

    model: ModelChoice
    url: str  # The proxy's. For the `openai` provider, it ends in /v1.
    key: str  # A placeholder, good only for that proxy.
    home: str  # Empty but for the skills.
    workspace: str
    network: bool
    instructions: str  # To add to its system prompt. May be empty.
    inlined: tuple[str, ...] = ()  # The folders of the skills whose text is in the prompt.
    plugins: tuple[str, ...] = ()  # Their folders.
    system: str = ""  # A judge's instructions. The client then has no tools, skills or memory.
    mcp_servers: tuple[McpServer, ...] = ()

    @property
    def model_name(self) -> str:
        """Empty leaves the choice to the client."""
        return self.model.name if self.model.alias is None else self.model.alias


class Invocation(NamedTuple):
    """A headless start that takes its prompt on stdin, and prints one JSON event a line."""

    arguments: list[str]
    env: Mapping[str, str]
    files: Mapping[str, str] = MappingProxyType({})  # By path within the home.


class Preset(ABC):
    """An instance reads the events of one conversation, which has a start for each turn."""

    title: ClassVar[str]
    program: ClassVar[str]
    package: ClassVar[str]  # On npm.
    oldest_version: ClassVar[tuple[int, ...]] = ()  # Older ones lack what the preset relies on.
    oldest_node: ClassVar[str | None] = None  # If one that is still in wide use is too old.
    skills_folder: ClassVar[str] = ".agents/skills"  # Within the home.
    tools: ClassVar[Mapping[str, str]]  # Its names for `read`, `write`, `edit` and `bash`.
    # Other programs that it needs, each with the path within the home where it looks for it.
    helpers: ClassVar[Mapping[str, str]] = {}
    mention: ClassVar[str | None] = None  # How a prompt loads the skill `{}`, if it can.
    heeds_paths: ClassVar[bool] = False  # It holds a skill back until a file matches its `paths`.
    mcp_tool: ClassVar[str] = "mcp__{}__{}"  # What its events call a server's tool.
    drops_mcp_images: ClassVar[bool] = False  # Its model gets only the text of a tool's result.
    forbids_questions: ClassVar[bool] = False  # Headless, its own system prompt does.
    resume: ClassVar[tuple[str, ...]] = ("--resume={}",)  # The arguments that go on with a session.
    logs: ClassVar[str | None] = None  # A glob within the home: more events, read at the end.

    def __init__(self, recorder: Recorder) -> None:
        self.recorder = recorder
        self.session = ""  # Its id. "The newest" might be a subagent's.
        self.router: str | None = None  # Its name for choosing a model by the prompt, if it does.

    @abstractmethod
    def invocation(self, launch: Launch) -> Invocation:
        """With the client's own sandbox, permission prompts, telemetry and updates off.

        For a login, it leaves out the key and the first two, which `Login` then sets.
        """

    @abstractmethod
    def read(self, event: Any) -> None:
        """Tell the recorder. An unknown event is passed over; a damaged one may raise."""

    def read_request(self, body: Any) -> None:  # noqa: B027
        """Take from a model request what the events leave out. It may arrive before them."""

    def read_stderr(self, text: str) -> None:  # noqa: B027
        """Take from its log what the events leave out, once it has ended."""

    def connected(self, launch: Launch, servers: tuple[McpServer, ...]) -> Launch:
        """The launch with these servers. Calls of their tools are recorded under our names."""
        pairs = [(server.name, tool) for server in servers for tool in server.tools]
        self.recorder.offer_mcp({self.mcp_tool.format(*pair): full_name(*pair) for pair in pairs})
        return launch._replace(mcp_servers=(*launch.mcp_servers, *servers))

    def offered(self, names: list[str]) -> list[str]:
        """The agent's tools, by our names and by the client's, given those in a request."""
        return [*(self.tools[name] for name in names if name in self.tools), *names]

    def tidying(self, sandbox: Sandbox) -> AbstractAsyncContextManager[None]:
        """Around a start: undoes the client's own changes to the workspace, but not the agent's."""
        return nullcontext()

    def name_of(self, skill: SkillCopy) -> str:
        """What the client calls the skill."""
        return skill.name
