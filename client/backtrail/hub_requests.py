"""Turns the arguments of `join_hub` into a request."""

import os
from collections.abc import Sequence
from typing import Annotated, TypedDict

from backtrail.errors import BacktrailError
from backtrail.options import refuse_unknown
from backtrail.requests import Names, Path, caller
from backtrail.v1.joining_pb2 import JoinHubRequest, PushLimits
from backtrail.wiring_requests import words

_LONGEST_TOKEN = 4096


class JoinOptions(TypedDict, total=False):
    token: Annotated[str | None, "The token that the hub made for this machine."]
    token_file: Annotated[Path | None, "A file that holds it."]
    ca: Annotated[Path | None, "The PEM file of the authority that signed the hub's certificate."]
    cert: Annotated[Path | None, "A client certificate, as a PEM file."]
    key: Annotated[Path | None, "Its key."]
    projects: Annotated[Path | Sequence[Path], "Send only the sessions that ran in or below these folders."]
    agents: Annotated[Names, "Send only these agents' sessions."]
    parts: Annotated[Names, "Send only the text of these parts, such as 'message'."]
    dry_run: Annotated[bool, "Yield the sessions that would be sent, and make no connection."]


def join(address: str, options: JoinOptions) -> JoinHubRequest:
    refuse_unknown(options, known=JoinOptions.__annotations__)
    limits = PushLimits(
        projects=words(options.get("projects") or ()),
        agents=words(options.get("agents") or ()),
        parts=words(options.get("parts") or ()),
    )
    return JoinHubRequest(
        caller=caller(),
        address=_text(address),
        token=_text(options.get("token")) or _read_token(options.get("token_file")),
        ca=_text(options.get("ca")),
        cert=_text(options.get("cert")),
        key=_text(options.get("key")),
        limits=limits,
        dry_run=options.get("dry_run", False),
    )


def _text(given: Path | None) -> str:
    return words(given)[0] if given else ""


def _read_token(path: Path | None) -> str:
    if not path:
        return ""
    try:
        with open(path, "rb") as file:
            written = file.read(_LONGEST_TOKEN + 1)
    except OSError as error:
        raise BacktrailError(f"cannot read {os.fspath(path)}: {error.strerror}", "INVALID_ARGUMENT") from None
    if len(written) > _LONGEST_TOKEN:
        raise BacktrailError(f"{os.fspath(path)} is too long to be a token", "INVALID_ARGUMENT")
    return written.decode("utf-8-sig", "replace")
