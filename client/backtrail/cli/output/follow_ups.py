"""The commands that an answer suggests, which must ask where this one did."""

asks_hub = False
"""Set when the command connects."""


def follow_up(words: str) -> str:
    return f"backtrail {words} --hub" if asks_hub else f"backtrail {words}"
