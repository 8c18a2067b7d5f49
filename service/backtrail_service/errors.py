"""Failures that are told to the caller. Their messages hold no record text."""

from typing import ClassVar


class ServiceError(Exception):
    status: ClassVar[str] = "INTERNAL"
    """The name of the gRPC status code."""

    def __init__(self, message: str, reason: str = "", details: dict[str, str] | None = None) -> None:
        super().__init__(message)
        self.reason = reason or self.status
        self.details = details or {}


class InvalidArgumentError(ServiceError):
    status = "INVALID_ARGUMENT"


class NotFoundError(ServiceError):
    status = "NOT_FOUND"


class PreconditionError(ServiceError):
    status = "FAILED_PRECONDITION"


class DeadlineError(ServiceError):
    status = "DEADLINE_EXCEEDED"


class OutOfRangeError(ServiceError):
    status = "OUT_OF_RANGE"


class UnavailableError(ServiceError):
    status = "UNAVAILABLE"


class DataLossError(ServiceError):
    status = "DATA_LOSS"


class ExhaustedError(ServiceError):
    status = "RESOURCE_EXHAUSTED"


class UnimplementedError(ServiceError):
    status = "UNIMPLEMENTED"


class DeniedError(ServiceError):
    status = "PERMISSION_DENIED"


class UnauthenticatedError(ServiceError):
    status = "UNAUTHENTICATED"
