"""Prices and context windows, from the list bundled with genai-prices. Unknown is None."""

import os
import re
from dataclasses import replace
from typing import TYPE_CHECKING

from skilldesk_grading.core.model import PROVIDERS, ModelChoice
from skilldesk_schemas.results.run import Usage

if TYPE_CHECKING:
    from genai_prices.types import PriceCalculation

# The providers that genai-prices knows under another name.
_LISTED_AS = {"bedrock": "aws", "vertex": "google", "gemini": "google"}


def priced(usage: Usage, model: ModelChoice) -> Usage:
    price = _calculate(usage, model)
    return replace(usage, cost_usd=float(price.total_price) if price else None)


def context_window(model: ModelChoice) -> int | None:
    price = _calculate(Usage(), model)
    return price.model.context_window if price else None


def _calculate(usage: Usage, model: ModelChoice) -> "PriceCalculation | None":
    import genai_prices
    from genai_prices.data import providers

    counted = genai_prices.Usage(
        # Its input count includes the cached tokens; ours does not.
        input_tokens=usage.total_tokens - usage.output_tokens,
        output_tokens=usage.output_tokens,
        cache_read_tokens=usage.cache_read_tokens,
        cache_write_tokens=usage.cache_write_tokens,
    )
    # A known host, such as OpenRouter, has its own prices. Any other is taken for a gateway.
    url = model.base_url or os.environ.get(PROVIDERS[model.provider].base_url, "")
    hosts = (host.id for host in providers if re.match(host.api_pattern, url))
    listed_as = next(hosts, _LISTED_AS.get(model.provider, model.provider))
    try:
        return genai_prices.calc_price(counted, model.name, provider_id=listed_as)
    except (LookupError, ValueError):
        return None
