"""What the clients raise."""

from collections.abc import Mapping


class BacktrailError(Exception):
    """A call failed.

    `code` is the name of the gRPC status, such as "NOT_FOUND". `reason` and `details` come from the
    status's ErrorInfo and are meant for programs; the message is meant for people.
    """

    def __init__(
        self, message: str, code: str = "UNAVAILABLE", reason: str = "", details: Mapping[str, str] | None = None
    ) -> None:
        super().__init__(message)
        self.code = code
        self.reason = reason
        self.details = dict(details or {})


class UnknownOptionError(BacktrailError, ValueError, TypeError):
    """A client was given a keyword that it does not take.

    It is also a TypeError, as for any Python function, and a ValueError, as protobuf raises for an unknown field.
    """
