"""Token counts, which most logs keep as four members of one object."""

from dataclasses import dataclass

from backtrail_service.readers.values import as_count, as_row
from backtrail_service.records import Time, Usage

_STANDARD_TIERS = ("standard", "default", "auto")


def service_tier(name: object) -> str:
    """Return a logged tier as `Usage` takes it, where the standard one is empty."""
    return name if isinstance(name, str) and name not in _STANDARD_TIERS else ""


@dataclass(frozen=True)
class Counters:
    """The names that one agent gives its token counts."""

    sent: str
    received: str
    cache_read: str
    cache_write: str
    sent_includes_cache: bool = False

    @property
    def names(self) -> tuple[str, ...]:
        return self.sent, self.received, self.cache_read, self.cache_write

    def values(self, counts: object) -> list[int]:
        """Return the counts in an object, in the order of `names`."""
        return [as_count(as_row(counts).get(name)) for name in self.names]

    def usage(
        self, counts: object, key: str, time: Time, model: str, cost: float = 0.0, copyable: bool = False
    ) -> Usage:
        """Return the counts in an object as one request's usage."""
        sent, received, read, written = self.values(counts)
        uncached = max(sent - read - written, 0) if self.sent_includes_cache else sent
        return Usage(
            key,
            time,
            model,
            tokens_in=uncached,
            tokens_out=received,
            cache_read=read,
            cache_write=written,
            cost=cost,
            copyable=copyable,
        )
