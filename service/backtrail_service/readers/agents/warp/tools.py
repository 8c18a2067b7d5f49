"""The calls and results in a Warp task. Each tool is a field of its own, and a path is a chain of field numbers."""

from typing import NamedTuple

from backtrail_service.facts import Edit, EditKind, Outcome
from backtrail_service.readers.shapes.outcomes import DECLINED, FAILED, INTERRUPTED, SUCCEEDED
from backtrail_service.readers.shapes.tools import tool_call, tool_result
from backtrail_service.readers.shapes.wire_fields import Fields, struct_members
from backtrail_service.records import Piece

FieldPath = tuple[int, ...]


class _Tool(NamedTuple):
    name: str
    call: int
    arguments: dict[str, FieldPath]
    result: int
    outputs: tuple[FieldPath, ...] = ()
    error: FieldPath = ()
    """Where the text of a failure is, for a tool whose result is either that or a success."""


_ERROR = (2, 1)
_SHELL = _Tool("run_shell_command", 2, {"command": (1,)}, 2, ((1,), (4, 1), (5, 1)))
_READ = _Tool("read_files", 5, {"files": (1, 1)}, 5, ((1, 1, 2),), _ERROR)
_DIFFS = _Tool("apply_file_diffs", 6, {"summary": (1,)}, 6, (), _ERROR)
_MCP = _Tool("call_mcp_tool", 12, {}, 16, ((1, 1, 1, 1),), _ERROR)
_TOOLS = (
    _SHELL,
    _READ,
    _DIFFS,
    _MCP,
    _Tool("search_codebase", 3, {"query": (1,)}, 3, ((1, 1, 1),), _ERROR),
    _Tool("grep", 9, {"queries": (1,), "path": (2,)}, 9, ((1, 1, 1),), _ERROR),
    _Tool("file_glob", 10, {"patterns": (1,), "path": (2,)}, 10, ((1, 1),), _ERROR),
    _Tool("file_glob", 15, {"patterns": (1,), "path": (2,)}, 19, ((1, 1, 1),), _ERROR),
    _Tool("read_mcp_resource", 11, {"uri": (1,)}, 15, ((1, 1, 2, 1),), _ERROR),
    _Tool("write_to_long_running_shell_command", 13, {"input": (1,)}, 17, ((1, 1), (2, 1))),
    _Tool("read_shell_command_output", 23, {}, 27, ((2, 1), (3, 1))),
    _Tool("subagent", 19, {}, 23),
    _Tool("edit_documents", 21, {"search": (1, 2), "replace": (1, 3)}, 25, (), _ERROR),
    _Tool("create_documents", 22, {"title": (1, 2), "content": (1, 1)}, 26, (), _ERROR),
    _Tool("read_skill", 26, {"name": (3,)}, 30, (), _ERROR),
)
_CALL_ID = 1
_CANCELLED = 14
# Of a command's result, and of its finish.
_EXIT_CODE = 2
_OLDER_OUTPUT = 1
_RUNNING = 4
_FINISHED = 5
_DENIED = 6
# Of a call to apply diffs.
_REPLACEMENTS = 2
_NEW_FILES = 3
_DELETIONS = 4
_UPDATES = 5
# Of a call to an MCP tool.
_MCP_NAME = 1
_MCP_ARGUMENTS = 2


def call_piece(call: Fields) -> Piece | None:
    """Return a call; None for a tool that is not known, or that only the server understands."""
    tool = next((tool for tool in _TOOLS if tool.call in call), None)
    if tool is None:
        return None
    given = call.message(tool.call)
    call_id = call.text(_CALL_ID)
    if tool is _MCP:
        return tool_call(given.text(_MCP_NAME) or tool.name, struct_members(given.message(_MCP_ARGUMENTS)), call_id)
    arguments: dict[str, object] = {name: text for name, path in tool.arguments.items() if (text := given.text(*path))}
    edits = _edits(given) if tool is _DIFFS else []
    arguments["changes"] = [{"file": edit.path, "old": edit.old or None, "new": edit.new or None} for edit in edits]
    piece = tool_call(tool.name, arguments, call_id)
    if tool is _READ:
        piece.files = tuple(given.texts(*tool.arguments["files"]))
    elif edits:
        piece.files = tuple(dict.fromkeys(edit.path for edit in edits))
        piece.edits = True
        piece.changes = tuple(edits)
    return piece


def result_piece(result: Fields) -> Piece | None:
    call_id = result.text(_CALL_ID)
    if _CANCELLED in result:
        return tool_result("", call_id, outcome=INTERRUPTED)
    tool = next((tool for tool in _TOOLS if tool.result in result), None)
    if tool is None:
        return None
    returned = result.message(tool.result)
    if tool.error and tool.error[0] in returned:
        return tool_result(returned.text(*tool.error), call_id, outcome=FAILED)
    piece = tool_result([text for path in tool.outputs for text in returned.texts(*path)], call_id)
    if tool is _SHELL:
        piece.outcome = _command_outcome(returned)
    elif tool.error:
        piece.outcome = SUCCEEDED
    return piece


def _command_outcome(returned: Fields) -> Outcome | None:
    if _DENIED in returned:
        return DECLINED
    if _FINISHED in returned:
        return Outcome.of_exit(returned.message(_FINISHED).number(_EXIT_CODE))
    if _RUNNING not in returned and (_OLDER_OUTPUT in returned or _EXIT_CODE in returned):
        return Outcome.of_exit(returned.number(_EXIT_CODE))
    return None


def _edits(call: Fields) -> list[Edit]:
    """Return the edits of a call to apply diffs. The first field of each is its file."""
    edits = [Edit(each.text(1), EditKind.REPLACE, each.text(2), each.text(3)) for each in call.messages(_REPLACEMENTS)]
    edits += (Edit(each.text(1), EditKind.WRITE, new=each.text(2)) for each in call.messages(_NEW_FILES))
    edits += (Edit(each.text(1), EditKind.DELETE) for each in call.messages(_DELETIONS))
    for update in call.messages(_UPDATES):
        if hunks := "".join(map(_hunk, update.messages(3))):
            edits.append(Edit(update.text(1), EditKind.PATCH, new=hunks))
        if target := update.text(2):
            edits.append(Edit(update.text(1), EditKind.MOVE, new=target))
    return edits


def _hunk(hunk: Fields) -> str:
    """Return as a patch the lines before, the old, the new and those after."""
    signs = {2: " ", 3: "-", 4: "+", 5: " "}
    return "@@\n" + "".join(
        f"{sign}{line}\n" for field, sign in signs.items() for line in hunk.text(field).splitlines()
    )
