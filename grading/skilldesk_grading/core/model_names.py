"""Reads a model's name as the user wrote it."""

import os

from skilldesk_grading.core.model import EFFORTS, PROVIDERS
from skilldesk_grading.core.options import DEFAULTS

PREFIXES = ("anthropic", "openai")  # The providers that a model's name may begin with.


def read_model(
    text: str | None, provider: str, provider_named: bool, base_url: str | None, from_user: bool
) -> tuple[str, str, str | None]:
    """The provider, the name and the effort in arc-skill-eval's spelling, `provider/name:effort`.

    Other servers have ids that look like it (`openai/gpt-5` on OpenRouter, `phi3:medium` on
    Ollama), so it is read only where it cannot be such an id.
    """
    if not text:
        return provider, DEFAULTS.model if provider == DEFAULTS.provider else "", None
    if provider_named and provider == "openai":
        return provider, text, None
    other_server = base_url or any(os.environ.get(PROVIDERS[each].base_url) for each in PREFIXES)
    prefix, _, rest = text.partition("/")
    if rest and prefix in PREFIXES:
        if from_user and not (provider_named or other_server):
            provider, text = prefix, rest
        elif prefix == provider and not (base_url or (provider_named and other_server)):
            text = rest
    name, _, level = text.rpartition(":")
    is_id = "claude" not in name and (provider_named or (other_server and level == "medium"))
    return (
        (provider, name, level)
        if name and level in EFFORTS and not is_id
        else (provider, text, None)
    )
