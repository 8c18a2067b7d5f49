"""Telling what a shell command does: whether it runs backtrail, and which files it shows or writes."""

import os
import re
import shlex
from collections.abc import Iterator
from functools import lru_cache

_SEPARATORS = "();|&\n`"
_SHELLS = ("sh", "bash", "zsh", "fish", "dash")
_WRAPPERS = frozenset(
    ("env", "time", "timeout", "sudo", "nice", "nohup", "exec", "command", "xargs", "uv", "uvx", "pipx", "poetry")
) | {"run", "tool", "python", "python3", "do", "then", "else", "if", "while", "until", "!", "{", "$"}
_WRAPPER_ARGUMENT = re.compile(r"-.*|\w+=.*|\d[\d.]*[smhd]?", re.DOTALL)
_HERE_DOCUMENT = re.compile(r"<<-?\s*['\"]?(\w+)['\"]?([^\n]*)\n.*?^[ \t]*\1$", re.DOTALL | re.MULTILINE)
# Words are split as `shlex` does in POSIX mode, which takes a step in Python for each character.
_QUOTED = re.compile(r"""\\(?P<escaped>.)|'(?P<single>[^']*+)'|"(?P<double>(?:[^"\\]++|\\.)*+)\"""", re.DOTALL)
_ESCAPE_IN_QUOTES = re.compile(r'\\(["\\])')
_TOKEN = re.compile(
    r"""( [();|&\n`]++                                                       # separators
        | (?: [^ \t\r();|&\n`'"\\]++ | \\. | '[^']*+' | "(?:[^"\\]++|\\.)*+" )++  # a word
          (?! ['"\\] )
        ) | [^ \t\r]                                                         # one whose quote is not closed
    """,
    re.DOTALL | re.VERBOSE,
)
_LONGEST_COMMAND = 20_000
_FILE_PROGRAMS = ("cat", "nl", "head", "tail", "less", "bat", "sed", "tee")
_PROGRAMS_OF_NOTE = frozenset((*_FILE_PROGRAMS, "echo", "printf"))
_PLAIN_PATH = re.compile(r"(?!/dev/|[-+]|\d+$)[^*?$<>\n]+")


def runs_backtrail(command: str | list[str]) -> bool:
    """Return whether a script, or one command's words, runs backtrail, also through wrappers such as `uv run`."""
    if isinstance(command, str):
        return any(map(runs_backtrail, simple_commands(command[:_LONGEST_COMMAND])))
    for position, word in enumerate(command):
        program = os.path.basename(word)
        rest = command[position + 1 :]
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


def named_files(command: str | list[str]) -> tuple[tuple[str, ...], bool]:
    """Return the files that a command plainly writes, and True; or else those that it prints, and False."""
    if isinstance(command, list):
        is_script = len(command) > 2 and os.path.basename(command[0]) in _SHELLS
        command = command[2] if is_script else shlex.join(command)
    script = command[:_LONGEST_COMMAND]
    if _PROGRAMS_OF_NOTE.isdisjoint(script.split()):
        return (), False
    return _files_of_script(script)


@lru_cache(256)  # agents run the same commands again and again
def _files_of_script(script: str) -> tuple[tuple[str, ...], bool]:
    shown: list[str] = []
    written: list[str] = []
    for program, *words in simple_commands(script):
        operands, targets = _split_redirections(words)
        if program == "sed":
            operands = [word for word in operands if word and not word.startswith("-")][1:]  # after its script
        if program in _FILE_PROGRAMS:
            paths = filter(_PLAIN_PATH.fullmatch, operands)
            is_in_place = program == "sed" and any(word.startswith("-i") for word in words)
            if program == "tee" or is_in_place:
                written += paths
            else:
                shown += paths
        written += filter(_PLAIN_PATH.fullmatch, targets)
    return tuple(dict.fromkeys(written or shown)), bool(written)


def _split_redirections(words: list[str]) -> tuple[list[str], list[str]]:
    """Return a command's arguments, and the file that its output goes to, if any."""
    for position, word in enumerate(words):
        if word.startswith(">"):
            # The file is either joined to the sign or the next word.
            names = [each.lstrip(">") for each in words[position : position + 2]]
            targets = [name for name in names if name]
            return words[:position], targets[:1]
    return words, []


def _is_separator(word: str) -> bool:
    return bool(word) and not word.strip(_SEPARATORS)


def simple_commands(script: str) -> Iterator[list[str]]:
    """Yield the words of each command in a script, without the bodies of here-documents."""
    script = _HERE_DOCUMENT.sub(r"\2", script).replace("\\\n", " ")
    words: list[str] = []
    for token in _TOKEN.finditer(script):
        if token[1] is None:
            return
        word = _QUOTED.sub(_content, token[1])
        if not _is_separator(word):
            words.append(word)
        elif words:
            yield words
            words = []
    if words:
        yield words


def _content(quoted: re.Match[str]) -> str:
    return quoted["escaped"] or quoted["single"] or _ESCAPE_IN_QUOTES.sub(r"\1", quoted["double"] or "")
