"""What a logged shell script does to files and to git, as far as its words tell."""

import posixpath
import re
from collections.abc import Iterator
from typing import NamedTuple

from backtrail_service.facts import Edit, EditKind
from backtrail_service.readers.shapes.shell import simple_commands

_LONGEST_SCRIPT = 20_000
"""Without its here-documents."""
_MOST_HERE_DOCUMENTS = 100
_HERE_START = re.compile(r"(?<!<)<<(?P<tabs>-?)[ \t]*(?P<quote>['\"\\]?)(?P<end>[A-Za-z_]\w*)['\"]?(?P<rest>.*)\n")
_HERE_MARK = re.compile("\0(\\d+)\0")
_PREFIX = re.compile(r"\w+=.*|env|sudo|time|command|then|else|do|if|!|\{", re.DOTALL)
_GIT_OPTIONS_WITH_VALUES = ("-C", "-c", "--git-dir", "--work-tree")
_MESSAGE_OPTION = re.compile(r"(?:-[aeinqsv]*m|--message=?)(?P<joined>.*)", re.DOTALL)
_MAKES_NO_COMMIT = frozenset(("--dry-run", "--help", "-h"))
_EXPANSION = re.compile(r"\$[\w({]|`")
_READERS = frozenset(
    ("cat", "head", "tail", "less", "nl", "wc", "ls", "stat", "file", "grep", "rg", "diff", "cmp", "test", "[", "echo")
) | {"printf", "cd", "pytest", "mypy", "backtrail", "chmod"}
_GIT_READERS = ("add", "blame", "commit", "diff", "grep", "log", "ls-files", "show", "status")
_GIT_SWEEPERS = ("am", "apply", "checkout", "cherry-pick", "merge", "pull", "rebase", "restore", "revert", "stash")
_SWEEPING_WORDS = frozenset(
    ("format", "fmt", "black", "isort", "gofmt", "patch", "--fix", "--write", "--hard", "--in-place")
)


class Text(NamedTuple):
    text: str
    is_literal: bool
    """The shell expands nothing in it."""


class Command(NamedTuple):
    """One simple command of a script."""

    words: list[str]
    folder: str
    """Where `cd` and `git -C` have led, from where the script began."""
    here: Text | None
    """Its here-document."""

    @property
    def program(self) -> str:
        return posixpath.basename(self.words[0])

    def is_git(self, *verbs: str) -> bool:
        return self.program == "git" and len(self.words) > 1 and self.words[1] in verbs

    @property
    def commits(self) -> bool:
        return self.is_git("commit") and _MAKES_NO_COMMIT.isdisjoint(self.words)


def commands_of(script: str) -> Iterator[Command]:
    """Yield a script's commands, without their variables and without the options of git itself."""
    bare, documents = _without_here_documents(script.replace("\0", ""))
    folder = ""
    for words in simple_commands(bare[:_LONGEST_SCRIPT]):
        while words and _PREFIX.fullmatch(words[0]):
            del words[0]
        if not words:
            continue
        if words[0] == "cd" and len(words) == 2:
            folder = posixpath.join(folder, words[1])
        mark = _HERE_MARK.search(" ".join(words))
        command = Command(words, folder, documents[int(mark[1])] if mark else None)
        yield _without_git_options(command) if command.program == "git" else command


def commit_subjects(script: str) -> list[str]:
    """Return the first line of each commit's message, as the script writes it. It is empty where it gives none."""
    if "commit" not in script:
        return []
    messages = (_commit_message(command) for command in commands_of(script) if command.commits)
    return [message.text.strip().partition("\n")[0] for message in messages]


def exact_subject(command: Command) -> str | None:
    """Return the subject as git will show it, the first paragraph on one line. None if the command does not tell."""
    message = _commit_message(command)
    paragraph = re.split(r"\n\s*\n", message.text.strip(), maxsplit=1)[0]
    if not message.is_literal and _EXPANSION.search(paragraph):
        return None
    return " ".join(paragraph.split()) or None


