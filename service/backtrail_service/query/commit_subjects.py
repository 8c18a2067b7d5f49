"""Telling from a shell script which commits it makes."""

import os
import re
from collections.abc import Iterator
from itertools import dropwhile

from backtrail_service.readers.shapes.shell import simple_commands

_LONGEST_SCRIPT = 20_000
_HERE_DOCUMENT = re.compile(
    r"""(?P<quoted>\$\(\s*cat\s*)?<<-?\s*['"]?(?P<end>\w+)['"]?(?P<rest>[^\n]*)\n"""
    r"(?P<body>.*?)^[ \t]*(?P=end)$(?(quoted)\s*\))",
    re.DOTALL | re.MULTILINE,
)
_BEFORE_PROGRAM = re.compile(r"\w+=.*|env|command|sudo|time|do|then|else|\{", re.DOTALL)
_GIT_OPTIONS_WITH_VALUE = ("-C", "-c", "--git-dir", "--work-tree")
_MESSAGE_OPTION = re.compile(r"(?:-[aenqsv]*m|--message(?:=|\Z))(?P<joined>.*)", re.DOTALL)
_MAKES_NO_COMMIT = frozenset(("--dry-run", "--help", "-h"))


def commit_subjects(script: str) -> list[str]:
    """Return the subject of each `git commit` in a script. It is empty where the script does not give the message."""
    if "commit" not in script:
        return []
    bodies: dict[str, str] = {}

    def set_aside(document: re.Match[str]) -> str:
        """Put a word in the place of a here-document, whose quotes mean nothing to the shell."""
        word = f"\0{len(bodies)}"
        bodies[word] = document["body"]
        return word if document["quoted"] else f" {word} {document['rest']}"

    plain = _HERE_DOCUMENT.sub(set_aside, script[:_LONGEST_SCRIPT])
    messages = (_message(arguments, bodies) for arguments in _commit_arguments(plain))
    return [message.strip().partition("\n")[0] for message in messages]


def _commit_arguments(script: str) -> Iterator[list[str]]:
    for command in simple_commands(script):
        words = list(dropwhile(_BEFORE_PROGRAM.fullmatch, command))
        if not words or os.path.basename(words.pop(0)) != "git":
            continue
        while words and words[0].startswith("-"):
            del words[: 2 if words[0] in _GIT_OPTIONS_WITH_VALUE else 1]
        if words[:1] == ["commit"] and _MAKES_NO_COMMIT.isdisjoint(words):
            yield words[1:]


def _message(arguments: list[str], bodies: dict[str, str]) -> str:
    """Return the first message among the arguments, or else the here-document that the command reads."""
    for word, following in zip(arguments, [*arguments[1:], ""], strict=False):
        if option := _MESSAGE_OPTION.match(word):
            message = option["joined"] or following
            return bodies.get(message, message)
    return next((bodies[word] for word in arguments if word in bodies), "")
