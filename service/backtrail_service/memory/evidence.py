"""Opening the pointers that memories cite."""

from collections.abc import Iterable
from dataclasses import replace
from typing import NamedTuple

from backtrail_service.errors import InvalidArgumentError, PreconditionError
from backtrail_service.memory.access import Access
from backtrail_service.memory.errors import InvalidError
from backtrail_service.memory.model import checked_evidence
from backtrail_service.query.pointers import open_pointer, parse_pointer
from backtrail_service.records import Pointer, Record
from backtrail_service.views import Scope, Views


class Evidence(NamedTuple):
    pointer: str
    status: str
    record: Record | None = None
    """None if the pointer does not open."""
    unread_files: int = 0
    """Files that could not be read, and so may hold a record that was not found."""


class EvidenceResolver:
    """Opens the pointers of one call. The first brings the caller's logs up to date for all."""

    def __init__(self, views: Views, access: Access) -> None:
        self._views = views
        self._scope = Scope(access.caller, fresh=True, masked=access.masker.is_enabled)

    async def open(self, pointer: str) -> Evidence:
        scope = self._scope
        self._scope = replace(scope, fresh=False)
        try:
            opened, view = await open_pointer(self._views, scope, parse_pointer(pointer))
        except PreconditionError as error:
            if error.reason != "AMBIGUOUS_POINTER":
                raise
            return Evidence(pointer, "ambiguous")
        if opened.records:
            return Evidence(pointer, opened.status, opened.records[opened.cited])
        return Evidence(pointer, opened.status, unread_files=len((await view.full_coverage()).skipped))

    async def verified(self, pointers: Iterable[str]) -> list[str]:
        """Return the pointers if all open: each with its hash, so that it cannot come to mean another record."""
        found = []
        for pointer in map(well_formed, checked_evidence(pointers)):
            evidence = await self.open(str(pointer))
            if evidence.record is None:
                raise InvalidError(f"the evidence {pointer} does not open: it is {evidence.status}")
            found.append(str(pointer._replace(digest=evidence.record.pointer.digest)))
        return found


def well_formed(pointer: str) -> Pointer:
    try:
        return parse_pointer(pointer)
    except InvalidArgumentError as error:
        raise InvalidError(f"the evidence is no pointer: {error}") from None