def plain_edits(script: str) -> Iterator[Edit]:
    """Yield the edits that a script spells out: a here-document that becomes a file, and a file that is moved."""
    for command in commands_of(script):
        words = [word for word in command.words[1:] if not _HERE_MARK.fullmatch(word)]
        if command.program == "cat" and command.here and command.here.is_literal:
            target = " ".join(words)
            if target.startswith(">") and not target.startswith(">>") and len(words) <= 2:
                path = posixpath.join(command.folder, target.removeprefix(">").strip())
                yield Edit(path, EditKind.WRITE, new=command.here.text)
        elif command.program == "mv" or command.is_git("mv"):
            operands = [word for word in words if not word.startswith("-")][1 if command.is_git("mv") else 0 :]
            if len(operands) == 2:
                source, target = (posixpath.join(command.folder, operand) for operand in operands)
                if target.endswith("/"):
                    target += posixpath.basename(source)
                yield Edit(source, EditKind.MOVE, new=target)


def may_change(command: Command, file_name: str) -> bool:
    """Return whether a command may change a file of this name: it names it, or is of a kind that changes many."""
    words = command.words
    if any(word.startswith(">") for word in words):
        first = next(index for index, word in enumerate(words) if word.startswith(">"))
        if any(posixpath.basename(word.lstrip(">")) == file_name for word in words[first:]):
            return True
    is_in_place = command.program in ("sed", "perl") and any(re.match(r"-\w*i|--in-place", word) for word in words)
    if command.program in _READERS or command.is_git(*_GIT_READERS) or (command.program == "sed" and not is_in_place):
        return False
    if any(file_name in word for word in words[1:]) or (command.here and file_name in command.here.text):
        return True
    names_other_files = any(re.search(r"\w\.\w+$", word) and "*" not in word for word in words[1:])
    if command.is_git("apply", "am") or command.program == "patch":
        return True
    is_sweeping = is_in_place or command.is_git(*_GIT_SWEEPERS) or not _SWEEPING_WORDS.isdisjoint(words)
    return is_sweeping and not names_other_files


def _commit_message(command: Command) -> Text:
    """Return the first message among the arguments, or else the here-document that the command reads."""
    words = command.words[2:]
    for word, following in zip(words, [*words[1:], ""], strict=False):
        if option := _MESSAGE_OPTION.fullmatch(word):
            message = option["joined"] or following
            if not _HERE_MARK.search(message):  # as it does in -m "$(cat <<EOF"
                return Text(message, is_literal=False)
            break
    return command.here or Text("", is_literal=True)


def _without_git_options(command: Command) -> Command:
    folder = command.folder
    rest = command.words[1:]
    while rest and rest[0].startswith("-"):
        option = rest.pop(0)
        value = rest.pop(0) if option in _GIT_OPTIONS_WITH_VALUES and rest else ""
        if option == "-C":
            folder = posixpath.join(folder, value)
    return command._replace(words=["git", *rest], folder=folder)


def _without_here_documents(script: str) -> tuple[str, list[Text]]:
    """Return the script with a numbered mark in the place of each here-document, and those."""
    documents: list[Text] = []
    kept = ""
    position = 0
    while len(documents) < _MOST_HERE_DOCUMENTS and (start := _HERE_START.search(script, position)):
        end = re.compile(rf"^[ \t]*{start['end']}$", re.MULTILINE).search(script, start.end())
        if end is None:
            break
        text = script[start.end() : end.start()]
        if start["tabs"]:
            text = re.sub(r"(?m)^\t+", "", text)
        kept += f"{script[position : start.start()]} \0{len(documents)}\0 {start['rest']}"
        documents.append(Text(text, is_literal=bool(start["quote"]) or not re.search(r"[$`\\]", text)))
        position = end.end()
    return kept + script[position:], documents
