"""What requests cost at list prices."""

from datetime import UTC, datetime
from functools import lru_cache
from typing import TYPE_CHECKING, NamedTuple

from backtrail_service.query.price_table import find_model, has_no_charges, is_free
from backtrail_service.results import NANODOLLARS, QUARTER_MS, Spending

if TYPE_CHECKING:
    from genai_prices.types import ModelInfo, ModelPrice

_PRICED_TOKENS = 10**6
_TIER_PARAMETERS = ("service_tier", "speed", "processing")  # what different providers call a service tier
_UNDATED = 0


class _Rates(NamedTuple):
    """Nanodollars a token."""

    fresh: float = 0
    out: float = 0
    cache_read: float = 0
    cache_write: float = 0
    cache_write_1h: float = 0


class _Product(NamedTuple):
    """All but the time that decides a request's rates."""

    model: str
    provider: str
    service_tier: str
    prompt_above: int


def list_price(spent: Spending) -> int | None:
    """Return the price in nanodollars; None if the model, or its service tier, has none."""
    product = _product(spent)
    rates = _rates(product, spent.first // QUARTER_MS if _varies(product) else _UNDATED)
    if rates is None:
        return None
    return round(
        rates.fresh * spent.tokens_in
        + rates.out * spent.tokens_out
        + rates.cache_read * spent.cache_read
        + rates.cache_write * max(spent.cache_write - spent.cache_write_1h, 0)
        + rates.cache_write_1h * spent.cache_write_1h
    )


def unpriced_name(spent: Spending) -> str:
    """Return the name under which to report requests without a price: the model, and the tier if that is why."""
    if spent.service_tier and list_price(spent._replace(service_tier="")) is not None:
        return f"{spent.model} ({spent.service_tier})"
    return spent.model or "unknown"


def spans_prices(spent: Spending) -> bool:
    """Return whether the price changed between the first of these requests and the last."""
    product = _product(spent)
    if spent.has_cost or not _varies(product):
        return False
    quarters = range(spent.first // QUARTER_MS, spent.last // QUARTER_MS + 1)
    return len({_rates(product, quarter) for quarter in quarters}) > 1


def _product(spent: Spending) -> _Product:
    return _Product(spent.model, spent.provider, spent.service_tier, prompt_above=spent.tier)


@lru_cache(1024)
def _varies(product: _Product) -> bool:
    """Return whether the rates may depend on the date, or on the time of day."""
    model = find_model(product.model, product.provider)
    return model is not None and (isinstance(model.prices, list) or bool(_service_tier(product, model)))


def _service_tier(product: _Product, model: "ModelInfo") -> str:
    """Return the tier to look up. Some logs put `fast` in the model's name, and some of the table's entries do."""
    is_fast = product.service_tier == "fast" or product.model.endswith("-fast")
    if is_fast:
        return "" if "fast" in model.id else "fast"
    return product.service_tier


def _prices(model: "ModelInfo", service_tier: str, when: datetime) -> "ModelPrice | None":
    """Return None for a tier that had no listed price then, where the library would give the standard one."""
    if not service_tier:
        return model.get_prices(when)
    context = dict.fromkeys(_TIER_PARAMETERS, service_tier)
    for variant in model.price_variants or ():
        is_in_force = variant.constraint is None or variant.constraint.active(when)
        if is_in_force and variant.when.items() <= context.items():
            return model.get_prices(when, context)
    return None


@lru_cache(65_536)
def _rates(product: _Product, quarter: int) -> _Rates | None:
    """Return the rates in a quarter of an hour. The library prices one request at a time, and these are sums."""
    if is_free(product.model, product.provider):
        return _Rates()
    model = find_model(product.model, product.provider)
    if model is None:
        return None
    if has_no_charges(model):
        return _Rates()
    when = datetime.now(UTC) if quarter == _UNDATED else datetime.fromtimestamp(quarter * QUARTER_MS / 1000, UTC)
    prices = _prices(model, _service_tier(product, model), when)
    if prices is None:
        return None

    def rate(*units: str) -> float:
        price = next((price for unit in units if (price := getattr(prices, f"{unit}_mtok")) is not None), 0)
        steps = [step.price for step in getattr(price, "tiers", ()) if product.prompt_above >= step.start]
        return float(steps[-1] if steps else getattr(price, "base", price)) * NANODOLLARS / _PRICED_TOKENS

    rates = _Rates(
        fresh=rate("input"),
        out=rate("output"),
        cache_read=rate("cache_read", "input"),
        cache_write=rate("cache_write", "input"),
        cache_write_1h=rate("cache_write_1h", "cache_write", "input"),
    )
    return rates if any(rates) else None
