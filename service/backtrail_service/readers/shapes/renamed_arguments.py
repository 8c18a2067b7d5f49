"""Tool calls whose arguments have names of the agent's own."""

from collections.abc import Mapping

from backtrail_service.readers.shapes.tools import flatten, tool_call
from backtrail_service.readers.values import unwrap
from backtrail_service.records import Piece


def renamed_call(name: object, arguments: object, call_id: object, usual_names: Mapping[str, str]) -> Piece:
    """Return a call that is understood by the usual names of its arguments. Its text keeps the logged names."""
    logged = unwrap(arguments)
    call = tool_call(name, _renamed(logged, usual_names), call_id)
    call.text = flatten(logged)
    return call


def _renamed(value: object, usual_names: Mapping[str, str]) -> object:
    if isinstance(value, dict):
        return {usual_names.get(name, name): _renamed(member, usual_names) for name, member in value.items()}
    if isinstance(value, list):
        return [_renamed(item, usual_names) for item in value]
    return value
