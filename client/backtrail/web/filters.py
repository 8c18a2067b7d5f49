"""The filters that pages share, from their address."""

from starlette.requests import Request

from backtrail.requests import Filters

_OPTIONS = {
    "agent": "agents",
    "project": "project",
    "machine": "machines",
    "role": "roles",
    "since": "since",
    "until": "until",
}
"""The client's option for each name in an address."""


def given_filters(request: Request) -> dict[str, str]:
    """Return the filters of this page's address, by their names there, as a link to another page takes them."""
    typed = {name: request.query_params.get(name, "").strip() for name in _OPTIONS}
    return {name: value for name, value in typed.items() if value}


def fresh_filters_of(request: Request) -> Filters:
    """Also have every log checked first, as the command line does. That is too slow for each keystroke."""
    return {**filters_of(request), "fresh": True}


def filters_of(request: Request) -> Filters:
    """Return the filters of this page's address, as a client takes them."""
    options: Filters = {}
    for name, value in given_filters(request).items():
        options[_OPTIONS[name]] = value  # type: ignore[literal-required]
    return options
