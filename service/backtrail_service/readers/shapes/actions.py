"""What a tool call does, told from its arguments: the command that it runs, its edits, or its question."""

import os
import re
import shlex

from backtrail_service.facts import Edit, EditKind
from backtrail_service.readers.values import Row, as_rows, as_text, first

_SHELL_TOOL = re.compile("bash|shell|terminal|exec|command|cmd", re.IGNORECASE)
_ASKING_TOOL = re.compile("^ask|question|request_user_input", re.IGNORECASE)
_SHELLS = ("sh", "bash", "zsh", "fish", "dash")
_OLD_KEYS = ("old_string", "oldString", "old_str", "oldText", "old_text")
_NEW_KEYS = ("new_string", "newString", "new_str", "newText", "new_text")
_CONTENT_KEYS = ("content", "contents", "file_text")
_WRITING_TOOL = re.compile("write|create", re.IGNORECASE)
_PATCH_SECTION = re.compile(
    r"^\*\*\* (?P<verb>Add|Update|Delete) File: (?P<path>.+)\n(?:\*\*\* Move to: (?P<target>.+)\n)?"
    r"(?P<hunks>(?:(?!\*\*\* ).*\n)*)",
    re.MULTILINE,
)


def command_of(tool: str, arguments: Row) -> str:
    """Return the script that a shell tool is given, without a wrapping `bash -lc`. Empty for any other tool."""
    command = arguments.get("command") or arguments.get("cmd")
    if not command or not _SHELL_TOOL.search(tool):
        return ""
    if not isinstance(command, list):
        return as_text(command)
    words = list(map(as_text, command))
    if len(words) == 3 and os.path.basename(words[0]) in _SHELLS and words[1].endswith("c"):
        return words[2]
    return shlex.join(words)


def workdir_of(arguments: Row) -> str:
    return as_text(first(arguments, "workdir", "cwd", "dir_path", "directory", "working_directory"))


def question_of(tool: str, arguments: Row) -> str:
    """Return what a tool asks the user, one question a line. Empty for any other tool."""
    if not _ASKING_TOOL.search(tool):
        return ""
    questions = as_rows(arguments.get("questions")) or [arguments]
    return "\n".join(filter(None, (as_text(each.get("question")) for each in questions)))


def edits_of(tool: str, path: str, arguments: Row) -> tuple[Edit, ...]:
    """Return what an editing tool does to a file, or nothing if its arguments are of no known shape."""
    steps = as_rows(arguments.get("edits")) or [arguments]
    replacements = [_replacement(path, step) for step in steps]
    if all(replacements):
        return tuple(filter(None, replacements))
    content = _string(arguments, _CONTENT_KEYS)
    writes_whole_file = _WRITING_TOOL.search(tool) or arguments.get("command") == "create"
    if content is not None and writes_whole_file and not arguments.get("append"):
        return (Edit(path, EditKind.WRITE, new=content),)
    return ()


def patch_edits(patch: str) -> tuple[Edit, ...]:
    """Return the edits of a patch in the format of `apply_patch`."""
    edits = []
    for section in _PATCH_SECTION.finditer(patch):
        path = section["path"].strip()
        if section["verb"] == "Add":
            edits.append(Edit(path, EditKind.CREATE_BY_PATCH, new=section["hunks"]))
        elif section["verb"] == "Delete":
            edits.append(Edit(path, EditKind.DELETE))
        elif section["hunks"]:
            edits.append(Edit(path, EditKind.PATCH, new=section["hunks"]))
        if section["target"]:
            edits.append(Edit(path, EditKind.MOVE, new=section["target"].strip()))
    return tuple(edits)


def _replacement(path: str, step: Row) -> Edit | None:
    old = _string(step, _OLD_KEYS)
    new = _string(step, _NEW_KEYS)
    if old is None or new is None:
        return None
    if not old:  # the tools take that for a new file
        return Edit(path, EditKind.WRITE, new=new)
    everywhere = bool(first(step, "replace_all", "replaceAll", "allow_multiple"))
    return Edit(path, EditKind.REPLACE, old, new, everywhere)


def _string(row: Row, keys: tuple[str, ...]) -> str | None:
    """Return the first of these members that is a string, even an empty one."""
    return next((row[key] for key in keys if isinstance(row.get(key), str)), None)
