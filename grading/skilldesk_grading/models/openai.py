"""The Chat Completions API: OpenAI, OpenRouter, Ollama, vLLM, llama.cpp and their like."""

import json
import os
import re
import uuid
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import openai

from skilldesk_grading.core.messages import (
    Image,
    Message,
    Opaque,
    Part,
    Reply,
    Request,
    Stop,
    Text,
    ToolCall,
    ToolResult,
    text_of,
)
from skilldesk_grading.core.model import ModelChoice, key_variable
from skilldesk_grading.models.errors import Retryable, ServerError, sdk_errors
from skilldesk_grading.models.provider import (
    CONNECT_TIMEOUT_S,
    Meter,
    chat_usage,
    no_credentials,
    tool_call,
)

_STOPS: dict[str, Stop] = {
    "stop": "done",
    "eos": "done",
    "tool_calls": "tools",
    "length": "cut",
    "model_length": "context",
    "content_filter": "refused",
}
_UNKNOWN = r"unrecognized|unknown|unsupported|not supported|not permitted|extra.forbidden"
# Fields that a request can do without, and the words in which a server refuses each.
_OPTIONAL = {
    "stream_options": "stream_options|include_usage",
    "chat_template_kwargs": "chat_template_kwargs",
    "max_completion_tokens": f"^(?=.*max_completion_tokens)(?=.*({_UNKNOWN}))",
}
_REASONING = "reasoning_content", "reasoning"


class OpenAIProvider:
    def __init__(self, base_url: str | None) -> None:
        if not (key := os.environ.get(key_variable("openai", base_url), "").strip()):
            raise no_credentials("openai")
        self._client = openai.AsyncOpenAI(
            api_key=key,
            base_url=base_url,
            max_retries=0,  # The SDK's own retries miss broken streams.
            timeout=openai.Timeout(None, connect=CONNECT_TIMEOUT_S),  # The caller has a deadline.
            http_client=openai.DefaultAsyncHttpxClient(follow_redirects=False),
        )
        self.server = str(self._client.base_url)
        self._unsupported: set[str] = set()

    def output_limit(self, model: ModelChoice) -> None:
        """Without one, a server allows all that its model can write."""

    def renew_credentials(self) -> bool:
        return False

    async def ask_once(self, model: ModelChoice, request: Request, meter: Meter) -> Reply:
        while True:
            fields = _fields(model, request)
            if "max_completion_tokens" in self._unsupported and request.max_tokens:
                fields["max_tokens"] = request.max_tokens  # Its older name.
            fields = {
                name: value for name, value in fields.items() if name not in self._unsupported
            }
            try:
                reply = await self._stream(model, request, fields, meter)
            except ServerError as error:
                refused = {
                    n for n, words in _OPTIONAL.items() if n in fields and error.rejects(words)
                }
                if meter.began or not refused:
                    raise
                self._unsupported |= refused
                continue
            if (
                request.max_tokens
                and meter.usage
                and meter.usage.output_tokens > request.max_tokens
            ):
                self._unsupported.add("max_completion_tokens")  # It was ignored.
            return reply

    async def _stream(
        self, model: ModelChoice, request: Request, fields: dict[str, Any], meter: Meter
    ) -> Reply:
        messages: list[Any] = [{"role": "system", "content": request.system}]
        messages += [item for message in request.messages for item in _messages(message)]
        completion = _Completion()
        with sdk_errors(openai, openai.OpenAIError, self._client, meter):
            stream = await self._client.chat.completions.create(
                model=model.name, messages=messages, stream=True, extra_body=fields
            )
            async with stream:
                meter.began = True
                async for item in stream:
                    chunk: dict[str, Any] = item.to_dict(mode="json", warnings=False)
                    if chunk.get("usage"):
                        meter.usage = chat_usage(chunk["usage"])
                    for choice in chunk.get("choices") or ():
                        completion.add(choice)
            return completion.reply()

    async def close(self) -> None:
        await self._client.close()


def _fields(model: ModelChoice, request: Request) -> dict[str, Any]:
    fields: dict[str, Any] = {"stream_options": {"include_usage": True}}
    if request.max_tokens:
        fields["max_completion_tokens"] = request.max_tokens
    if request.tools:
        fields["tools"] = [
            {"type": "function", "function": {"name": n, "description": d, "parameters": schema}}
            for n, d, schema in request.tools
        ]
    if request.json_schema:
        schema = {"name": "answer", "strict": True, "schema": request.json_schema}
        fields["response_format"] = {"type": "json_schema", "json_schema": schema}
    if model.effort:
        fields["reasoning_effort"] = model.openai_effort
    if model.effort == "off":
        fields["chat_template_kwargs"] = {"enable_thinking": False}  # For vLLM and llama.cpp.
    return fields


