import json
import socket
from dataclasses import replace
from functools import cache

import pytest
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import rsa

from skilldesk_grading.core.messages import Message, Request, Text
from skilldesk_grading.models.budget import Budget
from skilldesk_grading.models.client import Models
from tests.support.model_server import KEYS, ModelServer
from tests.support.runs import SAYS_QUINCE, case, make_skill

MODELS = {
    "anthropic": "claude-sonnet-5-5",
    "openai": "gpt-5",
    "bedrock": "us.anthropic.claude-sonnet-5-5",
    "vertex": "claude-haiku-4-5@20251001",
}
HELLO = Request("Be brief.", (Message("user", (Text("Hello"),)),))


async def ask_directly(model):
    models = Models(Budget())
    try:
        return await models.ask(model, HELLO, lambda _: None)
    finally:
        await models.close()


@cache
def private_key():
    key = rsa.generate_private_key(65537, 2048)
    form = serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8
    return key.private_bytes(*form, serialization.NoEncryption()).decode()


def cloud_variables(server, folder):
    """Decoy credentials that lead the clouds' SDKs to the server, for their tokens too."""
    account = {
        "type": "service_account",
        "project_id": "decoy",
        "client_email": "decoy@example.invalid",
        "private_key": private_key(),
        "token_uri": f"{server.url}/token",
    }
    (folder / "account.json").write_text(json.dumps(account))
    return {
        "AWS_REGION": "us-east-1",
        "AWS_BEARER_TOKEN_BEDROCK": KEYS["bedrock"],
        "ANTHROPIC_BEDROCK_BASE_URL": server.url,
        "CLOUD_ML_REGION": "global",
        "GOOGLE_APPLICATION_CREDENTIALS": str(folder / "account.json"),
        "ANTHROPIC_VERTEX_BASE_URL": f"{server.url}/v1",
    }


@pytest.fixture(autouse=True)
def only_loopback(monkeypatch):
    """Stops an SDK that would ask any other host, before it does, and fails the test."""
    resolve, others = socket.getaddrinfo, []

    def guarded(host, *args, **options):
        if host not in ("127.0.0.1", b"127.0.0.1"):
            others.append(host)
            raise socket.gaierror(f"{host} is not loopback")
        return resolve(host, *args, **options)

    monkeypatch.setattr(socket, "getaddrinfo", guarded)
    yield
    assert others == []


@pytest.fixture
def server(monkeypatch, empty_home):
    """Every provider leads here."""
    with ModelServer(None) as server:
        for name, value in (server.variables | cloud_variables(server, empty_home)).items():
            monkeypatch.setenv(name, value)
        yield server


@pytest.fixture(params=MODELS)
def provider(request):
    return request.param


@pytest.fixture
def ask(skilldesk, server, provider, tmp_path):
    """Runs a skill with these cases, one at a time, on the provider."""

    def command(behaviour, *flags, cases=None, path=None):
        server.behaviour = behaviour
        server.requests.clear()
        path = path or make_skill(tmp_path, *(cases or [case(SAYS_QUINCE)]))
        model = "--provider", provider, "--model", MODELS[provider]
        ran = skilldesk("run", path, "--sandbox=files", "--concurrency=1", *model, *flags)
        return replace(ran, requests=list(server.requests))

    return command
