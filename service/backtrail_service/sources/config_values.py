"""Why a path or a pattern in the config cannot match what it was meant to.

The config is loaded on every call, so these look at a path's own folders and never walk a tree.
"""

import os
import re
import sys
from pathlib import PurePath

_VARIABLE = re.compile(r"\$\{?[A-Za-z_]\w*\}?")
_WILDCARD = re.compile(r"[*?\[]")
# What JSON makes of a single backslash before these letters.
_JSON_ESCAPES = {"\b": "b", "\f": "f", "\n": "n", "\r": "r", "\t": "t"}
_QUOTED_IN_A_PATTERN = re.compile(r"\\Q.*?(?:\\E|$)|\\.|\[\^?\]?(?:\\.|\[:\w+:\]|[^\]\\])*\]", re.DOTALL)


def pattern_fault(pattern: str) -> str:
    """Return what is wrong with a masking pattern that compiles, or ""."""
    syntax = _QUOTED_IN_A_PATTERN.sub("x", pattern)
    if escape := _lost_backslash(syntax, "\b\f"):
        return escape
    if doubled := re.search(r"(?<!\\)\\\\([dws])[+*{]", pattern):
        return rf"looks for a backslash and the letter {doubled[1]}; in JSON, write \\{doubled[1]}"
    if re.search(r"\$\w|\w\^", syntax):
        return r"has ^ or $ in the middle, where it cannot match; for the character itself, write \\^ or \\$"
    if re.fullmatch(r"\^[^|]*\$", syntax):
        return "masks only a message that holds nothing else; leave out ^ and $, or begin with (?m) for a line"
    if re.fullmatch(r"/.+/(g|i|gi|ig|gm)", syntax):
        return "looks for its slashes and flags too; leave them out, and begin with (?i) to ignore case"
    return ""


def spelling_fault(written: str, path: str) -> str:
    """Return what is wrong in how a path was typed, or "". `path` is the absolute form of `written`."""
    exists = os.path.lexists(path)
    if exists and sys.platform != "darwin":  # macOS finds a file in any case, but logs spell it in one
        return ""
    if not exists and (escape := _lost_backslash(written, "".join(_JSON_ESCAPES))):
        return escape
    if not exists and (variable := _VARIABLE.search(path)):
        return f"names {variable[0]}, which is not set, or is not a variable that calls carry"
    fixed = _before_wildcards(path)
    on_disk = _as_on_disk(fixed)
    return f"differs in letter case from {on_disk}" if on_disk and on_disk != fixed else ""


def exclusion_fault(written: str, path: str) -> str:
    """Return why an excluded path or glob matches nothing, or ""."""
    if fault := spelling_fault(written, path):
        return fault
    if os.path.lexists(path):
        return ""
    if _WILDCARD.match(written):
        return f"starts at the config's folder, as {path}; to match anywhere, begin it with /*"
    fixed = _before_wildcards(path)
    return "" if os.path.lexists(fixed) else f"may match nothing, since {fixed} does not exist"


def _lost_backslash(text: str, characters: str) -> str:
    for character in characters:
        if character in text:
            letter = _JSON_ESCAPES[character]
            name = "a backspace" if letter == "b" else "a control character"
            return rf"holds {name}, which is how JSON reads \{letter}; write \\{letter}"
    return ""


def _before_wildcards(path: str) -> str:
    wildcard = _WILDCARD.search(path)
    return os.path.dirname(path[: wildcard.start()]) if wildcard else path


def _as_on_disk(path: str) -> str:
    """Return the path in the letter case that its folders have, or "" if it exists in none."""
    found, *names = PurePath(path).parts
    for name in names:
        if sys.platform != "darwin" and os.path.lexists(os.path.join(found, name)):
            entries = [name]
        else:
            try:
                entries = [entry for entry in os.listdir(found) if entry.casefold() == name.casefold()]
            except (OSError, ValueError):
                return ""
        if not entries:
            return ""
        found = os.path.join(found, name if name in entries else min(entries))
    return found
