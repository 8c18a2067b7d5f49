"""The failures of memory calls. They name ids and revisions, and never hold a memory's text."""

from typing import ClassVar

from backtrail_service.errors import ServiceError


class MemoryCallError(ServiceError):
    code: ClassVar[str]

    def __init__(self, message: str, **details: int) -> None:
        super().__init__(message, self.code, {name: str(value) for name, value in details.items()})


class ConflictError(MemoryCallError):
    status = "ABORTED"
    code = "MEMORY_REVISION_CONFLICT"


class MissingError(MemoryCallError):
    status = "NOT_FOUND"
    code = "MEMORY_NOT_FOUND"


class InvalidError(MemoryCallError):
    status = "INVALID_ARGUMENT"
    code = "MEMORY_INVALID_ARGUMENT"


class ScopeMismatchError(MemoryCallError):
    status = "FAILED_PRECONDITION"
    code = "MEMORY_SCOPE_MISMATCH"


class RevisionOverflowError(MemoryCallError):
    status = "OUT_OF_RANGE"
    code = "MEMORY_REVISION_OVERFLOW"
