"""The tools of a task's MCP servers. The same in our own loop and for a client.

skilldesk holds the one session with each server. So a client needs no transport but the one that
it has for mocks, sees no header, and cannot pass a dead server off as a failed call.
"""

import base64
import hashlib
import json
import re
import secrets
import time
from collections.abc import AsyncIterator, Mapping
from contextlib import AsyncExitStack, asynccontextmanager
from importlib import import_module
from shlex import join
from typing import TYPE_CHECKING, Any, NamedTuple

from skilldesk_grading.core.errors import TrialError
from skilldesk_grading.core.mcp import TaskServer
from skilldesk_grading.core.messages import Image
from skilldesk_grading.core.sandbox import MAX_TOOL_RESULT_BYTES
from skilldesk_grading.core.text import clip, last_words
from skilldesk_grading.core.threads import in_background
from skilldesk_grading.core.trial import Trial
from skilldesk_grading.documents.document import MAX_PICTURES
from skilldesk_grading.documents.reader import read_document
from skilldesk_grading.sandbox.protocol import Sandbox
from skilldesk_grading.sandbox.spawning import dialling
from skilldesk_schemas.formats.mcp_mocks import MAX_NAME_CHARS, full_name

if TYPE_CHECKING:
    from skilldesk_grading.tools.mcp_client import Connection

START_TIMEOUT_S = 120.0
CALL_TIMEOUT_S = 600.0
_CHECK_TIMEOUT_S = 60.0
_LONG_WAIT_S = 30.0
_MAX_SERVER_CHARS = 24  # The rest of a full name is the tool's.

Result = dict[str, Any]  # Of a call, as MCP has it.


class ServedTool(NamedTuple):
    server: str  # This and `name` are spelled so that every client and model takes them.
    name: str
    description: str
    input_schema: dict[str, Any]
    own_name: str  # The server's.

    @property
    def full_name(self) -> str:
        return full_name(self.server, self.name)


class _Link(NamedTuple):
    server: TaskServer
    connection: "Connection"
    log: str  # A shell word: the sandbox's file with the errors of its latest start.


