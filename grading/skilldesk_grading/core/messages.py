"""A conversation with a model, in no provider's format."""

import base64
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple


@dataclass(frozen=True, slots=True)
class Text:
    text: str

    @classmethod
    def sendable(cls, text: str) -> "Text":
        """JSON can carry half of a surrogate pair, which no request can."""
        return cls(text.encode("utf-8", "replace").decode())


@dataclass(frozen=True, slots=True)
class Image:
    media_type: str
    data: bytes = field(repr=False)

    @property
    def encoded(self) -> str:
        return base64.b64encode(self.data).decode()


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
    images: tuple[Image, ...] = ()


@dataclass(frozen=True, slots=True)
class Opaque:
    """Something that only the provider reads, such as thinking. It is sent back unchanged."""

    block: dict[str, Any]  # As a content block of the Messages API.
    fields: dict[str, Any] = field(default_factory=dict)  # Of a Chat Completions message.


Part = Text | Image | ToolCall | ToolResult | Opaque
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
    blind: str = ""  # Why the model was shown none of the request's images, if so.

    @property
    def text(self) -> str:
        return text_of(self.parts)

    @property
    def calls(self) -> list[ToolCall]:
        return [part for part in self.parts if isinstance(part, ToolCall)]


def text_of(parts: tuple[Part, ...]) -> str:
    return "".join(part.text for part in parts if isinstance(part, Text))


def message_json(message: Message, *, image_data: bool = False) -> dict[str, Any]:
    """In the shape of Anthropic's Messages API, which trace.json uses for every provider."""
    return {"role": message.role, "content": [_block(part, image_data) for part in message.parts]}


def _block(part: Part, image_data: bool) -> dict[str, Any]:
    match part:
        case Text(text):
            return {"type": "text", "text": text}
        case Image(media_type, data):
            source = {"type": "omitted", "bytes": len(data)}
            if image_data:
                source = {"type": "base64", "data": part.encoded}
            return {"type": "image", "source": source | {"media_type": media_type}}
        case ToolCall(id, name, input):
            # The API takes only an object. The call's record keeps what the model wrote.
            arguments = input if isinstance(input, dict) else {}
            return {"id": id, "input": arguments, "name": name, "type": "tool_use"}
        case ToolResult(id, output, failed, images):
            blocks = [_block(each, image_data) for each in list[Part]((Text(output), *images))]
            held = blocks if images else output
            return {"type": "tool_result", "tool_use_id": id, "content": held, "is_error": failed}
        case Opaque(block):
            return block
