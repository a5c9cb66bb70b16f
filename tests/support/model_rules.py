"""What the model APIs refuse with status 400."""


def blocks_of(content):
    return [{"type": "text", "text": content}] if isinstance(content, str) else content


def refusal(body):
    """The first reason to refuse a request, or None."""
    return next(_problems(body), None)


def chat_refusal(sent, body):
    """For Chat Completions. `body` is the same request in the Messages API's shape."""
    if "cache_control" in str(sent["messages"]) or {"system", "output_config"} & set(sent):
        return "Unrecognized request argument supplied"
    others = (m.get("content") or [] for m in sent["messages"] if m["role"] != "user")
    if any(block["type"] == "image_url" for content in others for block in blocks_of(content)):
        return "Image URLs are only allowed for messages with role 'user'"
    if not sent.get("stream"):
        return "This server only streams"
    return refusal(body | {"max_tokens": body["max_tokens"] or 1})


def _problems(body):
    for key in ("model", "max_tokens", "messages"):
        if not body.get(key):
            yield f"{key}: Field required"
    blocks = list(blocks_of(body.get("system") or []))
    unanswered = set()
    for index, message in enumerate(body["messages"]):
        if not message["content"]:
            yield f"messages.{index}: all messages must have non-empty content"
        content = blocks_of(message["content"])
        results = [block for block in content if block["type"] == "tool_result"]
        if odd := unanswered ^ {block["tool_use_id"] for block in results}:
            yield f"messages.{index}: each tool_use needs a tool_result right after: {sorted(odd)}"
        unanswered = {block["id"] for block in content if block["type"] == "tool_use"}
        blocks += content
        blocks += [inner for block in results for inner in blocks_of(block.get("content") or [])]
    if unanswered:
        yield f"messages: each tool_use needs a tool_result right after: {sorted(unanswered)}"
    if any(block["type"] == "text" and not block["text"].strip() for block in blocks):
        yield "text content blocks must contain non-whitespace text"
    marks = sum(bool(part.get("cache_control")) for part in [body, *body.get("tools", []), *blocks])
    if marks > 4:
        yield f"A maximum of 4 blocks with cache_control may be provided. Found {marks}."
