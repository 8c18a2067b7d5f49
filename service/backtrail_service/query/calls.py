"""What the answers about tool calls share: where a call ran, what it edited, and why it failed."""

import ntpath
import posixpath
import re
from collections.abc import Iterable

from backtrail_service.facts import Status
from backtrail_service.matching.complaints import complaints
from backtrail_service.matching.visible import without_escapes
from backtrail_service.redaction.fields import one_line
from backtrail_service.results import Call, RecordId
from backtrail_service.views import View

_LINE_CHARACTERS = 200
_SEARCHED_CHARACTERS = 20_000
_FETCHED_AT_ONCE = 100
_WINDOWS_PATH = re.compile(r"[A-Za-z]:[\\/]|\\\\")
_LEADING_CD = re.compile(r"""\s*cd +(['"]?)(?P<folder>[^'"$`;&|\n]*[^\s'"$`;&|])\1 ?(&&|;|\n)""")
_HARNESS_LINE = re.compile(r"(Exit Code|Process Group PGID|Signal|Background PIDs): |</?\w+>$")


def has_status(call: Call, status: Status) -> bool:
    return call.outcome is not None and call.outcome.status is status


def is_refused_edit(call: Call) -> bool:
    """Tell whether the log says that a call did not change the files that it meant to."""
    if not call.edited_files or call.outcome is None or call.outcome.status is Status.SUCCEEDED:
        return False
    # A script that writes a file and then fails has still written it.
    is_script = bool(call.command) and not call.changes
    return call.outcome.status is Status.DECLINED or not is_script


def absolute(path: str, folder: str) -> str:
    """Return a logged path as seen from a folder, in the spelling of the system that logged it."""
    if not path or not folder:
        return path or folder
    if path.startswith("~"):
        return path
    flavour = ntpath if _WINDOWS_PATH.match(folder) or _WINDOWS_PATH.match(path) else posixpath
    return str(flavour.normpath(flavour.join(folder, path)))


def folder_of(call: Call) -> str:
    """Return the folder in which a call ran, after a `cd` that its command begins with."""
    folder = absolute(call.workdir, call.cwd)
    moved = _LEADING_CD.match(call.command)
    return absolute(moved["folder"], folder) if moved else folder


async def error_lines(view: View, calls: Iterable[Call]) -> dict[RecordId, str]:
    """Return, by the id of each call that failed, the masked line of its output that seems to say why."""
    callers = {call.failure: call.id for call in calls if call.failure}
    wanted = list(callers)
    lines = {}
    for start in range(0, len(wanted), _FETCHED_AT_ONCE):
        found = await view.index.fetch(view.filter, wanted[start : start + _FETCHED_AT_ONCE], view.masker)
        for result, record in found.items():
            lines[callers[result]] = telling_line(record.text[record.header :])
    return lines


def telling_line(output: str) -> str:
    """Return the first line near an output's end that reads like an error, or else its last line."""
    plain = without_escapes(output[-_SEARCHED_CHARACTERS:].encode())
    if complaint := next(complaints(plain), ""):
        return one_line(complaint, _LINE_CHARACTERS)
    last_first = (line.strip() for line in reversed(plain.decode().splitlines()))
    return one_line(next((line for line in last_first if line and not _HARNESS_LINE.match(line)), ""), _LINE_CHARACTERS)
