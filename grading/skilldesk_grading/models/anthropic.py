"""The Messages API: at Anthropic or a compatible server, on Amazon Bedrock, and on Vertex AI."""

import json
import os
import uuid
from collections.abc import AsyncIterable
from datetime import datetime
from typing import Any

import anthropic

from skilldesk_grading.core.errors import Unavailable
from skilldesk_grading.core.messages import (
    Opaque,
    Part,
    Reply,
    Request,
    Stop,
    Text,
    message_json,
    text_of,
)
from skilldesk_grading.core.model import PROVIDERS, ModelChoice
from skilldesk_grading.models.errors import Retryable, sdk_errors
from skilldesk_grading.models.images import images_in
from skilldesk_grading.models.prices import context_window
from skilldesk_grading.models.provider import (
    CONNECT_TIMEOUT_S,
    Meter,
    messages_usage,
    no_credentials,
    tool_call,
)

_CACHED = {"cache_control": {"type": "ephemeral"}}
_STOPS: dict[str, Stop] = {
    "end_turn": "done",
    "stop_sequence": "done",
    "tool_use": "tools",
    "pause_turn": "paused",
    "max_tokens": "cut",
    "schema_enforcement_failed": "malformed",
    "refusal": "refused",
    "model_context_window_exceeded": "context",
}


class _Messages:
    def __init__(self, client: Any) -> None:
        self._client, self.server = client, str(client.base_url)
        self._headers: dict[str, str] = {}

    def output_limit(self, model: ModelChoice) -> int:
        """The API requires one. Every current Claude model can write 64,000 tokens."""
        return 64_000 if context_window(model) else 32_000

    async def ask_once(self, model: ModelChoice, request: Request, meter: Meter) -> Reply:
        body = _body(model, request)
        with sdk_errors(anthropic, anthropic.AnthropicError, self._client, meter):
            # Raw events: the SDK's own collector fails on a stream without usage.
            stream = await self._client.messages.create(**body, extra_headers=self._headers)
            async with stream:
                meter.began = True
                return await _read(stream, meter)

    async def close(self) -> None:
        await self._client.close()


class AnthropicProvider(_Messages):
    def __init__(self, base_url: str | None) -> None:
        client = anthropic.AsyncAnthropic(**_settings(base_url))
        if not (client.api_key or client.auth_token or client.credentials):
            raise no_credentials("anthropic")
        super().__init__(client)
        # The SDK sends the key as a bearer token, and some gateways read only this header.
        named = {name.lower() for name in client.default_headers}
        if client.api_key and client.base_url.host != "api.anthropic.com":
            self._headers = {} if "x-api-key" in named else {"x-api-key": client.api_key}

    def renew_credentials(self) -> bool:
        return self._client.credentials is not None  # The SDK has dropped the refused token.


class BedrockProvider(_Messages):
    def __init__(self, base_url: str | None) -> None:
        import boto3

        session = boto3.Session()
        region = os.environ.get("AWS_REGION") or session.region_name
        if not region:
            raise _no_region("bedrock", "AWS_REGION")
        client = anthropic.AsyncAnthropicBedrock(aws_region=region, **_settings(base_url))
        if not (client.api_key or session.get_credentials()):
            raise no_credentials("bedrock", ", or sign in as for the AWS command line")
        super().__init__(client)

    def renew_credentials(self) -> bool:
        return False  # botocore renews them before they expire.


class VertexProvider(_Messages):
    def __init__(self, base_url: str | None) -> None:
        import google.auth
        import google.auth.exceptions

        if not os.environ.get("CLOUD_ML_REGION"):
            raise _no_region("vertex", "CLOUD_ML_REGION")
        try:
            credentials, project = google.auth.default(
                ["https://www.googleapis.com/auth/cloud-platform"]
            )
        except google.auth.exceptions.DefaultCredentialsError:
            otherwise = " to a credentials file, or run `gcloud auth application-default login`"
            raise no_credentials("vertex", otherwise) from None
        variable = "ANTHROPIC_VERTEX_PROJECT_ID"
        if not (project := os.environ.get(variable) or project):
            raise Unavailable(f"no Google Cloud project. Set {variable}", remedy=(variable,))
        settings = {"credentials": credentials, "project_id": project, **_settings(base_url)}
        super().__init__(anthropic.AsyncAnthropicVertex(**settings))

    def renew_credentials(self) -> bool:
        self._client.credentials.expiry = datetime(2000, 1, 1)  # The SDK renews an expired token.
        return True


