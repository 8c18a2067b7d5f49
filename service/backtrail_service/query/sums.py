"""Adding up a ledger's entries by a key, such as their day."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from backtrail_service.query.ledgers import AMOUNTS, NO_NAME, Entries
from backtrail_service.query.prices import list_price, unpriced_name
from backtrail_service.results import NANODOLLARS, Moment, Spending


@dataclass(slots=True)
class Totals:
    sessions: int = 0
    messages: int = 0
    tokens_in: int = 0
    tokens_out: int = 0
    cache_read: int = 0
    cache_write: int = 0
    nanodollars: float = 0
    listed_nanodollars: float = 0
    """For the requests whose log has no cost."""
    unpriced_models: set[str] = field(default_factory=set)
    first: str = ""
    """The earliest time, as its log wrote it."""
    last: str = ""

    @property
    def cost(self) -> float:
        return self.nanodollars / NANODOLLARS

    @property
    def cost_estimated(self) -> float:
        return (self.nanodollars + self.listed_nanodollars) / NANODOLLARS

    @property
    def weight(self) -> tuple[float, int, int]:
        """What groups are ranked by: cost, and where that is unknown, tokens and then messages."""
        return self.cost_estimated, self.tokens_in + self.tokens_out, self.messages

    def add_spending(self, row: Spending) -> None:
        """Add the tokens and the cost of some requests."""
        self.tokens_in += row.tokens_in
        self.tokens_out += row.tokens_out
        self.cache_read += row.cache_read
        self.cache_write += row.cache_write
        if row.has_cost:
            self.nanodollars += row.cost
            return
        price = list_price(row)
        if price is None:
            self.unpriced_models.add(unpriced_name(row))
        else:
            self.listed_nanodollars += price


class Keys(NamedTuple):
    """The key of each of some entries."""

    numbers: NDArray[np.intp]
    """For each entry, the position of its key in `names`."""
    names: list[str]
    """In order."""

    @classmethod
    def of(cls, column: NDArray[np.int64], key_of: Callable[[int], str]) -> "Keys":
        """Return the keys that follow from a column. `key_of` is called once for each value."""
        values = np.unique(column)
        keys = list(map(key_of, values.tolist()))
        positions = {key: position for position, key in enumerate(sorted(set(keys)))}
        numbers = np.array([positions[key] for key in keys], np.intp)
        return cls(numbers[values.searchsorted(column)], list(positions))

    def are(self, key: str) -> NDArray[np.bool_]:
        """Tell for each entry whether it has this key."""
        matches: NDArray[np.bool_] = self.numbers == (self.names.index(key) if key in self.names else -1)
        return matches


class Stretch(NamedTuple):
    earliest: Moment
    latest: Moment


def sum_by(keys: Keys, entries: Entries, names: list[str]) -> dict[str, Totals]:
    """Return the totals of each key, in order. `names` are those of the entries' ledger."""
    if not len(entries):
        return {}
    order, starts = _runs(keys.numbers)
    sessions = entries["session"][order]
    is_new_session = np.append(True, sessions[1:] != sessions[:-1])
    is_new_session[starts] = True
    columns = [is_new_session.astype(np.int64), *(entries[name][order] for name in AMOUNTS)]
    sums = [np.add.reduceat(column, starts).tolist() for column in columns]
    totals = list(map(Totals, *sums))
    is_unpriced = entries["unpriced"] != NO_NAME
    pairs = np.unique(keys.numbers[is_unpriced] * len(names) + entries["unpriced"][is_unpriced])
    for pair in pairs.tolist():
        key, model = divmod(pair, len(names))
        totals[key].unpriced_models.add(names[model])
    return dict(zip(keys.names, totals, strict=True))


def stretches_by(keys: Keys, entries: Entries, names: list[str]) -> dict[str, Stretch]:
    """Return the first and the last message of each key that has one with a time."""
    undated = names.index("") if "" in names else NO_NAME
    timed = np.flatnonzero((entries["role"] != NO_NAME) & (entries["day"] != undated))
    if not len(timed):
        return {}
    order, starts = _runs(keys.numbers[timed])
    timed = timed[order]
    sessions = entries["session"][timed]

    def extremes(choice: np.ufunc, instants: NDArray[np.int64], loser: int) -> list[Moment]:
        """Choose each key's instant, and then among the sessions that have a message at it."""
        chosen = choice.reduceat(instants, starts)
        is_at_it = instants == np.repeat(chosen, np.diff(starts, append=len(timed)))
        return list(map(Moment, chosen.tolist(), choice.reduceat(np.where(is_at_it, sessions, loser), starts).tolist()))

    earliest = extremes(np.minimum, entries["first"][timed], loser=sessions.max())
    latest = extremes(np.maximum, entries["last"][timed], loser=sessions.min())
    its_keys = [keys.names[number] for number in keys.numbers[timed[starts]].tolist()]
    return dict(zip(its_keys, map(Stretch, earliest, latest), strict=True))


def _runs(numbers: NDArray[np.intp]) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    """Return the order that brings equal numbers together, each in its former order, and where each run starts."""
    order = np.argsort(numbers.astype(np.min_scalar_type(numbers.max())), kind="stable")  # small types sort faster
    return order, np.flatnonzero(np.diff(numbers[order], prepend=-1))
