"""OpenAI's Responses API, as Codex speaks it."""

import json

from tests.support.model_rules import refusal
from tests.support.model_wire import Chat, Messages, _arguments, _counts, _halves, ids

INCOMPLETE = {"max_tokens": "max_output_tokens", "refusal": "content_filter"}


def declared_tools(sent):
    """Each tool by its name, with its namespace. Some models' tools are among the input."""
    found = {}
    for tool in (tool for holder in (sent, *sent["input"]) for tool in holder.get("tools", ())):
        namespace = {"namespace": tool["name"]} if tool["type"] == "namespace" else {}
        for each in tool["tools"] if namespace else [tool]:
            found[each.get("name", each["type"])] = each | namespace
    return found


def _text(content):
    if isinstance(content, str):
        return content
    return "\n".join(part.get("text", f"[{part['type']}]") for part in content)


class Responses(Chat):
    """A call of a custom tool, which takes text, is written `call(name, input=text)`."""

    path = r"/v1/responses"
    keep_alive = {"type": "response.in_progress"}  # noqa: RUF012
    opening = 3
    encode = Messages.encode

    def read(self, sent, path):
        system, messages = [sent.get("instructions", "")], []
        for item in sent["input"]:
            role, block = self._block(item)
            if role == "system":
                system.append(block["text"])
            elif role and messages and messages[-1]["role"] == role:
                messages[-1]["content"].append(block)
            elif role:
                messages.append({"role": role, "content": [block]})
        body = {
            "model": sent["model"],
            "stream": sent.get("stream"),
            "max_tokens": sent.get("max_output_tokens"),
            "system": "\n".join(filter(None, system)),
            "messages": messages,
            "tools": [{"name": name} for name in declared_tools(sent)],
        }
        if schema := (sent.get("text") or {}).get("format", {}).get("schema"):
            body["output_config"] = {"format": {"type": "json_schema", "schema": schema}}
        return body

    def _block(self, item):
        match item.get("type", "message"):
            case "message":
                text = _text(item["content"])
                is_context = item["role"] == "developer" or text.startswith("<environment_context>")
                return "system" if is_context else item["role"], {"type": "text", "text": text}
            case "agent_message":  # From a subagent, or to one.
                return "user", {"type": "text", "text": _text(item["content"])}
            case "function_call" | "custom_tool_call" | "tool_search_call":
                input = item.get("arguments", {"input": item.get("input")})
                input = json.loads(input) if isinstance(input, str) else input
                use = {"id": item["call_id"], "name": item.get("name", "tool_search")}
                return "assistant", {"type": "tool_use", **use, "input": input}
            case "function_call_output" | "custom_tool_call_output" | "tool_search_output":
                content = _text(item.get("output", "")).strip() or []
                result = {"tool_use_id": item["call_id"], "content": content}
                return "user", {"type": "tool_result", **result}
        return None, None

    def refusal(self, sent, body):
        if not sent.get("stream"):
            return "This server only streams"
        return refusal(body | {"max_tokens": body["max_tokens"] or 1})

    def stream_error(self, error, status):
        failure = {"code": error["type"], "message": error["message"]}
        response = {"id": "resp_0", "status": "failed", "error": failure}
        return self.encode([{"type": "response.failed", "response": response}])

    def more_text(self, text):
        return {"type": "response.output_text.delta", "output_index": 0, "delta": text}

    def events(self, reply, request):
        response = {"id": f"resp_{next(ids):06}", "model": request.body["model"]}
        yield {"type": "response.created", "response": response | {"status": "in_progress"}}
        tools = declared_tools(request.sent)
        items = [self._item(block, tools) for block in reply.blocks]
        if reply.explanation:
            items.append(self._message({"type": "refusal", "refusal": reply.explanation}))
        for index, item in enumerate(items):
            place = {"output_index": index}
            opening = item | {"content": []} if item["type"] == "message" else item
            yield {"type": "response.output_item.added", **place, "item": opening}
            for part in item.get("content", ()):
                yield from (self.more_text(half) | place for half in _halves(part.get("text", "")))
            yield {"type": "response.output_item.done", **place, "item": item}
        response |= {"status": "completed", "output": items}
        if reason := INCOMPLETE.get(reply.stop_reason) if not reply.explanation else None:
            response |= {"status": "incomplete", "incomplete_details": {"reason": reason}}
        if reply.counted:
            response["usage"] = self._usage(_counts(reply))
        yield {"type": f"response.{response['status']}", "response": response}

    def _item(self, block, tools):
        if block["type"] == "text":
            return self._message({"type": "output_text", "text": block["text"], "annotations": []})
        if block["type"] == "thinking":
            summary = [{"type": "summary_text", "text": block["thinking"]}]
            return {"type": "reasoning", "id": f"rs_{next(ids):06}", "summary": summary}
        tool = tools.get(block["name"], {})
        item = {"id": f"fc_{next(ids):06}", "call_id": block["id"], "status": "completed"}
        match tool.get("type", block["name"]):
            case "web_search":
                action = {"type": "search", **block["input"]}
                return item | {"type": "web_search_call", "action": action}
            case "tool_search":
                search = {"execution": "client", "arguments": block["input"]}
                return item | {"type": "tool_search_call", **search}
            case "custom":
                item |= {"type": "custom_tool_call", "input": block["input"]["input"]}
            case _:
                item |= {"type": "function_call", "arguments": _arguments(block)}
        return item | {"name": block["name"], "namespace": tool.get("namespace")}

    def _message(self, part):
        id = f"msg_{next(ids):06}"
        return {"type": "message", "id": id, "role": "assistant", "content": [part]}

    def _usage(self, counts):
        read = counts.get("cache_read_input_tokens", 0)
        return {
            "input_tokens": counts["input_tokens"] + read,
            "input_tokens_details": {"cached_tokens": read},
            "output_tokens": counts["output_tokens"],
            "output_tokens_details": {"reasoning_tokens": 0},
            "total_tokens": counts["input_tokens"] + read + counts["output_tokens"],
        }
