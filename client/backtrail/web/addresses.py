"""The addresses of pages, and the values in them."""

from urllib.parse import urlencode

from starlette.exceptions import HTTPException
from starlette.requests import Request

from backtrail.v1.common_pb2 import Record, Session

_LARGEST_NUMBER = 10**9


def link(path: str, /, **query: object) -> str:
    """Return the address of a page. Empty values are left out."""
    given = {name: value for name, value in query.items() if value not in (None, "", [], ())}
    return f"{path}?{urlencode(given, doseq=True)}" if given else path


def session_link(found: Session | Record, **query: object) -> str:
    """Return the address of a session. Its id may hold anything, so it is no part of the path."""
    return link("/sessions/read", id=found.session, machine=found.machine, **query)


def pointer_link(pointer: str, machine: str = "", **query: object) -> str:
    return link("/open", pointer=pointer, machine=machine, **query)


def number_in(request: Request, name: str, default: int) -> int:
    """Return a count from this page's address."""
    return whole_number(name, request.query_params.get(name) or str(default))


def whole_number(name: str, typed: str) -> int:
    digits = typed.strip()
    if not digits.isdecimal() or len(digits) > len(str(_LARGEST_NUMBER)) or int(digits) > _LARGEST_NUMBER:
        raise HTTPException(400, f"“{name}” must be a whole number up to {_LARGEST_NUMBER:,}, and {typed!r} is not.")
    return int(digits)


def choice_in(request: Request, name: str, choices: tuple[str, ...]) -> str:
    """Return a choice from this page's address. The first is the default."""
    chosen = request.query_params.get(name) or choices[0]
    if chosen not in choices:
        raise HTTPException(400, f"“{name}” must be one of {', '.join(choices)}, and {chosen!r} is not.")
    return chosen
