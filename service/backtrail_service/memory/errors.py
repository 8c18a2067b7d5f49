"""The failures of memory calls. They name ids and revisions, and never hold a memory's text."""

from typing import ClassVar

from backtrail_service.errors import ServiceError


class MemoryCallError(ServiceError):
    code: ClassVar[str]

    def __init__(self, message: str, **details: int) -> None:
        super().__init__(message, self.code, {name: str(value) for name, value in details.items()})


class ConflictError(MemoryCallError):
    status, code = "ABORTED", "MEMORY_REVISION_CONFLICT"


class MissingError(MemoryCallError):
    status, code = "NOT_FOUND", "MEMORY_NOT_FOUND"


class InvalidError(MemoryCallError):
    status, code = "INVALID_ARGUMENT", "MEMORY_INVALID_ARGUMENT"


class ScopeMismatchError(MemoryCallError):
    status, code = "FAILED_PRECONDITION", "MEMORY_SCOPE_MISMATCH"


class RevisionOverflowError(MemoryCallError):
    status, code = "OUT_OF_RANGE", "MEMORY_REVISION_OVERFLOW"
