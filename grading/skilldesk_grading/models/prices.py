"""Prices and context windows, from the list bundled with genai-prices. Unknown is None."""

from dataclasses import replace
from functools import cache
from typing import TYPE_CHECKING

from skilldesk_schemas.results.run import Usage

if TYPE_CHECKING:
    from genai_prices.types import PriceCalculation


def priced(usage: Usage, model: str) -> Usage:
    price = _calculate(usage, model)
    return replace(usage, cost_usd=float(price.total_price) if price else None)


@cache
def context_window(model: str) -> int | None:
    price = _calculate(Usage(), model)
    return price.model.context_window if price else None


def _calculate(usage: Usage, model: str) -> "PriceCalculation | None":
    import genai_prices

    counted = genai_prices.Usage(
        # Its input count includes the cached tokens; the API's does not.
        input_tokens=usage.total_tokens - usage.output_tokens,
        output_tokens=usage.output_tokens,
        cache_read_tokens=usage.cache_read_tokens,
        cache_write_tokens=usage.cache_write_tokens,
    )
    try:
        return genai_prices.calc_price(counted, model, provider_id="anthropic")
    except (LookupError, ValueError):
        return None
