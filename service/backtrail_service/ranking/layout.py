"""The selected messages, session by session, with all that scoring needs of them whatever the question."""

from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

WINDOW = 4
"""In messages."""
K1, _B = 1.2, 0.75

Scores = NDArray[np.float32]
Positions = NDArray[np.int32]
Mask = NDArray[np.bool_]


class _Sessions(NamedTuple):
    """Some sessions in order of id, and their messages in order."""

    ids: NDArray[np.int32]
    sizes: NDArray[np.intp]
    """In messages."""
    lengths: Scores
    numbers: Positions
    """Of each message among the documents."""
    goes_on: Mask
    """Whether the next message is of the same session."""
    window_lengths: Scores
    """Of the window that starts at each message."""

    @classmethod
    def of(cls, documents: NDArray[Any], numbers: NDArray[Any]) -> "_Sessions":
        sessions = documents["session"][numbers]
        order = np.argsort(sessions, kind="stable")
        sessions = sessions[order]
        numbers = numbers[order]
        lengths = documents["length"][numbers]
        goes_on = np.zeros(len(numbers), np.bool_)
        goes_on[:-1] = sessions[1:] == sessions[:-1]
        ends = np.flatnonzero(~goes_on) + 1
        sizes = np.diff(ends, prepend=0)
        return cls(
            ids=sessions[ends - 1],
            sizes=sizes,
            lengths=np.add.reduceat(lengths, ends - sizes),
            numbers=numbers.astype(np.int32),
            goes_on=goes_on,
            window_lengths=_by_window(lengths, _reaches(goes_on)),
        )

    def followed_by(self, later: "_Sessions") -> "_Sessions":
        return _Sessions(
            ids=np.concatenate([self.ids, later.ids]),
            sizes=np.concatenate([self.sizes, later.sizes]),
            lengths=np.concatenate([self.lengths, later.lengths]),
            numbers=np.concatenate([self.numbers, later.numbers]),
            goes_on=np.concatenate([self.goes_on, later.goes_on]),
            window_lengths=np.concatenate([self.window_lengths, later.window_lengths]),
        )

    def first(self, sessions: int) -> "_Sessions":
        messages = self.sizes[:sessions].sum()
        of_sessions = (column[:sessions] for column in (self.ids, self.sizes, self.lengths))
        of_messages = (column[:messages] for column in (self.numbers, self.goes_on, self.window_lengths))
        return _Sessions._make((*of_sessions, *of_messages))


class Layout:
    """A message goes by its position here, and so does a session. A layout never changes.

    What comes before the first session that has changed is taken from a `former` one, of the first of these documents.
    """

    def __init__(self, documents: NDArray[Any], is_selected: Mask, former: "Layout | None" = None) -> None:
        self.is_selected = is_selected
        self.is_tool: Mask = _extended(former.is_tool if former else np.zeros(0, np.bool_), documents["is_tool"])
        """Both tell of each document."""
        self._is_message: Mask = is_selected & ~self.is_tool
        self._positions: Positions = np.full(len(documents), -1, np.int32)
        is_left = self._is_message
        kept = _Sessions.of(documents, np.zeros(0, np.intp))
        if former:
            kept = former._sessions.first(former._unchanged_sessions(documents, self._is_message))
            is_kept = former._positions.view(np.uint32) < len(kept.numbers)  # -1 becomes the greatest
            np.copyto(self._positions[: len(is_kept)], former._positions, where=is_kept)
            is_left = is_left & (self._positions < 0)
        added = _Sessions.of(documents, np.flatnonzero(is_left))
        self._positions[added.numbers] = np.arange(len(kept.numbers), len(kept.numbers) + len(added.numbers))
        self._sessions: _Sessions = kept.followed_by(added)
        self.session_ids = self._sessions.ids
        self.numbers = self._sessions.numbers
        """Of each message among the documents."""
        self.bounds = np.append(0, np.cumsum(self._sessions.sizes))
        """Where each session starts, and where the last ends."""

    @cached_property
    def session_damping(self) -> Scores:
        return _damping(self._sessions.lengths)

    @cached_property
    def window_damping(self) -> Scores:
        return _damping(self._sessions.window_lengths)

    @cached_property
    def _reaches(self) -> list[NDArray[np.uint8]]:
        return _reaches(self._sessions.goes_on)

    def positions_of(self, numbers: NDArray[np.int64]) -> Positions:
        """Return the positions of the selected messages among some documents, in order."""
        positions = self._positions.take(numbers)
        return np.sort(positions.compress(positions >= 0), kind="stable")  # the fastest for what is nearly in order

    def count_by_session(self, positions: Positions) -> NDArray[np.intp]:
        """Count some messages, which must be in order."""
        return np.diff(positions.searchsorted(self.bounds.astype(np.int32)))

    def count_by_window(self, positions: Positions) -> NDArray[np.uint8]:
        """Count some messages in the window that starts at each message."""
        held = np.zeros(len(self.numbers), np.uint8)
        held[positions] = 1
        return _by_window(held, self._reaches)

    def _unchanged_sessions(self, documents: NDArray[Any], is_message: Mask) -> int:
        """Return how many sessions come before the first that gains or loses a message."""
        was_message = np.zeros_like(is_message)
        was_message[: len(self._is_message)] = self._is_message
        changed = np.flatnonzero(is_message != was_message)
        gaining = documents["session"][changed[is_message[changed]]]
        lost = self._positions[changed[was_message[changed]]]  # a record that is gone no longer tells its session
        unchanged = len(self.session_ids)
        if len(gaining):
            unchanged = int(self.session_ids.searchsorted(gaining.min()))
        if len(lost):
            unchanged = min(unchanged, int(self.bounds.searchsorted(lost.min(), side="right")) - 1)
        return unchanged


class LastLayout:
    """Keeps the last layout of some documents that are only ever added to."""

    def __init__(self) -> None:
        self._layout: Layout | None = None

    def of(self, documents: NDArray[Any], is_selected: Mask) -> Layout:
        last = self._layout
        if last and np.array_equal(last.is_selected, is_selected):
            return last
        is_earlier = last and len(last.is_selected) <= len(documents)
        self._layout = layout = Layout(documents, is_selected, last if is_earlier else None)
        return layout


def _extended(known: Mask, whole: Mask) -> Mask:
    """Return a column of the documents as an array of its own, which is many times faster to read."""
    return np.concatenate([known, whole[len(known) :]])


def _reaches(goes_on: Mask) -> list[NDArray[np.uint8]]:
    """Return, for each step within a window, 1 for the messages whose session goes on that far."""
    reaches = [goes_on[:-1]]
    for step in range(2, WINDOW):
        reaches.append(reaches[-1][:-1] & goes_on[step - 1 : -1])
    return [each.view(np.uint8) for each in reaches]


def _by_window(values: NDArray[Any], reaches: list[NDArray[np.uint8]]) -> NDArray[Any]:
    """Return the sum over the window that starts at each message."""
    sums = values.copy()
    for step, reach in enumerate(reaches, 1):
        sums[:-step] += values[step:] * reach
    return sums


def _damping(lengths: Scores) -> Scores:
    damping: Scores = K1 * (1 - _B + _B * lengths / lengths.mean())
    return damping
