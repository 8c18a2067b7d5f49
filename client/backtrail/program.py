"""How another program can run this installation of backtrail."""

import os
import sys


def own_program() -> list[str]:
    """Return the words that run backtrail. Links are not followed: the one on the PATH outlives an upgrade."""
    for script in (os.path.abspath(sys.argv[0]), os.path.join(os.path.dirname(sys.executable), "backtrail")):
        if os.path.basename(script) == "backtrail" and os.path.isfile(script):
            return [script]
    return [sys.executable, "-P", "-m", "backtrail.cli"]
