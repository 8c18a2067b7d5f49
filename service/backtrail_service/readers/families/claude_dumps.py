"""Telling Claude Code's copies of its requests without parsing them. They can be most of a log, and say nothing new."""

import re

import stringzilla

_REQUEST_OPENING = re.compile(rb'\{"type":"api-request(?:-shape|-blob)?","sessionId":')
_SNAPSHOT_OPENING = re.compile(rb'\{"parentUuid":[^,]*,"isSidechain":\w+,"attachment":\{"type":"prompt_snapshot",')
_SNAPSHOT_CLOSING = re.compile(rb'\},"type":"attachment"(?:,"\w+":"[^"]*")+\}\r?\n')
# Each row that is read has a `sessionId`, a `uuid` or a `parentUuid`. Zero bytes stand where rows were lost.
_SIGNS_OF_MORE = (b'"sessionId"', b'uid"', b'"rendered"', b"\0")


def is_request_dump(line: bytes) -> bool:
    """Return whether a line holds such a copy, and no part of another row, as it may after a crash."""
    if opening := _REQUEST_OPENING.match(line):
        end = len(line)
        is_closed = line.endswith((b"}\n", b"}\r\n"))
    elif opening := _SNAPSHOT_OPENING.match(line):
        end = line.rfind(b'},"type":"attachment"')
        is_closed = end > 0 and bool(_SNAPSHOT_CLOSING.fullmatch(line, end))
    else:
        return False
    return is_closed and all(stringzilla.find(line, sign, opening.end(), end) < 0 for sign in _SIGNS_OF_MORE)
