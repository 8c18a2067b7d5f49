"""Finding a logged model in the table that genai-prices bundles. It is never updated over the network."""

import re
from collections.abc import Iterator
from functools import lru_cache
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from genai_prices.types import ModelInfo

_LOCAL_PROVIDER = re.compile(r"ollama(?:[_-]chat)?|lm[_-]?studio|llama[._-]?cpp|(?:hosted_)?vllm|mlx|oss|local")
_FREE_ENDINGS = (":free", "-free")
_CLOUD_ENDINGS = (":cloud", "-cloud")  # Ollama passes these on to its own servers
_OLLAMA_TAG = re.compile(r":(?:latest|cloud|\d+(?:\.\d+)?b\b)")
# The makers that the table does not tell by a model's name, and then the gateways.
_LIKELY_PROVIDERS = ("zai", "aws", "openrouter")


def is_free(name: str, provider: str) -> bool:
    """Return whether the model is named as free, or ran on the user's own machine."""
    name = name.lower()
    if name.endswith(_FREE_ENDINGS):
        return True
    host = provider.lower() or name.partition("/")[0]
    return bool(_LOCAL_PROVIDER.fullmatch(host)) and not name.endswith(_CLOUD_ENDINGS)


@lru_cache(1024)
def find_model(name: str, provider: str) -> "ModelInfo | None":
    """Return the model's entry at the provider that served it, else at its maker, else at any other."""
    from genai_prices.data_snapshot import get_snapshot  # slow to import, and most calls need no prices

    if not name or _OLLAMA_TAG.search(name):  # it would match the maker's hosted model
        return None
    for reference, candidate in _places_to_look(name, provider):
        try:
            model = get_snapshot().find_provider_model(reference, None, candidate, None)[1]
        except LookupError:
            continue
        # That one provider gives a model away says nothing of another.
        if candidate == provider or not has_no_charges(model):
            return model
    return None


def has_no_charges(model: "ModelInfo") -> bool:
    """Return whether the table lists the model at no cost."""
    return not isinstance(model.prices, list) and not any(vars(model.prices).values())


def _places_to_look(name: str, provider: str) -> Iterator[tuple[str, str | None]]:
    """Yield pairs of a model's name and a provider, the best first. None stands for the model's maker."""
    from genai_prices.data_snapshot import get_snapshot

    bare_name = name.rpartition("/")[2]
    if provider:
        yield name, provider
        yield bare_name, provider
    prefix, _, rest = name.partition("/")
    if rest:
        yield rest, prefix
    yield bare_name, None
    for other in (*_LIKELY_PROVIDERS, *(each.id for each in get_snapshot().providers)):
        yield name, other
    for other in _LIKELY_PROVIDERS:
        yield bare_name, other
