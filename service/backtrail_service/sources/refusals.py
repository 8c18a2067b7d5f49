"""Saying why the system refused a file or a folder."""

import errno
import sys

_PRIVACY_ADVICE = (
    "macOS's privacy settings may refuse it: give Full Disk Access to the app that starts backtrail"
    " (System Settings, Privacy & Security), then run `backtrail daemon stop`"
)


def cause_of(error: OSError) -> str:
    """Return the system's words for an error, and what to do if macOS's privacy settings may be behind it."""
    cause = error.strerror or str(error)
    if sys.platform == "darwin" and error.errno == errno.EPERM:  # a file's mode would give EACCES
        return f"{cause}; {_PRIVACY_ADVICE}"
    return cause
