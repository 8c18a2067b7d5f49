"""What a machine needs of its connection to a hub. `rpc/hub_link.py` provides it over gRPC."""

from collections.abc import Callable, Sequence
from contextlib import AbstractAsyncContextManager
from typing import NamedTuple, Protocol

from backtrail.membership import Membership
from backtrail_service.deltas import HeldSession, SessionDelta, SourceReport, Stamps

Encode = Callable[[Sequence[SessionDelta]], bytes]
"""Makes a request of deltas. It survives pickling, so that a worker can call it."""


class Holdings(NamedTuple):
    machine: str
    """The name that the hub has for this machine."""
    sessions: list[HeldSession]


class Link(Protocol):
    """Calls may overlap. Each raises a ServiceError if it fails, and waits while the hub asks for a lower rate."""

    @property
    def encode(self) -> Encode: ...

    async def held(self) -> Holdings: ...

    async def stamps(self, key: str) -> Stamps: ...

    async def push(self, request: bytes) -> Sequence[int]:
        """Send encoded deltas. Return the revision of each one's session once they are stored."""

    async def erase(self, keys: Sequence[str]) -> None: ...

    async def report(self, sources: Sequence[SourceReport]) -> None: ...


Connect = Callable[[Membership], AbstractAsyncContextManager[Link]]
