"""Large tool outputs, which Claude Code keeps in files of their own. The log has a preview and the file's path."""

import os
import re
import stat

from backtrail_service.readers.log import is_plain_name
from backtrail_service.readers.shapes.tools import flatten
from backtrail_service.readers.values import as_rows, decode, unwrap
from backtrail_service.sources.opening import open_source

PREVIEW_TAG = "<persisted-output>"

_PREVIEW_END = "</persisted-output>"
_NAMED_FILE = re.compile(r"\s*[^\n]{0,200}?saved to: [^\n]{0,4096}[/\\]tool-results[/\\]([^/\\\r\n]+)\r?\n")
_LARGEST_OUTPUT = 64 << 20


def with_whole_output(text: str, log_folder: str, session: str) -> str:
    """Return a result that begins with a preview, with the whole output in its place if that can be had.

    A tool can print any path, so only the name is taken from it, and looked for in the session's own folder.
    """
    named = _NAMED_FILE.match(text, len(PREVIEW_TAG))
    _, is_closed, after = text.rpartition(_PREVIEW_END)
    if not (named and is_closed and is_plain_name(named[1]) and is_plain_name(session)):
        return text
    project_folder = log_folder.partition(os.path.join(os.sep, session, "subagents"))[0]
    output = _read(os.path.join(project_folder, session, "tool-results", named[1]))
    if named[1].endswith(".json"):
        output = _text_of_blocks(output)
    return output + after if output else text


def _read(path: str) -> str:
    """Return a file's text; empty if it is gone or too large, or is a link, which could lead anywhere."""
    try:
        status = os.lstat(path)
        if not stat.S_ISREG(status.st_mode) or status.st_size > _LARGEST_OUTPUT:
            return ""
        with open_source(path) as file:
            return decode(file.read(_LARGEST_OUTPUT))
    except OSError:
        return ""


def _text_of_blocks(output: str) -> str:
    blocks = as_rows(unwrap(output))
    return flatten(blocks) if blocks and all("type" in block for block in blocks) else output
