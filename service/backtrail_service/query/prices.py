"""List prices, from the table that genai-prices bundles. It is never updated over the network."""

from contextlib import suppress
from datetime import UTC, datetime
from functools import lru_cache
from typing import TYPE_CHECKING, NamedTuple

from backtrail_service.store.packing import NANODOLLARS
from backtrail_service.store.tallies import QUARTER_MS
from backtrail_service.store.totals import Spending

if TYPE_CHECKING:
    from genai_prices.types import ModelInfo

_PRICED_TOKENS = 10**6
_GATEWAYS = ("aws", "openrouter")


class _Rates(NamedTuple):
    """Nanodollars a token."""

    fresh: float
    out: float
    cache_read: float
    cache_write: float
    cache_write_1h: float


def list_price(spent: Spending) -> int | None:
    """In nanodollars; None if the model has no price."""
    rates = _rates(spent.model, spent.tier, spent.first // QUARTER_MS if _varies(spent.model) else 0)
    return rates and round(
        rates.fresh * spent.tokens_in
        + rates.out * spent.tokens_out
        + rates.cache_read * spent.cache_read
        + rates.cache_write * max(spent.cache_write - spent.cache_write_1h, 0)
        + rates.cache_write_1h * spent.cache_write_1h
    )


def spans_prices(spent: Spending) -> bool:
    """Whether the price changed between the first of these requests and the last."""
    if spent.has_cost or not _varies(spent.model):
        return False
    quarters = range(spent.first // QUARTER_MS, spent.last // QUARTER_MS + 1)
    return len({_rates(spent.model, spent.tier, quarter) for quarter in quarters}) > 1


@lru_cache(1024)
def _find(name: str) -> "ModelInfo | None":
    """By its maker's name for it, which a log may put behind a provider's, else by a gateway's."""
    from genai_prices.data_snapshot import get_snapshot  # slow to import, and most calls need no prices

    for model, provider in ((name.rpartition("/")[2], None), *((name, gateway) for gateway in _GATEWAYS)):
        with suppress(LookupError):
            return get_snapshot().find_provider_model(model, None, provider, None)[1]
    return None


@lru_cache(1024)
def _varies(name: str) -> bool:
    """With the date, or with the time of day."""
    model = _find(name)
    return model is not None and isinstance(model.prices, list)


@lru_cache(65_536)
def _rates(name: str, tier: int, quarter: int) -> _Rates | None:
    """The library prices one request at a time, and these are sums over many with prompts above `tier`."""
    model = _find(name)
    if model is None:
        return None
    prices = model.get_prices(
        datetime.fromtimestamp(quarter * QUARTER_MS / 1000, UTC) if quarter else datetime.now(UTC)
    )

    def rate(*units: str) -> float:
        price = next((price for unit in units if (price := getattr(prices, f"{unit}_mtok")) is not None), 0)
        steps = [step.price for step in getattr(price, "tiers", ()) if tier >= step.start]
        return float(steps[-1] if steps else getattr(price, "base", price)) * NANODOLLARS / _PRICED_TOKENS

    rates = _Rates(
        rate("input"),
        rate("output"),
        rate("cache_read", "input"),
        rate("cache_write", "input"),
        rate("cache_write_1h", "cache_write", "input"),
    )
    return rates if any(rates) else None
