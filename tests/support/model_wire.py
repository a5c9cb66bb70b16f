"""Each provider's wire format. The server itself thinks in the Messages API's shapes."""

import base64
import itertools
import json
import re
import struct
import zlib
from urllib.parse import unquote

from tests.support.model_rules import blocks_of, chat_refusal, refusal

ids = itertools.count(1)


def _halves(text):
    return text[: len(text) // 2], text[len(text) // 2 :]


def _arguments(block):
    """Text stands for arguments that are not valid JSON."""
    return block["input"] if isinstance(block["input"], str) else json.dumps(block["input"])


def _counts(reply):
    return {"input_tokens": 100, "output_tokens": 20, **(reply.usage or {})}


class Messages:
    provider, path, media = "anthropic", r"/v1/messages", "text/event-stream"
    keep_alive = {"type": "ping"}  # noqa: RUF012
    opening = 4  # The events up to the first piece of content.

    def read(self, sent, path):
        """The request as the Messages API would have it."""
        return sent

    def refusal(self, sent, body):
        return refusal(body)

    def error(self, error):
        return {"type": "error", "error": error}

    def stream_error(self, error, status):
        return self.encode([self.error(error)])

    def more_text(self, text):
        delta = {"type": "text_delta", "text": text}
        return {"type": "content_block_delta", "index": 0, "delta": delta}

    def whole(self, reply, request):
        return {
            "id": f"msg_{next(ids):06}",
            "type": "message",
            "role": "assistant",
            "model": request.body["model"],
            "content": reply.blocks,
            "stop_reason": reply.stop_reason,
            "stop_sequence": None,
            **({"usage": _counts(reply)} if reply.counted else {}),
        }

    def events(self, reply, request):
        counts = _counts(reply)
        first = {"usage": counts | {"output_tokens": 1}} if reply.counted else {}
        empty = {"content": [], "stop_reason": None, **first}
        yield {"type": "message_start", "message": self.whole(reply, request) | empty}
        yield {"type": "ping"}
        for index, block in enumerate(reply.blocks):
            opening, deltas = self._deltas(block)
            yield {"type": "content_block_start", "index": index, "content_block": opening}
            for delta in deltas:
                yield {"type": "content_block_delta", "index": index, "delta": delta}
            yield {"type": "content_block_stop", "index": index}
        ending = {"stop_reason": reply.stop_reason, "stop_sequence": None}
        if reply.explanation:
            ending["stop_details"] = {"type": "refusal", "explanation": reply.explanation}
        last = {"usage": {"output_tokens": counts["output_tokens"]}} if reply.counted else {}
        yield {"type": "message_delta", "delta": ending, **last}
        yield {"type": "message_stop"}

    def _deltas(self, block):
        """A block as it opens, and the pieces that complete it."""
        match block["type"]:
            case "text" | "thinking" as key:
                pieces = [{"type": f"{key}_delta", key: piece} for piece in _halves(block[key])]
                return block | {key: ""}, pieces
            case "tool_use":
                halves = _halves(_arguments(block))
                pieces = [{"type": "input_json_delta", "partial_json": piece} for piece in halves]
                return block | {"input": {}}, pieces
        return block, []

    def encode(self, events):
        return "".join(f"event: {e['type']}\ndata: {json.dumps(e)}\n\n" for e in events).encode()


class Vertex(Messages):
    provider = "vertex"
    path = r"/v1/projects/[^/]+/locations/[^/]+/publishers/anthropic/models/(.+):streamRawPredict"

    def read(self, sent, path):
        return sent | {"model": unquote(re.fullmatch(self.path, path)[1]), "stream": True}

    def refusal(self, sent, body):
        if "model" in sent or "anthropic_version" not in sent:
            return "The model belongs in the path, and anthropic_version in the body"
        return refusal(body)


class Bedrock(Vertex):
    provider, path = "bedrock", r"/model/([^/]+)/invoke-with-response-stream"
    media = "application/vnd.amazon.eventstream"

    def error(self, error):
        return {"message": error["message"]}

    def stream_error(self, error, status):
        kind = "throttlingException" if status in (429, 529) else "modelStreamErrorException"
        return self._frame({"message-type": "exception", "exception-type": kind}, self.error(error))

    def encode(self, events):
        headers = {"message-type": "event", "event-type": "chunk"}
        chunks = (base64.b64encode(json.dumps(event).encode()).decode() for event in events)
        return b"".join(self._frame(headers, {"bytes": chunk}) for chunk in chunks)

    def _frame(self, headers, payload):
        """One message of AWS's event stream: two lengths, a checksum, the rest, a checksum."""
        head = b"".join(
            struct.pack(f">B{len(n) + 1}sBH", len(n) + 1, f":{n}".encode(), 7, len(v)) + v.encode()
            for n, v in (headers | {"content-type": "application/json"}).items()
        )
        body = json.dumps(payload).encode()
        frame = struct.pack(">II", len(head) + len(body) + 16, len(head))
        frame += struct.pack(">I", zlib.crc32(frame)) + head + body
        return frame + struct.pack(">I", zlib.crc32(frame))


FINISH_REASONS = {
    "end_turn": "stop",
    "stop_sequence": "stop",
    "tool_use": "tool_calls",
    "max_tokens": "length",
    "refusal": "content_filter",
    "model_context_window_exceeded": "model_length",
}


def chunk(finish=None, **delta):
    choice = {"index": 0, "delta": delta, "finish_reason": finish}
    return {"id": "chatcmpl-1", "object": "chat.completion.chunk", "choices": [choice]}


class Chat:
    provider, path, media = "openai", r"/v1/chat/completions", "text/event-stream"
    keep_alive = chunk()
    opening = 2

    def read(self, sent, path):
        body = {key: sent[key] for key in ("model", "stream") if key in sent} | {"messages": []}
        body["max_tokens"] = sent.get("max_completion_tokens") or sent.get("max_tokens")
        for message in sent["messages"]:
            role = "assistant" if message["role"] == "assistant" else "user"
            if message["role"] == "system":
                body["system"] = message["content"]
            elif role == "user" and body["messages"] and body["messages"][-1]["role"] == role:
                body["messages"][-1]["content"] += self._blocks(message)
            else:
                body["messages"].append({"role": role, "content": self._blocks(message)})
        for tool in (tool[tool["type"]] for tool in sent.get("tools", ())):
            schema = {"input_schema": tool.get("parameters")}  # A custom tool takes any text.
            body.setdefault("tools", []).append({"name": tool["name"], **schema})
        if "response_format" in sent:
            schema = sent["response_format"]["json_schema"]["schema"]
            body["output_config"] = {"format": {"type": "json_schema", "schema": schema}}
        return body

    def _blocks(self, message):
        text = message.get("content")
        if message["role"] == "tool":
            return [
                {"type": "tool_result", "tool_use_id": message["tool_call_id"], "content": text}
            ]
        blocks = [self._block(block) for block in blocks_of(text or [])]
        if thinking := message.get("reasoning_content"):
            blocks.insert(0, {"type": "thinking", "thinking": thinking})
        for call in message.get("tool_calls", ()):
            used = call.get("custom") or call["function"]
            name, input = used["name"], used.get("input") or json.loads(used["arguments"])
            blocks.append({"type": "tool_use", "id": call["id"], "name": name, "input": input})
        return blocks

    def _block(self, block):
        if block["type"] != "image_url":
            return block
        media_type, data = re.fullmatch("data:(.+);base64,(.+)", block["image_url"]["url"]).groups()
        source = {"type": "base64", "media_type": media_type, "data": data}
        return {"type": "image", "source": source}

    def refusal(self, sent, body):
        return chat_refusal(sent, body)

    def error(self, error):
        code = error.get("details", {}).get("error_code")
        return {"error": {"message": error["message"], "type": error["type"], "code": code}}

    def stream_error(self, error, status):
        return self.encode([self.error(error)])

    def more_text(self, text):
        return chunk(content=text)

    def events(self, reply, request):
        yield chunk(role="assistant", content="")
        indexes = itertools.count()
        custom = [t["custom"]["name"] for t in request.sent.get("tools", ()) if "custom" in t]
        for block in reply.blocks:
            if block["type"] == "tool_use" and block["name"] in custom:
                used = {"name": block["name"], "input": block["input"]["input"]}
                first = {"index": next(indexes), "id": block["id"], "type": "custom"}
                yield chunk(tool_calls=[first | {"custom": used}])
            elif block["type"] == "tool_use":
                index, function = next(indexes), {"name": block["name"], "arguments": ""}
                first = {"index": index, "id": block["id"], "type": "function"}
                yield chunk(tool_calls=[first | {"function": function}])
                for piece in _halves(_arguments(block)):
                    yield chunk(tool_calls=[{"index": index, "function": {"arguments": piece}}])
            else:
                key = "content" if block["type"] == "text" else "reasoning_content"
                yield from (chunk(**{key: piece}) for piece in _halves(block[block["type"]]))
        if reply.explanation:
            yield chunk(refusal=reply.explanation)
        yield chunk(FINISH_REASONS.get(reply.stop_reason, reply.stop_reason))
        if reply.counted and request.sent.get("stream_options", {}).get("include_usage"):
            counts = _counts(reply)
            read = counts.get("cache_read_input_tokens", 0)
            usage = {
                "prompt_tokens": counts["input_tokens"] + read,
                "completion_tokens": counts["output_tokens"],
                "prompt_tokens_details": {"cached_tokens": read},
            }
            yield chunk() | {"choices": [], "usage": usage}
        yield "[DONE]"

    def encode(self, events):
        lines = (event if isinstance(event, str) else json.dumps(event) for event in events)
        return "".join(f"data: {line}\n\n" for line in lines).encode()
