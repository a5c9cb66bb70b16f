"""The tools that an agent is offered: three for files, and a shell."""

from collections.abc import Awaitable, Callable, Mapping
from typing import NamedTuple

from skilldesk_grading.core.messages import Image, ToolDefinition
from skilldesk_grading.documents.document import Document, kind_of
from skilldesk_grading.documents.reader import MAX_BYTES, read_document
from skilldesk_grading.sandbox.protocol import Sandbox

_MAX_READ_BYTES = 16 * 1024 * 1024
# One stuck command should cost the agent a step, and not the whole trial.
_COMMAND_SHARE_OF_TRIAL = 0.5
_MIN_COMMAND_TIMEOUT_S = 120.0


class ToolError(Exception):
    """The call failed. The message is its result, for the agent."""


class Workplace(NamedTuple):
    sandbox: Sandbox
    env: Mapping[str, str]
    timeout_s: float  # The agent's, for the whole step.
    images: list[Image]  # Those that the call under way shows, beside its text.


class Tool(NamedTuple):
    run: Callable[..., Awaitable[str]]  # Takes a `Workplace`, then the arguments in order.
    description: str
    arguments: Mapping[str, str]  # Each is a string; this is its description.
    needs_shell: bool = False

    def definition(self, name: str) -> ToolDefinition:
        properties = {k: {"type": "string", "description": v} for k, v in self.arguments.items()}
        schema = {"type": "object", "properties": properties, "required": list(self.arguments)}
        return ToolDefinition(name, self.description, schema)


async def _read(at: Workplace, path: str) -> str:
    limit = MAX_BYTES if kind_of(path, b"") else _MAX_READ_BYTES
    content = await at.sandbox.read(path, max_bytes=limit)
    if kind := kind_of(path, content):
        return _shown(await read_document(kind, content), path, at)
    if b"\0" in content[:8192]:
        raise ToolError(f"{path} is a binary file of {len(content)} bytes.")
    return content.decode("utf-8", "replace")


def _shown(document: Document, path: str, at: Workplace) -> str:
    if (problem := document.damage or document.left_out) and not document.text:
        raise ToolError(f"{path}: {problem}.")
    pictures = [picture for picture in document.pictures if picture.essential]
    at.images.extend(picture.image for picture in pictures)
    places = ", ".join(picture.place for picture in pictures if picture.place)
    notes = (problem, places and f"The pictures are of {places}")
    return "\n".join([*(f"[{note}.]" for note in notes if note), document.text])


async def _write(at: Workplace, path: str, content: str) -> str:
    await at.sandbox.write(path, content.encode())
    return f"Wrote {len(content.encode())} bytes to {path}."


async def _edit(at: Workplace, path: str, old_text: str, new_text: str) -> str:
    content = await at.sandbox.read(path, max_bytes=_MAX_READ_BYTES)
    count = content.count(old_text.encode()) if old_text else 0
    if count != 1:
        raise ToolError(f"`old_text` occurs {count} times in {path}; it must occur once.")
    await at.sandbox.write(path, content.replace(old_text.encode(), new_text.encode()))
    return f"Edited {path}."


async def _bash(at: Workplace, command: str) -> str:
    limit_s = max(at.timeout_s * _COMMAND_SHARE_OF_TRIAL, _MIN_COMMAND_TIMEOUT_S)
    done = await at.sandbox.run(command, timeout_s=limit_s, env=at.env)
    if done.exit_code == 0:
        return done.stdout
    ending = f"Ended by the {done.limit} limit" if done.limit else f"Exit code {done.exit_code}"
    raise ToolError(f"{done.stdout}\n[{ending}]".lstrip())


TOOLS = {
    "read": Tool(
        _read,
        "Read a text file, the text of a Word, Excel, PowerPoint or PDF file, or see a picture.",
        {"path": "Absolute, or relative to the working directory."},
    ),
    "write": Tool(
        _write,
        "Create or replace a file. Missing folders are created.",
        {"path": "The file to write.", "content": "Its whole new content."},
    ),
    "edit": Tool(
        _edit,
        "Replace one passage of a file.",
        {
            "path": "The file to change.",
            "old_text": "The exact passage, which must occur once.",
            "new_text": "What to put in its place.",
        },
    ),
    "bash": Tool(
        _bash,
        "Run a command in a fresh bash shell, in the working directory.",
        {"command": "The command line."},
        needs_shell=True,
    ),
}
