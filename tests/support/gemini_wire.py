"""The Gemini API, as Gemini CLI speaks it."""

import json
import re

from tests.support.model_rules import refusal
from tests.support.model_wire import Chat, _counts, _halves

FINISH_REASONS = {"max_tokens": "MAX_TOKENS", "refusal": "SAFETY"}
STATUSES = {
    "invalid_request_error": (400, "INVALID_ARGUMENT"),
    "authentication_error": (401, "UNAUTHENTICATED"),
    "permission_error": (403, "PERMISSION_DENIED"),
    "not_found_error": (404, "NOT_FOUND"),
    "rate_limit_error": (429, "RESOURCE_EXHAUSTED"),
    "overloaded_error": (503, "UNAVAILABLE"),
}


def _candidate(parts, **fields):
    return {"candidates": [{"index": 0, "content": {"role": "model", "parts": parts}, **fields}]}


class Gemini:
    provider, media = "gemini", "text/event-stream"
    path = r"/v1beta/models/([^/:]+):(generateContent|streamGenerateContent)"
    keep_alive = _candidate([])
    opening = 1
    encode = Chat.encode

    def read(self, sent, path):
        model, method = re.fullmatch(self.path, path).groups()
        settings = sent.get("generationConfig", {})
        tools = [
            each for tool in sent.get("tools", ()) for each in tool.get("functionDeclarations", ())
        ]
        body = {
            "model": model,
            "stream": method == "streamGenerateContent",
            "max_tokens": settings.get("maxOutputTokens"),
            "system": self._blocks(sent.get("systemInstruction", {"parts": []})),
            "messages": [],
            "tools": [{"name": tool["name"]} for tool in tools],
        }
        for content in sent["contents"]:
            role, messages = "assistant" if content["role"] == "model" else "user", body["messages"]
            if not messages or messages[-1]["role"] != role:
                messages.append({"role": role, "content": []})
            for block in self._blocks(content):
                is_context = block.get("text", "").startswith("<session_context>")
                (body["system"] if is_context else messages[-1]["content"]).append(block)
        if schema := settings.get("responseJsonSchema"):
            body["output_config"] = {"format": {"type": "json_schema", "schema": schema}}
        return body

    def _blocks(self, content):
        blocks = []
        for part in content["parts"]:
            if call := part.get("functionCall"):
                use = {"id": call["id"], "name": call["name"], "input": call.get("args", {})}
                blocks.append({"type": "tool_use", **use})
            elif result := part.get("functionResponse"):
                text = result["response"].get("output") or json.dumps(result["response"])
                blocks.append({"type": "tool_result", "tool_use_id": result["id"], "content": text})
            elif part.get("text", "").strip():
                blocks.append({"type": "text", "text": part["text"]})
        return blocks

    def refusal(self, sent, body):
        return refusal(body | {"max_tokens": body["max_tokens"] or 1})

    def error(self, error):
        code, status = STATUSES.get(error["type"], (500, "INTERNAL"))
        fields = {"code": code, "message": error["message"], "status": status}
        if reason := error.get("details", {}).get("error_code"):
            kind = "type.googleapis.com/google.rpc.ErrorInfo"
            fields["details"] = [{"@type": kind, "reason": reason, "domain": "googleapis.com"}]
        return {"error": fields}

    def stream_error(self, error, status):
        return self.encode([self.error(error)])

    def more_text(self, text):
        return _candidate([{"text": text}])

    def whole(self, reply, request):
        return self._ending([self._part(block) for block in reply.blocks], reply, request)

    def events(self, reply, request):
        for part in map(self._part, reply.blocks):
            pieces = (
                [part | {"text": half} for half in _halves(part["text"])]
                if "text" in part
                else [part]
            )
            yield from (_candidate([piece]) for piece in pieces)
        yield self._ending([{"text": ""}], reply, request)

    def _part(self, block):
        if block["type"] == "tool_use":
            call = {"id": block["id"], "name": block["name"], "args": block["input"]}
            return {"functionCall": call}
        if block["type"] == "thinking":
            return {"text": block["thinking"], "thought": True}
        return {"text": block["text"]}

    def _ending(self, parts, reply, request):
        ending = _candidate(parts, finishReason=FINISH_REASONS.get(reply.stop_reason, "STOP"))
        ending["modelVersion"] = request.body["model"]
        if reply.counted:
            counts = _counts(reply)
            read = counts.get("cache_read_input_tokens", 0)
            ending["usageMetadata"] = {
                "promptTokenCount": counts["input_tokens"] + read,
                "cachedContentTokenCount": read,
                "candidatesTokenCount": counts["output_tokens"],
                "totalTokenCount": counts["input_tokens"] + read + counts["output_tokens"],
            }
        return ending
