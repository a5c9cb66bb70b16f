"""Which model to ask, and where."""

from dataclasses import dataclass, field
from typing import NamedTuple


class ProviderVariables(NamedTuple):
    """A provider's name in messages, and the environment variables that its SDK reads."""

    title: str
    key: str
    base_url: str


PROVIDERS = {
    "anthropic": ProviderVariables("Anthropic", "ANTHROPIC_API_KEY", "ANTHROPIC_BASE_URL"),
    "openai": ProviderVariables("OpenAI", "OPENAI_API_KEY", "OPENAI_BASE_URL"),
    "bedrock": ProviderVariables(
        "Bedrock", "AWS_BEARER_TOKEN_BEDROCK", "ANTHROPIC_BEDROCK_BASE_URL"
    ),
    "vertex": ProviderVariables(
        "Vertex AI", "GOOGLE_APPLICATION_CREDENTIALS", "ANTHROPIC_VERTEX_BASE_URL"
    ),
}
EFFORTS = ("off", "minimal", "low", "medium", "high", "xhigh", "max")


@dataclass(frozen=True, slots=True)
class ModelChoice:
    name: str  # Sent exactly as it is.
    provider: str = "anthropic"
    effort: str | None = None  # One of `EFFORTS`. None leaves it to the model.
    max_output_tokens: int | None = None  # None fits it to the model.
    # Not compared, so no part of a trial's digest: a resumed run may find its server on a new port.
    base_url: str | None = field(default=None, compare=False, repr=False)