def _no_region(provider: str, variable: str) -> Unavailable:
    title, key = PROVIDERS[provider].title, PROVIDERS[provider].key
    message = f"no {title} region. Set {variable}, and credentials such as {key}"
    return Unavailable(message, remedy=(variable,))


def _settings(base_url: str | None) -> dict[str, Any]:
    return {
        "base_url": base_url,
        "max_retries": 0,  # The SDK's own retries miss broken streams, and may wait for days.
        "timeout": anthropic.Timeout(None, connect=CONNECT_TIMEOUT_S),  # The caller has a deadline.
        "open_telemetry": False,
        # A redirect could take the key to another server.
        "http_client": anthropic.DefaultAsyncHttpxClient(follow_redirects=False),
    }


def _body(model: ModelChoice, request: Request) -> dict[str, Any]:
    messages = [message_json(message, image_data=True) for message in request.messages]
    body: dict[str, Any] = {
        "model": model.name,
        "max_tokens": request.max_tokens,
        "system": request.system,
        "messages": messages,
        "stream": True,
    }
    if request.cache:
        body["system"] = [{"type": "text", "text": request.system} | _CACHED]
        # Only the newest block: a request may hold four marks, and earlier ones still hit.
        if messages[-1]["role"] == "user":
            messages[-1]["content"][-1] |= _CACHED
    elif len(request.messages) == 1 and not images_in(request):
        messages[0]["content"] = text_of(request.messages[0].parts)
    if request.tools:
        body["tools"] = [
            {"name": name, "description": description, "input_schema": schema}
            for name, description, schema in request.tools
        ]
    output: dict[str, Any] = {}
    if request.json_schema:
        output["format"] = {"type": "json_schema", "schema": request.json_schema}
    if model.effort == "off":
        body["thinking"] = {"type": "disabled"}
    elif model.effort:
        output["effort"] = model.anthropic_effort
    return body | ({"output_config": output} if output else {})


async def _read(stream: AsyncIterable[anthropic.BaseModel], meter: Meter) -> Reply:
    blocks: dict[int, dict[str, Any]] = {}
    ending: dict[str, Any] = {}
    async for item in stream:
        event: dict[str, Any] = item.to_dict(mode="json", warnings=False)
        meter.usage = messages_usage(event, meter.usage)
        if event["type"] == "content_block_start":
            blocks[event["index"]] = event["content_block"]
        elif event["type"] == "content_block_delta":
            block = blocks[event["index"]]
            for name in ("text", "thinking", "signature", "partial_json"):
                if piece := event["delta"].get(name):
                    block[name] = (block.get(name) or "") + piece
        elif event["type"] == "message_delta":
            ending |= {name: value for name, value in event["delta"].items() if value}
    if not (stop := ending.get("stop_reason")):
        raise Retryable("the model's reply was cut or garbled")
    details = ending.get("stop_details", {})
    explanation = ": ".join(filter(None, (details.get("category"), details.get("explanation"))))
    parts = tuple(filter(None, map(_part, blocks.values())))
    return Reply(parts, _STOPS.get(stop, "unknown"), stop, explanation)


def _part(block: dict[str, Any]) -> Part | None:
    if block["type"] == "text":  # The API refuses to take blank text back.
        return Text(block["text"]) if block.get("text", "").strip() else None
    if block["type"] == "tool_use":
        id = block.get("id") or f"toolu_{uuid.uuid4().hex}"
        arguments = block.get("partial_json") or json.dumps(block.get("input") or {})
        return tool_call(id, str(block.get("name")), arguments)
    return Opaque(block)
