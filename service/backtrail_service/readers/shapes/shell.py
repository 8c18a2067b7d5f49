"""Telling whether a shell command runs backtrail, as opposed to mentioning it."""

import os
import re
import shlex
from collections.abc import Iterator
from itertools import groupby

_SEPARATORS = "();|&\n`"
_SHELLS = ("sh", "bash", "zsh", "fish", "dash")
_WRAPPERS = frozenset(
    ("env", "time", "timeout", "sudo", "nice", "nohup", "exec", "command", "xargs", "uv", "uvx", "pipx", "poetry")
) | {"run", "tool", "python", "python3", "do", "then", "else", "if", "while", "until", "!", "{", "$"}
_WRAPPER_ARGUMENT = re.compile(r"-.*|\w+=.*|\d[\d.]*[smhd]?", re.DOTALL)
_HERE_DOCUMENT = re.compile(r"<<-?\s*['\"]?(\w+)['\"]?.*?^\s*\1$", re.DOTALL | re.MULTILINE)
_LONGEST_COMMAND = 20_000


def runs_backtrail(command: str | list[str]) -> bool:
    if isinstance(command, str):
        return any(map(runs_backtrail, _simple_commands(command[:_LONGEST_COMMAND])))
    for position, word in enumerate(command):
        program, rest = os.path.basename(word), command[position + 1 :]
        if word == "command" and rest[:1] == ["-v"]:
            return False
        if program in _WRAPPERS or _WRAPPER_ARGUMENT.fullmatch(word):
            continue
        if program in _SHELLS:
            return len(rest) > 1 and rest[0].endswith("c") and runs_backtrail(rest[1])
        if program == "grpcurl":
            return any(argument.startswith("backtrail.v1.") for argument in rest)
        return program in ("backtrail", "backtrail.exe")
    return False


def _simple_commands(script: str) -> Iterator[list[str]]:
    lexer = shlex.shlex(_HERE_DOCUMENT.sub("", script).replace("\\\n", " "), posix=True, punctuation_chars=_SEPARATORS)
    lexer.whitespace, lexer.whitespace_split, lexer.commenters = " \t\r", True, ""
    try:
        for is_separator, words in groupby(lexer, key=lambda word: bool(word) and not word.strip(_SEPARATORS)):
            if not is_separator:
                yield list(words)
    except ValueError:  # an unclosed quote
        return
