"""The one exception that the clients raise."""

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
