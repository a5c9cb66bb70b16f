"""A conversation with a model, in no provider's format."""

from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple


@dataclass(frozen=True, slots=True)
class Text:
    text: str


@dataclass(frozen=True, slots=True)
class ToolCall:
    id: str
    name: str
    input: Any  # The model's own text, if that is not valid JSON.


@dataclass(frozen=True, slots=True)
class ToolResult:
    call_id: str
    output: str
    is_error: bool


@dataclass(frozen=True, slots=True)
class Opaque:
    """Something that only the provider reads, such as thinking. It is sent back unchanged."""

    block: dict[str, Any]  # As a content block of the Messages API.
    fields: dict[str, Any] = field(default_factory=dict)  # Of a Chat Completions message.


Part = Text | ToolCall | ToolResult | Opaque
Role = Literal["user", "assistant"]
Stop = Literal["done", "tools", "paused", "cut", "malformed", "refused", "context", "unknown"]


class Message(NamedTuple):
    role: Role
    parts: tuple[Part, ...]


class ToolDefinition(NamedTuple):
    name: str
    description: str
    schema: dict[str, Any]


class Request(NamedTuple):
    system: str
    messages: tuple[Message, ...]
    tools: tuple[ToolDefinition, ...] = ()
    json_schema: dict[str, Any] | None = None  # For the reply's text. A server may ignore it.
    cache: bool = False  # Whether a later request will begin with this one.
    max_tokens: int | None = None  # None leaves it to the server. `Models.ask` fills it in.


class Reply(NamedTuple):
    parts: tuple[Part, ...]
    stop: Stop
    native_stop: str  # The provider's own word.
    explanation: str = ""  # Of a refusal.

    @property
    def text(self) -> str:
        return text_of(self.parts)

    @property
    def calls(self) -> list[ToolCall]:
        return [part for part in self.parts if isinstance(part, ToolCall)]


def text_of(parts: tuple[Part, ...]) -> str:
    return "".join(part.text for part in parts if isinstance(part, Text))


def message_json(message: Message) -> dict[str, Any]:
    """In the shape of Anthropic's Messages API, which trace.json uses for every provider."""
    return {"role": message.role, "content": [_block(part) for part in message.parts]}


def _block(part: Part) -> dict[str, Any]:
    match part:
        case Text(text):
            return {"type": "text", "text": text}
        case ToolCall(id, name, input):
            # The API takes only an object. The call's record keeps what the model wrote.
            arguments = input if isinstance(input, dict) else {}
            return {"id": id, "input": arguments, "name": name, "type": "tool_use"}
        case ToolResult(id, output, failed):
            return {"type": "tool_result", "tool_use_id": id, "content": output, "is_error": failed}
        case Opaque(block):
            return block