def _messages(message: Message) -> Iterator[dict[str, Any]]:
    """Each tool result is a message of its own."""
    own: dict[str, Any] = {"role": message.role, "content": text_of(message.parts)}
    blocks = [block for part in message.parts for block in _blocks(part)]
    for part in message.parts:
        match part:
            case ToolResult(id, output):
                yield {"role": "tool", "tool_call_id": id, "content": output}
            case ToolCall(id, name, input):
                # Servers parse earlier calls for their chat template, and fail on a malformed one.
                arguments = json.dumps(input if isinstance(input, dict) else {})
                function = {"name": name, "arguments": arguments}
                own.setdefault("tool_calls", []).append(
                    {"id": id, "type": "function", "function": function}
                )
            case Opaque(fields=fields):
                own |= fields
    if any(block["type"] == "image_url" for block in blocks):
        own["content"] = blocks
    if own["content"] or message.role == "assistant":
        yield own


def _blocks(part: Part) -> Iterator[dict[str, Any]]:
    match part:
        case Text(text):
            yield {"type": "text", "text": text}
        case Image(media_type):
            url = f"data:{media_type};base64,{part.encoded}"
            yield {"type": "image_url", "image_url": {"url": url}}
        case ToolResult(id, images=images) if images:  # A tool's own message takes only text.
            yield from _blocks(Text(f"What call {id} shows:"))
            yield from (block for image in images for block in _blocks(image))


@dataclass(slots=True)
class _PartialCall:
    index: int | None
    id: str = ""
    name: str = ""
    arguments: str = ""

    def is_followed_by(self, id: str | None, name: str | None, arguments: str) -> bool:
        """Whether a piece begins another call. Some servers give all calls one index, or none."""
        if not (name and self.name):
            return False
        if id and self.id and id != self.id:
            return True
        whole = self.arguments and isinstance(tool_call("", "", self.arguments).input, dict)
        return bool(whole and (arguments or name != self.name or self.index is None))


class _Completion:
    """Collects a stream's pieces. The SDK's own collector needs every index and id."""

    def __init__(self) -> None:
        self._texts = defaultdict[str, str](str)
        self._calls: list[_PartialCall] = []
        self._details: list[dict[str, Any]] = []
        self._finish = ""

    def add(self, choice: dict[str, Any]) -> None:
        delta = choice.get("delta") or {}
        self._finish = choice.get("finish_reason") or self._finish
        for name in ("content", "refusal", *_REASONING):
            self._texts[name] += delta.get(name) or ""
        for piece in delta.get("tool_calls") or ():
            self._add_to_call(piece)
        for piece in delta.get("reasoning_details") or ():
            self._add_detail(piece)

    def _add_to_call(self, piece: dict[str, Any]) -> None:
        index, id, function = piece.get("index"), piece.get("id"), piece.get("function") or {}
        name, arguments = function.get("name"), function.get("arguments") or ""
        arguments = arguments if isinstance(arguments, str) else json.dumps(arguments)
        same = [call for call in self._calls if index is None or call.index == index]
        call = next((call for call in reversed(same) if call.id == id), same[-1] if same else None)
        if call is None or call.is_followed_by(id, name, arguments):
            self._calls.append(call := _PartialCall(index))
        call.id, call.name = call.id or id or "", call.name or name or ""
        call.arguments += arguments

    def _add_detail(self, piece: dict[str, Any]) -> None:
        """OpenRouter's signed reasoning, which must go back whole."""
        last = self._details[-1] if self._details else {}
        key = next((key for key in ("text", "summary") if key in last), None)
        if key and all(last.get(name) == piece.get(name) for name in ("type", "index")):
            text = (last[key] or "") + (piece.get(key) or "")
            last |= {name: value for name, value in piece.items() if value} | {key: text}
        else:
            self._details.append(piece)

    def reply(self) -> Reply:
        if self._finish in ("", "error"):
            raise Retryable("the model's reply was cut or garbled")
        refusal = self._texts["refusal"]
        stop = "refused" if refusal else _STOPS.get(self._finish, "unknown")
        return Reply(tuple(self._parts()), stop, self._finish, refusal)

    def _parts(self) -> Iterator[Part]:
        fields: dict[str, Any] = {n: self._texts[n] for n in _REASONING if self._texts[n]}
        thinking, text = next(iter(fields.values()), ""), self._texts["content"]
        # A server with no parser for its model's reasoning leaves it in the text.
        if inline := re.match(r"\s*<think>(.*?)(</think>\s*|\Z)", text, re.DOTALL):
            thinking, text = thinking + inline[1].strip(), text[inline.end() :]
        if self._details:
            fields["reasoning_details"] = self._details
        if thinking or fields:
            yield Opaque({"type": "thinking", "thinking": thinking, "signature": ""}, fields)
        if text.strip():
            yield Text(text)
        ids = {""}
        for call in self._calls:
            # Nine letters and digits: Mistral's chat template takes no other id.
            ids.add(id := uuid.uuid4().hex[:9] if call.id in ids else call.id)
            yield tool_call(id, call.name, call.arguments)
