"""What a tool call does, told from its arguments: the command that it runs, its edits, or its question."""

import os
import re
import shlex
from functools import lru_cache

from backtrail_service.facts import Edit, EditKind
from backtrail_service.readers.values import Row, as_count, as_rows, as_text, first, unwrap

# Names that say only "run" count where they are the agent's own: a server's `execute_command` may speak to Redis.
_SHELL_TOOL = re.compile(
    r"bash|shell|terminal|pwsh|^(?:\w+\.)?(?:(?:run|exec|execute)_?(?:commands?|cmd)?|command|cmd)$", re.IGNORECASE
)
# Only the agents' own tools: a server's `ask_question` asks the server.
_ASKING_TOOL = re.compile(
    r"(?:vscode_|copilot_)?ask_?(?:user|(?:user_?|followup_)?questions?)|question|request_user_input|clarify",
    re.IGNORECASE,
)
_SHELLS = ("sh", "bash", "zsh", "fish", "dash")
_OLD_KEYS = ("old_string", "oldString", "old_str", "oldText", "old_text", "old", "before")
_NEW_KEYS = ("new_string", "newString", "new_str", "newText", "new_text", "new", "after")
_CONTENT_KEYS = ("content", "contents", "file_text")
_WORKDIR_KEYS = ("workdir", "cwd", "dir_path", "directory", "working_directory", "workingDirectory")
_WRITING_TOOL = re.compile(r"(?:^|_)(?:write|create)(?:_?(?:to_|new_|text_)?file)?$", re.IGNORECASE)
_WRITING_MODES = ("create", "write", "overwrite")
# Roo puts the line's number and a rule before the text to find.
_SEARCH_LINE = re.compile(
    r"^(?:<{3,9}|-{3,9}) SEARCH>? *\n(?:(?::(?:start|end)_line: *\d+\n){1,2}-{7}\n)?", re.MULTILINE
)
_DIVIDER_LINE = re.compile(r"^={5,9} *\n", re.MULTILINE)
_REPLACE_LINE = re.compile(r"^(?:>{3,9}|\+{3,9}) REPLACE", re.MULTILINE)
_PATCH_SECTION = re.compile(
    r"^\*\*\* (?P<verb>Add|Update|Delete) File: (?P<path>.+)\n(?:\*\*\* Move to: (?P<target>.+)\n)?"
    r"(?P<hunks>(?:(?!\*\*\* ).*\n)*)",
    re.MULTILINE,
)


@lru_cache(maxsize=256)
def is_shell_tool(tool: str) -> bool:
    return bool(_SHELL_TOOL.search(tool))


def command_of(tool: str, arguments: Row) -> str:
    """Return the script that a shell tool is given, without a wrapping `bash -lc`. Empty for any other tool."""
    if not is_shell_tool(tool):
        return ""
    several = arguments.get("commands")
    if isinstance(several, list):
        return "\n".join(several) if all(isinstance(each, str) for each in several) else ""
    command = arguments.get("command") or arguments.get("cmd") or several
    if not isinstance(command, list):
        return as_text(command)
    words = list(map(as_text, command))
    if len(words) == 3 and os.path.basename(words[0]) in _SHELLS and words[1].endswith("c"):
        return words[2]
    return shlex.join(words)


def workdir_of(arguments: Row) -> str:
    return as_text(first(arguments, *_WORKDIR_KEYS))


def question_of(tool: str, arguments: Row) -> str:
    """Return what a tool asks the user, one question a line. Empty for any other tool."""
    if not _ASKING_TOOL.fullmatch(tool):
        return ""
    questions = as_rows(arguments.get("questions")) or [arguments]
    return "\n".join(filter(None, (as_text(first(each, "question", "prompt", "message")) for each in questions)))


def edits_of(tool: str, path: str, arguments: Row) -> tuple[Edit, ...]:
    """Return what an editing tool does to a file, or nothing if its arguments are of no known shape."""
    if first(arguments, "dryRun", "dry_run", "repo"):  # a trial, or a file on a forge
        return ()
    listed = unwrap(first(arguments, "edits", "edit"))
    steps = as_rows(listed) or as_rows([listed]) or [arguments]
    replacements = [_replacement(path, step) for step in steps]
    if all(replacements):
        return tuple(filter(None, replacements))
    content = _whole_content(tool, arguments)
    if content is not None:
        return (Edit(path, EditKind.WRITE, new=content),)
    if tool == "delete_file":
        return (Edit(path, EditKind.DELETE),)
    return search_replace_edits(path, as_text(arguments.get("diff")))


def search_replace_edits(path: str, blocks: str) -> tuple[Edit, ...]:
    """Return the edits of SEARCH/REPLACE blocks, or nothing if any of them is in doubt."""
    edits = []
    for block in _SEARCH_LINE.split(blocks)[1:]:
        body, *after = _REPLACE_LINE.split(block)
        sides = _DIVIDER_LINE.split(body)
        if len(after) != 1 or len(sides) != 2 or not sides[0]:
            return ()
        edits.append(Edit(path, EditKind.REPLACE, sides[0], sides[1]))
    return tuple(edits)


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


def _whole_content(tool: str, arguments: Row) -> str | None:
    """Return what a call gives as a file's whole content, or None if it appends, inserts or does something else."""
    mode = first(arguments, "mode", "command")
    if mode in ("append", "insert") or arguments.get("append") or arguments.get("insert_line") is not None:
        return None
    if tool == "editor":  # Cline's CLI creates a file when it is given no text to replace
        return _string(arguments, _NEW_KEYS)
    if mode in _WRITING_MODES or _WRITING_TOOL.search(tool):
        return _string(arguments, _CONTENT_KEYS)
    return None


def _replacement(path: str, step: Row) -> Edit | None:
    old = _string(step, _OLD_KEYS)
    new = _string(step, _NEW_KEYS)
    if old is None or new is None:
        return None
    if not old:  # the tools take that for a new file
        return Edit(path, EditKind.WRITE, new=new)
    says_all = first(step, "replace_all", "replaceAll", "allow_multiple", "change_all") in (True, "true")
    everywhere = says_all or as_count(step.get("expected_replacements")) > 1
    return Edit(path, EditKind.REPLACE, old, new, everywhere)


def _string(row: Row, keys: tuple[str, ...]) -> str | None:
    """Return the first of these members that is a string, even an empty one."""
    for key in keys:
        if isinstance(value := row.get(key), str):
            return value
    return None
