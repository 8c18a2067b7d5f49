"""What a hub needs of its storage. There is one engine on SQLite, and one on OpenSearch.

Several gateways may share an OpenSearch cluster, so nothing above an engine may keep what another could change,
other than for a moment.

Sessions with one identity are copies of each other, and every engine resolves them alike:

- Copies are ranked. The one with the most records that are not `inherited` is first; then comes the lesser machine
  name, and then the lesser key.
- A message counts as inherited, within a filter, if a higher copy in the filter's sources has each of its records
  with the same key, piece, digest and text, and has not inherited them itself. So does a request with the same key,
  model and token counts.
- A copy is listed if it is the highest in the filter's sources, or has a record or a request that is not inherited.
- A session and its remnants are not copies of each other.
- Ranks change as copies take turns to grow, so a watch goes by arrival: it tells of a record or a transition unless
  another copy in the filter's sources brought the same one earlier.
"""

from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple, Protocol

from backtrail_service.deltas import HeldSession, SessionDelta, SourceReport, Stamps
from backtrail_service.index import Index
from backtrail_service.sources.model import Source


class Grant(NamedTuple):
    """What a token allows. It writes only as its own machine."""

    machine: str
    reads_all: bool
    created: int
    """Milliseconds since the epoch."""


class Contact(NamedTuple):
    """When a machine last reported, and what."""

    instant: int
    sources: tuple[SourceReport, ...]


class Tokens(Protocol):
    """The hashes of tokens. A machine has at most one."""

    async def add(self, token_hash: str, grant: Grant) -> bool:
        """Store a token. Return False, and store nothing, if its machine has one."""

    async def find(self, token_hash: str) -> Grant | None: ...

    async def grants(self) -> list[Grant]:
        """Return all, by machine."""

    async def revoke(self, machine: str) -> bool:
        """Delete a machine's token, and keep its sessions. Return whether it had one."""


class Inbox(Protocol):
    """Takes what machines push. What a call has stored when it returns survives a crash."""

    async def held(self, machine: str) -> list[HeldSession]:
        """Return every session of a machine, also those that have come in part."""

    async def stamps(self, machine: str, key: str) -> Stamps:
        """Return what is stored of a session, which may be nothing."""

    async def apply(self, machine: str, deltas: Sequence[SessionDelta]) -> list[int]:
        """Apply in order each delta whose base is its session's revision. Return that revision after each.

        A delta that comes twice, or again after it was cut off, doubles no record and no event.
        """

    async def erase(self, machine: str, keys: Collection[str]) -> None:
        """Delete sessions, and their text from the disk."""

    async def note_contact(self, machine: str, contact: Contact) -> None: ...


class Engine(Protocol):
    @property
    def index(self) -> Index:
        """A session that several machines in a filter hold counts once."""

    @property
    def tokens(self) -> Tokens: ...

    @property
    def inbox(self) -> Inbox: ...

    @property
    def sources_revision(self) -> int:
        """Rises when `sources` changes, and before `index` gives out a cursor past a new source's first record."""

    async def sources(self) -> Mapping[int, Source]:
        """Return the sources of all machines, by their ids in the index. It is cheap enough for each call."""

    async def contacts(self) -> Mapping[str, Contact]:
        """Return each machine's last contact, which may be a few seconds out of date."""

    async def catch_up(self) -> None:
        """Return once all that any gateway has acknowledged is in `index`, `sources` and `contacts`."""
