"""How another program can run this installation of backtrail."""

import os
import sys

_SCRIPT = "backtrail.exe" if sys.platform == "win32" else "backtrail"


def own_program() -> list[str]:
    """Return the words that run backtrail. Links are not followed: the one on the PATH outlives an upgrade."""
    started_as = os.path.abspath(sys.argv[0])
    if sys.platform == "win32":  # whose launchers leave the ending out
        started_as = started_as.removesuffix(".exe") + ".exe"
    for script in (started_as, os.path.join(os.path.dirname(sys.executable), _SCRIPT)):
        if os.path.basename(script) == _SCRIPT and os.path.isfile(script):
            return [script]
    return [sys.executable, "-P", "-m", "backtrail.cli"]