class TaskServers:
    def __init__(self, trial: Trial, sandbox: Sandbox, env: Mapping[str, str]) -> None:
        self._servers, self._sandbox, self._env = trial.mcp_servers, sandbox, env
        self._long_wait_s = min(_LONG_WAIT_S, trial.timeout_s / 2)
        self._links: dict[str, _Link] = {}
        self._failed: tuple[_Link, str] | None = None  # The first to fail, and how.
        self._unanswered: tuple[_Link, str] | None = None  # A call that was given up after long.
        self.tools: list[ServedTool] = []
        self.instructions: dict[str, str] = {}  # What each server says of its use, if anything.

    @asynccontextmanager
    async def connected(self) -> AsyncIterator[None]:
        """Raises `TrialError` unless every server answers from the block's start to its end."""
        if not self._servers:
            yield
            return
        await in_background(lambda: import_module("skilldesk_grading.tools.mcp_client"))
        try:
            async with AsyncExitStack() as stack:
                for server in self._servers:
                    await self._connect(server, stack)
                yield
                self._failed = self._failed or self._unanswered
                for link in () if self._failed else self._links.values():
                    async with self._asking(link):
                        await link.connection.require_alive(_CHECK_TIMEOUT_S)
        except TimeoutError:  # A task is graded at its time limit, unless a server used that up.
            if not self._unanswered:
                raise
            self._failed = self._unanswered
        except TrialError as error:
            if not self._failed or type(error) is not TrialError:  # Others concern the whole run.
                raise
        if self._failed:
            raise await self._explained(*self._failed)

    async def call(self, tool: ServedTool, arguments: Any) -> Result:
        if not isinstance(arguments, dict):
            return text_result("The arguments must be an object.", True)
        # JSON can carry half of a surrogate pair, which the SDK cannot send.
        arguments = json.loads(json.dumps(arguments, ensure_ascii=False).encode(errors="replace"))
        link, began = self._links[tool.server], time.monotonic()
        try:
            async with self._asking(link):
                return await link.connection.call(tool.own_name, arguments, CALL_TIMEOUT_S)
        except BaseException:  # Such as the time limit, or the end of a client that went on.
            if (waited_s := time.monotonic() - began) >= self._long_wait_s:
                how = f"had not answered a call of `{tool.own_name}` after {waited_s:.0f} s"
                self._unanswered = link, how
            raise

    async def _connect(self, server: TaskServer, stack: AsyncExitStack) -> None:
        from skilldesk_grading.tools.mcp_client import Connection

        log = f'"${{TMPDIR:-/tmp}}/.mcp-{secrets.token_hex(8)}.log"'
        command = f"exec {join(server.command)}" if server.command else dialling(*server.address)
        spawning = self._sandbox.spawning(f"exec 2>{log}\n{command}", self._env)
        connection = Connection(server, await stack.enter_async_context(spawning))
        name = _plain(server.name, _MAX_SERVER_CHARS, list(self._links))
        link = self._links[name] = _Link(server, connection, log)
        async with self._asking(link):
            await stack.enter_async_context(connection.opened(START_TIMEOUT_S))
        if connection.instructions:
            self.instructions[name] = clip(connection.instructions, MAX_TOOL_RESULT_BYTES)
        for tool in connection.tools:
            taken = [each.name for each in self.tools if each.server == name]
            plain = _plain(tool["name"], MAX_NAME_CHARS - len(full_name(name, "")), taken)
            schema = {"type": "object", "properties": {}} | tool["inputSchema"]
            self.tools.append(
                ServedTool(name, plain, tool.get("description", ""), schema, tool["name"])
            )

    @asynccontextmanager
    async def _asking(self, link: _Link) -> AsyncIterator[None]:
        from skilldesk_grading.tools.mcp_client import ServerFailed

        try:
            yield
        except ServerFailed as error:
            self._failed = self._failed or (link, str(error))
            raise TrialError(f"the MCP server `{link.server.name}` {error}") from None

    async def _explained(self, link: _Link, how: str) -> TrialError:
        server = link.server
        log = await self._sandbox.run(
            f"tail -n 5 {link.log} 2>/dev/null", timeout_s=_CHECK_TIMEOUT_S, env=self._env
        )
        remedy = "mend it, or its `command` and `args`"
        if not server.command:
            remedy = "see that the environment keeps it running, and check its `url` and `headers`"
        return TrialError(f"the MCP server `{server.name}` {how}{last_words(log.stdout)}; {remedy}")


def text_result(text: str, is_error: bool) -> Result:
    return {"content": [{"type": "text", "text": text}], "isError": is_error}


def result_text(result: Result) -> str:
    def text(block: dict[str, Any]) -> str:
        block = block.get("resource", block)
        about = " ".join(block[key] for key in ("type", "uri") if key in block)
        return str(block.get("text", f"[{about}]"))

    if not result["content"] and "structuredContent" in result:
        return json.dumps(result["structuredContent"], ensure_ascii=False)
    return "\n".join(map(text, result["content"]))


async def result_images(result: Result) -> list[Image]:
    """In a size and a format that every provider takes. A damaged one is left out."""
    images: list[Image] = []
    for block in [each for each in result["content"] if each["type"] == "image"][:MAX_PICTURES]:
        try:
            content = base64.b64decode(block["data"])
        except ValueError:
            continue
        images += (picture.image for picture in (await read_document("picture", content)).pictures)
    return images


def _plain(name: str, most: int, taken: list[str]) -> str:
    """Letters and digits with one `_` or `-` between words, as the name of a mock must be."""

    def loosely(name: str) -> str:
        return name.casefold().replace("-", "_")  # As several clients read it.

    plain = re.sub(r"[^A-Za-z0-9]{2,}|[^A-Za-z0-9-]", "_", name).strip("-_")
    if plain and len(plain) <= most and loosely(plain) not in map(loosely, taken):
        return plain
    digest = hashlib.sha256(json.dumps([name, len(taken)]).encode()).hexdigest()[:6]
    return f"{plain[: most - 7].rstrip('-_')}_{digest}".lstrip("_")
