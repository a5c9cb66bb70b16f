"""Which model to ask, and where."""

import os
from dataclasses import dataclass, field
from typing import NamedTuple

from skilldesk_grading.core.sandbox import SandboxSpec


class ProviderInfo(NamedTuple):
    """A provider's name in messages, and the environment variables that its SDK reads."""

    title: str
    key: str
    base_url: str
    cloud_module: str | None = None  # What the pip extra of the provider's name installs.
    only_for_clients: bool = False  # skilldesk has no SDK for it, so `--provider` cannot name it.


PROVIDERS = {
    "anthropic": ProviderInfo("Anthropic", "ANTHROPIC_API_KEY", "ANTHROPIC_BASE_URL"),
    "openai": ProviderInfo("OpenAI", "OPENAI_API_KEY", "OPENAI_BASE_URL"),
    "bedrock": ProviderInfo(
        "Bedrock", "AWS_BEARER_TOKEN_BEDROCK", "ANTHROPIC_BEDROCK_BASE_URL", "boto3"
    ),
    "vertex": ProviderInfo(
        "Vertex AI", "GOOGLE_APPLICATION_CREDENTIALS", "ANTHROPIC_VERTEX_BASE_URL", "google.auth"
    ),
    "gemini": ProviderInfo(
        "Gemini", "GEMINI_API_KEY", "GOOGLE_GEMINI_BASE_URL", only_for_clients=True
    ),
}
SDK_PROVIDERS = tuple(name for name, about in PROVIDERS.items() if not about.only_for_clients)
SKILLSHIFT_JUDGE = ProviderInfo("SkillShift's judge", "my_api_key", "my_base_url")
EFFORTS = ("off", "minimal", "low", "medium", "high", "xhigh", "max")


def key_variable(provider: str, base_url: str | None) -> str:
    """The key of SkillShift's judge goes to that judge's address, and to no other."""
    key, url = (
        os.environ.get(name, "").strip()
        for name in (SKILLSHIFT_JUDGE.key, SKILLSHIFT_JUDGE.base_url)
    )
    is_its_own = provider == "openai" and key and url and base_url == url
    return SKILLSHIFT_JUDGE.key if is_its_own else PROVIDERS[provider].key


@dataclass(frozen=True, slots=True)
class ModelChoice:
    name: str  # Sent exactly as it is.
    provider: str = "anthropic"
    effort: str | None = None  # One of `EFFORTS`. None leaves it to the model.
    max_output_tokens: int | None = None  # None fits it to the model.
    # Not compared, so no part of a trial's digest: a resumed run may find its server on a new port.
    base_url: str | None = field(default=None, compare=False, repr=False)
    client: str | None = None  # The agent client that asks it. None asks through the SDK.
    login: bool = False  # That client uses the user's own sign-in, on the host.
    alias: str | None = None  # What that client is told, if not `name`. Empty takes its default.
    # Only for a client that judges. An agent's are its trial's.
    sandbox: SandboxSpec | None = None
    client_version: str = ""

    @property
    def anthropic_effort(self) -> str | None:
        """As the Messages API spells it. It has no level for `off`, which turns off thinking."""
        return "low" if self.effort == "minimal" else self.effort

    @property
    def openai_effort(self) -> str | None:
        return "none" if self.effort == "off" else self.effort
