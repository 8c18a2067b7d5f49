"""Reading a protobuf message by its field numbers, for agents whose schemas we do not ship."""

import struct

from backtrail_service.readers.values import decode

_VARINT = 0
_DELIMITED = 2
_FIXED_SIZES = {1: 8, 5: 4}
_LONGEST_VARINT = 10
_SIGN_BIT = 1 << 63
_DOUBLE = struct.Struct("<d")
# The kinds of a `google.protobuf.Value`.
_NUMBER = 2
_STRING = 3
_BOOL = 4
_STRUCT = 5
_LIST = 6


class Fields:
    """One message's fields. A nested message is parsed only when it is asked for. Damage raises ValueError."""

    def __init__(self, data: bytes = b"") -> None:
        self._numbers: dict[int, int] = {}
        self._chunks: dict[int, list[bytes]] = {}
        position = 0
        while position < len(data):
            position = self._read_field(data, position)

    def __contains__(self, field: int) -> bool:
        return field in self._chunks or field in self._numbers

    def number(self, field: int) -> int:
        """Return a signed integer. Zero is not written, so an absent field gives 0."""
        value = self._numbers.get(field, 0)
        return value - 2 * _SIGN_BIT if value & _SIGN_BIT else value

    def chunks(self, *path: int) -> list[bytes]:
        """Return every string or message at this path of field numbers, through repeated fields too."""
        found = self._chunks.get(path[0], [])
        if len(path) == 1:
            return found
        return [inner for chunk in found for inner in Fields(chunk).chunks(*path[1:])]

    def texts(self, *path: int) -> list[str]:
        return [decode(chunk) for chunk in self.chunks(*path)]

    def text(self, *path: int) -> str:
        """Return the strings at a path, one a line."""
        return "\n".join(self.texts(*path))

    def messages(self, *path: int) -> list["Fields"]:
        return [Fields(chunk) for chunk in self.chunks(*path)]

    def message(self, *path: int) -> "Fields":
        """Return the message at a path; an empty one if there is none."""
        return Fields(b"".join(self.chunks(*path)))

    def _read_field(self, data: bytes, position: int) -> int:
        """Keep the field that begins at this position, and return where it ends."""
        tag, position = _varint(data, position)
        field, wire_type = divmod(tag, 8)
        if wire_type == _VARINT:
            self._numbers[field], position = _varint(data, position)
            return position
        if wire_type == _DELIMITED:
            size, position = _varint(data, position)
        elif wire_type in _FIXED_SIZES:
            size = _FIXED_SIZES[wire_type]
        else:
            raise ValueError("a field is of no known wire type")
        if position + size > len(data):
            raise ValueError("a field is cut short")
        self._chunks.setdefault(field, []).append(data[position : position + size])
        return position + size


def struct_members(message: Fields) -> dict[str, object]:
    """Return a `google.protobuf.Struct` as the JSON object that it stands for."""
    return {entry.text(1): _json_value(entry.message(2)) for entry in message.messages(1)}


def _json_value(value: Fields) -> object:
    if _STRING in value:
        return value.text(_STRING)
    if _BOOL in value:
        return bool(value.number(_BOOL))
    if _STRUCT in value:
        return struct_members(value.message(_STRUCT))
    if _LIST in value:
        return [_json_value(item) for item in value.messages(_LIST, 1)]
    packed = b"".join(value.chunks(_NUMBER))
    if len(packed) != _DOUBLE.size:
        return None
    (number,) = _DOUBLE.unpack(packed)
    return int(number) if number.is_integer() else number


def _varint(data: bytes, position: int) -> tuple[int, int]:
    """Return the number that begins at this position, and where it ends."""
    value = 0
    for index, byte in enumerate(data[position : position + _LONGEST_VARINT]):
        value |= (byte & 0x7F) << (7 * index)
        if byte < 0x80:
            return value, position + index + 1
    raise ValueError("a number is cut short")
