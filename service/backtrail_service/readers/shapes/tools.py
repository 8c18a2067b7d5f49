"""Tool calls and their results, whichever agent logged them."""

import re
from functools import lru_cache

from backtrail_service.facts import Outcome
from backtrail_service.readers.shapes import actions
from backtrail_service.readers.shapes.here_documents import in_opening_folder, written_files
from backtrail_service.readers.shapes.shell import named_files, runs_backtrail
from backtrail_service.readers.values import Row, as_name, first, unwrap
from backtrail_service.records import Part, Piece

_FILE_KEYS = frozenset(
    ("file_path", "filePath", "filepath", "path", "absolute_path", "notebook_path", "target_file", "targetFile")
)
_COMMAND_KEYS = ("command", "cmd", "commands", "script")
_EDITING_TOOL = re.compile("edit|write|patch|replace|create|insert|delete|diff", re.IGNORECASE)
_SEARCHING_TOOL = re.compile("grep|glob|search|find|list|^ls$", re.IGNORECASE)
_PATCH_START = "*** Begin Patch"
_PATCH_PROGRAM = re.compile("apply_?patch")
_PATCHED_FILE = re.compile(r"^\*\*\* (?:(?:Add|Update|Delete) File|Move to): (.+)$", re.MULTILINE)
_TEXT_BLOCKS = ("text", "input_text", "output_text")
_MEDIA_BLOCKS = ("image", "input_image", "image_url", "audio", "document")


def tool_call(name: object, arguments: object, call_id: object = "") -> Piece:
    """Return a call as a piece, with what it does, the files that it names and whether it runs backtrail.

    `arguments` may be an object, or a string that holds one as JSON, or plain text.
    """
    tool = as_name(name)
    decoded = unwrap(arguments)
    piece = Piece(Part.TOOL_CALL, flatten(decoded), tool, as_name(call_id))
    if _PATCH_START in piece.text and _applies_patch(piece, decoded):
        piece.files = tuple(path.strip() for path in _PATCHED_FILE.findall(piece.text))
        piece.edits = True
        piece.changes = actions.patch_edits(piece.text)
    elif isinstance(decoded, dict):
        _note_files(piece, decoded)
    if isinstance(decoded, dict):
        _note_action(piece, decoded)
    if "backtrail" in tool:
        piece.echo = True
    elif "backtrail" in piece.text:
        piece.echo = _calls_backtrail(decoded)
    return piece


def tool_result(output: object, call_id: object = "", tool: object = "", outcome: Outcome | None = None) -> Piece:
    """Return a result as a piece. `output` may be text, a list of content blocks, or any other JSON."""
    return Piece(Part.TOOL_RESULT, flatten(output), as_name(tool), as_name(call_id), outcome=outcome)


def flatten(value: object) -> str:
    """Return JSON as text that can be searched: strings as they are, without quotes or escapes.

    Members become `name: value` lines. The names stay, since they are what marks a value as a secret.
    """
    if isinstance(value, str):
        return value
    lines: list[str] = []
    _add_lines(lines, value, "")
    return "\n".join(lines)


def _applies_patch(call: Piece, arguments: object) -> bool:
    """Whether a call whose text holds a patch applies it. One that writes it to a file or searches for it does not."""
    if "patch" in call.tool.lower() or not isinstance(arguments, dict):
        return True
    before_patch = call.text.partition(_PATCH_START)[0]
    return _FILE_KEYS.isdisjoint(arguments) and bool(_PATCH_PROGRAM.search(before_patch))


@lru_cache(maxsize=256)
def _is_editing_tool(tool: str) -> bool:
    return bool(_EDITING_TOOL.search(tool))


@lru_cache(maxsize=256)
def _is_searching_tool(tool: str) -> bool:
    return bool(_SEARCHING_TOOL.search(tool))


def _note_files(call: Piece, arguments: Row) -> None:
    """Set the files that a call's arguments or its shell command name, and whether it changes them."""
    if not _FILE_KEYS.isdisjoint(arguments):
        call.edits = _is_editing_tool(call.tool) and arguments.get("command") != "view"
        if call.edits or not _is_searching_tool(call.tool):
            call.files = tuple([path for key, path in arguments.items() if key in _FILE_KEYS and isinstance(path, str)])
    elif written := first(arguments, "command", "cmd"):
        command = list(map(as_name, written)) if isinstance(written, list) else as_name(written)
        call.files, call.edits = named_files(command)


def _note_action(call: Piece, arguments: Row) -> None:
    """Set the command that a call runs, the edits that it makes, or the question that it asks."""
    call.command = actions.command_of(call.tool, arguments)
    if call.command:
        call.workdir = actions.workdir_of(arguments)
        if writes := written_files(call.command):
            call.changes = writes
            call.files = tuple(dict.fromkeys(edit.path for edit in writes))
            call.edits = True
        elif call.changes:
            call.changes = in_opening_folder(call.command, call.changes)
    elif not call.edits:
        call.question = actions.question_of(call.tool, arguments)
    elif len(call.files) == 1 and not call.changes:
        call.changes = actions.edits_of(call.tool, call.files[0], arguments)


def _add_lines(lines: list[str], value: object, label: str) -> None:
    if isinstance(value, dict):
        kind = value.get("type")
        if kind in _TEXT_BLOCKS and isinstance(value.get("text"), str):
            lines.append(value["text"])
        elif kind not in _MEDIA_BLOCKS:
            for name, member in value.items():
                if type(member) is str:  # as most are
                    lines.append(f"{name}: {member}")
                else:
                    _add_lines(lines, member, f"{name}: ")
    elif isinstance(value, list):
        if value and label and all(isinstance(item, str) for item in value):
            lines.append(label + " ".join(value))
        else:
            for item in value:
                _add_lines(lines, item, label)
    elif isinstance(value, bool):
        lines.append(label + str(value).lower())
    elif value is not None:
        lines.append(f"{label}{value}")


def _calls_backtrail(arguments: Row | object) -> bool:
    if not isinstance(arguments, dict):
        return isinstance(arguments, str) and _PATCH_START not in arguments and runs_backtrail(arguments)
    if first(arguments, "server", "server_name", "serverName") == "backtrail":  # a generic MCP tool
        return True
    command = first(arguments, *_COMMAND_KEYS)
    if isinstance(command, list):  # either one command's words, or several commands
        words = [word for word in command if isinstance(word, str)]
        return runs_backtrail(words) or any(map(runs_backtrail, words))
    return isinstance(command, str) and runs_backtrail(command)
