"""Making, checking and revoking machines' tokens."""

import asyncio
import hashlib
import logging
import re
import secrets
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import NamedTuple

from backtrail_service.errors import InvalidArgumentError, NotFoundError, PreconditionError, UnauthenticatedError
from backtrail_service.hub.engine import Grant, Tokens

_MACHINE_NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9._-]{0,62}")
_REVIEW_EVERY_S = 3

logger = logging.getLogger(__name__)


class _OpenCall(NamedTuple):
    token_hash: str
    grant: Grant
    end: Callable[[], None]


class Keyring:
    """The tokens of an engine. Another gateway may revoke one, so those in use are reviewed every few seconds."""

    def __init__(self, tokens: Tokens) -> None:
        self.grants: dict[str, Grant] = {}
        """By machine, as of the last review."""
        self._tokens = tokens
        self._recently_found: dict[str, Grant] = {}
        self._open_calls: set[_OpenCall] = set()
        self._revocations = 0

    async def add(self, machine: str, reads_all: bool) -> str:
        """Make a token for a machine, and return it."""
        if not _MACHINE_NAME.fullmatch(machine):
            raise InvalidArgumentError(
                "a machine's name is up to 63 letters, digits, dots, dashes and underscores, such as ann-laptop"
            )
        token = f"bth_{secrets.token_urlsafe(32)}"
        grant = Grant(machine, reads_all, created=round(time.time() * 1000))
        if not await self._tokens.add(_hash_of(token), grant):
            raise PreconditionError(
                f"{machine} has a token already; to replace it, first run `backtrail hub token revoke {machine}`",
                "TOKEN_EXISTS",
            )
        self.grants[machine] = grant
        return token

    async def revoke(self, machine: str) -> None:
        if not _MACHINE_NAME.fullmatch(machine) or not await self._tokens.revoke(machine):
            raise NotFoundError(f"{machine[:80]!r} has no token; `backtrail hub token list` shows those that have")
        self._revocations += 1
        await self.review()

    async def grant_of(self, token: str) -> Grant:
        """Return what a token allows, or refuse it."""
        if not token:
            raise UnauthenticatedError("the hub needs a token; its owner makes one with `backtrail hub token add NAME`")
        token_hash = _hash_of(token)
        if grant := self._recently_found.get(token_hash):
            return grant
        revocations = self._revocations
        grant = await self._tokens.find(token_hash)
        if grant is None:
            raise UnauthenticatedError(
                "the hub does not know this token, which may have been revoked; "
                "its owner makes one with `backtrail hub token add NAME`"
            )
        if revocations == self._revocations:
            self._recently_found[token_hash] = grant
            self.grants[grant.machine] = grant
        return grant

    @contextmanager
    def in_use(self, token: str, grant: Grant, end: Callable[[], None]) -> Iterator[None]:
        """Have `end` called if the token is revoked meanwhile."""
        call = _OpenCall(_hash_of(token), grant, end)
        self._open_calls.add(call)
        try:
            yield
        finally:
            self._open_calls.remove(call)

    async def review(self) -> None:
        """Read the grants anew, and end the calls of tokens that are gone."""
        self._recently_found.clear()
        self.grants = {grant.machine: grant for grant in await self._tokens.grants()}
        for call in list(self._open_calls):
            is_listed = self.grants.get(call.grant.machine) == call.grant
            # A new token may not be listed yet.
            if not is_listed and await self._tokens.find(call.token_hash) is None and call in self._open_calls:
                call.end()

    async def keep_reviewing(self) -> None:
        has_failed = False
        while True:
            await asyncio.sleep(_REVIEW_EVERY_S)
            try:
                await self.review()
                has_failed = False
            except Exception:  # the storage may come back
                if not has_failed:
                    logger.warning("cannot read the tokens", exc_info=True)
                has_failed = True


def _hash_of(token: str) -> str:
    """Tokens are 256 random bits, so a fast hash without salt gives nothing away."""
    return hashlib.sha256(token.encode(errors="replace")).hexdigest()
